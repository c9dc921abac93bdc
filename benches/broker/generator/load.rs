//! The steps that workloads are made of: connect, subscribe, publish, and settle up.

use std::io::Write;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use divvy_mqtt::protocol::{AddedProperties, PublishHeader, QoS};

use super::clients::Clients;
use super::ledger::{Ledger, USER_PROPERTIES};
use super::wire::{Change, Connect};
use super::{Endpoint, Feature, LayerKind, Login, Pace, Traffic};

/// The most that a paced loop catches up before it looks at its sockets again.
const CATCH_UP_LIMIT: usize = 64;
/// A fixed rate counts as kept from this share of it.
const PACE_TOLERANCE: f64 = 0.95;
/// How long to listen for duplicates after the last message.
const AFTERMATH: Duration = Duration::from_millis(50);
/// The subscriptions that the churning client holds at a time.
const CHURN_DEPTH: usize = 100;
const ID_DIGITS: usize = 10;

/// Writes `number` in hexadecimal over the last bytes of `out`.
fn overwrite_end<const DIGITS: usize>(out: &mut [u8], number: usize) {
    let digits = out.last_chunk_mut::<DIGITS>().expect("a value was written");
    for (place, digit) in digits.iter_mut().rev().enumerate() {
        *digit = b"0123456789abcdef"[number >> (4 * place) & 0xF];
    }
}

pub struct Load {
    traffic: Traffic,
    clients: Clients,
    properties: AddedProperties,
    delayed_topic: Vec<u8>,
    first_publisher_slot: usize,
    next_publisher: usize,
    churn_slot: usize,
    churn_steps: usize,
    fell_behind: bool,
}

impl Load {
    pub fn new(endpoint: Endpoint, traffic: Traffic) -> Result<Self> {
        let mut properties = AddedProperties::default();
        match traffic.feature {
            Some(Feature::UserProperties) => {
                for (name, value) in USER_PROPERTIES {
                    properties.user_property(name, value);
                }
            }
            Some(Feature::TopicAliases) => properties.topic_alias(1),
            Some(Feature::Priorities) => properties.user_property("divvy-priority", "0"),
            Some(Feature::Ids) => properties.user_property("divvy-id", &"0".repeat(ID_DIGITS)),
            _ => {}
        }
        Ok(Self {
            traffic,
            clients: Clients::new(endpoint, Ledger::new(traffic))?,
            properties,
            delayed_topic: Vec::new(),
            first_publisher_slot: 0,
            next_publisher: 0,
            churn_slot: 0,
            churn_steps: 0,
            fell_behind: false,
        })
    }

    /// For the clients that connect from now on.
    pub fn turn_to(&mut self, address: SocketAddr) {
        self.clients.endpoint.address = address;
    }

    /// Likewise.
    pub fn use_layer(&mut self, layer: LayerKind) {
        self.clients.endpoint.layer = layer;
    }

    pub fn published(&self) -> usize {
        self.clients.ledger.published
    }

    pub fn delivered(&self) -> usize {
        self.clients.ledger.delivered
    }

    /// Connects some subscribers, and returns their slots. Persistent ones resume their sessions.
    pub fn connect_subscribers(&mut self, numbers: Range<usize>) -> Result<Range<usize>> {
        self.connect("subscriber", numbers, self.traffic.persistent)
    }

    pub fn connect_publishers(&mut self) -> Result<()> {
        if let Some(Feature::Churn(_)) = self.traffic.feature {
            self.churn_slot = self.connect("churner", 0..1, false)?.start;
        }
        self.first_publisher_slot =
            self.connect("publisher", 0..self.traffic.publishers, false)?.start;
        Ok(())
    }

    fn connect(&mut self, role: &str, numbers: Range<usize>, kept: bool) -> Result<Range<usize>> {
        let first_slot = self.clients.next_slot();
        for number in numbers {
            let connect = Connect {
                version: self.traffic.version,
                client_id: &format!("{}-{role}-{number}", self.traffic.root),
                persistent: kept,
                feature: self.traffic.feature,
                login: self.clients.endpoint.logs_in.then(|| Login::new(self.clients.next_slot())),
            };
            self.clients.connect(number, &connect)?;
        }
        self.clients.await_replies().map(|()| first_slot..self.clients.next_slot())
    }

