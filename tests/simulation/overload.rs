//! What happens at each limit, and that it ends when there is room again.

use divvy_mqtt::metrics::Counter;
use divvy_mqtt::store::Pressure;

use crate::access::connack;
use crate::support::*;

pub fn kilobytes(topic: &str, numbers: std::ops::Range<usize>) -> Vec<Message> {
    numbers.map(|number| Message::new(topic, format!("{number:1000}"))).collect()
}

/// Publishes until one is not acknowledged at once. Returns how many were.
pub fn fill(publisher: &mut Link, topic: &str) -> usize {
    let is_taken = |&number: &usize| {
        publisher.start_publishing(kilobytes(topic, number..number + 1));
        publisher.step(Step::PubAck).is_some()
    };
    (0..100_000).take_while(is_taken).count()
}

/// No one queue can fill the store, so this takes away the room that is left.
fn leave_no_room(world: &World, is_disk_full: bool) {
    match is_disk_full {
        true => world.disk.set_capacity(world.disk.used_bytes()),
        false => world.store().set_max_size(Some(world.store().stats().disk_bytes / 16 * 15)),
    }
    world.store().maintain().unwrap();
    assert_eq!(world.store().pressure(), Pressure::Full);
}

#[test]
fn a_full_group_holds_a_publish_for_the_hold_timeout_and_then_refuses_it() {
    for strategy in ["least_loaded", "hash"] {
        let world =
            World::new(&format!("[group_defaults]\nmax_backlog = '10kB'\nstrategy = '{strategy}'"));
        let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(1)));
        let mut publisher = world.connect(&Connect::new("publisher"));
        assert_eq!(fill(&mut publisher, "jobs/a"), 11);
        world.advance(millis(4999));
        assert_eq!(publisher.step(Step::PubAck), None);
        world.advance(millis(200));
        assert_eq!(publisher.step(Step::PubAck), Some(0x97));
        assert_eq!(numbers(&worker.drain()), Vec::from_iter(0..11));
    }
}

#[test]
fn mqtt_3_is_held_for_as_long_as_its_publishes_fit() {
    let world = World::new("[group_defaults]\nmax_backlog = '10kB'\nprefetch = 2");
    let _worker = world.worker(&Connect::new("a"));
    let mut publisher = world.connect(&Connect::new("publisher").version(Version::V311));
    fill(&mut publisher, "jobs/a");
    world.advance(seconds(60));
    assert!(publisher.is_read());
    publisher.start_publishing(kilobytes("jobs/a", 0..1000));
    assert!(publisher.is_closed());
}

#[test]
fn drop_oldest_keeps_the_newest_in_memory_on_disk_and_under_hash() {
    for (strategy, filter) in [("random", JOBS), ("hash", JOBS), ("random", "jobs/#")] {
        for goes_offline in [false, true] {
            let limit = "max_backlog = '10kB'\noverflow = 'drop_oldest'";
            let world = World::new(&format!(
                "[sessions]\n{limit}\n[group_defaults]\n{limit}\nstrategy = '{strategy}'"
            ));
            let connect = Connect::persistent("a").with(ReceiveMaximum(1));
            let mut online = Some(world.subscriber(&connect, filter, 1));
            if let Some(link) = online.take_if(|_| goes_offline) {
                link.disconnect();
            }
            (0..10).for_each(|batch| world.publish(kilobytes("jobs/a", 5 * batch..5 * batch + 5)));
            let mut kept = numbers(&online.unwrap_or_else(|| world.connect(&connect)).drain());
            assert_eq!(world.count(Counter::DroppedOverflow) as usize, 50 - kept.len());
            kept.retain(|&number| goes_offline || number != 0);
            assert_eq!(kept, Vec::from_iter(41..50), "{strategy} {filter} {goes_offline}");
        }
    }
}

