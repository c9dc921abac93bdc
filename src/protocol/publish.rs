//! PUBLISH, in both directions.

use std::borrow::Cow;

use super::properties::{self, MessageProperties, OF_MESSAGE, TOPIC_ALIAS};
use super::wire::{self, Reader, put_varint, varint_width};
use super::{Frame, QoS, Reason, Version, Violation, qos_from_bits};

const DUPLICATE: u8 = 0x08;
const RETAIN: u8 = 0x01;

#[derive(Clone, Debug, PartialEq)]
pub struct Publish<'a> {
    pub qos: QoS,
    pub retain: bool,
    /// 0 at QoS 0.
    pub packet_id: u16,
    /// Valid UTF-8. It may be empty only if the packet has a topic alias.
    pub topic: &'a [u8],
    pub topic_alias: Option<u16>,
    pub expiry_seconds: Option<u32>,
    /// The properties that subscribers get unaltered.
    pub properties: Cow<'a, [u8]>,
    pub payload: &'a [u8],
}

impl<'a> Publish<'a> {
    /// A topic equal to `checked_topic`, which an earlier packet had, is not checked again.
    #[inline(always)]
    pub fn decode(
        frame: Frame<'a>,
        version: Version,
        checked_topic: &[u8],
    ) -> Result<Self, Violation> {
        let mut reader = Reader::new(frame.body);
        let qos = qos_from_bits(frame.first_byte >> 1)?;
        let topic = reader.binary()?;
        let packet_id = match qos {
            QoS::AtMostOnce if frame.first_byte & DUPLICATE != 0 => {
                return Err(Violation::malformed("DUP is set at QoS 0"));
            }
            QoS::AtMostOnce => 0,
            _ => reader.packet_id()?,
        };
        let properties = match properties::block(&mut reader, version)? {
            [] => MessageProperties::default(),
            block => MessageProperties::split(block, OF_MESSAGE.and(TOPIC_ALIAS))?,
        };
        if topic.is_empty() {
            properties.topic_alias.ok_or(Violation::forbidden("the topic name is empty"))?;
        } else if topic != checked_topic {
            check_topic_name(topic)?;
        }
        Ok(Self {
            qos,
            retain: frame.first_byte & RETAIN != 0,
            packet_id,
            topic,
            topic_alias: properties.topic_alias,
            expiry_seconds: properties.expiry_seconds,
            properties: properties.forwarded,
            payload: reader.rest(),
        })
    }
}

/// Control characters are refused, as section 5.4.9.2 advises: many clients hang up on a topic
/// that has one, so one publisher could cut off every subscriber.
pub fn check_topic_name(name: &[u8]) -> Result<(), Violation> {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') & (*byte != b'+') & (*byte != b'#');
    let invalid = |detail| Err(Violation::new(Reason::TopicNameInvalid, detail));
    if name.is_empty() {
        return Err(Violation::forbidden("the topic name is empty"));
    }
    // Without an early exit the compiler checks many bytes at once.
    if name.iter().fold(true, |plain, byte| plain & is_plain(byte)) {
        return Ok(());
    }
    match wire::text(name)? {
        name if name.contains(['+', '#']) => invalid("a topic name may not hold + or #"),
        name if name.contains(char::is_control) => invalid("the topic holds a control character"),
        _ => Ok(()),
    }
}

/// The parts of a PUBLISH that are the same for every subscriber.
#[derive(Clone, Copy)]
pub enum Part {
    Topic,
    Properties,
    Payload,
}

/// An outgoing PUBLISH up to its payload.
#[derive(Clone, Copy)]
pub struct PublishHeader<'a> {
    pub version: Version,
    pub qos: QoS,
    pub retain: bool,
    pub duplicate: bool,
    pub packet_id: u16,
    pub topic: &'a [u8],
    pub properties: &'a [u8],
    pub added_properties: &'a [u8],
    pub payload_size: usize,
}

impl PublishHeader<'_> {
    #[inline]
    fn properties_size(&self) -> usize {
        self.properties.len() + self.added_properties.len()
    }

    #[inline]
    fn remaining_length(&self) -> usize {
        let packet_id = if self.qos == QoS::AtMostOnce { 0 } else { 2 };
        let properties = match self.version {
            Version::V5 => varint_width(self.properties_size()) + self.properties_size(),
            _ => 0,
        };
        2 + self.topic.len() + packet_id + properties + self.payload_size
    }

    /// The size of the whole packet, payload included.
    #[inline]
    pub fn packet_size(&self) -> usize {
        1 + varint_width(self.remaining_length()) + self.remaining_length()
    }

    #[inline(always)]
    pub fn encode(&self, out: &mut Vec<u8>) {
        self.encode_with(out, |out, _, bytes| out.extend_from_slice(bytes));
    }

    /// Writes the whole packet with one copy of `bytes`, which are its topic, a gap, its properties
    /// and its payload. Returns false, and writes nothing, if properties are added or long, or the gap
    /// is of the wrong size.
    #[inline(always)]
    pub fn encode_around(&self, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        let size = if self.version == Version::V5 { self.properties.len() } else { 0 };
        if !self.added_properties.is_empty()
            || size >= 0x80
            || self.remaining_length() != 2 + bytes.len()
        {
            return false;
        }
        self.encode_up_to_topic(out);
        let gap = out.len() + self.topic.len()..out.len() + bytes.len() - size - self.payload_size;
        out.extend_from_slice(bytes);
        let [high, low] = self.packet_id.to_be_bytes();
        match &mut out[gap] {
            [length] => *length = size as u8,
            [first, second] => (*first, *second) = (high, low),
            [first, second, length] => (*first, *second, *length) = (high, low, size as u8),
            _ => {}
        }
        true
    }

    #[inline(always)]
    fn encode_up_to_topic(&self, out: &mut Vec<u8>) {
        let flags = u8::from(self.duplicate) << 3 | (self.qos as u8) << 1 | u8::from(self.retain);
        let (first, [topic_high, topic_low]) =
            (0x30 | flags, (self.topic.len() as u16).to_be_bytes());
        // Most packets are small and have no properties. They take few, fixed-size copies.
        match self.remaining_length() {
            length @ ..0x80 => out.extend_from_slice(&[first, length as u8, topic_high, topic_low]),
            length @ ..0x4000 => {
                let [low, high] = [length as u8 | 0x80, (length >> 7) as u8];
                out.extend_from_slice(&[first, low, high, topic_high, topic_low]);
            }
            length => {
                out.push(first);
                put_varint(out, length);
                out.extend_from_slice(&[topic_high, topic_low]);
            }
        }
    }

    /// Leaves the topic and the message's own properties to `put`.
    #[inline(always)]
    pub fn encode_with(&self, out: &mut Vec<u8>, mut put: impl FnMut(&mut Vec<u8>, Part, &[u8])) {
        self.encode_up_to_topic(out);
        put(out, Part::Topic, self.topic);
        if self.qos != QoS::AtMostOnce {
            out.extend_from_slice(&self.packet_id.to_be_bytes());
        }
        match self.properties_size() {
            _ if self.version != Version::V5 => {}
            0 => out.push(0),
            size => {
                if size < 0x80 {
                    out.push(size as u8)
                } else {
                    put_varint(out, size)
                }
                put(out, Part::Properties, self.properties);
                if !self.added_properties.is_empty() {
                    out.extend_from_slice(self.added_properties);
                }
            }
        }
    }
}
