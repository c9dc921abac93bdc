//! MQTT 5 properties: forwarded ones, expiry, topic aliases and reason strings.

use std::time::{Duration, Instant};

use crate::support::*;

/// [MQTT-3.3.2-4], [MQTT-3.3.2-15], [MQTT-3.3.2-16], [MQTT-3.3.2-20]
#[test]
fn a_request_carries_all_that_its_response_needs() {
    let broker = Broker::start();
    let mut responder = broker.subscriber("requests", 1);
    let mut requester = broker.subscriber("responses/7", 1);
    let correlation = CorrelationData(vec![0, 0xFF]);
    let properties = vec![
        PayloadFormat(1),
        ContentType("text/plain".into()),
        ResponseTopic("responses/7".into()),
        correlation.clone(),
    ];
    requester.publish(Message { properties: properties.clone(), ..Message::new("requests", "?") });

    let request = responder.take();
    let response_topic = find!(request.properties, ResponseTopic).unwrap();
    assert_eq!(sorted(request.properties), properties);
    responder.publish(Message::new(&response_topic, "!").with(correlation.clone()));
    assert_eq!(requester.take().properties, [correlation]);
}

/// [MQTT-3.3.2-17], [MQTT-3.3.2-18]
#[test]
fn user_properties_keep_their_order_and_their_repeats() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 1);
    let properties = [("z", "1"), ("a", "é"), ("z", ""), ("z", "1")]
        .map(|(name, value)| UserProperty((name.into(), value.into())));
    broker.publish(Message { properties: properties.to_vec(), ..Message::new("t", "x") });
    assert_eq!(subscriber.take().properties, properties);
}

/// [MQTT-3.3.2-5], [MQTT-3.3.2-6]
#[test]
fn message_expiry_counts_down_wherever_a_message_waits() {
    let broker = Broker::start();
    broker.subscriber_as(&Connect::persistent("plain"), "#", 1).disconnect();
    broker.subscriber_as(&Connect::persistent("member"), "$share/g/#", 1).disconnect();
    let published = Instant::now();
    broker.publish(Message::new("brief", "x").retained().with(MessageExpiry(1)));
    broker.publish(Message::new("lasting", "x").retained().with(MessageExpiry(100)));
    std::thread::sleep(Duration::from_millis(2100));

    for mut client in [
        broker.connect(&Connect::persistent("plain")),
        broker.connect(&Connect::persistent("member")),
        broker.subscriber("#", 1),
    ] {
        let message = &client.take_exactly(1)[0];
        assert_eq!(message.topic, "lasting");
        let waited = 100 - find!(message.properties, MessageExpiry).unwrap();
        let at_most = published.elapsed().as_secs() + 1;
        assert!((2..=at_most).contains(&waited.into()), "counted down by {waited} s");
    }
}

/// [MQTT-3.3.2-12], [MQTT-3.1.2-27]
#[test]
fn a_client_may_set_use_and_move_a_topic_alias() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("#", 1);
    let mut publisher = broker.client();
    for (sent, expected) in [("a", "a"), ("", "a"), ("b", "b"), ("", "b")] {
        publisher.publish(Message::new(sent, "x").with(TopicAlias(1)));
        let message = subscriber.take();
        assert_eq!((message.topic.as_str(), message.properties), (expected, Vec::new()));
    }
}

/// [MQTT-3.2.2-17], [MQTT-3.2.2-18], [MQTT-3.3.2-8], [MQTT-3.3.2-9], [MQTT-3.3.2-12]
#[test]
fn every_topic_alias_in_range_works_and_any_other_ends_the_connection() {
    for (maximum, bad_alias) in [(4, 0), (4, 5), (0, 1)] {
        let broker = Broker::with(&format!("limits.topic_alias_maximum = {maximum}"));
        let mut client = broker.client();
        (1..=maximum)
            .for_each(|alias| client.publish(Message::new("t", "x").with(TopicAlias(alias))));
        client.start_publish(Message::new("t", "x").with(TopicAlias(bad_alias)));
        assert_eq!(client.expect_disconnect(), reason::TOPIC_ALIAS_INVALID, "alias {bad_alias}");
    }
}

/// [MQTT-3.1.2-26], [MQTT-3.3.2-11]
#[test]
fn the_first_topics_sent_to_a_client_get_its_aliases() {
    let broker = Broker::start();
    let mut client = broker.subscriber_as(&Connect::new("a").with(TopicAliasMaximum(2)), "#", 1);
    for (topic, on_the_wire, alias) in [
        ("first", "first", Some(1)),
        ("second", "second", Some(2)),
        ("third", "third", None),
        ("first", "", Some(1)),
        ("second", "", Some(2)),
        ("third", "third", None),
    ] {
        broker.publish(Message::new(topic, "x"));
        let message = client.take();
        assert_eq!((&*message.topic, find!(message.properties, TopicAlias)), (on_the_wire, alias));
    }
}

/// [MQTT-3.3.2-7]
#[test]
fn topic_aliases_do_not_outlive_their_connection() {
    let broker = Broker::start();
    let connect = Connect::persistent("a").with(TopicAliasMaximum(1));
    let mut client = broker.subscriber_as(&connect, "topic", 1);
    client.publish(Message::new("topic", "sets both aliases").with(TopicAlias(1)));
    client.take();
    client.publish(Message::new("", "uses both aliases").with(TopicAlias(1)));
    client.receive();
    client.crash();

    let mut client = broker.connect(&connect);
    assert_eq!(client.take().topic, "topic");
    client.start_publish(Message::new("", "x").with(TopicAlias(1)));
    let reason = client.expect_disconnect();
    assert!(matches!(reason, reason::PROTOCOL_ERROR | reason::TOPIC_ALIAS_INVALID), "{reason:#x}");
}

/// [MQTT-3.1.2-29]
#[test]
fn a_refused_publish_is_explained_only_to_a_client_that_allows_it() {
    let broker = Broker::with("limits = { max_retained_size = 1, hold_timeout = '1ms' }");
    for allowed in [1, 0] {
        let mut client = broker.connect(&Connect::new("").with(RequestProblemInformation(allowed)));
        let refusal = (0..10).find_map(|number| {
            client.start_publish(Message::new(&format!("t/{number}"), "large").retained());
            match client.reply() {
                Packet::Step { reason: reason::QUOTA_EXCEEDED, properties, .. } => Some(properties),
                _ => None,
            }
        });
        let properties = refusal.expect("nothing was refused");
        assert_eq!(find!(properties, ReasonString).is_some(), allowed == 1, "{properties:?}");
    }
}
