//! One machine: a disk, and a driver for its node and broker.
//!
//! Like a real driver it polls its node only when that is woken or due, so a lost wake-up shows.

use std::collections::VecDeque;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use divvy_mqtt::broker::Broker;
use divvy_mqtt::cluster::{Action, Halt, Node, Settings};
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::store::{Disk, OpenError, Recovered, SimulatedDisk, Store};
use fastrand::Rng;

use crate::engine::{Address, Engine, Message};
use crate::link::{Flag, Serving};
use crate::*;

const CONFIG: &str = "
[[group]]
name = 'workers'
filter = 'jobs/#'
keep = true
max_attempts = 1000
retry_delay = '100ms'
max_retry_delay = '100ms'
";

pub struct Machine {
    pub address: Address,
    pub disk: SimulatedDisk,
    pub settings: Settings,
    pub node: Option<Node>,
    /// Why it stopped by itself.
    pub halt: Option<Halt>,
    pub serving: Option<Rc<Serving>>,
    pub frozen_until: Time,
    pub cut_off_until: Time,
    /// What the driver's other thread is busy with, and until when.
    chore: Option<(Chore, Time)>,
    inbox: VecDeque<Message>,
    woken: Arc<Flag>,
    /// Every store that a broker was opened on.
    stores: Vec<Weak<Store>>,
    random: Rng,
}

enum Chore {
    Open(Arc<Store>, Recovered),
    Stop,
}

impl Machine {
    pub fn new(index: usize, settings: Settings, seed: u64) -> Self {
        Self {
            address: Address { machine: index, run: 0 },
            disk: SimulatedDisk::new(seed),
            settings,
            node: None,
            halt: None,
            serving: None,
            frozen_until: Time::ZERO,
            cut_off_until: Time::ZERO,
            chore: None,
            inbox: VecDeque::new(),
            woken: Arc::default(),
            stores: Vec::new(),
            random: Rng::with_seed(seed),
        }
    }

    /// Each node has a clock of its own, which is not the broker's.
    pub fn clock(&self, now: Time) -> Time {
        Time(now.0 - START.0 + self.address.machine as u64 * 77_000_000)
    }

    pub fn is_up(&self) -> bool {
        self.node.is_some() || self.serving.is_some()
    }

    pub fn start(&mut self, now: Time) {
        trace!(now, "{}: starts", self.address.machine);
        self.address.run += 1;
        let settings = Settings { incarnation: self.random.u64(..), ..self.settings.clone() };
        self.woken.raise();
        match Node::open(self.disk.clone(), settings, self.woken.clone().into(), self.clock(now)) {
            Ok(node) => (self.node, self.halt) = (Some(node), None),
            Err(halt) => self.halt = Some(halt),
        }
    }

    /// As a single broker.
    pub fn start_alone(&mut self, now: Time) -> Result<(), OpenError> {
        let (store, recovered) = Store::open(self.disk.clone(), self.settings.store.clone())?;
        self.serving = Some(Serving::new(open_broker(store, recovered, now)?, u64::MAX));
        Ok(())
    }

    /// The power fails.
    pub fn crash(&mut self) {
        self.disk.power_cut();
        self.serving.take().inspect(|serving| serving.end());
        (self.node, self.chore, self.frozen_until) = (None, None, Time::ZERO);
        self.inbox.clear();
    }

    pub fn wipe(&mut self) {
        self.crash();
        self.disk = SimulatedDisk::new(self.random.u64(..));
    }

    /// The segments, oldest first.
    pub fn log_files(&self) -> Vec<String> {
        let files = self.disk.list().unwrap_or_default().into_iter();
        files.filter(|name| name.ends_with(".log")).collect()
    }

    pub fn has_file_ending(&self, suffix: &str) -> bool {
        self.disk.list().unwrap_or_default().iter().any(|name| name.ends_with(suffix))
    }

    /// How many stores of its brokers are still in memory, with their files open.
    pub fn stores_in_memory(&self) -> usize {
        self.stores.iter().filter(|store| store.strong_count() > 0).count()
    }

    /// For an operator's command, or a signal.
    pub fn tell<T>(&mut self, now: Time, call: impl FnOnce(&mut Node, Time) -> T) -> Option<T> {
        let clock = self.clock(now);
        self.woken.raise();
        self.node.as_mut().map(|node| call(node, clock))
    }

