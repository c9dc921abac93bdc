//! The keys that are in force together, so that an issuer can change from one to the next.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, Header};
use serde::Deserialize;
use serde_json::{Value, json};

use super::key::{Fingerprint, TokenKey};
use crate::auth::file;

/// A token without a `kid` is tried against each.
const MAX_KEYS: usize = 64;
const PEM_START: &str = "-----BEGIN ";

pub struct KeySet(Vec<TokenKey>);

/// Where a JSON Web Key Set is from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The operator can mend it, so a key that cannot work is an error.
    File,
    /// Such a key is passed over (RFC 7517, section 5). So is a secret, which anyone could fetch.
    Url,
}

impl KeySet {
    /// PEM public keys, or one secret.
    pub fn from_key_file(text: &str, algorithm: Algorithm) -> Result<Self, &'static str> {
        let text = file::trim(text);
        if members(text).is_some() {
            return Err("this is a JSON Web Key Set; name it in `jwks_file`");
        } else if algorithm.family() == AlgorithmFamily::Hmac {
            return Self::new(vec![TokenKey::from_secret(text, algorithm)?]);
        } else if !text.contains(PEM_START) {
            return Err("expected public keys in PEM format");
        }
        let parse = |block| TokenKey::from_pem(&format!("{PEM_START}{block}"), algorithm);
        Self::new(text.split(PEM_START).skip(1).map(parse).collect::<Result<_, _>>()?)
    }

    /// Its signing keys, or with `only` those for that algorithm.
    pub fn from_json(
        text: &str,
        only: Option<Algorithm>,
        origin: Origin,
    ) -> Result<Self, &'static str> {
        let members = members(file::trim(text)).ok_or("expected JSON with a list of `keys`")?;
        let mut keys = Vec::new();
        for member in members.iter().filter(|member| is_for_signatures(member)) {
            match parse_member(member, only) {
                Ok(key) if origin == Origin::Url && key.key.family() == AlgorithmFamily::Hmac => {}
                Ok(key) if only.is_none_or(|it| it == key.fingerprint.algorithm) => keys.push(key),
                Err(cause) if origin == Origin::File => return Err(cause),
                _ => {}
            }
        }
        Self::new(keys)
    }

    fn new(keys: Vec<TokenKey>) -> Result<Self, &'static str> {
        match keys.len() {
            0 => Err("there is no key that tokens could be checked with"),
            1..=MAX_KEYS => Ok(Self(keys)),
            _ => Err("there are more than 64 keys"),
        }
    }

    /// The keys that may have signed a token. The key decides the algorithm, and never the token.
    pub fn candidates(&self, header: &Header) -> impl Iterator<Item = &TokenKey> {
        self.0.iter().filter(move |key| {
            key.fingerprint.algorithm == header.alg
                && key.id.as_ref().zip(header.kid.as_ref()).is_none_or(|(own, named)| own == named)
        })
    }

    pub fn has(&self, fingerprint: &Fingerprint) -> bool {
        self.0.iter().any(|key| key.fingerprint == *fingerprint)
    }

    pub fn has_all_of(&self, other: &Self) -> bool {
        other.0.iter().all(|key| self.has(&key.fingerprint))
    }
}

fn members(text: &str) -> Option<Vec<Value>> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Value>,
    }
    serde_json::from_str(text).ok().map(|Set { keys }| keys)
}

fn is_for_signatures(member: &Value) -> bool {
    let operations = member.get("key_ops").and_then(Value::as_array);
    member.get("use").is_none_or(|purpose| purpose == "sig")
        && operations.is_none_or(|all| all.contains(&json!("verify")))
}

fn parse_member(member: &Value, configured: Option<Algorithm>) -> Result<TokenKey, &'static str> {
    if member.get("d").is_some() {
        return Err("there is a private key; give the issuer's public keys");
    }
    let jwk = Jwk::deserialize(member).map_err(|_| "a key is not a JSON Web Key")?;
    let stated = member.get("alg").map(Algorithm::deserialize).transpose();
    let stated = stated.map_err(|_| "a key's `alg` is not supported")?;
    // A key that states none may be of another kind than the configured algorithm takes.
    TokenKey::from_jwk(&jwk, stated.or(configured)).or_else(|_| TokenKey::from_jwk(&jwk, stated))
}
