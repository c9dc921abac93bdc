//! PUBACK, PUBREC, PUBREL and PUBCOMP.

use super::properties::{self, Allowed, REASON_STRING};
use super::reply::{Peer, put_with_reason};
use super::{Frame, Reader, Version, Violation};

/// Each kind is its packet's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AckKind {
    PubAck = 0x40,
    PubRec = 0x50,
    PubRel = 0x62,
    PubComp = 0x70,
}

/// The reason codes that divvy sends in an acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AckReason {
    Success = 0x00,
    NoMatchingSubscribers = 0x10,
    ImplementationSpecific = 0x83,
    NotAuthorized = 0x87,
    TopicNameInvalid = 0x90,
    PacketIdNotFound = 0x92,
    QuotaExceeded = 0x97,
    PayloadFormatInvalid = 0x99,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    pub kind: AckKind,
    pub packet_id: u16,
    pub reason: u8,
}

impl Ack {
    /// Of a packet without a reason.
    pub const PLAIN_SIZE: usize = 4;

    #[inline]
    pub fn new(kind: AckKind, packet_id: u16, reason: AckReason) -> Self {
        Self { kind, packet_id, reason: reason as u8 }
    }

    pub fn is_refusal(self) -> bool {
        self.reason >= 0x80
    }

    /// Takes a valid PUBACK without a reason off the front of `input`, if one is there.
    #[inline]
    pub fn split_plain_puback(input: &[u8]) -> Option<(&[u8; 4], &[u8])> {
        let is_plain = |packet: &[u8; 4]| packet[..2] == [0x40, 2] && packet[2..] != [0, 0];
        input.split_first_chunk().filter(|(packet, _)| is_plain(packet))
    }

    /// The packet ids of the valid PUBACKs without a reason at the front of `input`.
    #[inline]
    pub fn plain_puback_ids(input: &[u8]) -> impl Iterator<Item = u16> {
        input.as_chunks::<{ Self::PLAIN_SIZE }>().0.iter().map_while(|packet| {
            let (&[_, _, high, low], _) = Self::split_plain_puback(packet)?;
            Some(u16::from_be_bytes([high, low]))
        })
    }

    /// `None` if the frame is some other packet.
    #[inline(always)]
    pub fn decode(frame: Frame<'_>, version: Version) -> Result<Option<Self>, Violation> {
        let kind = match frame.first_byte {
            0x40 => AckKind::PubAck,
            0x50 => AckKind::PubRec,
            0x62 => AckKind::PubRel,
            // MQTT 3.1 sets DUP on a PUBREL that it sends again.
            0x6A if version == Version::V31 => AckKind::PubRel,
            0x70 => AckKind::PubComp,
            _ => return Ok(None),
        };
        let mut reader = Reader::new(frame.body);
        let packet_id = reader.packet_id()?;
        let reason = if reader.is_empty() { 0 } else { decode_reason(kind, reader, version)? };
        Ok(Some(Self { kind, packet_id, reason }))
    }

    #[inline]
    pub fn encode(self, version: Version, out: &mut Vec<u8>) {
        let [high, low] = self.packet_id.to_be_bytes();
        if self.reason == 0 || version != Version::V5 {
            out.extend_from_slice(&[self.kind as u8, 2, high, low]);
        } else {
            out.extend_from_slice(&[self.kind as u8, 3, high, low, self.reason]);
        }
    }

    /// Adds a reason string where the client allows one [MQTT-3.1.2-29].
    pub fn encode_explained(self, peer: Peer, explanation: &str, out: &mut Vec<u8>) {
        if peer.version != Version::V5 || !peer.wants_reason_strings {
            return self.encode(peer.version, out);
        }
        let [high, low] = self.packet_id.to_be_bytes();
        put_with_reason(out, self.kind as u8, &[high, low, self.reason], explanation, peer);
    }
}

fn decode_reason(kind: AckKind, mut reader: Reader<'_>, version: Version) -> Result<u8, Violation> {
    let reason = if version == Version::V5 { reader.u8()? } else { 0 };
    let known: &[u8] = match kind {
        AckKind::PubAck | AckKind::PubRec => &[0, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99],
        AckKind::PubRel | AckKind::PubComp => &[0, 0x92],
    };
    if !known.contains(&reason) {
        return Err(Violation::forbidden("the acknowledgement has an unknown reason code"));
    }
    if !reader.is_empty() {
        let block = properties::block(&mut reader, version)?;
        properties::check(block, Allowed::only(&[REASON_STRING]), |_, _, _| {})?;
    }
    reader.finish().map(|()| reason)
}
