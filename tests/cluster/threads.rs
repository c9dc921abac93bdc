//! The store's real threads under a node, which the other tests stand in for.

use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::Instant;

use divvy_mqtt::cluster::{Action, Node, Profile, Settings};
use divvy_mqtt::store::{Placement, QueueId, SimulatedDisk, Store, Threads, Ticket};

use crate::engine::{Address, Engine, Message};
use crate::*;

const QUEUE: QueueId = QueueId(1);

struct Pair {
    engine: Engine,
    nodes: [Node; 2],
    /// The leader's store, and how many entries it had when it was opened.
    leading: Option<(Arc<Store>, Threads, u64)>,
    started: Instant,
}

impl Pair {
    fn new() -> Self {
        let nodes = ["a", "b"].map(|name| {
            let mut settings = Settings::new(Profile { node: name.into(), ..Profile::default() });
            // No election, however slow the host is.
            (settings.election_timeout, settings.give_up) = (seconds(600), seconds(600));
            Node::open(SimulatedDisk::new(0), settings, Waker::noop().clone(), START).unwrap()
        });
        Self { engine: Engine::new(0), nodes, leading: None, started: Instant::now() }
    }

    fn now(&self) -> Time {
        START + self.started.elapsed()
    }

    #[track_caller]
    fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            assert!(self.started.elapsed() < seconds(120), "waited in vain");
            (0..2).for_each(|machine| self.step(machine));
            thread::sleep(millis(1));
        }
    }

    fn step(&mut self, machine: usize) {
        let now = self.now();
        while let Some((to, Message::Answer(id, answer))) = self.engine.next_arrival(now) {
            self.nodes[to.machine].handle_answer(id, answer, now);
        }
        while let Some(action) = self.nodes[machine].poll(now) {
            match action {
                Action::Request(id, request) => {
                    self.engine.send(
                        Address { machine, run: 0 },
                        Message::Request(id, request),
                        now,
                    );
                }
                Action::Lead(store, recovered) => {
                    let threads = store.start(|error| panic!("{error}")).unwrap();
                    self.leading = Some((store, threads, recovered.queues[&QUEUE].live.len()));
                }
                Action::StepDown => {
                    self.leading.take().unwrap().1.stop().unwrap();
                    self.nodes[machine].handle_broker_stopped(now);
                }
                Action::Halt(halt) => panic!("{halt}"),
                Action::Announce(_) | Action::Stopped => {}
            }
        }
    }
}

fn append(store: &Store) -> Ticket {
    let mut journal = store.journal();
    journal.append(&mut [Placement { queue: QUEUE, note: &[], seq: 0 }], &[&[7; 100]]);
    journal.ticket()
}

#[test]
fn threads_ship_write_and_stop_with_a_full_pipeline() {
    let mut pair = Pair::new();
    pair.run_until(|it| it.leading.is_some());
    let store = pair.leading.as_ref().unwrap().0.clone();
    let ticket = append(&store);
    pair.run_until(|_| store.is_synced(ticket));
    let has_written = |node: &Node| node.store().is_some_and(|it| it.queue_bytes(QUEUE) > 0);
    pair.run_until(|it| it.nodes.iter().all(has_written));

    // Nothing is shipped meanwhile, so the commit thread comes to wait for room.
    let tickets = Vec::from_iter((0..20).map(|_| (append(&store), thread::sleep(millis(2))).0));
    assert!(!store.is_synced(tickets[0]));
    let leads = |node: &Node| node.store().is_some_and(|it| Arc::ptr_eq(it, &store));
    let (leader, now) = (pair.nodes.iter().position(leads).unwrap(), pair.now());
    pair.nodes[leader].stop(now);
    pair.run_until(|it| it.leading.as_ref().is_some_and(|it| !Arc::ptr_eq(&it.0, &store)));
    assert!(store.is_synced(tickets[19]));
    assert_eq!(pair.leading.unwrap().2, 21);
}
