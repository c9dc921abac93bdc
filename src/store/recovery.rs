//! Finds the log in a folder, and rebuilds the ledger from its last segment.

use std::cmp::Reverse;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::OpenError;
use super::clean_stop::CleanStop;
use super::committer::{ActiveTotals, MAX_PADDING_BYTES, draft_segment};
use super::disk::is_out_of_space;
use super::frame::Kind;
use super::ledger::Ledger;
use super::name::{Name, Status};
use super::scan::scan;
use super::segment::Segment;
use super::volume::Volume;

/// The version is the name of an empty file, which can be neither torn nor damaged.
const FORMAT_PREFIX: &str = "format-";
const FORMAT_VERSION: u32 = 2;

pub struct FoundLog {
    pub sealed: Vec<Arc<Segment>>,
    pub active: Arc<Segment>,
    pub totals: ActiveTotals,
    pub ledger: Ledger,
}

pub fn recover(volume: &Arc<Volume>, segment_size: u64) -> Result<FoundLog, OpenError> {
    let files = volume.disk.list()?;
    check_format(volume, &files)?;
    // A killed broker may have left names unsynced, and they decide which files are removed.
    volume.sync_names()?;
    let mut sealed = open_segments(volume, &files)?;
    let active = match sealed.pop() {
        Some(active) => active,
        None => {
            let first = draft_segment(volume, 1, segment_size, || Ledger::new().checkpoint())?;
            first.file.publish()?;
            Arc::new(first)
        }
    };
    sealed.iter().try_for_each(|segment| segment.load_index())?;
    let stops = Vec::from_iter(files.iter().filter_map(|file| CleanStop::parse(file)));
    let (ledger, totals) = replay(&active, &sealed, synced_length(&active, &stops))?;
    // What was just read may so far be only in the page cache.
    active.file.sync()?;
    stops.iter().try_for_each(|stop| stop.remove(volume))?;
    Ok(FoundLog { sealed, active, totals, ledger })
}

/// How much of the last segment is known to have been synced. Reports a later one that is gone.
fn synced_length(active: &Segment, stops: &[CleanStop]) -> u64 {
    let mut length = 0;
    for stop in stops {
        if stop.segment == active.name {
            length = length.max(stop.length);
        } else if stop.segment.last >= active.name.last {
            let file = stop.segment.file(Status::Sound);
            tracing::error!("{file} is missing, and all that was stored in it is lost");
        }
    }
    length
}

pub fn format_file() -> String {
    format!("{FORMAT_PREFIX}{FORMAT_VERSION}")
}

/// Format 2 only adds to format 1, so the one step between them is to keep an older divvy out.
fn check_format(volume: &Volume, files: &[String]) -> Result<(), OpenError> {
    let versions = files.iter().filter_map(|file| file.strip_prefix(FORMAT_PREFIX)?.parse().ok());
    let versions = Vec::<u32>::from_iter(versions);
    if let Some(&found) = versions.iter().max().filter(|&&found| found > FORMAT_VERSION) {
        return Err(OpenError::NewerFormat { found, supported: FORMAT_VERSION });
    }
    match versions.iter().max() {
        Some(&FORMAT_VERSION) => {}
        Some(&older) => volume.rename(&format!("{FORMAT_PREFIX}{older}"), &format_file())?,
        None => _ = volume.create(&format_file())?,
    }
    Ok(())
}

/// Opens the segments in log order, and clears away what an interrupted step left behind.
fn open_segments(volume: &Arc<Volume>, files: &[String]) -> io::Result<Vec<Arc<Segment>>> {
    let mut names: Vec<_> = files.iter().filter_map(|file| Name::parse(file)).collect();
    // A compacted segment sorts before those that it covers. Of two with the same numbers either
    // holds every live entry, unless it is damaged.
    names.sort_by_key(|&(name, status)| (name.first, Reverse(name.last), status != Status::Sound));
    let mut segments = Vec::<Arc<Segment>>::new();
    for (name, status) in names {
        let is_covered = segments.last().is_some_and(|kept| name.last <= kept.name.last);
        if is_covered || status == Status::Draft {
            name.retire(volume, status, status == Status::Damaged)?;
        } else {
            segments.push(Arc::new(Segment::open(volume, name, status)?));
        }
    }
    Ok(segments)
}

