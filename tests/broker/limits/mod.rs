//! The configured limits, and what happens when a queue is full. Here the limits are set low.

#[cfg(target_os = "linux")]
mod capped;
#[cfg(target_os = "linux")]
mod defaults;
#[cfg(target_os = "linux")]
mod heavy;
#[cfg(target_os = "linux")]
mod stalled;

use std::time::{Duration, Instant};

use crate::support::reason::*;
use crate::support::*;

/// Enough kilobyte messages to overflow any of the small limits set here.
const PLENTY: usize = 200;

fn kilobyte(topic: &str, number: usize) -> Message {
    Message::new(topic, format!("{number:01024}"))
}

/// Publishes until a message is refused, and returns how many were accepted.
#[track_caller]
fn fill(publisher: &mut Client, message: impl Fn(usize) -> Message) -> usize {
    let refused = |&number: &usize| publisher.try_publish(message(number)) == QUOTA_EXCEEDED;
    let accepted = (0..PLENTY).find(refused).expect("nothing was refused");
    assert!(accepted > 0, "nothing was accepted");
    accepted
}

/// [MQTT-3.2.2-15]
#[test]
fn a_packet_over_the_size_limit_is_refused_on_its_header_alone() {
    let largest = Message::new("t", [0; 1000]);
    let broker = Broker::with(&format!("limits.max_packet_size = {}", largest.encode(V5).len()));
    let mut client = broker.client();
    client.publish(largest);
    client.send(&Message::new("t", [0; 1001]).encode(V5)[..3]);
    assert_eq!(client.expect_disconnect(), PACKET_TOO_LARGE);
}

#[test]
fn the_size_limit_is_lower_until_connect_is_accepted() {
    let broker = Broker::with("limits = { max_connect_size = 200, connect_timeout = '1h' }");
    let large = Message::new("t", [0; 1000]);
    let mut refused = broker.open(V5);
    refused.send(&Connect::new("a").will(large.clone()).encode());
    while let Some(reply) = refused.read() {
        assert!(matches!(reply, Packet::ConnAck { reason: PACKET_TOO_LARGE, .. }), "{reply:?}");
    }

    let mut accepted = broker.open(V5);
    accepted.send(&[Connect::new("b").encode(), large.encode(V5)].concat());
    assert_eq!(accepted.expect_connack(), SUCCESS);
    assert_eq!(accepted.expect_step(Step::PubAck, large.id), NO_MATCHING_SUBSCRIBERS);
}

#[test]
fn a_connection_that_does_not_finish_connect_in_time_is_closed() {
    let broker = Broker::with("limits.connect_timeout = '1s'");
    let mut connected = broker.client();
    let opened = Instant::now();
    let (mut silent, mut unfinished) = (broker.open(V5), broker.open(V5));
    unfinished.send(&Connect::new("a").encode()[..5]);
    silent.expect_close();
    assert!(opened.elapsed() >= Duration::from_secs(1));
    unfinished.expect_close();
    connected.ping();
}

#[test]
fn topic_levels_are_limited_in_filters_and_in_names() {
    let broker = Broker::with("limits.max_topic_levels = 3");
    let mut client = broker.client();
    let reasons = client.subscribe_with(&[("a/b/c/d", 1), ("x/y/z", 1)], &[]);
    assert_eq!(reasons, [TOPIC_FILTER_INVALID, 1]);
    client.publish(Message::new("a/b/c", "x"));
    client.start_publish(Message::new("a/b/c/d", "x"));
    assert_eq!(client.expect_disconnect(), TOPIC_NAME_INVALID);
}

#[test]
fn subscriptions_are_limited_for_each_client() {
    let broker = Broker::with("limits.max_subscriptions = 2");
    for (version, refusal) in [(V5, QUOTA_EXCEEDED), (V311, UNSPECIFIED_ERROR)] {
        let mut client = broker.connect(&Connect::new(&format!("{version:?}")).version(version));
        let filters = [("a", 1), ("$share/g/b", 1), ("c", 1), ("a", 0)];
        assert_eq!(client.subscribe_with(&filters, &[]), [1, 1, refusal, 0]);
        client.unsubscribe("a");
        client.subscribe("c", 1);
    }
}

#[test]
fn a_connection_past_the_limit_is_refused_until_another_ends() {
    let broker = Broker::with("limits.max_connections = 2");
    let (leaves, mut stays) = (broker.client(), broker.client());
    assert_eq!(broker.refusal(&Connect::new("third")), QUOTA_EXCEEDED);
    stays.ping();
    leaves.disconnect();
    eventually("room", || Client::connect(broker.address(), &Connect::new("third")).ok()).ping();
}

#[test]
fn the_session_limit_refuses_only_new_stored_sessions() {
    let broker = Broker::with("limits.max_sessions = 1");
    broker.connect(&Connect::persistent("first")).disconnect();
    assert_eq!(broker.refusal(&Connect::persistent("second")), QUOTA_EXCEEDED);
    broker.client().ping();

    let first = broker.connect(&Connect::persistent("first"));
    assert!(first.session_present);
    first.disconnect_with(SUCCESS, vec![SessionExpiry(0)]);
    broker.connect(&Connect::persistent("second")).ping();
}

