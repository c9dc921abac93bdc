//! Copies the live entries of neighbouring segments into one that replaces them.

use std::io;
use std::sync::Arc;

use super::entry::LogEntries;
use super::frame::{Frame, Kind};
use super::log::Log;
use super::name::{Name, Status};
use super::segment::Segment;
use super::usage::Usage;
use super::volume::Volume;

/// Syncing in steps of this size keeps a commit from queuing behind one huge flush.
const FRAME_BYTES: usize = 2 << 20;

/// Returns the new segment. Its name covers those of `sources`, so from now on a restart uses it
/// and removes them.
pub fn merge(
    sources: &[Arc<Segment>],
    log: &Log,
    volume: &Arc<Volume>,
) -> io::Result<(Segment, Usage)> {
    let first = sources.first().map_or(0, |source| source.name.first);
    let last = sources.last().map_or(0, |source| source.name.last);
    let target = Segment::open(volume, Name::new(first, last), Status::Draft)?;
    let mut frame = Frame::default();
    let mut entries = 0;
    for source in sources {
        entries += copy_live_entries(source, log, &mut frame, &target)?;
    }
    flush(&mut frame, &target)?;
    target.seal(target.write_index()?, None);
    target.file.publish()?;
    let usage = Usage::compacted(entries, target.length());
    Ok((target, usage))
}

fn copy_live_entries(
    source: &Segment,
    log: &Log,
    frame: &mut Frame,
    target: &Segment,
) -> io::Result<u64> {
    let mut live = LogEntries::default();
    source.visit_all_entries(|entry| {
        if log.ledger().is_live(entry.key) {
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

fn flush(frame: &mut Frame, target: &Segment) -> io::Result<()> {
    let offset = target.append(Kind::Commit, frame)?;
    target.add_to_index(offset, &frame.directory.entries);
    frame.recycle();
    Ok(())
}
