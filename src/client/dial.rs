//! From a URL to a byte stream.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};

use super::{ClientError, Connection, TlsOptions, Url, websocket};
use crate::net::grace::timeout;
use crate::net::tls::{Connector, TlsError};
use crate::protocol::request::ConnectOptions;
use crate::protocol::{MAX_PACKET_SIZE, Version};

/// From resolving the name to the CONNACK.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter, so that an address which swallows packets leaves time for the name's others.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

#[derive(Clone)]
pub struct Dialer {
    url: Url,
    tls: Option<Connector>,
}

impl Dialer {
    /// Reads the files of `tls`, if the URL asks for TLS.
    pub fn new(url: Url, tls: &TlsOptions) -> Result<Self, TlsError> {
        Ok(Self { tls: url.is_tls.then(|| Connector::load(tls)).transpose()?, url })
    }

    /// Resolves the name afresh, and returns once the broker has accepted `options`.
    pub async fn connect(&self, options: &ConnectOptions<'_>) -> Result<Connection, ClientError> {
        let connect = async { Connection::open(self.dial(options).await?, options).await };
        timeout(CONNECT_TIMEOUT, connect).await.unwrap_or(Err(ClientError::Silent))
    }

    async fn dial(&self, options: &ConnectOptions<'_>) -> io::Result<Box<dyn Stream>> {
        let socket = self.open_socket().await?;
        socket.set_nodelay(true)?;
        let mut stream: Box<dyn Stream> = Box::new(socket);
        if let Some(tls) = &self.tls {
            stream = Box::new(tls.connect(&self.url.host, stream).await?);
        }
        if let Some(path) = &self.url.websocket_path {
            let authority = self.url.authority();
            // MQTT 3 cannot be told the limit, and a packet has to get here to be skipped.
            let limit = if options.version == Version::V5 {
                options.max_packet_size
            } else {
                MAX_PACKET_SIZE
            };
            let upgrade = websocket::upgrade(stream, &authority, path, limit);
            stream = Box::new(upgrade.await?);
        }
        Ok(stream)
    }

    async fn open_socket(&self) -> io::Result<TcpStream> {
        let mut failure = io::Error::other("the name has no address");
        for address in lookup_host((&*self.url.host, self.url.port)).await? {
            match timeout(ADDRESS_TIMEOUT, TcpStream::connect(address)).await {
                Some(Ok(socket)) => return Ok(socket),
                Some(Err(error)) => failure = error,
                None => failure = io::ErrorKind::TimedOut.into(),
            }
        }
        Err(failure)
    }
}
