//! A data folder that belongs to a cluster, or is about to.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use super::{Pipeline, Replica};
use crate::store::clean_stop::CleanStop;
use crate::store::committer::draft_segment;
use crate::store::name::{Name, Status};
use crate::store::volume::Volume;
use crate::store::{Disk, OpenError, Options, Recovered, Store};

const PREFIX: &str = "cluster-";

/// The name of an empty file, which can be neither torn nor damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    pub cluster: u64,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The log is the stream's up to its position.
    Whole,
    /// The log holds a single broker's data, of which the stream may not have all yet.
    Seeding,
    /// The log is being made from the stream, and is of no use until that is done.
    Rebuilding,
}

impl Membership {
    pub(in crate::store) fn find(disk: &dyn Disk) -> io::Result<Option<Self>> {
        Ok(disk.list()?.iter().find_map(|file| Self::parse(file)))
    }

    fn parse(file: &str) -> Option<Self> {
        let cluster = u64::from_str_radix(file.strip_prefix(PREFIX)?.get(..16)?, 16).ok()?;
        [Standing::Whole, Standing::Seeding, Standing::Rebuilding]
            .map(|standing| Self { cluster, standing })
            .into_iter()
            .find(|membership| membership.file() == file)
    }

    fn file(self) -> String {
        let suffix = match self.standing {
            Standing::Whole => "",
            Standing::Seeding => ".seeding",
            Standing::Rebuilding => ".rebuilding",
        };
        format!("{PREFIX}{:016x}{suffix}", self.cluster)
    }
}

/// Outlives the stores that are opened on it, one for each role, and so keeps the folder's lock.
pub struct MemberFolder {
    disk: Arc<dyn Disk>,
    membership: Option<Membership>,
    options: Options,
    waker: Waker,
}

impl MemberFolder {
    /// Changes nothing. `waker` is woken when one of its stores has a commit to ship.
    pub fn new(disk: impl Disk, options: Options, waker: Waker) -> io::Result<Self> {
        Ok(Self { membership: Membership::find(&disk)?, disk: Arc::new(disk), options, waker })
    }

    pub fn membership(&self) -> Option<Membership> {
        self.membership
    }

    /// With `None` a single broker may open the folder.
    pub fn set_membership(&mut self, membership: Option<Membership>) -> io::Result<()> {
        match (self.membership, membership) {
            (old, new) if old == new => return Ok(()),
            (Some(old), Some(new)) => self.disk.rename(&old.file(), &new.file())?,
            (Some(old), None) => self.disk.remove(&old.file())?,
            (None, new) => new.iter().try_for_each(|new| self.disk.open(&new.file()).map(drop))?,
        }
        self.membership = membership;
        self.disk.sync()
    }

    pub fn set_standing(&mut self, standing: Standing) -> io::Result<()> {
        self.set_membership(self.membership.map(|old| Membership { standing, ..old }))
    }

    pub fn set_max_size(&mut self, max_size: Option<u64>) {
        self.options.max_size = max_size;
    }

    pub fn has_log(&self) -> io::Result<bool> {
        Ok(self.disk.list()?.iter().any(|file| Name::parse(file).is_some()))
    }

    /// No store that was opened earlier may write any more.
    pub fn open(&self) -> Result<(Replica, Recovered), OpenError> {
        let pipeline = Arc::new(Pipeline::new(self.waker.clone()));
        let (store, recovered) =
            Store::open_with(self.disk.clone(), self.options.clone(), Some(pipeline.clone()))?;
        Ok((Replica { store, pipeline }, recovered))
    }

    /// Replaces the log with one segment that holds only `checkpoint`. Damaged files are set aside.
    pub(super) fn start_over(&self, number: u64, checkpoint: &[u8]) -> io::Result<()> {
        let volume = Arc::new(Volume::open(self.disk.clone())?);
        for file in self.disk.list()? {
            if let Some((name, status)) = Name::parse(&file) {
                name.retire(&volume, status, status == Status::Damaged)?;
            } else if let Some(stop) = CleanStop::parse(&file) {
                stop.remove(&volume)?;
            }
        }
        draft_segment(&volume, number, self.options.segment_size, || checkpoint.into())?
            .file
            .publish()
    }
}
