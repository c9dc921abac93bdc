//! The thread that drives a [`Node`].

use std::io;
use std::sync::{Arc, mpsc};
use std::task::Wake;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use super::engine::{Channel, Engine, News};
use super::inspector::Finding;
use super::report::{Report, Warnings};
use super::{Access, profile};
use crate::clock::{Clock, Time};
use crate::cluster::{Action, Directory, Halt, Node, Profile, Settings};
use crate::config::{Cluster, Config};
use crate::store::{Folder, Recovered, Store};

const REPORT_EVERY: Duration = Duration::from_millis(50);

/// What the node wants of whoever runs its broker, in order.
pub enum Order {
    /// Answered with [`Driver::broker_opened`], and in the end with [`Driver::broker_stopped`].
    Lead(Arc<Store>, Recovered),
    StepDown,
    /// The last one.
    End(Result<(), Halt>),
}

/// Asks the leader of `epoch` to hand over.
#[derive(Serialize, Deserialize)]
struct Handover {
    epoch: u64,
    to: Option<String>,
}

enum Event {
    Woken,
    News(News),
    BrokerOpened { broker_now: Time, now: Time },
    BrokerStopped,
    Reloaded(Profile, Option<u64>),
    Carrying(bool),
    HandOver(Handover),
    Probe(oneshot::Sender<()>),
    Lend(oneshot::Sender<Option<Arc<Store>>>),
    Stop,
}

/// The way to the thread, which runs until it has sent [`Order::End`].
#[derive(Clone)]
pub struct Driver {
    /// Bounded by what the node and its operators have asked for.
    events: mpsc::Sender<Event>,
    clock: Arc<Clock>,
    report: watch::Receiver<Report>,
    directory: watch::Receiver<Directory>,
}

impl Driver {
    /// Opens the data folder. With `seed`, a single broker's data in it becomes the cluster's.
    pub fn start(
        config: &Config,
        access: Access,
        seed: bool,
    ) -> io::Result<(Self, mpsc::Receiver<Order>)> {
        let (events, inbox) = mpsc::channel();
        let (cluster, clock) = (&access.settings, Arc::new(Clock::new(Time::ZERO)));
        let own = profile::describe(config, cluster);
        let mut settings = Settings { seed, ..timed(Settings::new(own.clone()), cluster) };
        settings.store.max_size = config.storage.max_size;
        let folder = Folder::open(&config.data_dir).map_err(io::Error::other)?;
        let waker = Arc::new(Alarm(events.clone())).into();
        let mut node =
            Node::open(folder, settings, waker, clock.now()).map_err(io::Error::other)?;
        node.set_may_lead(false);

        let (cluster, status) = (cluster.name.clone(), node.status(clock.now()));
        let (reports, report) =
            watch::channel(Report { cluster, own, status, problem: None, replicas: None });
        let (directories, directory) = watch::channel(Directory::default());
        let news = events.clone();
        let listener = move |it| _ = news.send(Event::News(it));
        let engine = Engine::start(access, node.may_create_stream(), listener)?;
        let (orders, taken) = mpsc::channel();
        let finding = Finding::Unknown("NATS has not answered yet".into());
        let (clock_there, warnings) = (clock.clone(), Warnings::default());
        let state = Driving {
            node,
            engine,
            orders,
            reports,
            directories,
            finding,
            warnings,
            is_leading: false,
            is_running: false,
        };
        let thread = thread::Builder::new().name("cluster".into());
        thread.spawn(move || state.run(&inbox, &clock_there))?;
        Ok((Self { events, clock, report, directory }, taken))
    }

    /// Renewed every 50 ms.
    pub fn report(&self) -> watch::Receiver<Report> {
        self.report.clone()
    }

    pub fn directory(&self) -> watch::Receiver<Directory> {
        self.directory.clone()
    }

    pub fn broker_opened(&self, broker_now: Time) {
        self.send(Event::BrokerOpened { broker_now, now: self.clock.now() });
    }

    pub fn broker_stopped(&self) {
        self.send(Event::BrokerStopped);
    }

    pub fn reload(&self, config: &Config) {
        if let Some(cluster) = &config.cluster {
            self.send(Event::Reloaded(profile::describe(config, cluster), config.storage.max_size));
        }
    }

    /// Whether this node can carry clients to the leader.
    pub fn set_carrying(&self, is_carrying: bool) {
        self.send(Event::Carrying(is_carrying));
    }

    /// Asks the leader of `epoch`, whichever node that is. Only the report tells what came of it.
    pub fn hand_over(&self, epoch: u64, to: Option<String>) {
        self.send(Event::HandOver(Handover { epoch, to }));
    }

    /// Resolves once the thread has shown that it works, or has ended.
    pub async fn respond(&self) {
        let (done, is_done) = oneshot::channel();
        self.send(Event::Probe(done));
        _ = is_done.await;
    }

    /// The node's store, to read and not to keep. `None` while its folder is being rebuilt.
    pub async fn store(&self) -> Option<Arc<Store>> {
        let (to, lent) = oneshot::channel();
        self.send(Event::Lend(to));
        lent.await.ok()?
    }

    /// A leader hands over first.
    pub fn stop(&self) {
        self.send(Event::Stop);
    }

    fn send(&self, event: Event) {
        _ = self.events.send(event);
    }
}

