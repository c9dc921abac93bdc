//! No queue takes all of the store from the others.

use divvy_mqtt::group::Lifetime;
use divvy_mqtt::metrics::Counter;

use crate::overload::{fill, kilobytes};
use crate::support::*;

const MAX_SIZE: u64 = 2 << 20;

fn world(settings: &str) -> World {
    World::new(&format!("storage.max_size = '{MAX_SIZE}B'\n{settings}"))
}

fn abandon(world: &World, id: &str, filter: &str) {
    world.subscriber(&Connect::persistent(id), filter, 1).disconnect();
}

fn fill_up(world: &World, topic: &str) -> usize {
    let mut publisher = world.connect(&Connect::new("filler"));
    let accepted = fill(&mut publisher, topic);
    publisher.crash();
    accepted
}

fn log_size(world: &World) -> u64 {
    world.store().maintain().unwrap();
    world.store().stats().disk_bytes
}

#[track_caller]
fn assert_jobs_flow(world: &World) {
    let mut worker = world.worker(&Connect::persistent("worker"));
    world.publish(kilobytes("jobs/a", 0..3));
    assert_eq!(worker.drain().len(), 3);
}

fn has_overflowed(world: &World, id: &str) -> bool {
    world.broker.client(id, world.now()).unwrap().has_overflowed
}

#[test]
fn large_groups_leave_room_for_small_ones_and_lose_no_job() {
    for overflow in ["refuse", "drop_oldest"] {
        let world = world(&format!("group_defaults.overflow = '{overflow}'"));
        let topics = Vec::from_iter((0..10).map(|number| format!("old/{number}")));
        topics.iter().for_each(|topic| abandon(&world, topic, &format!("$queue/{topic}")));
        let accepted = Vec::from_iter(topics.iter().map(|topic| fill_up(&world, topic)));
        assert!(accepted[0] > 1600, "{accepted:?}");
        assert_jobs_flow(&world);
        assert_eq!(world.connect(&Connect::persistent("old/0")).drain().len(), accepted[0]);
    }
}

#[test]
fn a_group_that_is_being_drained_gets_more_but_not_all() {
    let world = world("");
    abandon(&world, "slow", "$queue/bulk");
    fill_up(&world, "bulk");
    let _slow = world.connect(&Connect::persistent("slow"));
    assert!(fill_up(&world, "bulk") > 50);
    assert_jobs_flow(&world);
}

#[test]
fn garbage_does_not_use_up_what_is_kept_for_small_queues() {
    let world = World::new("storage.max_size = '256KiB'");
    let slow = Connect::persistent("slow").with(ReceiveMaximum(1));
    let _slow = world.subscriber(&slow, "$queue/bulk", 1);
    abandon(&world, "away", "mail");
    fill_up(&world, "bulk");
    let mut worker = world.worker(&Connect::new("worker"));
    for number in 0..1000 {
        world.store().maintain().unwrap();
        world.publish([Message::new("jobs/a", [0; 200])]);
        assert_eq!(worker.drain().len(), 1);
        // These keep segments from being deleted whole.
        world.publish(numbered("mail", Some(number).filter(|number| number % 100 == 0)));
    }
}

#[test]
fn retained_messages_leave_room_for_queues() {
    let world = world("");
    let mut publisher = world.connect(&Connect::new("filler"));
    let is_taken = |number: &usize| {
        publisher.start_publishing([Message::new(&number.to_string(), [0; 1000]).retained()]);
        publisher.step(Step::PubAck).is_some()
    };
    (0..).take_while(is_taken).count();
    assert_jobs_flow(&world);
}

