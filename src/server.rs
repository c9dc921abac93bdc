//! Starting, reloading and stopping the whole broker.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::SetOnce;

use crate::admin::{self, Admin};
use crate::bridge::{Bridges, Plan, PlanError};
use crate::broker::Broker;
use crate::clock::Time;
use crate::config::Config;
use crate::net::tls::TlsError;
use crate::net::{Certificates, Entrance, Listener, Workers};
use crate::store::{self, Folder, OpenError, Store};
use crate::timer::{Timer, TimerTask};

/// How long clients get to take their DISCONNECT and close.
const STOP_PATIENCE: Duration = Duration::from_millis(500);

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
    entrance: Arc<Entrance>,
    addresses: Vec<SocketAddr>,
    failure: Arc<SetOnce<String>>,
    bridges: Arc<Bridges>,
    admin: Option<Admin>,
    workers: Option<Workers>,
    housekeeping: Option<JoinHandle<()>>,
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
        let broker = Broker::open(config, store.clone(), recovered, Time::now())?;
        let mut server = Self {
            broker: broker.clone(),
            entrance: Entrance::new(broker.clone(), certificates),
            addresses: listeners.iter().map(|listener| listener.address).collect(),
            failure: Arc::default(),
            bridges: Bridges::start(broker.clone(), plans),
            admin: None,
            workers: None,
            housekeeping: None,
            store_threads: None,
        };

        let failure = server.failure.clone();
        server.store_threads = Some(store.start(move |error| _ = failure.set(error.to_string()))?);
        let (context, thread) =
            (broker.context.clone(), thread::Builder::new().name("housekeeping".into()));
        server.housekeeping = Some(thread.spawn(move || context.timers.run_until_stopped())?);
        server.admin =
            Some(Admin::start(broker.clone(), server.bridges.clone(), admin_certificate)?);
        let workers = server.workers.insert(Workers::start()?);
        for listener in listeners {
            let scheme = broker.context.config().listeners[listener.index].scheme();
            tracing::info!(address = %listener.address, %scheme, "listening");
            workers.serve(listener, server.entrance.clone())?;
        }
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
        self.bridges.reload(plans, || self.broker.reload(config, Time::now()))?;
        self.entrance.set_certificates(certificates);
        if let Some(admin) = &self.admin {
            admin.set_certificate(admin_certificate);
        }
        Ok(postponed)
    }

    /// Resolves once the housekeeping thread and every network thread have shown that they work.
    pub async fn respond(&self) {
        let (probe, timers) = (Arc::<Probe>::default(), &self.broker.context.timers);
        timers.schedule(&mut Timer::default(), Time::ZERO, &Arc::downgrade(&probe));
        probe.0.wait().await;
        if let Some(workers) = &self.workers {
            workers.respond().await;
        }
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where the API, metrics and dashboard are. `None` if the default port was taken.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin.as_ref()?.address()
    }

    pub fn broker(&self) -> &Arc<Broker> {
        &self.broker
    }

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
        self.admin.take();
        self.bridges.stop();
        if let Some(mut workers) = self.workers.take() {
            workers.stop_accepting();
            self.broker.shut_down(Time::now());
            workers.wait_for_connections(STOP_PATIENCE);
        }
        self.broker.context.timers.stop();
        self.housekeeping.take().map(JoinHandle::join);
        self.store_threads.take().map_or(Ok(()), store::Threads::stop).map_err(StopError)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.wind_down() {
            tracing::error!("{error}");
        }
    }
}

/// A chore that only notes that it was attended.
#[derive(Default)]
struct Probe(SetOnce<()>);

impl TimerTask for Probe {
    fn on_timer(&self, _: Time) {
        _ = self.0.set(());
    }
}
