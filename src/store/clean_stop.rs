//! Where the log ended at a clean stop. It is kept apart from the log, so that it outlives the end.

use std::io;

use super::name::{Name, Status};
use super::volume::Volume;

const INFIX: &str = ".stopped-at-";

/// The name of an empty file, which can be neither torn nor damaged. It is written after the sync
/// that it tells of, and a segment only grows, so a file that is left over is still true.
pub struct CleanStop {
    pub segment: Name,
    pub length: u64,
}

impl CleanStop {
    pub fn parse(file: &str) -> Option<Self> {
        let (segment, length) = file.split_once(INFIX)?;
        let stop = Self { segment: Name::parse(segment)?.0, length: length.parse().ok()? };
        (stop.file() == file).then_some(stop)
    }

    pub fn write(&self, volume: &Volume) -> io::Result<()> {
        volume.create(&self.file())?;
        volume.sync_names()
    }

    pub fn remove(&self, volume: &Volume) -> io::Result<()> {
        volume.remove(&self.file())
    }

    pub fn file(&self) -> String {
        format!("{}{INFIX}{}", self.segment.file(Status::Sound), self.length)
    }
}
