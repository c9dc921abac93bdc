//! The operator's side: the HTTP API, Prometheus metrics, `$SYS` topics and the dashboard.
//!
//! Looking at the broker takes its locks and may read the disk, so all of this runs on a thread
//! of its own and never on a network thread. A request passes `http`, `guard`, and then `api`,
//! `prometheus` or `dashboard`. The command line shares `model` and `contact` with it. While a
//! node of a cluster has no broker, `standby` answers in their place, or has `relay` ask the leader.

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
mod relay;
mod reloads;
mod roles;
mod selections;
mod standby;
mod state;
mod sys;
mod trends;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior, interval};

use self::contact::{Contact, Notice, Token};
pub use self::http::Certificate;
use self::http::Endpoints;
use self::relay::NodeEndpoint;
pub use self::relay::{LeaderAccess, NodeStream, Opening};
pub(crate) use self::reloads::Reloads;
pub use self::reloads::{ReloadOutcome, ReloadRequest};
use self::standby::Standby;
use self::state::Shared;
use self::sys::Announcer;
use self::trends::Reading;
use crate::bridge::Bridges;
use crate::broker::Broker;
use crate::config::Config;
use crate::health::Health;
use crate::nats::Driver;
use crate::store::Store;

/// Requests that are worked on at once. More of them wait, which spares the broker.
const BLOCKING_THREADS: usize = 4;
const READINESS_INTERVAL: Duration = Duration::from_millis(200);
const POST_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// What the API looks at.
#[derive(Clone)]
pub(crate) struct Parts {
    pub broker: Arc<Broker>,
    pub bridges: Arc<Bridges>,
    pub health: Arc<Health>,
}

pub(crate) enum Backing {
    Broker(Parts),
    /// A broker is attached while the node leads.
    Cluster(Driver),
}

/// The running admin thread. Dropping it stops it.
pub struct Admin {
    address: Option<SocketAddr>,
    certificate: Arc<Mutex<Certificate>>,
    standby: Arc<Standby>,
    nodes: NodeEndpoint,
    runtime: runtime::Handle,
    /// With the tasks that read its counters. Dropping the set ends them.
    attached: Mutex<Option<(Arc<Shared>, JoinSet<()>)>>,
    _notice: Option<Notice>,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Admin {
    /// Once this returns, requests are accepted and a broker's `$SYS` topics are there.
    pub(crate) fn start(
        config: &Config,
        backing: Backing,
        reloads: Arc<Reloads>,
        certificate: Certificate,
    ) -> io::Result<Self> {
        let (parts, cluster) = match backing {
            Backing::Broker(parts) => (Some(parts), None),
            Backing::Cluster(driver) => (None, Some(driver)),
        };
        let store = parts.as_ref().map(|parts| parts.broker.context.store.clone());
        let token = with_reserve(&store, || Token::read_or_create(&config.data_dir))?;
        let standby = Arc::new(Standby::new(token, reloads, cluster, config.admin.public_metrics));
        let routes = standby.broker.clone().or(standby.routes());
        let certificate = Arc::new(Mutex::new(certificate));
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .thread_name("admin")
            .build()?;
        let (address, contact) = match Endpoints::bind(&config.admin) {
            Ok(endpoints) => {
                let _inside = runtime.enter();
                (Some(endpoints.address), endpoints.serve(routes, &certificate)?)
            }
            Err(error) if config.admin.optional => {
                tracing::warn!("{error}; going on without the API, metrics and dashboard");
                (None, Contact::Off { cause: error.to_string() })
            }
            Err(error) => return Err(error),
        };
        let data_dir = config.data_dir.clone();
        let post = move || with_reserve(&store, || Notice::post(&data_dir, &contact));
        let notice = match post() {
            Ok(notice) => Some(notice),
            Err(error) => {
                tracing::warn!("{error}; commands cannot find the broker until it is written");
                runtime.spawn(post_later(post));
                None
            }
        };

        let (stop, stopped) = oneshot::channel();
        let mut admin = Self {
            address,
            certificate,
            nodes: NodeEndpoint::new(standby.broker.clone(), runtime.handle().clone()),
            standby,
            runtime: runtime.handle().clone(),
            attached: Mutex::default(),
            _notice: notice,
            stop: Some(stop),
            thread: None,
        };
        if let Some(parts) = parts {
            admin.attach(parts);
        }
        let thread = thread::Builder::new().name("admin".into());
        admin.thread = Some(thread.spawn(move || _ = runtime.block_on(stopped))?);
        Ok(admin)
    }

    /// Has requests from now on answered about this broker.
    pub(crate) fn attach(&self, parts: Parts) {
        let shared = Arc::new(Shared::new(parts, &self.standby));
        let mut announcer = Announcer::default();
        announcer.announce_if_due(&shared, shared.broker.now());
        self.standby.broker.set(Some(http::routes(&shared)));
        let mut tasks = JoinSet::new();
        tasks.spawn_on(follow_groups(shared.clone()), &self.runtime);
        tasks.spawn_on(keep_watch(shared.clone(), announcer), &self.runtime);
        *self.attached.lock() = Some((shared, tasks));
    }

    /// Only the requests that are under way still see the broker.
    pub(crate) fn detach(&self) {
        self.standby.broker.set(None);
        if let Some((shared, _tasks)) = self.attached.lock().take() {
            shared.note_lead_lost();
        }
    }

    /// Has requests passed on to the leader whenever this node stands by. The first way stays.
    pub fn reach_leader_by(&self, way: Arc<dyn LeaderAccess>) {
        if let Some(driver) = self.standby.cluster.clone() {
            self.runtime.spawn(announce_readiness(way.clone(), driver));
        }
        self.standby.reach_leader_by(way);
    }

    /// Answers what a standby passes on. `node` must have proved that it belongs to the cluster,
    /// since it is believed about who asks.
    pub fn serve_node(
        &self,
        node: &str,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) {
        self.nodes.serve(node, Box::new(stream));
    }

    /// For a standby. A broker has its own settings.
    pub(crate) fn set_public_metrics(&self, is_public: bool) {
        self.standby.set_public_metrics(is_public);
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

/// Writes a small file, even on a full disk if there is a store.
fn with_reserve<T>(
    store: &Option<Arc<Store>>,
    mut write: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    match store {
        Some(store) => store.with_reserve(write),
        None => write(),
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

/// Lets every node's `divvy cluster` show what this one's `/readyz` says while it stands by.
async fn announce_readiness(way: Arc<dyn LeaderAccess>, driver: Driver) {
    let mut is_announced = false;
    loop {
        if way.is_ready() != is_announced {
            is_announced = !is_announced;
            driver.set_carrying(is_announced);
        }
        tokio::time::sleep(READINESS_INTERVAL).await;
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
        let census = shared.cheap_census(now);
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
