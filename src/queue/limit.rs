//! `max_backlog`: what counts against it, and what follows once a queue is over it.

use crate::config::Overflow;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max_bytes: u64,
    pub overflow: Overflow,
}

impl Limit {
    pub const NONE: Self = Self { max_bytes: u64::MAX, overflow: Overflow::Refuse };
}

/// A queue's limit, and the two ways in which its owner may tighten that. `own_bytes` is always the
/// size of what is in the queue itself.
///
/// It has no padding, since every session has a queue.
#[repr(Rust, packed(2))]
pub(super) struct Limiter {
    max_bytes: u64,
    /// The size of entries that the owner has popped and keeps waiting elsewhere.
    lent_bytes: usize,
    overflow: Overflow,
    /// Publishers find the queue full, whatever it holds.
    is_blocked: bool,
}

impl Limiter {
    pub fn new(Limit { max_bytes, overflow }: Limit) -> Self {
        Self { max_bytes, lent_bytes: 0, overflow, is_blocked: false }
    }

    pub fn set_limit(&mut self, limit: Limit) {
        (self.max_bytes, self.overflow) = (limit.max_bytes, limit.overflow);
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_blocked(&mut self, is_blocked: bool) -> bool {
        std::mem::replace(&mut self.is_blocked, is_blocked) != is_blocked
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_lent_bytes(&mut self, bytes: usize) -> bool {
        let is_change = self.lent_bytes != bytes;
        self.lent_bytes = bytes;
        is_change
    }

    #[inline]
    pub fn counted_bytes(&self, own_bytes: u64) -> u64 {
        own_bytes + self.lent_bytes as u64
    }

    #[inline]
    pub fn excess_bytes(&self, own_bytes: u64) -> u64 {
        self.counted_bytes(own_bytes).saturating_sub(self.max_bytes)
    }

    #[inline]
    fn calls_for(&self, overflow: Overflow, own_bytes: u64) -> bool {
        self.overflow == overflow && self.excess_bytes(own_bytes) > 0
    }

    #[inline]
    pub fn must_refuse(&self, own_bytes: u64) -> bool {
        self.is_blocked || self.calls_for(Overflow::Refuse, own_bytes)
    }

    #[inline]
    pub fn must_drop_oldest(&self, own_bytes: u64) -> bool {
        self.calls_for(Overflow::DropOldest, own_bytes)
    }

    #[inline]
    pub fn must_close(&self, own_bytes: u64) -> bool {
        self.calls_for(Overflow::EndSession, own_bytes)
    }
}
