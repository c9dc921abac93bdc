//! Quality of service, order and flow control.

use crate::support::*;

/// [MQTT-3.8.4-8]
#[test]
fn every_version_reaches_every_version_at_the_lower_qos() {
    let broker = Broker::start();
    let mut subscribers = Vec::new();
    for version in VERSIONS {
        for qos in 0..=2 {
            let connect = Connect::new(&format!("{version:?}q{qos}")).version(version);
            subscribers.push((broker.subscriber_as(&connect, "t", qos), qos));
        }
    }
    for version in VERSIONS {
        let mut publisher = broker.connect(&Connect::new("publisher").version(version));
        for qos in 0..=2 {
            let payload = [version as u8, qos, 0, 0xFF];
            publisher.publish(Message::new("t", payload).qos(qos).with(ContentType("raw".into())));
            for (subscriber, granted) in &mut subscribers {
                let message = subscriber.take();
                assert_eq!((message.qos, message.payload), (qos.min(*granted), payload.to_vec()));
            }
        }
    }
}

/// [MQTT-4.6.0-5]
#[test]
fn messages_keep_their_order_at_every_qos() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber_as(&Connect::new("a").with(ReceiveMaximum(7)), "t", 2);
    let mut publisher = broker.client();
    for qos in 0..=2 {
        for message in numbered("t", 200) {
            publisher.publish(message.qos(qos));
        }
        assert_eq!(numbers(&subscriber.take_exactly(200)), up_to(200));
    }
}

#[test]
fn payloads_of_any_size_arrive_intact_and_in_order() {
    let broker = Broker::start();
    let mut subscribers = [0, 1].map(|qos| broker.subscriber("t", qos));
    let payloads = [0, 127, 3 << 20, 1, 16_384, 65_536, 128]
        .map(|size| (0..size).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    broker.publish_all(payloads.iter().map(|payload| Message::new("t", &payload[..])).collect());
    for subscriber in &mut subscribers {
        for payload in &payloads {
            assert!(subscriber.take().payload == *payload, "{} bytes", payload.len());
        }
    }
}

/// [MQTT-4.3.3-10], [MQTT-4.3.3-12]
#[test]
fn a_repeated_qos_2_publish_is_delivered_once_until_its_id_is_released() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 2);
    let mut publisher = broker.client();
    for text in ["first", "second"] {
        for duplicate in [false, true] {
            publisher.send(&Message { duplicate, ..Message::new("t", text).qos(2) }.encode(V5));
            assert_eq!(publisher.expect_step(Step::PubRec, 1), reason::SUCCESS);
        }
        publisher.send_step(Step::PubRel, 1);
        assert_eq!(publisher.expect_step(Step::PubComp, 1), reason::SUCCESS);
        assert_eq!(subscriber.take_exactly(1)[0].text(), text);
    }
}

/// [MQTT-3.3.1-3]
#[test]
fn the_duplicate_flag_is_not_passed_on() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 1);
    broker.publish(Message { duplicate: true, ..Message::new("t", "x") });
    assert!(!subscriber.take().duplicate);
}

#[test]
fn releasing_an_unknown_packet_id_is_answered() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.send_step(Step::PubRel, 42);
    assert_eq!(client.expect_step(Step::PubComp, 42), reason::PACKET_IDENTIFIER_NOT_FOUND);
}

#[test]
fn a_publisher_learns_whether_anybody_is_subscribed() {
    let broker = Broker::start();
    let mut publisher = broker.client();
    let mut reasons = || [1, 2].map(|qos| publisher.try_publish(Message::new("t", "x").qos(qos)));
    assert_eq!(reasons(), [reason::NO_MATCHING_SUBSCRIBERS; 2]);
    let mut subscriber = broker.subscriber("t", 0);
    assert_eq!(reasons(), [reason::SUCCESS; 2]);
    subscriber.unsubscribe("t");
    assert_eq!(reasons(), [reason::NO_MATCHING_SUBSCRIBERS; 2]);
}

/// [MQTT-3.3.4-9]
#[test]
fn a_clients_receive_maximum_covers_all_of_its_subscriptions() {
    let broker = Broker::start();
    let mut client = broker.subscriber_as(&Connect::new("a").with(ReceiveMaximum(2)), "plain", 1);
    client.subscribe("$share/g/shared", 1);
    broker.publish_all([numbered("plain", 3), numbered("shared", 3)].concat());

    let mut held = vec![client.receive(), client.receive()];
    for _ in 0..4 {
        client.expect_nothing();
        client.acknowledge(&held.remove(0));
        held.push(client.receive());
    }
    client.expect_nothing();
}

/// [MQTT-3.3.4-7]
#[test]
fn a_client_that_exceeds_the_servers_receive_maximum_is_disconnected() {
    let broker = Broker::with("limits.receive_maximum = 3");
    let _subscriber = broker.subscriber("t", 0);
    let mut publisher = broker.client();
    let message = Message::new("t", "x").qos(2);
    for _ in 0..5 {
        publisher.publish(message.clone());
    }
    for _ in 0..3 {
        let id = publisher.start_publish(message.clone());
        publisher.expect_step(Step::PubRec, id);
    }
    publisher.start_publish(message);
    assert_eq!(publisher.expect_disconnect(), reason::RECEIVE_MAXIMUM_EXCEEDED);
}

/// [MQTT-3.1.2-24], [MQTT-3.1.2-25]
#[test]
fn a_message_too_large_for_a_client_is_skipped_for_that_client_alone() {
    let broker = Broker::start();
    let fits = Message::new("t", [b'x'; 100]);
    let limit = MaximumPacketSize(fits.encode(V5).len() as u32);
    let connect = Connect::new("small").with(limit).with(ReceiveMaximum(1));
    let mut small = broker.subscriber_as(&connect, "t", 1);
    let mut large = broker.subscriber("t", 1);
    broker.publish_all(vec![Message::new("t", [b'x'; 101]), fits]);
    assert_eq!(small.take_exactly(1)[0].payload.len(), 100);
    assert_eq!(large.take_exactly(2)[0].payload.len(), 101);
}
