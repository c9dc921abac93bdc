//! Where the log ended at a clean stop. It is kept apart from the log, so that it outlives the end.

use std::io;

use super::name::{Name, Status};
use super::volume::Volume;

const INFIX: &str = ".stopped-at-";

/// The name of an empty file, which can be neither torn nor damaged. It is written after the sync
/// that it tells of, and a segment only grows, so a note that is left over is still true.
pub struct StopNote {
    pub segment: Name,
    pub length: u64,
}

impl StopNote {
    pub fn parse(file: &str) -> Option<Self> {
        let (segment, length) = file.split_once(INFIX)?;
        let note = Self { segment: Name::parse(segment)?.0, length: length.parse().ok()? };
        (note.file() == file).then_some(note)
    }

    pub fn write(&self, volume: &Volume) -> io::Result<()> {
        volume.disk.open(&self.file())?;
        volume.sync_names()
    }

    pub fn remove(&self, volume: &Volume) -> io::Result<()> {
        volume.disk.remove(&self.file())
    }

    fn file(&self) -> String {
        format!("{}{INFIX}{}", self.segment.file(Status::Sound), self.length)
    }
}
