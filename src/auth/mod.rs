//! Who a client is and what it may touch. docs/security.md describes the files and the rules.

mod account;
mod acl;
mod bans;
mod file;
mod gatekeeper;
mod hash;
mod identity;
mod passwords;
mod remote;
mod service;
mod token;
mod users;

use std::hash::BuildHasher;
use std::sync::Arc;

pub use account::{Account, ClientKind, may_publish};
pub use acl::{Acl, AclLines, AclScope, BadLine, Grant, Permissions};
pub use bans::{Ban, Banned, Bans};
pub use file::{AuthError, check_line_ends};
pub use gatekeeper::{Attempt, Errand, Gatekeeper, PendingLogin};
pub use hash::{Hash, MAX_ITERATIONS, MAX_PASSWORD_BYTES};
use identity::Proof;
pub use identity::{Denial, Identity};
pub use passwords::{Passwords, check_user_name, with_user, without_user};
use service::LoginService;
pub use token::RemoteKeys;
use token::TokenRules;
pub use users::{User, Users};

use crate::collections::Seeded;
use crate::config::{self, ClientIds};

/// The `[auth]` table and its files as they were at one moment, and the stored users as they are.
pub struct Auth {
    passwords: Option<Passwords>,
    users: Arc<Users>,
    expects_users: bool,
    tokens: Option<TokenRules>,
    service: Option<LoginService>,
    acl: Arc<Acl>,
    client_ids: Option<ClientIds>,
}

impl Auth {
    /// With no stored users.
    pub fn load(settings: &config::Auth) -> Result<Self, AuthError> {
        let config::Auth { password_file, acl_file, jwt, http, .. } = settings;
        Ok(Self {
            passwords: password_file.as_deref().map(Passwords::load).transpose()?,
            users: Arc::default(),
            expects_users: settings.users,
            tokens: jwt.as_ref().map(TokenRules::load).transpose()?,
            service: http.as_ref().map(LoginService::load).transpose()?,
            acl: acl_file.as_deref().map(Acl::load).transpose()?.unwrap_or_default().into(),
            client_ids: settings.client_id.clone(),
        })
    }

    /// Fails if the files define one of them too.
    pub fn with_users(self, users: Arc<Users>) -> Result<Self, AuthError> {
        let names = self.passwords.iter().flat_map(Passwords::users).chain(self.acl.users());
        for name in names {
            if let Some(user) = users.get(name) {
                self.check_not_in_files(name, user.acl.is_some())?;
            }
        }
        Ok(Self { users, ..self })
    }

    /// Takes over what a reload leaves as it is.
    pub fn after(self, earlier: &Self) -> Result<Self, AuthError> {
        if let Some((keys, earlier)) = self.remote_keys().zip(earlier.remote_keys()) {
            keys.carry_over(earlier);
        }
        self.with_users(earlier.users.clone())
    }

    /// A stored user without lines may have a section in the ACL file.
    pub fn check_not_in_files(&self, user: &str, has_lines: bool) -> Result<(), AuthError> {
        let key = if self.is_in_password_file(user) {
            "auth.password_file"
        } else if has_lines && self.acl.has_section_of(user) {
            "auth.acl_file"
        } else {
            return Ok(());
        };
        Err(AuthError::UserInBoth { user: user.into(), key })
    }

    pub fn users(&self) -> &Arc<Users> {
        &self.users
    }

    pub fn remote_keys(&self) -> Option<&Arc<RemoteKeys>> {
        self.tokens.as_ref()?.remote_keys()
    }

    pub fn has_logins(&self) -> bool {
        self.has_passwords() || self.has_unlisted_users()
    }

    fn has_passwords(&self) -> bool {
        self.passwords.is_some() || self.has_stored_users()
    }

    fn has_stored_users(&self) -> bool {
        self.expects_users || self.users.has_had_any()
    }

