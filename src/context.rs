//! What every queue, group and session shares.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption, Guard};

use crate::auth::Acl;
use crate::budget::Budget;
use crate::clock::{Clock, Time};
use crate::config::{Config, UserId};
use crate::crowd::Crowd;
use crate::events::DeadLetterEvents;
use crate::metrics::Metrics;
use crate::queue::STATE_QUEUE;
use crate::quota::{StoredExcess, Usage};
use crate::read_queue::ReadQueue;
use crate::scheduled::ScheduledBytes;
use crate::shared_bodies::SharedBodies;
use crate::store::{Pressure, QueueId, Shares, Store};
use crate::timer::TimerQueue;

/// What each subscriber may have buffered however short memory is.
pub const SCARCE_BUFFER: usize = 64 << 10;
/// Input is charged in whole units of this.
pub const INPUT_MEMORY_UNIT: usize = 16 << 10;

/// The configuration, the store, the timers, the metrics and the memory budgets of one broker. It
/// has no lock of its own, and may be used under any other.
pub struct Context {
    config: ArcSwap<Config>,
    /// The one in force, for groups to look up members that have left.
    pub acl: ArcSwapOption<Acl>,
    pub clock: Clock,
    pub crowd: Crowd,
    pub metrics: Metrics,
    pub dead_letter_events: DeadLetterEvents,
    pub store: Arc<Store>,
    pub timers: TimerQueue,
    pub reads: ReadQueue,
    pub(crate) shared_bodies: Arc<SharedBodies>,
    /// Packets partly received, and publishes being held.
    pub input_memory: Budget,
    /// Bytes to write, messages in flight, and waiting QoS 0 messages.
    pub output_memory: Arc<Budget>,
    pub backlog_memory: Budget,
    /// How many `divvy-id`s all groups remember.
    pub recent_ids: Budget,
    pub usage: Usage,
    pub scheduled_bytes: ScheduledBytes,
    /// Whether some user has a `max_stored_size`.
    has_stored_quotas: AtomicBool,
    /// What `has_room_to_spare` has let in since there last was room for it.
    spared_bytes: AtomicU64,
}

impl Context {
    pub fn new(config: Config, store: Arc<Store>, clock: Clock) -> Arc<Self> {
        let context = Self {
            config: ArcSwap::from_pointee(config.clone()),
            acl: ArcSwapOption::empty(),
            clock,
            crowd: Crowd::default(),
            metrics: Metrics::default(),
            dead_letter_events: DeadLetterEvents::default(),
            shared_bodies: SharedBodies::new(store.clone()),
            store,
            timers: TimerQueue::default(),
            reads: ReadQueue::default(),
            input_memory: Budget::new(0, INPUT_MEMORY_UNIT),
            output_memory: Budget::new(0, 32 << 10).into(),
            backlog_memory: Budget::new(0, 1 << 10),
            recent_ids: Budget::new(0, 256),
            usage: Usage::default(),
            scheduled_bytes: ScheduledBytes::default(),
            has_stored_quotas: AtomicBool::new(false),
            spared_bytes: AtomicU64::new(0),
        };
        context.set_config(config);
        Arc::new(context)
    }

    #[inline]
    pub fn config(&self) -> Guard<Arc<Config>> {
        self.config.load()
    }

    pub fn set_config(&self, config: Config) {
        // In halves, so that subscribers that do not read cannot use up the room for publishers.
        self.input_memory.set_limit(config.limits.max_buffer_memory / 2);
        self.output_memory.set_limit(config.limits.max_buffer_memory / 2);
        self.backlog_memory.set_limit(config.limits.backlog_memory);
        // An id takes about 25 to 50 bytes.
        self.recent_ids.set_limit(config.limits.backlog_memory / 16);
        self.has_stored_quotas.store(config.limits.quotas.limits_any_stored_size(), Relaxed);
        self.config.store(Arc::new(config));
    }

    /// Whether a session, a subscription or a will of this size may be stored. Their records have
    /// a share of the store. Beyond it a few are still taken, since a new consumer may be what
    /// empties the store, but never the whole reserve.
    pub fn has_room_to_spare(&self, bytes: usize) -> bool {
        const RECORD_OVERHEAD: u64 = 128;
        let (store, bytes) = (&self.store, bytes as u64 + RECORD_OVERHEAD);
        let is_full = store.pressure() == Pressure::Full;
        let is_within =
            |shares: Shares| shares.admit_records(store.queue_bytes(STATE_QUEUE) + bytes);
        if !is_full && store.shortage(bytes).is_none_or(is_within) {
            self.spared_bytes.store(0, Relaxed);
            return true;
        }
        // Half is left for when the store is full.
        let spare = (store.stats().disk_bytes / 32).clamp(4 << 10, 4 << 20) >> u8::from(!is_full);
        let add = |used| Some(used + bytes).filter(|&used| used <= spare);
        self.spared_bytes.try_update(Relaxed, Relaxed, add).is_ok()
    }

    /// How long to put off writing a message that its consumers are likely to complete first.
    #[inline]
    pub fn deferral(&self, now: Time) -> Duration {
        Duration::from_millis(10).max(8 * self.crowd.round(now))
    }

    /// What a user's queues and scheduled messages take on disk.
    pub fn stored_bytes(&self, user: UserId) -> u64 {
        self.store.owned_bytes(user.0) + self.scheduled_bytes.of(user)
    }

    /// Why `queue` may not grow by `bytes`, as far as its user goes.
    #[inline]
    pub fn stored_excess(
        &self,
        (queue, bytes): (QueueId, u64),
        shortage: Option<&Shares>,
        was_scheduled: bool,
    ) -> Option<StoredExcess> {
        (shortage.is_some() || self.has_stored_quotas.load(Relaxed))
            .then(|| StoredExcess::of((queue, bytes), shortage, was_scheduled, self))?
    }

    /// One subscriber's limit: `usual`, but no more than is free, so the largest users stop first.
    #[inline]
    pub fn buffer_limit(&self, usual: usize) -> usize {
        self.within(self.output_memory.limit(), usual)
    }

    /// Like [`Context::buffer_limit`], but it leaves the last quarter to subscribers that keep up.
    #[inline]
    pub fn modest_buffer_limit(&self, usual: usize) -> usize {
        self.within(self.output_memory.limit() / 4 * 3, usual)
    }

    #[inline]
    fn within(&self, total: usize, usual: usize) -> usize {
        usual.min(total.saturating_sub(self.output_memory.used()).max(SCARCE_BUFFER))
    }

    /// Whether to take memory back from subscribers that have stalled.
    pub fn is_output_short(&self) -> bool {
        self.output_memory.used() > self.output_memory.limit() / 2
    }

    /// Whether to pool small messages whose copies count for `bytes` together. While the budgets
    /// are hardly used, charging each copy harms no one and spares fan-out the counting.
    #[inline]
    pub fn should_pool(&self, bytes: usize) -> bool {
        let (output, backlog) = (&self.output_memory, &self.backlog_memory);
        output.used() + bytes > output.limit() / 8 || backlog.used() + bytes > backlog.limit() / 4
    }
}
