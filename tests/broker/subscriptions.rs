//! Which messages a plain subscription gets.

use crate::support::*;

const TOPICS: [&str; 9] = ["a", "a/", "a/b", "a/b/c", "a//c", "/a", "A", "é/水", "$app/b"];

/// [MQTT-3.3.2-3], [MQTT-4.7.2-1]
/// [MQTT3-3.3.2-3], [MQTT3-4.7.2-1]
#[test]
fn filters_match_the_same_topics_live_and_retained() {
    let cases: [(&str, &[&str]); 10] = [
        ("a", &["a"]),
        ("+", &["a", "A"]),
        ("a/+", &["a/", "a/b"]),
        ("a/#", &["a", "a/", "a/b", "a/b/c", "a//c"]),
        ("a/+/c", &["a/b/c", "a//c"]),
        ("+/+", &["a/", "a/b", "/a", "é/水"]),
        ("+/b/#", &["a/b", "a/b/c"]),
        ("é/+", &["é/水"]),
        ("#", &TOPICS[..8]),
        ("$app/#", &["$app/b"]),
    ];
    in_both_standards(|broker, version| {
        let early = cases.map(|(filter, _)| broker.subscriber_in(version, filter, 1));
        broker.publish_all(TOPICS.map(|topic| Message::new(topic, "x").retained()).into());
        for ((filter, expected), early) in cases.into_iter().zip(early) {
            for mut client in [early, broker.subscriber_in(version, filter, 1)] {
                let messages = client.take_exactly(expected.len());
                assert_eq!(sorted(topics(&messages)), sorted(expected.to_vec()), "{filter}");
            }
        }
    });
}

/// [MQTT-1.5.4-3], [MQTT-4.7.3-3], [MQTT-4.7.3-4]
/// [MQTT3-1.5.3-3], [MQTT3-4.7.3-3], [MQTT3-4.7.3-4]
#[test]
fn topics_that_only_look_alike_stay_apart() {
    let longest = "a".repeat(65_535);
    let names = ["a", "A", " a", "a ", "a/", "\u{FEFF}a", "\u{E9}", "e\u{301}", "%61", &longest];
    in_both_standards(|broker, version| {
        let clients = names.map(|name| broker.subscriber_in(version, name, 1));
        broker.client_in(version).publish_all(names.map(|name| Message::new(name, "x")).into());
        for (name, mut client) in names.into_iter().zip(clients) {
            assert!(topics(&client.take_exactly(1)) == [name], "{name:.9}");
        }
    });
}

/// [MQTT-3.8.4-5], [MQTT-3.8.4-6], [MQTT-3.8.4-7], [MQTT-3.9.3-1]
/// [MQTT3-3.8.4-4], [MQTT3-3.8.4-5], [MQTT3-3.9.3-1]
#[test]
fn each_filter_of_a_subscribe_is_served_and_answered_in_order() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut client = broker.connect(&Connect::new("a").version(version));
        let filters = [("a", 2), ("$share/$bridge/t", 1), ("b", 0), ("a", 1)];
        let refusal = if version == V5 { reason::NOT_AUTHORIZED } else { 0x80 };
        assert_eq!(client.subscribe_with(&filters, &[]), [2, refusal, 0, 1]);
        for (topic, granted) in [("a", 1), ("b", 0)] {
            broker.publish(Message::new(topic, "x").qos(2));
            assert_eq!(client.take_exactly(1)[0].qos, granted);
        }
    }
}

/// [MQTT-3.8.4-3]
#[test]
fn subscribing_again_replaces_the_subscription() {
    let broker = Broker::start();
    let mut client = broker.client();
    let mut publisher = broker.client();
    for (qos, properties) in [(2, vec![SubscriptionId(1)]), (0, Vec::new())] {
        client.subscribe_with(&[("t", qos)], &properties);
        publisher.publish(Message::new("t", "x").qos(2));
        let message = &client.take_exactly(1)[0];
        assert_eq!((message.qos, &message.properties), (qos, &properties));
    }
}

/// [MQTT-3.8.4-4]
/// [MQTT3-3.8.4-3]
#[test]
fn subscribing_again_brings_the_retained_message_again_and_loses_nothing() {
    const COUNT: usize = 2000;
    in_both_standards(|broker, version| {
        broker.publish(Message::new("t", "stored").retained());
        let mut client = broker.subscriber_in(version, "t", 1);
        assert_eq!(client.take().qos, 1);
        client.subscribe("t", 0);
        let again = client.take();
        assert_eq!((again.text(), again.qos), ("stored", 0));

        let mut publisher = broker.client();
        let mut live = Vec::new();
        for batch in numbered("t", COUNT).chunks(100) {
            // Not waiting for the PUBACKs lets these race with the SUBSCRIBE.
            publisher.send(&Vec::from_iter(batch.iter().flat_map(|it| it.encode(V5))));
            client.subscribe("t", 0);
        }
        while live.len() < COUNT {
            live.extend(Some(client.take()).filter(|message| !message.retain));
        }
        assert_eq!(numbers(&live), up_to(COUNT));
    });
}

