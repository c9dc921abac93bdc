//! Measures how much of a sealed segment is still live.

use std::io;
use std::ops::Range;

use super::QueueId;
use super::entry::{Extent, entry_bytes};
use super::log::Log;
use super::segment::Segment;

/// For a segment with more live queues than this, no spans are kept in memory.
const MAX_SPANS: usize = 64;

/// The live part of one sealed segment. It can only shrink.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub live_entries: u64,
    /// About the size of the segment after compaction.
    pub live_bytes: u64,
    /// For each queue, the seqs between which its live entries lie.
    spans: Option<Vec<(QueueId, Range<u64>)>>,
}

impl Usage {
    /// Of a segment that holds no garbage.
    pub fn compacted(live_entries: u64, length: u64) -> Self {
        Self { live_entries, live_bytes: length, spans: None }
    }

    /// Reads the segment's index, unless `previous` and the ledger already give the answer.
    pub fn measure(segment: &Segment, log: &Log, previous: Option<Self>) -> io::Result<Self> {
        let previous = previous.unwrap_or_default();
        if let Some(spans) = &previous.spans {
            let count = |(queue, seqs): &(QueueId, Range<u64>)| {
                log.ledger().count_live(*queue, seqs.clone())
            };
            match spans.iter().map(count).sum() {
                0 => return Ok(Self::default()),
                live if live == previous.live_entries => return Ok(previous),
                _ => {}
            }
        }
        let usage = Self::from_index(segment, log)?;
        // Compaction leaves an exact size behind, which is better than a new estimate.
        Ok(if usage.live_entries == previous.live_entries {
            Self { live_bytes: previous.live_bytes, ..usage }
        } else {
            usage
        })
    }

    fn from_index(segment: &Segment, log: &Log) -> io::Result<Self> {
        let mut spans = Vec::<(QueueId, Range<u64>)>::new();
        let mut records = Vec::<Extent>::new();
        let mut overhead = 0;
        segment.visit_all_entries(|entry| {
            if !log.ledger().is_live(entry.key) {
                return;
            }
            overhead += entry_bytes(entry.note.len());
            records.push(entry.body);
            let span = entry.to_span();
            match spans.last_mut() {
                Some((queue, seqs)) if *queue == span.queue => seqs.end = span.seqs.end,
                _ => spans.push((span.queue, span.seqs)),
            }
        })?;
        let live_entries = records.len() as u64;
        records.sort_unstable();
        records.dedup();
        let total = records.iter().map(|record| record.size()).fold(overhead, u64::saturating_add);
        Ok(Self {
            live_entries,
            live_bytes: total.min(segment.length()),
            spans: (spans.len() <= MAX_SPANS).then_some(spans),
        })
    }
}
