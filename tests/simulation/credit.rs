//! How many jobs workers of different kinds are given.

use std::collections::VecDeque;

use crate::support::*;

/// A worker that states no Receive Maximum.
struct Pool {
    link: Link,
    threads: usize,
    waiting: VecDeque<Message>,
    /// With the milliseconds that each still takes.
    running: Vec<(Message, u64)>,
}

impl Pool {
    fn with_backlog(world: &World, threads: usize, jobs: usize) -> Self {
        let link = world.worker(&Connect::new("pool"));
        world.publish(numbered("jobs/a", 0..jobs));
        Self { link, threads, waiting: VecDeque::new(), running: Vec::new() }
    }

    /// Works for `span` milliseconds. Returns the jobs done, and the most that it held.
    fn work(&mut self, world: &World, span: u64, cost: u64) -> (usize, usize) {
        let (mut done, mut most) = (0, 0);
        for _ in 0..span {
            self.waiting.extend(self.link.arrived());
            most = most.max(self.waiting.len() + self.running.len());
            let free = (self.threads - self.running.len()).min(self.waiting.len());
            self.running.extend(self.waiting.drain(..free).map(|job| (job, cost)));
            world.advance(millis(1));
            self.running.iter_mut().for_each(|(_, left)| *left -= 1);
            let finished: Vec<_> =
                self.running.extract_if(.., |(_, left)| *left == 0).map(|(job, _)| job).collect();
            self.link.acknowledge(&finished);
            done += finished.len();
        }
        (done, most)
    }
}

#[test]
fn a_slow_serial_worker_holds_only_a_few_jobs_and_is_never_idle() {
    let world = World::new("");
    let (done, most) = Pool::with_backlog(&world, 1, 500).work(&world, 5000, 100);
    assert_eq!(done, 50);
    assert!(most <= 5, "it held {most}");
}

#[test]
fn a_parallel_worker_is_filled_within_a_few_round_trips() {
    let world = World::new("");
    let mut pool = Pool::with_backlog(&world, 50, 2000);
    pool.work(&world, 600, 100);
    assert_eq!(pool.work(&world, 1000, 100).0, 500);
}

#[test]
fn a_parallel_worker_whose_jobs_get_slower_is_filled_again() {
    let world = World::new("");
    let mut pool = Pool::with_backlog(&world, 20, 4000);
    pool.work(&world, 100, 2);
    pool.work(&world, 6000, 200);
    assert_eq!(pool.work(&world, 1000, 200).0, 100);
}

#[test]
fn a_worker_that_was_fast_does_not_hoard_the_next_burst() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", 0..1000));
    assert_eq!(worker.drain().len(), 1000);
    world.advance(seconds(2));
    world.publish(numbered("jobs/a", 0..1000));
    assert_eq!(worker.arrived().len(), 2);
}

#[test]
fn the_window_is_the_smaller_of_receive_maximum_and_prefetch() {
    for (receive_maximum, window) in [(5, 5), (100, 32), (u16::MAX, 32)] {
        let world = World::new("group_defaults.prefetch = 32");
        let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(receive_maximum)));
        world.publish(numbered("jobs/a", 0..200));
        assert_eq!(worker.arrived().len(), window);
    }
}

#[test]
fn receive_maximum_covers_all_subscriptions_and_they_take_turns() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(1)));
    worker.subscribe("$queue/other", 1);
    worker.subscribe("plain", 1);
    ["jobs/a", "other", "plain"].iter().for_each(|topic| world.publish(numbered(topic, 0..20)));
    let mut topics = Vec::new();
    for _ in 0..20 {
        let arrived = worker.arrived();
        assert_eq!(arrived.len(), 1, "[MQTT-3.3.4-9]");
        worker.acknowledge(&arrived);
        topics.push(arrived[0].topic.clone());
    }
    for topic in ["jobs/a", "other", "plain"] {
        assert!(topics.iter().filter(|&it| it == topic).count() >= 4, "{topics:?}");
    }
}

#[test]
fn a_qos_0_member_takes_its_turn_and_no_more() {
    let world = World::new("");
    let mut careless = world.subscriber(&Connect::new("careless"), JOBS, 0);
    let mut careful = world.worker(&Connect::new("careful").with(ReceiveMaximum(100)));
    (0..40).for_each(|number| world.publish(numbered("jobs/a", [number])));
    assert_eq!((careless.arrived().len(), careful.arrived().len()), (20, 20));
}

#[test]
fn qos_0_messages_cost_no_credit() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(1)));
    world.publish(numbered("jobs/a", 0..1));
    world.publish(numbered("jobs/a", 1..50).into_iter().map(|message| message.qos(0)));
    assert_eq!(worker.arrived().len(), 50);
}
