//! Malformed and forbidden packets end their own connection and nothing else.

use crate::support::reason::*;
use crate::support::*;

const MALFORMED: &[u8] = &[MALFORMED_PACKET];
const FORBIDDEN: &[u8] = &[PROTOCOL_ERROR];
/// For faults that the standard forbids without saying which of the two they are.
const EITHER: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR];
const BAD_TOPIC: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR, TOPIC_NAME_INVALID];
const BAD_FILTER: &[u8] = &[MALFORMED_PACKET, PROTOCOL_ERROR, TOPIC_FILTER_INVALID];

/// Stands for a string that is not UTF-8, until the packet has been through [`spoil`].
pub const SPOILED: &str = "???";

/// Puts the surrogate U+D800 in the place of [`SPOILED`].
pub fn spoil(mut packet: Vec<u8>) -> Vec<u8> {
    let start = packet.windows(3).position(|it| it == SPOILED.as_bytes()).unwrap();
    packet[start..][..3].copy_from_slice(b"\xED\xA0\x80");
    packet
}

/// What is wrong, the packet, and the reason codes that fit.
type Case = (&'static str, Vec<u8>, &'static [u8]);

#[rustfmt::skip]
fn faults_in_every_version(version: Version) -> Vec<Case> {
    let publish = |message: Message| message.encode(version);
    let to = |topic| publish(Message::new(topic, "x"));
    let valid = || Message::new("t", "x");
    let subscribe = |id, options| version.subscribe(id, &[("t", options)], &[]);
    let starting = |first_byte, packet: Vec<u8>| [&[first_byte], &packet[1..]].concat();
    vec![
        ("packet type 0", frame(0x00, &[]), EITHER),
        ("a five-byte length", vec![0x30, 0xFF, 0xFF, 0xFF, 0xFF, 0x01], MALFORMED),
        ("flags on PINGREQ [MQTT-2.1.3-1] [MQTT3-2.2.2-1]", frame(0xC1, &[]), MALFORMED),
        ("flags on PUBACK [MQTT3-2.2.2-2]", frame(0x42, &[0, 1]), MALFORMED),
        ("flags on PUBREL [MQTT-3.6.1-1] [MQTT3-3.6.1-1]", frame(0x60, &[0, 1]), MALFORMED),
        ("flags on SUBSCRIBE [MQTT-3.8.1-1] [MQTT3-3.8.1-1]",
            starting(0x8A, subscribe(1, 0)), MALFORMED),
        ("flags on UNSUBSCRIBE [MQTT-3.10.1-1] [MQTT3-3.10.1-1]",
            starting(0xA0, version.unsubscribe(1, "t")), MALFORMED),
        ("flags on DISCONNECT [MQTT-3.14.1-1] [MQTT3-3.14.1-1]", frame(0xE1, &[]), MALFORMED),
        ("flags on AUTH [MQTT-3.15.1-1]", frame(0xF1, &[]), MALFORMED),
        ("AUTH with no method [MQTT-4.12.0-7]", frame(0xF0, &[]), FORBIDDEN),
        ("a body in PINGREQ", frame(0xC0, &[0]), EITHER),
        ("a server's packet", frame(0xD0, &[]), EITHER),
        ("CONNECT twice [MQTT-3.1.0-2] [MQTT-3.2.0-2] [MQTT3-3.1.0-2]",
            Connect::new("b").version(version).encode(), FORBIDDEN),
        ("QoS 3 [MQTT-3.3.1-4] [MQTT3-3.3.1-4]", publish(valid().qos(3)), MALFORMED),
        ("DUP at QoS 0 [MQTT-3.3.1-2] [MQTT3-3.3.1-2]",
            publish(Message { duplicate: true, ..valid().qos(0) }), EITHER),
        ("PUBLISH 0 [MQTT-2.2.1-3] [MQTT3-2.3.1-1]", publish(Message { id: 0, ..valid() }), EITHER),
        ("SUBSCRIBE 0", subscribe(0, 0), EITHER),
        ("UNSUBSCRIBE 0", version.unsubscribe(0, "t"), EITHER),
        ("no topic [MQTT-3.3.2-1] [MQTT3-3.3.2-1]", frame(0x30, &[]), MALFORMED),
        ("a topic past the packet's end", frame(0x30, b"\0\x09t"), MALFORMED),
        ("a surrogate [MQTT-1.5.4-1] [MQTT3-1.5.3-1]", spoil(to(SPOILED)), MALFORMED),
        ("U+0000 [MQTT-1.5.4-2] [MQTT3-1.5.3-2]", to("a\0"), MALFORMED),
        ("a noncharacter", to("\u{FFFF}"), MALFORMED),
        ("a control character", to("a\n"), BAD_TOPIC),
        ("+ in a topic [MQTT-3.3.2-2] [MQTT3-3.3.2-2]", to("a/+"), BAD_TOPIC),
        ("# in a topic [MQTT-4.7.0-1] [MQTT3-4.7.1-1]", to("a/#"), BAD_TOPIC),
        ("an empty topic [MQTT-4.7.3-1] [MQTT3-4.7.3-1]", to(""), BAD_TOPIC),
        ("no filter [MQTT-3.8.3-2] [MQTT3-3.8.3-3]", version.subscribe(1, &[], &[]), EITHER),
        ("a filter's UTF-8 [MQTT-3.8.3-1] [MQTT3-3.8.3-1]",
            spoil(version.subscribe(1, &[(SPOILED, 0)], &[])), MALFORMED),
        ("a subscription at QoS 3", subscribe(1, 3), EITHER),
        ("reserved options [MQTT-3.8.3-5] [MQTT3-3.8.3-4]", subscribe(1, 0x40), MALFORMED),
        ("no filter to remove [MQTT-3.10.3-2] [MQTT3-3.10.3-2]",
            version.unsubscribe_all(1, &[]), EITHER),
        ("the UTF-8 of a filter to remove [MQTT-3.10.3-1] [MQTT3-3.10.3-1]",
            spoil(version.unsubscribe(1, SPOILED)), MALFORMED),
    ]
}

