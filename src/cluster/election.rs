//! When a standby challenges the leader, and when it claims the lead.

use std::time::Duration;

use super::cursor::Cursor;
use super::env::Env;
use super::record::{Header, Kind, Record};
use super::{Answer, Request, RequestId};
use crate::clock::Time;

const RETRY_DELAY: Duration = Duration::from_millis(50);

/// Both records are appended only if the standby has read all before them. So whatever the times,
/// a claim misses no commit. The times keep a healthy leader in place, and give it its lease: no
/// claim comes sooner than two of its election timeouts after the standby has read its last record.
pub struct Election {
    phase: Phase,
    /// As the leader's last record states it.
    leaders_timeout: Duration,
    attempt: Option<Attempt>,
    retry_at: Time,
    has_won: bool,
}

#[derive(Clone, Copy)]
enum Phase {
    /// The leader's last record was read at this time.
    Listening(Time),
    /// The challenge was appended at this time, and nothing of the leader has come since.
    Challenged(Time),
    Invited,
}

struct Attempt {
    id: RequestId,
    record: Record,
    sent_at: Time,
}

impl Election {
    pub fn new(now: Time) -> Self {
        Self {
            phase: Phase::Listening(now),
            leaders_timeout: Duration::ZERO,
            attempt: None,
            retry_at: now,
            has_won: false,
        }
    }

    /// Takes each record that counts.
    pub fn hear(&mut self, record: &Record, env: &Env) {
        let Header { kind, epoch, .. } = record.header;
        let is_new = epoch > env.led_epoch;
        let names = |name: &[u8]| record.payload() == name;
        self.has_won = matches!(kind, Kind::Claim | Kind::Seed)
            && is_new
            && record.payload().starts_with(&env.settings.incarnation.to_le_bytes());
        let is_invited = kind == Kind::Handover
            && is_new
            && (names(b"") || names(env.settings.profile.node.as_bytes()));
        self.phase = if is_invited { Phase::Invited } else { Phase::Listening(env.now) };
        self.attempt = None;
        self.leaders_timeout = record.header.election_timeout;
    }

    /// Takes a record that the standby reads again, and may never have heard.
    pub fn recall(&mut self, record: &Record) {
        self.leaders_timeout = self.leaders_timeout.max(record.header.election_timeout);
    }

    /// Whether the last record that counted is this incarnation's claim.
    pub fn has_won(&self) -> bool {
        self.has_won
    }

    pub fn is_invited(&self) -> bool {
        matches!(self.phase, Phase::Invited)
    }

    /// What a standby that has caught up should append now, if anything.
    pub fn due(&mut self, cursor: Cursor, env: &mut Env) -> Option<Kind> {
        let timeout = self.leaders_timeout.max(env.settings.election_timeout);
        if let Some(attempt) = &self.attempt {
            if !env.is_due(attempt.sent_at + env.settings.election_timeout) {
                return None;
            }
            self.start_over();
        }
        let (kind, time) = match self.phase {
            _ if cursor.sequence() == 0 => (Kind::Claim, Time::ZERO),
            Phase::Invited => (Kind::Claim, Time::ZERO),
            Phase::Listening(since) => (Kind::Challenge, since + timeout),
            Phase::Challenged(since) => (Kind::Claim, since + timeout),
        };
        env.is_due(time.max(self.retry_at)).then_some(kind)
    }

    pub fn append(&mut self, kind: Kind, cursor: Cursor, env: &mut Env) {
        let after = cursor.sequence();
        let epoch = if kind == Kind::Challenge { cursor.epoch() } else { after + 1 };
        let (incarnation, name) = (env.settings.incarnation, &env.settings.profile.node);
        let payload = [&incarnation.to_le_bytes(), name.as_bytes()].concat();
        let election_timeout = env.settings.election_timeout;
        let header = Header { election_timeout, ..Header::new(kind, cursor.cluster(), epoch, 0) };
        let record = Record::new(header, &payload);
        let id = env.request(Request::Append { after, record: record.bytes() });
        self.attempt = Some(Attempt { id, record, sent_at: env.now });
    }

    pub fn is_waiting_for(&self, id: RequestId) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.id == id)
    }

    /// Returns the record and its sequence, if it was appended.
    pub fn handle_answer(&mut self, answer: &Answer, now: Time) -> Option<(u64, Record)> {
        let Attempt { record, .. } = self.attempt.take()?;
        match *answer {
            Answer::Appended { sequence } => {
                if record.header.kind == Kind::Challenge {
                    self.phase = Phase::Challenged(now);
                }
                return Some((sequence, record));
            }
            Answer::Refused => {}
            _ => self.start_over(),
        }
        self.retry_at = now + RETRY_DELAY;
        None
    }

    /// The engine is in trouble, so the leader may have had no chance to answer a challenge.
    fn start_over(&mut self) {
        self.attempt = None;
        if let Phase::Challenged(_) = self.phase {
            self.phase = Phase::Listening(Time::ZERO);
        }
    }
}
