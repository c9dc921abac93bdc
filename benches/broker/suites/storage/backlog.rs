//! Messages that wait for offline subscribers.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::brokers::Broker;
use crate::generator::{Load, Traffic};

/// The sessions that are online at a time, well within the limit on open files.
const WAVE: usize = 1000;

pub struct Backlog {
    traffic: Traffic,
    pub load: Load,
}

impl Backlog {
    /// Leaves the subscribers' sessions behind, and connects the publishers.
    pub fn prepare(broker: &Broker, traffic: Traffic) -> Result<Self> {
        Self::prepare_with(|traffic| broker.load(traffic), traffic)
    }

    pub fn prepare_with(load: impl Fn(Traffic) -> Result<Load>, traffic: Traffic) -> Result<Self> {
        let traffic = Traffic { persistent: true, ..traffic };
        let mut load = load(traffic)?;
        for wave in waves(traffic.subscribers) {
            load.subscribe(wave)?;
            load.disconnect_all()?;
        }
        load.connect_publishers()?;
        Ok(Self { traffic, load })
    }

    /// The mean size of a message: topic plus payload.
    pub fn message_size(&self) -> f64 {
        let topics = self.traffic.topic_count();
        let topic_bytes: usize = (0..topics).map(|number| self.traffic.topic(number).len()).sum();
        topic_bytes as f64 / topics as f64 + self.traffic.payload_size as f64
    }

    pub fn bytes(&self) -> f64 {
        self.load.published() as f64 * self.message_size()
    }

    /// Publishes at least `count` messages, as many on each topic, and disconnects.
    pub fn fill(&mut self, count: usize) -> Result<Duration> {
        let count = count.next_multiple_of(self.traffic.topic_count());
        let started = Instant::now();
        self.load.publish_each(count / self.traffic.publishers)?;
        let elapsed = started.elapsed();
        self.load.disconnect_all().map(|()| elapsed)
    }

    pub fn fill_bytes(&mut self, bytes: usize) -> Result<Duration> {
        self.fill((bytes as f64 / self.message_size()).ceil() as usize)
    }

    /// Has every subscriber come back, take its messages, and leave.
    pub fn drain(&mut self) -> Result<Duration> {
        let each = self.load.published() / self.traffic.subscribers;
        let started = Instant::now();
        for wave in waves(self.traffic.subscribers) {
            let total = self.load.delivered() + each * wave.len();
            self.load.connect_subscribers(wave)?;
            self.load.receive(total)?;
            self.load.disconnect_all()?;
        }
        Ok(started.elapsed())
    }
}

fn waves(count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(WAVE).map(move |start| start..count.min(start + WAVE))
}
