//! Makes a log from a [`Base`](super::Base) and the commits that came after its checkpoint.

use std::io;

use super::{MemberFolder, Membership, Position, Replica, Standing, commit};
use crate::store::OpenError;
use crate::store::frame::{Frame, Kind};
use crate::store::index::MAX_ENTRIES;
use crate::store::name::{Name, Status};
use crate::store::segment::Segment;

/// The number of the segment that holds the checkpoint. The lower ones are left for the copies.
const TAIL_NUMBER: u64 = 1 << 30;
const FRAME_BYTES: usize = 2 << 20;

/// The checkpoint starts the *tail*, which takes the commits as any log does. The copies are older
/// than all of those and must not change the ledger, so they go into sealed segments before it.
///
/// The folder says that it is rebuilding from before the old log is removed until the new is whole.
pub struct Rebuild {
    tail: Replica,
    frame: Frame,
    /// The segment that takes the copies, and how many it has.
    draft: Option<(Segment, u64)>,
    last_number: u64,
}

impl Rebuild {
    pub fn begin(
        folder: &mut MemberFolder,
        cluster: u64,
        checkpoint: &[u8],
    ) -> Result<Self, OpenError> {
        folder.set_membership(Some(Membership { cluster, standing: Standing::Rebuilding }))?;
        folder.start_over(TAIL_NUMBER, checkpoint)?;
        Ok(Self { tail: folder.open()?.0, frame: Frame::default(), draft: None, last_number: 0 })
    }

    /// It must not be compacted, nor read.
    pub fn tail(&self) -> &Replica {
        &self.tail
    }

    pub fn add_copy(&mut self, copy: &[u8]) -> io::Result<()> {
        commit::decode_onto(copy, &mut self.frame)
            .ok_or_else(|| io::Error::other("a copy in the cluster's stream is malformed"))?;
        let segment_size = self.tail.store.space.segment_size();
        if self.frame.size() >= FRAME_BYTES.min(segment_size as usize) {
            self.write_frame()?;
        }
        let is_full = |(segment, entries): &(Segment, u64)| {
            segment.length() >= segment_size || *entries >= MAX_ENTRIES
        };
        if self.draft.as_ref().is_some_and(is_full) { self.seal() } else { Ok(()) }
    }

    /// `None` if the new log was damaged meanwhile.
    pub fn finish(
        mut self,
        folder: &mut MemberFolder,
        position: Position,
    ) -> Result<Option<Replica>, OpenError> {
        self.write_frame()?;
        self.seal()?;
        self.tail.pass(position);
        self.tail.store.write_confirmed()?;
        drop(self);
        let (replica, _) = folder.open()?;
        if replica.position() != Some(position) {
            return Ok(None);
        } else if !replica.is_whole()? {
            let lacking = io::Error::other("the base in the cluster's stream lacks entries");
            return if replica.is_damaged() { Ok(None) } else { Err(lacking.into()) };
        }
        folder.set_standing(Standing::Whole)?;
        Ok(Some(replica))
    }

    fn write_frame(&mut self) -> io::Result<()> {
        if self.frame.size() == 0 {
            return Ok(());
        }
        let (segment, entries) = match &mut self.draft {
            Some(draft) => draft,
            none => {
                self.last_number += 1;
                let name = Name::new(self.last_number, self.last_number);
                none.insert((Segment::open(&self.tail.store.volume, name, Status::Draft)?, 0))
            }
        };
        let offset = segment.append(Kind::Commit, &mut self.frame)?;
        segment.add_to_index(offset, &self.frame.directory.entries);
        *entries += self.frame.directory.entries.len() as u64;
        self.frame.recycle();
        Ok(())
    }

    fn seal(&mut self) -> io::Result<()> {
        let Some((segment, _)) = self.draft.take() else { return Ok(()) };
        segment.write_index()?;
        segment.file.publish()
    }
}