#[test]
fn qos_0_is_dropped_only_after_a_stall_and_is_counted() {
    let world = World::new("limits.max_qos0_backlog = '100kB'");
    let mut lagging = world.subscriber(&Connect::new("lagging"), "t", 0);
    let mut publisher = world.connect(&Connect::new("publisher"));
    let burst = |publisher: &mut Link| {
        publisher.start_publishing(kilobytes("t", 0..100).into_iter().map(|it| it.qos(0)));
        publisher.is_read()
    };
    let mut sent = 100 * (1 + (0..100).take_while(|_| burst(&mut publisher)).count());
    let mut arrived = lagging.arrived().len();
    world.advance(millis(249));
    assert!(publisher.is_read());
    assert_eq!(arrived + lagging.arrived().len(), sent, "it caught up in time");

    sent = 100 * (1 + (0..100).take_while(|_| burst(&mut publisher)).count());
    world.advance(millis(250));
    assert!(publisher.is_read() && burst(&mut publisher), "it is not waited for again");
    arrived = lagging.arrived().len();
    assert_eq!(world.count(Counter::DroppedSlow), 200);
    assert_eq!(arrived + 200, sent + 100);
}

#[test]
fn unfinished_packets_are_limited_in_total_and_in_time() {
    let world = World::new("[limits]\nmax_packet_size = '1MiB'\nmax_buffer_memory = '2MiB'");
    let packet = Message::new("t", vec![0; 1_000_000]).encode(Version::V5);
    let mut clients = ["a", "b"].map(|id| world.connect(&Connect::new(id)));
    for client in &mut clients {
        packet[..900_000].chunks(100_000).for_each(|chunk| client.send(chunk));
    }
    assert_eq!(clients.each_mut().map(Link::disconnected), [None, Some(0x97)]);
    world.publish(numbered("t", 0..1));
    world.advance(seconds(60));
    assert!(clients[0].is_closed());
    assert_eq!(world.broker.context.input_memory.used(), 0);
}

#[test]
fn a_wide_fan_out_gives_other_clients_a_turn_and_loses_nothing() {
    let world = World::new("");
    let mut readers =
        Vec::from_iter((0..400).map(|id| world.subscriber(&Connect::new(&id.to_string()), "t", 0)));
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered("t", 0..300).into_iter().map(|it| it.qos(0)));
    let mut arrived = readers[0].arrived();
    assert!(arrived.len() < 300);
    publisher.disconnect();
    arrived.extend(readers[0].arrived());
    assert_eq!(numbers(&arrived), Vec::from_iter(0..300));
}

#[test]
fn a_backlog_larger_than_its_memory_goes_through_the_disk_in_order() {
    for filter in [JOBS, "jobs/#"] {
        let world = World::new("");
        let mut worker = world.subscriber(&Connect::new("a").with(ReceiveMaximum(8)), filter, 1);
        let job = |number: usize| {
            Message::new("jobs/a", [number.to_string(), " ".repeat(60_000)].concat())
        };
        (0..40).for_each(|batch| world.publish((10 * batch..10 * batch + 10).map(job)));
        assert!(world.broker.context.backlog_memory.used() <= 8 << 20);
        assert_eq!(numbers(&worker.drain()), Vec::from_iter(0..400));
        world.store().maintain().unwrap();
        assert!(world.store().stats().disk_bytes < 1 << 20, "the space comes back");
    }
}

#[test]
fn a_full_store_refuses_only_what_needs_it_and_resumes_by_itself() {
    for (settings, disk_size) in
        [("storage.max_size = '256KiB'", 1 << 30), ("storage.max_size = '1GiB'", 400_000)]
    {
        let world = World::new(settings);
        world.disk.set_capacity(world.disk.used_bytes() + disk_size);
        world.worker(&Connect::persistent("a")).disconnect();
        let mut publisher = world.connect(&Connect::new("filler"));
        let accepted = fill(&mut publisher, "jobs/a");
        leave_no_room(&world, disk_size < 1 << 30);

        let mut reader = world.subscriber(&Connect::new("reader"), "news", 1);
        world.publish(numbered("news", 0..1));
        assert_eq!(reader.drain().len(), 1, "other traffic goes on");

        // The consumer's own publish is held too, and it is still heard.
        let mut worker = world.connect(&Connect::persistent("a"));
        worker.start_publishing(kilobytes("jobs/a", 0..1));
        assert!(worker.is_read());
        assert_eq!(numbers(&worker.drain()), Vec::from_iter(0..accepted));
        world.store().maintain().unwrap();
        world.advance(millis(200));
        assert_eq!((publisher.step(Step::PubAck), worker.step(Step::PubAck)), (Some(0), Some(0)));
    }
}