fn replay(
    active: &Segment,
    sealed: &[Arc<Segment>],
    synced_length: u64,
) -> io::Result<(Ledger, ActiveTotals)> {
    let (mut ledger, mut totals) = (None, ActiveTotals::default());
    let mut last_frame = 0..0;
    let scan = scan(&active.file, true, |frame| {
        last_frame = frame.offset..frame.end;
        match frame.kind {
            Kind::Checkpoint => {
                totals.checkpoint_bytes = frame.end;
                if ledger.is_none() {
                    ledger.insert(Ledger::new()).apply(&frame.directory);
                }
            }
            Kind::Commit => {
                let known = ledger.take().map_or_else(|| salvage(active, sealed), Ok)?;
                ledger.insert(known).apply(&frame.directory);
                active.add_to_index(frame.offset, &frame.directory.entries);
                totals.count(&frame.directory);
            }
            Kind::Index => tracing::warn!(
                "the segment after {} is missing: unless divvy crashed just as it was beginning \
                 that one, all that was stored in it is lost",
                active.name.file(Status::Sound)
            ),
        }
        Ok(())
    })?;
    let mut ledger = ledger.map_or_else(|| salvage(active, sealed), Ok)?;
    scan.damaged.iter().for_each(|bytes| active.file.report_lost_frames(bytes));

    let tail = scan.end..active.length();
    let is_padding = is_padding(active, &tail)?;
    if scan.end < synced_length || active.file.is_damaged() && !is_padding {
        active.file.report_lost_frames(&(tail.start..tail.end.max(synced_length)));
    }
    if active.file.is_damaged() {
        ledger.skip_ids();
    } else if !tail.is_empty() {
        if !is_padding {
            let file = active.name.file(Status::Sound);
            tracing::warn!("cutting off an unfinished write, bytes {tail:?} of {file}");
        }
        active.cut_off(tail.start)?;
    }
    if last_frame.end > synced_length {
        write_again(active, last_frame)?;
    }
    Ok((ledger, totals))
}

/// The last frame's sync may have failed. Linux then keeps its pages in the cache as clean, so they
/// can be read but no later sync writes them. Every earlier frame was synced before it was written.
fn write_again(segment: &Segment, frame: Range<u64>) -> io::Result<()> {
    let mut bytes = vec![0; (frame.end - frame.start) as usize];
    segment.file.read_at(&mut bytes, frame.start)?;
    match segment.file.write_at(&bytes, frame.start) {
        // On a copy-on-write file system. Only a broker that starts can empty its queues.
        Err(error) if is_out_of_space(&error) => {
            tracing::warn!("cannot make sure that the last commit is on disk: {error}");
            Ok(())
        }
        result => result,
    }
}

fn is_padding(segment: &Segment, tail: &Range<u64>) -> io::Result<bool> {
    if tail.end - tail.start > MAX_PADDING_BYTES {
        return Ok(false);
    }
    let mut bytes = vec![0; (tail.end - tail.start) as usize];
    segment.file.read_at(&mut bytes, tail.start)?;
    Ok(bytes.iter().all(|&byte| byte == 0))
}

/// Without a checkpoint, takes every entry on disk to be live: duplicates are better than loss.
fn salvage(active: &Segment, sealed: &[Arc<Segment>]) -> io::Result<Ledger> {
    active.file.report_damage(format_args!(
        "its checkpoint is lost, so released entries may return, and marks and empty queues are gone"
    ));
    let mut ledger = Ledger::new();
    for segment in sealed {
        segment.visit_all_entries(|entry| ledger.add(entry.to_span()))?;
    }
    Ok(ledger)
}
