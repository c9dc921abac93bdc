//! What divvy writes, the second codec reads to the same fields.

use std::num::NonZeroU16;

use bytestring::ByteString;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rmqtt_codec::{v3, v5};

use super::{Theirs, cases, whole_frame};
use crate::protocol::reply::{self, ConnAck, Granted, Peer, SubscribeReasonCode, UnsubAckReason};
use crate::protocol::*;

/// The causes for refusing a CONNECT, with the return code that MQTT 3 has for them.
const REFUSALS: &[(Reason, Option<u8>)] = &[
    (Reason::MalformedPacket, None),
    (Reason::ProtocolError, None),
    (Reason::UnsupportedVersion, Some(1)),
    (Reason::ClientIdInvalid, Some(2)),
    (Reason::BadCredentials, Some(4)),
    (Reason::NotAuthorized, Some(5)),
    (Reason::ServerUnavailable, Some(3)),
    (Reason::BadAuthenticationMethod, None),
    (Reason::TopicNameInvalid, None),
    (Reason::PacketTooLarge, None),
    (Reason::QuotaExceeded, Some(3)),
];

const DISCONNECTIONS: &[Reason] = &[
    Reason::MalformedPacket,
    Reason::ProtocolError,
    Reason::NotAuthorized,
    Reason::ServerShuttingDown,
    Reason::KeepAliveTimeout,
    Reason::SessionTakenOver,
    Reason::TopicFilterInvalid,
    Reason::TopicNameInvalid,
    Reason::ReceiveMaximumExceeded,
    Reason::TopicAliasInvalid,
    Reason::PacketTooLarge,
    Reason::QuotaExceeded,
    Reason::AdministrativeAction,
    Reason::MaximumConnectTime,
];

const UNSUBSCRIPTIONS: &[UnsubAckReason] =
    &[UnsubAckReason::Success, UnsubAckReason::NoSubscriptionExisted];

const ACKS: &[(AckKind, AckReason)] = &[
    (AckKind::PubAck, AckReason::Success),
    (AckKind::PubAck, AckReason::NoMatchingSubscribers),
    (AckKind::PubAck, AckReason::QuotaExceeded),
    (AckKind::PubRec, AckReason::Success),
    (AckKind::PubRec, AckReason::QuotaExceeded),
    (AckKind::PubRel, AckReason::Success),
    (AckKind::PubComp, AckReason::Success),
    (AckKind::PubComp, AckReason::PacketIdNotFound),
];

const LONG_TEXT: &str = match str::from_utf8(&[b'x'; 140]) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};

/// Short, or near the size where a length takes a second byte.
fn explanation() -> impl Strategy<Value = &'static str> {
    prop_oneof![1..12usize, 115..LONG_TEXT.len()].prop_map(|length| &LONG_TEXT[..length])
}

