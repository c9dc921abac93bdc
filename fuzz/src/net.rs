//! divvy's WebSocket and PROXY code. It is private there, so the same files are compiled here.

#![allow(dead_code, reason = "the broker uses the rest")]

#[path = "../../src/net/batching.rs"]
mod batching;
#[path = "../../src/net/grace.rs"]
mod grace;
#[path = "../../src/net/proxy.rs"]
mod proxy;
#[path = "../../src/net/websocket/mod.rs"]
mod websocket;

use std::error::Error;
use std::io;
use std::sync::Arc;

use divvy_mqtt::net::{host, transport};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::config::Listener;
use crate::context::Context;

fn invalid(cause: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Does a WebSocket listener's handshakes, and returns the stream that MQTT would be read from.
pub async fn accept(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    listener: &Listener,
    context: Arc<Context>,
) -> io::Result<impl AsyncRead + AsyncWrite + Unpin> {
    if listener.proxy_protocol {
        proxy::read_header(&mut stream).await?;
    }
    let stream = websocket::accept(batching::ReadAhead::new(stream), listener, context).await?;
    Ok(batching::Filling::new(stream, listener.bind))
}
