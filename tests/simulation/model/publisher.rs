//! A publisher with a persistent session, which finishes its QoS 2 exchanges after any break.

use super::ledger::{Job, Ledger};
use crate::support::*;

pub struct Publisher {
    connect: Connect,
    link: Link,
    last_id: u16,
    /// Oldest first, each with whether PUBREC has come.
    unfinished: Vec<(Message, bool)>,
}

impl Publisher {
    pub fn new(world: &World, name: &str, version: Version) -> Self {
        let connect = Connect::persistent(name).version(version);
        Self { link: world.connect(&connect), connect, last_id: 0, unfinished: Vec::new() }
    }

    pub fn publish(&mut self, ledger: &mut Ledger, random: &mut fastrand::Rng, is_for_group: bool) {
        let mut bytes = Vec::new();
        for _ in 0..random.usize(1..6) {
            let topic = format!("jobs/{}/{}", self.connect.client_id, random.u8(..3));
            let padding = " ".repeat(if random.u8(..20) == 0 { 5000 } else { random.usize(..200) });
            let mut message = Message::new(&topic, format!("{}{padding}", ledger.jobs.len()));
            self.last_id += 1;
            (message.qos, message.id) = (random.u8(1..=2), self.last_id);
            let can_expire = self.connect.version == Version::V5 && random.u8(..8) == 0;
            message.properties.extend(can_expire.then_some(MessageExpiry(4)));
            ledger.jobs.push(Job {
                topic,
                qos: message.qos,
                can_expire,
                is_for_group,
                ..Job::default()
            });
            bytes.extend(message.encode(self.connect.version));
            self.unfinished.push((message, false));
        }
        let (one_read, the_next) = bytes.split_at(random.usize(..bytes.len()));
        self.link.send(one_read);
        self.link.send(the_next);
    }

    /// QoS 1 is not sent again, so that every duplicate that a receiver sees is the broker's.
    pub fn reconnect(&mut self, world: &World) {
        self.link = world.connect(&self.connect);
        assert!(self.link.session_present || self.connect.version == Version::V31);
        self.unfinished.retain(|(message, _)| message.qos == 2);
        for (message, is_received) in &self.unfinished {
            match is_received {
                true => self.link.send_step(Step::PubRel, message.id, 0),
                false => self.link.send(
                    &Message { duplicate: true, ..message.clone() }.encode(self.link.version),
                ),
            }
        }
    }

    /// Returns whether anything had come.
    pub fn read(&mut self, ledger: &mut Ledger) -> bool {
        let packets = self.link.packets();
        for packet in &packets {
            let &Packet::Step { step, id, reason, .. } = packet else {
                panic!("unexpected {packet:?}")
            };
            let index = self.unfinished.iter().position(|(message, _)| message.id == id).unwrap();
            if step != Step::PubComp {
                assert!(reason < 0x80);
                assert!(
                    self.unfinished[..index].iter().all(|(_, is_received)| *is_received),
                    "out of order"
                );
                ledger.jobs[number(&self.unfinished[index].0.payload)].is_accepted = true;
            }
            if step == Step::PubRec {
                self.unfinished[index].1 = true;
                self.link.send_step(Step::PubRel, id, 0);
            } else {
                self.unfinished.remove(index);
            }
        }
        !packets.is_empty()
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.is_empty()
    }
}
