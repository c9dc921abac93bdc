//! When a will may be published, and by when it must have been.

use divvy_mqtt::clock::Time;
use fastrand::Rng;

use super::ledger::{Fate, Ledger, Record, Topic};
use crate::support::*;

pub struct Will {
    number: usize,
    /// It does not outwait its session [MQTT-3.1.2-8].
    wait_seconds: u32,
    earliest: Time,
    latest: Time,
    /// Otherwise it may or may not be published.
    is_certain: bool,
}

impl Will {
    /// Adds a will to `connect`.
    pub fn new(
        connect: &mut Connect,
        (publisher, expiry_seconds): (&'static str, u32),
        ledger: &mut Ledger,
        random: &mut Rng,
    ) -> Self {
        let topic = Topic { is_job: random.bool(), publisher, leaf: 0 };
        let delay = if connect.version == Version::V5 { [0, 2, 7][random.usize(..3)] } else { 0 };
        let record = Record::new(topic, random.u8(..3), !topic.is_job && random.bool());
        let wait_seconds = delay.min(expiry_seconds);
        let (number, message) = ledger.add(Record { will_delay: Some(wait_seconds), ..record }, 0);
        connect.will = Some(message.with(WillDelay(delay)));
        Self { number, wait_seconds, earliest: Time::NEVER, latest: Time::NEVER, is_certain: true }
    }

    /// Its connection has ended without a normal DISCONNECT.
    pub fn count_down(&mut self, now: Time) {
        self.earliest = now.after_seconds(self.wait_seconds);
        self.latest = self.earliest;
    }

    /// A power cut may have undone the end of its connection, which then counts from the restart.
    pub fn doubt(&mut self, restart: Time, ledger: &mut Ledger) {
        self.is_certain &= self.earliest != Time::NEVER;
        self.latest = restart.after_seconds(self.wait_seconds);
        self.earliest = self.earliest.min(self.latest);
        ledger[self.number].is_resent = true;
    }

    /// Its session has been ended by a clean start.
    pub fn hasten(&mut self, now: Time) {
        if self.earliest != Time::NEVER {
            (self.earliest, self.latest) = (now, now);
        }
    }

    /// Called before the broker gets to `time`.
    pub fn open_if_due(&self, time: Time, ledger: &mut Ledger) {
        if self.earliest <= time {
            ledger.open(self.number);
        }
    }

    pub fn is_counting_down(&self, now: Time) -> bool {
        now < self.latest && self.latest != Time::NEVER
    }

    pub fn is_past(&self, now: Time) -> bool {
        self.latest <= now
    }

    /// The broker is done with it. If its time had come, `is_safe` says that it must have been
    /// routed and synced.
    pub fn close(self, is_safe: bool, ledger: &mut Ledger, now: Time) {
        if ledger[self.number].fate == Fate::Unknown {
            let is_owed = is_safe && self.is_certain && self.is_past(now);
            ledger.close(self.number, if is_owed { Fate::Accepted } else { Fate::Unknown });
        }
    }
}
