//! A broker together with its threads. A single broker has one for its life, and a node of a
//! cluster one for each time that it leads.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::Handle;

use super::links::Links;
use super::{Failure, Files};
use crate::admin::{self, Admin};
use crate::bridge::Bridges;
use crate::broker::{Broker, ClockWatch, StoredClock};
use crate::config::Config;
use crate::health::Health;
use crate::net::link::Downlinks;
use crate::net::{Listener, Reception, Workers};
use crate::store::{self, Recovered, Store};

/// How long clients get to take their DISCONNECT and close.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);
/// Less, as the next leader waits meanwhile.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(100);

/// Dropping it stops it.
pub(super) struct Service {
    pub parts: admin::Parts,
    clock_watch: Arc<ClockWatch>,
    reception: Arc<Reception>,
    downlinks: Option<Arc<Downlinks>>,
    workers: Option<Workers>,
    housekeeping: Option<JoinHandle<()>>,
    reading: Option<JoinHandle<()>>,
    store_threads: Option<store::Threads>,
}

impl Service {
    /// Takes no clients until [`Service::serve`].
    pub fn start(
        config: Config,
        files: Files,
        (store, recovered): (Arc<Store>, Recovered),
        failure: Failure,
    ) -> io::Result<Self> {
        let clock = StoredClock::find(&recovered);
        let broker = Broker::open(config, store.clone(), recovered, clock.resume())?;
        let workers = Workers::start(broker.context.clone())?;
        let mut service = Self {
            clock_watch: clock.watch(&broker),
            reception: Reception::new(broker.clone(), files.certificates),
            downlinks: None,
            parts: admin::Parts {
                broker: broker.clone(),
                health: Health::new(broker.context.clone(), workers.runtimes()),
                bridges: Bridges::start(broker.clone(), files.plans),
            },
            workers: Some(workers),
            housekeeping: None,
            reading: None,
            store_threads: None,
        };

        let on_failure = move |error: &_| _ = failure.set(format!("the disk has failed: {error}"));
        service.store_threads = Some(store.start(on_failure)?);
        let (context, thread) =
            (broker.context.clone(), thread::Builder::new().name("housekeeping".into()));
        service.housekeeping =
            Some(thread.spawn(move || context.timers.run_until_stopped(&context.clock))?);
        let (context, thread) =
            (broker.context.clone(), thread::Builder::new().name("store-read".into()));
        service.reading =
            Some(thread.spawn(move || context.reads.run_until_stopped(&context.clock))?);
        Ok(service)
    }

    pub fn serve(&mut self, listeners: Vec<Listener>) -> io::Result<()> {
        if let Some(workers) = &mut self.workers {
            listeners.into_iter().try_for_each(|it| workers.serve(it, self.reception.clone()))?;
            self.parts.health.set_serving(true);
        }
        Ok(())
    }

    /// Takes the other nodes' clients too.
    pub fn serve_nodes(&mut self, links: &Links, admin: &Arc<Admin>) -> io::Result<()> {
        let threads = self.network_threads();
        self.downlinks = Some(links.accept(self.reception.clone(), admin, threads)?);
        Ok(())
    }

    /// On an error it changes nothing.
    pub fn reload(&self, config: Config, files: Files) -> Result<(), Box<dyn Error>> {
        let admin::Parts { broker, bridges, .. } = &self.parts;
        bridges.reload(files.plans, || broker.reload(config, broker.now()))?;
        self.reception.set_certificates(files.certificates);
        Ok(())
    }

    /// Tells every client, and stores what is not stored yet. A second call finds nothing left to stop.
    pub fn stop(&mut self) -> io::Result<()> {
        let admin::Parts { broker, bridges, health } = &self.parts;
        health.set_serving(false);
        bridges.stop();
        if let Some(mut workers) = self.workers.take() {
            workers.stop_accepting();
            self.downlinks.take().inspect(|downlinks| downlinks.stop());
            broker.shut_down(broker.now());
            let is_alone = broker.context.config().cluster.is_none();
            workers.wait_for_connections(if is_alone { STOP_TIMEOUT } else { HANDOVER_TIMEOUT });
        }
        broker.context.timers.stop();
        broker.context.reads.stop();
        self.housekeeping.take().map(JoinHandle::join);
        self.reading.take().map(JoinHandle::join);
        let Some(store_threads) = self.store_threads.take() else { return Ok(()) };
        self.clock_watch.save();
        store_threads.stop()
    }

    pub fn network_threads(&self) -> Vec<Handle> {
        self.workers.iter().flat_map(Workers::runtimes).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::error!("{}", super::StopError(error));
        }
    }
}
