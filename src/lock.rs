//! The core's locks, with their order checked in debug builds.
//!
//! Each lock has a rank, and a thread may take only a lock of a higher rank than all that it holds.
//! So no two threads can wait for each other. A release build has parking_lot's locks and no more.

use std::ops::{Deref, DerefMut};

/// In the order of taking. The store's locks come after all of them, except for
/// `Store::hold_commit`, which comes just before `GROUP`.
pub mod rank {
    /// Whatever goes through sessions or groups one by one.
    pub const SUPERVISOR: u8 = 0;
    pub const SESSION: u8 = 1;
    /// Reading it twice is refused too, since a waiting writer would block the second read.
    pub const TRIE: u8 = 2;
    pub const INTERNAL_ROUTES: u8 = 3;
    /// Never held with the one above, which only a writer of the trie takes.
    pub const RETAINED_ORDER: u8 = 3;
    pub const GROUP: u8 = 4;
    pub const OUTBOX: u8 = 5;
    pub const RETAINED: u8 = 6;
    pub const EXCHANGES: u8 = 7;
    pub const MEMOS: u8 = 7;
    pub const ACCOUNT: u8 = 8;
}

#[derive(Default)]
pub struct Mutex<T, const RANK: u8>(parking_lot::Mutex<T>);

#[derive(Default)]
pub struct RwLock<T, const RANK: u8>(parking_lot::RwLock<T>);

pub type MutexGuard<'a, T, const RANK: u8> = Guard<parking_lot::MutexGuard<'a, T>, RANK>;
pub type ReadGuard<'a, T, const RANK: u8> = Guard<parking_lot::RwLockReadGuard<'a, T>, RANK>;
pub type WriteGuard<'a, T, const RANK: u8> = Guard<parking_lot::RwLockWriteGuard<'a, T>, RANK>;

impl<T, const RANK: u8> Mutex<T, RANK> {
    pub fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T, RANK> {
        Guard { _held: Held::new(), inner: self.0.lock() }
    }
}

impl<T, const RANK: u8> RwLock<T, RANK> {
    pub fn new(value: T) -> Self {
        Self(parking_lot::RwLock::new(value))
    }

    #[inline(always)]
    pub fn read(&self) -> ReadGuard<'_, T, RANK> {
        Guard { _held: Held::new(), inner: self.0.read() }
    }

    #[inline(always)]
    pub fn write(&self) -> WriteGuard<'_, T, RANK> {
        Guard { _held: Held::new(), inner: self.0.write() }
    }
}

pub struct Guard<G, const RANK: u8> {
    inner: G,
    _held: Held<RANK>,
}

impl<G: Deref, const RANK: u8> Deref for Guard<G, RANK> {
    type Target = G::Target;

    #[inline(always)]
    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut, const RANK: u8> DerefMut for Guard<G, RANK> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

#[cfg(debug_assertions)]
thread_local! {
    /// One bit for each rank that this thread holds.
    static HELD: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

/// Made before its lock is taken, so that a wrong order panics even where it would deadlock.
struct Held<const RANK: u8>;

impl<const RANK: u8> Held<RANK> {
    #[inline(always)]
    fn new() -> Self {
        #[cfg(debug_assertions)]
        {
            let held = HELD.get();
            assert!(held >> RANK == 0, "lock rank {RANK} is taken under rank {}", held.ilog2());
            HELD.set(held | 1 << RANK);
        }
        Self
    }
}

#[cfg(debug_assertions)]
impl<const RANK: u8> Drop for Held<RANK> {
    fn drop(&mut self) {
        HELD.set(HELD.get() & !(1 << RANK));
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::rank::{GROUP, OUTBOX, TRIE};
    use super::*;

    #[test]
    fn locks_are_taken_by_rising_rank_and_released_in_any_order() {
        let (group, outbox) = (Mutex::<_, GROUP>::new(()), Mutex::<_, OUTBOX>::new(()));
        let (first, second) = (group.lock(), outbox.lock());
        drop(first);
        drop(second);
        drop(group.lock());
    }

    #[test]
    #[should_panic(expected = "is taken under")]
    fn a_lower_rank_cannot_be_taken_under_a_higher() {
        let (group, outbox) = (Mutex::<_, GROUP>::new(()), Mutex::<_, OUTBOX>::new(()));
        let _both = (outbox.lock(), group.lock());
    }

    #[test]
    #[should_panic(expected = "is taken under")]
    fn one_rank_cannot_be_held_twice() {
        let trie = RwLock::<_, TRIE>::new(());
        let _both = (trie.read(), trie.read());
    }
}
