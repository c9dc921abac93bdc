//! Judges one attempt, and keeps the records of successes and failures.

use std::hint::black_box;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::recent::RecentLogins;
use super::source::Source;
use super::throttle::{Suspect, Throttle, Turn};
use crate::auth::service::Question;
use crate::auth::token::is_token;
use crate::auth::{Auth, Denial, Identity};
use crate::clock::{Time, WallTime};

/// What a CONNECT offers. It has no `Debug`, for the password's sake.
pub struct Attempt {
    pub client_id: String,
    pub user: Option<String>,
    pub password: Vec<u8>,
    pub address: IpAddr,
    /// The common name of a certificate that is not itself the login.
    pub certificate_name: Option<String>,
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

/// Who decides an attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Judge {
    Passwords,
    TokenRules,
    Service,
}

pub struct Login {
    auth: Arc<Auth>,
    records: Arc<Records>,
    attempt: Attempt,
    judge: Judge,
    /// By the clock that other machines are timed with.
    came_at: Instant,
    suspect: Suspect,
    pub source: Source,
}

impl Login {
    pub fn new(auth: Arc<Auth>, records: Arc<Records>, attempt: Attempt) -> Self {
        let name = attempt.user.as_deref().or(attempt.certificate_name.as_deref());
        let has_only_tokens = !auth.has_passwords() && !auth.has_service();
        // The user name has no say in this, or the time taken would tell which names exist.
        let judge = if auth.tokens.is_some() && (has_only_tokens || is_token(&attempt.password)) {
            Judge::TokenRules
        } else if auth.has_service() && name.is_some_and(|name| !auth.has_password_of(name)) {
            Judge::Service
        } else {
            Judge::Passwords
        };
        let source = attempt.address.into();
        let suspect = Suspect::new(source, name.filter(|_| judge != Judge::TokenRules));
        Self { auth, records, attempt, judge, came_at: Instant::now(), suspect, source }
    }

    /// Whether it may wait for another machine.
    pub fn has_to_ask(&self) -> bool {
        match (self.judge, &self.auth.tokens) {
            (Judge::TokenRules, Some(rules)) => rules.needs_fetch(&self.attempt.password),
            (judge, _) => judge == Judge::Service,
        }
    }

    /// Whether [`Login::verify`] costs about what handing it to another thread would.
    pub fn is_quick(&self) -> bool {
        let user = self.attempt.user.as_deref().filter(|_| self.judge == Judge::Passwords);
        let account = user.and_then(|it| self.auth.account(it).or_else(|| self.auth.stand_in(it)));
        account.is_some_and(|account| account.hash.is_quick())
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
        if let Some(identity) = self.recall_service(now) {
            return Glance::Admitted(self.record(Ok(identity), now));
        }
        let recall = || {
            let user = self.attempt.user.as_deref().filter(|_| self.judge == Judge::Passwords)?;
            let account = self.auth.account(user)?;
            let recalled = self.records.recent.recall(&account, &self.attempt.password)?;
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
    pub fn verify(&self, now: Time) -> Result<Identity, Denial> {
        match (self.judge, &self.auth.tokens, &self.auth.service) {
            (Judge::TokenRules, Some(rules), _) => {
                rules.verify(&self.attempt.password, self.attempt.sent_at, self.came_at)
            }
            (Judge::Service, _, Some(service)) => {
                service.ask(&self.question()?, (now, self.came_at))
            }
            _ => self.verify_password(),
        }
    }

    /// An outage of whoever had to be asked is no failure of the client's.
    pub fn record(&self, result: Result<Identity, Denial>, now: Time) -> Verdict {
        let (mut throttle, mut delay) = (self.records.throttle.lock(), Duration::ZERO);
        match result {
            Ok(_) => throttle.note_success(self.suspect),
            Err(Denial::BadCredentials(_)) => delay = throttle.note_failure(self.suspect, now),
            Err(Denial::Busy | Denial::Unavailable(_)) => {}
        }
        Verdict { result, delay }
    }

    fn recall_service(&self, now: Time) -> Option<Identity> {
        let service = self.auth.service.as_ref().filter(|_| self.judge == Judge::Service)?;
        service.recall(&self.question().ok()?, now)
    }

    fn question(&self) -> Result<Question<'_>, Denial> {
        let Attempt { client_id, user, password, address, certificate_name, .. } = &self.attempt;
        let not_text = |_| Denial::BadCredentials("the password is not UTF-8");
        Ok(Question {
            client_id,
            username: user.as_deref(),
            password: str::from_utf8(password).map_err(not_text)?,
            address: *address,
            certificate_cn: certificate_name.as_deref(),
        })
    }

    fn verify_password(&self) -> Result<Identity, Denial> {
        let user = self.attempt.user.as_deref().ok_or(Denial::BadCredentials("no user name"))?;
        let (recent, password) = (&self.records.recent, &self.attempt.password);
        let Some(account) = self.auth.account(user) else {
            black_box(self.auth.stand_in(user).map(|account| account.hash.matches(password)));
            return Err(Denial::BadCredentials("unknown user"));
        };
        let is_recalled = recent.recall(&account, password).is_some_and(|it| it.is_right);
        if !is_recalled && !account.hash.matches(password) {
            return Err(Denial::BadCredentials("wrong password"));
        }
        recent.remember(&self.auth, &account, password, self.source);
        Ok(account.identity())
    }
}
