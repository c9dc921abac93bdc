//! MQTT 5 properties (section 2.2.2): checked once, then forwarded as bytes.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::publish::check_topic_name;
use super::wire::{Reader, check_text, put_varint};
use super::{Version, Violation};

pub(super) const PAYLOAD_FORMAT: u8 = 0x01;
pub(super) const MESSAGE_EXPIRY: u8 = 0x02;
pub(super) const CONTENT_TYPE: u8 = 0x03;
pub(super) const RESPONSE_TOPIC: u8 = 0x08;
pub(super) const CORRELATION_DATA: u8 = 0x09;
pub(super) const SUBSCRIPTION_ID: u8 = 0x0B;
pub(super) const SESSION_EXPIRY: u8 = 0x11;
pub(super) const ASSIGNED_CLIENT_ID: u8 = 0x12;
pub(super) const SERVER_KEEP_ALIVE: u8 = 0x13;
pub(super) const AUTHENTICATION_METHOD: u8 = 0x15;
pub(super) const AUTHENTICATION_DATA: u8 = 0x16;
pub(super) const REQUEST_PROBLEM_INFORMATION: u8 = 0x17;
pub(super) const WILL_DELAY: u8 = 0x18;
pub(super) const REQUEST_RESPONSE_INFORMATION: u8 = 0x19;
pub(super) const RESPONSE_INFORMATION: u8 = 0x1A;
pub(super) const SERVER_REFERENCE: u8 = 0x1C;
pub(super) const REASON_STRING: u8 = 0x1F;
pub(super) const RECEIVE_MAXIMUM: u8 = 0x21;
pub(super) const TOPIC_ALIAS_MAXIMUM: u8 = 0x22;
pub(super) const TOPIC_ALIAS: u8 = 0x23;
pub(super) const MAXIMUM_QOS: u8 = 0x24;
pub(super) const RETAIN_AVAILABLE: u8 = 0x25;
pub(super) const USER_PROPERTY: u8 = 0x26;
pub(super) const MAXIMUM_PACKET_SIZE: u8 = 0x27;
pub(super) const WILDCARDS_AVAILABLE: u8 = 0x28;
pub(super) const SUBSCRIPTION_IDS_AVAILABLE: u8 = 0x29;
pub(super) const SHARING_AVAILABLE: u8 = 0x2A;

/// The properties that a packet may carry. User properties are allowed everywhere.
#[derive(Clone, Copy)]
pub(super) struct Allowed(u64);

impl Allowed {
    pub const fn only(ids: &[u8]) -> Self {
        match ids {
            [] => Self(1 << USER_PROPERTY),
            [id, rest @ ..] => Self::only(rest).and(*id),
        }
    }

    pub const fn and(self, id: u8) -> Self {
        Self(self.0 | 1 << id)
    }
}

/// What an application message carries, in a PUBLISH or as a will.
pub(super) const OF_MESSAGE: Allowed = Allowed::only(&[
    PAYLOAD_FORMAT,
    MESSAGE_EXPIRY,
    CONTENT_TYPE,
    RESPONSE_TOPIC,
    CORRELATION_DATA,
]);

/// A packet's properties as they were sent, without their length. Empty before MQTT 5.
#[inline]
pub(super) fn block<'a>(reader: &mut Reader<'a>, version: Version) -> Result<&'a [u8], Violation> {
    if version != Version::V5 {
        return Ok(&[]);
    }
    let length = reader.varint()?;
    reader.bytes(length)
}

/// Checks a block, and shows `visit` each property's id, its number (0 for text), and its bytes.
pub(super) fn check<'a>(
    block: &'a [u8],
    allowed: Allowed,
    mut visit: impl FnMut(u8, u32, &'a [u8]),
) -> Result<(), Violation> {
    let (mut reader, mut seen) = (Reader::new(block), 0);
    while let start @ &[id, ..] = reader.rest() {
        let bit = 1u64.checked_shl(id.into()).unwrap_or(0);
        if allowed.0 & bit == 0 {
            return Err(Violation::malformed("a property is unknown or not allowed here"));
        }
        if seen & bit != 0 && id != USER_PROPERTY {
            return Err(Violation::forbidden("a property is given twice"));
        }
        seen |= bit;
        let number = value(&mut reader)?;
        visit(id, number, &start[..start.len() - reader.rest().len()]);
    }
    Ok(())
}

