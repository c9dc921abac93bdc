//! Giving free memory back to the system.
//!
//! The allocator does that only in the course of allocating, and each thread only for its own
//! pages. So a broker that falls quiet would stay at its peak, unless each thread asks.

use std::time::Duration;

/// The longest that a thread sleeps before it asks.
pub const RELEASE_INTERVAL: Duration = Duration::from_secs(1);

/// Memory that was freed only a moment ago is kept, since a busy broker needs it again.
pub fn release_free_memory() {
    mimalloc::collect(false);
}
