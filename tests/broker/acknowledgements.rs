//! The exchanges of QoS 1 and 2, with the server as receiver and as sender.

use std::collections::HashSet;

use crate::support::*;

fn with_no_room_to_retain() -> Broker {
    let broker = Broker::with("limits = { max_retained_size = '64KiB', hold_timeout = '1ms' }");
    broker.publish(Message::new("filler", vec![0; 64 << 10]).retained());
    broker
}

/// [MQTT-3.3.1-3], [MQTT-4.3.2-4], [MQTT-4.3.2-5]
/// [MQTT3-3.3.1-3], [MQTT3-4.3.2-2]
#[test]
fn an_acknowledged_qos_1_id_is_a_new_message_whose_duplicate_flag_is_not_passed_on() {
    in_both_standards(|broker, version| {
        let mut subscriber = broker.subscriber_in(version, "t", 1);
        let mut publisher = broker.client_in(version);
        for duplicate in [false, true, false] {
            publisher.send(&Message { id: 7, duplicate, ..Message::new("t", "x") }.encode(version));
            assert_eq!(publisher.expect_step(Step::PubAck, 7), reason::SUCCESS);
            assert!(!subscriber.take_exactly(1)[0].duplicate);
        }
    });
}

/// [MQTT-4.3.3-8], [MQTT-4.3.3-10], [MQTT-4.3.3-11], [MQTT-4.3.3-12]
/// [MQTT3-4.3.3-2]
#[test]
fn a_repeated_qos_2_publish_is_delivered_once_until_its_id_is_released() {
    in_both_standards(|broker, version| {
        let mut subscriber = broker.subscriber_in(version, "t", 2);
        let mut publisher = broker.client_in(version);
        for text in ["first", "second"] {
            for duplicate in [false, true] {
                let message = Message { duplicate, ..Message::new("t", text).qos(2) };
                publisher.send(&message.encode(version));
                assert_eq!(publisher.expect_step(Step::PubRec, 1), reason::SUCCESS);
            }
            publisher.send_step(Step::PubRel, 1);
            assert_eq!(publisher.expect_step(Step::PubComp, 1), reason::SUCCESS);
            assert_eq!(subscriber.take_exactly(1)[0].text(), text);
        }
    });
}

/// [MQTT-4.3.3-9]
#[test]
fn the_id_of_a_refused_qos_2_publish_is_free_again() {
    let broker = with_no_room_to_retain();
    let mut subscriber = broker.subscriber("t", 0);
    for (unwanted, refusal) in [
        (Message::new("$SYS/t", "denied"), reason::NOT_AUTHORIZED),
        (Message::new("t", "no room").retained(), reason::QUOTA_EXCEEDED),
    ] {
        let mut publisher = broker.client();
        for (message, answer) in [(unwanted, refusal), (Message::new("t", "new"), reason::SUCCESS)]
        {
            publisher.send(&message.qos(2).encode(V5));
            assert_eq!(publisher.expect_step(Step::PubRec, 1), answer);
        }
        assert_eq!(subscriber.take_exactly(1)[0].text(), "new");
    }
}

/// A refusal would free the id for the client alone, and its next message would pass for a repeat.
/// [MQTT-4.3.3-10]
/// [MQTT3-4.3.3-2]
#[test]
fn a_repeated_qos_2_publish_is_acknowledged_though_its_topic_is_now_denied() {
    in_both_standards(|broker, version| {
        let connect = Connect::persistent("a").version(version);
        let message = Message::new("t", "x").qos(2);
        let mut publisher = broker.connect(&connect);
        publisher.send(&message.encode(version));
        publisher.expect_step(Step::PubRec, message.id);
        publisher.crash();
        let empty_acl = tempfile::NamedTempFile::new().unwrap();
        broker.reload(&format!("{FREE_PORTS}auth.acl_file = {:?}", empty_acl.path())).unwrap();

        let mut publisher = broker.connect(&connect);
        publisher.send(&Message { duplicate: true, ..message.clone() }.encode(version));
        assert_eq!(publisher.expect_step(Step::PubRec, message.id), reason::SUCCESS);
    });
}

/// [MQTT-4.3.3-13]
#[test]
fn a_qos_2_publish_that_expires_while_it_is_held_is_completed() {
    let broker = with_no_room_to_retain();
    let settings = "limits = { max_retained_size = '64KiB', hold_timeout = '1h' }";
    broker.reload(&format!("{FREE_PORTS}{settings}")).unwrap();
    let message = Message::new("t", "x").qos(2).retained().with(MessageExpiry(0));
    let mut subscriber = broker.subscriber("t", 0);
    broker.connect(&Connect::persistent("a")).publish(message);
    subscriber.expect_nothing();
}

/// [MQTT3-3.3.5-2], [MQTT3-4.8.0-2]
#[test]
fn mqtt_3_is_acknowledged_for_a_denial_and_disconnected_for_lack_of_room() {
    let broker = with_no_room_to_retain();
    let mut publisher = broker.client_in(V311);
    publisher.publish(Message::new("$SYS/t", "x"));
    publisher.start_publish(Message::new("t", vec![0; 2 << 20]).retained());
    publisher.expect_close();
}

