//! What outlives a connection, and for how long.

use std::time::{Duration, Instant};

use crate::support::*;

/// [MQTT-3.1.2-5], [MQTT-3.1.2-6], [MQTT-3.1.2-23], [MQTT-3.2.2-3], [MQTT-4.5.0-1]
/// [MQTT3-3.1.2-4], [MQTT3-3.1.2-5], [MQTT3-3.2.2-2], [MQTT3-3.2.2-3], [MQTT3-4.1.0-1],
/// [MQTT3-4.5.0-1]
#[test]
fn a_resumed_session_has_its_subscriptions_and_what_it_missed() {
    for version in VERSIONS {
        let broker = Broker::start();
        let connect = Connect::persistent("a").version(version);
        let client = broker.subscriber_as(&connect, "t", 1);
        assert!(!client.session_present);
        client.disconnect();
        broker.publish_all(numbered("t", 50));

        let mut client = broker.connect(&connect);
        // MQTT 3.1 has no Session Present flag.
        assert_eq!(client.session_present, version != V31);
        assert_eq!(numbers(&client.take_exactly(50)), up_to(50));
        broker.publish(Message::new("t", "live"));
        assert_eq!(client.take().text(), "live");
    }
}

/// [MQTT-3.1.2-4], [MQTT-3.1.4-4], [MQTT-3.2.2-2]
/// [MQTT3-3.1.2-6], [MQTT3-3.1.4-3], [MQTT3-3.2.2-1]
#[test]
fn clean_start_discards_the_old_session() {
    in_both_standards(|broker, version| {
        broker.subscriber_as(&Connect::persistent("a").version(version), "t", 1).disconnect();
        broker.publish(Message::new("t", "missed"));
        let mut client = broker.connect(&Connect::new("a").version(version));
        broker.publish(Message::new("t", "live"));
        assert!(!client.session_present);
        client.expect_nothing();
    });
}

/// [MQTT3-3.1.2-6]
#[test]
fn a_session_without_an_expiry_ends_with_its_connection() {
    let broker = Broker::start();
    for version in [V311, V5] {
        let id = format!("{version:?}");
        broker.subscriber_as(&Connect::new(&id).version(version), "t", 1).crash();
        assert!(!broker.connect(&Connect::persistent(&id).version(version)).session_present);
    }
}

/// [MQTT-3.3.1-1], [MQTT-4.3.2-3], [MQTT-4.3.3-3], [MQTT-4.4.0-1], [MQTT-4.6.0-1]
/// [MQTT3-3.3.1-1], [MQTT3-4.3.2-1], [MQTT3-4.3.3-1], [MQTT3-4.4.0-1], [MQTT3-4.6.0-1]
#[test]
fn unacknowledged_messages_are_resent_in_order_as_duplicates_with_their_ids() {
    for (version, qos) in [(V311, 1), (V311, 2), (V5, 1), (V5, 2)] {
        let broker = Broker::start();
        let connect = Connect::persistent("a").version(version);
        let mut client = broker.subscriber_as(&connect, "t", qos);
        numbered("t", 3).into_iter().for_each(|message| broker.publish(message.qos(qos)));
        client.take();
        let unanswered = [client.receive(), client.receive()];
        client.ping();
        client.crash();

        let expected = unanswered.map(|message| Message { duplicate: true, ..message });
        assert_eq!(broker.connect(&connect).take_exactly(2), expected);
    }
}

/// [MQTT-4.3.3-5], [MQTT-4.3.3-6], [MQTT-4.4.0-1]
/// [MQTT3-4.3.3-1], [MQTT3-4.4.0-1]
#[test]
fn a_received_qos_2_message_resumes_at_pubrel() {
    in_both_standards(|broker, version| {
        let connect = Connect::persistent("a").version(version);
        let mut client = broker.subscriber_as(&connect, "t", 2);
        broker.publish(Message::new("t", "x").qos(2));
        let id = client.receive().id;
        client.send_step(Step::PubRec, id);
        client.expect_step(Step::PubRel, id);
        client.crash();

        let mut client = broker.connect(&connect);
        client.expect_step(Step::PubRel, id);
        client.send_step(Step::PubComp, id);
        client.expect_nothing();
        broker.connect(&connect).expect_nothing();
    });
}

