//! The client's side of a WebSocket, frame by frame.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use super::Stream;
use super::wire::read_frame;

/// First bytes of frames. All but `BINARY_START` have the FIN bit.
pub mod opcode {
    pub const BINARY_START: u8 = 0x02;
    pub const CONTINUATION_END: u8 = 0x80;
    pub const TEXT: u8 = 0x81;
    pub const BINARY: u8 = 0x82;
    pub const CLOSE: u8 = 0x88;
    pub const PING: u8 = 0x89;
    pub const PONG: u8 = 0x8A;
}

const MASK: [u8; 4] = [0x12, 0x34, 0x56, 0x78];

/// As a stream it sends a frame for each write, and insists on whole packets in each that it reads.
pub struct WebSocket<S> {
    pub stream: S,
    /// The head of the server's HTTP response.
    pub response: String,
    unread: VecDeque<u8>,
}

impl<S: Stream> WebSocket<S> {
    pub fn open(stream: S) -> Self {
        let socket = Self::request(stream, "Host: localhost\r\nSec-WebSocket-Protocol: mqtt\r\n");
        // The key and this answer to it are the example of RFC 6455.
        assert!(socket.response.contains("Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
        socket
    }

    /// Asks for an upgrade with these header lines added.
    pub fn request(mut stream: S, headers: &str) -> Self {
        let request = format!(
            "GET /mqtt HTTP/1.1\r\nconnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\
             {headers}\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut socket = Self { stream, response: String::new(), unread: VecDeque::new() };
        while !socket.response.ends_with("\r\n\r\n") {
            let [byte] = socket.next_bytes().unwrap();
            socket.response.push(byte.into());
        }
        socket
    }

    pub fn status(&self) -> u16 {
        self.response.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn send(&mut self, first_byte: u8, payload: &[u8]) {
        self.send_part(first_byte, payload.len(), payload).unwrap();
    }

    /// Sends the start of a frame that claims to hold `size` bytes.
    pub fn send_part(&mut self, first_byte: u8, size: usize, payload: &[u8]) -> io::Result<()> {
        let mut frame = match size {
            ..126 => vec![first_byte, 0x80 | size as u8],
            126..=0xFFFF => [&[first_byte, 0xFE][..], &(size as u16).to_be_bytes()].concat(),
            _ => [&[first_byte, 0xFF][..], &(size as u64).to_be_bytes()].concat(),
        };
        frame.extend(MASK);
        frame.extend(payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask));
        self.stream.write_all(&frame)
    }

    /// The next frame's first byte and payload.
    pub fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let [first_byte, short_size] = self.next_bytes()?;
        let size = match short_size {
            126 => u16::from_be_bytes(self.next_bytes()?).into(),
            127 => u64::from_be_bytes(self.next_bytes()?) as usize,
            _ => short_size.into(),
        };
        let mut payload = vec![0; size];
        self.stream.read_exact(&mut payload)?;
        Ok((first_byte, payload))
    }

    /// Returns the code of the close frame that must come next.
    #[track_caller]
    pub fn expect_close(&mut self) -> u16 {
        let (first_byte, payload) = self.receive().unwrap();
        assert_eq!(first_byte, opcode::CLOSE);
        u16::from_be_bytes([payload[0], payload[1]])
    }

    fn next_bytes<const SIZE: usize>(&mut self) -> io::Result<[u8; SIZE]> {
        let mut bytes = [0; SIZE];
        self.stream.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl<S: Stream> Read for WebSocket<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.receive()? {
                (opcode::BINARY, payload) => {
                    let mut rest = &payload[..];
                    while !rest.is_empty() {
                        read_frame(&mut rest).expect("a packet was split across frames");
                    }
                    self.unread = payload.into();
                }
                (opcode::CLOSE, _) => return Ok(0),
                (first_byte, _) => assert_eq!(first_byte, opcode::PONG),
            }
        }
        self.unread.read(buffer)
    }
}

impl<S: Stream> Write for WebSocket<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send_part(opcode::BINARY, bytes.len(), bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
