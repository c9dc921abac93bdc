//! What the log says about queues, other than their entries.

use std::ops::Range;

use super::QueueId;
use super::encoding::{Cursor, put_number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The queue exists, and these seqs, if any, are live in it.
    Live(SeqSpan),
    Released(SeqSpan),
    Deleted(QueueId),
    MarkSet {
        queue: QueueId,
        key: u64,
        value: u128,
    },
    MarkCleared {
        queue: QueueId,
        key: u64,
    },
    /// No id up to this one may be given out again.
    IdsUsed(QueueId),
}

/// Consecutive seqs of one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeqSpan {
    pub queue: QueueId,
    pub seqs: Range<u64>,
    pub body_bytes: u64,
}

impl SeqSpan {
    /// Takes in `next` if it follows on directly.
    #[inline]
    pub fn absorb(&mut self, next: &Self) -> bool {
        let follows = self.queue == next.queue && self.seqs.end == next.seqs.start;
        if follows {
            self.seqs.end = next.seqs.end;
            self.body_bytes = self.body_bytes.saturating_add(next.body_bytes);
        }
        follows
    }

    pub fn count(&self) -> u64 {
        self.seqs.end - self.seqs.start
    }

    fn decode(queue: QueueId, cursor: &mut Cursor<'_>) -> Option<Self> {
        let start = cursor.number()?;
        let seqs = start..start.checked_add(cursor.number()?)?;
        Some(Self { queue, seqs, body_bytes: cursor.number()? })
    }
}

const LIVE: u64 = 1;
const RELEASED: u64 = 2;
const DELETED: u64 = 3;
const MARK_SET: u64 = 4;
const MARK_CLEARED: u64 = 5;
const IDS_USED: u64 = 6;

impl Change {
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |numbers: &[u64]| numbers.iter().for_each(|&number| put_number(out, number));
        let of_span = |tag, span: &SeqSpan| {
            [tag, span.queue.0, span.seqs.start, span.count(), span.body_bytes]
        };
        match *self {
            Self::Live(ref span) => put(&of_span(LIVE, span)),
            Self::Released(ref span) => put(&of_span(RELEASED, span)),
            Self::Deleted(queue) => put(&[DELETED, queue.0]),
            Self::MarkSet { queue, key, value } => {
                put(&[MARK_SET, queue.0, key, value as u64, (value >> 64) as u64]);
            }
            Self::MarkCleared { queue, key } => put(&[MARK_CLEARED, queue.0, key]),
            Self::IdsUsed(queue) => put(&[IDS_USED, queue.0]),
        }
    }

    pub fn decode_all(bytes: &[u8]) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor(bytes);
        std::iter::from_fn(move || Self::decode(&mut cursor))
    }

    fn decode(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (tag, queue) = (cursor.number()?, QueueId(cursor.number()?));
        Some(match tag {
            LIVE => Self::Live(SeqSpan::decode(queue, cursor)?),
            RELEASED => Self::Released(SeqSpan::decode(queue, cursor)?),
            DELETED => Self::Deleted(queue),
            MARK_SET => {
                let (key, low, high) = (cursor.number()?, cursor.number()?, cursor.number()?);
                Self::MarkSet { queue, key, value: u128::from(high) << 64 | u128::from(low) }
            }
            MARK_CLEARED => Self::MarkCleared { queue, key: cursor.number()? },
            IDS_USED => Self::IdsUsed(queue),
            _ => return None,
        })
    }
}