/// [MQTT-2.2.1-6], [MQTT-3.10.4-1], [MQTT-3.10.4-2], [MQTT-3.10.4-4], [MQTT-3.10.4-5]
/// [MQTT3-2.3.1-7], [MQTT3-3.10.4-1], [MQTT3-3.10.4-2], [MQTT3-3.10.4-4], [MQTT3-3.10.4-5]
#[test]
fn unsubscribe_removes_only_the_very_same_filter() {
    in_both_standards(|broker, version| {
        let mut client = broker.subscriber_in(version, "a/+", 1);
        for other in ["a/b", "a/#", "A/+"] {
            client.unsubscribe(other);
        }
        broker.publish(Message::new("a/b", "before"));
        assert_eq!(client.unsubscribe("a/+"), reason::SUCCESS);
        broker.publish(Message::new("a/b", "after"));
        assert_eq!(client.take_exactly(1)[0].text(), "before");
    });
}

/// [MQTT-3.10.4-6], [MQTT-3.11.3-1]
/// [MQTT3-3.10.4-6]
#[test]
fn each_filter_of_an_unsubscribe_is_served_and_answered_in_order() {
    use reason::{NO_SUBSCRIPTION_EXISTED as ABSENT, SUCCESS};
    in_both_standards(|broker, version| {
        let mut client = broker.client_in(version);
        client.subscribe_with(&[("a", 1), ("b", 1), ("c", 1)], &[]);
        client.send(&version.unsubscribe_all(9, &["x", "a", "a", "c"]));
        let reasons = if version == V5 { vec![ABSENT, SUCCESS, ABSENT, SUCCESS] } else { vec![] };
        assert_eq!(client.reply(), Packet::UnsubAck { id: 9, reasons });
        broker.publish_all(["a", "b", "c"].map(|topic| Message::new(topic, "x")).into());
        assert_eq!(topics(&client.take_exactly(1)), ["b"]);
    });
}

/// [MQTT-3.10.4-3]
/// [MQTT3-3.10.4-3]
#[test]
fn a_delivery_that_has_begun_outlasts_its_subscription() {
    in_both_standards(|broker, version| {
        for (filter, qos) in [("t", 1), ("t", 2), ("$share/g/t", 2)] {
            let connect = Connect::persistent("a").version(version);
            let mut client = broker.subscriber_as(&connect, filter, qos);
            broker.publish(Message::new("t", "x").qos(qos));
            let begun = Message { duplicate: true, ..client.receive() };
            client.unsubscribe(filter);
            assert_eq!(broker.connect(&connect).take_exactly(1), [begun], "{filter}");
        }
    });
}

/// [MQTT-3.8.3-3]
#[test]
fn no_local_withholds_only_the_clients_own_messages() {
    let broker = Broker::start();
    let mut client = broker.subscriber("chat", 1 | option::NO_LOCAL);
    let mut other = broker.subscriber("chat", 1);
    client.publish(Message::new("chat", "mine"));
    other.publish(Message::new("chat", "theirs"));
    assert_eq!(client.take_exactly(1)[0].text(), "theirs");
    assert_eq!(other.take_exactly(2)[0].text(), "mine");
}

/// [MQTT-3.3.4-2], [MQTT-3.3.4-4]
/// [MQTT3-3.3.5-1]
#[test]
fn overlapping_subscriptions_give_one_copy_for_each_identifier_at_its_highest_qos() {
    in_both_standards(|broker, version| {
        let mut client = broker.client_in(version);
        let [one, other] = [1, 268_435_455].map(|id| vec![SubscriptionId(id)]);
        for (filter, identifier) in [(("a/b", 0), &one), (("a/+", 2), &one), (("#", 1), &other)] {
            client.subscribe_with(&[filter], identifier);
        }
        broker.publish(Message::new("a/b", "x").qos(2));
        let expected = if version == V5 { vec![(1, other), (2, one)] } else { vec![(2, vec![])] };
        let copies = client.take_exactly(expected.len()).into_iter();
        assert_eq!(sorted(Vec::from_iter(copies.map(|it| (it.qos, it.properties)))), expected);
    });
}
