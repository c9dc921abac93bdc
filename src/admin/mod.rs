//! The operator's side: the HTTP API, Prometheus metrics, `$SYS` topics and the dashboard.
//!
//! Looking at the broker takes its locks and may read the disk, so all of this runs on a thread
//! of its own and never on a network thread. A request passes `http`, `guard`, and then `api`,
//! `prometheus` or `dashboard`. The command line shares `model` and `contact` with it.

pub mod access_model;
mod api;
mod causes;
mod census;
pub mod contact;
mod dashboard;
mod error;
mod guard;
mod history;
mod http;
pub mod model;
mod prometheus;
mod reloads;
mod roles;
mod selections;
mod state;
mod sys;
mod trends;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::time::{Interval, MissedTickBehavior, interval};

use self::contact::{Contact, Notice, Token};
pub use self::http::Certificate;
use self::http::Endpoints;
pub(crate) use self::reloads::Reloads;
pub use self::reloads::{ReloadOutcome, ReloadRequest};
use self::state::Shared;
use self::sys::Announcer;
use self::trends::Reading;
use crate::bridge::Bridges;
use crate::broker::Broker;
use crate::health::Health;

/// Requests that are worked on at once. More of them wait, which spares the broker.
const BLOCKING_THREADS: usize = 4;
const POST_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// The running admin thread. Dropping it stops it.
pub struct Admin {
    address: Option<SocketAddr>,
    certificate: Arc<Mutex<Certificate>>,
    _notice: Option<Notice>,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Admin {
    /// Once this returns, requests are accepted and the `$SYS` topics are there.
    pub(crate) fn start(
        broker: Arc<Broker>,
        bridges: Arc<Bridges>,
        health: Arc<Health>,
        reloads: Arc<Reloads>,
        certificate: Certificate,
    ) -> io::Result<Self> {
        let config = Arc::clone(&broker.context.config());
        let store = broker.context.store.clone();
        let token = store.with_reserve(|| Token::read_or_create(&config.data_dir))?;
        let shared = Arc::new(Shared::new(broker, bridges, health, reloads, token));
        let certificate = Arc::new(Mutex::new(certificate));
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .thread_name("admin")
            .build()?;
        let (address, contact) = match Endpoints::bind(&config.admin) {
            Ok(endpoints) => {
                let _inside = runtime.enter();
                (Some(endpoints.address), endpoints.serve(&shared, &certificate)?)
            }
            Err(error) if config.admin.optional => {
                tracing::warn!("{error}; going on without the API, metrics and dashboard");
                (None, Contact::Off { cause: error.to_string() })
            }
            Err(error) => return Err(error),
        };
        let post = move || store.with_reserve(|| Notice::post(&config.data_dir, &contact));
        let notice = match post() {
            Ok(notice) => Some(notice),
            Err(error) => {
                tracing::warn!("{error}; commands cannot find the broker until it is written");
                runtime.spawn(post_later(post));
                None
            }
        };

        let mut announcer = Announcer::default();
        announcer.announce_if_due(&shared, shared.broker.now());
        runtime.spawn(follow_groups(shared.clone()));
        runtime.spawn(keep_watch(shared, announcer));

        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("admin".into());
        let thread = thread.spawn(move || _ = runtime.block_on(stopped))?;
        Ok(Self { address, certificate, _notice: notice, stop: Some(stop), thread: Some(thread) })
    }

    /// For the connections that are yet to come.
    pub fn set_certificate(&self, certificate: Certificate) {
        *self.certificate.lock() = certificate;
    }

    /// `None` if the default port was taken.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }
}

impl Drop for Admin {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Keeps the notice posted, from when it can be written until the runtime stops.
async fn post_later(post: impl Fn() -> io::Result<Notice>) {
    loop {
        tokio::time::sleep(POST_AGAIN_AFTER).await;
        if let Ok(_notice) = post() {
            std::future::pending::<()>().await;
        }
    }
}

fn ticks() -> Interval {
    let mut ticks = interval(history::INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// Apart from `keep_watch`, since it has to wait for the groups' locks.
async fn follow_groups(shared: Arc<Shared>) {
    let record = |shared: &Shared, now| {
        let census = shared.census(now);
        let readings = census.busiest.iter().map(|it| (it.clone(), Reading::of(it, now))).collect();
        shared.trends.lock().record(readings);
        Ok(())
    };
    let mut ticks = ticks();
    loop {
        ticks.tick().await;
        _ = shared.look(record).await;
    }
}

/// Reads a few counters, also while nobody is looking.
async fn keep_watch(shared: Arc<Shared>, mut announcer: Announcer) {
    let mut ticks = ticks();
    ticks.tick().await;
    loop {
        ticks.tick().await;
        let now = shared.broker.now();
        shared.history.lock().record(&shared.broker, now);
        shared.selections.expire(now);
        announcer.announce_if_due(&shared, now);
    }
}
