//! CONNECT and DISCONNECT, as clients send them.

use std::borrow::Cow;

use super::properties::{self, *};
use super::publish::check_topic_name;
use super::reply::Peer;
use super::wire::peek_varint;
use super::{Frame, MAX_PACKET_SIZE, QoS, Reader, Reason, Version, Violation, qos_from_bits};

/// Set in the protocol level of MQTT 3 by the bridges of Mosquitto and others.
pub(super) const BRIDGE: u8 = 0x80;

const RESERVED: u8 = 0x01;
pub(super) const CLEAN_START: u8 = 0x02;
const HAS_WILL: u8 = 0x04;
const WILL_QOS: u8 = 0x18;
const WILL_RETAIN: u8 = 0x20;
pub(super) const HAS_PASSWORD: u8 = 0x40;
pub(super) const HAS_USER_NAME: u8 = 0x80;

#[derive(Clone, Debug, PartialEq)]
pub struct Connect<'a> {
    pub peer: Peer,
    pub client_id: &'a str,
    pub clean_start: bool,
    pub keep_alive_seconds: u16,
    /// For MQTT 3, what its Clean Session flag amounts to: 0 or `u32::MAX`, which is for ever.
    pub session_expiry_seconds: u32,
    pub names_authentication_method: bool,
    pub will: Option<Will<'a>>,
    pub user_name: Option<&'a str>,
    pub password: Option<&'a [u8]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Will<'a> {
    pub qos: QoS,
    pub retain: bool,
    pub delay_seconds: u32,
    pub expiry_seconds: Option<u32>,
    pub topic: &'a [u8],
    pub properties: Cow<'a, [u8]>,
    pub payload: &'a [u8],
}

impl<'a> Connect<'a> {
    pub const FIRST_BYTE: u8 = 0x10;

    /// The version in what may be only the start of a CONNECT. A refusal is sent in that
    /// version's format.
    pub fn version(start: &[u8]) -> Option<Version> {
        read_version(&mut after_fixed_header(start)?).ok().map(|(version, _)| version)
    }

    /// The format in which to refuse a protocol level that is not served: that of the nearest one.
    pub fn nearest_version(start: &[u8]) -> Version {
        let level = after_fixed_header(start).and_then(|mut it| it.binary().and(it.u8()).ok());
        match level {
            Some(6..BRIDGE | 0x85..) => Version::V5,
            _ => Version::V311,
        }
    }

    pub fn decode(frame: Frame<'a>) -> Result<Self, Violation> {
        let mut reader = Reader::new(frame.body);
        let (version, is_bridge) = read_version(&mut reader)?;
        let flags = reader.u8()?;
        check_flags(flags, version)?;
        let clean_start = flags & CLEAN_START != 0;
        let keep_alive_seconds = reader.u16()?;
        let block = properties::block(&mut reader, version)?;
        let mut connect = Self {
            peer: Peer { is_bridge, ..Peer::new(version) },
            client_id: reader.string()?,
            clean_start,
            keep_alive_seconds,
            session_expiry_seconds: if clean_start || version == Version::V5 {
                0
            } else {
                u32::MAX
            },
            names_authentication_method: false,
            will: (flags & HAS_WILL != 0).then(|| will(&mut reader, flags, version)).transpose()?,
            user_name: (flags & HAS_USER_NAME != 0).then(|| reader.string()).transpose()?,
            password: (flags & HAS_PASSWORD != 0).then(|| reader.binary()).transpose()?,
        };
        connect.apply_properties(block)?;
        reader.finish().map(|()| connect)
    }