prop_compose! {
    /// Often with a Maximum Packet Size close to the size of an explained packet.
    fn peer()(
        version in cases::version(),
        max_packet_size in prop_oneof![10..24u32, 120..150u32, Just(MAX_PACKET_SIZE as u32)],
        wants_reason_strings: bool,
    ) -> Peer {
        match version {
            Version::V5 => Peer { max_packet_size, wants_reason_strings, ..Peer::new(version) },
            _ => Peer::new(version),
        }
    }
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

fn assert_reads_as(bytes: &[u8], version: Version, expected: v5::Packet) {
    assert_eq!(Theirs::decode(bytes, version), cases::for_version(expected, version));
}

/// The reason string must be there exactly if the packet fits with it [MQTT-3.1.2-24].
fn assert_explained(
    bytes: &[u8],
    peer: Peer,
    text: Option<&str>,
    expected: impl Fn(Option<ByteString>) -> v5::Packet,
) {
    let explained = expected(text.map(Into::into));
    let fits = Theirs::V5(explained.clone()).encode().len() <= peer.max_packet_size as usize;
    assert_reads_as(bytes, peer.version, if fits { explained } else { expected(None) });
    assert!(bytes.len() <= peer.max_packet_size as usize);
}

fn their_ack(ack: Ack, reason_string: Option<ByteString>) -> v5::Packet {
    let (packet_id, properties) = (ack.packet_id.try_into().unwrap(), Vec::new());
    if matches!(ack.kind, AckKind::PubAck | AckKind::PubRec) {
        let reason_code = ack.reason.try_into().unwrap();
        let fields = v5::PublishAck { packet_id, reason_code, properties, reason_string };
        return match ack.kind {
            AckKind::PubAck => v5::Packet::PublishAck(fields),
            _ => v5::Packet::PublishReceived(fields),
        };
    }
    let reason_code = ack.reason.try_into().unwrap();
    let fields = v5::PublishAck2 { packet_id, reason_code, properties, reason_string };
    match ack.kind {
        AckKind::PubRel => v5::Packet::PublishRelease(fields),
        _ => v5::Packet::PublishComplete(fields),
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(512))]

    #[test]
    fn a_forwarded_publish_carries_its_own_and_the_added_properties(
        version in cases::version(),
        mut message in cases::publish(),
        subscription_ids in vec(cases::subscription_id(), 3),
        // The packet's length takes one, two or three bytes.
        padding in prop_oneof![Just(0), 16_000..16_400usize],
    ) {
        message.payload = [&message.payload[..], &vec![0; padding]].concat().into();
        let received = Theirs::V5(v5::Packet::Publish(message.clone().into())).encode();
        let publish = Publish::decode(whole_frame(&received), Version::V5, b"").unwrap();

        let mut added = AddedProperties::default();
        publish.expiry_seconds.into_iter().for_each(|seconds| added.message_expiry(seconds));
        publish.topic_alias.into_iter().for_each(|alias| added.topic_alias(alias));
        subscription_ids.iter().for_each(|id| added.subscription_id(id.get()));
        added.user_property("divvy-attempt", "2");
        let header = PublishHeader {
            version,
            qos: publish.qos,
            retain: publish.retain,
            duplicate: message.dup,
            packet_id: publish.packet_id,
            topic: publish.topic,
            properties: &publish.properties,
            added_properties: added.bytes(),
            payload_size: publish.payload.len(),
        };
        let bytes = [&written(|out| header.encode(out)), publish.payload].concat();

        let properties = message.properties.as_mut().unwrap();
        properties.subscription_ids = subscription_ids;
        properties.user_properties.push(("divvy-attempt".into(), "2".into()));
        assert_reads_as(&bytes, version, v5::Packet::Publish(message.into()));
        assert_eq!(header.packet_size(), bytes.len());
    }

    #[test]
    fn an_acknowledgement_is_explained_where_the_client_allows(
        peer in peer(),
        (kind, reason) in select(ACKS),
        packet_id in 1..=u16::MAX,
        text in explanation(),
    ) {
        let ack = Ack::new(kind, packet_id, reason);
        let plain = written(|out| ack.encode(peer.version, out));
        assert_reads_as(&plain, peer.version, their_ack(ack, None));
        let explained = written(|out| ack.encode_explained(peer, text, out));
        let text = peer.wants_reason_strings.then_some(text);
        assert_explained(&explained, peer, text, |text| their_ack(ack, text));
    }

    #[test]
    fn a_connack_states_the_limits(
        version in cases::version(),
        (session_present, receive_max, topic_alias_max) in any::<(bool, NonZeroU16, u16)>(),
        max_packet_size in 1..=MAX_PACKET_SIZE as u32,
        assigned_client_id in proptest::option::of(cases::text()),
        (keep_alive_seconds, session_expiry_seconds) in any::<(Option<u16>, Option<u32>)>(),
    ) {
        let connack = ConnAck {
            session_present,
            granted: Granted {
                receive_maximum: receive_max.get(),
                max_packet_size,
                topic_alias_maximum: topic_alias_max,
            },
            assigned_client_id: assigned_client_id.as_deref(),
            keep_alive_seconds,
            session_expiry_seconds,
        };
        let bytes = reply::connack(Peer::new(version), &connack);
        let expected = v5::ConnectAck {
            session_present,
            receive_max,
            topic_alias_max,
            max_packet_size: Some(max_packet_size),
            assigned_client_id,
            server_keepalive_sec: keep_alive_seconds,
            session_expiry_interval_secs: session_expiry_seconds,
            ..v5::ConnectAck::default()
        };
        assert_reads_as(&bytes, version, v5::Packet::ConnectAck(expected.into()));
    }

    #[test]
    fn a_refusal_gives_the_code_that_the_version_has(
        peer in peer(),
        (reason, older_code) in select(REFUSALS),
        text in explanation(),
    ) {
        let bytes = written(|out| reply::refusal(out, peer, Violation::new(reason, text)));
        match (peer.version, older_code) {
            (Version::V5, _) => assert_explained(&bytes, peer, Some(text), |reason_string| {
                let reason_code = (reason as u8).try_into().unwrap();
                let connack = v5::ConnectAck { reason_code, reason_string, ..Default::default() };
                v5::Packet::ConnectAck(connack.into())
            }),
            (version, Some(code)) => {
                let return_code = code.try_into().unwrap();
                let connack = v3::ConnectAck { return_code, session_present: false };
                let expected = Theirs::V3(v3::Packet::ConnectAck(connack));
                assert_eq!(Theirs::decode(&bytes, version), expected);
            }
            (_, None) => assert!(bytes.is_empty()),
        }
    }

    #[test]
    fn only_mqtt_5_is_told_why_it_is_disconnected(
        peer in peer(),
        reason in select(DISCONNECTIONS),
        text in explanation(),
    ) {
        let bytes = written(|out| reply::disconnect(out, peer, Violation::new(reason, text)));
        if peer.version == Version::V5 {
            let bare = v5::Disconnect::new((reason as u8).try_into().unwrap());
            assert_explained(&bytes, peer, Some(text), |reason_string| {
                v5::Packet::Disconnect(v5::Disconnect { reason_string, ..bare.clone() })
            });
            assert!(bytes.len() >= 4, "some clients need the property length");
        } else {
            assert!(bytes.is_empty());
        }
    }

    #[test]
    fn a_suback_has_a_code_for_each_filter(
        peer in peer(),
        packet_id: NonZeroU16,
        codes in vec(cases::code::<SubscribeReasonCode>(&[0, 1, 2, 0x87, 0x8F, 0x97]), 1..5),
        problem in proptest::option::of(explanation()),
    ) {
        let bytes = reply::suback(peer, packet_id.get(), codes.clone(), problem);
        let problem = problem.filter(|_| peer.wants_reason_strings);
        assert_explained(&bytes, peer, problem, |reason_string| {
            let status = codes.iter().map(|&code| (code as u8).try_into().unwrap()).collect();
            let suback = v5::SubscribeAck { packet_id, status, reason_string, properties: vec![] };
            v5::Packet::SubscribeAck(suback)
        });
    }

    #[test]
    fn an_unsuback_has_a_code_for_each_filter(
        version in cases::version(),
        packet_id: NonZeroU16,
        reasons in vec(select(UNSUBSCRIPTIONS), 1..200),
    ) {
        let status = reasons.iter().map(|&reason| (reason as u8).try_into().unwrap()).collect();
        let bytes = reply::unsuback(Peer::new(version), packet_id.get(), reasons);
        let unsuback =
            v5::UnsubscribeAck { packet_id, status, reason_string: None, properties: vec![] };
        assert_reads_as(&bytes, version, v5::Packet::UnsubscribeAck(unsuback));
    }
}
