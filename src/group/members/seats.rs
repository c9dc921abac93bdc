//! Which member a key belongs to: a consistent hash over numbered seats.
//!
//! Keys are spread evenly. A member that sits down takes only its share of them, and one that
//! gets up hands on only its own. Jump hashing (Lamping and Veach) picks among all seats; the
//! keys of a vacant seat are hashed again over the seats that were taken when it fell vacant.

#[derive(Default)]
pub(super) struct Seats {
    seats: Vec<Seat>,
    /// Vacant seats, the latest last. They are filled in reverse, which undoes each move exactly.
    vacant: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Seat {
    Taken { member: usize },
    Vacant { taken_after: usize },
}

impl Seats {
    fn taken(&self) -> usize {
        self.seats.len() - self.vacant.len()
    }

    /// Returns the member's seat.
    pub fn sit(&mut self, member: usize) -> usize {
        let seat = self.vacant.pop().unwrap_or(self.seats.len());
        self.seats.resize(self.seats.len().max(seat + 1), Seat::Taken { member });
        self.seats[seat] = Seat::Taken { member };
        seat
    }

    pub fn vacate(&mut self, seat: usize) {
        self.vacant.push(seat);
        self.seats[seat] = Seat::Vacant { taken_after: self.taken() };
        if self.taken() == 0 {
            *self = Self::default();
        }
    }

    #[inline]
    pub fn owner(&self, key: u64) -> Option<usize> {
        let mut seat = jump(key, self.seats.len());
        loop {
            let choices = match *self.seats.get(seat)? {
                Seat::Taken { member } => return Some(member),
                Seat::Vacant { taken_after } => taken_after,
            };
            let again = xxhash_rust::xxh3::xxh3_64_with_seed(&key.to_le_bytes(), seat as u64);
            seat = (again % choices as u64) as usize;
            // A seat that was vacant by then stands for the one whose number fell out of range.
            while let Seat::Vacant { taken_after } = self.seats[seat]
                && taken_after >= choices
            {
                seat = taken_after;
            }
        }
    }
}

/// The last of the seats below `count` that the key would have moved to as seats were added.
#[inline]
fn jump(key: u64, count: usize) -> usize {
    let (mut random, mut seat) = (fastrand::Rng::with_seed(key), 0);
    loop {
        let next = ((seat as u64 + 1) << 32) / (u64::from(random.u32(..)) + 1);
        if next >= count as u64 {
            return seat;
        }
        seat = next as usize;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_stay_even_and_move_only_to_or_from_the_member_that_changed() {
        let mut random = fastrand::Rng::with_seed(3);
        let keys: Vec<u64> = (0..4000).map(|_| random.u64(..)).collect();
        let (mut seats, mut seated) = (Seats::default(), Vec::new());
        let mut before = vec![None; keys.len()];
        for newcomer in 0..150 {
            let changed = if seated.len() > random.usize(..20) {
                let (member, seat) = seated.swap_remove(random.usize(..seated.len()));
                seats.vacate(seat);
                member
            } else {
                seated.push((newcomer, seats.sit(newcomer)));
                newcomer
            };
            let after: Vec<_> = keys.iter().map(|&key| seats.owner(key)).collect();
            for (&old, &new) in before.iter().zip(&after) {
                assert!(old == new || old == Some(changed) || new == Some(changed));
            }
            for &(member, _) in &seated {
                let owned = after.iter().filter(|&&owner| owner == Some(member)).count();
                assert!((3000..5000).contains(&(owned * seated.len())), "{owned} keys");
            }
            before = after;
        }
    }
}
