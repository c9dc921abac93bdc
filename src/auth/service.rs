//! The login service, which is asked about logins that nothing local knows.

use std::mem;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use aws_lc_rs::hmac::{self, HMAC_SHA256};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::{HeaderValue, header};

use super::file::{self, AuthError};
use super::identity::{Denial, Identity, Proof};
use super::{AclLines, remote};
use crate::clock::{Time, WallTime};
use crate::collections::Map;
use crate::config::{self, HttpUrl};

const MAX_ANSWER_BYTES: u64 = 64 << 10;
/// For each of the cache's two generations.
const MAX_CACHE_BYTES: usize = 8 << 20;
const CACHE_ENTRY_BYTES: usize = 128;
const UNAVAILABLE: Denial = Denial::Unavailable("the login service has not answered");

/// It has no `Debug`, for the password's sake.
#[derive(Serialize)]
pub struct Question<'a> {
    pub client_id: &'a str,
    pub username: Option<&'a str>,
    pub password: &'a str,
    pub address: IpAddr,
    pub certificate_cn: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(tag = "result", rename_all = "snake_case")]
enum Answer {
    Allow { acl: Option<Vec<String>> },
    Deny {},
}

pub struct LoginService {
    agent: Agent,
    url: HttpUrl,
    authorization: Option<HeaderValue>,
    timeout: Duration,
    is_failing: AtomicBool,
    cache: Option<Cache>,
}

impl LoginService {
    pub fn load(settings: &config::LoginService) -> Result<Self, AuthError> {
        let bearer = |token_file: &std::path::PathBuf| {
            let text = file::read(token_file)?;
            let token = Some(file::trim(&text)).filter(|token| !token.is_empty());
            token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok()).ok_or(
                AuthError::UnusableKey { file: token_file.clone(), cause: "expected one line" },
            )
        };
        Ok(Self {
            agent: remote::agent(settings.ca.as_deref(), settings.timeout)?,
            url: settings.url.clone(),
            authorization: settings.token_file.as_ref().map(bearer).transpose()?,
            timeout: settings.timeout,
            is_failing: false.into(),
            cache: Cache::new(settings.cache),
        })
    }

    /// What it has lately allowed. Fast enough for a network thread.
    pub fn recall(&self, question: &Question<'_>, now: Time) -> Option<Identity> {
        self.cache.as_ref()?.get(&serde_json::to_vec(question).ok()?, now)
    }

    /// Blocks. While the service fails, logins that have waited for long are refused unasked, or
    /// each would take a whole timeout.
    pub fn ask(
        &self,
        question: &Question<'_>,
        (now, since): (Time, Instant),
    ) -> Result<Identity, Denial> {
        let user = question.username.or(question.certificate_cn);
        let user = user.ok_or(Denial::BadCredentials("no user name"))?;
        if self.is_failing.load(Relaxed) && since.elapsed() >= self.timeout {
            return Err(UNAVAILABLE);
        }
        let request = serde_json::to_vec(question).map_err(|_| UNAVAILABLE)?;
        let verdict = self.post(&request).and_then(|body| read_answer(&body));
        self.is_failing.store(verdict.is_err(), Relaxed);
        let proof = verdict
            .inspect_err(
                |cause| tracing::error!(url = %self.url, cause, "the login service failed"),
            )
            .map_err(|_| UNAVAILABLE)?
            .ok_or(Denial::BadCredentials("the login service has denied it"))?;
        let identity = Identity { user: user.into(), expires_at: WallTime::NEVER, proof };
        self.cache.iter().for_each(|cache| cache.put(&request, identity.clone(), now));
        Ok(identity)
    }

    fn post(&self, body: &[u8]) -> Result<Vec<u8>, String> {
        let mut request = self.agent.post(self.url.uri()).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        remote::body(request.send(body), MAX_ANSWER_BYTES)
    }
}

/// `None` is a denial. The error never quotes the answer, which may repeat the password.
fn read_answer(body: &[u8]) -> Result<Option<Proof>, String> {
    match serde_json::from_slice(body) {
        Ok(Answer::Allow { acl }) => {
            let acl = acl.map(AclLines::parse).transpose().map_err(|error| error.to_string())?;
            Ok(Some(Proof::Service(Arc::new(acl))))
        }
        Ok(Answer::Deny {}) => Ok(None),
        Err(_) => {
            Err("expected JSON with a `result` of allow or deny, and any `acl` as a list of lines"
                .into())
        }
    }
}

/// The logins that were allowed, by a keyed hash of the whole request.
struct Cache {
    key: hmac::Key,
    lifetime: Duration,
    generations: Mutex<Generations>,
}

#[derive(Default)]
struct Generations {
    current: Map<Box<[u8]>, (Identity, Time)>,
    previous: Map<Box<[u8]>, (Identity, Time)>,
    current_bytes: usize,
    current_since: Time,
}

impl Cache {
    /// `None` if nothing is to be remembered, or the system has no randomness.
    fn new(lifetime: Duration) -> Option<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).ok().filter(|()| !lifetime.is_zero())?;
        let key = hmac::Key::new(HMAC_SHA256, &secret);
        Some(Self { key, lifetime, generations: Mutex::default() })
    }

    fn get(&self, request: &[u8], now: Time) -> Option<Identity> {
        let (tag, all) = (hmac::sign(&self.key, request), self.generations.lock());
        let (identity, until) = all.current.get(tag.as_ref()).or(all.previous.get(tag.as_ref()))?;
        (now < *until).then(|| identity.clone())
    }

    fn put(&self, request: &[u8], identity: Identity, now: Time) {
        let (tag, mut all) = (hmac::sign(&self.key, request), self.generations.lock());
        let mut ended = Map::default();
        if all.current_bytes >= MAX_CACHE_BYTES || now - all.current_since >= self.lifetime {
            let current = mem::take(&mut all.current);
            ended = mem::replace(&mut all.previous, current);
            (all.current_bytes, all.current_since) = (0, now);
        }
        let acl_bytes = identity.acl().map_or(0, |lines| lines.text().len());
        all.current_bytes += CACHE_ENTRY_BYTES + identity.user.len() + acl_bytes;
        all.current.insert(tag.as_ref().into(), (identity, now + self.lifetime));
        // In this order, since freeing a generation takes a while.
        drop((all, ended));
    }
}
