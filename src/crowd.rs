//! Telling a crowd of quiet devices, whose input may wait a moment, from clients that are waiting.
//!
//! Waking a thread costs more than serving one message. So while many quiet connections cause the
//! wake-ups, `net::rounds` lets their input collect. It stops as soon as any client works in a
//! tight loop with the broker, since that client would lose the wait on every round.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::clock::Time;

/// A connection is quiet if it has sent nothing for this long.
const QUIET_MILLIS: u32 = 100;
/// Requests that are further apart than this take twenty times the default delay of reads.
const LOOP_MILLIS: u32 = 10;
/// About eight requests in a row make a loop. A device's burst of a few does not.
const REQUEST_SCORE: u8 = 4;
const LOOP_SCORE: u8 = 8 * REQUEST_SCORE;
/// Shorter rounds are of no account, and longer ones count as no longer.
const SHORT_ROUND: Duration = Duration::from_micros(500);
const LONG_ROUND: Duration = Duration::from_millis(8);
const ROUND_MEMORY: Duration = Duration::from_millis(100);

thread_local!(static QUIET_READS: Cell<QuietReads> = const { Cell::new(QuietReads::NONE) });

/// Reads of quiet connections.
#[derive(Clone, Copy)]
pub struct QuietReads {
    pub all: u32,
    /// Each of these may have woken the thread. The others came in another node's batches.
    pub of_sockets: u32,
}

impl QuietReads {
    const NONE: Self = Self { all: 0, of_sockets: 0 };
}

/// What all threads know of their clients together. An answer may pass through any of them.
#[derive(Default)]
#[repr(align(128))]
pub struct Crowd {
    hurry_until: AtomicU64,
    /// The longest of the threads' recent rounds, in microseconds, and until when that holds.
    round: (AtomicU64, AtomicU64),
}

impl Crowd {
    /// Whether some client is working in a loop.
    pub fn is_in_a_hurry(&self, now: Time) -> bool {
        now.0 < self.hurry_until.load(Relaxed)
    }

    /// About how long a ready socket waits for a busy thread. Zero while all threads keep up.
    #[inline]
    pub fn round(&self, now: Time) -> Duration {
        let (micros, until) = &self.round;
        Duration::from_micros(if now.0 < until.load(Relaxed) { micros.load(Relaxed) } else { 0 })
    }

    /// A thread's rounds have lately taken this long.
    pub fn note_round(&self, length: Duration, now: Time) {
        if length >= SHORT_ROUND.max(self.round(now) / 2) {
            self.round.0.store(length.min(LONG_ROUND).as_micros() as u64, Relaxed);
            self.round.1.store((now + ROUND_MEMORY).0, Relaxed);
        }
    }

    /// Those that this thread has done since it last asked.
    pub fn take_quiet_reads(&self) -> QuietReads {
        QUIET_READS.replace(QuietReads::NONE)
    }

    /// Some client is working in a loop. This seldom writes, so that other cores keep their copy of
    /// the cache line.
    #[inline]
    pub fn hurry(&self, now: Time) {
        let span = u64::from(LOOP_MILLIS) * 1000;
        if self.hurry_until.load(Relaxed) < now.0 + span {
            self.hurry_until.store(now.0 + 2 * span, Relaxed);
        }
    }
}

/// How closely one connection's reads follow each other.
#[derive(Default)]
pub struct Tempo {
    /// It wraps, which at worst misjudges one read.
    last_read_millis: u32,
    score: u8,
    is_carried: bool,
}

impl Tempo {
    /// A client `is_carried` if its bytes come through another node.
    pub fn new(is_carried: bool) -> Self {
        Self { is_carried, ..Self::default() }
    }

    /// A read `is_request` if the client may be waiting for what comes of it.
    #[inline]
    pub fn note_read(&mut self, is_request: bool, crowd: &Crowd, now: Time) {
        let millis = (now.0 / 1000) as u32;
        let gap = millis.wrapping_sub(std::mem::replace(&mut self.last_read_millis, millis));
        self.score = match gap {
            ..=LOOP_MILLIS if is_request => (self.score + REQUEST_SCORE).min(LOOP_SCORE),
            ..=LOOP_MILLIS => self.score.saturating_sub(1),
            _ => 0,
        };
        if gap >= QUIET_MILLIS {
            QUIET_READS.with(|reads| {
                reads.update(|it| QuietReads {
                    all: it.all.saturating_add(1),
                    of_sockets: it.of_sockets.saturating_add((!self.is_carried).into()),
                })
            });
        } else if self.score == LOOP_SCORE {
            crowd.hurry(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `gap` milliseconds apart. Returns the quiet ones, and whether they end in a hurry.
    fn play(gap: u64, reads: impl IntoIterator<Item = bool>) -> (u32, bool) {
        let (crowd, mut tempo, mut now) = (Crowd::default(), Tempo::default(), Time::ZERO);
        for is_request in reads {
            now = Time(now.0 + gap * 1000);
            tempo.note_read(is_request, &crowd, now);
        }
        assert!(!crowd.is_in_a_hurry(Time(now.0 + 20_000)));
        (crowd.take_quiet_reads().of_sockets, crowd.is_in_a_hurry(Time(now.0 + 9000)))
    }

    #[test]
    fn a_loop_of_requests_is_a_hurry_whatever_acknowledgements_come_between() {
        assert_eq!(play(5, [true; 8]), (0, true));
        assert_eq!(play(0, [false, false, true].repeat(20)), (0, true));
    }

    #[test]
    fn devices_bursts_and_workers_with_room_are_not() {
        assert_eq!(play(250, [true; 20]), (20, false));
        assert_eq!(play(20, [true; 20]), (0, false));
        assert_eq!(play(0, [true; 5]), (0, false));
        assert_eq!(play(1, (0..1000).map(|read| read % 10 == 9)), (0, false));
    }
}
