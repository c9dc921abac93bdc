//! Remembers right passwords, so that a client that comes back costs one fast hash.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use parking_lot::Mutex;

use super::source::Source;
use crate::auth::Auth;
use crate::auth::hash::Hash;
use crate::auth::passwords::Account;
use crate::collections::Map;

pub struct RecentLogins {
    /// Never leaves memory. `None` if the system had no randomness; then nothing is remembered.
    key: Option<hmac::Key>,
    logins: Mutex<Map<Arc<str>, Remembered>>,
}

struct Remembered {
    hash: Arc<Hash>,
    tag: hmac::Tag,
    source: Source,
}

pub struct Recollection {
    pub is_right: bool,
    pub last_source: Source,
}

impl RecentLogins {
    pub fn new() -> Self {
        let mut secret = [0; 32];
        let key = getrandom::fill(&mut secret).ok().map(|()| hmac::Key::new(HMAC_SHA256, &secret));
        Self { key, logins: Mutex::default() }
    }

    /// `None` unless someone has logged in with the hash that the account has now.
    pub fn recall(&self, account: &Account, password: &[u8]) -> Option<Recollection> {
        let tag = self.tag(account, password)?;
        let logins = self.logins.lock();
        let known = logins.get(&account.user).filter(|known| known.hash == account.hash)?;
        let is_right = verify_slices_are_equal(tag.as_ref(), known.tag.as_ref()).is_ok();
        Some(Recollection { is_right, last_source: known.source })
    }

    pub fn remember(&self, auth: &Auth, account: &Account, password: &[u8], source: Source) {
        let Some(tag) = self.tag(account, password) else { return };
        let mut logins = self.logins.lock();
        // Only users whom reloads have removed can make it this large.
        if logins.len() > 2 * auth.account_count() {
            logins.retain(|user, known| auth.holds(user, &known.hash));
        }
        logins.insert(account.user.clone(), Remembered { hash: account.hash.clone(), tag, source });
    }

    pub fn forget(&self, user: &str) {
        self.logins.lock().remove(user);
    }

    /// Salted, so that equal passwords do not show.
    fn tag(&self, account: &Account, password: &[u8]) -> Option<hmac::Tag> {
        let mut context = hmac::Context::with_key(self.key.as_ref()?);
        context.update(account.hash.salt());
        context.update(password);
        Some(context.sign())
    }
}
