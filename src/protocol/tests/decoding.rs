//! What the second codec writes for a client, divvy reads to the same fields.

use std::num::NonZero;

use proptest::collection::vec;
use proptest::prelude::*;
use rmqtt_codec::v5::{self, PublishProperties};

use super::{Ours, Theirs, cases, whole_frame};
use crate::protocol::reply::Peer;
use crate::protocol::wire::put_varint;
use crate::protocol::*;

fn encode(packet: v5::Packet, version: Version) -> Vec<u8> {
    cases::for_version(packet, version).encode()
}

fn decode_other(bytes: &[u8], version: Version) -> Packet<'_> {
    Packet::decode(whole_frame(bytes), version).unwrap()
}

/// What only MQTT 5 carries reads as its default in the older versions.
fn since_v5<T: Default>(version: Version, value: T) -> T {
    if version == Version::V5 { value } else { T::default() }
}

/// A QoS 0 PUBLISH with these properties.
fn publish_with(block: &[u8]) -> Vec<u8> {
    let (mut body, mut packet) = (b"\0\x01t".to_vec(), vec![0x30]);
    put_varint(&mut body, block.len());
    body.extend_from_slice(block);
    put_varint(&mut packet, body.len());
    [packet, body].concat()
}

/// What a subscriber finds in forwarded properties.
fn read_forwarded(block: &[u8]) -> PublishProperties {
    match Theirs::decode(&publish_with(block), Version::V5) {
        Theirs::V5(v5::Packet::Publish(publish)) => publish.properties.unwrap_or_default(),
        other => panic!("{other:?}"),
    }
}

fn assert_same_will(ours: Will<'_>, theirs: v5::LastWill, version: Version) {
    assert_eq!((ours.qos as u8, ours.retain), (theirs.qos as u8, theirs.retain));
    assert_eq!((ours.topic, ours.payload), (&theirs.topic.as_bytes()[..], &theirs.message[..]));
    let expiry_seconds = theirs.message_expiry_interval.map(NonZero::get);
    let times = (theirs.will_delay_interval_sec.unwrap_or(0), expiry_seconds);
    assert_eq!((ours.delay_seconds, ours.expiry_seconds), since_v5(version, times));
    let forwarded = PublishProperties {
        correlation_data: theirs.correlation_data,
        content_type: theirs.content_type,
        user_properties: theirs.user_properties,
        is_utf8_payload: theirs.is_utf8_payload.unwrap_or(false),
        response_topic: theirs.response_topic,
        ..PublishProperties::default()
    };
    assert_eq!(read_forwarded(&ours.properties), since_v5(version, forwarded));
}

fn peer_of(connect: &v5::Connect, version: Version) -> Peer {
    if version != Version::V5 {
        return Peer::new(version);
    }
    let max_packet_size = connect.max_packet_size.map_or(u32::MAX, NonZero::get);
    Peer {
        is_bridge: false,
        version,
        receive_maximum: connect.receive_max.map_or(u16::MAX, NonZero::get),
        max_packet_size: max_packet_size.min(MAX_PACKET_SIZE as u32),
        topic_alias_maximum: connect.topic_alias_max,
        wants_reason_strings: connect.request_problem_info,
    }
}

const EXPIRY: &[u8] = b"\x02\0\0\0\x3C";
const ALIAS: &[u8] = b"\x23\0\x07";
const MESSAGE_PROPERTIES: &[&[u8]] = &[
    EXPIRY,
    ALIAS,
    b"\x01\x01",
    b"\x03\0\x04json",
    b"\x08\0\x05reply",
    b"\x09\0\x02\x02\x23",
    b"\x26\0\x01k\0\x011",
    b"\x26\0\x01k\0\x012",
    b"\x26\0\0\0\0",
];

