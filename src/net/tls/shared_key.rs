//! TLS 1.3 between two ends that hold the same key, and have no certificates.

use std::io;

use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslVerifyMode, SslVersion};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{TlsError, TlsStream, context};

const IDENTITY: &[u8] = b"divvy\0";
/// OpenSSL takes a key from these callbacks only for suites with SHA-256.
const CIPHERS: &str = "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256";

/// Each end proves that it has the key without sending it. OpenSSL adds a Diffie-Hellman exchange,
/// so a key that leaks later opens no recorded traffic.
#[derive(Clone)]
pub struct SharedKey(SslContext);

impl SharedKey {
    pub fn new(key: [u8; 32]) -> Result<Self, TlsError> {
        let mut context = context(SslMethod::tls())?;
        context.set_min_proto_version(Some(SslVersion::TLS1_3))?;
        context.set_ciphersuites(CIPHERS)?;
        context.set_num_tickets(0)?;
        context.set_psk_server_callback(move |_, _, room| put(&key, room));
        context.set_psk_client_callback(move |_, _, identity, room| {
            put(IDENTITY, identity).and(put(&key, room))
        });
        Ok(Self(context.build()))
    }

    pub async fn accept<S>(&self, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.0)?;
        session.set_accept_state();
        TlsStream::open(session, socket).await
    }

    pub async fn connect<S>(&self, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.0)?;
        session.set_connect_state();
        // No root is trusted, so a server cannot show a certificate in place of the key.
        session.set_verify(SslVerifyMode::PEER);
        TlsStream::open(session, socket).await
    }
}

fn put(bytes: &[u8], room: &mut [u8]) -> Result<usize, ErrorStack> {
    room.get_mut(..bytes.len()).ok_or_else(ErrorStack::get)?.copy_from_slice(bytes);
    Ok(bytes.len())
}
