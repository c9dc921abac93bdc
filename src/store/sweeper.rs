//! Decides which segments to delete and which to compact.

use std::io;
use std::mem;
use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;

use super::index::MAX_ENTRIES;
use super::journal::JournalBuffer;
use super::log::Log;
use super::name::Name;
use super::segment::Segment;
use super::shares::TIGHT;
use super::space::Space;
use super::usage::Usage;
use super::volume::Volume;
use super::{Pressure, compact};

/// This many small neighbours are merged even if they hold no garbage, to bound the files.
const MERGE_COUNT: usize = 4;

/// Gives back the space of released entries. A *sweep* deletes the sealed segments that have no
/// live entry, and compacts those with the most garbage.
///
/// It goes by the ledger, so only releases that are synced free anything. It never touches the
/// active segment, and runs beside commits and reads. `usages` is locked for a whole sweep.
pub struct Sweeper {
    /// What the last sweep found, which spares the next one most reads of an index.
    usages: Mutex<Usages>,
    buffer: Arc<JournalBuffer>,
    log: Arc<Log>,
    space: Arc<Space>,
    volume: Arc<Volume>,
}

type Usages = AHashMap<Name, Usage>;

/// Neighbouring segments that would be compacted into one. Only neighbours may be, since readers
/// rely on seqs rising in log order.
#[derive(Default)]
struct Neighbours {
    segments: Vec<Arc<Segment>>,
    live_entries: u64,
    live_bytes: u64,
    garbage_bytes: u64,
}

impl Neighbours {
    fn has_room_for(&self, usage: &Usage, segment_size: u64) -> bool {
        self.live_bytes + usage.live_bytes <= segment_size / 2
            && self.live_entries + usage.live_entries <= MAX_ENTRIES
    }

    fn add(&mut self, segment: &Arc<Segment>, usage: &Usage) {
        self.segments.push(Arc::clone(segment));
        self.live_entries += usage.live_entries;
        self.live_bytes += usage.live_bytes;
        self.garbage_bytes += segment.length().saturating_sub(usage.live_bytes);
    }

    fn garbage_per_live_byte(&self) -> f64 {
        self.garbage_bytes as f64 / self.live_bytes as f64
    }

    /// However little garbage they hold.
    fn must_be_merged(&self) -> bool {
        self.segments.len() >= MERGE_COUNT
            || self.segments.iter().any(|each| each.file.is_damaged())
    }
}

impl Sweeper {
    pub fn new(
        buffer: Arc<JournalBuffer>,
        log: Arc<Log>,
        space: Arc<Space>,
        volume: Arc<Volume>,
    ) -> Self {
        Self { usages: Mutex::default(), buffer, log, space, volume }
    }

    /// A sweep may read every index, so the garbage that it waits for grows with the log.
    pub fn is_due(&self) -> bool {
        let threshold = match self.buffer.pressure() {
            Pressure::Full => 0,
            _ if self.buffer.is_tight() => self.log.length() / TIGHT,
            _ => (self.space.segment_size() / 2).max(self.log.length() / 8),
        };
        self.log.unswept_bytes() > threshold
    }

    /// After an error a sweep stays due.
    pub fn sweep_if_due(&self) -> io::Result<()> {
        let usages = &mut *self.usages.lock();
        if self.is_due() {
            let unswept = self.log.unswept_bytes();
            self.sweep(usages)?;
            self.log.count_swept(unswept);
        }
        Ok(())
    }

    /// Goes on past a segment that fails, so that one bad file does not pin all the others.
    fn sweep(&self, usages: &mut Usages) -> io::Result<()> {
        let (mut candidates, mut outcome) = self.delete_dead_and_list_the_rest(usages);
        let live: u64 = candidates.iter().map(|each| each.live_bytes).sum();
        let mut garbage: u64 = candidates.iter().map(|each| each.garbage_bytes).sum();
        let tolerated = match self.buffer.pressure() {
            _ if self.buffer.is_tight() => live / TIGHT,
            Pressure::Full => self.space.segment_size().max(live / 16),
            _ => (2 * self.space.segment_size()).max(live / 4),
        };
        candidates.sort_by(|a, b| b.garbage_per_live_byte().total_cmp(&a.garbage_per_live_byte()));
        for neighbours in candidates {
            if (garbage > tolerated || neighbours.must_be_merged()) && !self.buffer.is_closed() {
                self.volume.check()?;
                garbage -= neighbours.garbage_bytes;
                outcome = outcome.and(self.compact(neighbours, usages));
            }
        }
        outcome
    }

    fn delete_dead_and_list_the_rest(
        &self,
        usages: &mut Usages,
    ) -> (Vec<Neighbours>, io::Result<()>) {
        let segment_size = self.space.segment_size();
        let mut previous = mem::take(usages);
        let (mut candidates, mut outcome) = (vec![Neighbours::default()], Ok(()));
        let mut sealed = Vec::clone(&self.log.segments());
        sealed.pop();
        for segment in sealed {
            let name = segment.name;
            match self.delete_if_dead(segment, previous.remove(&name)) {
                Ok(None) => {}
                Ok(Some((segment, usage))) => {
                    let last = candidates.pop_if(|last| last.has_room_for(&usage, segment_size));
                    candidates.push_mut(last.unwrap_or_default()).add(&segment, &usage);
                    usages.insert(name, usage);
                }
                Err(error) => {
                    // The segments on either side of this one are not neighbours.
                    candidates.push(Neighbours::default());
                    outcome = Err(error);
                }
            }
        }
        candidates.retain(|each| !each.segments.is_empty());
        (candidates, outcome)
    }

    /// Returns the segment with its usage if it stays.
    fn delete_if_dead(
        &self,
        segment: Arc<Segment>,
        previous: Option<Usage>,
    ) -> io::Result<Option<(Arc<Segment>, Usage)>> {
        let usage = Usage::measure(&segment, &self.log, previous)?;
        if usage.live_entries > 0 {
            return Ok(Some((segment, usage)));
        }
        segment.file.retire()?;
        self.log.replace(&[segment], None);
        self.space.refill_reserve()?;
        Ok(None)
    }

    fn compact(&self, neighbours: Neighbours, usages: &mut Usages) -> io::Result<()> {
        let Neighbours { segments: sources, live_bytes, .. } = neighbours;
        self.space.measure();
        if !self.space.has_room_to_copy(live_bytes) {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "no room to compact a segment"));
        }
        let (merged, usage) = compact::merge(&sources, &self.log, &self.volume)?;
        usages.insert(merged.name, usage);
        self.log.replace(&sources, Some(Arc::new(merged)));
        // Each is closed as it goes, which is what frees its space.
        let retired = sources.into_iter().try_for_each(|source| source.file.retire());
        retired.and(self.space.refill_reserve())
    }
}
