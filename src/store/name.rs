//! The names of segment files. They carry what must outlive damage to the start of a file.

use std::hash::{BuildHasher, RandomState};
use std::io;

use super::volume::Volume;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    /// The segment stands for those numbered `first..=last`. They differ after a merge.
    pub first: u64,
    pub last: u64,
    /// Starts each of the segment's frames.
    pub salt: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Being written, and not yet part of the log.
    Draft,
    Sound,
    /// Part of the log, but never to be deleted.
    Damaged,
    /// Damaged, and no longer part of the log.
    SetAside,
    /// Deleted, though a reader may still hold it open.
    Removed,
}

impl Status {
    fn suffix(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Sound | Self::Removed => "log",
            Self::Damaged => "damaged.log",
            Self::SetAside => "damaged",
        }
    }
}

impl Name {
    pub fn new(first: u64, last: u64) -> Self {
        // `RandomState` is keyed by the operating system.
        Self { first, last, salt: RandomState::new().hash_one(last) }
    }

    pub fn file(self, status: Status) -> String {
        format!("{:010}-{:010}-{:016x}.{}", self.first, self.last, self.salt, status.suffix())
    }

    /// Recognises drafts and the files of the log, and nothing else that may share the folder.
    pub fn parse(file: &str) -> Option<(Self, Status)> {
        let mut fields = file.split(['-', '.']);
        let (first, last) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let name = Self { first, last, salt: u64::from_str_radix(fields.next()?, 16).ok()? };
        let statuses = [Status::Draft, Status::Sound, Status::Damaged];
        statuses.into_iter().find(|&status| name.file(status) == file).map(|status| (name, status))
    }

    /// Takes the file out of the log and returns its new status. Only a damaged one is kept.
    pub fn retire(self, volume: &Volume, status: Status, damaged: bool) -> io::Result<Status> {
        if !damaged {
            return volume.remove(&self.file(status)).map(|()| Status::Removed);
        }
        let kept = self.file(Status::SetAside);
        volume.rename(&self.file(status), &kept)?;
        tracing::warn!("the damaged file {kept} is no longer in use, and is kept for inspection");
        Ok(Status::SetAside)
    }
}
