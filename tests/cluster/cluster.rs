//! The engine, the machines and the clients, stepped together.

use std::collections::BTreeMap;

use divvy_mqtt::cluster::{self, Profile, Settings, Status};
use divvy_mqtt::store::{Options, QueueId, Store};
use fastrand::Rng;

use crate::clients::{CHATTER, Client, Scene};
use crate::engine::Engine;
use crate::ledger::{Destination, Ledger};
use crate::link::Link;
use crate::machine::Machine;
use crate::packet::{Connect, Packet, Version};
use crate::*;

const TICK: Duration = millis(20);

pub struct Cluster {
    pub now: Time,
    pub engine: Engine,
    pub machines: Vec<Machine>,
    pub clients: Vec<Client>,
    pub ledger: Ledger,
    /// In how many steps of a thousand each publisher publishes.
    pub load: u32,
    /// Until then they publish all the time.
    pub burst_until: Time,
    random: Rng,
}

/// Every queue's marks, and the seq, note and body of each live entry.
type Contents = BTreeMap<QueueId, (Vec<(u64, u128)>, Vec<(u64, Vec<u8>, Vec<u8>)>)>;

impl Cluster {
    /// No machine has been started.
    pub fn new(size: usize, seed: u64, adjust: impl Fn(&mut Settings)) -> Self {
        fastrand::seed(seed);
        let mut random = Rng::with_seed(seed);
        let machine = |index: usize| {
            let mut settings = Settings::new(Profile {
                node: index.to_string(),
                address: format!("10.0.0.{index}:1884"),
                ..Profile::default()
            });
            // Small segments, so that sealing and compaction happen in short tests.
            settings.store = Options { max_size: Some(16 << 20), segment_size: 8 << 10 };
            (settings.threads, settings.poll) = (false, millis(80));
            adjust(&mut settings);
            Machine::new(index, settings, random.u64(..))
        };
        let machines = (0..size).map(machine).collect();
        let clients = [
            ("left", None),
            ("right", None),
            (CHATTER, None),
            ("first", Some(Destination::Workers)),
            ("second", Some(Destination::Workers)),
            ("observer", Some(Destination::Observer)),
            ("archive", Some(Destination::Archive)),
        ];
        let clients = clients.map(|(name, role)| Client::new(name, role, random.u64(..))).into();
        let (engine, ledger) = (Engine::new(random.u64(..)), Ledger::default());
        Self { now: START, engine, machines, clients, ledger, load: 40, burst_until: START, random }
    }

    /// Starts the machines that are down.
    pub fn start_all(&mut self) {
        self.machines.iter_mut().filter(|it| !it.is_up()).for_each(|it| it.start(self.now));
    }

    pub fn step(&mut self) {
        self.now = self.now + TICK;
        let now = self.now;
        let peers = Vec::from_iter(self.machines.iter().map(|machine| machine.address));
        while let Some((to, message)) = self.engine.next_arrival(now) {
            self.machines[to.machine].receive(to, message, &mut self.engine, now);
        }
        self.machines.iter_mut().for_each(|machine| machine.step(&mut self.engine, &peers, now));

        let brokers = Vec::from_iter(self.machines.iter().filter_map(|it| it.serving.clone()));
        let (ledger, epoch) = (&mut self.ledger, self.engine.epoch());
        let mut scene = Scene { brokers: &brokers, ledger, epoch, now };
        let load = if now < self.burst_until { 600 } else { self.load };
        let are_all_there = self.clients.iter().all(|client| client.has_session);
        for client in &mut self.clients {
            match client.destination {
                None if are_all_there && self.random.u32(..1000) < load => {
                    client.publish(&mut scene);
                }
                Some(Destination::Archive) if client.has_session && self.load > 0 => {
                    client.go_offline(Time::NEVER, now);
                }
                _ => {}
            }
            client.step(&mut scene);
        }
    }

    pub fn run(&mut self, span: Duration) {
        (0..span.div_duration_f64(TICK) as u64).for_each(|_| self.step());
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) -> Duration {
        let started = self.now;
        while !is_done(self) {
            if self.now - started > seconds(120) {
                let halts = Vec::from_iter(self.machines.iter().map(|it| &it.halt));
                let statuses = Vec::from_iter((0..self.machines.len()).map(|it| self.status(it)));
                panic!("waited in vain for {what}: {halts:?}\n{statuses:#?}");
            }
            self.step();
        }
        self.now - started
    }

    /// Returns how long it took.
    #[track_caller]
    pub fn run_until_acknowledged(&mut self, count: usize) -> Duration {
        let goal = self.ledger.acknowledged() + count;
        self.run_until("acknowledgements", |cluster| cluster.ledger.acknowledged() >= goal)
    }