#[test]
fn retained_messages_stream_under_flow_control_and_never_follow_a_newer_value() {
    let world = World::new("");
    let value = |topic: usize, number| Message::new(&format!("r/{topic:04}"), format!("{number}"));
    world.publish((0..3000).map(|topic| value(topic, 0).retained()));
    let mut reader = world.subscriber(&Connect::new("a").with(ReceiveMaximum(10)), "r/+", 1);
    let mut seen = reader.arrived();
    assert_eq!(seen.len(), 10);
    world.publish([value(2998, 1).retained(), value(2999, 1)]);
    reader.acknowledge(&seen);
    seen.extend(reader.drain());
    let last: Vec<_> =
        seen[2998..].iter().map(|it| (&it.topic[..], it.text(), it.retain)).collect();
    assert_eq!(last, [("r/2999", "0", true), ("r/2998", "1", false), ("r/2999", "1", false)]);
}

#[test]
fn an_ended_groups_backlog_stays_put_while_the_disk_is_full() {
    let world = World::new("group_defaults.linger = '1s'");
    world.disk.set_capacity(world.disk.used_bytes() + 400_000);
    world.worker(&Connect::persistent("a")).disconnect();
    let mut publisher = world.connect(&Connect::new("filler"));
    let accepted = fill(&mut publisher, "jobs/a");
    publisher.crash();
    leave_no_room(&world, true);
    world.connect(&Connect::new("a")).disconnect();
    world.advance(seconds(10));
    assert_eq!(world.report().dead, 0);
    assert_eq!(world.worker(&Connect::persistent("b")).drain().len(), accepted);
}

#[test]
fn dead_letters_do_not_overfill_the_store() {
    let world = World::new("storage.max_size = '1MiB'");
    let (mut fussy, mut publisher) =
        (world.worker(&Connect::new("a")), world.connect(&Connect::new("b")));
    let is_taken = |_: &usize| {
        publisher.start_publishing([Message::new("jobs/a", vec![0; 500_000])]);
        fussy.arrived().iter().for_each(|job| fussy.send_step(Step::PubAck, job.id, 0x80));
        publisher.step(Step::PubAck).is_some()
    };
    assert!((0..100).take_while(is_taken).count() < 25);
    world.group().unwrap().purge_dead_letters(world.now());
    world.settle();
    world.store().maintain().unwrap();
    world.advance(seconds(1));
    assert_eq!(publisher.step(Step::PubAck), Some(0));
}

/// Fills the disk with jobs. Returns the worker that refuses them, and how many there are.
fn refuse_until_dealing_stops(world: &World) -> (Link, usize) {
    world.disk.set_capacity(world.disk.used_bytes() + 900_000);
    // It shares the jobs' bodies, so releasing a job frees nothing.
    world.subscriber(&Connect::persistent("archive"), "jobs/#", 1).disconnect();
    let mut fussy = world.worker(&Connect::persistent("fussy").with(ReceiveMaximum(10)));
    let accepted = fill(&mut world.connect(&Connect::new("filler")), "jobs/a");
    while let jobs @ [_, ..] = &fussy.arrived()[..] {
        jobs.iter().for_each(|job| fussy.send_step(Step::PubAck, job.id, 0x80));
        world.store().commit().unwrap();
        world.store().maintain().unwrap();
    }
    (fussy, accepted)
}

#[test]
fn refusing_a_backlog_on_a_full_disk_leaves_the_store_room_to_commit() {
    let world = World::new("storage.max_size = '1MiB'\nsessions.max_backlog = '1GB'");
    let (mut fussy, accepted) = refuse_until_dealing_stops(&world);
    let report = world.report();
    assert!(report.dead > 0 && report.backlog > 0);
    assert_eq!(report.dead + report.backlog, accepted as u64);

    assert_eq!(world.connect(&Connect::persistent("archive")).drain().len(), accepted);
    world.disk.set_capacity(1 << 30);
    world.store().maintain().unwrap();
    world.advance(seconds(1));
    assert_eq!(fussy.drain().len() as u64, report.backlog, "it goes on once there is room");
}

#[test]
fn a_group_that_has_no_room_for_dead_letters_deals_again_once_they_are_purged() {
    for strategy in ["least_loaded", "round_robin", "random", "hash", "sticky"] {
        let world = World::new(&format!(
            "storage.max_size = '1MiB'\nsessions.max_backlog = '1GB'\n\
             group_defaults.strategy = '{strategy}'"
        ));
        let (mut fussy, _) = refuse_until_dealing_stops(&world);
        let waiting = world.report().backlog;
        assert!(waiting > 0, "{strategy}");
        world.group().unwrap().purge_dead_letters(world.now());
        assert_eq!(fussy.drain().len() as u64, waiting, "{strategy}");
    }
}

