//! What may lie between MQTT and the socket. Layers turn bytes into bytes and do no I/O.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;

use anyhow::Result;
use rustls::{ClientConfig, ClientConnection};

use super::websocket::WebSocket;

pub const SERVER_NAME: &str = "localhost";

pub trait Layer {
    /// Moves what it can from `plain` to `wire`, along with any handshake that is due.
    fn wrap(&mut self, plain: &mut Vec<u8>, wire: &mut Vec<u8>) -> Result<()>;

    /// Takes all of `wire`, and adds what that completes to `plain`.
    fn unwrap(&mut self, wire: &[u8], plain: &mut Vec<u8>) -> Result<()>;
}

#[derive(Clone)]
pub enum LayerKind {
    None,
    Tls(Arc<ClientConfig>),
    WebSocket,
}

impl LayerKind {
    pub fn open(&self) -> Result<Option<Box<dyn Layer>>> {
        Ok(match self {
            Self::None => None,
            Self::Tls(config) => {
                let mut tls = ClientConnection::new(config.clone(), SERVER_NAME.try_into()?)?;
                tls.set_buffer_limit(None);
                Some(Box::new(tls))
            }
            Self::WebSocket => Some(Box::<WebSocket>::default()),
        })
    }
}

impl Layer for ClientConnection {
    fn wrap(&mut self, plain: &mut Vec<u8>, wire: &mut Vec<u8>) -> Result<()> {
        self.writer().write_all(plain)?;
        plain.clear();
        while self.wants_write() {
            self.write_tls(wire)?;
        }
        Ok(())
    }

    fn unwrap(&mut self, mut wire: &[u8], plain: &mut Vec<u8>) -> Result<()> {
        // Nothing more is read once the broker has said that it closes.
        while !wire.is_empty() && self.read_tls(&mut wire)? > 0 {
            self.process_new_packets()?;
            match self.reader().read_to_end(plain) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }
}
