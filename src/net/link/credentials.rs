//! How the two ends of a link prove that they are nodes of one cluster.

use std::io;
use std::path::Path;

use aws_lc_rs::hmac;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::config::{Proof, Tls, TlsOptions, read_password};
use crate::net::tls::{Acceptor, Connector, SharedKey, TlsError, TlsStream};

/// Whoever records a handshake can try out secrets at leisure.
const MIN_SECRET_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error("cluster.secret_file: {0}")]
    Secret(String),
    #[error("cluster.tls: {0}")]
    Tls(#[from] TlsError),
}

#[derive(Clone)]
pub struct Credentials(Kind);

#[derive(Clone)]
enum Kind {
    Secret(SharedKey),
    Certificate(Acceptor, Connector),
}

impl Credentials {
    pub fn load(proof: &Proof) -> Result<Self, CredentialsError> {
        Ok(Self(match proof.clone() {
            Proof::Secret(file) => {
                Kind::Secret(SharedKey::new(read_key(&file).map_err(CredentialsError::Secret)?)?)
            }
            Proof::Certificate { ca, cert, key } => {
                let (ca, identity) = (Some(ca), Some((cert.clone(), key.clone())));
                let acceptor =
                    Acceptor::load(&Tls { cert, key, client_ca: ca.clone(), crl: None })?;
                let connector = Connector::load(&TlsOptions { ca, identity, alpn: Vec::new() })?;
                Kind::Certificate(acceptor, connector)
            }
        }))
    }

    pub(super) async fn accept<S>(&self, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        match &self.0 {
            Kind::Secret(key) => key.accept(socket).await,
            Kind::Certificate(acceptor, _) => acceptor.accept(socket).await,
        }
        .map_err(|error| self.advise(error))
    }

    pub(super) async fn connect<S>(&self, host: &str, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        match &self.0 {
            Kind::Secret(key) => key.connect(socket).await,
            Kind::Certificate(_, connector) => connector.connect(host, socket).await,
        }
        .map_err(|error| self.advise(error))
    }

    fn advise(&self, error: io::Error) -> io::Error {
        let advice = match self.0 {
            _ if error.kind() != io::ErrorKind::InvalidData => return error,
            Kind::Secret(_) => "both nodes need the same cluster.secret_file",
            Kind::Certificate(..) => "check cluster.tls, and that neither node has a secret_file",
        };
        io::Error::new(error.kind(), format!("{error}; {advice}"))
    }
}

fn read_key(file: &Path) -> Result<[u8; 32], String> {
    let secret = read_password(file)?;
    if secret.len() < MIN_SECRET_BYTES {
        return Err(format!(
            "{} holds fewer than {MIN_SECRET_BYTES} characters; `openssl rand -hex 32` makes a \
             secret that nobody can guess",
            file.display()
        ));
    }
    let mut key = [0; 32];
    key.copy_from_slice(
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &secret), b"divvy link").as_ref(),
    );
    Ok(key)
}
