//! The least that a client of JetStream can do: one request at a time on a blocking socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct JetStream {
    socket: BufReader<TcpStream>,
    inbox: String,
}

impl JetStream {
    pub fn connect(address: SocketAddr, password: &str) -> Result<Self> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let login = json!({ "user": "divvy", "pass": password, "verbose": false });
        let inbox = format!("reply.{}", fastrand::u64(..));
        socket.write_all(format!("CONNECT {login}\r\nSUB {inbox} 1\r\n").as_bytes())?;
        Ok(Self { socket: BufReader::new(socket), inbox })
    }

    /// With three replicas, and its name as its subject.
    pub fn create_stream(&mut self, name: &str) -> Result<()> {
        let config = json!({ "name": name, "subjects": [name], "num_replicas": 3 }).to_string();
        self.request(&format!("$JS.API.STREAM.CREATE.{name}"), config.as_bytes()).map(drop)
    }

    pub fn request(&mut self, subject: &str, payload: &[u8]) -> Result<Value> {
        let head = format!("PUB {subject} {} {}\r\n", self.inbox, payload.len());
        self.socket.get_mut().write_all(&[head.as_bytes(), payload, b"\r\n"].concat())?;
        let mut line = String::new();
        while !line.starts_with("MSG ") {
            line.clear();
            ensure!(self.socket.read_line(&mut line)? > 0, "NATS has hung up");
            if line.starts_with("PING") {
                self.socket.get_mut().write_all(b"PONG\r\n")?;
            }
        }
        let length: usize = line.split_whitespace().last().context("no length")?.parse()?;
        let mut reply = vec![0; length + "\r\n".len()];
        self.socket.read_exact(&mut reply)?;
        let reply: Value = serde_json::from_slice(&reply)?;
        ensure!(reply.get("error").is_none(), "NATS says {reply}");
        Ok(reply)
    }
}
