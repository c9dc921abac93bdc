//! Measures how much of a sealed segment is still live.

use std::io;
use std::ops::Range;

use super::entry::Extent;
use super::ledger::ENTRY_OVERHEAD_BYTES;
use super::segment::Segment;
use super::{QueueId, Store};

/// For a segment with more live queues than this, no spans are kept in memory.
const MAX_SPANS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub live_entries: u64,
    /// About the size of the segment after compaction.
    pub live_bytes: u64,
    /// For each queue, the seqs between which its live entries lie.
    spans: Option<Vec<(QueueId, Range<u64>)>>,
}

impl Store {
    /// Reads the segment's index, unless `previous` and the ledger already give the answer.
    pub(super) fn survey(&self, segment: &Segment, previous: Option<Survey>) -> io::Result<Survey> {
        let previous = previous.unwrap_or_default();
        if let Some(spans) = &previous.spans {
            let count = |(queue, seqs): &(QueueId, Range<u64>)| {
                self.ledger.read().count_live(*queue, seqs.clone())
            };
            match spans.iter().map(count).sum() {
                0 => return Ok(Survey::default()),
                live if live == previous.live_entries => return Ok(previous),
                _ => {}
            }
        }
        let survey = self.survey_index(segment)?;
        // Compaction leaves an exact size behind, which is better than a new estimate.
        Ok(if survey.live_entries == previous.live_entries {
            Survey { live_bytes: previous.live_bytes, ..survey }
        } else {
            survey
        })
    }

    fn survey_index(&self, segment: &Segment) -> io::Result<Survey> {
        let mut spans = Vec::<(QueueId, Range<u64>)>::new();
        let mut records = Vec::<Extent>::new();
        let mut entry_bytes = 0;
        segment.visit_all_entries(|entry| {
            if !self.ledger.read().is_live(entry.key) {
                return;
            }
            // A note is stored twice: in its frame and in the index.
            entry_bytes += ENTRY_OVERHEAD_BYTES + 2 * entry.note.len() as u64;
            records.push(entry.body);
            let run = entry.to_run();
            match spans.last_mut() {
                Some((queue, seqs)) if *queue == run.queue => seqs.end = run.seqs.end,
                _ => spans.push((run.queue, run.seqs)),
            }
        })?;
        let live_entries = records.len() as u64;
        records.sort_unstable();
        records.dedup();
        let total =
            records.iter().map(|record| record.size()).fold(entry_bytes, u64::saturating_add);
        Ok(Survey {
            live_entries,
            live_bytes: total.min(segment.length()),
            spans: (spans.len() <= MAX_SPANS).then_some(spans),
        })
    }
}

impl Survey {
    /// Describes a segment that holds no garbage.
    pub fn compacted(live_entries: u64, length: u64) -> Self {
        Self { live_entries, live_bytes: length, spans: None }
    }
}
