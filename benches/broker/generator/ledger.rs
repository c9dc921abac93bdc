//! Accounts for every message, so that a broker that loses or reorders them cannot look fast.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use divvy_mqtt::protocol::Reader;

use super::wire::{Delivery, SUBSCRIPTION_ID_VALUE};
use super::{Feature, Shape, Spread, Traffic};

pub const USER_PROPERTIES: [(&str, &str); 3] =
    [("trace-id", "4bf92f3577b34da6"), ("tenant", "north-works"), ("schema", "telemetry/2")];

pub struct Ledger {
    traffic: Traffic,
    topics: Vec<String>,
    epoch: Instant,
    /// How many messages each publisher has sent, which is its next sequence number.
    sent: Vec<usize>,
    /// A bit for each message of each publisher. Empty where a message has several readers: there
    /// a duplicate shows as a break in the order.
    seen: Vec<Vec<u64>>,
    /// The lowest sequence number that may come next, in each stream that must stay in order.
    next_in_stream: Vec<u32>,
    is_ordered_by_topic: bool,
    is_served: Vec<bool>,
    duplicated: usize,
    reordered: usize,
    pub published: usize,
    pub delivered: usize,
    /// Collected while it is `Some`.
    pub latencies: Option<Vec<Duration>>,
}

impl Ledger {
    pub fn new(traffic: Traffic) -> Self {
        let Traffic { publishers, subscribers, shape, .. } = traffic;
        let is_ordered_by_topic = matches!(shape, Shape::Pairs | Shape::Share(Spread::ByTopic))
            || traffic.uses(Feature::Retain);
        let topics = traffic.topic_count();
        let streams = if is_ordered_by_topic {
            topics
        } else {
            subscribers * publishers * traffic.priorities()
        };
        Self {
            traffic,
            topics: (0..topics).map(|number| traffic.topic(number)).collect(),
            epoch: Instant::now(),
            sent: vec![0; publishers],
            seen: vec![Vec::new(); if traffic.copies() == 1 { publishers } else { 0 }],
            next_in_stream: vec![0; streams],
            is_ordered_by_topic,
            is_served: vec![false; subscribers],
            duplicated: 0,
            reordered: 0,
            published: 0,
            delivered: 0,
            latencies: None,
        }
    }

    pub fn now_nanoseconds(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    pub fn sent_by(&self, publisher: usize) -> usize {
        self.sent[publisher]
    }

    fn topic_number(&self, publisher: usize, sequence: usize) -> usize {
        (publisher + sequence * self.traffic.publishers) % self.topics.len()
    }

    pub fn next_topic(&self, publisher: usize) -> &[u8] {
        self.topics[self.topic_number(publisher, self.sent[publisher])].as_bytes()
    }

    /// Enters a publisher's next message, and writes the payload by which it will be known.
    pub fn issue(&mut self, publisher: usize, now_nanoseconds: u64, out: &mut Vec<u8>) {
        let end = out.len() + self.traffic.payload_size;
        out.extend((publisher as u32).to_be_bytes());
        out.extend((self.sent[publisher] as u32).to_be_bytes());
        out.extend(now_nanoseconds.to_be_bytes());
        out.resize(end, b'x');
        self.sent[publisher] += 1;
        self.published += 1;
    }

    pub fn record(&mut self, subscriber: usize, delivery: &Delivery<'_>) -> Result<()> {
        let mut stamp = Reader::new(delivery.payload);
        let (publisher, sequence) = (stamp.u32()? as usize, stamp.u32()? as usize);
        let was_sent = self.sent.get(publisher).is_some_and(|&sent| sequence < sent);
        ensure!(was_sent, "a message arrived that nobody sent");
        let topic = self.topic_number(publisher, sequence);
        self.check(subscriber, topic, delivery)?;
        if self.mark_seen(publisher, sequence) {
            self.duplicated += 1;
            return Ok(());
        }
        let stream = match self.is_ordered_by_topic {
            true => topic,
            false => {
                let priorities = self.traffic.priorities();
                (subscriber * self.traffic.publishers + publisher) * priorities
                    + sequence % priorities
            }
        };
        self.reordered += usize::from(sequence < self.next_in_stream[stream] as usize);
        self.next_in_stream[stream] = sequence as u32 + 1;
        self.is_served[subscriber] = true;
        self.delivered += 1;
        if let Some(latencies) = &mut self.latencies {
            latencies.push(self.epoch.elapsed().saturating_sub(Duration::from_nanos(stamp.u64()?)));
        }
        Ok(())
    }

    fn check(&self, subscriber: usize, topic: usize, delivery: &Delivery<'_>) -> Result<()> {
        let Delivery { qos, properties, payload, .. } = delivery;
        let traffic = &self.traffic;
        ensure!(payload.len() == traffic.payload_size, "a payload changed its size");
        ensure!(*qos == traffic.delivery_qos(), "a message arrived at another QoS");
        ensure!(delivery.topic == self.topics[topic].as_bytes(), "a message changed its topic");
        let is_addressee =
            !traffic.has_filter_per_topic() || topic % traffic.subscribers == subscriber;
        ensure!(is_addressee, "a message reached the wrong subscriber");
        if traffic.uses(Feature::UserProperties) {
            let has_all = properties.user_property_count == USER_PROPERTIES.len();
            ensure!(has_all, "a message lost user properties");
        }
        let needs_token = traffic.uses(Feature::ExplicitAnswers);
        ensure!(properties.token.is_some() == needs_token, "a job lacks its token, or has one");
        if traffic.uses(Feature::SubscriptionIds) {
            let has_id = properties.subscription_id == Some(SUBSCRIPTION_ID_VALUE.into());
            ensure!(has_id, "a message lacks its subscription identifier");
        }
        Ok(())
    }

    /// Says whether it had been seen before.
    fn mark_seen(&mut self, publisher: usize, sequence: usize) -> bool {
        let Some(words) = self.seen.get_mut(publisher) else { return false };
        let (index, bit) = (sequence / 64, 1 << (sequence % 64));
        if words.len() <= index {
            words.resize(index + 1, 0);
        }
        let was_seen = words[index] & bit != 0;
        words[index] |= bit;
        was_seen
    }

    /// Messages that have not yet reached all of their subscribers.
    pub fn owed(&self) -> usize {
        let copies = self.traffic.copies();
        (self.published * copies).saturating_sub(self.delivered).div_ceil(copies)
    }

    /// How often each thing has gone wrong, supposing that nothing more arrives.
    pub fn fault_counts(&self) -> [(usize, &'static str); 4] {
        let starved = match self.traffic.shape {
            Shape::Share(Spread::Sticky) => 0,
            _ if self.published < self.traffic.subscribers => 0,
            _ => self.is_served.iter().filter(|&&is_served| !is_served).count(),
        };
        [
            (self.owed(), "lost"),
            (self.duplicated, "duplicated"),
            (self.reordered, "reordered"),
            (starved, "subscribers starved"),
        ]
    }
}
