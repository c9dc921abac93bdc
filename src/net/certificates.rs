//! The listeners' TLS settings, and whether they still trust a client.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::tls::{Acceptor, PeerCertificate, Roots, TlsError, Trust};
use crate::config::Listener;
use crate::connection::CertificateCheck;

/// The TLS settings of each listener, by index.
#[derive(Clone)]
pub struct Certificates(Vec<Option<Acceptor>>);

impl Certificates {
    pub fn load(listeners: &[Listener]) -> Result<Self, TlsError> {
        let load = |listener: &Listener| listener.tls.as_ref().map(Acceptor::load).transpose();
        listeners.iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    fn acceptor(&self, listener: usize) -> Option<&Acceptor> {
        self.0.get(listener)?.as_ref()
    }

    fn client_roots(&self, listener: usize) -> Option<&Arc<Roots>> {
        self.acceptor(listener)?.client_roots()
    }

    fn trust(&self, listener: usize) -> Option<Trust> {
        self.client_roots(listener).map(|roots| roots.trust())
    }
}

/// A client's certificate, with the roots under which it has passed a handshake.
pub(crate) struct Verified {
    pub certificate: PeerCertificate,
    pub under: Trust,
}

/// The settings in force.
#[derive(Clone)]
pub(crate) struct CurrentCertificates(Arc<ArcSwap<Certificates>>);

impl CurrentCertificates {
    pub fn new(certificates: Certificates) -> Self {
        Self(ArcSwap::from_pointee(certificates).into())
    }

    /// Returns whether a listener now trusts other clients than before.
    pub fn replace(&self, certificates: Certificates) -> bool {
        let (earlier, current) = (self.0.swap(certificates.into()), self.0.load());
        (0..current.0.len()).any(|it| earlier.trust(it) != current.trust(it))
    }

    pub fn acceptor(&self, listener: usize) -> Option<Acceptor> {
        self.0.load().acceptor(listener).cloned()
    }

    /// Returns a check of whether the listener trusts that certificate, also after a reload.
    pub fn check_for(&self, listener: usize, shown: Verified) -> CertificateCheck {
        let current = self.0.clone();
        Arc::new(move || {
            let trusts = |roots: &Arc<Roots>| roots.still_trust(&shown.certificate, shown.under);
            current.load().client_roots(listener).is_some_and(trusts)
        })
    }
}
