//! Judges one attempt, and keeps the records of successes and failures.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::recent::RecentLogins;
use super::source::Source;
use super::throttle::{Suspect, Throttle, Turn};
use crate::auth::token::is_token;
use crate::auth::{Auth, Denial, Identity};
use crate::clock::{Time, WallTime};

/// What a CONNECT offers. It has no `Debug`, for the password's sake.
pub struct Attempt {
    pub user: Option<String>,
    pub password: Vec<u8>,
    pub address: IpAddr,
    /// What a token is judged by.
    pub sent_at: WallTime,
}

/// What outlives both logins and reloads.
pub struct Records {
    pub throttle: Mutex<Throttle>,
    pub recent: RecentLogins,
}

pub struct Verdict {
    pub result: Result<Identity, Denial>,
    /// How long to keep it from the client.
    pub delay: Duration,
}

impl Verdict {
    pub const BUSY: Self = Self { result: Err(Denial::Busy), delay: Duration::ZERO };
}

/// What can be said of an attempt without a slow hash.
pub enum Glance {
    Admitted(Verdict),
    /// The failure is on record. It is still hashed, to take as long as any other.
    Failed {
        delay: Duration,
    },
    Unknown,
}

pub struct Login {
    auth: Arc<Auth>,
    records: Arc<Records>,
    user: Option<String>,
    password: Vec<u8>,
    is_token: bool,
    sent_at: WallTime,
    suspect: Suspect,
    pub source: Source,
}

impl Login {
    pub fn new(auth: Arc<Auth>, records: Arc<Records>, attempt: Attempt) -> Self {
        let Attempt { user, password, address, sent_at } = attempt;
        // The user name has no say in this, or the time taken would tell which names exist.
        let is_token = auth.tokens.is_some() && (auth.passwords.is_none() || is_token(&password));
        let source = address.into();
        let suspect = Suspect::new(source, user.as_deref().filter(|_| !is_token));
        Self { auth, records, user, password, is_token, sent_at, suspect, source }
    }

    pub fn needs_turn(&self) -> bool {
        self.records.throttle.lock().needs_turn(self.suspect)
    }

    pub fn take_turn(&self, now: Time) -> Turn {
        self.records.throttle.lock().take_turn(self.suspect, now)
    }

    /// Fast enough for a network thread. The lack of an instant answer tells a guesser that the
    /// guess was wrong. So only the user's last address gets one, and a miss counts at once.
    pub fn glance(&self, now: Time) -> Glance {
        let recall = || {
            let user = self.user.as_deref().filter(|_| !self.is_token)?;
            let account = self.auth.passwords.as_ref()?.account(user)?;
            let recalled = self.records.recent.recall(account, &self.password)?;
            (recalled.last_source == self.source).then_some((account, recalled.is_right))
        };
        match recall() {
            Some((account, true)) => Glance::Admitted(self.record(Ok(account.identity()), now)),
            Some((_, false)) => Glance::Failed {
                delay: self.records.throttle.lock().note_failure(self.suspect, now),
            },
            None => Glance::Unknown,
        }
    }

    /// The slow part.
    pub fn verify(&self) -> Result<Identity, Denial> {
        match &self.auth.tokens {
            Some(rules) if self.is_token => {
                rules.verify(&self.password, self.sent_at).map_err(Denial::BadCredentials)
            }
            _ => self.verify_password(),
        }
    }

    pub fn record(&self, result: Result<Identity, Denial>, now: Time) -> Verdict {
        let mut throttle = self.records.throttle.lock();
        if result.is_err() {
            return Verdict { result, delay: throttle.note_failure(self.suspect, now) };
        }
        throttle.note_success(self.suspect);
        Verdict { result, delay: Duration::ZERO }
    }

    fn verify_password(&self) -> Result<Identity, Denial> {
        let file =
            self.auth.passwords.as_ref().ok_or(Denial::BadCredentials("no password file"))?;
        let user = self.user.as_deref().ok_or(Denial::BadCredentials("no user name"))?;
        let (recent, password) = (&self.records.recent, &self.password);
        let recalled = file.account(user).filter(|account| {
            recent.recall(account, password).is_some_and(|recalled| recalled.is_right)
        });
        let account = recalled.map_or_else(|| file.verify(user, password), Ok)?;
        recent.remember(file, account, password, self.source);
        Ok(account.identity())
    }
}
