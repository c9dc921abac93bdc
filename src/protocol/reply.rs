//! The packets that only a server sends.

use bytes::BytesMut;
pub use mqttbytes::v5::{SubscribeReasonCode, UnsubAckReason};
use mqttbytes::{v4, v5};

use super::properties::REASON_STRING;
use super::wire::{put_binary, put_varint, varint_width};
use super::{MAX_PACKET_SIZE, QoS, Reason, Version, Violation};

/// A client's protocol version, and the limits that its CONNECT sets on what it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub version: Version,
    pub receive_maximum: u16,
    pub max_packet_size: u32,
    pub topic_alias_maximum: u16,
    pub wants_reason_strings: bool,
    /// An MQTT 3 client that asks for No Local and Retain As Published on every subscription.
    pub is_bridge: bool,
}

impl Peer {
    /// A client that has stated nothing but its version.
    pub fn new(version: Version) -> Self {
        Self {
            version,
            receive_maximum: u16::MAX,
            max_packet_size: MAX_PACKET_SIZE as u32,
            topic_alias_maximum: 0,
            wants_reason_strings: true,
            is_bridge: false,
        }
    }

    #[inline]
    pub fn accepts(&self, packet_size: usize) -> bool {
        packet_size <= self.max_packet_size as usize
    }
}

/// The limits that the CONNACK sets on what a client sends. A reload does not change them.
#[derive(Clone, Copy, Debug)]
pub struct Granted {
    pub receive_maximum: u16,
    pub max_packet_size: u32,
    pub topic_alias_maximum: u16,
}

/// The CONNACK of an accepted client. In MQTT 3, only `session_present` is sent.
pub struct ConnAck<'a> {
    pub session_present: bool,
    pub granted: Granted,
    pub assigned_client_id: Option<&'a str>,
    pub keep_alive_seconds: Option<u16>,
    pub session_expiry_seconds: Option<u32>,
}

pub fn connack(peer: Peer, connack: &ConnAck<'_>) -> BytesMut {
    if peer.version != Version::V5 {
        // The flag came with MQTT 3.1.1.
        let present = connack.session_present && peer.version == Version::V311;
        return encoded(|out| v4::ConnAck::new(v4::ConnectReturnCode::Success, present).write(out));
    }
    let properties = Some(v5::ConnAckProperties {
        receive_max: Some(connack.granted.receive_maximum),
        max_packet_size: Some(connack.granted.max_packet_size),
        topic_alias_max: Some(connack.granted.topic_alias_maximum),
        assigned_client_identifier: connack.assigned_client_id.map(String::from),
        server_keep_alive: connack.keep_alive_seconds,
        session_expiry_interval: connack.session_expiry_seconds,
        ..v5::ConnAckProperties::new()
    });
    let (session_present, code) = (connack.session_present, v5::ConnectReturnCode::Success);
    encoded(|out| v5::ConnAck { session_present, code, properties }.write(out))
}

/// The CONNACK of a refused client. Nothing, where MQTT 3 has no code for the cause.
pub fn refusal(out: &mut Vec<u8>, peer: Peer, cause: Violation) {
    if peer.version == Version::V5 {
        return put_with_reason(out, 0x20, &[0, cause.reason as u8], cause.detail, peer);
    }
    let code = match cause.reason {
        Reason::UnsupportedVersion => v4::ConnectReturnCode::RefusedProtocolVersion,
        Reason::ClientIdInvalid => v4::ConnectReturnCode::BadClientId,
        Reason::BadCredentials => v4::ConnectReturnCode::BadUserNamePassword,
        Reason::NotAuthorized | Reason::Banned => v4::ConnectReturnCode::NotAuthorized,
        Reason::ServerUnavailable | Reason::QuotaExceeded => {
            v4::ConnectReturnCode::ServiceUnavailable
        }
        _ => return,
    };
    out.extend_from_slice(&encoded(|out| v4::ConnAck::new(code, false).write(out)));
}

/// A DISCONNECT, which servers send only in MQTT 5.
pub fn disconnect(out: &mut Vec<u8>, peer: Peer, cause: Violation) {
    if peer.version == Version::V5 {
        // Only a CONNACK has a code for a ban.
        let is_ban = cause.reason == Reason::Banned;
        let reason = if is_ban { Reason::NotAuthorized } else { cause.reason };
        put_with_reason(out, 0xE0, &[reason as u8], cause.detail, peer);
    }
}

pub fn suback(
    peer: Peer,
    packet_id: u16,
    codes: Vec<SubscribeReasonCode>,
    problem: Option<&str>,
) -> BytesMut {
    if peer.version != Version::V5 {
        let codes = codes.into_iter().map(|code| match code {
            SubscribeReasonCode::QoS0 => v4::SubscribeReasonCode::Success(QoS::AtMostOnce),
            SubscribeReasonCode::QoS1 => v4::SubscribeReasonCode::Success(QoS::AtLeastOnce),
            SubscribeReasonCode::QoS2 => v4::SubscribeReasonCode::Success(QoS::ExactlyOnce),
            _ => v4::SubscribeReasonCode::Failure,
        });
        return encoded(|out| v4::SubAck::new(packet_id, codes.collect()).write(out));
    }
    let mut suback = v5::SubAck::new(packet_id, codes);
    suback.properties = problem.filter(|_| peer.wants_reason_strings).map(|problem| {
        v5::SubAckProperties { reason_string: Some(problem.into()), user_properties: Vec::new() }
    });
    if !peer.accepts(1 + varint_width(suback.len()) + suback.len()) {
        suback.properties = None;
    }
    encoded(|out| suback.write(out))
}

pub fn unsuback(peer: Peer, packet_id: u16, reasons: Vec<UnsubAckReason>) -> BytesMut {
    encoded(|out| match peer.version {
        Version::V5 => v5::UnsubAck { pkid: packet_id, reasons, properties: None }.write(out),
        _ => v4::UnsubAck::new(packet_id).write(out),
    })
}

pub fn ping_response() -> BytesMut {
    encoded(|out| v4::PingResp.write(out))
}

fn encoded(write: impl FnOnce(&mut BytesMut) -> Result<usize, mqttbytes::Error>) -> BytesMut {
    let mut out = BytesMut::new();
    // The only error is a packet over 256 MiB, and a reply is smaller than its request.
    let written = write(&mut out);
    debug_assert!(written.is_ok());
    out
}

/// A packet of `fields` and a reason string, which is left out if the client cannot take it.
/// The property length is always there, since some clients fail on the shorter form.
pub(super) fn put_with_reason(out: &mut Vec<u8>, first: u8, fields: &[u8], text: &str, peer: Peer) {
    let property = 3 + text.len();
    let length = fields.len() + varint_width(property) + property;
    let fits = peer.accepts(1 + varint_width(length) + length);
    out.push(first);
    put_varint(out, if fits { length } else { fields.len() + 1 });
    out.extend_from_slice(fields);
    put_varint(out, if fits { property } else { 0 });
    if fits {
        out.push(REASON_STRING);
        put_binary(out, text.as_bytes());
    }
}
