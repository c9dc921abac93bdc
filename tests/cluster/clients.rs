//! Clients that try any broker that runs, deposed ones too.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use fastrand::Rng;

use crate::ledger::{Destination, Ledger};
use crate::link::{Link, Serving};
use crate::packet::{Connect, Message, Packet, Step, Version};
use crate::wire::{Field, frame};
use crate::*;

/// The one client with a clean session. Nothing is stored for it or its messages, so only the
/// lease keeps a deposed leader from answering it.
pub const CHATTER: &str = "chatter";
const MAX_UNACKNOWLEDGED: usize = 8;

pub struct Client {
    name: String,
    /// `None` for a publisher.
    pub destination: Option<Destination>,
    link: Option<Link>,
    is_connected: bool,
    /// The stream's epoch when it sent its last CONNECT.
    connect_epoch: u64,
    /// Whether it has been promised a session, with its subscription if it is a consumer.
    pub has_session: bool,
    pub offline_until: Time,
    /// When it gives up a broker that has said nothing.
    patience_ends: Time,
    outgoing: VecDeque<Outgoing>,
    /// The ids of the QoS 2 messages that it has had, until their PUBREL.
    unreleased: BTreeSet<u16>,
    last_id: u16,
    random: Rng,
}

struct Outgoing {
    message: Message,
    is_received: bool,
    /// The stream's epoch when this was last sent.
    epoch: u64,
}

/// What a client can see and tell in one step.
pub struct Scene<'a> {
    pub brokers: &'a [Rc<Serving>],
    pub ledger: &'a mut Ledger,
    pub epoch: u64,
    pub now: Time,
}

impl Client {
    pub fn new(name: &str, destination: Option<Destination>, seed: u64) -> Self {
        Self {
            name: name.into(),
            destination,
            link: None,
            is_connected: false,
            connect_epoch: 0,
            has_session: false,
            offline_until: Time::ZERO,
            patience_ends: Time::ZERO,
            outgoing: VecDeque::new(),
            unreleased: BTreeSet::new(),
            last_id: 0,
            random: Rng::with_seed(seed),
        }
    }

    pub fn is_done(&self) -> bool {
        self.outgoing.is_empty()
    }

    pub fn go_offline(&mut self, until: Time, now: Time) {
        self.link.take().into_iter().for_each(|link| link.close(self.random.bool(), now));
        (self.is_connected, self.offline_until) = (false, until);
    }

    /// Publishes a few random messages in one write, if it can.
    pub fn publish(&mut self, scene: &mut Scene<'_>) {
        let room = if self.is_connected { MAX_UNACKNOWLEDGED - self.outgoing.len() } else { 0 };
        for _ in 0..room.min(self.random.usize(1..4)) {
            self.last_id += 1;
            let message = match self.random.u8(..8) {
                _ if self.name == CHATTER => Message::new("nobody", ""),
                0 => Message::new(&format!("state/{}", self.name), "").retained(),
                1 | 2 => Message::new("jobs/kept", "").qos(self.random.u8(1..=2)),
                _ => Message::new("jobs/plain", "").qos(self.random.u8(1..=2)),
            };
            let length = [10, 10, 200, 1500][self.random.usize(..4)];
            let message = scene.ledger.add(Message { id: self.last_id, ..message }, length);
            self.send(&message.encode(Version::V5));
            self.outgoing.push_back(Outgoing { message, is_received: false, epoch: scene.epoch });
        }
    }

    pub fn step(&mut self, scene: &mut Scene<'_>) {
        let now = scene.now;
        let Some(link) = &mut self.link else { return self.connect(scene) };
        let epoch = link.epoch();
        let Some(packets) = link.exchange(now).filter(|_| now < self.patience_ends) else {
            let until = now + millis(self.random.u64(..400));
            return self.go_offline(until, now);
        };
        for packet in packets {
            trace!(now, "{} from epoch {epoch}: {}", self.name, describe(&packet));
            self.renew_patience(now);
            self.take(packet, epoch, scene);
        }
    }

    fn renew_patience(&mut self, now: Time) {
        self.patience_ends = now + millis(self.random.u64(1000..8000));
    }

    fn connect(&mut self, scene: &Scene<'_>) {
        if scene.now >= self.offline_until
            && let Some(serving) = self.random.choice(scene.brokers)
        {
            (self.link, self.connect_epoch) = (Some(Link::open(serving, scene.now)), scene.epoch);
            let connect = if self.name == CHATTER { Connect::new } else { Connect::persistent };
            self.send(&connect(&self.name).encode());
            self.renew_patience(scene.now);
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        self.link.iter_mut().for_each(|link| link.send(bytes));
    }

    fn send_step(&mut self, step: Step, id: u16) {
        self.send(&frame(step as u8, &id.bytes()));
    }

    fn take(&mut self, packet: Packet, epoch: u64, scene: &mut Scene<'_>) {
        match packet {
            Packet::ConnAck { reason: 0, session_present, .. } => {
                let is_expected = self.has_session && self.name != CHATTER;
                assert!(session_present || !is_expected, "{} has lost its session", self.name);
                assert!(epoch >= self.connect_epoch, "a deposed leader has let a client in");
                self.is_connected = true;
                self.resume(scene.epoch);
            }
            Packet::SubAck { reasons, .. } => self.has_session = reasons == [2],
            Packet::Publish(message) => {
                if message.qos == 1 || self.unreleased.insert(message.id) {
                    scene.ledger.arrive(&message, self.destination.unwrap());
                }
                self.send_step(
                    if message.qos == 1 { Step::PubAck } else { Step::PubRec },
                    message.id,
                );
            }
            Packet::Step { step: Step::PubRel, id, .. } => {
                self.unreleased.remove(&id);
                self.send_step(Step::PubComp, id);
            }
            Packet::Step { step, id, reason, .. } => {
                let position = self.outgoing.iter().position(|it| it.message.id == id).unwrap();
                let sent = &mut self.outgoing[position];
                let is_accepted = step != Step::PubComp && reason < 0x80;
                if is_accepted {
                    assert!(epoch >= sent.epoch, "a deposed leader has acknowledged a new message");
                    scene.ledger.acknowledge(&sent.message);
                }
                if is_accepted && step == Step::PubRec {
                    sent.is_received = true;
                    self.send_step(Step::PubRel, id);
                } else {
                    self.outgoing.remove(position);
                }
            }
            _ => {}
        }
    }

    fn resume(&mut self, epoch: u64) {
        match self.destination {
            None => self.has_session = true,
            Some(_) if self.has_session => {}
            Some(it) => self.send(&Version::V5.subscribe(1, &[(it.filter(), 2)], &[])),
        }
        let mut outgoing = std::mem::take(&mut self.outgoing);
        for sent in &mut outgoing {
            (sent.message.duplicate, sent.epoch) = (true, epoch);
            match sent.is_received {
                true => self.send_step(Step::PubRel, sent.message.id),
                false => self.send(&sent.message.encode(Version::V5)),
            }
        }
        self.outgoing = outgoing;
    }
}

fn describe(packet: &Packet) -> String {
    match packet {
        Packet::Publish(it) => format!("PUBLISH {} at QoS {}: {:.6}", it.id, it.qos, it.text()),
        Packet::ConnAck { reason, .. } => format!("CONNACK {reason}"),
        other => format!("{other:?}"),
    }
}
