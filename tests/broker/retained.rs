//! Retained messages.

use std::collections::HashMap;

use crate::support::*;

fn retain_many(broker: &Broker, count: usize, payload: &str) {
    let message = |number| Message::new(&format!("many/{number}"), payload).retained();
    broker.publish_all((0..count).map(message).collect());
}

/// [MQTT-3.3.1-5], [MQTT-3.3.1-8]
/// [MQTT3-3.1.2-7], [MQTT3-3.3.1-5], [MQTT3-3.3.1-6], [MQTT3-3.3.1-8], [MQTT3-3.3.1-12]
#[test]
fn a_new_subscriber_gets_the_last_retained_message_at_the_lower_qos() {
    in_both_standards(|broker, version| {
        let mut publisher = broker.client_in(version);
        publisher.publish(Message::new("t", "replaced").retained());
        publisher.publish(Message::new("t", "kept").retained());
        publisher.publish(Message::new("t", "not retained"));
        publisher.disconnect();
        for (version, qos) in VERSIONS.into_iter().zip(0..) {
            let mut client = broker.subscriber_as(&Connect::new("a").version(version), "t", qos);
            let message = &client.take_exactly(1)[0];
            assert_eq!((message.text(), message.retain, message.qos), ("kept", true, qos.min(1)));
        }
    });
}

/// [MQTT3-3.3.1-7]
#[test]
fn a_retained_message_at_qos_0_removes_the_old_one_and_is_kept_if_there_is_room() {
    let broker = Broker::with("limits.max_retained_size = '64KiB'");
    let mut publisher = broker.client_in(V311);
    publisher.publish(Message::new("t", "old").retained());
    let mut replace = |payload: &str| {
        publisher.publish(Message::new("t", payload).qos(0).retained());
        publisher.ping();
        broker.subscriber("t", 1)
    };
    assert_eq!(replace("new").take_exactly(1)[0].text(), "new");
    broker.publish(Message::new("fills", vec![0; 64 << 10]).retained());
    replace("larger than before").expect_nothing();
}

/// [MQTT-3.3.1-6], [MQTT-3.3.1-7]
/// [MQTT3-3.3.1-10], [MQTT3-3.3.1-11]
#[test]
fn an_empty_retained_message_is_delivered_and_deletes_the_stored_one() {
    in_both_standards(|broker, version| {
        let mut publisher = broker.client_in(version);
        publisher.publish(Message::new("t", "x").retained());
        let mut present = broker.subscriber_in(version, "t", 1);
        assert_eq!(present.take().text(), "x");
        publisher.publish(Message::new("t", "").retained());
        assert_eq!(present.take().text(), "");
        broker.subscriber_in(version, "t", 1).expect_nothing();
    });
}

/// [MQTT-3.3.1-9], [MQTT-3.3.1-10], [MQTT-3.3.1-11]
#[test]
fn retain_handling_decides_which_subscribes_get_retained_messages() {
    let broker = Broker::start();
    broker.publish(Message::new("t", "x").retained());
    for (handling, counts) in
        [(0, [1, 1]), (option::RETAINED_IF_NEW, [1, 0]), (option::NO_RETAINED, [0, 0])]
    {
        let mut client = broker.client();
        for count in counts {
            client.subscribe("t", 1 | handling);
            client.take_exactly(count);
        }
    }
}

/// [MQTT-3.3.1-12], [MQTT-3.3.1-13]
/// [MQTT3-3.3.1-9]
#[test]
fn a_live_message_keeps_its_retain_flag_only_on_request() {
    let broker = Broker::start();
    let mut plain = broker.subscriber("t", 1);
    let mut old = broker.subscriber_in(V311, "t", 1);
    let mut as_published = broker.subscriber("t", 1 | option::RETAIN_AS_PUBLISHED);
    broker.publish_all(vec![Message::new("t", "x").retained(), Message::new("t", "x")]);
    assert_eq!([plain.take().retain, plain.take().retain], [false, false]);
    assert_eq!([old.take().retain, old.take().retain], [false, false]);
    assert_eq!([as_published.take().retain, as_published.take().retain], [true, false]);
}

/// [MQTT-3.3.4-3]
#[test]
fn a_retained_message_carries_its_properties_and_the_subscription_identifier() {
    let broker = Broker::start();
    broker.publish(Message::new("t", "x").retained().with(ContentType("text/plain".into())));
    let mut client = broker.client();
    client.subscribe_with(&[("t", 1)], &[SubscriptionId(5)]);
    assert_eq!(
        sorted(client.take().properties),
        [ContentType("text/plain".into()), SubscriptionId(5)]
    );
}

#[test]
fn a_wildcard_streams_every_retained_message_without_stalling_others() {
    const COUNT: usize = 20_000;
    let broker = Broker::start();
    retain_many(&broker, COUNT, &"x".repeat(200));
    let mut bystander = broker.subscriber("other", 1);
    for qos in [0, 1] {
        let connect = Connect::new("").with(ReceiveMaximum(50));
        let mut reader = broker.subscriber_as(&connect, "many/#", qos);
        broker.publish(Message::new("other", "served"));
        assert_eq!(bystander.take().text(), "served");

        let messages = reader.take_exactly(COUNT);
        let mut distinct = sorted(topics(&messages));
        distinct.dedup();
        assert_eq!(distinct.len(), COUNT);
    }
}

#[test]
fn an_old_retained_value_never_follows_a_newer_live_one() {
    const COUNT: usize = 2_000;
    let broker = Broker::start();
    retain_many(&broker, COUNT, "old");
    // A window of one holds the stream at its start while every value is replaced.
    let mut reader = broker.subscriber_as(&Connect::new("a").with(ReceiveMaximum(1)), "many/#", 1);
    retain_many(&broker, COUNT, "new");

    let mut latest = HashMap::new();
    let mut live_messages = 0;
    let mut pending = Vec::new();
    while let Some(message) =
        if live_messages < COUNT { Some(reader.receive()) } else { pending.pop() }
    {
        reader.acknowledge(&message);
        live_messages += usize::from(!message.retain);
        latest.insert(message.topic, message.payload);
        if live_messages == COUNT {
            pending = reader.arrived();
        }
    }
    assert_eq!(latest.values().filter(|payload| *payload == b"new").count(), COUNT);
}
