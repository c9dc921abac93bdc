//! Random valid packets, in the second codec's types.
//!
//! Each is made for MQTT 5, and [`for_version`] strips it down for the older versions.

use std::num::{NonZeroU16, NonZeroU32};

use bytes::Bytes;
use bytestring::ByteString;
use proptest::collection::vec;
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::select;
use rmqtt_codec::types::{Protocol, Publish, QoS};
use rmqtt_codec::{v3, v5};

use super::Theirs;
use crate::protocol::Version;

pub fn version() -> impl Strategy<Value = Version> {
    select(&[Version::V31, Version::V311, Version::V5, Version::V5])
}

/// Sometimes long enough to need a second byte in the lengths around it.
fn string_of(alphabet: &'static [char], shortest: usize) -> BoxedStrategy<ByteString> {
    let letters = move |longest| vec(select(alphabet), shortest..longest);
    let letters = prop_oneof![9 => letters(8), 1 => letters(90)];
    letters.prop_map(|letters| String::from_iter(letters).into()).boxed()
}

pub fn text() -> BoxedStrategy<ByteString> {
    string_of(&['a', ' ', '/', '+', '#', '\n', 'é', '\u{FEFF}', '🦀'], 0)
}

fn topic() -> BoxedStrategy<ByteString> {
    string_of(&['a', 'b', ' ', '/', '$', 'é', '水', '🦀'], 1)
}

fn binary() -> impl Strategy<Value = Bytes> {
    prop_oneof![vec(any::<u8>(), 0..8), vec(any::<u8>(), 0..160)].prop_map(Bytes::from)
}

fn user_properties() -> impl Strategy<Value = v5::UserProperties> {
    vec((text(), text()), 0..4)
}