#[test]
fn offline_sessions_get_half_of_the_store_and_deliver_what_they_hold() {
    let mut world = world("");
    (0..6).for_each(|number| abandon(&world, &format!("old-{number}"), &format!("news/{number}")));
    abandon(&world, "recent", "mail");
    world.settle();
    world.power_cut(seconds(1));
    (0..3000).for_each(|it| world.publish(kilobytes(&format!("news/{}", it % 6), it..it + 1)));
    assert_eq!(world.count(Counter::SessionsOverflowed), 6);
    assert!(log_size(&world) <= MAX_SIZE / 2);
    world.publish(kilobytes("mail", 0..10));
    assert_eq!(world.connect(&Connect::persistent("recent")).drain().len(), 10);

    let mut old = world.connect(&Connect::persistent("old-0"));
    let held = numbers(&old.drain());
    assert!(held.len() > 100 && held.iter().copied().eq((0..held.len()).map(|it| 6 * it)));
    assert_eq!(old.disconnected(), Some(0x97));
}

#[test]
fn offline_sessions_meet_their_own_overflow() {
    let start = |overflow| {
        let world = world(&format!("[sessions]\nmax_backlog = '1GB'\noverflow = '{overflow}'"));
        abandon(&world, "old", "news");
        world
    };
    let world = start("refuse");
    let accepted = fill_up(&world, "news");
    assert!(log_size(&world) <= MAX_SIZE / 2);
    assert_eq!(world.connect(&Connect::persistent("old")).drain().len(), accepted);

    let world = start("drop_oldest");
    for number in 0..3000 {
        world.publish(kilobytes("news", number..number + 1));
        world.store().maintain().unwrap();
    }
    let kept = numbers(&world.connect(&Connect::persistent("old")).drain());
    assert!((400..1000).contains(&kept.len()) && kept.iter().copied().eq(3000 - kept.len()..3000));
}

#[test]
fn every_entry_of_a_shared_body_counts_and_the_body_only_once() {
    let world = world("");
    (0..100).for_each(|number| abandon(&world, &number.to_string(), "news"));
    world.publish([Message::new("news", vec![0; 200_000])]);
    world.publish(numbered("news", 0..1));
    assert_eq!(world.count(Counter::SessionsOverflowed), 0);
    (0..300).for_each(|_| world.publish(numbered("news", 0..10)));
    assert_eq!(world.count(Counter::SessionsOverflowed), 100);
    assert!(log_size(&world) <= MAX_SIZE / 2);
}

#[test]
fn a_large_session_that_goes_offline_ends_no_tiny_one() {
    let world = world("sessions.max_backlog = '1GB'");
    abandon(&world, "tiny", "mail");
    let slow = world.subscriber(&Connect::persistent("slow"), "news", 1);
    (0..120).for_each(|_| world.publish(kilobytes("news", 0..10)));
    slow.crash();
    world.settle();
    ["mail", "news"].into_iter().for_each(|topic| world.publish(kilobytes(topic, 0..2)));
    assert!(has_overflowed(&world, "slow") && !has_overflowed(&world, "tiny"));
}

#[test]
fn many_tiny_sessions_keep_to_the_half_too() {
    let world = world("");
    (0..500).for_each(|number| abandon(&world, &number.to_string(), &format!("news/{number}")));
    for number in 0..2000 {
        world.publish(kilobytes(&format!("news/{}", number % 500), 0..1));
        world.store().maintain().unwrap();
    }
    let held = |id: usize| world.broker.client(&id.to_string(), world.now()).unwrap().backlog_bytes;
    assert!((0..500).map(held).sum::<u64>() <= MAX_SIZE / 2);
}

#[test]
fn in_the_last_part_only_a_large_offline_session_overflows() {
    let world = world("");
    ["large", "small"].into_iter().for_each(|id| abandon(&world, id, id));
    abandon(&world, "away", "$queue/bulk");
    world.publish(kilobytes("large", 0..100));
    fill_up(&world, "bulk");
    ["large", "small"].into_iter().for_each(|id| world.publish(kilobytes(id, 0..1)));
    assert!(has_overflowed(&world, "large") && !has_overflowed(&world, "small"));
}

#[test]
fn a_crowded_disk_ends_no_session() {
    let world = world("");
    abandon(&world, "old", "news");
    world.disk.set_capacity(world.disk.used_bytes() + 300_000);
    let accepted = fill_up(&world, "news");
    assert!(!has_overflowed(&world, "old"));
    assert_eq!(world.connect(&Connect::persistent("old")).drain().len(), accepted);
}

