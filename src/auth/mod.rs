//! Who a client is and what it may touch. docs/security.md describes the files and the rules.

mod account;
mod acl;
mod file;
mod gatekeeper;
mod hash;
mod identity;
mod passwords;
mod token;
mod token_key;

use std::sync::Arc;

pub use account::{Account, ClientKind, may_publish};
pub use acl::{Acl, AclScope, Permissions};
pub use file::{AuthError, check_line_ends};
pub use gatekeeper::{Attempt, Gatekeeper, PendingLogin};
pub use hash::{Hash, MAX_ITERATIONS};
use identity::Proof;
pub use identity::{Denial, Identity};

pub use passwords::{Passwords, check_user_name, with_user, without_user};
use token::TokenRules;

use crate::config;

/// The password file, the ACL file and the JWT key as they were at one moment.
pub struct Auth {
    passwords: Option<Passwords>,
    tokens: Option<TokenRules>,
    acl: Option<Arc<Acl>>,
}

impl Auth {
    pub fn load(settings: &config::Auth) -> Result<Self, AuthError> {
        let config::Auth { password_file, acl_file, jwt, .. } = settings;
        Ok(Self {
            passwords: password_file.as_deref().map(Passwords::load).transpose()?,
            tokens: jwt.as_ref().map(TokenRules::load).transpose()?,
            acl: acl_file.as_deref().map(Acl::load).transpose()?.map(Arc::new),
        })
    }

    pub fn has_logins(&self) -> bool {
        self.passwords.is_some() || self.tokens.is_some()
    }

    /// With an ACL and no logins, the ACL is applied to the name that a client gives, as in Mosquitto.
    pub fn believes_names(&self) -> bool {
        self.acl.is_some() && !self.has_logins()
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    pub fn has_password_of(&self, user: &str) -> bool {
        self.passwords.as_ref().is_some_and(|file| file.account(user).is_some())
    }

    /// Whether a login that an earlier snapshot accepted would pass this one. Hashes nothing.
    pub fn still_admits(&self, identity: &Identity) -> bool {
        match &identity.proof {
            Proof::Claim => !self.has_logins(),
            Proof::Certificate => true,
            Proof::Password(hash) => {
                self.passwords.as_ref().is_some_and(|file| file.holds(&identity.user, hash))
            }
            Proof::Token(proof) => self.tokens.as_ref().is_some_and(|rules| rules.accepts(proof)),
        }
    }

    pub fn acl(&self) -> Option<Arc<Acl>> {
        self.acl.clone()
    }

    /// `None` without an ACL file: everything is allowed.
    pub fn permissions(&self, user: Option<&str>, client_id: &str) -> Option<Arc<Permissions>> {
        self.acl.as_ref().map(|acl| Arc::new(acl.permissions(user, client_id)))
    }
}

#[cfg(test)]
mod tests;
