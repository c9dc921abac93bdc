//! Binding the configured addresses.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use socket2::{Domain, Socket, TcpKeepalive, Type};

use crate::config::Config;

/// The kernel lowers this to its own maximum.
const ACCEPT_QUEUE: i32 = 65_535;
/// Finds dead peers among clients that have turned MQTT's keep-alive off.
const TCP_KEEPALIVE: Duration = Duration::from_secs(300);

pub struct Listener {
    pub(super) socket: TcpListener,
    pub address: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}")]
pub struct BindError {
    address: SocketAddr,
    cause: io::Error,
}

pub fn bind(config: &Config) -> Result<Vec<Listener>, BindError> {
    let mut bound = Vec::new();
    for listener in &config.listeners {
        match listen(listener.bind) {
            Ok(listener) => bound.push(listener),
            Err(cause) if listener.optional && cause.kind() != io::ErrorKind::AddrInUse => {
                tracing::debug!(address = %listener.bind, %cause, "not listening");
            }
            Err(cause) => return Err(BindError { address: listener.bind, cause }),
        }
    }
    Ok(bound)
}

fn listen(address: SocketAddr) -> io::Result<Listener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        // So that `[::]` and `0.0.0.0` can both be listed.
        socket.set_only_v6(true)?;
    }
    // Accepted sockets inherit these two.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(TCP_KEEPALIVE))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(ACCEPT_QUEUE)?;
    let socket = TcpListener::from(socket);
    Ok(Listener { address: socket.local_addr()?, socket })
}