#[test]
fn a_lingering_group_stops_collecting_instead_of_refusing_and_keeps_its_jobs() {
    for settings in ["", "group_defaults.max_backlog = '10kB'"] {
        let world = world(settings);
        world.worker(&Connect::new("gone")).crash();
        let mut publisher = world.connect(&Connect::new("publisher"));
        let mut publish = |number: usize| {
            publisher.start_publishing(kilobytes("jobs/a", number..number + 1));
            publisher.step(Step::PubAck)
        };
        let collected = (0..).take_while(|&number| publish(number) == Some(0)).count();
        assert_eq!(publish(collected + 1), Some(0x10));
        world.settle();
        assert!(matches!(world.report().lifetime, Lifetime::Lingering { collects: false, .. }));
        let mut worker = world.worker(&Connect::new("next"));
        assert_eq!(numbers(&worker.drain()), Vec::from_iter(0..collected));
        world.store().maintain().unwrap();
        assert_eq!(publish(0), Some(0));
    }
}

#[test]
fn a_paused_group_without_members_still_refuses() {
    let world = world("group_defaults.max_backlog = '10kB'");
    world.worker(&Connect::new("gone")).crash();
    world.group().unwrap().set_paused(true, world.now());
    assert_eq!(fill_up(&world, "jobs/a"), 10);
}

#[test]
fn subscriptions_and_groups_leave_room_for_jobs_and_for_a_new_consumer() {
    for prefix in ["", "$share/g/"] {
        let world = world("");
        let mut greedy = world.connect(&Connect::persistent("greedy"));
        let filter = |number: usize| format!("{prefix}{number}/{}", "x".repeat(5000));
        let made = (0..1000).take_while(|&it| greedy.try_subscribe(&filter(it), 1) == 1).count();
        assert!(made > 100 && log_size(&world) < MAX_SIZE / 16 * 15, "{made}");
        assert_jobs_flow(&world);
    }
}

#[test]
fn sessions_come_and_go_while_a_group_is_at_its_share() {
    let world = world("");
    abandon(&world, "away", "$queue/bulk");
    fill_up(&world, "bulk");
    for number in 0..300 {
        abandon(&world, &number.to_string(), "news");
        world.connect(&Connect::new(&number.to_string())).disconnect();
        world.store().maintain().unwrap();
    }
}

#[test]
fn sessions_that_are_few_come_and_go_however_little_room_a_group_leaves() {
    let world = world("");
    let _worker = world.subscriber(&Connect::persistent("slow"), "$queue/bulk", 1);
    fill_up(&world, "bulk");
    (0..250).for_each(|it| abandon(&world, &format!("{it:0100}"), "other"));
    for number in 0..300 {
        abandon(&world, &number.to_string(), "news");
        world.connect(&Connect::new(&number.to_string())).disconnect();
        world.store().maintain().unwrap();
    }
}

#[test]
fn offline_sessions_keep_to_their_half_during_a_broadcast() {
    for has_reader in [false, true] {
        let world = world("");
        let stalled = |id| world.subscriber(&Connect::persistent(&format!("on-{id}")), "fw", 1);
        let _stalled = Vec::from_iter((0..40).map(stalled));
        world.publish([Message::new("fw", vec![0; 64_000])]);
        let reader = || world.subscriber(&Connect::persistent("reader"), "news/#", 1);
        let mut reader = has_reader.then(reader);
        (0..6).for_each(|id| abandon(&world, &id.to_string(), &format!("news/{id}")));
        for number in 0..300 {
            world.publish(kilobytes(&format!("news/{}", number % 6), 0..5));
            reader.iter_mut().for_each(|reader| _ = reader.drain());
        }
        let held =
            |id: u8| world.broker.client(&id.to_string(), world.now()).unwrap().backlog_bytes;
        let held: u64 = (0..6).map(held).sum();
        assert!((MAX_SIZE / 4..=MAX_SIZE / 2).contains(&held), "{held}");
    }
}
