//! The two ways a login can end.

use std::fmt;
use std::sync::Arc;

use super::AclLines;
use super::hash::Hash;
use super::token::TokenProof;
use crate::clock::WallTime;

#[derive(Clone)]
pub struct Identity {
    pub user: Arc<str>,
    /// `NEVER` unless the login was a token.
    pub expires_at: WallTime,
    pub(super) proof: Proof,
}

/// What a login rested on, so that a reload can tell whether it still stands.
#[derive(Clone)]
pub(super) enum Proof {
    /// The client gave the name, and there was nothing to check it against.
    Claim,
    Certificate,
    Password(Arc<Hash>),
    Token(Arc<TokenProof>),
    /// The login service has allowed it.
    Service(Arc<Option<AclLines>>),
}

impl Identity {
    pub fn from_certificate(common_name: &str) -> Self {
        Self { user: common_name.into(), expires_at: WallTime::NEVER, proof: Proof::Certificate }
    }

    pub fn claimed(user: &str) -> Self {
        Self { user: user.into(), expires_at: WallTime::NEVER, proof: Proof::Claim }
    }

    /// The lines that came with the login. They are all that the client may do.
    pub fn acl(&self) -> Option<&AclLines> {
        match &self.proof {
            Proof::Token(proof) => proof.acl.as_ref(),
            Proof::Service(acl) => (**acl).as_ref(),
            _ => None,
        }
    }

    pub fn is_claimed(&self) -> bool {
        matches!(self.proof, Proof::Claim)
    }

    pub fn is_from_password(&self) -> bool {
        matches!(self.proof, Proof::Password(_))
    }

    pub fn is_from_certificate(&self) -> bool {
        matches!(self.proof, Proof::Certificate)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Identity")
            .field("user", &self.user)
            .field("expires_at", &self.expires_at)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The cause is for the log only: it would tell a client which users exist.
    #[error("{0}")]
    BadCredentials(&'static str),
    #[error("too many logins are waiting")]
    Busy,
    /// Whoever has to be asked has not answered. It says nothing about the credentials.
    #[error("{0}")]
    Unavailable(&'static str),
}