/// [MQTT-4.3.3-10]
#[test]
fn a_qos_2_publish_repeated_after_a_reconnect_is_delivered_once() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 2);
    let message = Message::new("t", "x").qos(2);
    let mut publisher = broker.connect(&Connect::persistent("a"));
    publisher.send(&message.encode(V5));
    publisher.expect_step(Step::PubRec, message.id);
    publisher.crash();

    let mut publisher = broker.connect(&Connect::persistent("a"));
    publisher.send(&Message { duplicate: true, ..message.clone() }.encode(V5));
    publisher.expect_step(Step::PubRec, message.id);
    publisher.send_step(Step::PubRel, message.id);
    assert_eq!(publisher.expect_step(Step::PubComp, message.id), reason::SUCCESS);
    assert_eq!(subscriber.take_exactly(1)[0].text(), "x");
}

#[test]
fn a_takeover_inherits_the_messages_in_flight() {
    let broker = Broker::start();
    let mut first = broker.subscriber_as(&Connect::persistent("a"), "t", 1);
    broker.publish(Message::new("t", "x"));
    let message = first.receive();
    let mut second = broker.connect(&Connect::persistent("a"));
    assert!(second.session_present);
    assert_eq!(second.take_exactly(1), [Message { duplicate: true, ..message }]);
}

/// [MQTT-4.1.0-2]
#[test]
fn a_session_ends_when_its_expiry_has_passed_and_no_sooner() {
    let broker = Broker::start();
    let client = broker.subscriber_as(&Connect::new("a").with(SessionExpiry(1)), "t", 0);
    let mut probe = broker.client();
    let left = Instant::now();
    client.disconnect();
    eventually("the subscription to end", || {
        (probe.try_publish(Message::new("t", "x")) == reason::NO_MATCHING_SUBSCRIBERS).then_some(())
    });
    assert!(left.elapsed() >= Duration::from_secs(1));
    assert!(!broker.connect(&Connect::persistent("a")).session_present);
}

/// [MQTT-4.1.0-1]
/// [MQTT3-4.1.0-2]
#[test]
fn a_session_does_not_expire_while_it_has_a_connection() {
    let broker = Broker::with("limits.max_session_expiry = '1s'");
    let mut clients = [V311, V5].map(|version| {
        let connect = Connect::persistent(&format!("{version:?}")).version(version);
        broker.connect(&connect).disconnect();
        broker.subscriber_as(&connect, "t", 1)
    });
    // This session leaves after the others did, so its end shows that their time has passed.
    let will = Message::new("t", "a second later").with(WillDelay(3600));
    broker.connect(&Connect::persistent("clock").will(will)).crash();
    clients.iter_mut().for_each(|client| assert_eq!(client.take().text(), "a second later"));
}

#[test]
fn disconnect_may_change_the_session_expiry() {
    let broker = Broker::start();
    let connect = Connect::persistent("a");
    broker.connect(&connect).disconnect_with(reason::SUCCESS, vec![SessionExpiry(60)]);
    let client = broker.connect(&connect);
    assert!(client.session_present);
    client.disconnect_with(reason::SUCCESS, vec![SessionExpiry(0)]);
    assert!(!broker.connect(&connect).session_present);
}

/// Section 3.14.2.2.2
#[test]
fn disconnect_may_not_give_an_expiry_to_a_session_that_had_none() {
    let broker = Broker::start();
    let mut client = broker.connect(&Connect::new("a"));
    client.send(&frame(0xE0, &[vec![reason::SUCCESS], vec![SessionExpiry(60)].bytes()].concat()));
    assert_eq!(client.expect_disconnect(), reason::PROTOCOL_ERROR);
    assert!(!broker.connect(&Connect::persistent("a")).session_present);
}

#[test]
fn a_client_is_told_when_its_session_expiry_is_shortened() {
    let broker = Broker::with("limits.max_session_expiry = '1m'");
    assert_eq!(find!(broker.connect(&Connect::persistent("a")).granted, SessionExpiry), Some(60));
}
