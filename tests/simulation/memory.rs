//! What many subscribers share is kept and counted once, and a shortage hits the stalled first.

use divvy_mqtt::metrics::Counter;

use crate::support::*;

const MIB: usize = 1 << 20;
const LITTLE_MEMORY: &str = "[limits]\nmax_packet_size = '1MiB'\nmax_buffer_memory = '16MiB'";

fn sized(topic: &str, number: usize, size: usize) -> Message {
    let mut payload = number.to_string().into_bytes();
    payload.resize(size, b' ');
    Message::new(topic, payload)
}

fn slow(name: impl ToString) -> Connect {
    Connect::new(&name.to_string()).with(ReceiveMaximum(1))
}

/// The memory that is charged for output, and for backlogs.
fn charged(world: &World) -> [usize; 2] {
    let context = &world.broker.context;
    [context.output_memory.used(), context.backlog_memory.used()]
}

#[test]
fn a_broadcast_is_kept_once_in_memory_and_once_on_disk() {
    for filter in ["firmware", "$share/{}/firmware"] {
        let world = World::new("group_defaults.durable = false");
        let join =
            |id: usize| world.subscriber(&slow(id), &filter.replace("{}", &id.to_string()), 1);
        let mut devices = Vec::from_iter((0..12).map(join));
        (0..12).for_each(|number| world.publish([sized("firmware", number, MIB)]));
        let ([output, backlog], on_disk) = (charged(&world), world.store().stats().disk_bytes);
        assert!(output < 2 * MIB && backlog < 9 * MIB, "{output} and {backlog}");
        assert!((1..6 * MIB as u64).contains(&on_disk), "{on_disk}");
        assert_eq!(numbers(&devices[11].drain()), Vec::from_iter(0..12));
    }
}

#[test]
fn a_message_in_flight_to_a_clean_session_is_not_kept_but_counts_against_its_window() {
    let (world, count) = (World::new(""), 3000);
    let mut clean = world.subscriber(&Connect::new("c").with(ReceiveMaximum(10_000)), "t", 1);
    let mut arrived = Vec::new();
    for first in (0..count).step_by(100) {
        world.publish((first..first + 100).map(|number| sized("t", number, 3000)));
        arrived.extend(clean.arrived());
    }
    assert_eq!(arrived.len(), (8 * MIB).div_ceil(3016));
    assert!(charged(&world)[0] < MIB, "{:?}", charged(&world));
    clean.acknowledge(&arrived);
    arrived.extend(clean.drain());
    assert_eq!((numbers(&arrived), charged(&world)), (Vec::from_iter(0..count), [0, 0]));
}

#[test]
fn a_broadcast_that_many_read_back_is_read_once_and_kept_once() {
    let device = |id: usize| Connect::persistent(&id.to_string()).with(ReceiveMaximum(1));
    for (size, count) in [(MIB, 3), (3000, 300)] {
        let mut world = World::new("");
        (0..20).for_each(|id| world.subscriber(&device(id), "firmware", 1).disconnect());
        world.publish((0..count).map(|number| sized("firmware", number, size)));
        // The second time, each device has a message in flight.
        for _ in 0..2 {
            world.power_cut(seconds(1));
            let before = world.disk.bytes_read();
            let mut devices = Vec::from_iter((0..20).map(|id| world.connect(&device(id))));
            devices.iter_mut().for_each(|link| assert_eq!(numbers(&link.arrived()), [0]));
            let (read, memory) = (world.disk.bytes_read() - before, charged(&world));
            let once = size * count;
            assert!(memory[0] + memory[1] < once * 5 / 2, "{memory:?} for {once}");
            assert!((read as usize) < 5 * once, "{read} for {once}");
        }
    }
}

#[test]
fn a_retained_message_in_flight_to_many_sessions_is_stored_once_and_outlives_its_topic() {
    let device = |id: usize| Connect::persistent(&id.to_string());
    for qos in [1, 2] {
        let mut world = World::new("");
        world.publish([Message { retain: true, ..sized("firmware", 7, MIB).qos(qos) }]);
        for id in 0..20 {
            assert_eq!(numbers(&world.subscriber(&device(id), "firmware", qos).arrived()), [7]);
        }
        let on_disk = world.store().stats().disk_bytes;
        assert!(on_disk < 3 * MIB as u64, "{on_disk}");

        (0..20).for_each(|id| world.connect(&device(id)).unsubscribe("firmware"));
        world.publish([Message { retain: true, ..Message::new("firmware", "") }]);
        for id in 0..20 {
            if id % 8 == 1 {
                world.store().maintain().unwrap();
                world.power_cut(seconds(1));
            }
            let arrived = world.connect(&device(id)).drain();
            assert_eq!((numbers(&arrived), arrived[0].retain), (vec![7], true));
        }
        let stored = world.stored().queues;
        assert!(stored.iter().all(|(id, queue)| id.0 == 1 || queue.live.is_empty()), "{stored:?}");
    }
}

#[test]
fn the_last_holder_of_a_shared_message_is_still_charged_for_it() {
    let world = World::new("");
    let [mut quick, stalled] = ["quick", "stalled"].map(|id| world.subscriber(&slow(id), "t", 1));
    (0..3).for_each(|number| world.publish([sized("t", number, MIB)]));
    assert_eq!(quick.drain().len(), 3);
    assert_eq!(charged(&world).map(|bytes| bytes / MIB), [1, 2]);
    stalled.crash();
    assert_eq!(charged(&world), [0, 0]);
}

