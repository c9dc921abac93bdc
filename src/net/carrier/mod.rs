//! What takes the listeners' clients on a cluster's standby.
//!
//! It does their handshakes, and a `relay` for each moves its bytes over a link of the `route` to the
//! leader. Without a route it tells them that the server is unavailable.

mod packets;
mod relay;
mod route;
#[cfg(test)]
mod tests;

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

pub(crate) use self::route::Route;
use super::certificates::CurrentCertificates;
use super::entrance::{Arrival, Destination};
use super::host::Host;
use super::transport::Transport;
use super::{Certificates, Listener, Workers};
use crate::budget::Budget;
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::context::INPUT_MEMORY_UNIT;
use crate::crowd::Crowd;
use crate::store::Store;

/// How long clients get to take their DISCONNECT. This node may be about to lead.
const STOP_TIMEOUT: Duration = Duration::from_millis(100);

/// Dropping it ends its clients' connections and its threads, and leaves the sockets listening.
pub(crate) struct Carrier {
    workers: Workers,
    station: Arc<Station>,
    dispatch: Arc<Dispatch>,
    /// The tasks that keep the route's links.
    keepers: JoinSet<()>,
}

impl Carrier {
    pub fn start(
        listeners: Vec<Listener>,
        config: Config,
        certificates: Certificates,
        route: Option<Arc<Route>>,
    ) -> io::Result<Self> {
        let station = Station::new(config);
        let mut workers = Workers::start(station.clone())?;
        let keep = |route: &Arc<Route>| route.keep(station.clone(), &workers.runtimes());
        let keepers = route.as_ref().map(keep).unwrap_or_default();
        let certificates = CurrentCertificates::new(certificates);
        let dispatch = Arc::new(Dispatch { host: station.clone(), certificates, route });
        listeners.into_iter().try_for_each(|it| workers.serve(it, dispatch.clone()))?;
        Ok(Self { workers, station, dispatch, keepers })
    }

    /// It is the leader that drops a client whose certificate is no longer trusted.
    pub fn reload(&self, config: Config, certificates: Certificates) {
        self.station.set_config(config);
        self.dispatch.certificates.replace(certificates);
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        self.workers.stop_accepting();
        self.keepers.abort_all();
        self.dispatch.route.iter().for_each(|route| route.give_up());
        self.workers.wait_for_connections(STOP_TIMEOUT);
    }
}

/// What a standby's network threads share.
struct Station {
    config: ArcSwap<Config>,
    clock: Clock,
    crowd: Crowd,
    input_memory: Budget,
}

impl Station {
    fn new(config: Config) -> Arc<Self> {
        let station = Self {
            config: ArcSwap::from_pointee(config.clone()),
            clock: Clock::new(Time::ZERO),
            crowd: Crowd::default(),
            input_memory: Budget::new(0, INPUT_MEMORY_UNIT),
        };
        station.set_config(config);
        Arc::new(station)
    }

    fn set_config(&self, config: Config) {
        self.input_memory.set_limit(config.limits.max_buffer_memory / 2);
        self.config.store(config.into());
    }
}

impl Host for Station {
    fn config(&self) -> Guard<Arc<Config>> {
        self.config.load()
    }

    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn crowd(&self) -> &Crowd {
        &self.crowd
    }

    fn input_memory(&self) -> &Budget {
        &self.input_memory
    }

    fn store(&self) -> Option<&Store> {
        None
    }
}

struct Dispatch {
    host: Arc<dyn Host>,
    certificates: CurrentCertificates,
    route: Option<Arc<Route>>,
}

impl Destination for Dispatch {
    fn host(&self) -> &Arc<dyn Host> {
        &self.host
    }

    fn certificates(&self) -> &CurrentCertificates {
        &self.certificates
    }

    fn serve(&self, runtime: &Handle, stream: impl Transport, arrival: Arrival) {
        runtime.spawn(relay::run(stream, arrival.into(), self.host.clone(), self.route.clone()));
    }

    fn note_refusal(&self, address: SocketAddr, cause: &str) {
        self.route.iter().for_each(|route| route.report_refusal(address, cause));
    }

    async fn closed(&self) {
        match &self.route {
            Some(route) => route.until_expecting_a_leader_is(true).await,
            None => pending().await,
        }
    }

    async fn opened(&self) {
        if let Some(route) = &self.route {
            route.until_expecting_a_leader_is(false).await;
        }
    }
}
