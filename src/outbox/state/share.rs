//! What becomes of a session's backlog when the store is short of room.

use super::State;
use crate::clock::Time;
use crate::config::Overflow;
use crate::metrics::Counter;
use crate::queue::Limit;
use crate::store::{Attendance, Share, Shares, entry_bytes};

impl State {
    /// Whether the backlog may grow by `bytes`.
    pub fn judge_share(&mut self, shares: &Shares, bytes: u64) -> Share {
        let held = self.backlog.bytes() + self.in_flight.table().bytes() as u64;
        let size = held + self.backlog.len() * entry_bytes(1) + bytes;
        let is_online = self.writer.is_some();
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
        self.is_squeezed && self.writer.is_none() && self.context.store.shortage(0).is_some()
    }
}
