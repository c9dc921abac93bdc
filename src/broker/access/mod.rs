//! What operators decide at run time about who may connect: users, bans and admin tokens.
//!
//! All are entries of one queue, which docs/storage.md describes. It is not the queue of sessions
//! and groups, whose share of the store a million users would use up.

mod bans;
mod followed_tokens;
mod key_watch;
mod tokens;
mod users;

use std::collections::BTreeMap;
use std::io;

pub use bans::StoredBans;
pub use followed_tokens::FollowedTokens;
pub(super) use key_watch::KeyWatch;
pub use tokens::{AdminToken, AdminTokens, Role};
pub use users::{Password, StoredUsers, UserChange};

use crate::auth::{AuthError, Ban, Banned, Users};
use crate::protocol::Violation;
use crate::store::{Journal, Placement, QueueId, Recovered, Store};

const ACCESS_QUEUE: QueueId = QueueId(3);

// What an entry describes is its note.
const USER: u8 = 1;
const BAN: u8 = 2;
const ADMIN_TOKEN: u8 = 3;
const REMOVED_USER: u8 = 4;

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    InFiles(#[from] AuthError),
    #[error("there is a token of that name; remove it first")]
    NameTaken,
    #[error("there are {0} {1} already")]
    TooMany(usize, &'static str),
    #[error("the disk is full, or at storage.max_size")]
    StoreFull,
}

/// Returns the entry's seq.
fn append(journal: &mut Journal<'_>, kind: u8, record: &[u8]) -> u64 {
    let mut placement = [Placement { queue: ACCESS_QUEUE, note: &[kind], seq: 0 }];
    journal.append(&mut placement, &[record]);
    placement[0].seq
}

fn release(journal: &mut Journal<'_>, seq: u64, record: &[u8]) {
    journal.release(ACCESS_QUEUE, seq, record.len());
}

/// What the queue holds at start-up. A change releases the old entry in the commit that appends
/// the new one, so each name has one.
pub(super) struct Found {
    pub users: Users,
    pub bans: Vec<(Banned, Ban)>,
    pub tokens: Vec<AdminToken>,
}

impl Found {
    pub fn read(store: &Store, recovered: &mut Recovered) -> io::Result<Self> {
        let queue = recovered.queues.remove(&ACCESS_QUEUE).unwrap_or_default();
        let (mut users, mut bans, mut tokens) = (Vec::new(), Vec::new(), Vec::new());
        let mut removed = BTreeMap::new();
        let (mut lost, mut outcome) = (queue.live.clone(), Ok(()));
        store.read_all(ACCESS_QUEUE, &queue.live, |seq, note, record| {
            lost.remove(seq);
            outcome = outcome.and(match note {
                [USER] => users::decode(seq, record).map(|user| users.push(user)),
                [BAN] => bans::decode(seq, record).map(|ban| bans.push(ban)),
                [ADMIN_TOKEN] => AdminToken::decode(seq, record).map(|token| tokens.push(token)),
                [REMOVED_USER] => str::from_utf8(record)
                    .map(|name| _ = removed.insert(name.into(), seq))
                    .map_err(|_| Violation::malformed("a removed user's name is not UTF-8")),
                _ => Err(Violation::malformed("its kind is unknown")),
            });
        })?;
        outcome.map_err(super::recovery::unreadable)?;
        if !lost.is_empty() {
            tracing::error!(count = lost.len(), "users, bans or admin tokens were lost to damage");
            lost.ranges().for_each(|seqs| store.journal().release_range(ACCESS_QUEUE, seqs, 0));
        }
        let has_had_users = queue.marks.iter().any(|&(key, _)| key == users::HAS_HAD_USERS);
        let users = Users::new(users.into_iter().collect(), removed, has_had_users);
        Ok(Self { users, bans, tokens })
    }
}
