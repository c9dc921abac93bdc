//! Reading the packets that a server sends.

use std::fmt;

use super::properties::{self, *};
use super::{Ack, Frame, MAX_PACKET_SIZE, Publish, QoS, Reader, Version, Violation, qos_from_bits};

#[derive(Clone, Debug, PartialEq)]
pub enum Response<'a> {
    ConnAck {
        verdict: Verdict,
        limits: ServerLimits,
    },
    Publish(Publish<'a>),
    Ack(Ack, Verdict),
    /// For the first filter of the request. A code under 0x80 is the QoS granted.
    SubAck {
        packet_id: u16,
        verdict: Verdict,
    },
    UnsubAck {
        packet_id: u16,
    },
    Pong,
    Disconnect(Verdict),
}

/// The limits that a server states in its CONNACK, and whether it had a session for the client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerLimits {
    pub session_present: bool,
    pub receive_maximum: u16,
    pub maximum_qos: QoS,
    pub max_packet_size: usize,
    pub retain_available: bool,
    /// Replaces the client's own [MQTT-3.2.2-21].
    pub keep_alive_seconds: Option<u16>,
}

impl ServerLimits {
    /// The standard's defaults, for properties that the CONNACK leaves out.
    pub const UNSTATED: Self = Self {
        session_present: false,
        receive_maximum: u16::MAX,
        maximum_qos: QoS::ExactlyOnce,
        max_packet_size: MAX_PACKET_SIZE,
        retain_available: true,
        keep_alive_seconds: None,
    };
}

/// An MQTT 5 reason code, and the server's own words if it gave any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub code: u8,
    /// Short and free of control characters, so that it is safe to show.
    pub explanation: Option<String>,
}

impl Verdict {
    const MAX_EXPLANATION_CHARS: usize = 200;

    fn of(code: u8) -> Self {
        Self { code, explanation: None }
    }

    pub fn is_refusal(&self) -> bool {
        self.code >= 0x80
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.explanation.as_deref().unwrap_or(match self.code {
            ..=0x7F => "no error",
            0x81 => "malformed packet",
            0x82 => "protocol error",
            0x83 => "implementation specific error",
            0x84 => "unsupported protocol version",
            0x85 => "client id not valid",
            0x86 => "bad user name or password",
            0x87 => "not authorized",
            0x88 => "server unavailable",
            0x89 => "server busy",
            0x8A => "banned",
            0x8B => "server shutting down",
            0x8D => "keep alive timeout",
            0x8E => "session taken over",
            0x8F => "topic filter not valid",
            0x90 => "topic name not valid",
            0x93 => "Receive Maximum exceeded",
            0x95 => "packet too large",
            0x96 => "message rate too high",
            0x97 => "quota exceeded",
            0x98 => "administrative action",
            0x99 => "payload format not valid",
            0x9A => "retain not supported",
            0x9B => "QoS not supported",
            0x9C | 0x9D => "use another server",
            0x9E => "shared subscriptions not supported",
            0x9F => "connection rate exceeded",
            0xA2 => "wildcard subscriptions not supported",
            _ => "unspecified error",
        });
        write!(formatter, "{words} ({:#04X})", self.code)
    }
}

impl<'a> Response<'a> {
    /// For a client that allows no topic aliases and gives no subscription identifiers.
    #[inline]
    pub fn decode(frame: Frame<'a>, version: Version) -> Result<Self, Violation> {
        if frame.is_publish() {
            return match Publish::decode(frame, version, &[])? {
                publish if publish.topic_alias.is_none() => Ok(Self::Publish(publish)),
                _ => Err(Violation::forbidden("a topic alias, though none was allowed")),
            };
        }
        match Ack::decode(frame, version)? {
            Some(ack) if ack.is_refusal() => {
                // Behind the packet id and the reason code.
                let mut reader = Reader::new(&frame.body[3..]);
                let explanation = read_properties(&mut reader, version, OF_ANY, |_, _| {})?;
                Ok(Self::Ack(ack, Verdict { code: ack.reason, explanation }))
            }
            Some(ack) => Ok(Self::Ack(ack, Verdict::of(ack.reason))),
            None => Self::decode_rare(frame, version),
        }
    }

