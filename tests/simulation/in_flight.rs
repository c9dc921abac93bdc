//! What is remembered of a message in flight, and acknowledgements that come many in one read.

use crate::support::*;

fn steps<'a>(step: Step, messages: impl IntoIterator<Item = &'a Message>) -> Vec<u8> {
    messages.into_iter().flat_map(|message| frame(step as u8, &message.id.bytes())).collect()
}

/// All of a client's messages in flight, and those that are not jobs.
fn in_flight(world: &World, client_id: &str) -> (usize, usize) {
    let report = world.broker.client(client_id, world.now()).unwrap();
    (report.in_flight, report.own_in_flight)
}

/// Such a session keeps no copy of what is in flight, so resuming it would lose that.
#[test]
fn a_session_without_an_expiry_is_never_resumed() {
    for is_takeover in [true, false] {
        let world = World::new("");
        let mut first = world.subscriber(&Connect::new("a"), "t", 2);
        world.publish([1, 2].map(|qos| Message::new("t", "").qos(qos)));
        assert_eq!((first.arrived().len(), in_flight(&world, "a")), (2, (2, 2)));
        if !is_takeover {
            // A normal DISCONNECT with a session expiry of 60 seconds.
            first.send(&frame(0xE0, &[0, 5, 0x11, 0, 0, 0, 60]));
            assert_eq!(first.disconnected(), Some(0x82));
        }
        let mut second = world.connect(&Connect::persistent("a"));
        assert!(!second.session_present);
        assert_eq!((second.reply(), in_flight(&world, "a")), (None, (0, 0)));
    }
}

#[test]
fn pubacks_in_one_read_end_only_what_they_name_while_ids_wrap() {
    for connect in [Connect::new("a"), Connect::persistent("a")] {
        let (world, mut random) = (World::new(""), fastrand::Rng::with_seed(1));
        let mut link = world.worker(&connect.with(ReceiveMaximum(1000)));
        link.subscribe("t", 1);
        let (mut publisher, mut open) = (world.connect(&Connect::new("p")), Vec::new());
        for round in 0..140 {
            for topic in ["t", "jobs/a", "t", "jobs/a"] {
                publisher.publish(numbered(topic, 0..125));
            }
            let arrived = link.arrived();
            assert_eq!(arrived.len(), 500);
            assert!(arrived.iter().all(|new| open.iter().all(|old: &Message| old.id != new.id)));
            open.extend(arrived);
            let mut answered = Vec::from_iter(open.drain(..open.len() - random.usize(..50)));
            let (some, other) = (random.usize(..answered.len()), random.usize(..answered.len()));
            match round % 4 {
                0 => answered.swap(some, other),
                1 => answered.insert(some, answered[other].clone()),
                2 => open.insert(0, answered.remove(some)),
                _ => {}
            }
            link.send(&steps(Step::PubAck, &answered));
            let own = open.iter().filter(|message| message.topic == "t").count();
            assert_eq!(in_flight(&world, "a"), (open.len(), own));
            assert_eq!(world.counts(), [0, 0, (open.len() - own) as u64, 0]);
        }
        link.send(&steps(Step::PubAck, &open));
        assert_eq!((link.reply(), link.arrived()), (None, vec![]));
        assert_eq!(world.broker.context.output_memory.used(), 0);
    }
}

#[test]
fn a_puback_for_qos_2_ends_the_connection_and_only_those_before_it_count() {
    let (world, connect) = (World::new(""), Connect::persistent("a"));
    let mut link = world.subscriber(&connect, "t", 2);
    world.publish([1, 1, 2, 1].into_iter().zip(numbered("t", 0..4)).map(|(qos, it)| it.qos(qos)));
    let sent = link.arrived();
    link.send(&steps(Step::PubAck, &sent));
    assert_eq!(link.disconnected(), Some(0x82));
    assert_eq!(numbers(&world.connect(&connect).drain()), [2, 3]);
}

#[test]
fn qos_2_packets_that_are_sent_together_all_wait_for_their_marks() {
    for filter in ["jobs/#", JOBS] {
        let mut world = World::new("");
        let connect = Connect::persistent("a").with(ReceiveMaximum(1000));
        let mut link = world.subscriber(&connect, filter, 2);
        let mut publisher = world.connect(&Connect::new("p"));
        publisher.start_publishing(numbered("jobs/a", 0..300).into_iter().map(|it| it.qos(2)));
        assert_eq!(link.packets(), []);
        let sent = link.arrived();
        link.send(&steps(Step::PubRec, &sent[..200]));
        assert_eq!(link.packets(), []);
        world.store().commit().unwrap();
        assert_eq!(link.packets().len(), 200);
        world.power_cut(seconds(1));

        let mut link = world.connect(&connect);
        (0..200).for_each(|_| assert_eq!(link.step(Step::PubRel), Some(0)));
        let ids = |messages: &[Message]| Vec::from_iter(messages.iter().map(|it| it.id));
        let again = link.arrived();
        assert_eq!((numbers(&again), ids(&again)), (numbers(&sent[200..]), ids(&sent[200..])));
    }
}
