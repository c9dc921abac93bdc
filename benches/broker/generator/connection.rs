//! One non-blocking socket: bytes out, whole packets in.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use divvy_mqtt::protocol::Frame;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::layer::Layer;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Connection {
    socket: TcpStream,
    layer: Option<Box<dyn Layer>>,
    /// What is ready for the socket, and how much of that it has taken.
    wire: Vec<u8>,
    written: usize,
    /// The start of a packet.
    partial: Vec<u8>,
}

impl Connection {
    pub fn open(address: SocketAddr, layer: Option<Box<dyn Layer>>) -> Result<Self> {
        let socket = std::net::TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        let socket = TcpStream::from_std(socket);
        Ok(Self { socket, layer, wire: Vec::new(), written: 0, partial: Vec::new() })
    }

    pub fn register(&mut self, registry: &Registry, token: Token) -> Result<()> {
        Ok(registry.register(&mut self.socket, token, Interest::READABLE | Interest::WRITABLE)?)
    }

    pub fn deregister(&mut self, registry: &Registry) -> Result<()> {
        Ok(registry.deregister(&mut self.socket)?)
    }

    /// Takes over `packets`, and writes as much as the socket accepts.
    pub fn send(&mut self, packets: &mut Vec<u8>) -> Result<()> {
        match &mut self.layer {
            Some(layer) => layer.wrap(packets, &mut self.wire)?,
            None if self.wire.is_empty() => std::mem::swap(packets, &mut self.wire),
            None => self.wire.append(packets),
        }
        while self.written < self.wire.len() {
            match self.socket.write(&self.wire[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
        self.wire.clear();
        self.written = 0;
        Ok(())
    }

    /// Shows `handle` every packet that has arrived.
    pub fn receive(
        &mut self,
        scratch: &mut [u8],
        mut handle: impl FnMut(Frame<'_>) -> Result<()>,
    ) -> Result<()> {
        loop {
            let count = match self.socket.read(scratch) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                result => result?,
            };
            self.take_in(&scratch[..count], &mut handle)?;
            // A short read has emptied the socket, which saves asking again.
            if count < scratch.len() {
                return Ok(());
            }
        }
    }

    fn take_in(
        &mut self,
        fresh: &[u8],
        handle: &mut impl FnMut(Frame<'_>) -> Result<()>,
    ) -> Result<()> {
        match &mut self.layer {
            Some(layer) => layer.unwrap(fresh, &mut self.partial)?,
            None if self.partial.is_empty() => {
                self.partial.extend_from_slice(each_frame(fresh, handle)?);
                return Ok(());
            }
            None => self.partial.extend_from_slice(fresh),
        }
        let used = self.partial.len() - each_frame(&self.partial, handle)?.len();
        self.partial.drain(..used);
        Ok(())
    }
}

/// Returns what is left after the last whole packet.
fn each_frame<'a>(
    mut bytes: &'a [u8],
    handle: &mut impl FnMut(Frame<'_>) -> Result<()>,
) -> Result<&'a [u8]> {
    while let Some((frame, rest)) = Frame::split(bytes)? {
        handle(frame)?;
        bytes = rest;
    }
    Ok(bytes)
}
