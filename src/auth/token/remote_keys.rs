//! A key set that is fetched from its issuer.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use jsonwebtoken::Algorithm;
use parking_lot::Mutex;
use ureq::Agent;

use super::key_set::{KeySet, Origin};
use crate::auth::{AuthError, remote};
use crate::config::HttpUrl;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 1 << 20;
/// Any client can name an unknown key, and so cause a fetch.
const MIN_PAUSE: Duration = Duration::from_secs(1);
/// After a failure, unless the usual time is shorter.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct RemoteKeys {
    agent: Agent,
    url: HttpUrl,
    algorithm: Option<Algorithm>,
    refresh: Duration,
    /// The last that could be fetched. They stay in force while the issuer is down.
    keys: ArcSwapOption<KeySet>,
    /// Held during a fetch, so that all who wait for one share it.
    last_fetch: Mutex<Option<Fetch>>,
    may_have_lost_key: AtomicBool,
}

#[derive(Clone, Copy)]
struct Fetch {
    began: Instant,
    ended: Instant,
    has_succeeded: bool,
}

impl RemoteKeys {
    /// It fetches nothing yet, so the broker starts without its issuer.
    pub fn new(
        url: &HttpUrl,
        ca: Option<&Path>,
        refresh: Duration,
        algorithm: Option<Algorithm>,
    ) -> Result<Self, AuthError> {
        Ok(Self {
            agent: remote::agent(ca, TIMEOUT)?,
            url: url.clone(),
            algorithm,
            refresh,
            keys: ArcSwapOption::empty(),
            last_fetch: Mutex::default(),
            may_have_lost_key: false.into(),
        })
    }

    /// After a reload, which must not depend on the issuer either.
    pub fn carry_over(&self, earlier: &Self) {
        if (&self.url, self.algorithm) == (&earlier.url, earlier.algorithm) {
            self.keys.store(earlier.current());
        }
    }

    pub fn current(&self) -> Option<Arc<KeySet>> {
        self.keys.load_full()
    }

    /// Whether [`RemoteKeys::refresh`] has anything to do. It does not block.
    pub fn is_due(&self) -> bool {
        self.may_have_lost_key.load(SeqCst) || self.is_stale()
    }

    fn is_stale(&self) -> bool {
        self.last_fetch.try_lock().is_some_and(|last| {
            last.is_none_or(|Fetch { ended, has_succeeded, .. }| {
                ended.elapsed() >= self.refresh || !has_succeeded && ended.elapsed() >= RETRY_AFTER
            })
        })
    }

    /// Fetches if it is time. Returns whether some client's key may have gone since the last call.
    pub fn refresh(&self) -> bool {
        if self.is_stale() {
            self.fetch_unless_since(Instant::now());
        }
        self.may_have_lost_key.swap(false, SeqCst)
    }

    /// Blocks until the issuer has been asked at `since` or later. Returns whether it has answered.
    pub fn fetch_unless_since(&self, since: Instant) -> bool {
        let mut last = self.last_fetch.lock();
        if let Some(Fetch { began, ended, has_succeeded }) = *last {
            if began >= since || !has_succeeded && ended >= since {
                return has_succeeded;
            }
            thread::sleep(MIN_PAUSE.saturating_sub(began.elapsed()));
        }
        let (began, outcome) = (Instant::now(), self.fetch());
        if let Err(cause) = &outcome {
            tracing::error!(url = %self.url, cause, "cannot fetch the token keys");
        }
        last.insert(Fetch { began, ended: Instant::now(), has_succeeded: outcome.is_ok() })
            .has_succeeded
    }

    fn fetch(&self) -> Result<(), String> {
        let body = remote::body(self.agent.get(self.url.uri()).call(), MAX_BYTES)?;
        let keys = KeySet::from_json(&String::from_utf8_lossy(&body), self.algorithm, Origin::Url)?;
        let keys = Arc::new(keys);
        let earlier = self.keys.swap(Some(keys.clone()));
        self.may_have_lost_key.fetch_or(earlier.is_none_or(|it| !keys.has_all_of(&it)), SeqCst);
        Ok(())
    }
}