/// One of the given wire codes, as the second codec's enum.
pub fn code<T>(codes: &'static [u8]) -> impl Strategy<Value = T>
where
    T: TryFrom<u8, Error: std::fmt::Debug> + std::fmt::Debug,
{
    select(codes).prop_map(|code| code.try_into().unwrap())
}

fn qos() -> impl Strategy<Value = QoS> {
    code(&[0, 1, 2])
}

/// Of every width that a variable byte integer has.
pub fn subscription_id() -> impl Strategy<Value = NonZeroU32> {
    let id = (1..1u32 << 28, 0..28).prop_map(|(id, shift)| id >> shift);
    id.prop_map(|id| NonZeroU32::new(id).unwrap_or(NonZeroU32::MIN))
}

prop_compose! {
    fn message_properties()(
        topic_alias in any::<Option<NonZeroU16>>(),
        message_expiry_interval in any::<Option<NonZeroU32>>(),
        correlation_data in maybe(binary()),
        content_type in maybe(text()),
        user_properties in user_properties(),
        is_utf8_payload: bool,
        response_topic in maybe(topic()),
    ) -> v5::PublishProperties {
        v5::PublishProperties {
            topic_alias,
            message_expiry_interval,
            correlation_data,
            content_type,
            user_properties,
            is_utf8_payload,
            response_topic,
            subscription_ids: Vec::new(),
        }
    }
}

prop_compose! {
    pub fn publish()(
        qos in qos(),
        (dup, retain, packet_id) in any::<(bool, bool, NonZeroU16)>(),
        topic in topic(),
        properties in message_properties().boxed(),
        payload in binary(),
    ) -> Publish {
        let packet_id = (qos != QoS::AtMostOnce).then_some(packet_id);
        let dup = dup && packet_id.is_some();
        Publish { dup, retain, qos, topic, packet_id, payload, properties: Some(properties) }
    }
}

prop_compose! {
    fn will()(publish in publish(), will_delay_interval_sec: Option<u32>) -> v5::LastWill {
        let properties = publish.properties.unwrap();
        v5::LastWill {
            qos: publish.qos,
            retain: publish.retain,
            topic: publish.topic,
            message: publish.payload,
            will_delay_interval_sec,
            correlation_data: properties.correlation_data,
            message_expiry_interval: properties.message_expiry_interval,
            content_type: properties.content_type,
            user_properties: properties.user_properties,
            is_utf8_payload: properties.is_utf8_payload.then_some(true),
            response_topic: properties.response_topic,
        }
    }
}

prop_compose! {
    pub fn connect()(
        (clean_start, request_problem_info, request_response_info) in any::<(bool, bool, bool)>(),
        (keep_alive, topic_alias_max, session_expiry_interval_secs) in any::<(u16, u16, u32)>(),
        (receive_max, max_packet_size) in any::<(Option<NonZeroU16>, Option<NonZeroU32>)>(),
        (auth_method, auth_data) in (maybe(text()), maybe(binary())),
        (client_id, username, password) in (text(), maybe(text()), maybe(binary())),
        user_properties in user_properties(),
        last_will in maybe(will().boxed()),
    ) -> v5::Connect {
        v5::Connect {
            clean_start,
            keep_alive,
            session_expiry_interval_secs,
            auth_data: auth_data.filter(|_| auth_method.is_some()),
            auth_method,
            request_problem_info,
            request_response_info,
            receive_max,
            topic_alias_max,
            user_properties,
            max_packet_size,
            last_will,
            client_id,
            username,
            password,
            cert: None,
        }
    }
}

prop_compose! {
    pub fn ack()(
        kind in 0..4,
        packet_id: NonZeroU16,
        first_reason in code(&[0, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99]),
        second_reason in code(&[0, 0x92]),
        properties in user_properties(),
        reason_string in maybe(text()),
    ) -> v5::Packet {
        let second = v5::PublishAck2 {
            packet_id,
            reason_code: second_reason,
            properties: properties.clone(),
            reason_string: reason_string.clone(),
        };
        let first =
            v5::PublishAck { packet_id, reason_code: first_reason, properties, reason_string };
        match kind {
            0 => v5::Packet::PublishAck(first),
            1 => v5::Packet::PublishReceived(first),
            2 => v5::Packet::PublishRelease(second),
            _ => v5::Packet::PublishComplete(second),
        }
    }
}

prop_compose! {
    fn subscription_options()(
        qos in qos(),
        no_local: bool,
        retain_as_published: bool,
        retain_handling in code(&[0, 1, 2]),
    ) -> v5::SubscriptionOptions {
        v5::SubscriptionOptions { qos, no_local, retain_as_published, retain_handling }
    }
}

prop_compose! {
    pub fn subscribe()(
        packet_id: NonZeroU16,
        id in maybe(subscription_id()),
        user_properties in user_properties(),
        topic_filters in vec((text(), subscription_options()), 1..5),
    ) -> v5::Subscribe {
        v5::Subscribe { packet_id, id, user_properties, topic_filters }
    }
}

prop_compose! {
    pub fn unsubscribe()(
        packet_id: NonZeroU16,
        user_properties in user_properties(),
        topic_filters in vec(text(), 1..5),
    ) -> v5::Unsubscribe {
        v5::Unsubscribe { packet_id, user_properties, topic_filters }
    }
}

prop_compose! {
    pub fn disconnect()(
        reason_code in code(&[0, 0, 0, 4, 0x80, 0x81, 0x82, 0x83, 0x90, 0x93, 0x95, 0x98, 0x99]),
        session_expiry_interval_secs: Option<u32>,
        reason_string in maybe(text()),
        user_properties in user_properties(),
    ) -> v5::Disconnect {
        v5::Disconnect {
            reason_code,
            session_expiry_interval_secs,
            server_reference: None,
            reason_string,
            user_properties,
        }
    }
}

/// A version, and the bytes of any packet that its clients send.
pub fn client_packet() -> impl Strategy<Value = (Version, Vec<u8>)> {
    let packet = prop_oneof![
        3 => connect().prop_map(|connect| v5::Packet::Connect(connect.into())).boxed(),
        3 => publish().prop_map(|publish| v5::Packet::Publish(publish.into())).boxed(),
        2 => ack().boxed(),
        2 => subscribe().prop_map(v5::Packet::Subscribe).boxed(),
        2 => unsubscribe().prop_map(v5::Packet::Unsubscribe).boxed(),
        2 => disconnect().prop_map(v5::Packet::Disconnect).boxed(),
        1 => Just(v5::Packet::PingRequest).boxed(),
    ];
    (version(), packet)
        .prop_map(|(version, packet)| (version, for_version(packet, version).encode()))
}

/// As much of a packet as `version` can express.
pub fn for_version(packet: v5::Packet, version: Version) -> Theirs {
    use {v3::Packet as Old, v5::Packet as New};
    Theirs::V3(match packet {
        _ if version == Version::V5 => return Theirs::V5(packet),
        New::Connect(connect) => older_connect(*connect, version).into(),
        New::Publish(publish) => Publish { properties: None, ..*publish }.into(),
        New::PublishAck(ack) => Old::PublishAck { packet_id: ack.packet_id },
        New::PublishReceived(ack) => Old::PublishReceived { packet_id: ack.packet_id },
        New::PublishRelease(ack) => Old::PublishRelease { packet_id: ack.packet_id },
        New::PublishComplete(ack) => Old::PublishComplete { packet_id: ack.packet_id },
        New::Subscribe(v5::Subscribe { packet_id, topic_filters, .. }) => {
            let requests = topic_filters.into_iter().map(|(filter, options)| (filter, options.qos));
            Old::Subscribe { packet_id, topic_filters: requests.collect() }
        }
        New::SubscribeAck(v5::SubscribeAck { packet_id, status, .. }) => {
            let codes = status.into_iter().map(|code| match QoS::try_from(code as u8) {
                Ok(qos) => v3::SubscribeReturnCode::Success(qos),
                Err(_) => v3::SubscribeReturnCode::Failure,
            });
            Old::SubscribeAck { packet_id, status: codes.collect() }
        }
        New::Unsubscribe(v5::Unsubscribe { packet_id, topic_filters, .. }) => {
            Old::Unsubscribe { packet_id, topic_filters }
        }
        New::UnsubscribeAck(ack) => Old::UnsubscribeAck { packet_id: ack.packet_id },
        New::ConnectAck(ack) => Old::ConnectAck(v3::ConnectAck {
            return_code: v3::ConnectAckReason::ConnectionAccepted,
            session_present: ack.session_present && version == Version::V311,
        }),
        New::PingRequest => Old::PingRequest,
        New::PingResponse => Old::PingResponse,
        New::Disconnect(_) => Old::Disconnect,
        New::Auth(_) => unreachable!("AUTH came with MQTT 5"),
    })
}

fn older_connect(connect: v5::Connect, version: Version) -> v3::Connect {
    v3::Connect {
        protocol: Protocol(if version == Version::V31 { 3 } else { 4 }),
        clean_session: connect.clean_start,
        keep_alive: connect.keep_alive,
        last_will: connect.last_will.map(|v5::LastWill { qos, retain, topic, message, .. }| {
            v3::LastWill { qos, retain, topic, message }
        }),
        client_id: connect.client_id,
        password: connect.password.filter(|_| connect.username.is_some()),
        username: connect.username,
        cert: None,
    }
}
