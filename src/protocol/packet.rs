//! Cutting a byte stream into packets, and telling them apart.

use super::wire::peek_varint;
use super::{Ack, Disconnect, Reader, Subscribe, Unsubscribe, Version, Violation};

/// One whole packet, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub first_byte: u8,
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The size that the first packet in `input` claims, once its fixed header is there.
    #[inline]
    pub fn claimed_size(input: &[u8]) -> Result<Option<usize>, Violation> {
        let length = peek_varint(input.get(1..).unwrap_or_default(), true)?;
        Ok(length.map(|(length, width)| 1 + width + length))
    }

    /// The first packet in `input` and what follows it, once all of the packet is there.
    #[inline(always)]
    pub fn split(input: &'a [u8]) -> Result<Option<(Self, &'a [u8])>, Violation> {
        Self::split_as(input, Version::V311)
    }

    /// Also holds MQTT 5 to the shortest form of the length [MQTT-1.5.5-1]. MQTT 3 has no such rule.
    #[inline(always)]
    pub fn split_as(
        input: &'a [u8],
        version: Version,
    ) -> Result<Option<(Self, &'a [u8])>, Violation> {
        let Some((&first_byte, after)) = input.split_first() else { return Ok(None) };
        let Some((length, width)) = peek_varint(after, version != Version::V5)? else {
            return Ok(None);
        };
        let parts = after[width..].split_at_checked(length);
        Ok(parts.map(|(body, rest)| (Self { first_byte, body }, rest)))
    }

    pub fn is_publish(&self) -> bool {
        self.first_byte >> 4 == 3
    }
}

/// What a client may send after its CONNECT, other than PUBLISH.
#[derive(Clone, Debug)]
pub enum Packet<'a> {
    Ack(Ack),
    Subscribe(Subscribe<'a>),
    Unsubscribe(Unsubscribe<'a>),
    PingRequest,
    Disconnect(Disconnect),
}

impl<'a> Packet<'a> {
    pub fn decode(frame: Frame<'a>, version: Version) -> Result<Self, Violation> {
        if let Some(ack) = Ack::decode(frame, version)? {
            return Ok(Self::Ack(ack));
        }
        let reader = Reader::new(frame.body);
        // MQTT 3.1 sets DUP on a SUBSCRIBE or UNSUBSCRIBE that it sends again.
        let ignored_flags = if version == Version::V31 { 0x08 } else { 0 };
        match frame.first_byte & !ignored_flags {
            0x82 => Subscribe::decode(reader, version).map(Self::Subscribe),
            0xA2 => Unsubscribe::decode(reader, version).map(Self::Unsubscribe),
            0xC0 => reader.finish().map(|()| Self::PingRequest),
            0xE0 => Disconnect::decode(reader, version).map(Self::Disconnect),
            0x10 => Err(Violation::forbidden("a second CONNECT")),
            0xF0 => Err(Violation::forbidden("AUTH without an authentication method")),
            0x20 | 0x90 | 0xB0 | 0xD0 => Err(Violation::forbidden("only servers send this packet")),
            _ => Err(Violation::malformed("the packet's type or flags are reserved")),
        }
    }
}
