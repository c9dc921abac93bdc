//! A listening socket for each configured address.

use std::collections::HashMap;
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
    /// Its place among the configuration's listeners.
    pub index: usize,
}

impl Listener {
    /// The socket listens until both are dropped.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { socket: self.socket.try_clone()?, ..*self })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("cannot listen on {address}: {cause}")]
    Refused { address: SocketAddr, cause: io::Error },
    #[error("cannot listen on {address} for admin.bind: {cause}")]
    Admin { address: SocketAddr, cause: io::Error },
    #[error("cannot listen on {address} for cluster.bind: {cause}")]
    Cluster { address: SocketAddr, cause: io::Error },
    #[error("the socket unit listens on {0}, but no [[listener]] has that `bind`")]
    Unclaimed(SocketAddr),
    #[error("cannot use an inherited socket: {0}")]
    Inherited(io::Error),
}

pub fn bind(config: &Config) -> Result<Vec<Listener>, BindError> {
    bind_or_inherit(config, Vec::new())
}

/// Binds only the addresses that no `inherited` socket listens on.
pub fn bind_or_inherit(
    config: &Config,
    inherited: Vec<TcpListener>,
) -> Result<Vec<Listener>, BindError> {
    let mut inherited = claim(config, inherited)?;
    let mut bound = Vec::new();
    for (index, listener) in config.listeners.iter().enumerate() {
        let address = listener.bind;
        let socket = inherited.remove(&index).map_or_else(|| listen(address, config), Ok);
        match socket.and_then(|socket| prepare(socket, index)) {
            Ok(listener) => bound.push(listener),
            Err(cause) if listener.optional && cause.kind() != io::ErrorKind::AddrInUse => {
                tracing::debug!(%address, %cause, "not listening");
            }
            Err(cause) => return Err(BindError::Refused { address, cause }),
        }
    }
    Ok(bound)
}

/// Fails for an address that this machine does not have. It binds none of the configured ports.
pub fn check_addresses(config: &Config) -> Result<(), BindError> {
    let probe = |mut address: SocketAddr| {
        address.set_port(0);
        Socket::new(Domain::for_address(address), Type::STREAM, None)?.bind(&address.into())
    };
    for listener in config.listeners.iter().filter(|listener| !listener.optional) {
        probe(listener.bind)
            .map_err(|cause| BindError::Refused { address: listener.bind, cause })?;
    }
    if !config.admin.optional {
        let address = config.admin.bind;
        probe(address).map_err(|cause| BindError::Admin { address, cause })?;
    }
    if let Some(address) = config.cluster.as_ref().and_then(|it| Some(it.link.as_ref()?.bind)) {
        probe(address).map_err(|cause| BindError::Cluster { address, cause })?;
    }
    Ok(())
}

/// The socket to which other nodes connect.
pub(crate) fn bind_for_nodes(address: SocketAddr, config: &Config) -> Result<Listener, BindError> {
    (listen(address, config).and_then(|socket| prepare(socket, 0)))
        .map_err(|cause| BindError::Cluster { address, cause })
}

/// Matches each inherited socket to the configured listener with its address, by index.
fn claim(config: &Config, sockets: Vec<TcpListener>) -> Result<HashMap<usize, Socket>, BindError> {
    let wildcard_port = |address: SocketAddr| address.ip().is_unspecified().then(|| address.port());
    let binds = || config.listeners.iter().map(|listener| listener.bind);
    let mut claimed = HashMap::new();
    for socket in sockets {
        let address = socket.local_addr().map_err(BindError::Inherited)?;
        // `ListenStream=1883` gives `[::]:1883`, which will do for `0.0.0.0:1883` too.
        let index = (binds().position(|bind| bind == address))
            .or_else(|| {
                let port = wildcard_port(address)?;
                binds().position(|bind| wildcard_port(bind) == Some(port))
            })
            .filter(|index| !claimed.contains_key(index));
        claimed.insert(index.ok_or(BindError::Unclaimed(address))?, socket.into());
    }
    Ok(claimed)
}

fn listen(address: SocketAddr, config: &Config) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        // `[::]` serves IPv4 too, unless IPv4 has a listener of its own on this port.
        let mut binds = config.listeners.iter().map(|listener| listener.bind);
        socket.set_only_v6(binds.any(|bind| bind.is_ipv4() && bind.port() == address.port()))?;
    }
    socket.bind(&address.into())?;
    socket.listen(ACCEPT_QUEUE)?;
    Ok(socket)
}

fn prepare(socket: Socket, index: usize) -> io::Result<Listener> {
    // Accepted sockets inherit these two.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(TCP_KEEPALIVE))?;
    socket.set_nonblocking(true)?;
    let socket = TcpListener::from(socket);
    Ok(Listener { address: socket.local_addr()?, socket, index })
}
