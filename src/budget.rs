//! Memory that many connections draw on together.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It has cache lines of its own, so that a change costs only those who read this one.
#[repr(align(128))]
pub struct Budget {
    used: AtomicUsize,
    limit: AtomicUsize,
    /// Users are charged for whole units only, so that everyday traffic leaves `used` alone.
    unit_bits: u32,
}

/// What one user has been charged, in units.
#[derive(Default)]
pub struct Charge(u32);

impl Budget {
    /// `unit` is a power of two.
    pub fn new(limit: usize, unit: usize) -> Self {
        Self { used: AtomicUsize::new(0), limit: limit.into(), unit_bits: unit.ilog2() }
    }

    /// Notes that this user now holds `bytes`. A user sets 0 before it goes.
    #[inline]
    pub fn set(&self, charge: &mut Charge, bytes: usize) {
        let units = bytes >> self.unit_bits;
        let change = units.wrapping_sub(charge.0 as usize);
        if change != 0 {
            self.used.fetch_add(change << self.unit_bits, Relaxed);
            charge.0 = units as u32;
        }
    }

    /// For memory that has no one user, so that whoever has it last gives it back.
    #[inline]
    pub fn add(&self, bytes: isize) {
        if bytes != 0 {
            self.used.fetch_add(bytes as usize, Relaxed);
        }
    }

    #[inline]
    pub fn used(&self) -> usize {
        // One thread may give back what another has yet to add.
        (self.used.load(Relaxed) as isize).max(0) as usize
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.used() > self.limit()
    }
}
