//! Threads that stop at random points inside the broker.
//!
//! Left alone, a racer mostly finishes before the next one is scheduled. The broker allocates or
//! frees in nearly every step, with and without its locks, so the allocator is where they stop.

use std::alloc::System;
use std::cell::Cell;
use std::sync::Once;
use std::thread;
use std::time::Duration;

use tracking_allocator::{AllocationGroupId, AllocationRegistry, AllocationTracker, Allocator};

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::system();

thread_local! {
    /// This thread pauses once in so many chances. 0 is never.
    static RARITY: Cell<u32> = const { Cell::new(0) };
}

/// From now on this thread pauses: often or seldom, by the seed.
pub fn begin(seed: u64) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        AllocationRegistry::set_global_tracker(Pauses).unwrap();
        AllocationRegistry::enable_tracking();
    });
    fastrand::seed(seed);
    RARITY.set(8 << fastrand::u8(..6));
}

pub fn pause() {
    thread::sleep(Duration::from_micros(fastrand::u64(..1 << fastrand::u8(4..11))));
}

fn maybe_pause() {
    if RARITY.get() > 0 && fastrand::u32(..RARITY.get()) == 0 {
        pause();
    }
}

struct Pauses;

impl AllocationTracker for Pauses {
    fn allocated(&self, _: usize, _: usize, _: usize, _: AllocationGroupId) {
        maybe_pause();
    }

    fn deallocated(
        &self,
        _: usize,
        _: usize,
        _: usize,
        _: AllocationGroupId,
        _: AllocationGroupId,
    ) {
        maybe_pause();
    }
}
