//! Messages expire on disk without being read again and again, and no timer waits for a read.

use divvy_mqtt::metrics::Counter;

use crate::support::*;

const SIZE: usize = 20_000;

fn news(number: usize, lifetime: Option<u32>) -> Message {
    let mut payload = number.to_string().into_bytes();
    payload.resize(SIZE, b' ');
    let properties = Vec::from_iter(lifetime.map(MessageExpiry));
    Message { properties, ..Message::new("news", payload) }
}

fn abandon_sessions(world: &World, count: usize) {
    for id in 0..count {
        world.subscriber(&Connect::persistent(&id.to_string()), "news", 1).disconnect();
    }
}

fn live_entries(world: &World) -> u64 {
    let backlogs = world.stored().queues.into_iter().filter(|(id, _)| id.0 > 15);
    backlogs.map(|(_, queue)| queue.live.len()).sum()
}

#[test]
fn a_stream_with_one_lifetime_expires_unread_and_at_most_an_eighth_late() {
    let world = World::new("");
    abandon_sessions(&world, 5);
    let before = world.disk.bytes_read();
    for second in 0..200 {
        world.publish([news(second, Some(80))]);
        let expired = world.count(Counter::Expired) as usize / 5;
        assert!((second.saturating_sub(91)..=second.saturating_sub(80)).contains(&expired));
        world.advance(seconds(1));
    }
    world.advance(seconds(80));
    assert_eq!((world.count(Counter::Expired), world.disk.bytes_read()), (1000, before));
    assert_eq!(live_entries(&world), 0);
}

#[test]
fn after_a_restart_a_shared_body_is_read_about_once() {
    let mut world = World::new("");
    abandon_sessions(&world, 20);
    for number in 0..50 {
        world.publish([news(number, Some(100))]);
        world.advance(seconds(1));
    }
    world.power_cut(seconds(1));
    let before = world.disk.bytes_read();
    world.advance(seconds(100));
    assert_eq!(world.count(Counter::Expired), 20 * 50);
    let read = world.disk.bytes_read() - before;
    assert!(read < 2 * 50 * SIZE as u64, "{read}");
}

#[test]
fn messages_that_last_are_not_read_again_for_each_neighbour_that_expires() {
    let world = World::new("");
    abandon_sessions(&world, 1);
    let before = world.disk.bytes_read();
    for second in 0..300 {
        world.publish([news(2 * second, None), news(2 * second + 1, Some(30))]);
        world.advance(seconds(1));
        // Or the cache would hide what is read twice.
        (0..2).for_each(|_| world.broker.context.reads.cache().trim());
    }
    world.advance(seconds(35));
    let read = world.disk.bytes_read() - before;
    assert!(read < 2 * 600 * SIZE as u64, "{read}");
    assert_eq!((world.count(Counter::Expired), live_entries(&world)), (300, 300));
    let arrived = world.connect(&Connect::persistent("0")).drain();
    assert_eq!(numbers(&arrived), Vec::from_iter((0..600).step_by(2)));
}

#[test]
fn any_mix_of_lifetimes_expires_in_time_and_never_early() {
    for seed in 0..10 {
        let mut world = World::seeded("", seed);
        let mut random = fastrand::Rng::with_seed(seed);
        abandon_sessions(&world, 1);
        let mut deadlines = Vec::new();
        for second in 0..120 {
            for _ in 0..random.usize(..6) {
                let lifetime = random.bool().then(|| random.u32(1..80));
                let message = news(deadlines.len(), lifetime);
                world.publish([Message { payload: message.payload[..9].into(), ..message }]);
                deadlines.push(lifetime.map_or(u32::MAX, |lifetime| second + lifetime));
            }
            match random.u8(..20) {
                0 => world.power_cut(seconds(0)),
                1 => {
                    // Its head is read, and goes back to the front of the tail.
                    let mut link = world.connect(&Connect::persistent("0").with(ReceiveMaximum(1)));
                    link.arrived();
                    link.disconnect();
                }
                _ => {}
            }
            world.advance(seconds(1));
            let live_at = |time| deadlines.iter().filter(|&&it| it >= time).count() as u64;
            // One may be in flight, and that one does not expire.
            let bounds = live_at(second + 1)..=live_at(second.saturating_sub(11)) + 1;
            assert!(bounds.contains(&live_entries(&world)), "seed {seed}, second {second}");
        }
    }
}

#[test]
fn no_timer_reads_the_disk() {
    let mut world = World::new("");
    world.subscriber(&Connect::persistent("away"), "news", 1).disconnect();
    world.worker(&Connect::persistent("worker")).disconnect();
    let mut busy = world.subscriber(&Connect::persistent("busy"), "news", 1);
    world.publish([news(0, Some(100)), Message::new("jobs/a", "1")]);
    assert_eq!(busy.arrived().len(), 1);
    world.power_cut(seconds(1));

    // The first two need a read to be sent anything, and "away" one to learn of expiry.
    let before = world.disk.bytes_read();
    let mut links = ["busy", "worker"].map(|id| {
        let mut link = Link::open(&world, Version::V5);
        link.send(&Connect::persistent(id).encode());
        link
    });
    for _ in 0..3 {
        world.store().commit().unwrap();
        while world.broker.context.timers.run_due(world.now()) {}
        for link in &mut links {
            assert!(!link.packets().iter().any(|packet| matches!(packet, Packet::Publish(_))));
        }
    }
    assert_eq!(world.disk.bytes_read(), before);
    assert_eq!(links.map(|mut link| numbers(&link.arrived())), [[0], [1]]);
}

#[test]
fn a_read_for_a_consumer_does_not_wait_for_the_expiry_of_other_queues() {
    let world = World::new("");
    abandon_sessions(&world, 50);
    world.worker(&Connect::persistent("worker")).disconnect();
    world.publish([news(0, Some(1)), Message::new("jobs/a", "1")]);
    world.skip(seconds(2));
    let mut worker = Link::open(&world, Version::V5);
    worker.send(&Connect::persistent("worker").encode());
    world.store().commit().unwrap();
    worker.packets();

    let context = &world.broker.context;
    while context.reads.is_empty() {
        assert!(context.timers.run_due(world.now()));
    }
    assert_eq!(world.count(Counter::Expired), 0);
    assert_eq!(numbers(&worker.arrived()), [1]);
}

#[test]
fn a_backlog_with_many_gaps_is_not_looked_up_again_for_each() {
    let mut world = World::new("");
    abandon_sessions(&world, 20);
    let lasting =
        |it: usize| numbered("news", [it]).remove(0).with(MessageExpiry([2, 3600][it % 2]));
    world.publish((0..300).map(lasting));
    world.advance(seconds(10));
    assert_eq!(live_entries(&world), 20 * 150);
    world.power_cut(seconds(1));
    let (before, log) = (world.disk.bytes_read(), world.store().stats().disk_bytes);
    world.advance(seconds(10));
    let read = world.disk.bytes_read() - before;
    assert!((1..10 * log).contains(&read), "{read} of {log}");
}