    pub fn status(&self, index: usize) -> Option<Status> {
        let machine = &self.machines[index];
        machine.node.as_ref().map(|node| node.status(machine.clock(self.now)))
    }

    /// The machine whose broker runs in the stream's last epoch.
    pub fn leader(&self) -> Option<usize> {
        let leads =
            |it: &Machine| it.serving.as_ref().is_some_and(|it| it.epoch == self.engine.epoch());
        self.machines.iter().position(leads)
    }

    /// Whether every node that runs could lead, and has read up to `sequence`.
    pub fn have_all_reached(&self, sequence: u64) -> bool {
        (0..self.machines.len()).filter_map(|index| Some((index, self.status(index)?))).all(
            |(index, status)| {
                let own = status.members.iter().find(|it| it.profile.node == index.to_string());
                status.sequence >= sequence && own.unwrap().is_ready
            },
        )
    }

    /// Has every publish acknowledged, and all but the archive's delivered.
    #[track_caller]
    pub fn drain(&mut self) {
        self.load = 0;
        for client in
            self.clients.iter_mut().filter(|it| it.destination != Some(Destination::Archive))
        {
            client.offline_until = Time::ZERO;
        }
        self.run_until("the publishers", |it| {
            it.clients.iter().all(|client| client.has_session && client.is_done())
        });
        self.deliver(Destination::Workers);
        self.deliver(Destination::Observer);
    }

    #[track_caller]
    fn deliver(&mut self, destination: Destination) {
        let deadline = self.now + seconds(60);
        self.run_until("deliveries", |it| {
            it.ledger.missing(destination).is_empty() || it.now > deadline
        });
        assert_eq!(self.ledger.missing(destination), [0; 0], "{destination:?} has lost these");
    }

    /// Drains, stops every node, and checks that all their folders are alike. One of them then has
    /// to serve the rest as a single broker. Every machine must be up.
    #[track_caller]
    pub fn finish(&mut self) {
        self.drain();
        let last = self.engine.last();
        self.run_until("a leader", |it| it.leader().is_some() && it.have_all_reached(last));
        let (leader, now) = (self.leader().unwrap(), self.now);
        self.machines
            .iter_mut()
            .for_each(|it| _ = it.tell(now, |node, _| node.set_may_lead(false)));
        self.machines[leader].tell(now, |node, now| node.stop(now));
        self.run_until("the standbys", |cluster| {
            let has_all =
                |index| cluster.status(index).is_none_or(|it| it.sequence == cluster.engine.last());
            !cluster.machines[leader].is_up() && (0..cluster.machines.len()).all(has_all)
        });
        let now = self.now;
        self.machines.iter_mut().for_each(|it| _ = it.tell(now, |node, now| node.stop(now)));
        self.run_until("a stop", |it| !it.machines.iter().any(Machine::is_up));

        let contents = Vec::from_iter(self.machines.iter().map(contents_after_leaving));
        for (id, queue) in contents.iter().flatten() {
            contents.iter().for_each(|it| assert_eq!(it.get(id), Some(queue), "folders differ"));
        }
        let chosen = self.random.usize(..self.machines.len());
        self.machines[chosen].start_alone(self.now).unwrap();
        self.clients.iter_mut().for_each(|client| client.offline_until = Time::ZERO);
        Destination::ALL.into_iter().for_each(|destination| self.deliver(destination));
        // What would come twice has time to.
        self.run(seconds(1));
        self.check_retained(chosen);
    }

    fn check_retained(&mut self, index: usize) {
        let mut link = Link::open(self.machines[index].serving.as_ref().unwrap(), self.now);
        link.send(&Connect::new("auditor").encode());
        link.send(&Version::V5.subscribe(1, &[("state/#", 0)], &[]));
        let mut found = Vec::new();
        for _ in 0..10 {
            self.step();
            for packet in link.exchange(self.now).unwrap() {
                if let Packet::Publish(message) = packet {
                    found.push(message);
                }
            }
        }
        self.ledger.check_retained(&found);
    }
}

fn contents_after_leaving(machine: &Machine) -> Contents {
    assert!(cluster::leave(machine.disk.clone()).unwrap());
    let (store, recovered) =
        Store::open(machine.disk.clone(), machine.settings.store.clone()).unwrap();
    let read = |(id, queue): (QueueId, divvy_mqtt::store::RecoveredQueue)| {
        let mut entries = Vec::new();
        let note = |seq, note: &[u8], body: &[u8]| entries.push((seq, note.into(), body.into()));
        store.read_all(id, &queue.live, note).unwrap();
        assert_eq!(entries.len() as u64, queue.live.len(), "a folder lacks entries of {id:?}");
        (id, (queue.marks, entries))
    };
    recovered.queues.into_iter().map(read).collect()
}
