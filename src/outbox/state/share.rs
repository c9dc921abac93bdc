//! What becomes of a session's backlog when the store is short of room.

use super::State;
use crate::auth::Account;
use crate::clock::Time;
use crate::config::Overflow;
use crate::metrics::Counter;
use crate::queue::Limit;
use crate::store::{Attendance, Share, Shares, entry_bytes};

/// What a connected session may hold although its user is at its quota.
const KEEPING_UP_BYTES: u64 = 64 << 10;

impl State {
    /// Has what is stored count for the session's user.
    #[cold]
    pub fn set_owner(&mut self, account: &Account) {
        if let Some(queue) = self.backlog.admission().store_id() {
            let user = account.user_id();
            self.context.store.journal().set_owner(queue, user.0);
            self.has_owner = true;
        }
    }

    /// Whether it is connected, and would hold next to nothing with `bytes` more.
    pub fn keeps_up_with(&self, bytes: u64) -> bool {
        self.writer.is_some() && self.size() + bytes <= KEEPING_UP_BYTES
    }

    fn size(&self) -> u64 {
        let held = self.backlog.bytes() + self.in_flight.table().bytes() as u64;
        held + self.backlog.len() * entry_bytes(1)
    }

    /// Whether the backlog may grow by `bytes`.
    pub fn judge_share(&mut self, shares: &Shares, bytes: u64) -> Share {
        let (size, is_online) = (self.size() + bytes, self.writer.is_some());
        let share =
            shares.judge(size, if is_online { Attendance::Drained } else { Attendance::Dormant });
        if self.is_squeezed && matches!(share, Share::Within | Share::Wait) {
            self.reconfigure();
        }
        share
    }

    /// Has the backlog do as at `sessions.max_backlog`, because of `cause`. Returns what that is.
    pub fn overflow(&mut self, cause: &'static str, client: &str, now: Time) -> Overflow {
        let overflow = self.context.config().sessions.overflow;
        match overflow {
            Overflow::Refuse => {}
            Overflow::EndSession => {
                self.backlog.close();
                self.report_overflow(client, cause);
            }
            Overflow::DropOldest if self.is_squeezed => {}
            Overflow::DropOldest => {
                self.is_squeezed = true;
                self.backlog.set_limit(Limit { max_bytes: self.backlog.bytes(), overflow });
                if self.backlog.admission().is_report_due(now) {
                    tracing::warn!(client, cause, "a session drops its oldest messages");
                }
            }
        }
        overflow
    }

    #[cold]
    pub(super) fn report_overflow(&mut self, client: &str, cause: &'static str) {
        if !std::mem::replace(&mut self.has_reported_overflow, true) {
            self.context.metrics.add(Counter::SessionsOverflowed, 1);
            tracing::warn!(
                client,
                cause,
                "the session has overflowed: it collects no more, and ends once it has delivered \
                 what it holds"
            );
        }
    }

    /// Whether `overflow` has lowered the backlog's limit, and the shortage goes on.
    pub(super) fn stays_squeezed(&self) -> bool {
        let is_short = || self.writer.is_none() && self.context.store.shortage(0).is_some();
        let is_over_quota = |queue| self.context.stored_excess((queue, 0), None, false).is_some();
        self.is_squeezed
            && (is_short() || self.backlog.admission().store_id().is_some_and(is_over_quota))
    }
}
