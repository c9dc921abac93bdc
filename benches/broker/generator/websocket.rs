//! As much of a WebSocket client (RFC 6455) as it takes to carry MQTT.

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use divvy_mqtt::protocol::Reader;

use super::layer::{Layer, SERVER_NAME};

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTINUATION: u8 = 0x0;
const BINARY: u8 = 0x2;
const CLOSE: u8 = 0x8;
const LENGTH_IN_TWO_BYTES: u8 = 126;
const LENGTH_IN_EIGHT_BYTES: u8 = 127;

#[derive(Default)]
enum Stage {
    #[default]
    New,
    Requested,
    Open,
}

#[derive(Default)]
pub struct WebSocket {
    stage: Stage,
    unread: Vec<u8>,
}

impl Layer for WebSocket {
    fn wrap(&mut self, plain: &mut Vec<u8>, wire: &mut Vec<u8>) -> Result<()> {
        match self.stage {
            Stage::New => {
                wire.extend_from_slice(request().as_bytes());
                self.stage = Stage::Requested;
            }
            Stage::Requested => {}
            Stage::Open => {
                plain.chunks(u16::MAX.into()).for_each(|payload| put_frame(wire, payload));
                plain.clear();
            }
        }
        Ok(())
    }

    fn unwrap(&mut self, wire: &[u8], plain: &mut Vec<u8>) -> Result<()> {
        self.unread.extend_from_slice(wire);
        let mut rest = &self.unread[..];
        if !matches!(self.stage, Stage::Open) {
            let Some(end) = memchr::memmem::find(rest, b"\r\n\r\n") else { return Ok(()) };
            ensure!(rest.starts_with(b"HTTP/1.1 101"), "the WebSocket upgrade was refused");
            (self.stage, rest) = (Stage::Open, &rest[end + 4..]);
        }
        while let Some((opcode, payload, after)) = split_frame(rest) {
            match opcode {
                BINARY | CONTINUATION => plain.extend_from_slice(payload),
                CLOSE => {}
                _ => bail!("a WebSocket frame of type {opcode} arrived"),
            }
            rest = after;
        }
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(())
    }
}

fn request() -> String {
    let key = BASE64_STANDARD.encode(fastrand::u128(..).to_ne_bytes());
    format!(
        "GET /mqtt HTTP/1.1\r\nHost: {SERVER_NAME}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\
         Sec-WebSocket-Protocol: mqtt\r\n\r\n"
    )
}

fn put_frame(wire: &mut Vec<u8>, payload: &[u8]) {
    wire.push(FINAL | BINARY);
    if payload.len() < LENGTH_IN_TWO_BYTES.into() {
        wire.push(MASKED | payload.len() as u8);
    } else {
        wire.push(MASKED | LENGTH_IN_TWO_BYTES);
        wire.extend((payload.len() as u16).to_be_bytes());
    }
    let mask = fastrand::u32(..).to_ne_bytes();
    wire.extend(mask);
    wire.extend(payload.iter().enumerate().map(|(index, byte)| byte ^ mask[index % 4]));
}

/// The first frame's opcode and payload and what follows it, once all of the frame is there.
fn split_frame(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let mut reader = Reader::new(bytes);
    let opcode = reader.u8().ok()? & 0x0F;
    let length = match reader.u8().ok()? {
        LENGTH_IN_TWO_BYTES => reader.u16().ok()?.into(),
        LENGTH_IN_EIGHT_BYTES => reader.u64().ok()? as usize,
        length => length.into(),
    };
    Some((opcode, reader.bytes(length).ok()?, reader.rest()))
}
