//! Malformed and forbidden packets end their own connection and nothing else.

use crate::support::reason::*;
use crate::support::*;

/// For faults that the standard forbids without saying which of the two they are.
const EITHER: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR];
const BAD_TOPIC: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR, TOPIC_NAME_INVALID];
const BAD_FILTER: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR, TOPIC_FILTER_INVALID];

/// What is wrong, the packet, and the reason codes that fit.
type Case = (&'static str, Vec<u8>, &'static [u8]);

fn faults_in_every_version(version: Version) -> Vec<Case> {
    let publish = |message: Message| message.encode(version);
    let valid = || Message::new("t", "x");
    vec![
        ("packet type 0", frame(0x00, &[]), EITHER),
        ("a five-byte length", vec![0x30, 0xFF, 0xFF, 0xFF, 0xFF, 0x01], &[MALFORMED_PACKET]),
        ("flags on PINGREQ [MQTT-2.1.3-1]", frame(0xC1, &[]), &[MALFORMED_PACKET]),
        ("no flags on PUBREL [MQTT-3.6.1-1]", frame(0x60, &[0, 1]), &[MALFORMED_PACKET]),
        ("a body in PINGREQ", frame(0xC0, &[0]), EITHER),
        ("a server's packet", frame(0xD0, &[]), EITHER),
        (
            "CONNECT twice [MQTT-3.1.0-2]",
            Connect::new("b").version(version).encode(),
            &[PROTOCOL_ERROR],
        ),
        ("QoS 3 [MQTT-3.3.1-4]", publish(valid().qos(3)), &[MALFORMED_PACKET]),
        (
            "DUP at QoS 0 [MQTT-3.3.1-2]",
            publish(Message { duplicate: true, ..valid().qos(0) }),
            EITHER,
        ),
        ("packet id 0 [MQTT-2.2.1-3]", publish(Message { id: 0, ..valid() }), EITHER),
        ("a topic past the packet's end", frame(0x30, b"\0\x09t"), &[MALFORMED_PACKET]),
        ("bad UTF-8 [MQTT-1.5.4-1]", frame(0x30, b"\0\x03\xED\xA0\x80\0"), &[MALFORMED_PACKET]),
        ("U+0000 [MQTT-1.5.4-2]", publish(Message::new("a\0", "x")), &[MALFORMED_PACKET]),
        ("+ in a topic [MQTT-3.3.2-2]", publish(Message::new("a/+", "x")), BAD_TOPIC),
        ("# in a topic [MQTT-3.3.2-2]", publish(Message::new("a/#", "x")), BAD_TOPIC),
        ("an empty topic [MQTT-4.7.3-1]", publish(Message::new("", "x")), BAD_TOPIC),
        ("no filter [MQTT-3.8.3-2]", version.subscribe(1, &[], &[]), EITHER),
        ("a subscription at QoS 3", version.subscribe(1, &[("t", 3)], &[]), EITHER),
        (
            "reserved options [MQTT-3.8.3-5]",
            version.subscribe(1, &[("t", 0x40)], &[]),
            &[MALFORMED_PACKET],
        ),
    ]
}

fn faults_in_mqtt_5() -> Vec<Case> {
    let publish = |properties| Message { properties, ..Message::new("t", "x") }.encode(V5);
    vec![
        ("an unknown property", frame(0x30, b"\0\x01t\x02\x7F\0"), &[MALFORMED_PACKET]),
        ("properties past the packet's end", frame(0x30, b"\0\x01t\x09"), &[MALFORMED_PACKET]),
        ("another packet's property", publish(vec![SessionExpiry(1)]), EITHER),
        ("a repeated property", publish(vec![MessageExpiry(9); 2]), &[PROTOCOL_ERROR]),
        ("a client's identifier [MQTT-3.3.4-6]", publish(vec![SubscriptionId(1)]), EITHER),
        (
            "a wildcard response [MQTT-3.3.2-14]",
            publish(vec![ResponseTopic("#".into())]),
            BAD_TOPIC,
        ),
        ("identifier 0", V5.subscribe(1, &[("t", 0)], &[SubscriptionId(0)]), &[PROTOCOL_ERROR]),
        ("retain handling 3", V5.subscribe(1, &[("t", 0x30)], &[]), &[PROTOCOL_ERROR]),
        ("AUTH with no method [MQTT-4.12.0-7]", frame(0xF0, &[]), &[PROTOCOL_ERROR]),
    ]
}

