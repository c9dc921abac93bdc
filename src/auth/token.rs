//! JSON Web Tokens sent as the password.

use std::sync::Arc;

use jsonwebtoken::Validation;
use jsonwebtoken::errors::{Error, ErrorKind};
use serde::Deserialize;

use super::file::{self, AuthError};
use super::identity::{Identity, Proof};
use super::token_key::{Fingerprint, TokenKey};
use crate::clock::WallTime;
use crate::config::Jwt;

pub struct TokenRules {
    key: TokenKey,
    /// The claims are checked here instead: against the time that is passed in, and again after a reload.
    signature_only: Validation,
    issuer: Option<String>,
    audience: Option<String>,
}

/// All of a token that new settings could object to. It is not enough to log in with.
pub struct TokenProof {
    signed_with: Fingerprint,
    issuer: Option<String>,
    audiences: Vec<String>,
}

#[derive(Deserialize)]
struct Claims {
    sub: Option<String>,
    exp: Option<f64>,
    nbf: Option<f64>,
    iss: Option<String>,
    aud: Option<Audience>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Many(Vec<String>),
}

pub fn is_token(password: &[u8]) -> bool {
    jsonwebtoken::decode_header(password).is_ok()
}

impl TokenRules {
    pub fn load(settings: &Jwt) -> Result<Self, AuthError> {
        let Jwt { algorithm, key_file, issuer, audience } = settings.clone();
        let key = TokenKey::parse(&file::read(&key_file)?, algorithm)
            .map_err(|cause| AuthError::UnusableKey { file: key_file, cause })?;
        let mut signature_only = Validation::new(key.fingerprint.algorithm);
        signature_only.required_spec_claims.clear();
        signature_only.validate_exp = false;
        signature_only.validate_aud = false;
        Ok(Self { key, signature_only, issuer, audience })
    }

    pub fn verify(&self, token: &[u8], now: WallTime) -> Result<Identity, &'static str> {
        let decoded = jsonwebtoken::decode(token, &self.key.key, &self.signature_only);
        let Claims { sub, exp, nbf, iss, aud } = decoded.map_err(describe)?.claims;
        let expires_at = exp.map(from_seconds).ok_or("the token has no expiry")?;
        if expires_at <= now {
            return Err("the token has expired");
        }
        if nbf.is_some_and(|seconds| now < from_seconds(seconds)) {
            return Err("the token is not valid yet");
        }
        let user = sub.filter(|user| !user.is_empty()).ok_or("the token has no subject")?;
        let audiences = match aud {
            None => Vec::new(),
            Some(Audience::One(audience)) => vec![audience],
            Some(Audience::Many(audiences)) => audiences,
        };
        let signed_with = self.key.fingerprint.clone();
        let proof = TokenProof { signed_with, issuer: iss, audiences };
        self.check_parties(&proof)?;
        Ok(Identity { user: user.into(), expires_at, proof: Proof::Token(Arc::new(proof)) })
    }

    pub fn accepts(&self, proof: &TokenProof) -> bool {
        proof.signed_with == self.key.fingerprint && self.check_parties(proof).is_ok()
    }

    fn check_parties(&self, proof: &TokenProof) -> Result<(), &'static str> {
        if self.issuer.is_some() && proof.issuer != self.issuer {
            return Err("the token is not from the configured issuer");
        }
        match &self.audience {
            Some(audience) if !proof.audiences.contains(audience) => {
                Err("the token is not for the configured audience")
            }
            // It may be meant for another service that trusts the same key.
            None if !proof.audiences.is_empty() => {
                Err("the token names an audience, but none is configured")
            }
            _ => Ok(()),
        }
    }
}

/// The cast saturates, so no number in a claim can overflow.
fn from_seconds(since_1970: f64) -> WallTime {
    WallTime((since_1970 * 1e6) as u64)
}

fn describe(error: Error) -> &'static str {
    match error.kind() {
        ErrorKind::InvalidAlgorithm => "the token is signed with another algorithm",
        ErrorKind::InvalidSignature => "the token's signature is wrong",
        _ => "the password is not a well-formed token",
    }
}
