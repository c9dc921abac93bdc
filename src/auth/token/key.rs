//! One key that JSON Web Tokens are checked with.

use std::ops::RangeInclusive;

use aws_lc_rs::digest::{self, SHA256};
use aws_lc_rs::signature::{self, ParsedPublicKey, RsaParameters, VerificationAlgorithm};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use openssl::bn::BigNum;
use openssl::rsa::Rsa;

use crate::config::JwtAlgorithm;

/// Anyone who holds one token can try secrets against it offline.
const MIN_SECRET_BYTES: usize = 32;
const RSA_BITS: RangeInclusive<u32> = 2048..=8192;
const SHORT_SECRET: &str = "a JWT secret needs at least 32 bytes";
const WRONG_KIND: &str = "this is not a public key for the JWT algorithm";

pub struct TokenKey {
    /// Its `kid`. A key from a PEM file has none.
    pub id: Option<String>,
    pub key: DecodingKey,
    pub fingerprint: Fingerprint,
}

/// Equal for keys that accept the same signatures.
#[derive(Clone, PartialEq, Eq)]
pub struct Fingerprint {
    pub algorithm: Algorithm,
    digest: Box<[u8]>,
}

impl TokenKey {
    pub fn from_secret(text: &str, algorithm: Algorithm) -> Result<Self, &'static str> {
        // A public key taken for a secret would let everyone sign.
        if text.contains("-----BEGIN") {
            return Err("an HS algorithm takes a shared secret, not a PEM key");
        }
        Self::new(DecodingKey::from_secret(text.as_bytes()).map_err(|_| SHORT_SECRET)?, algorithm)
    }

    /// From one PEM block.
    pub fn from_pem(text: &str, algorithm: Algorithm) -> Result<Self, &'static str> {
        if text.contains("PRIVATE KEY-----") {
            return Err("this is a private key; give the issuer's public key");
        }
        let key = match algorithm.family() {
            AlgorithmFamily::Ec => DecodingKey::from_ec_pem(text.as_bytes()),
            AlgorithmFamily::Ed => DecodingKey::from_ed_pem(text.as_bytes()),
            _ => DecodingKey::from_rsa_pem(text.as_bytes()),
        };
        Self::new(key.map_err(|_| WRONG_KIND)?, algorithm)
    }

    /// Its algorithm is the `stated` one, or else the usual one for its kind of key.
    pub fn from_jwk(jwk: &Jwk, stated: Option<Algorithm>) -> Result<Self, &'static str> {
        let algorithm = stated.unwrap_or(match &jwk.algorithm {
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => {
                Algorithm::ES384
            }
            AlgorithmParameters::EllipticCurve(_) => Algorithm::ES256,
            AlgorithmParameters::OctetKeyPair(_) => Algorithm::EdDSA,
            AlgorithmParameters::OctetKey(_) => Algorithm::HS256,
            _ => Algorithm::RS256,
        });
        let key = DecodingKey::from_jwk(jwk).ok().and_then(as_from_pem).ok_or(WRONG_KIND)?;
        Ok(Self { id: jwk.common.key_id.clone(), ..Self::new(key, algorithm)? })
    }

    fn new(key: DecodingKey, algorithm: Algorithm) -> Result<Self, &'static str> {
        let bytes = key.try_get_as_bytes().map_err(|_| WRONG_KIND)?;
        if key.family() != algorithm.family() {
            return Err(WRONG_KIND);
        } else if key.family() != AlgorithmFamily::Hmac {
            check_public_key(bytes, algorithm)?;
        } else if bytes.len() < MIN_SECRET_BYTES {
            return Err(SHORT_SECRET);
        }
        let digest = digest::digest(&SHA256, bytes).as_ref().into();
        Ok(Self { id: None, key, fingerprint: Fingerprint { algorithm, digest } })
    }
}

/// An RSA key then meets the same checks, and has the same fingerprint, wherever it came from.
fn as_from_pem(key: DecodingKey) -> Option<DecodingKey> {
    let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind() else { return Some(key) };
    let rsa = Rsa::from_public_components(BigNum::from_slice(n).ok()?, BigNum::from_slice(e).ok()?);
    Some(DecodingKey::from_rsa_der(&rsa.ok()?.public_key_to_der_pkcs1().ok()?))
}

/// jsonwebtoken would take a key on the wrong curve, and then refuse every token.
fn check_public_key(bytes: &[u8], algorithm: Algorithm) -> Result<(), &'static str> {
    let kind: &'static dyn VerificationAlgorithm = match algorithm {
        Algorithm::ES256 => &signature::ECDSA_P256_SHA256_FIXED,
        Algorithm::ES384 => &signature::ECDSA_P384_SHA384_FIXED,
        Algorithm::EdDSA => &signature::ED25519,
        _ => &signature::RSA_PKCS1_2048_8192_SHA256,
    };
    if RsaParameters::public_modulus_len(bytes).is_ok_and(|bits| !RSA_BITS.contains(&bits)) {
        return Err("an RSA key needs 2048 to 8192 bits");
    }
    ParsedPublicKey::new(kind, bytes).map(drop).map_err(|_| WRONG_KIND)
}

pub fn library_name(algorithm: JwtAlgorithm) -> Algorithm {
    match algorithm {
        JwtAlgorithm::HS256 => Algorithm::HS256,
        JwtAlgorithm::HS384 => Algorithm::HS384,
        JwtAlgorithm::HS512 => Algorithm::HS512,
        JwtAlgorithm::RS256 => Algorithm::RS256,
        JwtAlgorithm::RS384 => Algorithm::RS384,
        JwtAlgorithm::RS512 => Algorithm::RS512,
        JwtAlgorithm::PS256 => Algorithm::PS256,
        JwtAlgorithm::PS384 => Algorithm::PS384,
        JwtAlgorithm::PS512 => Algorithm::PS512,
        JwtAlgorithm::ES256 => Algorithm::ES256,
        JwtAlgorithm::ES384 => Algorithm::ES384,
        JwtAlgorithm::EdDSA => Algorithm::EdDSA,
    }
}
