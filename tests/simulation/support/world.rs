//! The broker, its disk and its clock.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use divvy_mqtt::broker::Broker;
use divvy_mqtt::clock::Time;
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::group::{Group, GroupName, GroupReport, Listing};
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::queue::{Cause, Entry};
use divvy_mqtt::store::{Disk, Options, Recovered, SimulatedDisk, Store};

use super::*;

/// Some time in 2027.
const START: Time = Time(1_800_000_000_000_000);

/// One run of the broker. Clones are the same run.
#[derive(Clone)]
pub struct World {
    pub broker: Arc<Broker>,
    pub disk: SimulatedDisk,
    /// Who new connections are, by their certificates.
    pub user: Option<&'static str>,
    clock: Rc<Cell<Time>>,
    settings: Rc<str>,
}

fn config(settings: &str) -> Config {
    let overrides = Overrides { data_dir: Some("unused".into()), ..Overrides::default() };
    Config::parse(settings, Path::new("divvy.toml"), &overrides).unwrap()
}

impl World {
    /// A new broker with this configuration file.
    pub fn new(settings: &str) -> Self {
        Self::seeded(settings, 0)
    }

    pub fn seeded(settings: &str, seed: u64) -> Self {
        fastrand::seed(seed);
        let disk = SimulatedDisk::new(seed);
        Self::open(disk.clone(), disk, settings, START)
    }

    /// A broker on some other disk than the simulated one.
    pub fn on(disk: impl Disk, settings: &str) -> Self {
        Self::open(disk, SimulatedDisk::new(0), settings, START)
    }

    fn open(used: impl Disk, disk: SimulatedDisk, settings: &str, now: Time) -> Self {
        let config = config(settings);
        // Small segments, so that sealing and compaction happen in short tests.
        let options = Options { max_size: config.storage.max_size, segment_size: 16 << 10 };
        let (store, recovered) = Store::open(used, options).unwrap();
        let broker = Broker::open(config, store, recovered, now).unwrap();
        Self { broker, disk, user: None, clock: Rc::new(now.into()), settings: settings.into() }
    }

    /// Loses what is not synced, and starts again after `downtime`. Old links are dead.
    pub fn power_cut(&mut self, downtime: Duration) {
        self.disk.power_cut();
        *self =
            Self::open(self.disk.clone(), self.disk.clone(), &self.settings, self.now() + downtime);
    }

    /// What the store would find if it were opened now.
    pub fn stored(&self) -> Recovered {
        let copy = SimulatedDisk::new(0);
        for name in self.disk.list().unwrap().iter().filter(|name| *name != "reserve") {
            let file = self.disk.open(name).unwrap();
            let mut bytes = vec![0; file.length().unwrap() as usize];
            file.read_at(&mut bytes, 0).unwrap();
            copy.open(name).unwrap().write_at(&bytes, 0).unwrap();
        }
        Store::open(copy, Options::default()).unwrap().1
    }

    pub fn reload(&mut self, settings: &str) {
        self.broker.reload(config(settings), self.now()).unwrap();
        self.settings = settings.into();
    }

    pub fn as_user(&self, user: &'static str) -> Self {
        Self { user: Some(user), ..self.clone() }
    }

    pub fn now(&self) -> Time {
        self.clock.get()
    }

    pub fn store(&self) -> &Store {
        &self.broker.context.store
    }

    /// Runs a timer that is due, or else a read. Returns whether there was one.
    pub fn do_task(&self) -> bool {
        let context = &self.broker.context;
        context.timers.run_due(self.now()) || context.reads.run_next(|| self.now())
    }

    pub fn has_pending_tasks(&self) -> bool {
        let context = &self.broker.context;
        context.timers.next_due() <= self.now() || !context.reads.is_empty()
    }

    /// Does the housekeeping that is due. It syncs before each task, so no read has to wait.
    pub fn settle(&self) {
        let pending_tasks = (0..100_000).take_while(|_| {
            self.store().commit().unwrap();
            self.do_task()
        });
        assert!(pending_tasks.count() < 100_000, "housekeeping never ends");
    }

