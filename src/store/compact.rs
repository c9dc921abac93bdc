//! Copies the live entries of neighbouring segments into one that replaces them.

use std::io;
use std::sync::Arc;

use super::Store;
use super::entry::Entries;
use super::frame::{Frame, Kind};
use super::name::{Name, Status};
use super::segment::Segment;
use super::survey::Survey;

/// Syncing in steps of this size keeps a commit from queuing behind one huge flush.
const FRAME_BYTES: usize = 2 << 20;

impl Store {
    pub(super) fn compact(&self, sources: &[Arc<Segment>]) -> io::Result<(Name, Survey)> {
        let (target, entries) = self.with_reserve(|| self.copy_segments(sources))?;
        let result = (target.name, Survey::compacted(entries, target.length()));
        self.replace_segments(sources, Some(Arc::new(target)));
        // Any that remain after a crash are removed at the next start: the new name covers them.
        sources.iter().try_for_each(|source| source.retire())?;
        Ok(result)
    }

    fn copy_segments(&self, sources: &[Arc<Segment>]) -> io::Result<(Segment, u64)> {
        let first = sources.first().map_or(0, |source| source.name.first);
        let last = sources.last().map_or(0, |source| source.name.last);
        let target = Segment::open(&self.volume, Name::new(first, last), Status::Draft)?;
        let mut frame = Frame::default();
        let mut entries = 0;
        for source in sources {
            entries += self.copy_live_entries(source, &mut frame, &target)?;
        }
        flush(&mut frame, &target)?;
        target.seal(target.write_index()?, None);
        target.publish()?;
        Ok((target, entries))
    }

    fn copy_live_entries(
        &self,
        source: &Segment,
        frame: &mut Frame,
        target: &Segment,
    ) -> io::Result<u64> {
        let mut live = Entries::default();
        source.visit_all_entries(|entry| {
            if self.ledger.read().is_live(entry.key) {
                live.push(entry);
            }
        })?;
        // Log order reads sequentially, and brings the entries that share a body together.
        let mut order: Vec<usize> = (0..live.len()).collect();
        order.sort_by_key(|&position| live.get(position).body);

        let (mut copied, mut count) = (None, 0);
        source.visit_bodies(order.iter().map(|&position| live.get(position)), |entry, body| {
            let shares_body = copied.is_some_and(|(from, _)| from == entry.body);
            if !shares_body && frame.size() >= FRAME_BYTES {
                flush(frame, target)?;
            }
            frame.copy_entry(entry, body, &mut copied);
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }
}

fn flush(frame: &mut Frame, target: &Segment) -> io::Result<()> {
    let offset = target.append(Kind::Commit, frame)?;
    target.add_to_index(offset, &frame.directory.entries);
    frame.recycle();
    Ok(())
}
