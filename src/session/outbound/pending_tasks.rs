//! Work that grows with a session's subscriptions, and so may take many turns.

use std::collections::{BTreeMap, VecDeque};

use super::packets::{Subscribing, Unsubscribing};
use super::subscriptions::Subscription;
use crate::outbox::{Finished, Source};
use crate::protocol::reply::Peer;
use crate::session::{Env, WorkBudget};

/// Each knows how far it has come.
pub(super) enum PendingTask {
    Subscribe(Subscribing),
    Unsubscribe(Unsubscribing),
    /// Lets the memberships that a SUBSCRIBE began have jobs, and its scans send.
    Start {
        joined: std::vec::IntoIter<Source>,
        peer: Peer,
    },
    /// Applies the account's permissions to every subscription.
    Renew {
        done: usize,
        needs_acl_filter: bool,
    },
    /// These two tell every group, from the membership with this number on.
    GoOnline {
        next: u32,
        peer: Peer,
    },
    GoOffline {
        next: u32,
        /// If the member has done no job, and if it has done some.
        is_blameless: [bool; 2],
    },
    /// Tells the sources of deliveries that have ended, which are sorted by those.
    Report {
        finished: Vec<Finished>,
        done: usize,
    },
    End(Teardown),
}

/// A session's pending tasks, which are done in order. Most are done as soon as they are added.
///
/// While there is any, the session takes no packet and no new connection. So only the first pending
/// task changes the subscriptions, and there are never more than a few.
#[derive(Default)]
pub(super) struct PendingTasks(Option<Box<Line>>);

#[derive(Default)]
struct Line(VecDeque<PendingTask>);

impl PendingTasks {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push_back(&mut self, task: PendingTask) {
        self.0.get_or_insert_default().0.push_back(task);
    }

    pub fn push_front(&mut self, task: PendingTask) {
        self.0.get_or_insert_default().0.push_front(task);
    }

    pub fn pop_front(&mut self) -> Option<PendingTask> {
        let task = self.0.as_mut()?.0.pop_front();
        self.0.take_if(|line| line.0.is_empty());
        task
    }

    pub fn cancel(&mut self, is_void: impl Fn(&PendingTask) -> bool) {
        self.0.iter_mut().for_each(|line| line.0.retain(|task| !is_void(task)));
        self.0.take_if(|line| line.0.is_empty());
    }
}

impl PendingTask {
    pub fn needs_connection(&self) -> bool {
        use PendingTask::{GoOnline, Start, Subscribe, Unsubscribe};
        matches!(self, Subscribe(_) | Unsubscribe(_) | Start { .. } | GoOnline { .. })
    }
}

/// The subscriptions of a session that has ended. They come out in the order of their records, so
/// that those written in a row are released as one range.
pub(super) struct Teardown {
    unsorted: Box<dyn Iterator<Item = Box<Subscription>> + Send>,
    sorted: BTreeMap<(u64, usize), Box<Subscription>>,
}

impl Teardown {
    pub fn new(all: impl Iterator<Item = Box<Subscription>> + Send + 'static) -> Self {
        Self { unsorted: Box::new(all.fuse()), sorted: BTreeMap::new() }
    }

    /// Has `cancel` take as many as the budget allows. Returns whether that was all.
    pub fn advance(&mut self, mut cancel: impl FnMut(Subscription), env: &Env<'_>) -> bool {
        while !env.budget.is_spent() {
            if let Some(next) = self.unsorted.next() {
                env.budget.spend(WorkBudget::LOOKUP);
                self.sorted.insert((next.saved.seq(), self.sorted.len()), next);
            } else if let Some((_, next)) = self.sorted.pop_first() {
                env.budget.spend_on_subscription(next.text());
                cancel(*next);
            } else {
                return true;
            }
        }
        false
    }
}
