//! Walks the frames of a segment, and tells a torn tail from damage.
//!
//! A frame is written only after the one before it was synced. So only the last can be torn, and
//! a bad frame that has another after it was once good.

use std::io;
use std::ops::Range;

use super::frame::StoredFrame;
use super::segment_file::SegmentFile;

const LARGEST_SEARCH_BYTES: u64 = 1 << 20;

pub struct Scan {
    /// Where a torn tail starts, or else the length of the file.
    pub end: u64,
    /// The stretches before `end` that hold no valid frame.
    pub damaged: Vec<Range<u64>>,
}

/// Visits every valid frame. With `may_be_torn`, the last counts only if its records are intact.
pub fn scan(
    file: &SegmentFile,
    may_be_torn: bool,
    mut visit: impl FnMut(StoredFrame) -> io::Result<()>,
) -> io::Result<Scan> {
    let length = file.length()?;
    let mut damaged = Vec::new();
    let mut offset = 0;
    while offset < length {
        let frame = StoredFrame::read(file, length, offset)?;
        let searched_from = frame.as_ref().map_or(offset + 1, |frame| frame.end);
        match (frame, find_salt(file, searched_from..length)?) {
            (Some(frame), None) if may_be_torn && !frame.records_are_intact(file)? => break,
            (Some(frame), _) => {
                offset = frame.end;
                visit(frame)?;
            }
            (None, Some(next)) => {
                damaged.push(offset..next);
                offset = next;
            }
            (None, None) => break,
        }
    }
    Ok(Scan { end: offset, damaged })
}

/// Finds where the next frame starts. Clients never learn the salt, so no payload looks like one.
fn find_salt(file: &SegmentFile, mut within: Range<u64>) -> io::Result<Option<u64>> {
    let salt = file.salt().to_le_bytes();
    let mut window = Vec::new();
    let mut size = salt.len() as u64;
    while within.end - within.start >= salt.len() as u64 {
        window.resize(size.min(within.end - within.start) as usize, 0);
        file.read_at(&mut window, within.start)?;
        if let Some(position) = memchr::memmem::find(&window, &salt) {
            return Ok(Some(within.start + position as u64));
        }
        // Windows overlap, in case the salt straddles two.
        within.start += (window.len() - salt.len() + 1) as u64;
        size = (size * 16).min(LARGEST_SEARCH_BYTES);
    }
    Ok(None)
}
