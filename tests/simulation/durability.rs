//! What survives a power cut, and which packets wait for the disk.

use divvy_mqtt::group::GroupName;
use divvy_mqtt::queue::Cause;

use crate::support::*;

/// Sends `packet`, and insists that its one answer comes with the next sync and not before.
#[track_caller]
fn assert_waits_for_sync(world: &World, link: &mut Link, packet: &[u8]) -> Packet {
    link.send(packet);
    assert_eq!(link.packets(), []);
    world.store().commit().unwrap();
    let [answer] = link.packets().try_into().unwrap();
    answer
}

#[test]
fn every_promise_to_a_persistent_session_waits_for_its_sync() {
    let world = World::new("");
    let (mut link, version) = (Link::open(&world, Version::V5), Version::V5);
    let step = |step: Step, id: u16| frame(step as u8, &id.bytes());
    assert_waits_for_sync(&world, &mut link, &Connect::persistent("a").encode());
    assert_waits_for_sync(&world, &mut link, &version.subscribe(1, &[("t", 2)], &[]));
    assert_waits_for_sync(&world, &mut link, &Message::new("nobody", "").qos(2).encode(version));
    assert_waits_for_sync(&world, &mut link, &step(Step::PubRel, 1));

    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing([Message::new("t", "").qos(2)]);
    assert_eq!(publisher.packets(), []);
    let Packet::Publish(message) = assert_waits_for_sync(&world, &mut link, &[]) else { panic!() };
    assert_waits_for_sync(&world, &mut link, &step(Step::PubRec, message.id));
    assert_waits_for_sync(&world, &mut link, &version.unsubscribe(2, "t"));
}

#[test]
fn acknowledgements_keep_their_order_and_nothing_else_waits_for_them() {
    let world = World::new("");
    let mut link = world.subscriber(&Connect::new("a"), "echo", 0);
    link.start_publishing([Message::new("kept", "x").retained(), Message::new("echo", "x")]);
    link.send(&frame(0xC0, &[]));
    assert!(matches!(link.packets()[..], [Packet::Publish(_), Packet::PingResp]));
    world.store().commit().unwrap();
    assert!(matches!(link.packets()[..], [Packet::Step { id: 2, .. }, Packet::Step { id: 3, .. }]));
}

#[test]
fn a_client_is_not_read_while_over_256_kib_of_its_acknowledgements_wait_for_a_sync() {
    const FITTING: usize = (256 << 10) / 4;
    let world = World::new("");
    let mut link = world.connect(&Connect::new("a").version(Version::V311));
    link.start_publishing([Message::new("kept", "x").retained()]);
    let unheard = Message::new("nobody", "").encode(Version::V311);
    link.send(&unheard.repeat(FITTING - 1));
    assert!(link.is_read());
    link.send(&unheard);
    assert!(!link.is_read());
    world.store().commit().unwrap();
    assert_eq!(link.packets().len(), FITTING + 1);
    assert!(link.is_read());
}

#[test]
fn traffic_for_clean_sessions_and_groups_that_are_not_durable_never_touches_the_disk() {
    let world = World::new("group_defaults.durable = false");
    let mut workers =
        [world.worker(&Connect::new("a")), world.subscriber(&Connect::new("b"), "#", 2)];
    world.settle();
    let before = world.disk.operations();
    world.publish(numbered("jobs/a", 0..100).into_iter().map(|job| job.qos(2)));
    assert_eq!(workers.each_mut().map(|worker| worker.drain().len()), [100, 100]);
    workers.into_iter().for_each(Link::disconnect);
    world.settle();
    assert_eq!(world.disk.operations(), before);
}

#[test]
fn a_message_that_an_overflowed_session_misses_waits_until_the_overflow_is_stored() {
    let world = World::new("sessions.max_backlog = '1kB'");
    world.subscriber(&Connect::persistent("away"), "t", 1).disconnect();
    let [mut first, mut second] = ["first", "second"].map(|id| world.connect(&Connect::new(id)));
    first.start_publishing([Message::new("t", vec![0; 2000])]);
    assert_waits_for_sync(&world, &mut second, &Message::new("t", "x").encode(Version::V5));
}

#[test]
fn a_failed_sync_is_never_followed_by_an_acknowledgement() {
    let world = World::new("");
    let mut link = world.connect(&Connect::new("a"));
    link.start_publishing([Message::new("t", "x").retained()]);
    world.disk.fail_syncs(true);
    assert!(world.store().commit().is_err());
    world.disk.heal();
    link.start_publishing([Message::new("t", "y").retained()]);
    assert!(world.store().commit().is_err());
    assert_eq!(link.packets(), []);
}

#[test]
fn a_message_for_many_subscribers_is_stored_once() {
    let mut world = World::new("");
    let connects = Vec::from_iter((0..50).map(|id| Connect::persistent(&id.to_string())));
    connects.iter().for_each(|connect| world.subscriber(connect, "t", 1).disconnect());
    world.publish([Message::new("t", vec![1; 100_000]).retained()]);
    assert!(world.store().stats().disk_bytes < 150_000);
    world.power_cut(seconds(1));
    assert!(connects.iter().all(|connect| world.connect(connect).drain().len() == 1));
}

