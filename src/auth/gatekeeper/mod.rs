//! Checks logins away from the network threads.
//!
//! An attempt waits for its turn if attempts like it keep failing. Then it is either recognised
//! at a glance or queued for a pool thread. A refusal may be held back before it is given.

mod fair_queue;
mod login;
mod pool;
mod recent;
mod source;
mod throttle;
mod ticket;

use std::sync::Arc;
use std::task::{Poll, Waker};

pub use login::Attempt;
use login::{Glance, Login, Records, Verdict};
use parking_lot::Mutex;
use pool::Pool;
use recent::RecentLogins;
use throttle::Turn;
use ticket::{Answer, Ticket};

use super::{Auth, Denial, Identity};
use crate::clock::Time;

/// Outlives reloads. Its threads start on first use and stop when it is dropped.
pub struct Gatekeeper {
    pool: Arc<Pool>,
    records: Arc<Records>,
}

impl Gatekeeper {
    pub fn new() -> Self {
        let records = Records { throttle: Mutex::default(), recent: RecentLogins::new() };
        Self { pool: Pool::new().into(), records: records.into() }
    }

    pub fn check(&self, auth: &Arc<Auth>, attempt: Attempt, now: Time) -> PendingLogin {
        let login = Arc::new(Login::new(auth.clone(), self.records.clone(), attempt));
        let stage = Stage::begin(&login, &self.pool, now);
        PendingLogin { login, pool: self.pool.clone(), stage }
    }
}

impl Default for Gatekeeper {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Gatekeeper {
    fn drop(&mut self) {
        self.pool.stop();
    }
}

/// Dropping it cancels the work that has not begun.
pub struct PendingLogin {
    login: Arc<Login>,
    pool: Arc<Pool>,
    stage: Stage,
}

enum Stage {
    AwaitingTurn { until: Time },
    Queued(Arc<Ticket>),
    Decided { result: Result<Identity, Denial>, held_until: Time },
}

impl PendingLogin {
    /// After `Pending`, call again when `waker` is woken or at `deadline`.
    pub fn poll(&mut self, waker: &Waker, now: Time) -> Poll<Result<Identity, Denial>> {
        loop {
            self.stage = match &self.stage {
                Stage::Queued(ticket) => match ticket.collect(waker) {
                    None => return Poll::Pending,
                    Some(Answer::Judged(verdict)) => Stage::decided(verdict, now),
                    Some(Answer::WaitForTurn) => Stage::AwaitingTurn { until: now },
                },
                _ if now < self.deadline() => return Poll::Pending,
                Stage::AwaitingTurn { .. } => Stage::begin(&self.login, &self.pool, now),
                Stage::Decided { result, .. } => return Poll::Ready(result.clone()),
            };
        }
    }

    /// Whether it is still unchecked, because attempts like it keep failing.
    pub fn is_awaiting_turn(&self) -> bool {
        matches!(self.stage, Stage::AwaitingTurn { .. })
    }

    /// `NEVER` while only the waker can bring news. Any `poll` may move it.
    pub fn deadline(&self) -> Time {
        match self.stage {
            Stage::AwaitingTurn { until } | Stage::Decided { held_until: until, .. } => until,
            Stage::Queued(_) => Time::NEVER,
        }
    }
}

impl Stage {
    fn begin(login: &Arc<Login>, pool: &Arc<Pool>, now: Time) -> Self {
        let has_turn = match login.take_turn(now) {
            Turn::NotBefore(until) => return Self::AwaitingTurn { until },
            Turn::Granted => true,
            Turn::NotNeeded => false,
        };
        let penalty = match login.glance(now) {
            Glance::Admitted(verdict) => return Self::decided(verdict, now),
            Glance::Failed { delay } => Some(delay),
            Glance::Unknown => None,
        };
        let mailbox = Mutex::default();
        let ticket =
            Arc::new(Ticket { login: login.clone(), issued_at: now, has_turn, penalty, mailbox });
        if pool.submit(login.source, Arc::<Ticket>::downgrade(&ticket)) {
            Self::Queued(ticket)
        } else {
            Self::decided(Verdict::BUSY, now)
        }
    }

    fn decided(verdict: Verdict, now: Time) -> Self {
        Self::Decided { result: verdict.result, held_until: now + verdict.delay }
    }
}
