//! Adding, changing and removing users.

use std::sync::Arc;

use super::{ACCESS_QUEUE, AccessError, REMOVED_USER, USER, append, release};
use crate::auth::{AclLines, Auth, Hash, User, Users, check_user_name};
use crate::broker::Broker;
use crate::clock::Time;
use crate::collections::Set;
use crate::protocol::{Reader, Violation, put_binary};
use crate::session::{LockedSession, USER_REMOVED, has_certificate_logins};
use crate::store::{Journal, Pressure};

/// With the names of removed ones, so that a removal never lacks room.
const MAX_USERS: usize = 5_000_000;
const MAX_NAME_BYTES: usize = 256;
const MAX_HASH_BYTES: usize = 512;
/// The key of a mark on the queue.
pub(super) const HAS_HAD_USERS: u64 = 0;

pub struct UserChange {
    pub name: Arc<str>,
    pub password: Password,
    /// `None` leaves the lines as they are.
    pub acl: Option<Option<AclLines>>,
}

/// Each holds a hash as in a password file.
pub enum Password {
    Set(String),
    /// A user that exists keeps its own.
    IfNew(String),
}

/// The users of one broker. A change is in force at once, and stored with the next commit.
pub struct StoredUsers<'a>(pub(in crate::broker) &'a Broker);

