//! `divvy-id`.

use divvy_mqtt::group::Listing;
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::queue::{Limit, Queue};

use crate::support::*;

const KEEP: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

fn job(number: usize, id: impl ToString) -> Message {
    Message::new("jobs/a", number.to_string()).with(user_property("divvy-id", id))
}

#[test]
fn a_repeat_is_acknowledged_and_counted_and_other_subscribers_get_it() {
    let world = World::new(KEEP);
    let mut plain = world.subscriber(&Connect::persistent("plain"), "jobs/#", 1);
    world.publish([job(0, "a"), job(1, "a"), job(2, "b"), Message::new("jobs/a", "3")]);
    let mut later = world.subscriber(&Connect::new("later"), "$share/later/jobs/#", 1);
    world.publish([job(4, "b").qos(2), job(5, "a")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [0, 2, 3]);
    assert_eq!((plain.drain().len(), numbers(&later.drain())), (6, vec![4, 5]));
    assert_eq!((world.report().totals.duplicates, world.count(Counter::Duplicates)), (3, 3));
}

#[test]
fn an_id_outlasts_its_job_and_a_crash_until_the_window_is_over() {
    let mut world = World::new(KEEP);
    let mut worker = world.worker(&Connect::new("w"));
    world.publish([job(0, "a")]);
    world.advance(seconds(100));
    world.publish([job(1, "b")]);
    assert_eq!(numbers(&worker.drain()), [0, 1]);
    world.power_cut(seconds(20) - millis(1));
    let mut worker = world.worker(&Connect::new("w"));
    world.publish([job(2, "a"), job(3, "b")]);
    world.advance(millis(1));
    world.publish([job(4, "a"), job(5, "b"), job(6, "a")]);
    assert_eq!(numbers(&worker.drain()), [4]);

    world.advance(seconds(121));
    assert_eq!(world.broker.context.recent_ids.used(), 0);
    let stored = world.stored().queues.into_iter().filter(|(id, _)| id.0 > 15);
    assert_eq!(stored.map(|(_, queue)| queue.live.len()).sum::<u64>(), 0);
}

#[test]
fn neither_a_job_nor_its_repeat_is_acknowledged_before_the_id_is_on_disk() {
    let mut world = World::new("");
    let mut worker = world.worker(&Connect::new("w"));
    world.publish(numbered("jobs/a", 0..10));
    worker.drain();
    let mut publishers = ["p", "q"].map(|name| world.connect(&Connect::new(name)));
    publishers.iter_mut().for_each(|it| drop(it.start_publishing([job(10, "a")])));
    let [Packet::Publish(first)] = &worker.packets()[..] else { panic!("expected one job") };
    worker.send_step(Step::PubAck, first.id, 0);
    assert!(publishers.iter_mut().all(|publisher| publisher.packets().is_empty()));

    world.power_cut(seconds(1));
    world.publish([job(11, "a")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [11]);
}

/// A group whose worker has been quick, so that new jobs are not written at once.
fn with_a_quick_worker() -> (World, Link, Link) {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("w"));
    world.publish([job(0, "first")]);
    worker.drain();
    let publisher = world.connect(&Connect::new("p"));
    (world, worker, publisher)
}

#[test]
fn of_a_job_that_is_done_at_once_only_the_id_is_written_and_its_publisher_waits_for_that() {
    let (mut world, mut worker, mut publisher) = with_a_quick_worker();
    let before = world.store().stats().disk_bytes;
    let large = Message::new("jobs/a", vec![b'1'; 200_000]).with(user_property("divvy-id", "a"));
    publisher.start_publishing([large]);
    world.store().commit_undeferred().unwrap();
    let [Packet::Publish(sent)] = &worker.packets()[..] else { panic!("expected one job") };
    worker.send_step(Step::PubAck, sent.id, 0);
    assert_eq!(publisher.packets(), []);
    world.store().commit_undeferred().unwrap();
    assert_eq!(publisher.packets().len(), 1);
    assert!(world.store().stats().disk_bytes < before + 100_000);

    world.power_cut(seconds(1));
    world.publish([job(2, "a"), job(3, "b")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [3]);
}

#[test]
fn an_id_shares_its_commit_with_those_of_jobs_that_are_about_to_be_done() {
    let (world, mut worker, mut publisher) = with_a_quick_worker();
    publisher.start_publishing([job(1, "a")]);
    publisher.start_publishing([job(2, "b")]);
    let delays = worker.packets().into_iter().map(|packet| {
        let Packet::Publish(job) = packet else { panic!("expected a job") };
        worker.send_step(Step::PubAck, job.id, 0);
        world.store().commit_delay()
    });
    assert_eq!(Vec::from_iter(delays), [Some(millis(3)), Some(millis(0))]);
}

#[test]
fn an_id_is_not_on_disk_before_its_job_is_done_or_on_disk() {
    let (mut world, mut worker, mut publisher) = with_a_quick_worker();
    publisher.start_publishing([job(1, "a")]);
    publisher.start_publishing([job(2, "b")]);
    let [_, Packet::Publish(second)] = &worker.packets()[..] else { panic!("expected two jobs") };
    worker.send_step(Step::PubAck, second.id, 0);
    world.store().commit_undeferred().unwrap();
    assert_eq!(publisher.packets(), []);

    world.power_cut(seconds(1));
    world.publish([job(1, "a")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [1]);
}

#[test]
fn a_job_whose_answer_was_acknowledged_keeps_its_id_though_its_neighbour_is_not_done() {
    let mut world = World::new("");
    let mut worker = world.explicit_worker(&Connect::new("w"), 1);
    world.publish([job(0, "first")]);
    let first = worker.received();
    assert_eq!(worker.answer(&first[0], "done", ""), 0);
    let mut publisher = world.connect(&Connect::new("p"));
    publisher.start_publishing([job(1, "a"), job(2, "b")]);
    let [Packet::Publish(one), _] = &worker.packets()[..] else { panic!("expected two jobs") };
    worker.start_publishing([answer(one, "done", "")]);
    world.store().commit_undeferred().unwrap();
    assert_eq!(worker.packets().len(), 1);

    world.power_cut(seconds(1));
    world.publish([job(1, "a"), job(2, "b")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [2]);
}

/// A retry or a dead letter is a copy and then a release, and a commit may come between the two. No
/// client can stop a group there, so this makes the copy itself.
#[test]
fn the_copy_of_a_retried_or_failed_job_is_not_on_disk_before_its_id() {
    let (mut world, _worker, mut publisher) = with_a_quick_worker();
    publisher.start_publishing((1..=10).map(|number| job(number, number)));
    let original = world.peek(Listing::Waiting).pop().unwrap();
    let mut copies = Queue::new(world.broker.context.clone(), Limit::NONE);
    let queue = copies.set_durable(true);
    world.store().commit_undeferred().unwrap();
    assert_eq!(publisher.packets(), [], "the job and its id are deferred");

    let copy = copies.push_copy(&original, original.options.clone(), world.now());
    world.store().commit_undeferred().unwrap();
    assert!(world.stored().queues[&queue].live.contains(copy.place.seq));
    world.power_cut(seconds(1));
    world.publish([job(10, 10)]);
    assert_eq!(world.report().totals.duplicates, 1);
}

#[test]
fn a_full_table_forgets_the_oldest_ids_and_drops_no_new_job() {
    let (world, limit) = (World::new(KEEP), 5000);
    world.broker.context.recent_ids.set_limit(limit);
    world.publish((0..limit + 5000).map(|number| job(number, number).qos(0)));
    assert_eq!(world.report().totals.received.total(), limit as u64 + 5000);
    assert!(world.broker.context.recent_ids.used() < limit + 2000);
    world.publish([job(0, limit + 4000).qos(0)]);
    assert_eq!(world.report().totals.duplicates, 1);
}

#[test]
fn a_zero_window_takes_every_job_and_an_empty_id_is_refused() {
    let world = World::new(&format!("{KEEP}dedup_window = '0s'"));
    world.publish([job(0, "a"), job(1, "a")]);
    assert_eq!(world.connect(&Connect::new("p")).try_publish(job(2, "")).0, 0x83);
    assert_eq!(world.counts(), [2, 0, 0, 0]);
}

#[test]
fn a_message_at_qos_0_which_a_restart_would_lose_makes_no_job_a_repeat() {
    let mut world = World::new(KEEP);
    world.publish([job(0, "a").qos(0), job(1, "a").qos(0), job(2, "a")]);
    assert_eq!(world.counts(), [2, 0, 0, 0]);
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [2]);
}

#[test]
fn an_id_at_qos_0_makes_no_other_id_a_repeat() {
    let world = World::new(KEEP);
    // Hashes that differ only in their seed take some of these for each other.
    let ids = |middle| (10..100).map(move |ends| format!("{}{middle}{}", ends / 10, ends % 10));
    let ids = Vec::from_iter(["000", "000000", "00000000000000"].into_iter().flat_map(ids));
    world.publish(ids.iter().map(|id| job(0, id).qos(0)));
    world.publish(ids.iter().map(|id| job(1, id)));
    assert_eq!(world.report().totals.duplicates, 0);
}

#[test]
fn an_id_that_was_taken_twice_counts_from_the_second_time_after_a_restart() {
    let mut world = World::new(KEEP);
    world.publish([job(0, "a")]);
    world.advance(seconds(100));
    world.publish([job(1, "b")]);
    world.advance(seconds(30));
    world.publish([job(2, "a")]);
    world.reload(&format!("{KEEP}dedup_window = '10m'"));
    world.power_cut(seconds(599));
    world.publish([job(3, "a")]);
    world.advance(seconds(1));
    world.publish([job(4, "a")]);
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [0, 1, 2, 4]);
}
