//! Starting, reloading and stopping the whole broker.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::{SetOnce, mpsc};

use crate::admin::{self, Admin, Reloads};
pub use crate::admin::{ReloadOutcome, ReloadRequest};
pub use crate::bridge::PlanError;
use crate::bridge::{Bridges, Plan};
use crate::broker::{Broker, ClockWatch, StoredClock};
use crate::config::Config;
use crate::health::Health;
pub use crate::net::tls::TlsError;
pub use crate::net::{BindError, Listener, bind};
use crate::net::{Certificates, Entrance, Workers};
pub use crate::store::OpenError;
use crate::store::{self, Folder, Store};

/// How long clients get to take their DISCONNECT and close.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Bridge(#[from] PlanError),
    #[error("cannot start: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("the last commit failed, so some messages may be delivered again: {0}")]
pub struct StopError(io::Error);

/// A running broker, with its own threads. Dropping it stops it.
pub struct Server {
    broker: Arc<Broker>,
    clock_watch: Arc<ClockWatch>,
    entrance: Arc<Entrance>,
    addresses: Vec<SocketAddr>,
    failure: Arc<SetOnce<String>>,
    health: Arc<Health>,
    reloads: Arc<Reloads>,
    bridges: Arc<Bridges>,
    admin: Option<Admin>,
    workers: Option<Workers>,
    housekeeping: Option<JoinHandle<()>>,
    reading: Option<JoinHandle<()>>,
    store_threads: Option<store::Threads>,
}

impl Server {
    /// Recovers what is stored in `config.data_dir`, then serves on `listeners`.
    pub fn start(config: Config, listeners: Vec<Listener>) -> Result<Self, StartError> {
        let certificates = Certificates::load(&config.listeners)?;
        let admin_certificate = admin::Certificate::load(&config.admin)?;
        let plans = Plan::load_all(&config)?;
        let options = store::Options { max_size: config.storage.max_size, ..Default::default() };
        let (store, recovered) = Store::open(Folder::open(&config.data_dir)?, options)?;
        let clock = StoredClock::find(&recovered);
        let broker = Broker::open(config, store.clone(), recovered, clock.resume())?;
        let workers = Workers::start(&broker.context)?;
        let mut server = Self {
            broker: broker.clone(),
            clock_watch: clock.watch(&broker),
            entrance: Entrance::new(broker.clone(), certificates),
            addresses: listeners.iter().map(|listener| listener.address).collect(),
            failure: Arc::default(),
            health: Health::new(broker.context.clone(), workers.runtimes()),
            reloads: Arc::default(),
            bridges: Bridges::start(broker.clone(), plans),
            admin: None,
            workers: None,
            housekeeping: None,
            reading: None,
            store_threads: None,
        };

        let failure = server.failure.clone();
        server.store_threads = Some(store.start(move |error| _ = failure.set(error.to_string()))?);
        let (context, thread) =
            (broker.context.clone(), thread::Builder::new().name("housekeeping".into()));
        server.housekeeping =
            Some(thread.spawn(move || context.timers.run_until_stopped(&context.clock))?);
        let (context, thread) =
            (broker.context.clone(), thread::Builder::new().name("store-read".into()));
        server.reading =
            Some(thread.spawn(move || context.reads.run_until_stopped(&context.clock))?);
        let (bridges, health) = (server.bridges.clone(), server.health.clone());
        let reloads = server.reloads.clone();
        server.admin =
            Some(Admin::start(broker.clone(), bridges, health, reloads, admin_certificate)?);
        let workers = server.workers.insert(workers);
        for listener in listeners {
            let scheme = broker.context.config().listeners[listener.index].scheme();
            tracing::info!(address = %listener.address, %scheme, "listening");
            workers.serve(listener, server.entrance.clone())?;
        }
        server.health.set_serving(true);
        Ok(server)
    }

    /// Puts `config` and the files that it names in force, or on an error changes nothing.
    /// Returns the keys whose change has to wait for a restart. Blocks.
    pub fn reload(&self, mut config: Config) -> Result<Vec<&'static str>, Box<dyn Error>> {
        config.check_replaces(&self.broker.context.config())?;
        let postponed = config.postpone_restart_only(&self.broker.context.config());
        let certificates = Certificates::load(&config.listeners)?;
        let admin_certificate = admin::Certificate::load(&config.admin)?;
        let plans = Plan::load_all(&config)?;
        self.bridges.reload(plans, || self.broker.reload(config, self.broker.now()))?;
        self.entrance.set_certificates(certificates);
        if let Some(admin) = &self.admin {
            admin.set_certificate(admin_certificate);
        }
        Ok(postponed)
    }

    /// The reloads that are asked for through the API. Unless this is held, they are refused.
    pub fn reload_requests(&self) -> mpsc::Receiver<ReloadRequest> {
        self.reloads.requests()
    }

    /// Tells the metrics how a reload went, also one that failed before [`Server::reload`].
    pub fn record_reload(&self, has_succeeded: bool) {
        let now = self.broker.context.clock.read_offset().to_wall(self.broker.now());
        self.reloads.record(now, has_succeeded);
    }

    /// Resolves once the housekeeping, reading and network threads have all shown that they work.
    pub async fn respond(&self) {
        self.health.respond().await;
    }

    /// Where the listeners are bound.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where the API, metrics and dashboard are. `None` if the default port was taken.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin.as_ref()?.address()
    }

    #[doc(hidden)]
    pub fn broker(&self) -> &Arc<Broker> {
        &self.broker
    }

    #[doc(hidden)]
    pub fn bridges(&self) -> &Bridges {
        &self.bridges
    }

    /// Resolves if the disk fails. Nothing is acknowledged from then on, so the caller should stop.
    pub async fn failure(&self) -> &str {
        self.failure.wait().await
    }

    /// Tells every client, and stores what is not stored yet.
    pub fn stop(mut self) -> Result<(), StopError> {
        self.wind_down()
    }

    /// A second call finds nothing left to stop.
    fn wind_down(&mut self) -> Result<(), StopError> {
        self.health.set_serving(false);
        self.admin.take();
        self.bridges.stop();
        if let Some(mut workers) = self.workers.take() {
            workers.stop_accepting();
            self.broker.shut_down(self.broker.now());
            workers.wait_for_connections(STOP_TIMEOUT);
        }
        self.broker.context.timers.stop();
        self.broker.context.reads.stop();
        self.housekeeping.take().map(JoinHandle::join);
        self.reading.take().map(JoinHandle::join);
        let Some(store_threads) = self.store_threads.take() else { return Ok(()) };
        self.clock_watch.save();
        store_threads.stop().map_err(StopError)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.wind_down() {
            tracing::error!("{error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::mpsc;

    use super::*;
    use crate::config::Overrides;

    #[test]
    fn healthz_fails_while_a_network_thread_is_stuck() {
        let folder = tempfile::tempdir().unwrap();
        let overrides = Overrides { data_dir: Some(folder.path().into()), ..Overrides::default() };
        let config = Config::parse("admin.bind = '127.0.0.1:0'", Path::new(""), &overrides);
        let server = Server::start(config.unwrap(), Vec::new()).unwrap();
        let url = format!("http://{}/healthz", server.admin_address().unwrap());
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let agent = agent.new_agent();
        let status = || agent.get(&url).call().unwrap().status();

        let (release, released) = mpsc::channel::<()>();
        let threads = server.workers.as_ref().unwrap().runtimes();
        threads.last().unwrap().spawn(async move { released.recv() });
        assert_eq!(status(), 503);
        drop(release);
        assert_eq!(status(), 200);
    }
}