#[test]
fn publishers_are_held_when_neither_memory_nor_the_store_has_room() {
    for filter in ["jobs/#", JOBS] {
        let world = World::new(
            "storage.max_size = '2MiB'\nsessions.max_backlog = '1GiB'\n\
             [group_defaults]\ndurable = false\nstrategy = 'hash'\nmax_backlog = '1GiB'",
        );
        let mut device = world.subscriber(&slow("device"), filter, 1);
        let mut publisher = world.connect(&Connect::new("publisher"));
        let is_taken = |&number: &usize| {
            publisher.start_publishing([sized("jobs/a", number, 600_000)]);
            publisher.step(Step::PubAck).is_some()
        };
        let accepted = (0..80).take_while(is_taken).count();
        let on_disk = world.store().stats().disk_bytes;
        assert!(accepted < 50 && on_disk <= 2 * MIB as u64, "{filter}: {accepted}, {on_disk}");
        assert_eq!(numbers(&device.drain())[..accepted], Vec::from_iter(0..accepted));
    }
}

#[test]
fn a_group_that_turns_durable_after_it_has_spilled_keeps_its_order() {
    for cuts_power in [false, true] {
        let mut world = World::new("group_defaults.durable = false");
        let first = world.worker(&slow("first"));
        (0..12).for_each(|number| world.publish([sized("jobs/a", number, MIB)]));
        world.reload("");
        first.disconnect();
        world.settle();
        if cuts_power {
            world.power_cut(seconds(1));
        }
        let arrived = world.worker(&slow("second")).drain();
        assert_eq!(numbers(&arrived), Vec::from_iter(0..12));
    }
}

/// Its subscribers neither acknowledge nor get past their one delivery, so QoS 0 piles up.
fn stall(world: &World, topics: impl Iterator<Item = String>) -> Vec<Link> {
    let stalled = |(id, topic): (usize, String)| {
        let link = world.subscriber(&slow(id), &topic, 1);
        world.publish(numbered(&topic, 0..2));
        link
    };
    topics.enumerate().map(stalled).collect()
}

fn burst(world: &World, topic: &str, count: usize) {
    world.publish((0..count).map(|number| sized(topic, number, 1000).qos(0)));
}

fn assert_healthy_clients_are_served(world: &World) {
    let mut worker = world.worker(&Connect::new("worker").with(ReceiveMaximum(50)));
    world.publish((0..50).map(|number| sized("jobs/a", number, 20_000)));
    assert_eq!(worker.arrived().len(), 50);
    let mut reader = world.subscriber(&Connect::new("reader"), "news", 0);
    let mut publisher = world.connect(&Connect::new("newsroom"));
    for _ in 0..20 {
        publisher.start_publishing((0..100).map(|number| sized("news", number, 1000).qos(0)));
        world.advance(millis(100));
        assert_eq!(reader.drain().len(), 100);
    }
}

#[test]
fn stalled_subscribers_of_one_topic_do_not_use_up_the_memory() {
    let world = World::new(LITTLE_MEMORY);
    let _stalled = stall(&world, std::iter::repeat_n("t".into(), 10));
    (0..20).for_each(|_| burst(&world, "t", 50));
    assert!((MIB..3 * MIB).contains(&charged(&world)[0]), "{:?}", charged(&world));
    assert_healthy_clients_are_served(&world);
    assert_eq!(world.count(Counter::DroppedSlow), 0);
}

#[test]
fn a_shortage_is_taken_out_of_the_stalled_subscribers() {
    let world = World::new(LITTLE_MEMORY);
    let mut stalled = stall(&world, (0..16).map(|id| format!("t/{id}")));
    (0..16).for_each(|id| (0..10).for_each(|_| burst(&world, &format!("t/{id}"), 50)));
    assert!(charged(&world)[0] > 7 * MIB);
    world.advance(seconds(3));
    assert_healthy_clients_are_served(&world);
    let arrived: usize = stalled.iter_mut().map(|link| link.drain().len() - 2).sum();
    assert_eq!(arrived + world.count(Counter::DroppedSlow) as usize, 16 * 500);
}

#[test]
fn windows_that_are_never_acknowledged_leave_room_for_a_worker_that_answers() {
    let world = World::new(LITTLE_MEMORY);
    let hoard = |id: usize| {
        let topic = format!("t/{id}");
        let mut link = world.subscriber(&Connect::new(&topic), &topic, 1);
        world.publish((0..50).map(|number| sized(&topic, number, 20_000)));
        link.arrived();
        link
    };
    let _hoarders = Vec::from_iter((0..12).map(hoard));
    let mut worker = world.worker(&Connect::new("worker").with(ReceiveMaximum(50)));
    world.publish((0..100).map(|number| sized("jobs/a", number, 20_000)));
    let first = worker.arrived();
    worker.acknowledge(&first);
    assert!(worker.arrived().len() >= 40);
}

#[test]
fn a_broadcasts_large_topic_and_properties_are_kept_once() {
    let (topic, value) = ("t".repeat(60_000), "v".repeat(60_000));
    for (qos, expires) in [(0, false), (1, false), (1, true)] {
        let world = World::new("");
        let mut devices = Vec::from_iter((0..30).map(|id| world.subscriber(&slow(id), "#", 1)));
        let mut old = world.subscriber(&Connect::new("old").version(Version::V311), "#", 1);
        let mut message = sized(&topic, 7, if expires { 5000 } else { 1 }).qos(qos);
        message.properties = vec![user_property("k", &value); 5];
        message.properties.extend(expires.then_some(MessageExpiry(60)));
        world.publish([message.clone()]);
        assert!(charged(&world)[0] < MIB, "{:?}", charged(&world));
        let arrived = devices[0].drain().remove(0);
        assert!(Message { id: message.id, ..arrived } == message);
        let arrived = old.drain().remove(0);
        assert!((arrived.topic, arrived.payload) == (message.topic, message.payload));
    }
}