fn timed(defaults: Settings, cluster: &Cluster) -> Settings {
    Settings {
        election_timeout: cluster.election_timeout,
        give_up: cluster.commit_timeout,
        trim_above: cluster.trim_size,
        ..defaults
    }
}

struct Alarm(mpsc::Sender<Event>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(Event::Woken);
    }
}

struct Driving {
    node: Node,
    engine: Engine,
    orders: mpsc::Sender<Order>,
    reports: watch::Sender<Report>,
    directories: watch::Sender<Directory>,
    finding: Finding,
    warnings: Warnings,
    /// Until NATS is there the node is left alone, and only the finding says why.
    is_running: bool,
    /// Between [`Order::Lead`] and [`Order::StepDown`].
    is_leading: bool,
}

impl Driving {
    fn run(mut self, inbox: &mpsc::Receiver<Event>, clock: &Clock) {
        let mut report_at = Time::ZERO;
        let outcome = loop {
            if let Some(outcome) = self.act(clock) {
                break outcome;
            }
            let now = clock.now();
            if report_at <= now {
                self.report(now);
                report_at = now + REPORT_EVERY;
            }
            let deadline = if self.is_running { self.node.deadline() } else { Time::NEVER };
            let first = inbox.recv_timeout(deadline.min(report_at) - now);
            // All of them before the node's timers, so that a stall here does not pass for silence.
            for event in first.into_iter().chain(inbox.try_iter()) {
                self.handle(event, clock.now());
            }
        };
        let orders = self.orders.clone();
        // That frees the folder.
        drop(self);
        _ = orders.send(Order::End(outcome));
    }

    /// Returns how the node has ended, if it has.
    fn act(&mut self, clock: &Clock) -> Option<Result<(), Halt>> {
        while self.is_running
            && let Some(action) = self.node.poll(clock.now())
        {
            match action {
                Action::Request(id, request) => self.engine.request(id, request),
                Action::Announce(message) => self.engine.tell(Channel::Nodes, message),
                Action::Lead(store, recovered) => {
                    self.is_leading = true;
                    _ = self.orders.send(Order::Lead(store, recovered));
                    self.report(clock.now());
                }
                Action::StepDown => self.step_down(),
                Action::Halt(halt) => return Some(Err(halt)),
                Action::Stopped => return Some(Ok(())),
            }
        }
        None
    }

    fn step_down(&mut self) {
        if std::mem::take(&mut self.is_leading) {
            _ = self.orders.send(Order::StepDown);
        }
    }

    fn handle(&mut self, event: Event, now: Time) {
        match event {
            Event::Woken => {}
            Event::News(News::Answer(id, answer)) => self.node.handle_answer(id, answer, now),
            Event::News(News::Heard(Channel::Nodes, it)) => {
                self.node.handle_announcement(&it, now);
                // Clients may be waiting for a leader.
                self.report(now);
            }
            Event::News(News::Heard(Channel::Handover, request)) => {
                _ = serde_json::from_slice(&request).map(|request| self.hand_over(&request, now));
            }
            Event::News(News::Finding(finding)) => self.take(finding),
            Event::BrokerOpened { broker_now, now } => {
                self.node.handle_broker_opened(broker_now, now)
            }
            Event::News(News::Ready) => self.is_running = true,
            Event::BrokerStopped => self.node.handle_broker_stopped(now),
            Event::Reloaded(profile, max_size) => {
                self.reports.send_modify(|report| report.own = profile.clone());
                self.node.set_profile(profile);
                self.node.set_max_size(max_size);
            }
            Event::Carrying(is_carrying) => self.node.set_carrying(is_carrying),
            Event::HandOver(request) if self.is_leading => self.hand_over(&request, now),
            Event::HandOver(request) => {
                let request = serde_json::to_vec(&request).unwrap_or_default();
                self.engine.tell(Channel::Handover, request.into());
            }
            Event::Probe(done) => _ = done.send(()),
            Event::Lend(to) => _ = to.send(self.node.store().cloned()),
            Event::Stop => {
                self.is_running = true;
                self.node.stop(now);
            }
        }
    }

    fn hand_over(&mut self, Handover { epoch, to }: &Handover, now: Time) {
        if self.is_leading
            && self.node.status(now).epoch == *epoch
            && let Err(cause) = self.node.hand_over(to.as_deref(), now)
        {
            tracing::warn!(%cause, "cannot hand over");
        }
    }

    fn take(&mut self, finding: Finding) {
        match finding {
            Finding::Fit(_) => self.node.set_may_lead(true),
            Finding::Unfit(_) => {
                self.node.set_may_lead(false);
                self.step_down();
            }
            Finding::Unknown(_) | Finding::Missing => {}
        }
        self.finding = finding;
    }

    fn report(&mut self, now: Time) {
        self.engine.set_may_create(self.node.may_create_stream());
        let status = self.node.status(now);
        let directory = status.directory();
        if *self.directories.borrow() != directory {
            self.directories.send_replace(directory);
        }
        let (problem, replicas) = match &self.finding {
            Finding::Unknown(cause) | Finding::Unfit(cause) => (Some(cause.clone()), None),
            Finding::Fit(replicas) => (status.problem.clone(), Some(*replicas)),
            Finding::Missing => (status.problem.clone(), None),
        };
        self.reports.send_modify(|report| {
            (report.status, report.problem, report.replicas) = (status, problem, replicas);
        });
        self.warnings.review(&self.reports.borrow(), &self.finding, now);
    }
}
