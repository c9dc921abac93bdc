//! The log as it was at one commit, as the files of a data folder.

use std::io;
use std::sync::Arc;

use super::clean_stop::CleanStop;
use super::name::Status;
use super::recovery::format_file;
use super::segment::Segment;

/// One file of a snapshot. A segment never changes up to its length, and stays readable while it
/// is open. So this needs no lock, but a deleted segment takes up the disk until it is dropped.
pub struct SnapshotFile {
    name: String,
    length: u64,
    /// `None` for a file whose name says it all.
    segment: Option<Arc<Segment>>,
}

impl SnapshotFile {
    /// No commit or roll may be under way. Compaction may: it drops only what the commits so far
    /// have released. The oldest segment comes first, since it is the first to be deleted.
    pub(super) fn list(segments: &[Arc<Segment>]) -> Vec<Self> {
        let copy = |segment: &Arc<Segment>| {
            let status = if segment.file.is_damaged() { Status::Damaged } else { Status::Sound };
            let (name, length) = (segment.name.file(status), segment.length());
            Self { name, length, segment: Some(Arc::clone(segment)) }
        };
        // With this, a copy that is cut short later counts as damaged, and not as a torn write.
        let end =
            segments.last().map(|last| CleanStop { segment: last.name, length: last.length() });
        let markers = end.map(|end| end.file()).into_iter().chain([format_file()]);
        let markers = markers.map(|name| Self { name, length: 0, segment: None });
        markers.chain(segments.iter().map(copy)).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Up to `max_bytes` from `offset` on. Blocks.
    pub fn read(&self, offset: u64, max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length.saturating_sub(offset).min(max_bytes as u64) as usize];
        if let Some(segment) = &self.segment {
            segment.file.read_at(&mut bytes, offset)?;
        }
        Ok(bytes)
    }
}