    /// Connects some subscribers, and has them subscribe.
    pub fn subscribe(&mut self, numbers: Range<usize>) -> Result<()> {
        let traffic = self.traffic;
        let change = Change::Subscribe { qos: traffic.delivery_qos(), feature: traffic.feature };
        for (slot, subscriber) in self.connect_subscribers(numbers.clone())?.zip(numbers) {
            for filter in traffic.filters_of(subscriber) {
                self.clients.change(slot, &change, &traffic.filter(filter))?;
            }
        }
        self.clients.await_replies()
    }

    pub fn disconnect_all(&mut self) -> Result<()> {
        self.clients.disconnect_all()
    }

    /// Has a publisher write up to `count` messages at once.
    fn publish(&mut self, publisher: usize, count: usize) -> Result<()> {
        let (slot, traffic) = (self.first_publisher_slot + publisher, &self.traffic);
        let (client, ledger, awaited) = self.clients.parts(slot);
        let is_acknowledged = traffic.qos != QoS::AtMostOnce;
        let count = if is_acknowledged { count.min(client.quota()) } else { count };
        let now_nanoseconds = ledger.now_nanoseconds();
        for _ in 0..count {
            let alias_is_set = traffic.uses(Feature::TopicAliases) && ledger.sent_by(publisher) > 0;
            let mut topic = if alias_is_set { b"" } else { ledger.next_topic(publisher) };
            if let Some(Feature::Delay(shortest, longest)) = traffic.feature {
                self.delayed_topic.clear();
                write!(self.delayed_topic, "$delayed/{}/", fastrand::u32(shortest..=longest))?;
                self.delayed_topic.extend_from_slice(topic);
                topic = &self.delayed_topic;
            }
            let header = PublishHeader {
                version: traffic.version,
                qos: traffic.qos,
                retain: traffic.uses(Feature::Retain),
                duplicate: false,
                packet_id: client.next_packet_id(),
                topic,
                properties: self.properties.bytes(),
                added_properties: &[],
                payload_size: traffic.payload_size,
            };
            header.encode(&mut client.out);
            // The header ends with the property's value.
            if traffic.uses(Feature::Priorities) {
                overwrite_end::<1>(&mut client.out, ledger.sent_by(publisher) % 10);
            } else if traffic.uses(Feature::Ids) {
                overwrite_end::<ID_DIGITS>(&mut client.out, ledger.published);
            }
            ledger.issue(publisher, now_nanoseconds, &mut client.out);
        }
        if is_acknowledged {
            client.in_flight += count;
            awaited.acknowledgements += count;
        }
        self.clients.send(slot)
    }

    fn publish_in_turn(&mut self, count: usize) -> Result<()> {
        let publisher = self.next_publisher;
        self.next_publisher = (publisher + 1) % self.traffic.publishers;
        self.publish(publisher, count)
    }

    /// Publishes to live subscribers at the traffic's pace.
    pub fn drive(&mut self, duration: Duration) -> Result<()> {
        let (started, published, churn_steps) =
            (Instant::now(), self.published(), self.churn_steps);
        while started.elapsed() < duration {
            let due = |rate: usize, done: usize| {
                let total = (started.elapsed().as_secs_f64() * rate as f64) as usize;
                0..total.saturating_sub(done).min(CATCH_UP_LIMIT)
            };
            if let Some(Feature::Churn(rate)) = self.traffic.feature {
                due(rate, self.churn_steps - churn_steps).try_for_each(|_| self.churn())?;
            }
            match self.traffic.pace {
                Pace::Rate(rate) => {
                    let mut due = due(rate, self.published() - published);
                    due.try_for_each(|_| self.publish_in_turn(1))?;
                    self.clients.turn(Duration::ZERO)?;
                }
                Pace::Window(window) => {
                    self.fill_window(window)?;
                    self.clients.turn(Duration::from_millis(1))?;
                }
            }
        }
        Ok(())
    }