fn assert_each_ends_only_its_connection(version: Version, cases: Vec<Case>) {
    let broker = Broker::start();
    let mut bystander = broker.subscriber("#", 1);
    for (fault, packet, reasons) in cases {
        println!("{version:?}: {fault}");
        let mut client = broker.connect(&Connect::new("a").version(version));
        client.send(&[packet, Message::new("t", "must be ignored").encode(version)].concat());
        if version == V5 {
            let reason = client.expect_disconnect();
            assert!(reasons.contains(&reason), "{fault} got {reason:#04x}");
        } else {
            client.expect_close();
        }
        bystander.expect_nothing();
    }
}

/// [MQTT-4.13.1-1]
#[test]
fn a_bad_mqtt_5_packet_gets_its_reason_code() {
    assert_each_ends_only_its_connection(V5, faults_in_every_version(V5));
    assert_each_ends_only_its_connection(V5, faults_in_mqtt_5());
}

#[test]
fn a_bad_mqtt_3_packet_closes_the_connection_silently() {
    assert_each_ends_only_its_connection(V311, faults_in_every_version(V311));
}

/// [MQTT-4.7.1-1], [MQTT-4.7.1-2], [MQTT-4.8.2-1], [MQTT-4.8.2-2]
#[test]
fn a_malformed_filter_closes_the_connection() {
    let plain = ["", "a/#/b", "a#", "a/b+", "+a"];
    let names = ["$share//t", "$share/+/t", "$share/#", "$share/g#/t", "$share/g+/t"];
    let filters = ["$share/g", "$share/g/", "$share/g/#/t", "$queue/"];
    for version in [V311, V5] {
        let case = |&filter| (filter, version.subscribe(1, &[(filter, 1)], &[]), BAD_FILTER);
        let cases = plain.iter().chain(&names).chain(&filters).map(case).collect();
        assert_each_ends_only_its_connection(version, cases);
    }
}

#[test]
fn a_bad_first_packet_is_never_accepted() {
    let broker = Broker::start();
    for (fault, packet) in [
        ("not CONNECT [MQTT-3.1.0-1]", frame(0xC0, &[])),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("another protocol [MQTT-3.1.2-1]", frame(0x10, b"\0\x04AMQP\x05\x02\0\0\0\0\x01a")),
        ("the reserved flag [MQTT-3.1.2-3]", frame(0x10, b"\0\x04MQTT\x05\x03\0\0\0\0\x01a")),
        ("QoS for no will [MQTT-3.1.2-11]", frame(0x10, b"\0\x04MQTT\x05\x0A\0\0\0\0\x01a")),
        ("a will at QoS 3", Connect::new("a").will(Message::new("t", "x").qos(3)).encode()),
        ("a wildcard will", Connect::new("a").will(Message::new("#", "x")).encode()),
        ("Receive Maximum 0", Connect::new("a").with(ReceiveMaximum(0)).encode()),
        ("Maximum Packet Size 0", Connect::new("a").with(MaximumPacketSize(0)).encode()),
    ] {
        let mut client = broker.open(V5);
        client.send(&packet);
        while let Some(reply) = client.read() {
            assert!(matches!(reply, Packet::ConnAck { reason: 1.., .. }), "{fault} got {reply:?}");
        }
    }
}

/// A close with unread input resets the connection, which can destroy the DISCONNECT on its way.
#[test]
fn disconnect_reaches_a_client_that_is_still_sending() {
    let broker = Broker::with("limits.max_packet_size = '1KiB'");
    let mut client = broker.client();
    client.start_publish(Message::new("t", vec![0; 200_000]));
    assert_eq!(client.expect_disconnect(), PACKET_TOO_LARGE);
}

#[test]
fn no_corruption_of_a_valid_conversation_harms_the_server() {
    let broker = Broker::start();
    let mut bystander = broker.subscriber("$untouched", 1);
    let will = Message::new("w", "x").with(WillDelay(0));
    let conversation = [
        Connect::new("a").with(TopicAliasMaximum(1)).will(will).encode(),
        V5.subscribe(1, &[("$share/g/+", 2), ("#", 1)], &[SubscriptionId(1)]),
        Message::new("t", "x").qos(2).with(TopicAlias(1)).with(MessageExpiry(9)).encode(V5),
        frame(Step::PubRel as u8, &[0, 1]),
        frame(Step::PubAck as u8, &[0, 1]),
        V5.unsubscribe(2, "#"),
    ]
    .concat();
    for index in 0..conversation.len() {
        for flipped_bits in [0x02, 0x80, 0xFF] {
            let mut corrupted = conversation.clone();
            corrupted[index] ^= flipped_bits;
            let mut client = broker.open(V5);
            client.send(&corrupted);
            client.crash();
        }
    }
    broker.publish(Message::new("$untouched", "still serving"));
    assert_eq!(bystander.take().text(), "still serving");
}
