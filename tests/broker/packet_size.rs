//! A client's Maximum Packet Size. The test client fails on any packet that is over it.

use crate::support::*;

/// Room for a CONNACK, but not for any reason string.
const SMALL: u32 = 20;

fn taking(size: u32) -> Connect {
    Connect::new("small").with(MaximumPacketSize(size))
}

/// [MQTT-3.1.2-24], [MQTT-3.1.2-25]
#[test]
fn a_message_too_large_for_a_client_is_skipped_for_that_client_alone() {
    let broker = Broker::start();
    let fits = Message::new("t", [b'x'; 100]);
    let connect = taking(fits.encode(V5).len() as u32).with(ReceiveMaximum(1));
    let mut small = broker.subscriber_as(&connect, "t", 1);
    let mut large = broker.subscriber("t", 1);
    broker.publish_all(vec![Message::new("t", [b'x'; 101]), fits]);
    assert_eq!(small.take_exactly(1)[0].payload.len(), 100);
    assert_eq!(large.take_exactly(2)[0].payload.len(), 101);
}

/// [MQTT-3.1.2-24]
#[test]
fn the_properties_that_the_server_adds_count_towards_the_size() {
    const LIMIT: u32 = 131;
    let broker = Broker::start();
    for (filter, qos) in [("t", 0), ("t", 1), ("$share/g/t", 0), ("$share/h/t", 1)] {
        let mut client = broker.connect(&taking(LIMIT).with(TopicAliasMaximum(1)));
        client.subscribe_with(&[(filter, qos)], &[SubscriptionId(300)]);
        let sized = |size| Message::new("t", vec![0; size]).with(MessageExpiry(600));
        let fits = |&size: &usize| {
            sized(size).qos(qos).with(SubscriptionId(300)).encode(V5).len() <= LIMIT as usize
        };
        broker.publish_all((80..140).map(sized).collect());
        let expected = Vec::from_iter((80..140).filter(fits));
        let sizes = client.take_exactly(expected.len()).into_iter().map(|it| it.payload.len());
        assert_eq!(Vec::from_iter(sizes), expected, "{filter} at QoS {qos}");
    }
}

/// [MQTT-3.2.2-19], [MQTT-3.4.2-2], [MQTT-3.5.2-2], [MQTT-3.9.2-1]
#[test]
fn a_refusal_comes_without_an_explanation_that_does_not_fit() {
    let broker = Broker::with("limits.max_topic_levels = 2\nauth.on_denied = 'disconnect'");
    let forbidden = Message::new("$SYS/t", "x");
    assert_eq!(broker.refusal(&taking(SMALL).will(forbidden.clone())), reason::NOT_AUTHORIZED);
    let mut client = broker.connect(&taking(SMALL));
    for qos in [1, 2] {
        assert_eq!(client.try_publish(forbidden.clone().qos(qos)), reason::NOT_AUTHORIZED);
    }
    assert_eq!(client.subscribe_with(&[("a/b/c", 0)], &[]), [reason::TOPIC_FILTER_INVALID]);
}

/// [MQTT-3.14.2-3]
#[test]
fn disconnect_explains_itself_if_the_explanation_fits() {
    let broker = Broker::start();
    for (packet_size, explained) in [(1000, true), (SMALL, false)] {
        let mut client = broker.connect(&taking(packet_size));
        client.send(&V5.subscribe(1, &[("$share/g/t", option::NO_LOCAL)], &[]));
        let Packet::Disconnect { properties, .. } = client.reply() else { panic!("no DISCONNECT") };
        assert_eq!(find!(properties, ReasonString).is_some(), explained, "{properties:?}");
    }
}

/// [MQTT-3.1.2-24]
#[test]
fn a_list_of_filters_whose_answer_would_not_fit_ends_the_connection_and_changes_nothing() {
    // Beside its reason codes, the answer has five bytes.
    const MOST: usize = SMALL as usize - 5;
    let broker = Broker::start();
    let connect = Connect::persistent("a").with(MaximumPacketSize(SMALL));
    let mut client = broker.connect(&connect);
    client.send(&V5.unsubscribe_all(1, &["kept"; MOST]));
    assert!(matches!(client.reply(), Packet::UnsubAck { .. }));
    assert_eq!(client.subscribe_with(&[("kept", 1); MOST], &[]), [1; MOST]);
    for request in
        [V5.subscribe(1, &[("new", 1); MOST + 1], &[]), V5.unsubscribe_all(1, &["kept"; MOST + 1])]
    {
        client.send(&request);
        assert_eq!(client.expect_disconnect(), reason::PACKET_TOO_LARGE);
        client = broker.connect(&connect);
    }
    broker.publish_all(vec![Message::new("new", "x"), Message::new("kept", "x")]);
    assert_eq!(topics(&client.take_exactly(1)), ["kept"]);
}

/// [MQTT-3.1.2-24]
#[test]
fn a_client_that_its_connack_would_not_fit_is_refused_and_displaces_nobody() {
    let broker = Broker::with("limits = { max_keep_alive = '1h', max_session_expiry = '1m' }");
    for connect in [Connect::new("a").keep_alive(60), Connect::persistent("a"), Connect::new("")] {
        let mut owner = broker.connect(&connect);
        let size = frame(0x20, &[vec![0, 0], owner.granted.bytes()].concat()).len() as u32;
        let taking = |size| connect.clone().with(MaximumPacketSize(size));
        assert_eq!(broker.refusal(&taking(size - 1)), reason::PACKET_TOO_LARGE);
        owner.ping();
        broker.connect(&taking(size)).ping();
    }
}

/// [MQTT-3.1.2-24]
#[test]
fn a_client_that_takes_no_refusal_is_closed_without_one() {
    let broker = Broker::start();
    let mut client = broker.open(V5);
    client.send(&taking(4).will(Message::new("$SYS/t", "x")).encode());
    client.expect_close();
}
