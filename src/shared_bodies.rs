//! Bodies that are stored once for deliveries that begin at different times.
//!
//! Entries share a body in the log only if they are appended together. A retained message goes to
//! each persistent session when that subscribes, so a large one is stored here, and each session's
//! entry only refers to it.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::collections::Map;
use crate::message::Content;
use crate::store::{Placement, QueueId, RangeSet, Store};

pub const SHARED_QUEUE: QueueId = QueueId(14);

/// The shared bodies that some delivery holds. Only the journal is locked under its lock.
pub struct SharedBodies {
    store: Arc<Store>,
    in_use: Mutex<Map<Origin, Weak<SharedBody>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    /// The retained message with this seq.
    Retained(u64),
    /// It was found under this seq at start-up.
    Recovered(u64),
}

/// An entry of [`SHARED_QUEUE`]. It is released when this is dropped, so whoever holds it releases
/// its own entry first. A broker that stops drops its sessions only after its last commit.
pub struct SharedBody {
    bodies: Arc<SharedBodies>,
    origin: Origin,
    seq: u64,
    size: usize,
}

impl SharedBodies {
    pub fn new(store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self { store, in_use: Mutex::default() })
    }

    /// The body of the retained message with this seq. It is stored with `note`, unless it is in use.
    pub fn of_retained(
        self: &Arc<Self>,
        seq: u64,
        content: Content<'_>,
        note: &[u8],
    ) -> Arc<SharedBody> {
        self.find_or_add(Origin::Retained(seq), || {
            let mut placement = [Placement { queue: SHARED_QUEUE, note, seq: 0 }];
            content.with_stored(|body| self.store.journal().append(&mut placement, body));
            (placement[0].seq, content.size())
        })
    }

    /// Recovery holds these until it has ended, which releases those that no delivery has claimed.
    pub fn recover(self: &Arc<Self>, live: &RangeSet) -> Vec<Arc<SharedBody>> {
        live.ranges().flatten().map(|seq| self.claim(seq)).collect()
    }

    /// For a recovered delivery that refers to this seq.
    pub fn claim(self: &Arc<Self>, seq: u64) -> Arc<SharedBody> {
        self.find_or_add(Origin::Recovered(seq), || (seq, 0))
    }

    fn find_or_add(
        self: &Arc<Self>,
        origin: Origin,
        add: impl FnOnce() -> (u64, usize),
    ) -> Arc<SharedBody> {
        let mut in_use = self.in_use.lock();
        in_use.get(&origin).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (seq, size) = add();
            let body = Arc::new(SharedBody { bodies: self.clone(), origin, seq, size });
            in_use.insert(origin, Arc::downgrade(&body));
            body
        })
    }
}

impl SharedBody {
    /// The size of a reference. No message is that short.
    pub const REFERENCE_SIZE: usize = 8;

    /// What an entry stores in place of the body.
    pub fn reference(&self) -> [u8; Self::REFERENCE_SIZE] {
        self.seq.to_be_bytes()
    }

    /// The seq that a stored body refers to, unless it is a message.
    #[inline]
    pub fn referred_to(body: &[u8]) -> Option<u64> {
        body.try_into().ok().map(u64::from_be_bytes)
    }
}

impl Drop for SharedBody {
    fn drop(&mut self) {
        let mut in_use = self.bodies.in_use.lock();
        // A delivery that came just now has put a new one in its place.
        if in_use.get(&self.origin).is_some_and(|body| body.strong_count() == 0) {
            in_use.remove(&self.origin);
        }
        if in_use.is_empty() {
            in_use.shrink_to_fit();
        }
        self.bodies.store.journal().release(SHARED_QUEUE, self.seq, self.size);
    }
}
