//! JSON Web Tokens sent as the password.

mod key;
mod key_set;
mod remote_keys;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use key::{Fingerprint, library_name};
use key_set::{KeySet, Origin};
pub use remote_keys::RemoteKeys;
use serde::Deserialize;
use serde_json::Value;

use super::AclLines;
use super::file::{self, AuthError};
use super::identity::{Denial, Identity, Proof};
use crate::clock::WallTime;
use crate::config::{Jwt, JwtKeys};

const MALFORMED: &str = "the password is not a well-formed token";

pub struct TokenRules {
    keys: Keys,
    issuer: Option<String>,
    audience: Option<String>,
}

enum Keys {
    Local(Arc<KeySet>),
    Remote(Arc<RemoteKeys>),
}

/// All of a token that new settings could object to. It is not enough to log in with.
pub struct TokenProof {
    signed_with: Fingerprint,
    issuer: Option<String>,
    audiences: Vec<String>,
    pub acl: Option<AclLines>,
}

#[derive(Deserialize)]
struct Claims {
    sub: Option<String>,
    exp: Option<f64>,
    nbf: Option<f64>,
    iss: Option<String>,
    aud: Option<Audience>,
    acl: Option<Value>,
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
        let Jwt { algorithm, keys, issuer, audience } = settings.clone();
        let algorithm = algorithm.map(library_name);
        let read = |path: &Path, parse: &dyn Fn(&str) -> Result<KeySet, &'static str>| {
            let unusable = |cause| AuthError::UnusableKey { file: path.into(), cause };
            parse(&file::read(path)?).map(|keys| Keys::Local(keys.into())).map_err(unusable)
        };
        let keys = match keys {
            JwtKeys::File(path) => read(&path, &|text| {
                KeySet::from_key_file(text, algorithm.ok_or("it needs an `algorithm`")?)
            })?,
            JwtKeys::SetFile(path) => {
                read(&path, &|text| KeySet::from_json(text, algorithm, Origin::File))?
            }
            JwtKeys::SetUrl { url, ca, refresh } => {
                Keys::Remote(RemoteKeys::new(&url, ca.as_deref(), refresh, algorithm)?.into())
            }
        };
        Ok(Self { keys, issuer, audience })
    }

    pub fn remote_keys(&self) -> Option<&Arc<RemoteKeys>> {
        if let Keys::Remote(keys) = &self.keys { Some(keys) } else { None }
    }

    /// `None` until they have been fetched.
    fn keys(&self) -> Option<Arc<KeySet>> {
        match &self.keys {
            Keys::Local(keys) => Some(keys.clone()),
            Keys::Remote(keys) => keys.current(),
        }
    }

    /// Whether the token's key is unknown, and its issuer may have it by now.
    pub fn needs_fetch(&self, token: &[u8]) -> bool {
        let is_unknown =
            |header| self.keys().is_none_or(|keys| keys.candidates(&header).next().is_none());
        self.remote_keys().is_some() && jsonwebtoken::decode_header(token).is_ok_and(is_unknown)
    }

    /// Blocks if the token [needs a fetch](Self::needs_fetch), unless there was one `since` it came.
    pub fn verify(&self, token: &[u8], now: WallTime, since: Instant) -> Result<Identity, Denial> {
        const NO_KEYS: Denial = Denial::Unavailable("the token keys cannot be fetched");
        let header = jsonwebtoken::decode_header(token);
        let header = header.map_err(|_| Denial::BadCredentials(MALFORMED))?;
        let remote = self.remote_keys().filter(|_| self.needs_fetch(token));
        if remote.is_some_and(|keys| !keys.fetch_unless_since(since)) {
            return Err(NO_KEYS);
        }
        let signed = check_signature(token, &header, &*self.keys().ok_or(NO_KEYS)?);
        let identity = signed.and_then(|(claims, key)| self.check_claims(claims, key, now));
        identity.map_err(Denial::BadCredentials)
    }

    fn check_claims(
        &self,
        Claims { sub, exp, nbf, iss, aud, acl }: Claims,
        signed_with: Fingerprint,
        now: WallTime,
    ) -> Result<Identity, &'static str> {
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
        let parse = |claim| AclLines::parse(Vec::<String>::deserialize(claim).ok()?).ok();
        let acl = acl.map(|it| parse(it).ok_or("the token's `acl` is not a list of ACL lines"));
        let proof = TokenProof { signed_with, issuer: iss, audiences, acl: acl.transpose()? };
        self.check_parties(&proof)?;
        Ok(Identity { user: user.into(), expires_at, proof: Proof::Token(Arc::new(proof)) })
    }

    /// Keys that are yet to be fetched get the benefit of the doubt until they are.
    pub fn accepts(&self, proof: &TokenProof) -> bool {
        self.keys().is_none_or(|keys| keys.has(&proof.signed_with))
            && self.check_parties(proof).is_ok()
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

/// The claims are checked apart: against the time that is passed in, and again after a reload.
fn check_signature(
    token: &[u8],
    header: &Header,
    keys: &KeySet,
) -> Result<(Claims, Fingerprint), &'static str> {
    let mut signature_only = Validation::new(header.alg);
    signature_only.required_spec_claims.clear();
    signature_only.validate_exp = false;
    signature_only.validate_aud = false;
    let mut cause = "no key has the token's `kid` and algorithm";
    for key in keys.candidates(header) {
        match jsonwebtoken::decode(token, &key.key, &signature_only) {
            Ok(decoded) => return Ok((decoded.claims, key.fingerprint.clone())),
            Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature) => {
                cause = "the token's signature is wrong";
            }
            Err(_) => return Err(MALFORMED),
        }
    }
    Err(cause)
}