#[test]
fn a_group_that_is_not_durable_does_not_depend_on_a_full_store() {
    let world =
        World::new("storage.max_size = '256KiB'\n[[group]]\nname = 'workers'\ndurable = false");
    let mut worker = world.worker(&Connect::new("a"));
    let refuse_one = |worker: &mut Link| {
        world.publish(numbered("jobs/a", 0..1));
        let id = worker.arrived()[0].id;
        worker.send_step(Step::PubAck, id, 0x80);
    };
    refuse_one(&mut worker);
    world.subscriber(&Connect::persistent("away"), "$queue/bulk", 1).disconnect();
    fill(&mut world.connect(&Connect::new("filler")), "bulk");
    leave_no_room(&world, false);

    refuse_one(&mut worker);
    world.publish(numbered("jobs/a", 1..4));
    assert_eq!((numbers(&worker.drain()), world.report().dead), (vec![1, 2, 3], 2));
}

#[test]
fn held_publishes_may_exceed_the_receive_maximum_and_can_expire() {
    let world = World::new("limits.receive_maximum = 5\ngroup_defaults.max_backlog = '10kB'");
    let mut worker = world.worker(&Connect::new("a"));
    let mut reader = world.subscriber(&Connect::new("reader"), "brief", 1);
    let [mut patient, mut greedy] =
        ["patient", "greedy"].map(|id| world.connect(&Connect::new(id)));
    fill(&mut patient, "jobs/a");
    patient.start_publishing([Message::new("brief", "").with(MessageExpiry(1))]);
    greedy.start_publishing(kilobytes("jobs/a", 0..6));
    assert_eq!(greedy.disconnected(), None);
    world.advance(seconds(2));
    worker.drain();
    world.advance(seconds(1));
    assert_eq!([(); 2].map(|()| patient.step(Step::PubAck)), [Some(0); 2]);
    assert_eq!(reader.arrived(), [], "[MQTT-3.3.2-5]");
}

#[test]
fn long_aliased_topics_cannot_multiply_what_is_held() {
    let world = World::new("[limits]\nmax_qos0_backlog = '100kB'\nmax_packet_size = '1MiB'");
    let _stalled = world.subscriber(&Connect::new("stalled"), "#", 0);
    let mut publisher = world.connect(&Connect::new("publisher"));
    let aliased = |topic: &str| Message::new(topic, "").qos(0).with(TopicAlias(1));
    publisher.start_publishing(
        [aliased(&"t".repeat(60_000))].into_iter().chain(vec![aliased(""); 7000]),
    );
    assert_eq!(publisher.disconnected(), Some(0x97));
}

#[test]
fn a_full_store_refuses_new_sessions_and_larger_wills_but_no_resume() {
    let world = World::new("storage.max_size = '1MiB'");
    let with_will = |id, size| Connect::persistent(id).will(Message::new("w", vec![0; size]));
    let _connected = world.connect(&with_will("willing", 60_000));
    world.worker(&Connect::persistent("worker")).disconnect();
    fill(&mut world.connect(&Connect::new("filler")), "jobs/a");
    leave_no_room(&world, false);

    assert_eq!(connack(&world, &with_will("new", 60_000)), 0x97);
    assert_eq!(connack(&world, &with_will("willing", 61_000)), 0x97);
    let _fleeting = world.connect(&Connect::new("upgraded"));
    assert_eq!(connack(&world, &with_will("upgraded", 20_000)), 0, "it is charged only once");
    let is_refused =
        |number: usize| connack(&world, &Connect::persistent(&number.to_string())) == 0x97;
    assert!((0..2000).any(is_refused));
    assert_eq!(connack(&world, &with_will("willing", 60_000)), 0);
    assert_eq!(connack(&world, &Connect::persistent("worker")), 0);
    assert_eq!(connack(&world, &Connect::new("passing")), 0);
    let afresh = Connect { clean_start: true, ..with_will("willing", 60_000) };
    assert_eq!(connack(&world, &afresh), 0, "it takes the place of its own session");
}
