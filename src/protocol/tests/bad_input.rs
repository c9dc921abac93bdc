//! Packets that are cut short, damaged or against the rules.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{Ours, cases, whole_frame};
use crate::protocol::Reason::{MalformedPacket, ProtocolError};
use crate::protocol::Reason::{TopicNameInvalid, UnsupportedVersion};
use crate::protocol::Version::{V5, V311};
use crate::protocol::*;

/// The version, first byte and body of a packet, the code that it must get, and what is wrong.
#[rustfmt::skip]
const BAD_PACKETS: &[(Version, u8, &[u8], Reason, &str)] = &[
    (V5,   0x00, b"", MalformedPacket, "packet type 0"),
    (V5,   0x20, b"\0\0\0", ProtocolError, "CONNACK from a client"),
    (V5,   0xF0, b"", ProtocolError, "AUTH without a method"),
    (V5,   0xC1, b"", MalformedPacket, "PINGREQ flags [MQTT-2.1.3-1]"),
    (V5,   0xC0, b"\0", MalformedPacket, "PINGREQ with a body"),

    (V5,   0x10, b"\0\x04HTTP\x05\x02\0\0\0\0\0", MalformedPacket, "protocol name"),
    (V5,   0x10, b"\0\x04MQTT\x06\x02\0\0\0\0\0", UnsupportedVersion, "level 6"),
    (V5,   0x10, b"\0\x04MQTT\x05\x03\0\0\0\0\0", MalformedPacket, "reserved flag [MQTT-3.1.2-3]"),
    (V5,   0x10, b"\0\x04MQTT\x05\x22\0\0\0\0\0", MalformedPacket, "will retain without a will"),
    (V5,   0x10, b"\0\x04MQTT\x05\x02\0\0\0\0\0x", MalformedPacket, "bytes after the last field"),
    (V5,   0x10, b"\0\x04MQTT\x05\x02\0\0\x03\x21\0\0\0\0", ProtocolError, "Receive Maximum 0"),
    (V5,   0x10, b"\0\x04MQTT\x05\x02\0\0\x05\x27\0\0\0\0\0\0", ProtocolError, "packet size 0"),
    (V5,   0x10, b"\0\x04MQTT\x05\x02\0\0\x03\x16\0\0\0\0", ProtocolError, "data without a method"),
    (V311, 0x10, b"\0\x04MQTT\x04\x42\0\0\0\0\0\0", MalformedPacket, "password without a user"),
    (V311, 0x10, b"\0\x04MQTT\x04\x1E\0\0\0\0\0\x01t\0\0", MalformedPacket, "will QoS 3"),
    (V311, 0x10, b"\0\x04MQTT\x04\x06\0\0\0\0\0\x01#\0\0", TopicNameInvalid, "wildcard will topic"),

    (V5,   0x36, b"\0\x01t\0\x01\0", MalformedPacket, "QoS 3 [MQTT-3.3.1-4]"),
    (V5,   0x38, b"\0\x01t\0", MalformedPacket, "DUP at QoS 0 [MQTT-3.3.1-2]"),
    (V5,   0x32, b"\0\x01t\0\0\0", ProtocolError, "packet identifier 0 [MQTT-2.2.1-3]"),
    (V5,   0x30, b"\0\0\0", ProtocolError, "neither topic nor alias"),
    (V311, 0x30, b"\0\x03a/+", TopicNameInvalid, "wildcard in a topic [MQTT-3.3.2-2]"),
    (V311, 0x30, b"\0\x02a\n", TopicNameInvalid, "control character in a topic"),
    (V311, 0x30, b"\0\x02a\0", MalformedPacket, "U+0000 [MQTT-1.5.4-2]"),
    (V311, 0x30, b"\0\x03\xED\xA0\x80", MalformedPacket, "surrogate [MQTT-1.5.4-1]"),
    (V311, 0x30, b"\0\x02\xC0\xAF", MalformedPacket, "overlong UTF-8"),
    (V311, 0x30, b"\0\x03\xEF\xBF\xBF", MalformedPacket, "noncharacter"),
    (V5,   0x30, b"\0\x01t\x05\x01\0", MalformedPacket, "properties longer than the packet"),
    (V5,   0x30, b"\0\x01t\x80\0", MalformedPacket, "padded length [MQTT-1.5.5-1]"),
    (V5,   0x30, b"\0\x01t\x02\x7F\0", MalformedPacket, "unknown property"),
    (V5,   0x30, b"\0\x01t\x05\x11\0\0\0\0", MalformedPacket, "another packet's property"),
    (V5,   0x30, b"\0\x01t\x04\x01\0\x01\0", ProtocolError, "a property twice"),
    (V5,   0x30, b"\0\x01t\x02\x01\x02", ProtocolError, "payload format 2"),
    (V5,   0x30, b"\0\x01t\x04\x08\0\x01#", TopicNameInvalid, "wildcard response topic"),
    (V5,   0x30, b"\0\x01t\x04\x26\0\x01k", MalformedPacket, "user property without a value"),

    (V5,   0x60, b"\0\x01", MalformedPacket, "PUBREL flags [MQTT-3.6.1-1]"),
    (V311, 0x6A, b"\0\x01", MalformedPacket, "DUP on PUBREL after MQTT 3.1"),
    (V5,   0x40, b"\0\x01\x92", ProtocolError, "PUBCOMP's reason in a PUBACK"),
    (V311, 0x40, b"\0\x01\0", MalformedPacket, "a reason before MQTT 5"),

    (V5,   0x80, b"\0\x01\0\0\x01t\0", MalformedPacket, "SUBSCRIBE flags [MQTT-3.8.1-1]"),
    (V5,   0x82, b"\0\x01\0", ProtocolError, "SUBSCRIBE without filters [MQTT-3.8.3-2]"),
    (V5,   0x82, b"\0\x01\0\0\x01t\x03", MalformedPacket, "subscription QoS 3"),
    (V5,   0x82, b"\0\x01\0\0\x01t\x30", ProtocolError, "Retain Handling 3"),
    (V5,   0x82, b"\0\x01\0\0\x01t\x40", MalformedPacket, "reserved option [MQTT-3.8.3-5]"),
    (V311, 0x82, b"\0\x01\0\x01t\x04", MalformedPacket, "No Local before MQTT 5"),
    (V5,   0x82, b"\0\x01\x02\x0B\0\0\x01t\0", ProtocolError, "subscription identifier 0"),
    (V5,   0xA2, b"\0\x01\0", ProtocolError, "UNSUBSCRIBE without filters [MQTT-3.10.3-2]"),

    (V5,   0xE0, b"\x8E", ProtocolError, "a server's DISCONNECT reason"),
    (V311, 0xE0, b"\0", MalformedPacket, "DISCONNECT with a body before MQTT 5"),
];

