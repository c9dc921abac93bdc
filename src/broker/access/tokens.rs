//! Tokens for the API that can do less than `admin.token`.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ADMIN_TOKEN, AccessError, append, release};
use crate::clock::Time;
use crate::protocol::{Reader, Violation, put_binary};
use crate::store::Store;

const MAX_TOKENS: usize = 1000;
const MAX_NAME_BYTES: usize = 64;

/// What a token may ask for. `admin/roles.rs` has the routes of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Read = 1,
    Users = 2,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Users => "users",
        }
    }
}

#[derive(Clone)]
pub struct AdminToken {
    pub name: Arc<str>,
    pub role: Role,
    pub added_at: Time,
    /// The token itself is kept nowhere.
    digest: Box<[u8]>,
    seq: u64,
}

/// By digest, so the time of a lookup says nothing about a token. Only the store is locked under it.
pub struct AdminTokens {
    store: Arc<Store>,
    by_digest: Mutex<BTreeMap<Box<[u8]>, AdminToken>>,
}

impl AdminTokens {
    pub(in crate::broker) fn new(store: Arc<Store>, found: Vec<AdminToken>) -> Self {
        let by_digest = found.into_iter().map(|token| (token.digest.clone(), token));
        Self { store, by_digest: Mutex::new(by_digest.collect()) }
    }

    pub fn find(&self, secret: &str) -> Option<AdminToken> {
        self.by_digest.lock().get(&digest_of(secret)).cloned()
    }

    pub fn all(&self) -> Vec<AdminToken> {
        self.by_digest.lock().values().cloned().collect()
    }

    /// `secret` is random, so one fast hash hides it.
    pub fn add(
        &self,
        name: &str,
        role: Role,
        secret: &str,
        now: Time,
    ) -> Result<AdminToken, AccessError> {
        let mut all = self.by_digest.lock();
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            let cause = "a token's name takes 1 to 64 bytes, and no control character";
            return Err(AccessError::Invalid(cause.into()));
        } else if all.values().any(|token| *token.name == *name) {
            return Err(AccessError::NameTaken);
        } else if all.len() >= MAX_TOKENS {
            return Err(AccessError::TooMany(MAX_TOKENS, "tokens"));
        }
        let digest = digest_of(secret);
        let mut token = AdminToken { name: name.into(), role, added_at: now, digest, seq: 0 };
        token.seq = append(&mut self.store.journal(), ADMIN_TOKEN, &token.encode());
        all.insert(token.digest.clone(), token.clone());
        Ok(token)
    }

    pub fn remove(&self, name: &str) -> Option<AdminToken> {
        let mut all = self.by_digest.lock();
        let (_, token) = all.extract_if(.., |_, token| *token.name == *name).next()?;
        release(&mut self.store.journal(), token.seq, &token.encode());
        Some(token)
    }
}

pub(super) fn digest_of(secret: &str) -> Box<[u8]> {
    digest(&SHA256, secret.as_bytes()).as_ref().into()
}

impl AdminToken {
    pub(super) fn seq(&self) -> u64 {
        self.seq
    }

    pub(super) fn has_digest(&self, digest: &[u8]) -> bool {
        *self.digest == *digest
    }

    fn encode(&self) -> Vec<u8> {
        let mut record = self.added_at.0.to_be_bytes().to_vec();
        record.push(self.role as u8);
        put_binary(&mut record, self.name.as_bytes());
        record.extend(&self.digest);
        record
    }

    pub(super) fn decode(seq: u64, record: &[u8]) -> Result<Self, Violation> {
        let mut fields = Reader::new(record);
        let (added_at, number) = (Time(fields.u64()?), fields.u8()?);
        let role = [Role::Read, Role::Users].into_iter().find(|&role| role as u8 == number);
        let role = role.ok_or(Violation::malformed("a token's role is unknown"))?;
        Ok(Self {
            name: fields.any_string()?.into(),
            role,
            added_at,
            digest: fields.rest().into(),
            seq,
        })
    }
}
