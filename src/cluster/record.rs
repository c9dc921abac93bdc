//! One record of the stream. docs/storage.md describes the format.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use xxhash_rust::xxh3::xxh3_64;

const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 8;
const HEADER_BYTES: usize = 43;
const IS_FIRST: u8 = 1;
const IS_LAST: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Starts an epoch. As the stream's first record, it founds an empty cluster.
    Claim = 1,
    /// A claim that founds a cluster whose data comes in a base.
    Seed = 2,
    /// A standby's doubt that the leader is there. It shows that the engine works.
    Challenge = 3,
    Heartbeat = 4,
    Commit = 5,
    /// The leader has stopped, and invites the node that it names to claim, or else any.
    Handover = 6,
    /// A checkpoint of the commits before it.
    Base = 7,
    /// Some of the entries that are live in the last base.
    Copy = 8,
    /// The last base has all its copies.
    End = 9,
}

impl Kind {
    fn from_code(code: u8) -> Option<Self> {
        use Kind::*;
        [Claim, Seed, Challenge, Heartbeat, Commit, Handover, Base, Copy, End]
            .into_iter()
            .find(|&kind| kind as u8 == code)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    /// A large payload is split among records that follow each other.
    pub is_first: bool,
    pub is_last: bool,
    pub cluster: u64,
    /// The sequence of its writer's claim.
    pub epoch: u64,
    /// Counts the records of an epoch, from 0 for the claim.
    pub index: u64,
    /// Its writer's. A leader's lease relies on it, so no standby may go by a shorter one.
    pub election_timeout: Duration,
}

impl Header {
    /// Of a payload that is not split.
    pub fn new(kind: Kind, cluster: u64, epoch: u64, index: u64) -> Self {
        let election_timeout = Duration::ZERO;
        Self { kind, is_first: true, is_last: true, cluster, epoch, index, election_timeout }
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub header: Header,
    pub checksum: u64,
    bytes: Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged,
    NewerVersion,
}

impl Record {
    pub fn new(header: Header, payload: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len());
        let flags = u8::from(header.is_first) * IS_FIRST + u8::from(header.is_last) * IS_LAST;
        bytes.put_u64_le(0);
        bytes.put_slice(&[VERSION, header.kind as u8, flags]);
        let timeout = header.election_timeout.as_micros().try_into().unwrap_or(u64::MAX);
        [header.cluster, header.epoch, header.index, timeout]
            .into_iter()
            .for_each(|it| bytes.put_u64_le(it));
        bytes.put_slice(payload);
        let checksum = xxh3_64(&bytes[CHECKSUM_BYTES..]);
        bytes[..CHECKSUM_BYTES].copy_from_slice(&checksum.to_le_bytes());
        Self { header, checksum, bytes: bytes.into() }
    }

    /// Every version starts with the checksum and its number, so damage never passes for one.
    pub fn decode(bytes: Bytes) -> Result<Self, Unreadable> {
        let mut rest = &bytes[..];
        let checksum = rest.try_get_u64_le().map_err(|_| Unreadable::Damaged)?;
        if checksum != xxh3_64(rest) {
            return Err(Unreadable::Damaged);
        }
        if bytes.len() < HEADER_BYTES || rest.get_u8() != VERSION {
            return Err(Unreadable::NewerVersion);
        }
        let kind = Kind::from_code(rest.get_u8()).ok_or(Unreadable::NewerVersion)?;
        let flags = rest.get_u8();
        let (is_first, is_last) = (flags & IS_FIRST != 0, flags & IS_LAST != 0);
        let [cluster, epoch, index, timeout] = [(); 4].map(|()| rest.get_u64_le());
        let election_timeout = Duration::from_micros(timeout);
        let header = Header { kind, is_first, is_last, cluster, epoch, index, election_timeout };
        Ok(Self { header, checksum, bytes })
    }

    pub fn bytes(&self) -> Bytes {
        self.bytes.clone()
    }

    pub fn payload(&self) -> Bytes {
        self.bytes.slice(HEADER_BYTES..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example() -> Record {
        let (whole, election_timeout) =
            (Header::new(Kind::Commit, 7, 8, 9), Duration::from_micros(10));
        Record::new(Header { is_last: false, election_timeout, ..whole }, b"part")
    }

    #[test]
    fn the_layout_is_the_documented_one() {
        let numbers = [7_u64, 8, 9, 10].map(u64::to_le_bytes);
        let rest = [&[1, 5, 1], numbers.as_flattened(), b"part"].concat();
        assert_eq!(example().bytes(), [&xxh3_64(&rest).to_le_bytes(), &rest[..]].concat());
        let decoded = Record::decode(example().bytes()).unwrap();
        assert_eq!((decoded.header, &decoded.payload()[..]), (example().header, &b"part"[..]));
    }

    #[test]
    fn any_flipped_bit_or_cut_is_damage() {
        let bytes = example().bytes();
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.to_vec();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [flipped.into(), bytes.slice(..bit / 8)] {
                assert_eq!(Record::decode(damaged).unwrap_err(), Unreadable::Damaged);
            }
        }
    }
}
