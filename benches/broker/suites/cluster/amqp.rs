//! A publisher in AMQP 0-9-1, with confirms.

use std::collections::BTreeSet;
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};

const METHOD: u8 = 1;
const HEADER: u8 = 2;
const BODY: u8 = 3;
const FRAME_END: u8 = 0xCE;
const CHANNEL: u16 = 1;
const QUEUE: &str = "jobs";
const TIMEOUT: Duration = Duration::from_secs(30);

/// A class, and a method of it.
type Method = [u8; 2];
const START: Method = [10, 10];
const START_OK: Method = [10, 11];
const TUNE: Method = [10, 30];
const TUNE_OK: Method = [10, 31];
const OPEN: Method = [10, 40];
const OPEN_CHANNEL: Method = [20, 10];
const DECLARE_QUEUE: Method = [50, 10];
const PUBLISH: Method = [60, 40];
const ACK: Method = [60, 80];
const SELECT_CONFIRMS: Method = [85, 10];

pub struct Publisher {
    socket: BufReader<TcpStream>,
    sent: u64,
    unconfirmed: BTreeSet<u64>,
}

impl Publisher {
    /// Logs in as `guest`, and declares a quorum queue with three members.
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.write_all(b"AMQP\0\0\x09\x01")?;
        let mut it = Self { socket: BufReader::new(socket), sent: 0, unconfirmed: BTreeSet::new() };
        it.expect(START)?;
        let login = [long(b""), short("PLAIN"), long(b"\0guest\0guest"), short("en_US")];
        it.send(&method(0, START_OK, &login.concat()))?;
        let limits = it.expect(TUNE)?;
        // The server's own limits, and no heartbeats.
        it.send(&method(0, TUNE_OK, &[&limits[..6], &[0, 0]].concat()))?;
        it.call(0, OPEN, &[short("/"), vec![0, 0]].concat())?;
        it.call(CHANNEL, OPEN_CHANNEL, &[0])?;
        let table = [short("x-queue-type"), vec![b'S'], long(b"quorum")].concat();
        let durable = vec![0b10];
        it.call(
            CHANNEL,
            DECLARE_QUEUE,
            &[vec![0, 0], short(QUEUE), durable, long(&table)].concat(),
        )?;
        it.call(CHANNEL, SELECT_CONFIRMS, &[0]).map(|()| it)
    }

    pub fn confirmed(&self) -> u64 {
        self.sent - self.unconfirmed.len() as u64
    }

    /// Sends until `window` messages are unconfirmed, then waits for a confirm.
    pub fn publish(&mut self, payload: &[u8], window: usize) -> Result<()> {
        let route = [vec![0, 0], short(""), short(QUEUE), vec![0]].concat();
        // The one property is delivery mode 2, persistent.
        let header = [&[0, 60, 0, 0], &(payload.len() as u64).to_be_bytes()[..], &[0x10, 0, 2]];
        let message = [
            method(CHANNEL, PUBLISH, &route),
            frame(HEADER, CHANNEL, &header.concat()),
            frame(BODY, CHANNEL, payload),
        ];
        let count = window - self.unconfirmed.len();
        self.send(&message.concat().repeat(count))?;
        self.unconfirmed.extend(self.sent + 1..=self.sent + count as u64);
        self.sent += count as u64;

        let ack = self.expect(ACK)?;
        let (tag, is_multiple) = (u64::from_be_bytes(ack[..8].try_into()?), ack[8] == 1);
        self.unconfirmed.remove(&tag);
        if is_multiple {
            self.unconfirmed = self.unconfirmed.split_off(&tag);
        }
        Ok(())
    }

    /// The answer to a method has the next number.
    fn call(&mut self, channel: u16, [class, number]: Method, arguments: &[u8]) -> Result<()> {
        self.send(&method(channel, [class, number], arguments))?;
        self.expect([class, number + 1]).map(drop)
    }

    fn send(&mut self, frames: &[u8]) -> Result<()> {
        Ok(self.socket.get_mut().write_all(frames)?)
    }

    /// Returns the method's arguments.
    fn expect(&mut self, [class, number]: Method) -> Result<Vec<u8>> {
        let mut head = [0; 7];
        self.socket.read_exact(&mut head)?;
        let mut payload = vec![0; u32::from_be_bytes(head[3..].try_into()?) as usize + 1];
        self.socket.read_exact(&mut payload)?;
        let is_expected = head[0] == METHOD && payload.starts_with(&[0, class, 0, number]);
        ensure!(is_expected, "RabbitMQ sent {}", payload.escape_ascii());
        Ok(payload.split_off(4))
    }
}

fn method(channel: u16, [class, number]: Method, arguments: &[u8]) -> Vec<u8> {
    frame(METHOD, channel, &[&[0, class, 0, number], arguments].concat())
}

fn frame(kind: u8, channel: u16, payload: &[u8]) -> Vec<u8> {
    [&[kind], &channel.to_be_bytes()[..], &long(payload), &[FRAME_END]].concat()
}

fn short(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

fn long(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
