//! A queue for each priority that a group has seen.

use std::cmp::Reverse;
use std::convert::identity;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Time;
use crate::config::Overflow;
use crate::context::Context;
use crate::group::Priority;
use crate::queue::marks::{SideQueue, Started};
use crate::queue::{self, Consumers, Entry, Limit, Queue};
use crate::store::{Pressure, QueueId, Recovered};

const FULL_STORE_PAUSE: Duration = Duration::from_millis(250);

/// The *main* lane has the default priority, and is usually the only one. It stands for the whole
/// backlog: publishers ask it for room, and its marks name the group's other queues.
pub(super) struct PriorityLanes {
    context: Arc<Context>,
    /// Highest first.
    lanes: Vec<(Priority, Queue)>,
    main: usize,
    limit: Limit,
}

impl PriorityLanes {
    pub fn new(context: Arc<Context>, limit: Limit) -> Self {
        let lanes = vec![(Priority::DEFAULT, Queue::new(context.clone(), limit))];
        Self { context, lanes, main: 0, limit }
    }

    #[inline]
    pub fn main(&self) -> &Queue {
        &self.lanes[self.main].1
    }

    #[inline]
    pub fn main_mut(&mut self) -> &mut Queue {
        &mut self.lanes[self.main].1
    }

    /// Highest priority first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.lanes.iter().map(|(_, queue)| queue)
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Queue> {
        self.lanes.iter_mut().map(|(_, queue)| queue)
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.iter().map(|queue| queue.len()).sum()
    }

    /// Of the jobs in the lanes.
    pub fn bytes(&self) -> u64 {
        self.iter().map(Queue::own_bytes).sum()
    }

    pub fn set_limit(&mut self, limit: Limit) {
        self.limit = limit;
        self.iter_mut().for_each(|queue| queue.set_limit(limit));
    }

    /// It is made when it is first needed, and lasts as long as the group.
    pub fn lane(&mut self, priority: Priority) -> &mut Queue {
        let index = self.find(priority).unwrap_or_else(|index| {
            let mut queue = Queue::new(self.context.clone(), self.limit);
            follow_durability((priority, &mut queue), self.main());
            self.insert(index, priority, queue)
        });
        &mut self.lanes[index].1
    }

    fn find(&self, priority: Priority) -> Result<usize, usize> {
        self.lanes.binary_search_by_key(&Reverse(priority), |(priority, _)| Reverse(*priority))
    }

    fn insert(&mut self, index: usize, priority: Priority, queue: Queue) -> usize {
        self.lanes.insert(index, (priority, queue));
        self.main += usize::from(priority > Priority::DEFAULT);
        index
    }

    /// Takes back an entry that was popped, or was due. One that its lane may yet read back by its
    /// seq has to return to the lane that stored it.
    pub fn push_front(&mut self, entry: Entry) {
        let has_stored_it = |queue: &Queue| queue.admission().store_id() == Some(entry.place.queue);
        let index = self.iter().position(has_stored_it).filter(|_| entry.options.attempt == 0);
        let index = index.or_else(|| self.find(Priority::of(entry.content())).ok());
        self.lanes[index.unwrap_or(self.main)].1.push_front(entry);
    }

    /// Whether `count` jobs that have been dealt before are next. Many more may wait in lower
    /// lanes, so that these do not keep the retries of higher ones waiting.
    pub fn has_returned(&self, count: usize) -> bool {
        let next = self.iter().find(|queue| !queue.is_empty());
        next.is_some_and(|queue| queue.has_returned(count))
            || self.iter().any(|queue| queue.has_returned(64 * count))
    }

    /// For a group that has changed to `hash`, which deals only from the main lane: moves what the
    /// others have in memory to the back of that.
    #[inline]
    pub fn merge(&mut self, now: Time) {
        let main = self.main;
        for index in (0..self.lanes.len()).filter(|&index| index != main) {
            while let Some(job) = self.lanes[index].1.pop() {
                self.main_mut().push_copy(&job, job.options.clone(), now);
                queue::release(&self.context.store, [&job]);
            }
        }
    }

    /// Tells each lane what else counts against the limit: `elsewhere`, and the other lanes. When
    /// the oldest are dropped that is only the higher lanes, so that the lowest lose first.
    #[inline]
    pub fn count_lent_bytes(&mut self, elsewhere: u64) {
        if let [(_, only)] = &mut self.lanes[..] {
            return only.set_lent_bytes(elsewhere as usize);
        }
        let (all, drops, mut higher) =
            (self.bytes(), self.limit.overflow == Overflow::DropOldest, 0);
        for queue in self.iter_mut() {
            let others = if drops { higher } else { all - queue.own_bytes() };
            queue.set_lent_bytes((elsewhere + others) as usize);
            higher += queue.own_bytes();
        }
    }

    /// See [`Queue::end_change`].
    #[inline]
    pub fn end_change(&mut self, consumers: Consumers, mut is_blocked: bool, now: Time) -> Time {
        let (mut due, main) = (Time::NEVER, self.main);
        for (_, (_, queue)) in self.lanes.iter_mut().enumerate().filter(|it| it.0 != main) {
            queue.set_consumers(consumers);
            due = due.min(queue.end_change(now));
            // Publishers ask the store for room only if the main lane would write.
            if !queue.admission().is_durable() && queue.admission().is_spilling() {
                is_blocked |= self.context.store.pressure() != Pressure::Fine;
                due = due.min(if is_blocked { now + FULL_STORE_PAUSE } else { Time::NEVER });
            }
        }
        let main = self.main_mut();
        main.set_consumers(consumers);
        main.set_blocked(is_blocked);
        due.min(main.end_change(now))
    }

    /// Returns the id of the main lane.
    pub fn set_durable(&mut self, is_durable: bool) -> QueueId {
        let has_changed = self.main().admission().is_durable() != is_durable;
        let id = self.main_mut().set_durable(is_durable);
        let (higher, rest) = self.lanes.split_at_mut(self.main);
        if let Some(((_, main), lower)) = rest.split_first_mut().filter(|_| has_changed) {
            for (priority, queue) in higher.iter_mut().chain(lower) {
                follow_durability((*priority, queue), main);
            }
        }
        id
    }

    /// Takes the main lane `id` and those that it names out of `recovered`. See [`Queue::recover`].
    pub fn recover(&mut self, id: QueueId, recovered: &mut Recovered) -> io::Result<Started> {
        let mut started = Started::new();
        for (id, level) in SideQueue::Priority.find(id, recovered) {
            let Some(priority) = Priority::new(level as usize) else { continue };
            let Err(index) = self.find(priority) else { continue };
            let mut queue = Queue::new(self.context.clone(), self.limit);
            started.extend(queue.recover(id, recovered, identity)?);
            self.insert(index, priority, queue);
        }
        started.extend(self.main_mut().recover(id, recovered, identity)?);
        Ok(started)
    }
}

fn follow_durability((priority, queue): (Priority, &mut Queue), main: &Queue) {
    let id = queue.set_durable(main.admission().is_durable());
    main.stored().name_side_queue((SideQueue::Priority, id), priority.level() as u128);
}