impl StoredUsers<'_> {
    /// Makes all the changes or none. Returns for each whether the user is new.
    pub fn put(&self, changes: Vec<UserChange>, now: Time) -> Result<Vec<bool>, AccessError> {
        let broker = self.0;
        let _alone = broker.access_changes.lock();
        let auth = broker.services.auth().clone();
        self.check(&changes, &auth)?;
        if !changes.is_empty() && !auth.users().has_had_any() {
            self.turn_logins_on(&auth, now);
        }
        Ok(changes.into_iter().map(|change| self.apply(change, &auth, now)).collect())
    }

    fn check(&self, changes: &[UserChange], auth: &Auth) -> Result<(), AccessError> {
        let (mut names, mut new_count) = (Set::default(), 0);
        for UserChange { name, password: Password::Set(hash) | Password::IfNew(hash), acl } in
            changes
        {
            let invalid = |cause: &str| AccessError::Invalid(format!("user {name:?}: {cause}"));
            check_user_name(name).map_err(invalid)?;
            Hash::parse(hash).map_err(invalid)?;
            if name.len() > MAX_NAME_BYTES || hash.len() > MAX_HASH_BYTES {
                return Err(invalid("a name takes at most 256 bytes, and a hash 512"));
            } else if !names.insert(name) {
                return Err(invalid("it is listed twice"));
            }
            auth.check_not_in_files(name, matches!(acl, Some(Some(_))))?;
            new_count += usize::from(!auth.users().has(name) && !auth.users().is_removed(name));
        }
        let count = auth.users().count() + auth.users().removed_count();
        // A password that has leaked can always be changed.
        match new_count {
            1.. if self.0.context.store.pressure() == Pressure::Full => Err(AccessError::StoreFull),
            1.. if count + new_count > MAX_USERS => {
                Err(AccessError::TooMany(count, "users and removed names"))
            }
            _ => Ok(()),
        }
    }

    /// The one change that touches other clients: it is a reload that brings a password file.
    fn turn_logins_on(&self, auth: &Auth, now: Time) {
        let broker = self.0;
        broker.context.store.journal().set_mark(ACCESS_QUEUE, HAS_HAD_USERS, 1);
        auth.users().expect_first();
        broker.context.acl.store(auth.acl());
        broker.router.reconfigure_groups(now);
        broker.reconfigure_sessions(now);
    }

    fn apply(&self, change: UserChange, auth: &Auth, now: Time) -> bool {
        let (UserChange { name, password, acl }, users) = (change, auth.users());
        let old = users.get(&name);
        let hash = match (password, &old) {
            (Password::IfNew(_), Some(old)) => old.hash.clone(),
            (Password::Set(hash) | Password::IfNew(hash), _) => hash.into(),
        };
        let acl = acl.unwrap_or_else(|| old.as_ref()?.acl.clone());
        if old.as_ref().is_some_and(|old| old.hash == hash && old.acl == acl) {
            return false;
        }
        let mut user = User { hash, acl, changed_at: now, seq: 0 };
        let mut journal = self.0.context.store.journal();
        old.iter().for_each(|old| release(&mut journal, old.seq, &encode(&name, old)));
        user.seq = append(&mut journal, USER, &encode(&name, &user));
        users.insert(name.clone(), user);
        forget_removed(&name, users, &mut journal);
        drop(journal);
        self.for_each_session(&name, now, |session| session.reconfigure());
        old.is_none()
    }

    /// Ends the user's sessions too, and returns how many. `None` if there is no such user.
    ///
    /// Where a certificate or a token could still log in with the name, it is kept as removed.
    pub fn remove(&self, name: &str, now: Time) -> Option<usize> {
        let broker = self.0;
        let _alone = broker.access_changes.lock();
        let users = broker.services.auth().users().clone();
        let user = users.get(name)?;
        // Until its sessions have ended. One without a user would be free of the user's lines.
        let powerless = User { hash: "".into(), acl: Some(AclLines::from_stored("")), ..user };
        users.insert(name.into(), powerless);
        let keeps_name =
            broker.services.auth().has_tokens() || has_certificate_logins(&broker.context.config());
        if keeps_name {
            // Its entry follows. No one else looks at the seq meanwhile.
            users.mark_removed(name, 0);
        }
        let count = self.for_each_session(name, now, |session| {
            session.shut_out(USER_REMOVED);
            session.end();
        });
        users.remove(name);
        broker.gatekeeper.forget(name);
        // Last, so that no crash leaves sessions for the next user of this name.
        let mut journal = broker.context.store.journal();
        release(&mut journal, user.seq, &encode(name, &user));
        if keeps_name {
            users.mark_removed(name, append(&mut journal, REMOVED_USER, name.as_bytes()));
        }
        Some(count)
    }

    /// Lets a removed user's certificates and tokens in again. Returns whether they were kept out.
    pub fn forget(&self, name: &str) -> bool {
        let (_alone, auth) = (self.0.access_changes.lock(), self.0.services.auth());
        forget_removed(name, auth.users(), &mut self.0.context.store.journal())
    }

    fn for_each_session(&self, user: &str, now: Time, work: fn(&mut LockedSession<'_>)) -> usize {
        let services = &self.0.services;
        let sessions = services.owners.sessions_of(user);
        let visit = |it: &mut LockedSession<'_>| it.is_owned_by(user).then(|| work(it));
        sessions.iter().filter_map(|session| session.with(services, now, visit)).count()
    }
}

fn forget_removed(name: &str, users: &Users, journal: &mut Journal<'_>) -> bool {
    users.forget_removed(name).map(|seq| release(journal, seq, name.as_bytes())).is_some()
}

fn encode(name: &str, user: &User) -> Vec<u8> {
    let mut record = user.changed_at.0.to_be_bytes().to_vec();
    let strings = [name, &user.hash].into_iter().chain(user.acl.as_ref().map(AclLines::text));
    strings.for_each(|string| put_binary(&mut record, string.as_bytes()));
    record
}

pub(super) fn decode(seq: u64, record: &[u8]) -> Result<(Arc<str>, User), Violation> {
    let mut fields = Reader::new(record);
    let changed_at = Time(fields.u64()?);
    let (name, hash) = (fields.any_string()?.into(), fields.any_string()?.into());
    let acl = (!fields.is_empty()).then(|| fields.any_string()).transpose()?;
    Ok((name, User { hash, acl: acl.map(AclLines::from_stored), changed_at, seq }))
}
