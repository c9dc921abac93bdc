//! Jobs that wait for the time of their next attempt.

use std::collections::BTreeMap;
use std::convert::identity;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Time;
use crate::config::GroupSettings;
use crate::context::Context;
use crate::queue::marks::{SideQueue, Started};
use crate::queue::{Consumers, DeliveryOptions, Entry, Page, Queue, Read};
use crate::store::{QueueId, Recovered};

/// Once there are this many queues, jobs whose waits are within an eighth of each other share one.
const MAX_EXACT_QUEUES: usize = 64;

/// How long a job waits before this attempt. The first retry is immediate.
///
/// Jitter adds up to a quarter, in only four steps, since each length of wait takes a queue.
pub fn backoff(attempt: u16, settings: &GroupSettings) -> Duration {
    let (shortest, longest) = (settings.retry_delay, settings.max_retry_delay);
    let Some(doublings) = attempt.checked_sub(3) else { return Duration::ZERO };
    let base = shortest.saturating_mul(1 << doublings.min(31)).min(longest * 4 / 5);
    (base + base * fastrand::u32(..4) / 12).clamp(shortest, longest)
}

/// Jobs that wait equally long become due in the order in which they came. So there is one plain
/// queue for each length of wait, and only its front has to be in memory, however many jobs wait.
///
/// The backlog's queue has a stored mark for each of these, which is how a restart finds them.
pub(super) struct DelayedJobs {
    context: Arc<Context>,
    by_delay: BTreeMap<Duration, Queue>,
}

impl DelayedJobs {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, by_delay: BTreeMap::new() }
    }

    /// If not, there are no delayed jobs and nothing needs doing for them.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        !self.by_delay.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.by_delay.values().map(|queue| queue.len()).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.by_delay.values().map(Queue::bytes).sum()
    }

    /// Adds a copy of `job` that is due after `delay`, and returns that.
    pub fn add(&mut self, job: &Entry, delay: Duration, backlog: &Queue, now: Time) -> Entry {
        // As it is stored, or a restart would find two queues for one length.
        let delay = Duration::from_micros(delay.as_micros() as u64);
        let is_exact = self.by_delay.len() < MAX_EXACT_QUEUES || self.by_delay.contains_key(&delay);
        let length = if is_exact { delay } else { rounded_down(delay) };
        let queue = self.by_delay.entry(length).or_insert_with(|| {
            let mut queue = Queue::with_small_head(self.context.clone());
            follow_durability(&mut queue, length, backlog);
            queue
        });
        let options = DeliveryOptions::of_delayed(job.content().envelope().qos, job, now + delay);
        queue.push_copy(job, options, now)
    }

    /// Of the jobs that are in memory.
    pub fn next_due(&self) -> Time {
        self.by_delay.values().map(first_due).min().unwrap_or(Time::NEVER)
    }

    /// The job that is due first, if that is by `time`. It keeps its place in the store.
    pub fn pop_due(&mut self, time: Time) -> Option<Entry> {
        let queue = self.by_delay.values_mut().min_by_key(|queue| first_due(queue))?;
        let mut job = (first_due(queue) <= time).then(|| queue.pop())??;
        job.options.clear_due();
        Some(job)
    }

    /// Returns whether the job was here. The caller releases it.
    pub fn remove(&mut self, job: &Entry) -> bool {
        self.by_delay.values_mut().any(|queue| queue.remove(job))
    }

    /// Returns how many there were.
    pub fn purge(&mut self) -> u64 {
        self.by_delay.values_mut().map(Queue::purge).sum()
    }

    /// Deletes the queues. No job that came from them may be waiting or in flight any more.
    pub fn destroy(&mut self, backlog: &Queue) {
        for mut queue in std::mem::take(&mut self.by_delay).into_values() {
            let id = queue.admission().store_id();
            queue.destroy();
            id.inspect(|&id| backlog.stored().clear_mark(SideQueue::Delay.key(id)));
        }
    }

    pub fn follow_durability(&mut self, backlog: &Queue) {
        for (&delay, queue) in &mut self.by_delay {
            follow_durability(queue, delay, backlog);
        }
    }

    pub fn plan_reads(&mut self, now: Time) -> impl Iterator<Item = Read> {
        self.by_delay.values_mut().filter_map(move |queue| queue.plan_read(now))
    }

    pub fn absorb(&mut self, page: Page, now: Time) {
        if let Some(queue) = self.by_delay.values_mut().find(|queue| page.is_of(queue)) {
            queue.absorb(page, now);
        }
    }

    /// See [`Queue::end_change`].
    pub fn end_change(&mut self, now: Time) -> Time {
        let end_change = |queue: &mut Queue| {
            queue.set_consumers(Consumers::Online);
            queue.end_change(now)
        };
        self.by_delay.values_mut().map(end_change).min().unwrap_or(Time::NEVER)
    }

    /// Takes the queues that the backlog `owner` names out of `recovered`. Returns their jobs that
    /// had been dealt again.
    pub fn recover(&mut self, owner: QueueId, recovered: &mut Recovered) -> io::Result<Started> {
        let mut started = Started::new();
        for (id, micros) in SideQueue::Delay.find(owner, recovered) {
            let mut queue = Queue::with_small_head(self.context.clone());
            started.extend(queue.recover(id, recovered, identity)?);
            self.by_delay.insert(Duration::from_micros(micros as u64), queue);
        }
        started.iter_mut().for_each(|(job, _)| job.options.clear_due());
        Ok(started)
    }

    /// Shortest wait first.
    pub fn queues(&mut self) -> impl Iterator<Item = &mut Queue> {
        self.by_delay.values_mut()
    }

    /// Shows `visit` every job, until it returns false. Blocks while it reads the disk.
    pub fn visit(&mut self, mut visit: impl FnMut(&Entry) -> bool) -> io::Result<()> {
        for mut jobs in self.queues().map(|queue| queue.snapshot(0, usize::MAX)) {
            while let Some(page) = jobs.next_page()? {
                if !page.iter().all(&mut visit) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn check_invariants(&self) {
        self.by_delay.values().for_each(Queue::check_invariants);
    }
}

/// To four significant bits, and to a step of at least 64 ms.
fn rounded_down(delay: Duration) -> Duration {
    let millis = delay.as_millis() as u64;
    let step_bits = millis.max(1).ilog2().saturating_sub(3).max(6);
    Duration::from_millis(millis >> step_bits << step_bits)
}

fn first_due(queue: &Queue) -> Time {
    queue.peek().map_or(Time::NEVER, |job| job.options.due().unwrap_or(Time::ZERO))
}

fn follow_durability(queue: &mut Queue, delay: Duration, backlog: &Queue) {
    let id = queue.set_durable(backlog.admission().is_durable());
    backlog.stored().name_side_queue((SideQueue::Delay, id), delay.as_micros());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_attempts_span_about_an_hour_and_no_wait_leaves_its_bounds() {
        let settings = GroupSettings::default();
        fastrand::seed(1);
        for _ in 0..100 {
            let waits = Vec::from_iter((2..=20).map(|attempt| backoff(attempt, &settings)));
            assert_eq!(waits[0], Duration::ZERO);
            assert!((1000..=1250).contains(&waits[1].as_millis()));
            assert!((8000..=10_000).contains(&waits[4].as_millis()));
            assert!(waits.iter().all(|wait| *wait <= settings.max_retry_delay));
            assert!((44..=56).contains(&(waits.iter().sum::<Duration>().as_secs() / 60)));
        }
        assert!(backoff(u16::MAX, &settings) >= Duration::from_secs(240));
    }
}
