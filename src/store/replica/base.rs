//! All that is live at one commit, read out piece by piece.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::Replica;
use super::commit::Encoder;
use crate::store::entry::{LogEntries, entry_bytes};
use crate::store::frame::Directory;
use crate::store::ledger::Ledger;
use crate::store::segment::Segment;
use crate::store::{STUCK_AFTER, Store};

/// Copies the entries of a checkpoint, in log order, while commits and compaction go on.
///
/// An entry that a later commit has released by its turn is left out, so the copies are complete
/// only together with the commits up to the last of them. A segment that compaction deletes takes
/// up the disk until it has been copied.
pub struct Base {
    store: Arc<Store>,
    /// As of the checkpoint.
    ledger: Ledger,
    /// How many of its entries no index has shown yet.
    unseen: u64,
    segments: VecDeque<Arc<Segment>>,
    current: Option<Source>,
}

/// A segment, and its entries that are to be copied.
struct Source {
    segment: Arc<Segment>,
    entries: LogEntries,
    /// Positions in `entries`. Log order keeps together those that share a body.
    order: VecDeque<usize>,
}

impl Base {
    /// Returns the checkpoint too. It is as of the last confirmed commit, which this first writes.
    pub fn begin(replica: &Replica) -> io::Result<(Self, Bytes)> {
        let store = replica.store.clone();
        store.write_confirmed()?;
        let look = || (store.log.ledger().checkpoint(), store.log.segments());
        let (changes, segments) = store
            .commit_path
            .committer()
            .between_commits(STUCK_AFTER, look)
            .ok_or(io::ErrorKind::TimedOut)?;
        let (mut ledger, checkpoint) = (Ledger::new(), Directory { changes, ..Default::default() });
        ledger.apply(&checkpoint);
        let (unseen, segments) = (ledger.live_entries(), segments.iter().cloned().collect());
        Ok((Self { store, ledger, unseen, segments, current: None }, checkpoint.changes.into()))
    }

    /// About `max_bytes` of entries, or `None` at the end. Each call reads little, so some give
    /// nothing. It fails if anything is lost to damage.
    pub fn next_copy(&mut self, max_bytes: usize) -> io::Result<Option<Bytes>> {
        let copy = match self.current.as_mut().filter(|source| !source.order.is_empty()) {
            Some(source) => Some(source.copy(max_bytes)?),
            None => {
                self.current = self.segments.pop_front().map(|it| self.list(it)).transpose()?;
                self.current.as_ref().map(|_| Bytes::new())
            }
        };
        if copy.is_none() && self.unseen > 0 {
            tracing::error!("{} entries are missing from the data folder", self.unseen);
            self.store.volume.note_damage();
        }
        match self.store.volume.has_damage() {
            true => Err(io::Error::new(io::ErrorKind::InvalidData, "the data folder is damaged")),
            false => Ok(copy),
        }
    }

    fn list(&mut self, segment: Arc<Segment>) -> io::Result<Source> {
        let mut entries = LogEntries::default();
        segment.visit_all_entries(|entry| {
            if self.ledger.is_live(entry.key) {
                self.unseen = self.unseen.saturating_sub(1);
                if self.store.log.ledger().is_live(entry.key) {
                    entries.push(entry);
                }
            }
        })?;
        let mut order = Vec::from_iter(0..entries.len());
        order.sort_by_key(|&position| entries.get(position).body);
        Ok(Source { segment, entries, order: order.into() })
    }
}

impl Source {
    fn copy(&mut self, max_bytes: usize) -> io::Result<Bytes> {
        let (mut count, mut bytes, mut last_body) = (0, 0, None);
        for entry in self.order.iter().map(|&position| self.entries.get(position)) {
            if last_body.replace(entry.body) != Some(entry.body) {
                if count > 0 && bytes + entry.body.size() > max_bytes as u64 {
                    break;
                }
                bytes += entry.body.size();
            }
            (count, bytes) = (count + 1, bytes + entry_bytes(entry.note.len()));
        }
        let mut encoder = Encoder::new(&[], max_bytes.min(bytes as usize));
        let entries = self.order.range(..count).map(|&position| self.entries.get(position));
        self.segment.visit_bodies(entries, |entry, body| {
            encoder.push(entry, body);
            Ok(())
        })?;
        self.order.drain(..count);
        Ok(encoder.finish())
    }
}
