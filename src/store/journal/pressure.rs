//! How much room the journal's unwritten work leaves, and what publishers are told of that.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use crate::store::Shares;

const BUSY_BYTES: usize = 16 << 20;

/// Whether new messages should be stored. This is advice: the journal refuses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    Fine = 0,
    /// Writing has fallen behind.
    Busy = 1,
    /// The maximum size is reached, or the disk is full.
    Full = 2,
}

/// Any thread reads it without a lock. It is set under the journal's.
#[derive(Default)]
pub(super) struct PressureGauge {
    pressure: AtomicU8,
    is_short: AtomicBool,
}

impl PressureGauge {
    /// `shares` are what is left once the `unwritten_bytes` are on disk.
    #[inline]
    pub fn set(&self, unwritten_bytes: usize, shares: Shares) {
        let pressure = if shares.room() == 0 {
            Pressure::Full
        } else if unwritten_bytes > BUSY_BYTES {
            Pressure::Busy
        } else {
            Pressure::Fine
        };
        // Every thread reads these values, so they are written only when they change.
        if pressure != self.pressure() {
            self.pressure.store(pressure as u8, Relaxed);
        }
        if shares.is_short() != self.is_short() {
            self.is_short.store(shares.is_short(), Relaxed);
        }
    }

    pub fn pressure(&self) -> Pressure {
        match self.pressure.load(Relaxed) {
            0 => Pressure::Fine,
            1 => Pressure::Busy,
            _ => Pressure::Full,
        }
    }

    #[inline]
    pub fn is_short(&self) -> bool {
        self.is_short.load(Relaxed)
    }
}
