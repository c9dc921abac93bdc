//! Adding and lifting bans.

use super::{AccessError, BAN, append, release};
use crate::auth::{Ban, Banned};
use crate::broker::Broker;
use crate::clock::Time;
use crate::protocol::{Reader, Violation, put_binary};

const MAX_BANS: usize = 100_000;
const MAX_REASON_BYTES: usize = 256;
/// Expired bans are removed each time that there are this many more, and at start-up.
const SWEEP_STEP: usize = 1000;

/// The bans of one broker. A change is in force at once, and stored with the next commit.
pub struct StoredBans<'a>(pub(in crate::broker) &'a Broker);

impl StoredBans<'_> {
    /// Replaces any ban of the same. Returns it, and how many clients it has disconnected.
    ///
    /// A full store does not refuse it, since it may be what stops the flood.
    pub fn add(
        &self,
        banned: Banned,
        reason: &str,
        expires_at: Time,
        now: Time,
    ) -> Result<(Ban, usize), AccessError> {
        if reason.len() > MAX_REASON_BYTES {
            return Err(AccessError::Invalid("a reason takes at most 256 bytes".into()));
        }
        let (alone, bans) = (self.0.access_changes.lock(), &self.0.services.bans);
        if bans.count().is_multiple_of(SWEEP_STEP) {
            self.sweep(now);
        }
        if bans.count() >= MAX_BANS && !bans.has(&banned) {
            return Err(AccessError::TooMany(MAX_BANS, "bans"));
        }
        let mut ban = Ban { reason: reason.into(), added_at: now, expires_at, seq: 0 };
        let mut journal = self.0.context.store.journal();
        ban.seq = append(&mut journal, BAN, &encode(&banned, &ban));
        if let Some(old) = bans.insert(banned.clone(), ban.clone()) {
            release(&mut journal, old.seq, &encode(&banned, &old));
        }
        drop((journal, alone));
        Ok((ban, self.disconnect(&banned, now)))
    }

    fn disconnect(&self, banned: &Banned, now: Time) -> usize {
        let Broker { sessions, services, .. } = self.0;
        let suspects = match banned {
            Banned::Client(client_id) => sessions.get(client_id).into_iter().collect(),
            Banned::User(user) => services.owners.sessions_of(user),
            Banned::Network(_) => sessions.all(),
        };
        suspects.iter().filter(|session| session.with(services, now, |it| it.apply_bans())).count()
    }

    /// Returns the ban, unless there was none in force.
    pub fn remove(&self, banned: &Banned, now: Time) -> Option<Ban> {
        let _alone = self.0.access_changes.lock();
        self.discard(banned).filter(|ban| now < ban.expires_at)
    }

    /// In no order.
    pub fn in_force(&self, now: Time) -> Vec<(Banned, Ban)> {
        self.0.services.bans.select(|ban| now < ban.expires_at)
    }

    pub(in crate::broker) fn recover(&self, found: Vec<(Banned, Ban)>, now: Time) {
        found.into_iter().for_each(|(banned, ban)| _ = self.0.services.bans.insert(banned, ban));
        self.sweep(now);
    }

    fn sweep(&self, now: Time) {
        let expired = self.0.services.bans.select(|ban| ban.expires_at <= now);
        expired.iter().for_each(|(banned, _)| _ = self.discard(banned));
    }

    fn discard(&self, banned: &Banned) -> Option<Ban> {
        let ban = self.0.services.bans.remove(banned)?;
        release(&mut self.0.context.store.journal(), ban.seq, &encode(banned, &ban));
        Some(ban)
    }
}

fn encode(banned: &Banned, ban: &Ban) -> Vec<u8> {
    let mut record = [ban.added_at, ban.expires_at].map(|time| time.0.to_be_bytes()).concat();
    for string in [banned.kind(), &banned.value(), &ban.reason] {
        put_binary(&mut record, string.as_bytes());
    }
    record
}

pub(super) fn decode(seq: u64, record: &[u8]) -> Result<(Banned, Ban), Violation> {
    let mut fields = Reader::new(record);
    let (added_at, expires_at) = (Time(fields.u64()?), Time(fields.u64()?));
    let banned = Banned::parse(fields.any_string()?, fields.any_string()?);
    let ban = Ban { reason: fields.any_string()?.into(), added_at, expires_at, seq };
    Ok((banned.map_err(Violation::malformed)?, ban))
}
