//! Decides which segments to delete and which to compact.

use std::io;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ahash::AHashMap;

use super::index::MAX_ENTRIES;
use super::name::Name;
use super::segment::Segment;
use super::survey::Survey;
use super::{Pressure, Store};

/// This many small neighbours are merged even if they hold no garbage, to bound the files.
const MERGE_COUNT: usize = 4;

pub type Surveys = AHashMap<Name, Survey>;

/// Neighbouring segments that would be compacted into one. Only neighbours may be, since readers
/// rely on seqs rising in log order.
#[derive(Default)]
struct Group {
    segments: Vec<Arc<Segment>>,
    live_entries: u64,
    live_bytes: u64,
    garbage_bytes: u64,
}

impl Group {
    fn has_room_for(&self, survey: &Survey, segment_size: u64) -> bool {
        self.live_bytes + survey.live_bytes <= segment_size / 2
            && self.live_entries + survey.live_entries <= MAX_ENTRIES
    }

    fn add(&mut self, segment: &Arc<Segment>, survey: &Survey) {
        self.segments.push(Arc::clone(segment));
        self.live_entries += survey.live_entries;
        self.live_bytes += survey.live_bytes;
        self.garbage_bytes += segment.length().saturating_sub(survey.live_bytes);
    }

    fn garbage_per_live_byte(&self) -> f64 {
        self.garbage_bytes as f64 / self.live_bytes as f64
    }

    fn is_untidy(&self) -> bool {
        self.segments.len() >= MERGE_COUNT || self.segments.iter().any(|each| each.is_damaged())
    }
}

impl Store {
    /// Starts a segment if one is overdue, and gives back the space of released entries.
    ///
    /// Unless a sync failed, an error leaves the store working and the step can be tried again.
    pub fn maintain(&self) -> io::Result<()> {
        let surveys = &mut *self.surveys.lock();
        self.volume.check()?;
        let rolled = self.roll_if_due(&mut self.writer.lock());
        let mut swept = Ok(());
        if self.sweep_is_due() {
            let unswept = self.unswept_bytes.load(Relaxed);
            swept = self.sweep(surveys);
            if swept.is_ok() {
                self.unswept_bytes.fetch_sub(unswept, Relaxed);
            }
        }
        if !self.writer.lock().waits_for_space() {
            self.restore_reserve()?;
        }
        rolled.and(swept)
    }

    /// A sweep may read every index, so the garbage that it waits for grows with the log.
    pub(super) fn sweep_is_due(&self) -> bool {
        let threshold = match self.pressure() {
            Pressure::Full => 0,
            _ => (self.space.segment_size() / 2).max(self.used_bytes() / 8),
        };
        self.unswept_bytes.load(Relaxed) > threshold
    }

    /// Goes on past a segment that fails, so that one bad file does not pin all the others.
    fn sweep(&self, surveys: &mut Surveys) -> io::Result<()> {
        let (mut groups, mut outcome) = self.delete_dead_and_group_the_rest(surveys);
        let live: u64 = groups.iter().map(|group| group.live_bytes).sum();
        let mut garbage: u64 = groups.iter().map(|group| group.garbage_bytes).sum();
        let tolerated = match self.pressure() {
            Pressure::Full => self.space.segment_size().max(live / 16),
            _ => (2 * self.space.segment_size()).max(live / 4),
        };
        groups.sort_by(|a, b| b.garbage_per_live_byte().total_cmp(&a.garbage_per_live_byte()));
        for group in groups {
            if (garbage > tolerated || group.is_untidy()) && !self.intake.is_closed() {
                self.volume.check()?;
                garbage -= group.garbage_bytes;
                let compacted = self.compact(&group.segments);
                outcome = outcome.and(compacted.map(|survey| surveys.extend([survey])));
            }
        }
        outcome
    }

    fn delete_dead_and_group_the_rest(
        &self,
        surveys: &mut Surveys,
    ) -> (Vec<Group>, io::Result<()>) {
        let segment_size = self.space.segment_size();
        let mut previous = mem::take(surveys);
        let (mut groups, mut outcome) = (vec![Group::default()], Ok(()));
        let mut sealed = Vec::clone(&self.segments());
        sealed.pop();
        for segment in sealed {
            let surveyed =
                self.survey(&segment, previous.remove(&segment.name)).and_then(|survey| {
                    if survey.live_entries == 0 {
                        segment.retire()?;
                        self.replace_segments(&[Arc::clone(&segment)], None);
                    }
                    Ok(survey)
                });
            match surveyed {
                Ok(survey) if survey.live_entries == 0 => {}
                Ok(survey) => {
                    let open = groups.pop_if(|group| group.has_room_for(&survey, segment_size));
                    groups.push_mut(open.unwrap_or_default()).add(&segment, &survey);
                    surveys.insert(segment.name, survey);
                }
                Err(error) => {
                    // A group must not reach across a segment that is not part of it.
                    groups.push(Group::default());
                    outcome = Err(error);
                }
            }
        }
        groups.retain(|group| !group.segments.is_empty());
        (groups, outcome)
    }

    /// Takes the neighbours `old` out of the log, and puts `new` in their place.
    pub(super) fn replace_segments(&self, old: &[Arc<Segment>], new: Option<Arc<Segment>>) {
        let mut shared = self.segments.write();
        let segments = Arc::make_mut(&mut shared);
        let is_old = |segment: &Arc<Segment>| old.iter().any(|old| Arc::ptr_eq(old, segment));
        if let Some(start) = segments.iter().position(is_old) {
            segments.splice(start..start + old.len(), new);
        }
        drop(shared);
        self.refresh_room();
    }
}