    fn fill_window(&mut self, window: usize) -> Result<()> {
        let batch = self.traffic.batch();
        for _ in 0..self.traffic.publishers {
            if self.clients.ledger.owed() + batch > window {
                break;
            }
            self.publish_in_turn(batch)?;
        }
        Ok(())
    }

    /// Adds a filter beside the published topics, and takes an older one away.
    fn churn(&mut self) -> Result<()> {
        let filter = |step| format!("{}/device-{step}/commands/#", self.traffic.root);
        let subscribe = Change::Subscribe { qos: self.traffic.qos, feature: None };
        self.clients.change(self.churn_slot, &subscribe, &filter(self.churn_steps))?;
        if let Some(older) = self.churn_steps.checked_sub(CHURN_DEPTH) {
            self.clients.change(self.churn_slot, &Change::Unsubscribe, &filter(older))?;
        }
        self.churn_steps += 1;
        Ok(())
    }

    /// Drives, and notes it as a fault if a fixed rate is not kept.
    pub fn drive_strictly(&mut self, duration: Duration) -> Result<()> {
        let (delivered, churn_steps) = (self.delivered(), self.churn_steps);
        // Reading the clock for every message would slow an unpaced generator.
        self.clients.ledger.latencies = matches!(self.traffic.pace, Pace::Rate(_)).then(Vec::new);
        self.drive(duration)?;
        let is_short = |done: usize, rate: usize| {
            done + 1 < (PACE_TOLERANCE * rate as f64 * duration.as_secs_f64()) as usize
        };
        if let Pace::Rate(rate) = self.traffic.pace {
            self.fell_behind |= is_short(self.delivered() - delivered, rate);
        }
        if let Some(Feature::Churn(rate)) = self.traffic.feature {
            self.fell_behind |= is_short(self.churn_steps - churn_steps, rate);
        }
        Ok(())
    }

    /// From publish to delivery, during the last `drive_strictly` at a fixed rate.
    pub fn take_latencies(&mut self) -> Vec<Duration> {
        self.clients.ledger.latencies.take().unwrap_or_default()
    }

    /// Has each publisher send `count` more messages, paced by their acknowledgements alone, and
    /// waits for the last of those.
    pub fn publish_each(&mut self, count: usize) -> Result<()> {
        let Traffic { publishers, .. } = self.traffic;
        let goal = self.published() / publishers + count;
        while self.published() < goal * publishers || self.clients.awaited.acknowledgements > 0 {
            for publisher in 0..publishers {
                let (client, ledger, _) = self.clients.parts(self.first_publisher_slot + publisher);
                let room = self.traffic.batch() - client.in_flight;
                let left = goal - ledger.sent_by(publisher);
                self.publish(publisher, room.min(left))?;
            }
            let awaited = self.clients.awaited.acknowledgements;
            self.clients.require("an ack", |clients| clients.awaited.acknowledgements < awaited)?;
        }
        Ok(())
    }

    /// Receives until `total` messages have arrived, or no more come.
    pub fn receive(&mut self, total: usize) -> Result<()> {
        self.clients.run_until(|clients| clients.ledger.delivered >= total).map(drop)
    }

    /// Waits for all that is owed, and says what has gone wrong.
    pub fn settle(&mut self) -> Result<Vec<String>> {
        self.clients
            .run_until(|clients| clients.ledger.owed() + clients.awaited.acknowledgements == 0)?;
        self.clients.turn(AFTERMATH)?;
        let unacknowledged = (self.clients.awaited.acknowledgements, "unacknowledged");
        let counts = self.clients.ledger.fault_counts().into_iter().chain([unacknowledged]);
        let faults = counts.filter(|(count, _)| *count > 0);
        let behind = self.fell_behind.then(|| "fell behind the fixed rate".to_owned());
        Ok(faults.map(|(count, fault)| format!("{count} {fault}")).chain(behind).collect())
    }
}