/// Each property's id, its number (0 for text) and the bytes of its value, up to one that is invalid.
pub(super) fn each(block: &[u8]) -> impl Iterator<Item = (u8, u32, &[u8])> {
    let mut reader = Reader::new(block);
    std::iter::from_fn(move || {
        let (&id, start) = reader.rest().split_first()?;
        let number = value(&mut reader).ok()?;
        Some((id, number, &start[..start.len() - reader.rest().len()]))
    })
}

/// Takes one property off `reader`.
fn value(reader: &mut Reader<'_>) -> Result<u32, Violation> {
    let positive = |number, detail| match number {
        0 => Err(Violation::forbidden(detail)),
        _ => Ok(number),
    };
    match reader.u8()? {
        PAYLOAD_FORMAT
        | REQUEST_PROBLEM_INFORMATION
        | REQUEST_RESPONSE_INFORMATION
        | MAXIMUM_QOS
        | RETAIN_AVAILABLE
        | WILDCARDS_AVAILABLE..=SHARING_AVAILABLE => match reader.u8()? {
            flag @ (0 | 1) => Ok(flag.into()),
            _ => Err(Violation::forbidden("a yes-or-no property is neither 0 nor 1")),
        },
        TOPIC_ALIAS | TOPIC_ALIAS_MAXIMUM | SERVER_KEEP_ALIVE => reader.u16().map(u32::from),
        MESSAGE_EXPIRY | SESSION_EXPIRY | WILL_DELAY => reader.u32(),
        RECEIVE_MAXIMUM => positive(reader.u16()?.into(), "Receive Maximum is 0"),
        MAXIMUM_PACKET_SIZE => positive(reader.u32()?, "Maximum Packet Size is 0"),
        SUBSCRIPTION_ID => positive(reader.varint()? as u32, "the subscription identifier is 0"),
        CORRELATION_DATA | AUTHENTICATION_DATA => reader.binary().map(|_| 0),
        RESPONSE_TOPIC => check_topic_name(reader.binary()?).map(|()| 0),
        USER_PROPERTY => check_pair(reader).map(|()| 0),
        _ => reader.string().map(|_| 0),
    }
}

#[inline(always)]
fn check_pair(reader: &mut Reader<'_>) -> Result<(), Violation> {
    check_text(reader.binary()?)?;
    check_text(reader.binary()?)
}

/// A message's properties, split into those that divvy acts on and those that it passes on.
#[derive(Default)]
pub(super) struct MessageProperties<'a> {
    pub expiry_seconds: Option<u32>,
    pub topic_alias: Option<u16>,
    pub will_delay_seconds: u32,
    pub forwarded: Cow<'a, [u8]>,
}

impl<'a> MessageProperties<'a> {
    #[inline(always)]
    pub fn split(block: &'a [u8], allowed: Allowed) -> Result<Self, Violation> {
        // Most often there are only user properties, and all of them are passed on.
        let mut reader = Reader::new(block);
        while let [USER_PROPERTY, pair @ ..] = reader.rest() {
            reader = Reader::new(pair);
            check_pair(&mut reader)?;
        }
        match reader.is_empty() {
            true => Ok(Self { forwarded: Cow::Borrowed(block), ..Self::default() }),
            false => Self::split_any(block, allowed),
        }
    }

    #[inline(never)]
    fn split_any(block: &'a [u8], allowed: Allowed) -> Result<Self, Violation> {
        let mut split = Self::default();
        // Nothing is copied if the properties to forward are next to each other, as is usual.
        let (mut offset, mut together) = (0, 0..0);
        check(block, allowed, |id, number, bytes| {
            let end = offset + bytes.len();
            match id {
                MESSAGE_EXPIRY => split.expiry_seconds = Some(number),
                TOPIC_ALIAS => split.topic_alias = Some(number as u16),
                WILL_DELAY => split.will_delay_seconds = number,
                _ if together.is_empty() || together.end == offset => {
                    together = end - bytes.len() - together.len()..end;
                    split.forwarded = Cow::Borrowed(&block[together.clone()]);
                }
                _ => split.forwarded.to_mut().extend_from_slice(bytes),
            }
            offset = end;
        })?;
        Ok(split)
    }
}

