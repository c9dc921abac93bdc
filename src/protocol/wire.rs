//! MQTT's data types: integers, strings and binary data.

use super::Violation;

/// The largest packet that MQTT can express, with its fixed header.
pub const MAX_PACKET_SIZE: usize = 268_435_455 + 5;

const TRUNCATED: Violation = Violation::malformed("the packet ends in the middle of a field");

/// Takes fields off the front of some bytes.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn finish(self) -> Result<(), Violation> {
        match self.0 {
            [] => Ok(()),
            _ => Err(Violation::malformed("the packet goes on after its last field")),
        }
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Violation> {
        self.0.split_off(..count).ok_or(TRUNCATED)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Violation> {
        let (array, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Violation> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Violation> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Violation> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, Violation> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline]
    pub fn packet_id(&mut self) -> Result<u16, Violation> {
        match self.u16()? {
            0 => Err(Violation::forbidden("the packet identifier is 0")),
            id => Ok(id),
        }
    }

    #[inline]
    pub fn varint(&mut self) -> Result<usize, Violation> {
        let (value, width) = peek_varint(self.0, false)?.ok_or(TRUNCATED)?;
        self.bytes(width).map(|_| value)
    }

    #[inline]
    pub fn binary(&mut self) -> Result<&'a [u8], Violation> {
        let length = self.u16()?;
        self.bytes(length.into())
    }

    pub fn string(&mut self) -> Result<&'a str, Violation> {
        text(self.binary()?)
    }

    /// A stored string that did not come in a packet, so any UTF-8 may be in it.
    pub fn any_string(&mut self) -> Result<&'a str, Violation> {
        str::from_utf8(self.binary()?).map_err(|_| Violation::malformed("a string is not UTF-8"))
    }
}

/// Checks the rules for every string [MQTT-1.5.4-1, -2].
pub(super) fn text(bytes: &[u8]) -> Result<&str, Violation> {
    let text = str::from_utf8(bytes).map_err(|_| Violation::malformed("a string is not UTF-8"))?;
    let is_noncharacter = |code| (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE;
    if bytes.contains(&0) {
        Err(Violation::malformed("a string holds U+0000"))
    } else if !text.is_ascii() && text.chars().map(u32::from).any(is_noncharacter) {
        Err(Violation::malformed("a string holds a Unicode noncharacter"))
    } else {
        Ok(text)
    }
}

/// A variable byte integer and its width, or `None` while it is incomplete.
#[inline]
pub(super) fn peek_varint(
    bytes: &[u8],
    may_be_padded: bool,
) -> Result<Option<(usize, usize)>, Violation> {
    match *bytes {
        [low @ ..0x80, ..] => Ok(Some((low.into(), 1))),
        [low, high @ 1..0x80, ..] => {
            Ok(Some((usize::from(low & 0x7F) | usize::from(high) << 7, 2)))
        }
        _ => peek_long_varint(bytes, may_be_padded),
    }
}

fn peek_long_varint(
    bytes: &[u8],
    may_be_padded: bool,
) -> Result<Option<(usize, usize)>, Violation> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(4).enumerate() {
        value |= usize::from(byte & 0x7F) << (7 * index);
        match byte {
            0 if !may_be_padded => {
                return Err(Violation::malformed("a length is not in its shortest form"));
            }
            ..0x80 => return Ok(Some((value, index + 1))),
            _ => {}
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(Violation::malformed("a length has over 4 bytes")) }
}

#[inline]
pub(super) fn varint_width(value: usize) -> usize {
    match value {
        ..0x80 => 1,
        0x80..0x4000 => 2,
        0x4000..0x20_0000 => 3,
        _ => 4,
    }
}

#[inline]
pub(super) fn put_varint(out: &mut impl Extend<u8>, mut value: usize) {
    while value >= 0x80 {
        out.extend([value as u8 | 0x80]);
        value >>= 7;
    }
    out.extend([value as u8]);
}

/// Writes a string or binary data, which the caller knows to be under 64 KiB.
#[inline]
pub fn put_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u16).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Like `text`, and quicker for ASCII.
#[inline]
pub fn check_text(bytes: &[u8]) -> Result<(), Violation> {
    let is_plain = |word: &[u8; 8]| {
        const ONES: u64 = u64::MAX / 0xFF;
        let word = u64::from_ne_bytes(*word);
        // Taking 1 from a zero byte sets its high bit.
        (word | word.wrapping_sub(ONES)) & (ONES << 7) == 0
    };
    let is_ascii = match bytes.last_chunk() {
        Some(last) => is_plain(last) && bytes.as_chunks().0.iter().all(is_plain),
        None => bytes.iter().all(|byte| (1..0x80).contains(byte)),
    };
    if is_ascii { Ok(()) } else { text(bytes).map(drop) }
}
