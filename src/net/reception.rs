//! Where a client meets the broker, whether it has come to this node or to another.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::Certificates;
use super::certificates::{CurrentCertificates, Verified};
use super::connection::Connection;
use super::entrance::{Arrival, Destination};
use super::host::Host;
use super::transport::Transport;
use crate::broker::{Broker, Farewell};
use crate::clock::Time;
use crate::connection::{Client, Origin};
use crate::events::Cause;
use crate::metrics::Counter;

pub(crate) struct Reception {
    broker: Arc<Broker>,
    host: Arc<dyn Host>,
    certificates: CurrentCertificates,
}

impl Reception {
    pub fn new(broker: Arc<Broker>, certificates: Certificates) -> Arc<Self> {
        let (host, certificates) = (broker.context.clone(), CurrentCertificates::new(certificates));
        Arc::new(Self { broker, host, certificates })
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// For the handshakes from now on. Drops the clients whose certificate is no longer trusted.
    pub fn set_certificates(&self, certificates: Certificates) {
        if self.certificates.replace(certificates) {
            self.broker.reconfigure_sessions(self.broker.now());
        }
    }

    pub fn origin(&self, address: SocketAddr, listener: usize, shown: Option<Verified>) -> Origin {
        let mut origin = Origin::new(address, listener);
        if let Some(shown) = shown {
            origin.certificate_user = shown.certificate.common_name();
            origin.certificate_check = Some(self.certificates.check_for(listener, shown));
        }
        origin
    }

    /// The future for a client's task.
    pub(super) fn connect<S: Transport>(
        &self,
        stream: S,
        origin: Origin,
        at: Time,
    ) -> Connection<S> {
        Connection::new(stream, Client::new(self.broker.clone(), origin, at))
    }
}

impl Destination for Reception {
    fn host(&self) -> &Arc<dyn Host> {
        &self.host
    }

    fn certificates(&self) -> &CurrentCertificates {
        &self.certificates
    }

    fn serve(&self, runtime: &Handle, stream: impl Transport, arrival: Arrival) {
        let origin = self.origin(arrival.address, arrival.listener, arrival.certificate);
        runtime.spawn(self.connect(stream, origin, arrival.accepted_at));
    }

    fn note_refusal(&self, address: SocketAddr, cause: &str) {
        self.broker.context.metrics.add(Counter::RefusedHandshake, 1);
        let why = (Cause::Handshake, cause);
        self.broker.refusals().add(Farewell::refusal(
            (None, None),
            address,
            why,
            self.broker.now(),
        ));
    }

    fn note_delay(&self) {
        self.broker.context.metrics.add(Counter::ConnectionsDelayed, 1);
    }
}
