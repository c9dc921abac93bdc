//! A bounded queue in which addresses take turns.

use std::collections::VecDeque;

use super::source::Source;
use crate::collections::Map;

pub struct FairQueue<T> {
    lanes: Map<Source, VecDeque<T>>,
    /// Each key of `lanes`, once.
    turns: VecDeque<Source>,
    length: usize,
    capacity: usize,
}

impl<T> FairQueue<T> {
    pub fn new(capacity: usize) -> Self {
        Self { lanes: Map::default(), turns: VecDeque::new(), length: 0, capacity }
    }

    /// Whether there was room. A lane may hold only as much as is left free, and first items have
    /// an allowance of their own, so that a few addresses cannot shut out the rest.
    pub fn push(&mut self, source: Source, item: T) -> bool {
        let used = match self.lanes.get(&source).map_or(0, VecDeque::len) {
            0 => self.lanes.len(),
            waiting => waiting + self.length,
        };
        if used >= self.capacity {
            return false;
        }
        let lane = self.lanes.entry(source).or_insert_with(|| {
            self.turns.push_back(source);
            VecDeque::new()
        });
        lane.push_back(item);
        self.length += 1;
        true
    }

    /// The next address that has something waiting.
    pub fn next_turn(&mut self) -> Option<Source> {
        loop {
            let source = self.turns.pop_front()?;
            if self.lanes.get(&source).is_some_and(|lane| !lane.is_empty()) {
                self.turns.push_back(source);
                return Some(source);
            }
            self.lanes.remove(&source);
        }
    }

    pub fn pop(&mut self, source: Source) -> Option<T> {
        self.lanes.get_mut(&source)?.pop_front().inspect(|_| self.length -= 1)
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.lanes.into_values().flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use super::*;

    fn source(host: u8) -> Source {
        IpAddr::from([192, 0, 2, host]).into()
    }

    #[test]
    fn addresses_take_turns() {
        let mut queue = FairQueue::new(100);
        for (host, item) in [(1, 'a'), (1, 'b'), (1, 'c'), (2, 'x'), (2, 'y')] {
            assert!(queue.push(source(host), item));
        }
        let served = std::iter::from_fn(|| queue.next_turn().and_then(|turn| queue.pop(turn)));
        assert_eq!(served.collect::<String>(), "axbyc");
        assert!(queue.lanes.is_empty());
    }

    #[test]
    fn floods_leave_room_for_a_newcomer_and_the_queue_stays_bounded() {
        let mut queue = FairQueue::new(100);
        let mut flood = |host| (0..1000).filter(|_| queue.push(source(host), ())).count();
        assert_eq!(flood(0), 50);
        assert!((1..100).all(|host| flood(host) > 0));
        assert_eq!(flood(100), 0);
        assert!(queue.length <= 200);
    }
}
