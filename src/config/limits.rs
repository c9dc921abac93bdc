//! The `[limits]`, `[storage]` and `[sessions]` tables.

use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::error::Mistake;
use super::values::{Count, MAX_SECONDS, Period, Seconds, ShortCount, Size, Timeout};
use super::{Limits, Overflow, PublishRate, Sessions, Storage};

/// MQTT's largest packet: a five-byte fixed header and the largest Remaining Length.
type PacketSize = Size<usize, { 5 + 268_435_455 }>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [limits] table")]
pub(super) struct LimitsTable {
    max_packet_size: Option<PacketSize>,
    max_connect_size: Option<Spanned<PacketSize>>,
    connect_timeout: Option<Timeout>,
    receive_maximum: Option<ShortCount>,
    topic_alias_maximum: Option<ShortCount<0>>,
    max_keep_alive: Option<Seconds<1, { u16::MAX as u64 }>>,
    max_session_expiry: Option<Seconds<0, MAX_SECONDS>>,
    /// Matching recurses once for each level, so the stack sets the most that this may be.
    max_topic_levels: Option<Count<usize, 1, 1024>>,
    max_subscriptions: Option<Count<usize>>,
    max_connections: Option<Count<usize>>,
    max_sessions: Option<Count<usize>>,
    max_groups: Option<Count<usize>>,
    max_retained_size: Option<Size<usize>>,
    max_buffer_memory: Option<Spanned<Size<usize>>>,
    max_qos0_backlog: Option<Size<usize>>,
    hold_timeout: Option<Timeout>,
    max_batch_delay: Option<BatchDelay>,
    max_publish_rate: Option<Count<u64>>,
    max_publish_bytes: Option<Size<u64>>,
}

impl LimitsTable {
    pub fn publish_rate(&self) -> PublishRate {
        PublishRate {
            messages: self.max_publish_rate.map(|count| count.0),
            bytes: self.max_publish_bytes.map(|size| size.0),
        }
    }

    pub fn resolve(self, default: Limits) -> Result<Limits, Mistake> {
        let max_packet_size = self.max_packet_size.map_or(default.max_packet_size, |size| size.0);
        let max_connect_size = match self.max_connect_size {
            Some(size) if size.get_ref().0 > max_packet_size => {
                let message = format!("must not exceed `max_packet_size`, {max_packet_size} bytes");
                return Err(Mistake::at(&size, message));
            }
            Some(size) => size.get_ref().0,
            None => default.max_connect_size.min(max_packet_size),
        };
        let max_buffer_memory = match self.max_buffer_memory {
            // Only half of it is for input.
            Some(size) if size.get_ref().0 / 2 < max_packet_size => {
                let message = format!(
                    "must be at least twice `max_packet_size`, which is {max_packet_size} bytes"
                );
                return Err(Mistake::at(&size, message));
            }
            Some(size) => size.get_ref().0,
            None => default.max_buffer_memory.max(2 * max_packet_size),
        };
        Ok(Limits {
            max_packet_size,
            max_connect_size,
            connect_timeout: self.connect_timeout.map_or(default.connect_timeout, |time| time.0),
            receive_maximum: self.receive_maximum.map_or(default.receive_maximum, |count| count.0),
            topic_alias_maximum: self
                .topic_alias_maximum
                .map_or(default.topic_alias_maximum, |count| count.0),
            max_keep_alive: self.max_keep_alive.map(|time| time.0),
            max_session_expiry: self.max_session_expiry.map(|time| time.0),
            max_topic_levels: self
                .max_topic_levels
                .map_or(default.max_topic_levels, |count| count.0),
            max_subscriptions: self
                .max_subscriptions
                .map_or(default.max_subscriptions, |count| count.0),
            max_connections: self.max_connections.map_or(default.max_connections, |count| count.0),
            max_sessions: self.max_sessions.map_or(default.max_sessions, |count| count.0),
            max_groups: self.max_groups.map_or(default.max_groups, |count| count.0),
            max_retained_size: self
                .max_retained_size
                .map_or(default.max_retained_size, |size| size.0),
            max_buffer_memory,
            max_qos0_backlog: self.max_qos0_backlog.map_or(default.max_qos0_backlog, |size| size.0),
            hold_timeout: self.hold_timeout.map_or(default.hold_timeout, |time| time.0),
            max_batch_delay: self.max_batch_delay.map_or(default.max_batch_delay, |time| time.0),
            ..default
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [storage] table")]
pub(super) struct StorageTable {
    max_size: Option<Size<u64>>,
}

impl StorageTable {
    pub fn resolve(self) -> Storage {
        Storage { max_size: self.max_size.map(|size| size.0) }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [sessions] table")]
pub(super) struct SessionsTable {
    max_backlog: Option<Size<u64>>,
    overflow: Option<OverflowName>,
}

impl SessionsTable {
    pub fn resolve(self) -> Sessions {
        Sessions {
            max_backlog: self.max_backlog.map(|size| size.0),
            overflow: self.overflow.map_or(Sessions::default().overflow, Overflow::from),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OverflowName {
    EndSession,
    Refuse,
    DropOldest,
}

impl From<OverflowName> for Overflow {
    fn from(name: OverflowName) -> Self {
        match name {
            OverflowName::EndSession => Self::EndSession,
            OverflowName::Refuse => Self::Refuse,
            OverflowName::DropOldest => Self::DropOldest,
        }
    }
}

/// A network thread serves no one while it waits.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Period")]
struct BatchDelay(Duration);

impl TryFrom<Period> for BatchDelay {
    type Error = &'static str;

    fn try_from(Period(delay): Period) -> Result<Self, Self::Error> {
        if delay > Duration::from_millis(5) { Err("can be at most 5 ms") } else { Ok(Self(delay)) }
    }
}
