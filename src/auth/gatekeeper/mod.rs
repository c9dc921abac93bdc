//! Checks logins without holding up the network threads.
//!
//! An attempt waits for its turn if attempts like it keep failing. Then it is either recognised
//! at a glance or queued for a pool thread, unless its hash is cheap. A refusal may be held back
//! before it is given.

mod errand;
mod fair_queue;
mod login;
mod pool;
mod recent;
mod source;
mod throttle;
mod ticket;

use std::sync::Arc;
use std::task::{Poll, Waker};

pub use errand::Errand;
pub use login::Attempt;
use login::{Glance, Login, Records, Verdict};
use parking_lot::Mutex;
use pool::{Job, Pool, Work};
use recent::RecentLogins;
use throttle::Turn;
use ticket::{Answer, Ticket};

use super::{Auth, Denial, Identity};
use crate::clock::Time;

/// Outlives reloads. Its threads start on first use and stop when it is dropped.
pub struct Gatekeeper {
    hashing: Arc<Pool>,
    /// Apart, so that a login service that hangs holds up no local login.
    asking: Arc<Pool>,
    records: Arc<Records>,
}

impl Gatekeeper {
    pub fn new() -> Self {
        let records = Records { throttle: Mutex::default(), recent: RecentLogins::new() };
        let [hashing, asking] = [Work::Hashing, Work::Asking].map(|it| Pool::new(it).into());
        Self { hashing, asking, records: records.into() }
    }

    pub fn check(&self, auth: &Arc<Auth>, attempt: Attempt, now: Time) -> PendingLogin {
        let login = Arc::new(Login::new(auth.clone(), self.records.clone(), attempt));
        let pool = if login.has_to_ask() { &self.asking } else { &self.hashing }.clone();
        let stage = Stage::begin(&login, &pool, now);
        PendingLogin { login, pool, stage }
    }

    /// Runs `work` where it gives way to traffic.
    pub fn hash<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Errand<T> {
        Errand::start(&self.hashing, work)
    }

    /// Runs `work` where it may wait for another machine.
    pub fn ask<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Errand<T> {
        Errand::start(&self.asking, work)
    }

    /// For a stored user that has been removed.
    pub fn forget(&self, user: &str) {
        self.records.recent.forget(user);
    }
}

impl Default for Gatekeeper {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Gatekeeper {
    fn drop(&mut self) {
        self.hashing.stop();
        self.asking.stop();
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
        if login.is_quick() {
            ticket.run();
            Self::Queued(ticket)
        } else if pool.submit(login.source, Arc::<Ticket>::downgrade(&ticket)) {
            Self::Queued(ticket)
        } else {
            Self::decided(Verdict::BUSY, now)
        }
    }

    fn decided(verdict: Verdict, now: Time) -> Self {
        Self::Decided { result: verdict.result, held_until: now + verdict.delay }
    }
}
