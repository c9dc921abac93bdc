//! Quality of service, order and flow control.

use crate::support::*;

/// [MQTT-2.2.1-2], [MQTT-3.3.4-1], [MQTT-3.8.4-8]
/// [MQTT3-2.3.1-5], [MQTT3-3.3.4-1], [MQTT3-3.8.4-6], [MQTT3-7.0.0-2]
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

/// [MQTT-4.6.0-5], [MQTT-4.6.0-6]
/// [MQTT3-4.6.0-5], [MQTT3-4.6.0-6]
#[test]
fn messages_keep_their_order_at_every_qos() {
    in_both_standards(|broker, version| {
        let connect = Connect::new("a").version(version).with(ReceiveMaximum(7));
        let mut subscriber = broker.subscriber_as(&connect, "t", 2);
        let mut publisher = broker.client_in(version);
        for qos in 0..=2 {
            for message in numbered("t", 200) {
                publisher.publish(message.qos(qos));
            }
            assert_eq!(numbers(&subscriber.take_exactly(200)), up_to(200));
        }
    });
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

/// [MQTT-3.3.4-9], [MQTT-3.3.4-10], [MQTT-4.9.0-1], [MQTT-4.9.0-2]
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

/// [MQTT-3.3.4-10], [MQTT-4.9.0-3]
#[test]
fn a_full_window_holds_back_nothing_but_messages() {
    let broker = Broker::start();
    let mut client = broker.subscriber_as(&Connect::new("a").with(ReceiveMaximum(1)), "t", 2);
    numbered("t", 2).into_iter().for_each(|message| broker.publish(message.qos(2)));
    let id = client.receive().id;
    client.subscribe("other", 1);
    client.unsubscribe("other");
    (1..=2).for_each(|qos| client.publish(Message::new("other", "x").qos(qos)));
    client.send_step(Step::PubRec, id);
    client.expect_step(Step::PubRel, id);
    client.expect_nothing();
    client.send_step(Step::PubComp, id);
    assert_eq!(numbers(&client.take_exactly(1)), [1]);
}

/// [MQTT-4.9.0-1]
#[test]
fn resending_keeps_to_the_window_of_the_new_connection() {
    let broker = Broker::start();
    let mut client = broker.subscriber_as(&Connect::persistent("a"), "t", 1);
    broker.publish_all(numbered("t", 3));
    let sent = [(); 3].map(|()| client.receive());
    client.crash();
    let mut client = broker.connect(&Connect::persistent("a").with(ReceiveMaximum(1)));
    for message in sent {
        assert_eq!(client.receive().id, message.id);
        client.expect_nothing();
        client.acknowledge(&message);
    }
}

/// [MQTT-3.3.4-7] binds the client, and MQTT.js ignores it.
#[test]
fn a_client_that_exceeds_the_servers_receive_maximum_is_served() {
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
    publisher.publish(message);
}

/// Section 3.3.4 puts no MUST on the server here, and some clients ignore the limit.
#[test]
fn qos_1_publishes_that_wait_only_for_the_disk_may_exceed_the_receive_maximum() {
    let broker = Broker::with("limits.receive_maximum = 3");
    let mut subscriber = broker.subscriber_as(&Connect::persistent("a"), "t", 1);
    broker.publish_all(numbered("t", 100));
    assert_eq!(numbers(&subscriber.take_exactly(100)), up_to(100));
}
