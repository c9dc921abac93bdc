//! All that a node needs of the engine: a stream to append to, read and trim.
//!
//! Answers may come late, in any order or never, and a request may be carried out late or twice.

use bytes::Bytes;

/// Pairs an answer with its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

#[derive(Clone, Debug)]
pub enum Request {
    /// To be refused unless `after` is the stream's last sequence. Several are sent at once.
    Append {
        after: u64,
        record: Bytes,
    },
    /// Any replica may answer, with at least one record if it has one.
    Read {
        from: u64,
        max_bytes: usize,
    },
    /// Removes the records with lower sequences.
    Trim {
        before: u64,
    },
    Describe,
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// A majority has synced the record.
    Appended {
        sequence: u64,
    },
    /// With their sequences, which rise. Some may be missing.
    Records(Vec<(u64, Bytes)>),
    Trimmed,
    Described(StreamState),
    /// The last sequence was another. An earlier try may still have been appended.
    Refused,
    /// There is no such stream.
    Missing,
    /// The outcome is unknown. The text is for operators.
    Failed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamState {
    pub first: u64,
    /// 0 if nothing was ever appended.
    pub last: u64,
    pub bytes: u64,
    pub max_bytes: Option<u64>,
}
