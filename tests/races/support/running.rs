//! A broker with its housekeeping and store threads, on a simulated disk and the real clock.

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use divvy_mqtt::broker::Broker;
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::context::Context;
use divvy_mqtt::group::{Group, GroupName};
use divvy_mqtt::store::{self, Options, SimulatedDisk, Store};

use super::*;

pub struct Running {
    pub broker: Arc<Broker>,
    pub disk: SimulatedDisk,
    threads: Mutex<Option<([JoinHandle<()>; 2], store::Threads)>>,
}

fn config(settings: &str) -> Config {
    let overrides = Overrides { data_dir: Some("unused".into()), ..Overrides::default() };
    Config::parse(settings, Path::new("divvy.toml"), &overrides).unwrap()
}

impl Running {
    pub fn new(settings: &str) -> Self {
        Self::on(SimulatedDisk::new(fastrand::u64(..)), settings)
    }

    pub fn on(disk: SimulatedDisk, settings: &str) -> Self {
        // Tiny segments, so that sealing and compaction join in.
        let options = Options { max_size: None, segment_size: 2 << 10 };
        let (store, recovered) = Store::open(disk.clone(), options).unwrap();
        let broker = Broker::open(config(settings), store.clone(), recovered, now()).unwrap();
        let spawn = |run: fn(&Context)| {
            let (context, seed) = (broker.context.clone(), fastrand::u64(..));
            thread::spawn(move || {
                pauses::begin(seed);
                run(&context)
            })
        };
        let housekeeping = [
            spawn(|context| context.timers.run_until_stopped(&context.clock)),
            spawn(|context| context.reads.run_until_stopped(&context.clock)),
        ];
        Self { broker, disk, threads: Some((housekeeping, store.start(|_| {}).unwrap())).into() }
    }

    pub fn reload(&self, settings: &str) {
        self.broker.reload(config(settings), now()).unwrap();
    }

    /// Does the pending tasks of the next few seconds now, beside the housekeeping thread.
    pub fn hurry(&self, seconds: u32) {
        let then = now().after_seconds(seconds);
        while self.broker.context.timers.run_due(then) {}
    }

    /// The group `JOBS`, while it exists.
    pub fn group(&self) -> Option<Arc<Group>> {
        self.broker.router.groups.get(&GroupName::new("workers", "jobs/#"))
    }

    #[track_caller]
    pub fn connect(&self, connect: &Connect) -> Link {
        Link::open(&self.broker, connect).expect("the connection was refused")
    }

    pub fn subscriber(&self, connect: &Connect, filter: &str) -> Link {
        let mut link = self.connect(connect);
        link.subscribe(filter);
        link
    }

    /// Publishes from a new client, and insists that each job finds a subscriber.
    pub fn publish(&self, numbers: Range<usize>) {
        let reasons = self.connect(&Connect::new("")).publish(numbers.clone().map(job));
        assert_eq!(reasons, vec![0; numbers.len()]);
    }

    /// In the server's order. Returns whether the last commit succeeded.
    pub fn stop_threads(&self) -> bool {
        let Some((housekeeping, store_threads)) = self.threads.lock().take() else { return true };
        self.broker.context.timers.stop();
        self.broker.context.reads.stop();
        for thread in housekeeping {
            assert!(thread.join().is_ok() || thread::panicking(), "housekeeping has panicked");
        }
        store_threads.stop().is_ok()
    }

    /// Ends all sessions, and insists that nothing is left of them or of any job.
    pub fn assert_ends_empty(self) {
        let (broker, now) = (&self.broker, now());
        for group in broker.router.groups.all() {
            let report = group.report();
            assert_eq!([report.backlog, report.in_flight, report.dead], [0; 3], "{:?}", group.name);
        }
        broker.client_ids().iter().for_each(|client_id| _ = broker.forget(client_id, now));
        self.reload("group_defaults.linger = '0s'");
        self.hurry(0);
        // The housekeeping thread may have taken a group's timer.
        while broker.router.groups.count() > 0 && super::now() < now.after_seconds(10) {
            thread::yield_now();
        }
        let sessions =
            [broker.session_count(), broker.connected_count(), broker.persistent_count()];
        assert_eq!((sessions, broker.router.groups.count()), ([0; 3], 0));
        assert!(!broker.router.has_subscribers() && self.stop_threads());

        let (_, stored) = Store::open(self.disk.clone(), Options::default()).unwrap();
        let live: u64 = stored.queues.values().map(|queue| queue.live.len()).sum();
        assert_eq!(live, broker.router.retained.count() as u64, "entries are left in the store");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop_threads();
    }
}
