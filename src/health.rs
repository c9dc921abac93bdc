//! Whether the broker's threads still make progress, for `/healthz`, `/readyz` and systemd's watchdog.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Mutex, SetOnce, oneshot};

use crate::clock::Time;
use crate::context::Context;
use crate::read_queue::Priority;
use crate::timer::{Timer, TimerTask};

/// A thread that takes longer than this to run a task counts as stuck.
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Health {
    context: Arc<Context>,
    network_threads: Vec<Handle>,
    /// Held by the one probe that is under way, so that probes do not pile up on a stuck thread.
    probing: Arc<Mutex<()>>,
    is_serving: AtomicBool,
}

impl Health {
    pub fn new(context: Arc<Context>, network_threads: Vec<Handle>) -> Arc<Self> {
        Arc::new(Self {
            context,
            network_threads,
            probing: Arc::default(),
            is_serving: false.into(),
        })
    }

    /// Whether the listeners take clients.
    pub fn set_serving(&self, is_serving: bool) {
        self.is_serving.store(is_serving, Relaxed);
    }

    /// Whether to send clients here. A full store is no reason not to: only consumers can empty it.
    pub async fn check_ready(self: &Arc<Self>) -> Result<(), &'static str> {
        if !self.is_serving.load(Relaxed) {
            return Err("the broker is starting or stopping");
        }
        self.check().await
    }

    /// The error says what is stuck.
    pub async fn check(self: &Arc<Self>) -> Result<(), &'static str> {
        if self.context.store.is_stuck() {
            return Err("the store is stuck");
        }
        let probe = async {
            let (health, turn) = (self.clone(), self.probing.clone().lock_owned().await);
            _ = tokio::spawn(async move { (health.respond().await, turn) }).await;
        };
        let outcome = tokio::time::timeout(TIMEOUT, probe).await;
        outcome.map_err(|_| "a network, housekeeping or reading thread is stuck")
    }

    /// Resolves once the housekeeping thread, the reading thread and every network thread have run a task.
    pub async fn respond(&self) {
        let probe = Arc::<Probe>::default();
        self.context.timers.schedule(&mut Timer::default(), Time::ZERO, &Arc::downgrade(&probe));
        probe.0.wait().await;
        let (done, is_done) = oneshot::channel();
        self.context.reads.push(Priority::Probe, |_| _ = done.send(()));
        _ = is_done.await;
        for thread in &self.network_threads {
            _ = thread.spawn(async {}).await;
        }
    }
}

/// A timer task that only notes that it has run.
#[derive(Default)]
struct Probe(SetOnce<()>);

impl TimerTask for Probe {
    fn on_timer(&self, _: Time) {
        _ = self.0.set(());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::store::{Options, SimulatedDisk, Store};

    #[tokio::test(start_paused = true)]
    async fn the_check_names_what_is_stuck() {
        let disk = SimulatedDisk::new(0);
        let (store, _) = Store::open(disk.clone(), Options::default()).unwrap();
        let context = Context::new(Config::new("unused".into()), store.clone(), Time::ZERO.into());
        // No thread runs the timers.
        let health = Health::new(context, Vec::new());
        assert!(health.check().await.unwrap_err().contains("housekeeping"));
        assert!(health.check_ready().await.unwrap_err().contains("starting"));
        health.set_serving(true);
        assert!(health.check_ready().await.unwrap_err().contains("housekeeping"));

        disk.fail_syncs(true);
        store.journal().create_queue();
        store.commit().unwrap_err();
        assert_eq!(health.check().await, Err("the store is stuck"));
    }
}
