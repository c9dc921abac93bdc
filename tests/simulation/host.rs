//! Bad days on the host: a disk that is crowded, full, unreadable or easily worn.

use divvy_mqtt::metrics::Counter;
use divvy_mqtt::store::{Disk, Placement, QueueId, SimulatedDisk};

use crate::access::connack;
use crate::support::*;

fn kilobytes(topic: &str, numbers: std::ops::Range<usize>) -> Vec<Message> {
    numbers.map(|number| Message::new(topic, format!("{number:1000}"))).collect()
}

fn on_a_disk_of(bytes: u64) -> World {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(bytes);
    let mut world = World::on(disk.clone(), "");
    world.disk = disk;
    world
}

#[test]
fn a_restart_on_a_crowded_disk_ends_no_session() {
    let mut world = on_a_disk_of(16 << 20);
    world.subscriber(&Connect::persistent("away"), "t", 1).disconnect();
    world.publish(kilobytes("t", 0..1000));
    world.disk.set_capacity(world.disk.used_bytes() + (1 << 20));
    world.power_cut(seconds(1));
    world.publish(kilobytes("t", 1000..1100));
    assert_eq!(world.count(Counter::SessionsOverflowed), 0);
    assert_eq!(world.connect(&Connect::persistent("away")).drain().len(), 1100);
}

#[test]
fn a_session_that_began_on_a_crowded_disk_gets_the_room_that_comes_free() {
    let world = on_a_disk_of(2 << 20);
    world.subscriber(&Connect::persistent("away"), "t", 1).disconnect();
    world.disk.set_capacity(1 << 30);
    world.store().maintain().unwrap();
    world.publish(kilobytes("t", 0..1000));
    assert_eq!(world.count(Counter::SessionsOverflowed), 0);
}

#[test]
fn a_persistent_client_is_refused_while_nothing_can_be_committed() {
    let world = on_a_disk_of(1 << 20);
    world.worker(&Connect::persistent("a")).disconnect();
    let mut too_large = [Placement { queue: QueueId(3), note: &[], seq: 0 }];
    world.store().journal().append(&mut too_large, &[&[0; 2 << 20]]);
    world.store().commit().unwrap_err();

    let mut link = Link::open(&world, Version::V5);
    link.send(&Connect::persistent("a").encode());
    assert!(matches!(link.packets()[..], [Packet::ConnAck { reason: 0x97, .. }]));
    world.disk.set_capacity(1 << 30);
    world.settle();
    assert_eq!(connack(&world, &Connect::persistent("a")), 0);
}

#[test]
fn a_backlog_goes_on_past_an_unreadable_sector() {
    let world = World::new("");
    world.worker(&Connect::persistent("a")).disconnect();
    world.publish(kilobytes("jobs/a", 0..100));
    let first = world.disk.list().unwrap().into_iter().find(|name| name.ends_with(".log"));
    world.disk.break_sector(&first.unwrap(), 50_000).unwrap();
    let done = numbers(&world.connect(&Connect::persistent("a")).drain());
    assert!((95..100).contains(&done.len()) && done.ends_with(&[99]), "{done:?}");
    assert_eq!(world.report().backlog, 0);
}

#[test]
fn small_messages_for_many_sessions_do_not_take_the_log_past_its_maximum_size() {
    let world = World::new("storage.max_size = '256KiB'");
    for id in 0..250 {
        world.subscriber(&Connect::persistent(&id.to_string()), "t", 1).disconnect();
        world.store().maintain().unwrap();
    }
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered("t", 0..250));
    world.advance(seconds(1));
    assert!(world.store().stats().disk_bytes <= 256 << 10);
}

#[test]
fn retained_qos_0_waits_seconds_for_its_sync_and_an_acknowledgement_does_not() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::persistent("a"));
    world.publish(numbered("jobs/a", 0..1));
    let job = worker.arrived().remove(0);
    let mut sensor = world.connect(&Connect::new("sensor"));
    world.settle();

    let mut send_reading = || {
        sensor.send(&Message::new("reading", "1").qos(0).retained().encode(Version::V5));
        sensor.packets();
        world.store().commit_delay()
    };
    assert_eq!(send_reading(), Some(seconds(5)));
    worker.send_step(Step::PubAck, job.id, 0);
    worker.packets();
    assert_eq!(send_reading(), Some(millis(50)));
}

#[test]
fn housekeeping_never_commits_and_reads_a_backlog_again_once_it_is_written() {
    let world = World::new("");
    let run_timers = || while world.do_task() {};
    let mut reader = world.subscriber(&Connect::new("a").with(ReceiveMaximum(20)), "t", 1);
    let mut publisher = world.connect(&Connect::new("publisher"));
    let syncs = world.store().stats().syncs;
    for number in 0..40 {
        let payload = [number.to_string(), " ".repeat(400_000)].concat();
        publisher
            .send(&Message { id: number + 1, ..Message::new("t", payload) }.encode(Version::V5));
        publisher.packets();
    }
    let mut received = 0;
    while let packets @ [_, ..] = &reader.packets()[..] {
        for packet in packets {
            let Packet::Publish(message) = packet else { panic!("{packet:?}") };
            reader.send_step(Step::PubAck, message.id, 0);
            received += 1;
        }
        run_timers();
    }
    assert!(received < 40, "the rest is beyond the memory of a backlog");
    assert_eq!(world.store().stats().syncs, syncs);

    world.advance(millis(1));
    assert_eq!(numbers(&reader.drain()), Vec::from_iter(received..40));
}
