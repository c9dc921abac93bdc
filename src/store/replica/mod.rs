//! The store's part in a cluster. It knows nothing of the stream that carries its commits.
//!
//! | Part | Its job |
//! |---|---|
//! | `commit` | A frame in a form that is valid in any folder. |
//! | `pipeline` | Commits on their way from the journal, through the stream, to the log. |
//! | `member` | Which cluster a folder belongs to, and opening it as such. |
//! | `base` | Reads out all that is live, while commits go on. |
//! | `rebuild` | Makes a log from that. |

mod base;
mod commit;
mod member;
mod pipeline;
mod rebuild;

use std::io;
use std::sync::Arc;

use bytes::Bytes;

pub use self::base::Base;
pub use self::member::{MemberFolder, Membership, Standing};
pub(super) use self::pipeline::Pipeline;
pub use self::rebuild::Rebuild;
use super::change::Change;
use super::ledger::Ledger;
use super::{QueueId, Store};
use crate::clock::Time;

/// The keys of the marks on the store's own queue that hold the [`Position`].
const POSITION_KEYS: [u64; 2] = [1, 2];
/// Clearing the mark with this key makes a commit that changes nothing.
pub(super) const UNUSED_KEY: u64 = 3;

/// How far in the stream a log has come. It is written in the same frame as the commits up to there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position(pub [u128; 2]);

impl Position {
    fn find(ledger: &Ledger) -> Option<Self> {
        let [first, second] = POSITION_KEYS.map(|key| ledger.mark(QueueId::LAST_RESERVED, key));
        Some(Self([first?, second?]))
    }

    fn encode(self, changes: &mut Vec<u8>) {
        for (key, value) in POSITION_KEYS.into_iter().zip(self.0) {
            Change::MarkSet { queue: QueueId::LAST_RESERVED, key, value }.encode(changes);
        }
    }
}

/// A cluster's handle on one node's store. Its log changes only by commits that the stream has.
#[derive(Clone)]
pub struct Replica {
    store: Arc<Store>,
    pipeline: Arc<Pipeline>,
}

impl Replica {
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// As of the last write.
    pub fn position(&self) -> Option<Position> {
        Position::find(&self.store.log.ledger())
    }

    /// The next commit of the leader's own, for the stream.
    pub fn next_commit(&self) -> Option<Bytes> {
        self.pipeline.ship()
    }

    /// The stream has the oldest commit that [`Replica::next_commit`] gave, so its ticket is synced.
    pub fn confirm(&self, position: Position) {
        if let Some(ticket) = self.pipeline.confirm(position) {
            self.store.commit_path.committer().tickets().advance(ticket);
            self.store.buffer.confirm_synced(ticket);
        }
    }

    /// Takes a commit that was read from the stream.
    pub fn follow(&self, commit: Bytes, position: Position) {
        self.pipeline.follow(commit, position);
    }

    /// Notes a later position with no commit before it.
    pub fn pass(&self, position: Position) {
        self.follow(Bytes::new(), position);
    }

    /// For a broker that has stopped: all that it journalled becomes a last commit.
    pub fn commit_the_rest(&self) -> io::Result<()> {
        self.pipeline.close();
        self.store.commit()
    }

    /// Whether so much waits for the disk that no more should come.
    pub fn is_behind(&self) -> bool {
        self.pipeline.is_behind()
    }

    /// Says that no other node can lead before this time on the broker's timeline.
    pub fn set_lease(&self, until: Time) {
        self.pipeline.set_lease(until);
    }

    /// Lowers the maximum size, whatever is configured.
    pub fn set_ceiling(&self, bytes: Option<u64>) {
        self.store.space.set_ceiling(bytes.unwrap_or(u64::MAX));
    }

    /// About the size of a [`Base`]. The ledger counts a shared body for each queue, and the log
    /// holds garbage, so the smaller is nearer.
    pub fn live_bytes(&self) -> u64 {
        self.store.log.length().min(self.store.log.ledger().holdings().total())
    }

    /// Fails if the disk has, for good.
    pub fn check(&self) -> io::Result<()> {
        self.store.volume.check()
    }

    /// Whether damage has been found. No commit of the journal's reaches the stream after that, or
    /// the broker would release on every node what only this one has lost.
    pub fn is_damaged(&self) -> bool {
        self.store.volume.has_damage()
    }

    /// Whether the log is undamaged and has every live entry. It reads all indexes.
    pub fn is_whole(&self) -> io::Result<bool> {
        let (log, mut found) = (&self.store.log, 0);
        for segment in log.segments().iter() {
            segment
                .visit_all_entries(|entry| found += u64::from(log.ledger().is_live(entry.key)))?;
        }
        Ok(!self.is_damaged() && found == log.ledger().live_entries())
    }

    pub fn has_entries(&self) -> bool {
        self.store.log.ledger().live_entries() > 0
    }
}
