//! A publisher with a persistent session, which finishes its QoS 2 exchanges after any break.

use std::collections::VecDeque;

use divvy_mqtt::clock::Time;
use fastrand::Rng;

use super::ledger::{Fate, Ledger, Record, Topic};
use super::settings::{HOLD_TIMEOUT, Settings};
use super::situation::Situation::*;
use crate::support::*;

pub struct Publisher {
    pub name: &'static str,
    connect: Connect,
    link: Link,
    last_id: u16,
    /// Oldest first. QoS 0 stays here while it may be held behind another.
    unanswered: VecDeque<Sent>,
    /// The packet ids that await PUBCOMP.
    released: Vec<u16>,
}

struct Sent {
    number: usize,
    message: Message,
    at: Time,
    /// How many syncs the disk had done by then.
    syncs: u64,
}

impl Publisher {
    pub fn new(world: &World, name: &'static str, version: Version) -> Self {
        let connect = Connect::persistent(name).version(version);
        let link = world.connect(&connect);
        Self { name, connect, link, last_id: 0, unanswered: VecDeque::new(), released: Vec::new() }
    }

    /// A few messages, cut at a random byte into two reads.
    pub fn publish(&mut self, ledger: &mut Ledger, random: &mut Rng, now: Time) {
        let mut bytes = Vec::new();
        for _ in 0..random.usize(1..6) {
            let is_job = random.u8(..5) < 3;
            let topic = Topic { is_job, publisher: self.name, leaf: random.u8(..3) };
            let qos = [0, 1, 1, 2, 2][random.usize(..5)];
            let mut record = Record::new(topic, qos, !is_job && random.bool());
            record.is_deletion = record.retain && random.u8(..8) == 0;
            ledger.tally.note_if(record.is_deletion, RetainedDeleted);
            let padding = if random.u8(..30) == 0 { 5000 } else { random.usize(..200) };
            let (number, mut message) = ledger.add(record, padding);
            if self.connect.version == Version::V5 && random.u8(..3) == 0 {
                let interval = [1, 4, 20][random.usize(..3)];
                message.properties.push(MessageExpiry(interval));
                ledger[number].expires.0 = now.after_seconds(interval);
            }
            self.last_id += 1;
            message.id = self.last_id;
            bytes.extend(self.start(number, message, ledger, now));
        }
        let (one_read, the_next) = bytes.split_at(random.usize(..bytes.len()));
        self.link.send(one_read);
        self.link.send(the_next);
        self.accept_qos0(ledger);
    }

    /// Returns the bytes to send.
    fn start(
        &mut self,
        number: usize,
        message: Message,
        ledger: &mut Ledger,
        now: Time,
    ) -> Vec<u8> {
        ledger.open(number);
        if let Some(interval) = find!(message.properties, MessageExpiry) {
            ledger[number].expires.1 = now.after_seconds(interval);
        }
        let bytes = message.encode(self.connect.version);
        self.unanswered.push_back(Sent { number, message, at: now, syncs: self.link.syncs() });
        bytes
    }

    fn accept_qos0(&mut self, ledger: &mut Ledger) {
        while let Some(sent) = self.unanswered.pop_front_if(|sent| sent.message.qos == 0) {
            ledger.close(sent.number, Fate::Accepted);
        }
    }

    /// QoS 1 is not sent again, so that every duplicate that a receiver sees is the broker's.
    pub fn reconnect(&mut self, world: &World, ledger: &mut Ledger) {
        self.link = world.connect(&self.connect);
        assert!(self.link.session_present || self.connect.version == Version::V31);
        self.released.iter().for_each(|&id| self.link.send_step(Step::PubRel, id, 0));
        for Sent { number, message, .. } in std::mem::take(&mut self.unanswered) {
            if message.qos == 2 {
                ledger[number].is_resent = true;
                ledger.tally.note(Qos2ResentByPublisher);
                let message = Message { duplicate: true, ..message };
                let bytes = self.start(number, message, ledger, world.now());
                self.link.send(&bytes);
            } else {
                ledger.close(number, Fate::Unknown);
            }
        }
    }

    /// Returns whether anything had come.
    pub fn read(&mut self, ledger: &mut Ledger, settings: &Settings, now: Time) -> bool {
        let packets = self.link.packets();
        for packet in &packets {
            match *packet {
                Packet::Step { step: Step::PubComp, id, .. } => {
                    let index = self.released.iter().position(|&released| released == id);
                    self.released.remove(index.expect("PUBCOMP without PUBREL"));
                }
                Packet::Step { step, id, reason, .. } => {
                    // A connection that is ending passes over what finds no room.
                    let index = self.unanswered.iter().position(|sent| sent.message.id == id);
                    let index = index.filter(|&index| index == 0 || self.link.has_closed());
                    let sent = index.and_then(|index| self.unanswered.remove(index));
                    let sent = sent.expect("an answer out of turn [MQTT-4.6.0-2, -3]");
                    let due = if sent.message.qos == 1 { Step::PubAck } else { Step::PubRec };
                    assert_eq!(step, due);
                    assert!(now == sent.at || settings.may_lack_room(), "held without need");
                    if reason < 0x80 {
                        self.note_acceptance(&sent, ledger, now);
                    } else {
                        assert!(reason == 0x97 && sent.at + HOLD_TIMEOUT <= now, "refused early");
                        ledger.close(sent.number, Fate::Refused);
                        ledger.tally.note(PublishRefused);
                    }
                    self.accept_qos0(ledger);
                }
                // Operator and shutdown.
                Packet::Disconnect { reason: 0x98 | 0x8B, .. } => {}
                _ => panic!("unexpected {packet:?}"),
            }
        }
        !packets.is_empty()
    }

    fn note_acceptance(&mut self, sent: &Sent, ledger: &mut Ledger, now: Time) {
        ledger.close(sent.number, Fate::Accepted);
        let syncs = self.link.syncs();
        ledger.tally.note_if(sent.at < now, HeldPublishAccepted);
        let record = &ledger[sent.number];
        let is_early = record.topic.is_job && record.was_delivered && sent.syncs == syncs;
        ledger.tally.note_if(is_early, AcknowledgedBeforeSync);
        if sent.message.qos == 2 {
            self.released.push(sent.message.id);
            self.link.send_step(Step::PubRel, sent.message.id, 0);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.unanswered.is_empty() && self.released.is_empty()
    }
}
