//! Password hashes in the three forms that Mosquitto writes.

use std::num::NonZeroU32;

use argon2::{Algorithm, Argon2, Params, Version};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{self, SHA512, SHA512_OUTPUT_LEN};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::pbkdf2::{self, PBKDF2_HMAC_SHA512};
use aws_lc_rs::rand;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

// With these bounds, one line can hold a login thread for seconds at most.
pub const MAX_ITERATIONS: u32 = 5_000_000;
const MAX_ARGON2_KIB: u32 = 256 * 1024;
const MAX_ARGON2_PASSES: u32 = 16;
const MAX_ARGON2_LANES: u32 = 16;

/// For a password that a person may have chosen.
const SHORT_PASSWORD_ITERATIONS: u32 = 210_000;
/// Fleets have long, generated passwords and all log in at once after a restart. One more random
/// character makes up for the whole difference.
const LONG_PASSWORD_ITERATIONS: u32 = 10_000;
const LONG_PASSWORD_BYTES: usize = 20;
/// The most that a CONNECT can carry.
pub const MAX_PASSWORD_BYTES: usize = u16::MAX as usize;

/// The only length that Mosquitto 2.0 reads.
const NEW_SALT_BYTES: usize = 12;

#[derive(PartialEq, Eq)]
pub struct Hash {
    scheme: Scheme,
    salt: Vec<u8>,
    digest: Vec<u8>,
}

#[derive(PartialEq, Eq)]
enum Scheme {
    /// One SHA-512 of the password and then the salt. Its `$6$` is not that of crypt(3).
    Sha512,
    Pbkdf2(NonZeroU32),
    Argon2id(Params),
}

impl Hash {
    /// A freshly salted hash, as it stands in a password file.
    pub fn encode(password: &[u8], iterations: NonZeroU32) -> Result<String, Unspecified> {
        let (mut salt, mut digest) = ([0; NEW_SALT_BYTES], [0; SHA512_OUTPUT_LEN]);
        rand::fill(&mut salt)?;
        pbkdf2::derive(PBKDF2_HMAC_SHA512, iterations, &salt, password, &mut digest);
        Ok(format!("$7${iterations}${}${}", STANDARD.encode(salt), STANDARD.encode(digest)))
    }

    /// Like [`Hash::encode`], at a cost that suits the password's length unless one is given.
    pub fn of_password(password: &[u8], iterations: Option<u32>) -> Result<String, &'static str> {
        let default = match password.len() {
            0 => return Err("the password is empty"),
            1..LONG_PASSWORD_BYTES => SHORT_PASSWORD_ITERATIONS,
            LONG_PASSWORD_BYTES..=MAX_PASSWORD_BYTES => LONG_PASSWORD_ITERATIONS,
            _ => return Err("the password is longer than MQTT allows"),
        };
        let iterations = NonZeroU32::new(iterations.unwrap_or(default)).unwrap_or(NonZeroU32::MIN);
        Self::encode(password, iterations).map_err(|_| "the system has no randomness for a salt")
    }

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, salt, digest) = match text.split('$').collect::<Vec<_>>()[..] {
            ["", "6", salt, digest] => (Scheme::Sha512, salt, digest),
            ["", "7", iterations, salt, digest] => (parse_pbkdf2(iterations)?, salt, digest),
            ["", "argon2id", "v=19", costs, salt, digest] => (parse_argon2(costs)?, salt, digest),
            _ => return Err("expected a $6$, $7$ or $argon2id$ hash; `divvy passwd` writes one"),
        };
        let (base64, digest_bytes) = match scheme {
            Scheme::Argon2id(_) => (STANDARD_NO_PAD, 16..=SHA512_OUTPUT_LEN),
            _ => (STANDARD, SHA512_OUTPUT_LEN..=SHA512_OUTPUT_LEN),
        };
        let salt = base64.decode(salt).ok().filter(|salt| (8..=64).contains(&salt.len()));
        let digest = base64.decode(digest).ok().filter(|bytes| digest_bytes.contains(&bytes.len()));
        Ok(Self {
            scheme,
            salt: salt.ok_or("the salt is not 8 to 64 bytes in base64")?,
            digest: digest.ok_or("the hash is cut short or is not base64")?,
        })
    }

    pub(super) fn salt(&self) -> &[u8] {
        &self.salt
    }

    /// Whether `matches` takes less than a TLS handshake does, as with Mosquitto's 101 iterations.
    pub(super) fn is_quick(&self) -> bool {
        match self.scheme {
            Scheme::Sha512 => true,
            Scheme::Pbkdf2(iterations) => iterations.get() <= 128,
            Scheme::Argon2id(_) => false,
        }
    }

    /// Slow by design. The time taken says nothing about how near the password came.
    pub fn matches(&self, password: &[u8]) -> bool {
        let Self { scheme, salt, digest: expected } = self;
        match scheme {
            Scheme::Sha512 => {
                let found = digest::digest(&SHA512, &[password, salt].concat());
                verify_slices_are_equal(found.as_ref(), expected).is_ok()
            }
            Scheme::Pbkdf2(iterations) => {
                pbkdf2::verify(PBKDF2_HMAC_SHA512, *iterations, salt, password, expected).is_ok()
            }
            Scheme::Argon2id(costs) => {
                let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, costs.clone());
                let mut found = vec![0; expected.len()];
                argon2.hash_password_into(password, salt, &mut found).is_ok()
                    && verify_slices_are_equal(&found, expected).is_ok()
            }
        }
    }
}

fn parse_pbkdf2(iterations: &str) -> Result<Scheme, &'static str> {
    let iterations = parse_cost(iterations, MAX_ITERATIONS);
    iterations.map(Scheme::Pbkdf2).ok_or("the iteration count is not from 1 to 5000000")
}

/// The argon2 crate's own parser refuses Mosquitto's 64-byte salt.
fn parse_argon2(costs: &str) -> Result<Scheme, &'static str> {
    let parse = || {
        let (memory, rest) = costs.strip_prefix("m=")?.split_once(",t=")?;
        let (passes, lanes) = rest.split_once(",p=")?;
        let memory = parse_cost(memory, MAX_ARGON2_KIB)?.get();
        let passes = parse_cost(passes, MAX_ARGON2_PASSES)?.get();
        let lanes = parse_cost(lanes, MAX_ARGON2_LANES)?.get();
        Params::new(memory, passes, lanes, None).ok()
    };
    parse().map(Scheme::Argon2id).ok_or("the Argon2 costs are not within m=262144,t=16,p=16")
}

fn parse_cost(text: &str, limit: u32) -> Option<NonZeroU32> {
    text.parse().ok().filter(|cost: &NonZeroU32| cost.get() <= limit)
}
