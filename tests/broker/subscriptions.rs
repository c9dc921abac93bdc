//! Which messages a plain subscription gets.

use crate::support::*;

const TOPICS: [&str; 9] = ["a", "a/", "a/b", "a/b/c", "a//c", "/a", "A", "é/水", "$app/b"];

/// [MQTT-4.7.2-1]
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
    let broker = Broker::start();
    let early = cases.map(|(filter, _)| broker.subscriber(filter, 1));
    broker.publish_all(TOPICS.map(|topic| Message::new(topic, "x").retained()).into());
    for ((filter, expected), early) in cases.into_iter().zip(early) {
        for mut client in [early, broker.subscriber(filter, 1)] {
            let messages = client.take_exactly(expected.len());
            assert_eq!(sorted(topics(&messages)), sorted(expected.to_vec()), "{filter}");
        }
    }
}

/// [MQTT-3.9.3-1]
#[test]
fn suback_answers_each_filter_in_order() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut client = broker.connect(&Connect::new("a").version(version));
        assert_eq!(client.subscribe_with(&[("a", 2), ("b", 0), ("c", 1)], &[]), [2, 0, 1]);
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

/// [MQTT-3.10.4-1], [MQTT-3.10.4-2]
#[test]
fn unsubscribe_removes_only_the_very_same_filter() {
    let broker = Broker::start();
    let mut client = broker.subscriber("a/+", 1);
    let mut publisher = broker.client();
    assert_eq!(client.unsubscribe("a/b"), reason::NO_SUBSCRIPTION_EXISTED);
    publisher.publish(Message::new("a/b", "before"));
    assert_eq!(client.unsubscribe("a/+"), reason::SUCCESS);
    publisher.publish(Message::new("a/b", "after"));
    assert_eq!(client.take_exactly(1)[0].text(), "before");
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
#[test]
fn overlapping_subscriptions_give_one_copy_with_every_identifier_at_the_highest_qos() {
    let broker = Broker::start();
    let mut client = broker.client();
    let identifiers = [1, 200, 268_435_455].map(SubscriptionId);
    for (filter, identifier) in [("a/b", 0), ("a/+", 2), ("#", 1)].into_iter().zip(&identifiers) {
        client.subscribe_with(&[filter], std::slice::from_ref(identifier));
    }
    broker.publish(Message::new("a/b", "x").qos(2));
    let message = client.take_exactly(1).remove(0);
    assert_eq!(message.qos, 2);
    assert_eq!(sorted(message.properties), identifiers);
}
