//! The chunks of mosquitto.db, in formats 5 and 6.
//!
//! Each starts with a C struct as it lay in memory. Its numbers are big-endian, but for message ids
//! and times, which are in the writer's own order. Its padding depends on the writer's machine.

use crate::protocol::{
    Frame, Publish, QoS, Reader, SubscriptionOptions, Version, Violation, put_binary, qos_from_bits,
};

pub(super) enum Chunk<'a> {
    Header { is_final: bool },
    Message(StoredMessage<'a>),
    Client(Client<'a>),
    Delivery { client_id: &'a str, message_id: u64, delivery: Delivery },
    Subscription { client_id: &'a str, subscription: Subscription },
    Retained { message_id: u64 },
}

pub struct StoredMessage<'a> {
    pub(super) id: u64,
    /// In seconds since 1970.
    pub expires_at: Option<u64>,
    pub publisher: Publisher<'a>,
    pub topic: &'a str,
    pub qos: QoS,
    pub retain: bool,
    pub payload: &'a [u8],
    /// `None` if one of them has a value that MQTT forbids, which Mosquitto lets pass.
    pub properties: Option<Vec<u8>>,
}

pub struct Publisher<'a> {
    pub id: &'a str,
    pub user: Option<&'a str>,
    /// Of its listener, or 0.
    pub port: u16,
}

pub(super) struct Client<'a> {
    pub id: &'a str,
    /// Not checked yet, since it may be [stale](super::users::Users).
    pub user: &'a [u8],
    pub port: u16,
    pub expiry_seconds: u32,
    pub expires_at: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub stage: Stage,
    pub packet_id: u16,
    pub qos: QoS,
    pub retain: bool,
    /// 0 for none.
    pub subscription_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Queued,
    /// The client may have it.
    Sent,
    /// The client has answered with PUBREC.
    Received,
    /// It is from the client, and Mosquitto would pass it on at the PUBREL.
    Unreleased,
}

pub struct Subscription {
    pub filter: Box<str>,
    pub options: SubscriptionOptions,
    /// 0 for none.
    pub id: u32,
}

const MAX_SUBSCRIPTION_ID: u32 = (1 << 28) - 1;

const fn wrong(detail: &'static str) -> Violation {
    Violation::malformed(detail)
}

impl<'a> Chunk<'a> {
    pub fn parse(kind: u32, body: &'a [u8], format: u32) -> Result<Self, Violation> {
        let reader = Reader::new(body);
        match kind {
            1 => header(body),
            2 => StoredMessage::parse(body).map(Self::Message),
            3 => delivery(reader),
            4 => retained(reader),
            5 => subscription(reader),
            6 => client(reader, format).map(Self::Client),
            _ => Err(wrong("a record is of no known kind")),
        }
    }
}

fn header(body: &[u8]) -> Result<Chunk<'_>, Violation> {
    match (body.len(), body.get(8..10)) {
        (10..=16, Some(&[is_final @ (0 | 1), 8])) => Ok(Chunk::Header { is_final: is_final == 1 }),
        _ => Err(wrong("the first record is not valid")),
    }
}

impl<'a> StoredMessage<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, Violation> {
        let reader = &mut Reader::new(body);
        let (id, expires_at, payload_size) = (message_id(reader)?, time(reader)?, reader.u32()?);
        let _packet_id = reader.u16()?;
        let (id_size, user_size, topic_size) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let (port, qos, retain) = (reader.u16()?, qos(reader)?, flag(reader.u8()?)?);
        let (publisher, user) = (text(reader, id_size)?, user(reader, user_size)?);
        let topic = text(reader, topic_size)?;
        if topic.is_empty() || topic.contains(['+', '#']) || topic.contains(char::is_control) {
            return Err(wrong("a message's topic is not valid"));
        }
        let payload = reader.bytes(payload_size as usize)?;
        let publisher = Publisher { id: publisher, user, port };
        let properties = properties(reader.rest())?;
        Ok(Self { id, expires_at, publisher, topic, qos, retain, payload, properties })
    }
}

/// They are stored as a PUBLISH has them, so the codec checks them as part of one.
fn properties(stored: &[u8]) -> Result<Option<Vec<u8>>, Violation> {
    if stored.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let mut body = Vec::new();
    put_binary(&mut body, b"topic");
    body.extend_from_slice(stored);
    match Publish::decode(Frame { first_byte: 0x30, body: &body }, Version::V5, b"topic") {
        Ok(publish) if publish.payload.is_empty() => Ok(Some(publish.properties.into_owned())),
        Err(violation) if violation.reason != wrong("").reason => Ok(None),
        _ => Err(wrong("a message's properties are not valid")),
    }
}