    pub fn receive(&mut self, to: Address, message: Message, engine: &mut Engine, now: Time) {
        match message {
            _ if to != self.address || self.node.is_none() => {}
            _ if now >= self.cut_off_until => self.inbox.push_back(message),
            Message::Answer(..) => engine.deliver_at(self.cut_off_until, to, message),
            _ => {}
        }
    }

    /// Gives each of its threads a turn, though not every one every time.
    pub fn step(&mut self, engine: &mut Engine, peers: &[Address], now: Time) {
        if now < self.frozen_until {
            return self.serving.iter().for_each(|serving| _ = serving.set_frozen(true));
        }
        // After a freeze, the clients may well be served before the node has heard anything.
        if self.serving.as_ref().is_some_and(|serving| serving.set_frozen(false)) {
            return;
        }
        self.do_chore(now);
        self.run_store(now);
        let clock = self.clock(now);
        let Some(node) = &mut self.node else { return };
        if !self.woken.take() && self.inbox.is_empty() && clock < node.deadline() {
            return;
        }
        for message in self.inbox.drain(..) {
            match message {
                Message::Answer(id, answer) => node.handle_answer(id, answer, clock),
                Message::Announcement(bytes) => node.handle_announcement(&bytes, clock),
                Message::Request(..) => unreachable!(),
            }
        }
        while let Some(action) = self.node.as_mut().and_then(|node| node.poll(clock)) {
            self.carry_out(action, engine, peers, now);
        }
    }

    fn carry_out(&mut self, action: Action, engine: &mut Engine, peers: &[Address], now: Time) {
        let (name, is_cut_off) = (self.address.machine, now < self.cut_off_until);
        let done_at = now + millis(self.random.u64(..200));
        match action {
            Action::Request(id, request) if is_cut_off => engine.hold(self.address, id, request),
            Action::Announce(_) if is_cut_off => {}
            Action::Request(id, request) => {
                engine.send(self.address, Message::Request(id, request), now);
            }
            Action::Announce(bytes) => {
                for &peer in peers {
                    engine.send(peer, Message::Announcement(bytes.clone()), now);
                }
            }
            Action::Lead(store, recovered) => {
                trace!(now, "{name}: leads");
                assert!(self.serving.is_none() && self.chore.is_none(), "it leads twice at once");
                self.stores.push(Arc::downgrade(&store));
                self.chore = Some((Chore::Open(store, recovered), done_at));
            }
            Action::StepDown => {
                trace!(now, "{name}: steps down");
                self.serving.iter().for_each(|serving| serving.broker().shut_down(now));
                self.chore = Some((Chore::Stop, done_at));
            }
            Action::Halt(halt) => {
                trace!(now, "{name}: halts: {halt}");
                self.crash();
                self.halt = Some(halt);
            }
            Action::Stopped => {
                trace!(now, "{name}: has stopped");
                self.crash();
            }
        }
    }

    fn do_chore(&mut self, now: Time) {
        let clock = self.clock(now);
        let Some((chore, _)) = self.chore.take_if(|(_, done_at)| *done_at <= now) else { return };
        let Some(node) = &mut self.node else { return };
        self.woken.raise();
        if let Chore::Open(store, recovered) = chore
            && let Ok(broker) = open_broker(store, recovered, now)
        {
            self.serving = Some(Serving::new(broker, node.status(clock).epoch));
            return node.handle_broker_opened(now, clock);
        }
        self.serving.take().inspect(|serving| serving.end());
        node.handle_broker_stopped(clock);
    }

    /// A disk that fails shows when the node halts.
    fn run_store(&mut self, now: Time) {
        if let Some(serving) = &self.serving {
            let broker = serving.broker();
            let context = &broker.context;
            while context.timers.run_due(now) || context.reads.run_next(|| now) {}
            match self.random.u8(..8) {
                0 => _ = context.store.commit(),
                1..5 if context.store.commit_delay().is_some() => {
                    _ = context.store.commit_undeferred();
                }
                _ => {}
            }
        }
        let Some(store) = self.node.as_ref().and_then(Node::store) else { return };
        match self.random.u8(..64) {
            0 => _ = store.maintain(),
            1..6 => _ = store.write_confirmed(),
            _ => {}
        }
    }
}

fn open_broker(store: Arc<Store>, recovered: Recovered, now: Time) -> std::io::Result<Arc<Broker>> {
    let overrides = Overrides { data_dir: Some("unused".into()), ..Overrides::default() };
    let config = Config::parse(CONFIG, Path::new("divvy.toml"), &overrides).unwrap();
    Broker::open(config, store, recovered, now)
}
