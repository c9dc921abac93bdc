//! What the queues of one owner hold together. An owner is a number that the caller chooses.

use ahash::AHashMap;

/// The owner of a queue that has none.
pub const NO_OWNER: u64 = 0;

/// Only owners who hold anything have a row.
#[derive(Default)]
pub struct Owners(AHashMap<u64, u64>);

impl Owners {
    pub fn bytes(&self, owner: u64) -> u64 {
        self.0.get(&owner).copied().unwrap_or(0)
    }

    /// Takes a queue's owner and size, before and after a change. The sums wrap, since a damaged
    /// log can state any size.
    pub fn replace(&mut self, before: (u64, u64), after: (u64, u64)) {
        if before.0 == after.0 {
            self.add(after.0, after.1.wrapping_sub(before.1));
        } else {
            self.add(before.0, before.1.wrapping_neg());
            self.add(after.0, after.1);
        }
    }

    fn add(&mut self, owner: u64, bytes: u64) {
        if owner != NO_OWNER && bytes != 0 {
            let sum = self.0.entry(owner).or_default();
            *sum = sum.wrapping_add(bytes);
            if *sum == 0 {
                self.0.remove(&owner);
            }
        }
    }

    pub fn trim(&mut self) {
        let room = 2 * self.0.len();
        self.0.shrink_to(room);
    }
}