#[rustfmt::skip]
fn faults_in_mqtt_5() -> Vec<Case> {
    let publish = |properties| Message { properties, ..Message::new("t", "x") }.encode(V5);
    let spoiled = |property| spoil(publish(vec![property]));
    vec![
        ("an unknown property", frame(0x30, b"\0\x01t\x02\x7F\0"), MALFORMED),
        ("no property length [MQTT-2.2.2-1]", frame(0x30, b"\0\x01t"), MALFORMED),
        ("a padded length [MQTT-1.5.5-1]", vec![0xC0, 0x80, 0], MALFORMED),
        ("a padded PUBLISH", vec![0x30, 0x84, 0, 0, 1, b't', 0], MALFORMED),
        ("properties past the packet's end", frame(0x30, b"\0\x01t\x09"), MALFORMED),
        ("another packet's property", publish(vec![SessionExpiry(1)]), EITHER),
        ("a repeated property", publish(vec![MessageExpiry(9); 2]), FORBIDDEN),
        ("a client's identifier [MQTT-3.3.4-6]", publish(vec![SubscriptionId(1)]), EITHER),
        ("a name [MQTT-1.5.7-1]", spoiled(UserProperty((SPOILED.into(), "".into()))), MALFORMED),
        ("a value [MQTT-1.5.7-1]", spoiled(UserProperty(("".into(), SPOILED.into()))), MALFORMED),
        ("a content type [MQTT-3.3.2-19]", spoiled(ContentType(SPOILED.into())), MALFORMED),
        ("a response topic [MQTT-3.3.2-13]", spoiled(ResponseTopic(SPOILED.into())), MALFORMED),
        ("a wildcard in it [MQTT-3.3.2-14]", publish(vec![ResponseTopic("#".into())]), BAD_TOPIC),
        ("identifier 0", V5.subscribe(1, &[("t", 0)], &[SubscriptionId(0)]), FORBIDDEN),
        ("retain handling 3", V5.subscribe(1, &[("t", 0x30)], &[]), FORBIDDEN),
        ("an unknown reason in PUBACK", frame(0x40, &[0, 1, 0x55]), EITHER),
        ("a server's reason in DISCONNECT", frame(0xE0, &[SESSION_TAKEN_OVER]), EITHER),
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

/// [MQTT-3.14.4-1], [MQTT-3.14.4-2], [MQTT-4.13.1-1], [MQTT-4.13.2-1]
#[test]
fn a_bad_mqtt_5_packet_gets_its_reason_code() {
    assert_each_ends_only_its_connection(V5, faults_in_every_version(V5));
    assert_each_ends_only_its_connection(V5, faults_in_mqtt_5());
}

/// [MQTT3-4.8.0-1]
#[test]
fn a_bad_mqtt_3_packet_closes_the_connection_silently() {
    assert_each_ends_only_its_connection(V311, faults_in_every_version(V311));
}

/// [MQTT-4.7.1-1], [MQTT-4.7.1-2], [MQTT-4.7.3-2], [MQTT-4.8.2-1], [MQTT-4.8.2-2]
/// [MQTT3-4.7.1-2], [MQTT3-4.7.1-3], [MQTT3-4.7.3-2]
#[test]
fn a_malformed_filter_closes_the_connection() {
    let plain = ["", "a/#/b", "a#", "a/b+", "+a", "a\0"];
    let names = ["$share//t", "$share/+/t", "$share/#", "$share/g#/t", "$share/g+/t"];
    let filters = ["$share/g", "$share/g/", "$share/g/#/t", "$queue/"];
    for version in [V311, V5] {
        let case = |&filter| (filter, version.subscribe(1, &[(filter, 1)], &[]), BAD_FILTER);
        let cases = plain.iter().chain(&names).chain(&filters).map(case).collect();
        assert_each_ends_only_its_connection(version, cases);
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