#[test]
fn deliveries_in_flight_are_sent_again_with_their_packet_ids() {
    let mut world = World::new("");
    let connect = Connect::persistent("a");
    let mut link = world.subscriber(&connect, "t", 2);
    world.publish([1, 2, 2, 1].into_iter().zip(numbered("t", 0..4)).map(|(qos, it)| it.qos(qos)));
    let sent = link.arrived();
    link.send_step(Step::PubRec, sent[1].id, 0);
    assert_eq!(link.step(Step::PubRel), Some(0));
    world.power_cut(seconds(1));

    let mut link = world.connect(&connect);
    assert!(
        matches!(link.reply(), Some(Packet::Step { step: Step::PubRel, id, .. }) if id == sent[1].id)
    );
    let again = [0, 2, 3].map(|index| Message { duplicate: true, ..sent[index].clone() });
    assert_eq!(link.arrived(), again, "[MQTT-4.4.0-1]");
    world.publish(numbered("t", [4]));
    assert!(link.arrived()[0].id > sent[3].id);
}

#[test]
fn expiry_clocks_run_on_across_the_downtime() {
    let mut world = World::new("");
    let brief = Connect { properties: vec![SessionExpiry(50)], ..Connect::persistent("brief") };
    world.connect(&brief).disconnect();
    world.subscriber(&Connect::persistent("a"), "t", 1).disconnect();
    world.publish(
        [30, 100].map(|life| Message::new("t", life.to_string()).with(MessageExpiry(life))),
    );
    world.power_cut(seconds(60));
    assert!(!world.connect(&brief).session_present);
    let [left] = world.connect(&Connect::persistent("a")).drain().try_into().unwrap();
    assert_eq!((left.text(), find!(left.properties, MessageExpiry)), ("100", Some(40)));
}

#[test]
fn pending_wills_are_published_after_a_restart_and_only_once() {
    let mut world = World::new("");
    let will =
        |id: &str| Connect::persistent(id).will(Message::new("wills", id).with(WillDelay(30)));
    world.subscriber(&Connect::persistent("watcher"), "wills", 1).disconnect();
    world.connect(&will("1")).crash();
    world.connect(&will("2")).disconnect();
    let _connected = world.connect(&will("3"));
    world.power_cut(seconds(20));
    let mut watcher = world.connect(&Connect::persistent("watcher"));
    world.advance(seconds(10));
    assert_eq!(numbers(&watcher.drain()), [1]);
    world.advance(seconds(20));
    assert_eq!(numbers(&watcher.drain()), [3]);
    world.power_cut(seconds(60));
    assert_eq!(world.connect(&Connect::persistent("watcher")).drain(), []);
}

#[test]
fn a_clean_start_an_unsubscribe_and_a_deletion_stay_done() {
    let mut world = World::new("");
    world.subscriber(&Connect::persistent("a"), "t", 1).disconnect();
    world.subscriber(&Connect::persistent("b"), "t", 1).unsubscribe("t");
    world.publish([Message::new("r", "x").retained(), Message::new("r", "").retained()]);
    let _clean = world.connect(&Connect::new("a"));
    world.power_cut(seconds(1));
    assert_eq!(world.broker.client_ids(), ["b".into()]);
    assert!(!world.broker.router.has_subscribers() && world.broker.router.retained.count() == 0);
}

#[test]
fn a_group_that_turns_durable_stores_all_that_it_holds() {
    for strategy in ["least_loaded", "hash"] {
        let mut world = World::new(&format!("group_defaults.strategy = '{strategy}'"));
        let mut first = world.worker(&Connect::new("first"));
        world.publish(numbered("jobs/a", 0..10));
        let refused = first.arrived()[0].id;
        first.send_step(Step::PubAck, refused, 0x80);
        let _second = world.worker(&Connect::persistent("second"));
        world.power_cut(seconds(1));
        assert_eq!(
            numbers(&world.connect(&Connect::persistent("second")).drain()),
            Vec::from_iter(1..10)
        );
        assert_eq!(world.dead(), [(0, Cause::Refused(0x80))]);
    }
}

#[test]
fn attempts_declarations_and_the_lingering_of_a_group_survive() {
    let mut world = World::new("");
    world.broker.router.declare_group(&GroupName::new("workers", "jobs/#"), world.now());
    world.publish(numbered("jobs/a", [0]));
    (0..2).for_each(|_| world.worker(&Connect::new("a")).crash());
    world.settle();
    world.power_cut(seconds(2));
    world.publish(numbered("jobs/a", [1]));
    let mut worker = world.worker(&Connect::persistent("a"));
    assert_eq!(Vec::from_iter(worker.drain().iter().map(attempt)), [Some(3), None]);

    world.broker.router.remove_group(&world.group().unwrap(), world.now());
    worker.disconnect();
    world.publish(numbered("jobs/a", [2]));
    world.connect(&Connect::new("a")).disconnect();
    world.settle();
    world.power_cut(seconds(3600));
    world.advance(seconds(599));
    assert_eq!((world.report().backlog, world.dead()), (1, vec![]));
    world.advance(seconds(1));
    assert_eq!(world.dead(), [(2, Cause::GroupEnded)]);
}

#[test]
fn packet_ids_count_on_across_several_restarts() {
    let (mut world, connect) = (World::new(""), Connect::persistent("a"));
    world.subscriber(&connect, "t", 1).disconnect();
    for count in 1..5 {
        let mut link = world.connect(&connect);
        world.publish([Message::new("t", format!("{count:500}"))]);
        let arrived = link.arrived();
        assert_eq!(numbers(&arrived), Vec::from_iter(1..=count), "[MQTT-4.6.0-1]");
        assert!(arrived.is_sorted_by(|one, next| one.id < next.id));
        world.power_cut(seconds(1));
    }
}