    fn apply_properties(&mut self, block: &[u8]) -> Result<(), Violation> {
        const ALLOWED: Allowed = Allowed::only(&[
            SESSION_EXPIRY,
            RECEIVE_MAXIMUM,
            MAXIMUM_PACKET_SIZE,
            TOPIC_ALIAS_MAXIMUM,
            REQUEST_RESPONSE_INFORMATION,
            REQUEST_PROBLEM_INFORMATION,
            AUTHENTICATION_METHOD,
            AUTHENTICATION_DATA,
        ]);
        let mut has_authentication_data = false;
        properties::check(block, ALLOWED, |id, number, _| match id {
            SESSION_EXPIRY => self.session_expiry_seconds = number,
            RECEIVE_MAXIMUM => self.peer.receive_maximum = number as u16,
            MAXIMUM_PACKET_SIZE => self.peer.max_packet_size = number.min(MAX_PACKET_SIZE as u32),
            TOPIC_ALIAS_MAXIMUM => self.peer.topic_alias_maximum = number as u16,
            REQUEST_PROBLEM_INFORMATION => self.peer.wants_reason_strings = number == 1,
            AUTHENTICATION_METHOD => self.names_authentication_method = true,
            AUTHENTICATION_DATA => has_authentication_data = true,
            _ => {}
        })?;
        if has_authentication_data && !self.names_authentication_method {
            return Err(Violation::forbidden("Authentication Data comes without a method"));
        }
        Ok(())
    }
}

fn after_fixed_header(start: &[u8]) -> Option<Reader<'_>> {
    let rest = start.strip_prefix(&[Connect::FIRST_BYTE])?;
    let (_, width) = peek_varint(rest, true).ok()??;
    Some(Reader::new(&rest[width..]))
}

/// Also returns whether the client calls itself a bridge.
fn read_version(reader: &mut Reader<'_>) -> Result<(Version, bool), Violation> {
    match (reader.binary()?, reader.u8()?) {
        (b"MQIsdp", level) if level & !BRIDGE == 3 => Ok((Version::V31, level != 3)),
        (b"MQTT", level) if level & !BRIDGE == 4 => Ok((Version::V311, level != 4)),
        (b"MQTT", 5) => Ok((Version::V5, false)),
        (b"MQTT" | b"MQIsdp", _) => {
            Err(Violation::new(Reason::UnsupportedVersion, "this is not MQTT 3.1, 3.1.1 or 5.0"))
        }
        _ => Err(Violation::malformed("the protocol name is not MQTT")),
    }
}

fn check_flags(flags: u8, version: Version) -> Result<(), Violation> {
    if flags & RESERVED != 0 {
        Err(Violation::malformed("the reserved CONNECT flag is set"))
    } else if flags & HAS_WILL == 0 && flags & (WILL_QOS | WILL_RETAIN) != 0 {
        Err(Violation::malformed("will QoS or retain is set without a will"))
    } else if version != Version::V5 && flags & (HAS_USER_NAME | HAS_PASSWORD) == HAS_PASSWORD {
        Err(Violation::malformed("a password comes without a user name"))
    } else {
        Ok(())
    }
}

fn will<'a>(reader: &mut Reader<'a>, flags: u8, version: Version) -> Result<Will<'a>, Violation> {
    let block = properties::block(reader, version)?;
    let properties = MessageProperties::split(block, OF_MESSAGE.and(WILL_DELAY))?;
    let topic = reader.binary()?;
    check_topic_name(topic)?;
    Ok(Will {
        qos: qos_from_bits(flags >> 3)?,
        retain: flags & WILL_RETAIN != 0,
        delay_seconds: properties.will_delay_seconds,
        expiry_seconds: properties.expiry_seconds,
        topic,
        properties: properties.forwarded,
        payload: reader.binary()?,
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Disconnect {
    /// Only a normal disconnection discards the will [MQTT-3.14.4-3].
    pub is_normal: bool,
    pub session_expiry_seconds: Option<u32>,
}

impl Disconnect {
    pub(super) fn decode(mut reader: Reader<'_>, version: Version) -> Result<Self, Violation> {
        const ALLOWED: Allowed = Allowed::only(&[SESSION_EXPIRY, REASON_STRING, SERVER_REFERENCE]);
        let reason = if version == Version::V5 && !reader.is_empty() { reader.u8()? } else { 0 };
        if !matches!(reason, 0 | 0x04 | 0x80..=0x83 | 0x90 | 0x93..=0x99) {
            return Err(Violation::forbidden("a client may not give this DISCONNECT reason"));
        }
        let mut session_expiry_seconds = None;
        if !reader.is_empty() {
            properties::check(
                properties::block(&mut reader, version)?,
                ALLOWED,
                |id, number, _| {
                    if id == SESSION_EXPIRY {
                        session_expiry_seconds = Some(number);
                    }
                },
            )?;
        }
        reader.finish().map(|()| Self { is_normal: reason == 0, session_expiry_seconds })
    }
}
