//! Where a connection comes from.

use std::net::SocketAddr;
use std::sync::Arc;

/// Whether the listener still trusts the certificate that a client has shown.
pub type CertificateCheck = Arc<dyn Fn() -> bool + Send + Sync>;

/// Where a connection comes from.
#[derive(Clone)]
pub struct Origin {
    pub address: SocketAddr,
    /// An index into the configuration's listeners.
    pub listener: usize,
    /// The common name of a verified client certificate.
    pub certificate_user: Option<String>,
    pub certificate_check: Option<CertificateCheck>,
}

impl Origin {
    /// Without a client certificate.
    pub fn new(address: SocketAddr, listener: usize) -> Self {
        Self { address, listener, certificate_user: None, certificate_check: None }
    }
}