#[test]
fn releasing_an_unknown_packet_id_is_answered() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.send_step(Step::PubRel, 42);
    assert_eq!(client.expect_step(Step::PubComp, 42), reason::PACKET_IDENTIFIER_NOT_FOUND);
}

/// [MQTT-2.2.1-5], [MQTT-4.6.0-2], [MQTT-4.6.0-3]
/// [MQTT3-2.3.1-6], [MQTT3-4.6.0-2], [MQTT3-4.6.0-3]
#[test]
fn publishes_are_answered_in_order_though_only_some_wait_for_the_disk() {
    in_both_standards(|broker, version| {
        let mut publisher = broker.client_in(version);
        for (qos, step) in [(1, Step::PubAck), (2, Step::PubRec)] {
            let ids = [65_535, 2, 300, 1];
            for (id, retain) in ids.into_iter().zip([true, false, true, false]) {
                let message = Message { id, retain, ..Message::new("t", "x").qos(qos) };
                publisher.send(&message.encode(version));
            }
            ids.into_iter().for_each(|id| _ = publisher.expect_step(step, id));
        }
    });
}

/// [MQTT-4.3.3-4], [MQTT-4.6.0-4]
/// [MQTT3-4.6.0-4]
#[test]
fn messages_are_released_in_the_order_of_their_pubrecs() {
    in_both_standards(|broker, version| {
        let mut subscriber = broker.subscriber_in(version, "t", 2);
        numbered("t", 3).into_iter().for_each(|message| broker.publish(message.qos(2)));
        let [first, second, third] = [(); 3].map(|()| subscriber.receive().id);
        let ids = [second, third, first];
        ids.into_iter().for_each(|id| subscriber.send_step(Step::PubRec, id));
        ids.into_iter().for_each(|id| _ = subscriber.expect_step(Step::PubRel, id));
    });
}

/// [MQTT-2.2.1-4], [MQTT-4.3.2-1], [MQTT-4.3.2-2], [MQTT-4.3.3-1], [MQTT-4.3.3-2]
/// [MQTT3-2.3.1-4], [MQTT3-4.3.2-1], [MQTT3-4.3.3-1]
#[test]
fn packet_ids_that_are_in_use_are_passed_over_when_the_count_wraps() {
    const BATCH: usize = 1000;
    in_both_standards(|broker, version| {
        let mut subscriber = broker.subscriber_in(version, "t", 2);
        let mut publisher = broker.client();
        let mut receive_new = |qos| {
            publisher.publish(Message::new("t", "x").qos(qos));
            let message = subscriber.receive();
            assert_eq!((message.qos, message.duplicate), (qos, false));
            message.id
        };
        let unfinished = [1, 2, 2].map(&mut receive_new);
        subscriber.send_step(Step::PubRec, unfinished[2]);
        subscriber.expect_step(Step::PubRel, unfinished[2]);
        assert_eq!(HashSet::from(unfinished).len(), 3);

        for _ in 0..=usize::from(u16::MAX) / BATCH {
            publisher.publish_all(vec![Message::new("t", ""); BATCH]);
            let ids = Vec::from_iter((0..BATCH).map(|_| subscriber.take().id));
            assert!(unfinished.iter().all(|id| !ids.contains(id)));
        }
    });
}

/// [MQTT-4.4.0-2]
#[test]
fn a_refused_message_is_done_with() {
    let broker = Broker::start();
    for qos in [1, 2] {
        let connect = Connect::persistent(&qos.to_string()).with(ReceiveMaximum(1));
        let mut client = broker.subscriber_as(&connect, "t", qos);
        numbered("t", 2).into_iter().for_each(|message| broker.publish(message.qos(qos)));
        let unwanted = client.receive();
        client.refuse(&unwanted);
        assert_eq!(numbers(&client.take_exactly(1)), [1]);
        client.crash();
        broker.connect(&connect).expect_nothing();
    }
}

/// [MQTT-4.3.3-7], [MQTT-4.3.3-13]
#[test]
fn expiry_does_not_cut_short_a_qos_2_exchange() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber_as(&Connect::persistent("a"), "t", 2);
    let mut publisher = broker.client();
    let id =
        publisher.start_publish(Message::new("t", "x").qos(2).retained().with(MessageExpiry(1)));
    publisher.expect_step(Step::PubRec, id);
    let sent = subscriber.receive();
    subscriber.crash();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    broker.subscriber("t", 0).expect_nothing();

    publisher.send_step(Step::PubRel, id);
    assert_eq!(publisher.expect_step(Step::PubComp, id), reason::SUCCESS);
    let resent = broker.connect(&Connect::persistent("a")).take();
    assert_eq!((resent.id, resent.properties), (sent.id, vec![MessageExpiry(0)]));
}
