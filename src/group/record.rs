//! A group's entry among the stored state. docs/storage.md describes it.

use super::GroupName;
use crate::config::UserId;
use crate::protocol::{Reader, Violation, put_binary};
use crate::queue::{Saved, StateKind};
use crate::store::{QueueId, Store};

#[derive(Clone, PartialEq, Eq)]
pub struct GroupRecord {
    pub name: GroupName,
    pub(super) backlog: QueueId,
    pub(super) dead: QueueId,
    pub(super) is_declared: bool,
    pub(super) is_paused: bool,
    pub(super) collects_while_lingering: bool,
    pub(super) owner: UserId,
}

const DECLARED: u8 = 0x01;
const PAUSED: u8 = 0x02;
const COLLECTS: u8 = 0x04;
/// Format 1 has the end of `linger` here, which now counts from the restart.
const UNUSED: u64 = u64::MAX;

impl GroupRecord {
    /// A declared group whose backlog is this queue.
    pub fn for_unclaimed(backlog: QueueId) -> Self {
        Self {
            name: GroupName::new("$queue", &format!("$recovered/{}", backlog.0)),
            backlog,
            dead: QueueId::default(),
            is_declared: true,
            is_paused: false,
            collects_while_lingering: false,
            owner: UserId::NOBODY,
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut record = [self.backlog.0, self.dead.0, UNUSED].map(u64::to_be_bytes).concat();
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        record.push(
            flag(self.is_declared, DECLARED)
                | flag(self.is_paused, PAUSED)
                | flag(self.collects_while_lingering, COLLECTS),
        );
        put_binary(&mut record, self.name.share_name.as_bytes());
        put_binary(&mut record, self.name.filter.as_bytes());
        if self.owner != UserId::NOBODY {
            record.extend(self.owner.0.to_be_bytes());
        }
        record
    }

    pub fn decode(record: &[u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        let (backlog, dead, _unused) = (reader.u64()?, reader.u64()?, reader.u64()?);
        let flags = reader.u8()?;
        Ok(Self {
            name: GroupName::new(reader.string()?, reader.string()?),
            backlog: QueueId(backlog),
            dead: QueueId(dead),
            is_declared: flags & DECLARED != 0,
            is_paused: flags & PAUSED != 0,
            collects_while_lingering: flags & COLLECTS != 0,
            owner: reader.u64().map_or(UserId::NOBODY, UserId),
        })
    }
}

/// The one writer of a group's record. It remembers what the store has, and writes only changes.
#[derive(Default)]
pub(super) struct StoredRecord {
    saved: Saved,
    last: Option<GroupRecord>,
}

impl StoredRecord {
    pub fn recovered(record: &GroupRecord, saved: Saved) -> Self {
        Self { last: saved.exists().then(|| record.clone()), saved }
    }

    /// What tokens call the group. It is the id of its backlog, so it outlasts a restart.
    pub fn group_number(&self) -> u64 {
        self.last.as_ref().map_or(0, |record| record.backlog.0)
    }

    pub fn update(&mut self, record: GroupRecord, store: &Store) {
        if self.last.as_ref() != Some(&record) {
            self.saved.replace(StateKind::Group, &record.encode(), &mut store.journal());
            self.last = Some(record);
        }
    }

    /// Has its queues, and these side queues, count for its owner. Later ones follow the backlog.
    pub fn tell_store_of_owner(&self, side_queues: impl Iterator<Item = QueueId>, store: &Store) {
        if let Some(GroupRecord { backlog, dead, owner, .. }) = self.last {
            let (all, mut journal) = (side_queues.chain([backlog, dead]), store.journal());
            all.for_each(|queue| journal.set_owner(queue, owner.0));
        }
    }

    pub fn discard(&mut self, store: &Store) {
        self.saved.discard(&mut store.journal());
    }
}
