//! Giving free memory back to the system.
//!
//! The allocator does that only in the course of allocating, and each thread only for its own
//! pages. So a broker that falls quiet would stay at its peak, unless each thread asks.

use std::time::Duration;

/// About as often as the allocator does it by itself under load.
pub const RELEASE_INTERVAL: Duration = Duration::from_secs(5);

/// The empty pages that this thread keeps in reserve go too.
pub fn release_free_memory() {
    mimalloc::collect(true);
}
