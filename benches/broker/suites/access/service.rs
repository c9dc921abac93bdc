//! A login service that allows everyone at once.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;

const BODY: &str = r#"{"result":"allow","acl":["topic plant/#"]}"#;

/// It serves until the benchmark ends.
pub fn start() -> io::Result<SocketAddr> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = socket.local_addr()?;
    thread::spawn(move || {
        socket.incoming().flatten().for_each(|it| _ = thread::spawn(|| serve(it)))
    });
    Ok(address)
}

fn serve(stream: TcpStream) -> io::Result<()> {
    let answer = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{BODY}", BODY.len());
    // A request's one closing brace is its last byte.
    let mut requests = BufReader::new(&stream).split(b'}');
    requests.try_for_each(|request| request.and_then(|_| (&stream).write_all(answer.as_bytes())))
}
