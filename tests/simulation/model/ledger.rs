//! What has been published, as far as clients can tell.
//!
//! A client cannot see the moment at which its message is routed, only that it lies between sending
//! and the answer. So a destination *must* get a message if it collected for all of that span, and
//! *may* get it if it collected for any of it.

use std::ops::{Index, IndexMut};

use divvy_mqtt::clock::Time;

use super::situation::Tally;
use crate::support::*;

/// Orders events that happen at one instant of the clock.
pub type Tick = u32;
pub const NOT_YET: Tick = Tick::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Tick,
    pub end: Tick,
}

impl Span {
    pub fn starting(start: Tick) -> Self {
        Self { start, end: NOT_YET }
    }

    pub fn is_open(self) -> bool {
        self.end == NOT_YET
    }

    pub fn covers(self, other: Self) -> bool {
        self.start < other.start && other.end < self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// Each topic has one publisher, so its messages have one right order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Topic {
    /// Groups collect `jobs`. The others are `news`, and may be retained.
    pub is_job: bool,
    pub publisher: &'static str,
    pub leaf: u8,
}

impl Topic {
    pub fn name(self) -> String {
        format!("{}/{}/{}", if self.is_job { "jobs" } else { "news" }, self.publisher, self.leaf)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// A will whose time has not come.
    Unsent,
    /// It has not been answered, and may never be.
    Unknown,
    Accepted,
    Refused,
}

#[derive(Debug)]
pub struct Record {
    pub topic: Topic,
    pub qos: u8,
    pub retain: bool,
    /// It has no payload, and so no number that a receiver could tell it by.
    pub is_deletion: bool,
    pub will_delay: Option<u32>,
    /// When it was routed, if at all.
    pub routed: Span,
    pub fate: Fate,
    /// It is good until the first, and stale after the second. Sending it again parts the two.
    pub expires: (Time, Time),
    /// It was offered more than once, so it has no certain place in its topic's order.
    pub is_resent: bool,
    pub was_delivered: bool,
}

impl Record {
    pub fn new(topic: Topic, qos: u8, retain: bool) -> Self {
        Self {
            topic,
            qos,
            retain,
            is_deletion: false,
            will_delay: None,
            routed: Span::starting(NOT_YET),
            fate: Fate::Unsent,
            expires: (Time::NEVER, Time::NEVER),
            is_resent: false,
            was_delivered: false,
        }
    }

    pub fn is_promised(&self, now: Time) -> bool {
        self.fate == Fate::Accepted && now <= self.expires.0
    }

    pub fn may_exist(&self) -> bool {
        matches!(self.fate, Fate::Unknown | Fate::Accepted)
    }

    /// Whether this must be delivered before `later`, which has a higher number.
    pub fn precedes(&self, later: &Self) -> bool {
        self.topic == later.topic && !self.is_resent && !later.is_resent
    }
}

/// By the number in the payload.
#[derive(Default)]
pub struct Ledger {
    pub records: Vec<Record>,
    pub tally: Tally,
    /// All that happened before this is on disk.
    pub synced: Tick,
    last_tick: Tick,
}

impl Ledger {
    pub fn tick(&mut self) -> Tick {
        self.last_tick += 1;
        self.last_tick
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = (usize, &Record)> {
        self.records.iter().enumerate()
    }

    /// Returns its number, and the message to send.
    pub fn add(&mut self, record: Record, padding: usize) -> (usize, Message) {
        let number = self.records.len();
        let mut payload = Vec::new();
        if !record.is_deletion {
            payload = number.to_string().into_bytes();
            payload.extend(b" ".repeat(padding));
        }
        trace!(
            "  {number} is {} at QoS {}, retain {}",
            record.topic.name(),
            record.qos,
            record.retain
        );
        let message = Message::new(&record.topic.name(), payload).qos(record.qos);
        let message = Message { retain: record.retain, ..message };
        self.records.push(record);
        (number, message)
    }

    /// From now on it may be routed.
    pub fn open(&mut self, number: usize) {
        if self[number].fate == Fate::Unsent {
            (self[number].routed.start, self[number].fate) = (self.tick(), Fate::Unknown);
        }
    }

    /// From now on it is not routed any more.
    pub fn close(&mut self, number: usize, fate: Fate) {
        trace!("  {number} is {fate:?}");
        (self[number].routed.end, self[number].fate) = (self.tick(), fate);
        let record = &self[number];
        let has_leaked = fate == Fate::Refused && record.was_delivered && !record.is_resent;
        assert!(!has_leaked, "{number} was delivered and then refused");
    }

    /// What holds for every delivery, to a subscription of this QoS.
    pub fn check_delivery(&mut self, number: usize, message: &Message, qos: u8, now: Time) {
        let record = &mut self[number];
        record.was_delivered = true;
        assert!(record.may_exist(), "{number} was delivered, but is {:?}", record.fate);
        assert_eq!(message.topic, record.topic.name());
        assert_eq!(message.qos, record.qos.min(qos), "[MQTT-3.8.4-8]");
        // A delivery that has begun is finished.
        assert!(now <= record.expires.1 || message.duplicate, "{number} is stale [MQTT-3.3.2-5]");
        if let Some(left) = find!(message.properties, MessageExpiry) {
            // It is read up to a second after it was written.
            assert!(seconds(left.into()) <= record.expires.1 - now + seconds(1), "[MQTT-3.3.2-6]");
        }
    }
}

impl Index<usize> for Ledger {
    type Output = Record;

    fn index(&self, number: usize) -> &Record {
        &self.records[number]
    }
}

impl IndexMut<usize> for Ledger {
    fn index_mut(&mut self, number: usize) -> &mut Record {
        &mut self.records[number]
    }
}