    fn decode_rare(frame: Frame<'a>, version: Version) -> Result<Self, Violation> {
        let mut reader = Reader::new(frame.body);
        match frame.first_byte {
            0x20 => Self::decode_connack(reader, version),
            0x90 => {
                let packet_id = reader.packet_id()?;
                let explanation = read_properties(&mut reader, version, OF_ANY, |_, _| {})?;
                Ok(Self::SubAck { packet_id, verdict: Verdict { code: reader.u8()?, explanation } })
            }
            0xB0 => Ok(Self::UnsubAck { packet_id: reader.packet_id()? }),
            0xD0 => reader.finish().map(|()| Self::Pong),
            0xE0 => {
                let code = reader.u8().unwrap_or(0);
                let explanation = read_properties(&mut reader, version, OF_ANY, |_, _| {})?;
                Ok(Self::Disconnect(Verdict { code, explanation }))
            }
            _ => Err(Violation::malformed("not a packet that an MQTT server sends")),
        }
    }

    fn decode_connack(mut reader: Reader<'a>, version: Version) -> Result<Self, Violation> {
        let mut limits =
            ServerLimits { session_present: reader.u8()? & 1 == 1, ..ServerLimits::UNSTATED };
        // A server that lacks MQTT 5 refuses it with an MQTT 3 CONNACK.
        let code = match reader.u8()? {
            1 => 0x84,
            2 => 0x85,
            3 => 0x88,
            4 => 0x86,
            5 => 0x87,
            6..0x80 => 0x80,
            code => code,
        };
        let explanation =
            read_properties(&mut reader, version, OF_CONNACK, |id, number| match id {
                RECEIVE_MAXIMUM => limits.receive_maximum = number as u16,
                MAXIMUM_QOS => {
                    limits.maximum_qos = qos_from_bits(number as u8).unwrap_or(QoS::AtMostOnce)
                }
                MAXIMUM_PACKET_SIZE => {
                    limits.max_packet_size = MAX_PACKET_SIZE.min(number as usize)
                }
                RETAIN_AVAILABLE => limits.retain_available = number == 1,
                SERVER_KEEP_ALIVE => limits.keep_alive_seconds = Some(number as u16),
                _ => {}
            })?;
        reader.finish().map(|()| Self::ConnAck { verdict: Verdict { code, explanation }, limits })
    }
}

const OF_ANY: Allowed = Allowed::only(&[REASON_STRING, SERVER_REFERENCE]);

const OF_CONNACK: Allowed = Allowed::only(&[
    SESSION_EXPIRY,
    ASSIGNED_CLIENT_ID,
    SERVER_KEEP_ALIVE,
    RESPONSE_INFORMATION,
    SERVER_REFERENCE,
    REASON_STRING,
    RECEIVE_MAXIMUM,
    TOPIC_ALIAS_MAXIMUM,
    MAXIMUM_QOS,
    RETAIN_AVAILABLE,
    MAXIMUM_PACKET_SIZE,
    WILDCARDS_AVAILABLE,
    SUBSCRIPTION_IDS_AVAILABLE,
    SHARING_AVAILABLE,
]);

/// Returns the reason string. A packet may end before its properties.
fn read_properties(
    reader: &mut Reader<'_>,
    version: Version,
    allowed: Allowed,
    mut visit: impl FnMut(u8, u32),
) -> Result<Option<String>, Violation> {
    let block = if reader.is_empty() { &[] } else { properties::block(reader, version)? };
    let mut explanation = None;
    properties::check(block, allowed, |id, number, bytes| match (id, bytes) {
        (REASON_STRING, [_, _, _, text @ ..]) => {
            let text = String::from_utf8_lossy(text);
            let shown = text.chars().filter(|character| !character.is_control());
            explanation = Some(shown.take(Verdict::MAX_EXPLANATION_CHARS).collect());
        }
        _ => visit(id, number),
    })?;
    Ok(explanation)
}
