//! Tells tasks when their work is synced.

use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use ahash::AHashMap;
use parking_lot::Mutex;

/// Stands for everything that was journalled before it was taken. The default is always synced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(super) u64);

/// The newest ticket that is synced, and the tasks that wait for later ones. Tasks are woken after
/// the lock is released.
#[derive(Default)]
pub struct Tickets {
    synced: AtomicU64,
    /// Keyed by what `Waker::will_wake` compares, so that polling again adds nothing.
    waiters: Mutex<AHashMap<(Ticket, usize, usize), Waker>>,
}

impl Tickets {
    pub fn is_synced(&self, ticket: Ticket) -> bool {
        ticket.0 <= self.synced.load(Ordering::Acquire)
    }

    pub fn poll_synced(&self, ticket: Ticket, waker: &Waker) -> bool {
        if self.is_synced(ticket) {
            return true;
        }
        let mut waiters = self.waiters.lock();
        // `advance` may have been through the waiters since the first look.
        if self.is_synced(ticket) {
            return true;
        }
        let key = (ticket, waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr());
        waiters.entry(key).or_insert_with(|| waker.clone());
        false
    }

    pub fn advance(&self, synced: Ticket) {
        self.synced.fetch_max(synced.0, Ordering::Release);
        let due: Vec<_> = self.waiters.lock().extract_if(|key, _| key.0 <= synced).collect();
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::task::Wake;

    use super::*;

    #[derive(Default)]
    struct Counter(AtomicU64);

    impl Wake for Counter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn a_task_that_polls_repeatedly_is_woken_once_when_its_ticket_is_synced() {
        let (tickets, wakes) = (Tickets::default(), Arc::new(Counter::default()));
        let waker = Waker::from(Arc::clone(&wakes));
        assert!((0..100).all(|_| !tickets.poll_synced(Ticket(2), &waker)));
        tickets.advance(Ticket(1));
        assert_eq!(wakes.0.load(Ordering::Relaxed), 0);
        tickets.advance(Ticket(2));
        assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
        assert!(tickets.poll_synced(Ticket(2), &waker));
    }
}
