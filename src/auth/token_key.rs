//! The key that JSON Web Tokens are checked with.

use std::ops::RangeInclusive;

use aws_lc_rs::digest::{self, SHA256};
use aws_lc_rs::signature::{self, ParsedPublicKey, RsaParameters, VerificationAlgorithm};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};

use super::file;
use crate::config::JwtAlgorithm;

/// Anyone who holds one token can try secrets against it offline.
const MIN_SECRET_BYTES: usize = 32;
const RSA_BITS: RangeInclusive<u32> = 2048..=8192;

pub struct TokenKey {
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
    pub fn parse(text: &str, algorithm: JwtAlgorithm) -> Result<Self, &'static str> {
        let (text, algorithm) = (file::trim(text), library_name(algorithm));
        let key = match algorithm.family() {
            AlgorithmFamily::Hmac => parse_secret(text)?,
            _ if text.contains("PRIVATE KEY-----") => {
                return Err("this is a private key; give the issuer's public key");
            }
            _ => parse_public_key(text.as_bytes(), algorithm)
                .ok_or("this is not a PEM public key for the configured JWT algorithm")?,
        };
        let bytes = key.try_get_as_bytes().map_err(|_| "this form of key is not supported")?;
        if RsaParameters::public_modulus_len(bytes).is_ok_and(|bits| !RSA_BITS.contains(&bits)) {
            return Err("an RSA key needs 2048 to 8192 bits");
        }
        let digest = digest::digest(&SHA256, bytes).as_ref().into();
        Ok(Self { key, fingerprint: Fingerprint { algorithm, digest } })
    }
}

fn parse_secret(text: &str) -> Result<DecodingKey, &'static str> {
    // A public key taken for a secret would let everyone sign.
    if text.contains("-----BEGIN") {
        return Err("an HS algorithm takes a shared secret, not a PEM key");
    }
    let key = DecodingKey::from_secret(text.as_bytes()).ok();
    key.filter(|_| text.len() >= MIN_SECRET_BYTES).ok_or("a JWT secret needs at least 32 bytes")
}

fn parse_public_key(pem: &[u8], algorithm: Algorithm) -> Option<DecodingKey> {
    let (key, kind): (_, &'static dyn VerificationAlgorithm) = match algorithm {
        Algorithm::ES256 => (DecodingKey::from_ec_pem(pem), &signature::ECDSA_P256_SHA256_FIXED),
        Algorithm::ES384 => (DecodingKey::from_ec_pem(pem), &signature::ECDSA_P384_SHA384_FIXED),
        Algorithm::EdDSA => (DecodingKey::from_ed_pem(pem), &signature::ED25519),
        _ => (DecodingKey::from_rsa_pem(pem), &signature::RSA_PKCS1_2048_8192_SHA256),
    };
    // jsonwebtoken would take a key on the wrong curve, and then refuse every token.
    key.ok().filter(|key| {
        key.try_get_as_bytes().is_ok_and(|bytes| ParsedPublicKey::new(kind, bytes).is_ok())
    })
}

fn library_name(algorithm: JwtAlgorithm) -> Algorithm {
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