proptest! {
    #![proptest_config(crate::seeded_cases(256))]

    #[test]
    fn connect_keeps_its_fields(version in cases::version(), theirs in cases::connect()) {
        let bytes = encode(v5::Packet::Connect(theirs.clone().into()), version);
        let ours = Connect::decode(whole_frame(&bytes)).unwrap();
        let has_password = version == Version::V5 || theirs.username.is_some();
        assert_eq!(Connect::version(&bytes), Some(version));
        assert_eq!(ours.peer, peer_of(&theirs, version));
        assert_eq!(ours.client_id, &*theirs.client_id);
        assert_eq!(ours.clean_start, theirs.clean_start);
        assert_eq!(ours.keep_alive_seconds, theirs.keep_alive);
        assert_eq!(ours.user_name, theirs.username.as_deref());
        assert_eq!(ours.password, theirs.password.as_deref().filter(|_| has_password));
        let names_method = since_v5(version, theirs.auth_method.is_some());
        assert_eq!(ours.names_authentication_method, names_method);
        let expiry_seconds = match version {
            Version::V5 => theirs.session_expiry_interval_secs,
            _ if theirs.clean_start => 0,
            _ => u32::MAX,
        };
        assert_eq!(ours.session_expiry_seconds, expiry_seconds);
        assert_eq!(ours.will.is_some(), theirs.last_will.is_some());
        if let Some((ours, theirs)) = ours.will.zip(theirs.last_will) {
            assert_same_will(ours, theirs, version);
        }
    }

    #[test]
    fn publish_keeps_its_fields(version in cases::version(), theirs in cases::publish()) {
        let bytes = encode(v5::Packet::Publish(theirs.clone().into()), version);
        let ours = Publish::decode(whole_frame(&bytes), version, b"").unwrap();
        assert_eq!((ours.qos as u8, ours.retain), (theirs.qos as u8, theirs.retain));
        assert_eq!(ours.packet_id, theirs.packet_id.map_or(0, NonZero::get));
        assert_eq!((ours.topic, ours.payload), (&theirs.topic.as_bytes()[..], &*theirs.payload));

        let mut properties = since_v5(version, theirs.properties.unwrap());
        let expiry_seconds = properties.message_expiry_interval.take().map(NonZero::get);
        assert_eq!(ours.expiry_seconds, expiry_seconds);
        assert_eq!(ours.topic_alias, properties.topic_alias.take().map(NonZero::get));
        assert_eq!(read_forwarded(&ours.properties), properties);
        let pairs = properties.user_properties.iter();
        let pairs = pairs.map(|(name, value)| (&name.as_bytes()[..], &value.as_bytes()[..]));
        assert_eq!(Vec::from_iter(user_properties(&ours.properties)), Vec::from_iter(pairs));
    }

    /// [MQTT-3.3.2-18]
    #[test]
    fn forwarded_properties_keep_their_order_around_expiry_and_alias(
        sent in proptest::sample::subsequence(MESSAGE_PROPERTIES, 0..=9).prop_shuffle(),
    ) {
        let bytes = publish_with(&sent.concat());
        let publish = Publish::decode(whole_frame(&bytes), Version::V5, b"").unwrap();
        let mut forwarded = sent.clone();
        forwarded.retain(|property| ![EXPIRY, ALIAS].contains(property));
        assert_eq!(publish.properties, forwarded.concat());
        assert_eq!(publish.expiry_seconds, sent.contains(&EXPIRY).then_some(60));
        assert_eq!(publish.topic_alias, sent.contains(&ALIAS).then_some(7));
    }

    #[test]
    fn acknowledgements_keep_their_fields(version in cases::version(), theirs in cases::ack()) {
        use v5::Packet::*;
        let (kind, packet_id, reason) = match &theirs {
            PublishAck(ack) => (AckKind::PubAck, ack.packet_id, ack.reason_code as u8),
            PublishReceived(ack) => (AckKind::PubRec, ack.packet_id, ack.reason_code as u8),
            PublishRelease(ack) => (AckKind::PubRel, ack.packet_id, ack.reason_code as u8),
            PublishComplete(ack) => (AckKind::PubComp, ack.packet_id, ack.reason_code as u8),
            other => panic!("{other:?}"),
        };
        let bytes = encode(theirs, version);
        let Packet::Ack(ours) = decode_other(&bytes, version) else { panic!("another packet") };
        let reason = since_v5(version, reason);
        assert_eq!(ours, Ack { kind, packet_id: packet_id.get(), reason });
    }

    #[test]
    fn subscribe_keeps_its_fields(version in cases::version(), theirs in cases::subscribe()) {
        let bytes = encode(v5::Packet::Subscribe(theirs.clone()), version);
        let packet = decode_other(&bytes, version);
        let Packet::Subscribe(ours) = packet else { panic!("{packet:?}") };
        assert_eq!(ours.packet_id, theirs.packet_id.get());
        assert_eq!(ours.subscription_id, since_v5(version, theirs.id.map_or(0, NonZero::get)));
        let ours = ours.requests().map(|(filter, options)| {
            assert_eq!(SubscriptionOptions::from_byte(options.to_byte(), version), Ok(options));
            let SubscriptionOptions { qos, no_local, retain_as_published, .. } = options;
            (filter, qos as u8, (no_local, retain_as_published, options.retain_handling as u8))
        });
        let theirs = theirs.topic_filters.iter().map(|(filter, options)| {
            let v5::SubscriptionOptions { no_local, retain_as_published, .. } = *options;
            let newer = (no_local, retain_as_published, options.retain_handling as u8);
            (&**filter, options.qos as u8, since_v5(version, newer))
        });
        assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs));
    }

    #[test]
    fn unsubscribe_keeps_its_fields(version in cases::version(), theirs in cases::unsubscribe()) {
        let bytes = encode(v5::Packet::Unsubscribe(theirs.clone()), version);
        let packet = decode_other(&bytes, version);
        let Packet::Unsubscribe(ours) = packet else { panic!("{packet:?}") };
        assert_eq!(ours.packet_id, theirs.packet_id.get());
        assert_eq!(theirs.topic_filters, Vec::from_iter(ours.filters()));
    }

    #[test]
    fn disconnect_keeps_its_fields(version in cases::version(), theirs in cases::disconnect()) {
        let bytes = encode(v5::Packet::Disconnect(theirs.clone()), version);
        let packet = decode_other(&bytes, version);
        let Packet::Disconnect(ours) = packet else { panic!("{packet:?}") };
        let (reason, session_expiry_seconds) =
            since_v5(version, (theirs.reason_code as u8, theirs.session_expiry_interval_secs));
        assert_eq!(ours, Disconnect { is_normal: reason == 0, session_expiry_seconds });
    }

    #[test]
    fn a_stream_cut_at_any_byte_yields_the_packets_before_the_cut(
        packets in vec(cases::client_packet().prop_map(|(_, bytes)| bytes), 1..4),
    ) {
        let stream = packets.concat();
        for cut in 0..=stream.len() {
            let mut rest = &stream[..cut];
            for packet in &packets {
                let header_size = packet.len() - whole_frame(packet).body.len();
                let claimed = (rest.len() >= header_size).then_some(packet.len());
                assert_eq!(Frame::claimed_size(rest), Ok(claimed));
                let split = Frame::split(rest).unwrap();
                assert_eq!(split.is_some(), rest.len() >= packet.len());
                let Some((frame, after)) = split else { break };
                assert_eq!((frame.first_byte, frame.body), (packet[0], &packet[header_size..]));
                assert_eq!(after, &rest[packet.len()..]);
                rest = after;
            }
        }
    }
}

#[test]
fn ping_is_the_same_in_every_version() {
    for version in [Version::V31, Version::V311, Version::V5] {
        let bytes = encode(v5::Packet::PingRequest, version);
        assert!(matches!(decode_other(&bytes, version), Packet::PingRequest));
        let response = Theirs::decode(&reply::ping_response(), version);
        assert_eq!(response, cases::for_version(v5::Packet::PingResponse, version));
    }
}

/// Valid forms that the second codec never writes.
#[test]
fn short_and_rare_forms_are_accepted() {
    let valid: [(Version, &[u8]); 7] = [
        (Version::V5, b"\xE0\0"),
        (Version::V5, b"\xE0\x01\x04"),
        (Version::V5, b"\x40\x02\0\x01"),
        (Version::V5, b"\x50\x03\0\x01\x80"),
        (Version::V5, b"\x30\x06\0\0\x03\x23\0\x01"),
        (Version::V31, b"\x6A\x02\0\x01"),
        (Version::V31, b"\x8A\x06\0\x01\0\x01t\0"),
    ];
    for (version, bytes) in valid {
        assert_eq!(Ours::decode(whole_frame(bytes), version).err(), None, "{bytes:02X?}");
    }
}