#[test]
fn a_full_retained_store_refuses_more_but_still_takes_deletions() {
    let broker = Broker::with("limits = { max_retained_size = '8KiB', hold_timeout = '1ms' }");
    let mut publisher = broker.client();
    let accepted =
        fill(&mut publisher, |number| kilobyte(&format!("t/{number}"), number).retained());
    let stored = broker.subscriber("t/+", 1).take_exactly(accepted);
    for topic in topics(&stored) {
        publisher.publish(Message::new(topic, "").retained());
    }
    publisher.publish(kilobyte("t/again", 0).retained());
}

#[test]
fn a_full_group_holds_a_publish_then_refuses_it_for_every_subscriber() {
    let broker = Broker::with("limits.hold_timeout = '100ms'\ngroup_defaults.max_backlog = '8KiB'");
    broker.subscriber_as(&Connect::persistent("member"), "$share/g/t", 1).disconnect();
    let mut plain = broker.subscriber("t", 1);
    let mut publisher = broker.client();
    let accepted = fill(&mut publisher, |number| kilobyte("t", number));

    // The second could be answered at once, but PUBACKs keep their order [MQTT-4.6.0-2].
    let sent = Instant::now();
    let held = publisher.start_publish(kilobyte("t", PLENTY));
    let behind = publisher.start_publish(Message::new("elsewhere", "x"));
    assert_eq!(publisher.expect_step(Step::PubAck, held), QUOTA_EXCEEDED);
    assert!(sent.elapsed() >= Duration::from_millis(100));
    assert_eq!(publisher.expect_step(Step::PubAck, behind), NO_MATCHING_SUBSCRIBERS);

    let mut member = broker.connect(&Connect::persistent("member"));
    assert_eq!(numbers(&member.take_exactly(accepted)), up_to(accepted));
    assert_eq!(numbers(&plain.take_exactly(accepted)), up_to(accepted));
    publisher.publish(kilobyte("t", 0));
}

#[test]
fn a_held_publisher_is_still_served_and_goes_on_when_there_is_room() {
    const COUNT: usize = 30;
    let broker = Broker::with("limits.hold_timeout = '1h'\ngroup_defaults.max_backlog = '8KiB'");
    // The publisher is the only worker too, so only its own acknowledgements can make room.
    let connect = Connect::new("a").with(ReceiveMaximum(1));
    let mut client = broker.subscriber_as(&connect, "$share/g/t", 1);
    for number in 0..COUNT {
        client.start_publish(kilobyte("t", number));
    }
    client.send(&frame(0xC0, &[]));

    let (mut jobs, mut accepted, mut pinged) = (Vec::new(), 0, false);
    while jobs.len() < COUNT || accepted < COUNT || !pinged {
        match client.read() {
            Some(Packet::Step { step: Step::PubAck, reason: SUCCESS, .. }) => accepted += 1,
            Some(Packet::PingResp) => pinged = true,
            Some(Packet::Publish(job)) => {
                client.acknowledge(&job);
                jobs.push(job);
            }
            other => panic!("unexpected {other:?}"),
        }
    }
    assert_eq!(numbers(&jobs), up_to(COUNT));
}

#[test]
fn an_overflowing_session_delivers_what_it_holds_and_ends_without_hurting_others() {
    let broker = Broker::with("sessions.max_backlog = '8KiB'");
    broker.subscriber_as(&Connect::persistent("abandoned"), "t", 1).disconnect();
    let mut healthy = broker.subscriber("t", 1);
    let mut publisher = broker.client();
    for number in 0..PLENTY {
        publisher.publish(kilobyte("t", number));
        assert_eq!(numbers(&healthy.take_exactly(1)), [number]);
    }

    let mut returned = broker.connect(&Connect::persistent("abandoned"));
    let mut held = Vec::new();
    let last = loop {
        match returned.read() {
            Some(Packet::Publish(message)) => {
                returned.acknowledge(&message);
                held.push(message);
            }
            other => break other,
        }
    };
    assert!(matches!(last, Some(Packet::Disconnect { reason: QUOTA_EXCEEDED, .. })), "{last:?}");
    assert!((1..PLENTY).contains(&held.len()), "{} messages were held", held.len());
    assert_eq!(numbers(&held), up_to(held.len()));
    returned.expect_close();
    assert!(!broker.connect(&Connect::persistent("abandoned")).session_present);
}

#[test]
fn the_log_names_each_queue_that_is_past_its_share_of_the_store() {
    let daemon = Daemon::serve("storage.max_size = '2MiB'\nlimits.hold_timeout = '10ms'");
    let leave = |connect: Connect, filter| {
        let mut client = Client::connect(daemon.address(), &connect).unwrap();
        client.subscribe(filter, 1);
        client.disconnect();
    };
    leave(Connect::persistent("forgotten-session"), "t");
    leave(Connect::persistent("member"), "$share/forgotten/t");
    leave(Connect::new("worker"), "$share/lingering/t");
    let mut publisher = daemon.client("publisher");
    while publisher.try_publish(Message::new("t", vec![0; 50_000])) == reason::SUCCESS {}
    for (text, name) in [
        ("the session has overflowed", "forgotten-session"),
        ("a group holds up its publishers", "$share/forgotten/t"),
        ("a lingering group stops collecting", "$share/lingering/t"),
    ] {
        daemon.logged(text);
        assert!(daemon.log().lines().any(|line| line.contains(text) && line.contains(name)));
    }
}