fn client(mut reader: Reader<'_>, format: u32) -> Result<Client<'_>, Violation> {
    let reader = &mut reader;
    let (expires_at, expiry_seconds) = (time(reader)?, reader.u32()?);
    let (_last_packet_id, id_size) = (reader.u16()?, reader.u16()?);
    let (port, user_size) = if format == 5 { (0, 0) } else { (reader.u16()?, reader.u16()?) };
    match reader.rest().len().checked_sub(usize::from(id_size) + usize::from(user_size)) {
        Some(padding @ (0 | 4)) => _ = reader.bytes(padding)?,
        _ => return Err(wrong("a session's record has the wrong length")),
    }
    let (id, user) = (text(reader, id_size)?, reader.bytes(user_size.into())?);
    Ok(Client { id, user, port, expiry_seconds, expires_at })
}

fn delivery(mut reader: Reader<'_>) -> Result<Chunk<'_>, Violation> {
    let reader = &mut reader;
    let (message_id, packet_id, id_size) = (message_id(reader)?, reader.u16()?, reader.u16()?);
    let (qos, state, flags, is_outgoing) = (qos(reader)?, reader.u8()?, reader.u8()?, reader.u8()?);
    let stage = match (flag(is_outgoing)?, state, qos) {
        (_, 12.., _) => return Err(wrong("a queued message is in no known state")),
        (false, ..) => Stage::Unreleased,
        (true, 6 | 9, QoS::ExactlyOnce) => Stage::Received,
        (true, 2..=5, QoS::AtLeastOnce | QoS::ExactlyOnce) => Stage::Sent,
        (true, ..) => Stage::Queued,
    };
    let client_id = text(reader, id_size)?;
    let subscription_id = subscription_id(reader)?;
    let delivery = Delivery { stage, packet_id, qos, retain: flag(flags >> 4)?, subscription_id };
    Ok(Chunk::Delivery { client_id, message_id, delivery })
}

/// The only property that a delivery has of its own.
fn subscription_id(reader: &mut Reader<'_>) -> Result<u32, Violation> {
    if reader.is_empty() {
        return Ok(0);
    }
    if reader.varint()? != reader.rest().len() || reader.u8()? != 0x0B {
        return Err(wrong("a queued message's properties are not valid"));
    }
    let id = reader.varint()?;
    reader.finish().map(|()| id as u32)
}

fn retained(mut reader: Reader<'_>) -> Result<Chunk<'_>, Violation> {
    let message_id = message_id(&mut reader)?;
    reader.finish().map(|()| Chunk::Retained { message_id })
}

fn subscription(mut reader: Reader<'_>) -> Result<Chunk<'_>, Violation> {
    let reader = &mut reader;
    let (id, id_size, filter_size) = (reader.u32()?, reader.u16()?, reader.u16()?);
    let options = SubscriptionOptions::from_byte(qos(reader)? as u8 | reader.u8()?, Version::V5)?;
    let _padding = reader.bytes(2)?;
    let (client_id, filter) = (text(reader, id_size)?, text(reader, filter_size)?.into());
    if id > MAX_SUBSCRIPTION_ID || !reader.is_empty() {
        return Err(wrong("a subscription is not valid"));
    }
    Ok(Chunk::Subscription { client_id, subscription: Subscription { filter, options, id } })
}

/// Ids need only be equal, so the wrong order does no harm.
fn message_id(reader: &mut Reader<'_>) -> Result<u64, Violation> {
    reader.u64().map(u64::swap_bytes)
}

/// Read in the wrong order, a time is billions of years off.
fn time(reader: &mut Reader<'_>) -> Result<Option<u64>, Violation> {
    let number = reader.u64()?;
    Ok(Some(number.min(number.swap_bytes())).filter(|&seconds| seconds != 0))
}

fn qos(reader: &mut Reader<'_>) -> Result<QoS, Violation> {
    match reader.u8()? {
        bits @ 0..=2 => qos_from_bits(bits),
        _ => Err(wrong("a QoS is above 2")),
    }
}

fn flag(byte: u8) -> Result<bool, Violation> {
    if byte > 1 { Err(wrong("a flag is neither 0 nor 1")) } else { Ok(byte == 1) }
}

fn text<'a>(reader: &mut Reader<'a>, size: u16) -> Result<&'a str, Violation> {
    let text = str::from_utf8(reader.bytes(size.into())?).ok().filter(|it| is_string(it));
    text.ok_or(wrong("a name is not valid UTF-8"))
}

/// Whether MQTT allows it in a string.
fn is_string(text: &str) -> bool {
    let is_noncharacter = |code| matches!(code, 0xFDD0..=0xFDEF) || code & 0xFFFE == 0xFFFE;
    !text.contains('\0') && (text.is_ascii() || !text.chars().map(u32::from).any(is_noncharacter))
}

pub(super) fn user<'a>(reader: &mut Reader<'a>, size: u16) -> Result<Option<&'a str>, Violation> {
    text(reader, size).map(|name| Some(name).filter(|name| !name.is_empty()))
}
