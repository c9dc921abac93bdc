//! Slows down repeated failures.
//!
//! Failures from an address, and failures for a user, delay only refusals, so they cost nothing
//! to someone with the right password. But a guesser need not wait for a refusal. So the
//! attempts of one address at one user also have to take turns before they are checked at all.

use std::hash::BuildHasher;
use std::mem;
use std::time::Duration;

use super::source::Source;
use crate::clock::Time;
use crate::collections::{Map, Seeded};

const FREE_FAILURES: u32 = 5;
const FIRST_DELAY: Duration = Duration::from_millis(100);
/// A turn and a refusal together still fit in the default connect timeout.
const MAX_DELAY: Duration = Duration::from_secs(3);

/// A record that sees no failure is forgotten after one to three generations.
const GENERATION: Duration = Duration::from_secs(5 * 60);
const GENERATION_RECORDS: usize = 50_000;

/// Who attempts a login, as hashes, so that a long name takes no more room than a short one.
#[derive(Clone, Copy)]
pub struct Suspect {
    address: u64,
    /// `None` for a token, which cannot be guessed.
    guess: Option<Guess>,
}

#[derive(Clone, Copy)]
struct Guess {
    user: u64,
    user_at_address: u64,
}

impl Suspect {
    pub fn new(source: Source, user: Option<&str>) -> Self {
        let key =
            |source: Option<Source>, user: Option<&str>| Seeded::default().hash_one((source, user));
        let guess = Guess { user: key(None, user), user_at_address: key(Some(source), user) };
        Self { address: key(Some(source), None), guess: user.and(Some(guess)) }
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    failures: u32,
    last_attempt: Time,
}

impl Record {
    fn delay(&self) -> Duration {
        let Some(excess) = self.failures.checked_sub(FREE_FAILURES + 1) else {
            return Duration::ZERO;
        };
        FIRST_DELAY.saturating_mul(2_u32.saturating_pow(excess)).min(MAX_DELAY)
    }
}

pub enum Turn {
    /// Too few failures to take turns.
    NotNeeded,
    Granted,
    NotBefore(Time),
}

#[derive(Default)]
pub struct Throttle {
    current: Map<u64, Record>,
    previous: Map<u64, Record>,
    generation_start: Time,
}

impl Throttle {
    pub fn needs_turn(&mut self, suspect: Suspect) -> bool {
        self.turn_keeper(suspect).is_some()
    }

    pub fn take_turn(&mut self, suspect: Suspect, now: Time) -> Turn {
        self.age(now);
        let Some(record) = self.turn_keeper(suspect) else { return Turn::NotNeeded };
        let due = record.last_attempt + record.delay();
        if now < due {
            return Turn::NotBefore(due);
        }
        record.last_attempt = now;
        Turn::Granted
    }

    /// Returns how long to hold back the refusal.
    pub fn note_failure(&mut self, suspect: Suspect, now: Time) -> Duration {
        self.age(now);
        let guess = suspect.guess.into_iter().flat_map(|guess| [guess.user, guess.user_at_address]);
        let delays = guess.chain([suspect.address]).map(|key| {
            let earlier = self.previous.remove(&key).unwrap_or_default();
            let record = self.current.entry(key).or_insert(earlier);
            record.failures = record.failures.saturating_add(1);
            record.last_attempt = record.last_attempt.max(now);
            record.delay()
        });
        delays.max().unwrap_or_default()
    }

    /// The address keeps its record, or one valid account would excuse guessing at the others.
    pub fn note_success(&mut self, suspect: Suspect) {
        if let Some(guess) = suspect.guess {
            self.current.remove(&guess.user_at_address);
            self.previous.remove(&guess.user_at_address);
        }
    }

    fn turn_keeper(&mut self, suspect: Suspect) -> Option<&mut Record> {
        let key = suspect.guess?.user_at_address;
        let record = self.current.get_mut(&key).or_else(|| self.previous.get_mut(&key));
        record.filter(|record| record.failures > FREE_FAILURES)
    }

    fn age(&mut self, now: Time) {
        let age = now - self.generation_start;
        if age >= GENERATION || self.current.len() >= GENERATION_RECORDS {
            let ended = mem::take(&mut self.current);
            self.previous = if age < 2 * GENERATION { ended } else { Map::default() };
            self.generation_start = self.generation_start.max(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use super::*;

    fn suspect(address: &str, user: &str) -> Suspect {
        Suspect::new(address.parse::<IpAddr>().unwrap().into(), Some(user))
    }

    #[test]
    fn delays_double_up_to_a_limit_and_are_forgotten() {
        let (mut throttle, guesser) = (Throttle::default(), suspect("192.0.2.1", "ada"));
        let delays: Vec<_> =
            (0..100).map(|_| throttle.note_failure(guesser, Time::ZERO).as_millis()).collect();
        assert_eq!(delays[..11], [0, 0, 0, 0, 0, 100, 200, 400, 800, 1600, 3000]);
        assert_eq!(delays[99], 3000);
        assert_eq!(throttle.note_failure(guesser, Time::ZERO + GENERATION), MAX_DELAY);
        assert_eq!(throttle.note_failure(guesser, Time::ZERO + 3 * GENERATION), Duration::ZERO);
    }

    #[test]
    fn the_table_is_bounded() {
        let mut throttle = Throttle::default();
        for user in 0..GENERATION_RECORDS + 1000 {
            throttle.note_failure(suspect("192.0.2.1", &user.to_string()), Time::ZERO);
        }
        assert!(throttle.current.len() + throttle.previous.len() <= 2 * GENERATION_RECORDS);
    }

    #[test]
    fn one_host_is_one_address_however_it_is_written() {
        let key = |address| suspect(address, "ada").address;
        assert_eq!(key("2001:db8::1"), key("2001:db8::ffff:2"));
        assert_ne!(key("2001:db8::1"), key("2001:db8:0:1::1"));
        assert_eq!(key("::ffff:192.0.2.1"), key("192.0.2.1"));
        assert_ne!(key("::ffff:192.0.2.1"), key("::ffff:192.0.2.2"));
    }
}