#[test]
fn each_bad_packet_gets_its_reason_code() {
    for &(version, first_byte, body, reason, flaw) in BAD_PACKETS {
        let result = Ours::decode(Frame { first_byte, body }, version);
        assert_eq!(result.err().map(|violation| violation.reason), Some(reason), "{flaw}");
    }
}

#[test]
fn an_endless_packet_length_is_malformed_and_in_mqtt_5_a_padded_one() {
    let (padded, endless) = (b"\x30\x80\0", b"\x30\xFF\xFF\xFF\xFF");
    assert_eq!(Frame::split_as(padded, Version::V5).unwrap_err().reason, MalformedPacket);
    assert_eq!(Frame::claimed_size(padded), Ok(Some(3)));
    assert_eq!(Frame::split(endless).unwrap_err().reason, MalformedPacket);
    assert_eq!(Frame::claimed_size(endless).unwrap_err().reason, MalformedPacket);
    assert_eq!(Frame::claimed_size(b"\x30\xFF\xFF\xFF\x7F"), Ok(Some(MAX_PACKET_SIZE)));
}

/// Whatever the decoder lets through must hold what later layers rely on without checking.
fn assert_refused_or_usable(frame: Frame<'_>, version: Version) {
    match Ours::decode(frame, version) {
        Err(violation) => {
            let reasons = [MalformedPacket, ProtocolError, TopicNameInvalid, UnsupportedVersion];
            assert!(reasons.contains(&violation.reason), "{violation}");
        }
        Ok(Ours::Connect(Connect { peer, will, .. })) => {
            assert!(peer.receive_maximum > 0 && peer.max_packet_size > 0);
            if let Some(will) = will {
                assert!(!will.topic.is_empty());
                assert_forwardable(will.topic, &will.properties);
            }
        }
        Ok(Ours::Publish(publish)) => {
            assert_eq!(publish.packet_id == 0, publish.qos == QoS::AtMostOnce);
            assert!(!publish.topic.is_empty() || publish.topic_alias.is_some());
            assert_forwardable(publish.topic, &publish.properties);
        }
        Ok(Ours::Other(Packet::Ack(ack))) => assert_ne!(ack.packet_id, 0),
        Ok(Ours::Other(Packet::Subscribe(packet))) => assert_ne!(packet.requests().count(), 0),
        Ok(Ours::Other(Packet::Unsubscribe(packet))) => assert_ne!(packet.filters().count(), 0),
        Ok(Ours::Other(Packet::PingRequest | Packet::Disconnect(_))) => {}
    }
}

fn assert_forwardable(topic: &[u8], properties: &[u8]) {
    assert!(!str::from_utf8(topic).unwrap().contains(['+', '#', '\0']));
    for (name, value) in user_properties(properties) {
        assert!(str::from_utf8(name).is_ok() && str::from_utf8(value).is_ok());
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(512))]

    #[test]
    fn a_truncated_packet_is_refused_or_usable((version, bytes) in cases::client_packet()) {
        let frame = whole_frame(&bytes);
        for length in 0..frame.body.len() {
            let frame = Frame { body: &frame.body[..length], ..frame };
            assert_refused_or_usable(frame, version);
            if frame.first_byte == Connect::FIRST_BYTE {
                assert!(Connect::decode(frame).is_err(), "its flags announce every field");
            }
        }
    }

    #[test]
    fn a_corrupted_stream_is_refused_or_usable(
        (version, intact) in cases::client_packet(),
        corruptions in vec(vec((any::<Index>(), prop_oneof![any::<u8>(), 0..4u8]), 1..4), 16),
    ) {
        for corruption in corruptions {
            // The second copy gives a length that has grown something to reach into.
            let mut stream = intact.repeat(2);
            for (position, byte) in corruption {
                stream[position.index(intact.len())] = byte;
            }
            let mut rest = &stream[..];
            while let Ok(Some((frame, after))) = Frame::split(rest) {
                assert_refused_or_usable(frame, version);
                rest = after;
            }
        }
    }
}