/// The names and values of the user properties in a block that has been checked.
#[inline]
pub fn user_properties(block: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut reader = Reader::new(block);
    std::iter::from_fn(move || {
        skip_to_value(&mut reader, USER_PROPERTY)?;
        Some((reader.binary().ok()?, reader.binary().ok()?))
    })
}

/// The value of the first user property with this name, in a block that has been checked.
pub fn user_property<'a>(block: &'a [u8], name: &str) -> Option<&'a [u8]> {
    user_properties(block).find(|(found, _)| *found == name.as_bytes()).map(|(_, value)| value)
}

/// A block that has been checked, less the user properties whose names `are_unwanted`.
pub fn without_user_properties(block: &[u8], are_unwanted: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let (mut reader, mut kept) = (Reader::new(block), Vec::new());
    while let start @ [_, ..] = reader.rest()
        && value(&mut reader).is_ok()
    {
        let property = &start[..start.len() - reader.rest().len()];
        if !user_properties(property).any(|(name, _)| are_unwanted(name)) {
            kept.extend_from_slice(property);
        }
    }
    kept
}

/// The Response Topic in a property block that has been checked.
pub fn response_topic(block: &[u8]) -> Option<&[u8]> {
    bytes_of(block, RESPONSE_TOPIC)
}

pub fn correlation_data(block: &[u8]) -> Option<&[u8]> {
    bytes_of(block, CORRELATION_DATA)
}

pub fn content_type(block: &[u8]) -> Option<&[u8]> {
    bytes_of(block, CONTENT_TYPE)
}

/// Whether the Payload Format Indicator says that the payload is UTF-8.
pub fn claims_utf8(block: &[u8]) -> bool {
    let mut reader = Reader::new(block);
    skip_to_value(&mut reader, PAYLOAD_FORMAT).is_some() && reader.rest().first() == Some(&1)
}

fn bytes_of(block: &[u8], id: u8) -> Option<&[u8]> {
    let mut reader = Reader::new(block);
    skip_to_value(&mut reader, id)?;
    reader.binary().ok()
}

#[inline]
fn skip_to_value(reader: &mut Reader<'_>, id: u8) -> Option<()> {
    while *reader.rest().first()? != id {
        value(reader).ok()?;
    }
    reader.u8().ok().map(drop)
}

/// The properties that divvy adds to one delivery.
#[derive(Default)]
pub struct AddedProperties(SmallVec<[u8; 96]>);

impl AddedProperties {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn append(&mut self, encoded: &[u8]) {
        self.0.extend_from_slice(encoded);
    }

    pub fn message_expiry(&mut self, seconds: u32) {
        self.0.push(MESSAGE_EXPIRY);
        self.0.extend_from_slice(&seconds.to_be_bytes());
    }

    pub fn subscription_id(&mut self, id: u32) {
        self.0.push(SUBSCRIPTION_ID);
        put_varint(&mut self.0, id as usize);
    }

    pub fn topic_alias(&mut self, alias: u16) {
        self.0.push(TOPIC_ALIAS);
        self.0.extend_from_slice(&alias.to_be_bytes());
    }

    pub fn user_property(&mut self, name: &str, value: &str) {
        self.0.push(USER_PROPERTY);
        self.put_string(name);
        self.put_string(value);
    }

    pub fn content_type(&mut self, text: &str) {
        self.0.push(CONTENT_TYPE);
        self.put_string(text);
    }

    pub fn response_topic(&mut self, topic: &str) {
        self.0.push(RESPONSE_TOPIC);
        self.put_string(topic);
    }

    #[inline]
    fn put_string(&mut self, text: &str) {
        self.0.extend_from_slice(&(text.len() as u16).to_be_bytes());
        self.0.extend_from_slice(text.as_bytes());
    }
}