    /// Whether users can log in who have no password here.
    pub fn has_unlisted_users(&self) -> bool {
        self.has_tokens() || self.has_service()
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    pub fn has_service(&self) -> bool {
        self.service.is_some()
    }

    /// With an ACL and no logins, the ACL is applied to the name that a client gives, as in Mosquitto.
    pub fn believes_names(&self) -> bool {
        self.acl.has_file() && !self.has_logins()
    }

    pub fn has_password_of(&self, user: &str) -> bool {
        self.is_in_password_file(user) || self.users.has(user)
    }

    fn is_in_password_file(&self, user: &str) -> bool {
        self.passwords.as_ref().is_some_and(|file| file.account(user).is_some())
    }

    fn account(&self, user: &str) -> Option<passwords::Account> {
        let in_file = self.passwords.as_ref().and_then(|file| file.account(user)).cloned();
        in_file.or_else(|| self.users.account(user))
    }

    fn holds(&self, user: &str, hash: &Hash) -> bool {
        self.account(user).is_some_and(|account| *account.hash == *hash)
    }

    fn account_count(&self) -> usize {
        self.passwords.as_ref().map_or(0, Passwords::user_count) + self.users.count()
    }

    /// The account whose hashing time an unknown name borrows, from either kind in proportion.
    fn stand_in(&self, user: &str) -> Option<passwords::Account> {
        let pick = (Seeded::default().hash_one((user, "kind")) as usize)
            .checked_rem(self.account_count())?;
        match self.passwords.as_ref().filter(|file| pick < file.user_count()) {
            Some(file) => file.stand_in(user).cloned(),
            None => self.users.stand_in(user),
        }
    }

    /// Whether a login that an earlier snapshot accepted would pass this one. Hashes nothing, and
    /// asks no one.
    pub fn still_admits(&self, identity: &Identity) -> bool {
        match &identity.proof {
            Proof::Claim => !self.has_logins(),
            Proof::Certificate => true,
            Proof::Password(hash) => self.holds(&identity.user, hash),
            Proof::Token(proof) => self.tokens.as_ref().is_some_and(|rules| rules.accepts(proof)),
            Proof::Service(_) => self.has_service() && !self.has_password_of(&identity.user),
        }
    }

    /// Whether it is a certificate or token that has outlived its stored user, and so would be free
    /// of that user's lines. The password file may have taken the name over.
    pub fn is_of_removed_user(&self, identity: &Identity) -> bool {
        matches!(identity.proof, Proof::Certificate | Proof::Token(_))
            && self.users.is_removed(&identity.user)
            && !self.is_in_password_file(&identity.user)
    }

    /// Under `auth.client_id`.
    pub fn allows_client_id(&self, client_id: &str, user: Option<&str>) -> bool {
        let is_listed = |name: &str| self.has_password_of(name);
        self.client_ids.as_ref().is_none_or(|ids| ids.allow(client_id, user, is_listed))
    }

    /// Whether some client may be restricted, by the file or by lines of its own.
    pub fn may_restrict(&self) -> bool {
        self.acl.has_file() || self.has_stored_users() || self.has_unlisted_users()
    }

    /// `None` if no client can be restricted.
    pub fn acl(&self) -> Option<Arc<Acl>> {
        self.may_restrict().then(|| self.acl.clone())
    }

    /// Of a client whose login has brought no lines. `None` if everything is allowed.
    pub fn permissions(&self, user: Option<&str>, client_id: &str) -> Option<Arc<Permissions>> {
        self.permissions_with(user, client_id, None)
    }

    pub fn permissions_with(
        &self,
        user: Option<&str>,
        client_id: &str,
        login_acl: Option<AclLines>,
    ) -> Option<Arc<Permissions>> {
        let is_of_login = login_acl.is_some();
        let lines = login_acl.or_else(|| self.users.acl(user?));
        let grant = lines.map(|lines| Grant { lines, is_of_login });
        self.acl.permissions(user, client_id, grant).map(Arc::new)
    }
}

#[cfg(test)]
mod tests;
