//! What an operator sees of a group.

use std::sync::Arc;
use std::time::Duration;

use super::Lifetime;
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::metrics::{Histogram, Meter};
use crate::protocol::QoS;

/// Since the broker started.
#[derive(Clone, Debug, Default)]
pub struct GroupTotals {
    pub received: Meter,
    /// Acknowledged by a member, or sent to one at QoS 0.
    pub completed: Meter,
    pub redelivered: u64,
    pub dead_lettered: u64,
    /// Expired while they waited, or dropped to keep a limit.
    pub dropped: u64,
    /// Not taken, because of their `divvy-id`.
    pub duplicates: u64,
    pub ack_times: Histogram,
}

#[derive(Clone, Debug)]
pub struct GroupReport {
    pub settings: GroupSettings,
    /// Declared at run time. `settings.keep` says whether the configuration keeps it.
    pub is_declared: bool,
    pub is_paused: bool,
    pub lifetime: Lifetime,
    /// `NEVER` unless it is lingering and not paused.
    pub ends_at: Time,
    /// Subscribed sessions, and those of them that are online and not overdue.
    pub members: usize,
    pub serving: usize,
    /// Messages that wait for a member, and jobs that wait for the time of their retry.
    pub backlog: u64,
    pub delayed: u64,
    /// Of both.
    pub backlog_bytes: u64,
    pub in_flight: u64,
    pub dead: u64,
    pub dead_bytes: u64,
    pub totals: GroupTotals,
}

#[derive(Clone, Debug)]
pub struct MemberReport {
    pub client_id: Arc<str>,
    pub qos: QoS,
    /// It answers for each job at `$job/`.
    pub is_explicit: bool,
    pub is_online: bool,
    /// It has unsubscribed and still holds jobs.
    pub is_leaving: bool,
    /// A job of its has timed out, and it has answered nothing since.
    pub is_overdue: bool,
    pub window: u32,
    pub is_window_adaptive: bool,
    pub in_flight: u32,
    /// When it was dealt the oldest job that it has not answered.
    pub oldest_dealt_at: Option<Time>,
    pub completed: Meter,
    /// A moving average. `None` before its first acknowledgement.
    pub ack_time: Option<Duration>,
}

/// The jobs of a group that an operator can look through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Waiting and delayed.
    Backlog,
    Waiting,
    Delayed,
    DeadLetters,
}