    /// Lets time pass with no housekeeping, so that it falls behind.
    pub fn skip(&self, span: Duration) {
        self.clock.set(self.now() + span);
    }

    /// Stops at every alarm on the way.
    pub fn advance(&self, span: Duration) {
        let end = self.now() + span;
        while self.now() < end {
            self.settle();
            self.clock.set(self.broker.context.timers.next_due().min(end));
        }
        self.settle();
    }

    pub fn count(&self, counter: Counter) -> u64 {
        self.broker.context.metrics.get(counter)
    }

    /// The group `JOBS`, while it exists.
    pub fn group(&self) -> Option<Arc<Group>> {
        self.broker.router.groups.get(&GroupName::new("workers", "jobs/#"))
    }

    #[track_caller]
    pub fn report(&self) -> GroupReport {
        self.group().expect("the group has ended").report()
    }

    /// The numbers in a group's dead letters, and their causes.
    pub fn dead_letters(&self, group: &Group) -> Vec<(usize, Cause)> {
        let letters =
            self.once_committed(|| group.peek(Listing::DeadLetters, 0, usize::MAX)).into_iter();
        letters
            .map(|it| {
                (number(it.message.content().payload()), it.options.dead_letter().unwrap().cause)
            })
            .collect()
    }

    /// All of these jobs of `JOBS`.
    pub fn peek(&self, listing: Listing) -> Vec<Entry> {
        self.once_committed(|| self.group().unwrap().peek(listing, 0, usize::MAX))
    }

    /// Commits only if the read asks for that.
    pub fn once_committed<T>(&self, read: impl Fn() -> io::Result<T>) -> T {
        if read().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            self.store().commit().unwrap();
        }
        read().unwrap()
    }

    /// The numbers in the dead letters of `JOBS`, and their causes.
    pub fn dead(&self) -> Vec<(usize, Cause)> {
        self.group().map(|group| self.dead_letters(&group)).unwrap_or_default()
    }

    #[track_caller]
    pub fn connect(&self, connect: &Connect) -> Link {
        self.try_connect(connect).expect("the connection was refused")
    }

    /// The error is the CONNACK's reason code.
    #[track_caller]
    pub fn try_connect(&self, connect: &Connect) -> Result<Link, u8> {
        let mut link = Link::open(self, connect.version);
        link.send(&connect.encode());
        match link.reply() {
            Some(Packet::ConnAck { reason: 0, session_present, .. }) => {
                link.session_present = session_present;
                Ok(link)
            }
            Some(Packet::ConnAck { reason, .. }) => Err(reason),
            other => panic!("expected CONNACK, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn subscriber(&self, connect: &Connect, filter: &str, qos: u8) -> Link {
        let mut link = self.connect(connect);
        link.subscribe(filter, qos);
        link
    }

    /// A QoS 1 member of `JOBS`.
    #[track_caller]
    pub fn worker(&self, connect: &Connect) -> Link {
        self.subscriber(connect, JOBS, 1)
    }

    /// A member of `JOBS` that has asked to answer explicitly.
    #[track_caller]
    pub fn explicit_worker(&self, connect: &Connect, qos: u8) -> Link {
        let mut link = self.connect(connect);
        assert_eq!(link.subscribe_with(JOBS, qos, &[user_property("divvy-ack", "explicit")]), qos);
        link
    }

    /// The jobs of `JOBS` that are waiting, delayed, in flight and dead.
    #[track_caller]
    pub fn counts(&self) -> [u64; 4] {
        let report = self.report();
        [report.backlog, report.delayed, report.in_flight, report.dead]
    }

    /// Publishes in one write from a new client, and insists that everything is accepted.
    #[track_caller]
    pub fn publish(&self, messages: impl IntoIterator<Item = Message>) {
        let mut publisher = self.connect(&Connect::new("publisher"));
        publisher.publish(messages);
        publisher.disconnect();
    }
}
