//! A group outlasts its members, and a restart, on default settings.

use divvy_mqtt::group::Lifetime;
use divvy_mqtt::queue::Cause;

use crate::support::*;

/// Whether the publisher is told that its job has a subscriber.
fn is_collected(world: &World, number: usize) -> bool {
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered("jobs/a", [number]));
    publisher.step(Step::PubAck) == Some(0)
}

#[test]
fn jobs_of_clean_workers_survive_a_crash_and_use_up_no_attempt() {
    let mut world = World::new("group_defaults.max_attempts = 1");
    let mut worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", 0..100));
    assert_eq!(worker.arrived().len(), 2);
    world.power_cut(seconds(3600));
    let _busy = world.worker(&Connect::new("a"));
    world.broker.shut_down(world.now());
    world.settle();
    world.power_cut(seconds(3600));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), Vec::from_iter(0..100));
}

#[test]
fn a_group_collects_through_linger_however_its_last_member_left() {
    let unsubscribe = |mut link: Link| link.unsubscribe(JOBS);
    for leave in [Link::crash, Link::disconnect, unsubscribe] {
        let world = World::new("");
        leave(world.worker(&Connect::new("a")));
        world.advance(seconds(599));
        assert!(is_collected(&world, 0));
        world.advance(seconds(1));
        assert!(!is_collected(&world, 1));
        assert_eq!(world.dead(), [(0, Cause::GroupEnded)]);
        assert_eq!(world.report().lifetime, Lifetime::Ended);
    }
}

#[test]
fn a_group_of_qos_0_members_or_without_linger_ends_with_its_last_member() {
    for (settings, qos) in [("", 0), ("group_defaults.linger = '0s'", 1)] {
        let world = World::new(settings);
        world.subscriber(&Connect::new("a"), JOBS, qos).disconnect();
        assert!(world.group().is_none() && !is_collected(&world, 0));
    }
}

#[test]
fn linger_counts_from_a_restart_and_an_ended_group_stays_ended() {
    let mut world = World::new("");
    world.worker(&Connect::new("a")).disconnect();
    world.advance(seconds(590));
    world.power_cut(seconds(3600));
    world.advance(seconds(599));
    assert!(is_collected(&world, 0));
    world.advance(seconds(1));
    world.power_cut(seconds(1));
    assert!(!is_collected(&world, 1));
    assert_eq!((world.report().lifetime, world.report().dead), (Lifetime::Ended, 1));
}

#[test]
fn a_paused_group_does_not_end() {
    for settings in ["", "group_defaults.linger = '0s'"] {
        let mut world = World::new(settings);
        let worker = world.worker(&Connect::new("a"));
        world.group().unwrap().set_paused(true, world.now());
        worker.disconnect();
        world.advance(seconds(3600));
        world.power_cut(seconds(1));
        world.advance(seconds(3600));
        assert!(is_collected(&world, 0));
        let mut worker = world.worker(&Connect::new("a"));
        assert_eq!(worker.arrived(), []);
        world.group().unwrap().set_paused(false, world.now());
        assert_eq!(numbers(&worker.drain()), [0]);
    }
}

#[test]
fn removing_a_lingering_group_ends_it_at_once() {
    let world = World::new("");
    world.worker(&Connect::new("a")).disconnect();
    world.publish(numbered("jobs/a", 0..3));
    world.broker.router.remove_group(&world.group().unwrap(), world.now());
    assert!(world.group().is_none() && !is_collected(&world, 3));
}

/// The worker acknowledges what has come, and the disk does not sync.
fn work_without_a_sync(worker: &mut Link) {
    for packet in worker.packets() {
        let Packet::Publish(job) = packet else { panic!("unexpected {packet:?}") };
        worker.send_step(Step::PubAck, job.id, 0);
    }
}

#[test]
fn a_job_is_acknowledged_when_every_durable_destination_has_completed_it() {
    let world = World::new("");
    let mut first = world.worker(&Connect::new("a"));
    let mut second = world.subscriber(&Connect::new("b"), "$queue/jobs/#", 1);
    let mut session = world.subscriber(&Connect::persistent("c"), "jobs/#", 1);
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered("jobs/a", [0]));
    for consumer in [&mut first, &mut session, &mut second] {
        assert_eq!(publisher.packets(), []);
        work_without_a_sync(consumer);
    }
    assert_eq!(publisher.packets().len(), 1);
}

#[test]
fn a_fast_worker_costs_no_disk() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", [0]));
    worker.drain();
    let mut publisher = world.connect(&Connect::new("publisher"));
    let before = world.disk.operations();
    for number in 1..100 {
        publisher.start_publishing(numbered("jobs/a", [number]));
        world.store().commit_undeferred().unwrap();
        assert_eq!(publisher.packets(), []);
        work_without_a_sync(&mut worker);
        assert_eq!(publisher.packets().len(), 1);
    }
    world.settle();
    assert_eq!(world.disk.operations(), before);
}

#[test]
fn a_job_that_is_refused_before_it_was_written_is_acknowledged_only_after_a_sync() {
    let mut world = World::new("");
    let mut worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", [0]));
    worker.drain();
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered("jobs/a", [1]));
    let [Packet::Publish(job)] = &worker.packets()[..] else { panic!("no job") };
    worker.send_step(Step::PubAck, job.id, 0x80);
    assert_eq!(publisher.packets(), []);
    world.store().commit_undeferred().unwrap();
    assert_eq!(publisher.packets().len(), 1);
    world.power_cut(seconds(1));
    assert_eq!((world.dead(), world.report().backlog), (vec![(1, Cause::Refused(0x80))], 0));
}
