//! A client that receives: a member of the group, or a plain subscriber.

use divvy_mqtt::clock::Time;

use super::ledger::Ledger;
use crate::support::*;

pub struct Receiver {
    pub connect: Connect,
    pub qos: u8,
    pub link: Option<Link>,
    pub is_subscribed: bool,
    /// Names its current session.
    pub session: usize,
    /// Oldest first.
    pub held: Vec<Held>,
}

pub struct Held {
    pub number: usize,
    pub id: u16,
    pub qos: u8,
    pub since: Time,
    pub is_redelivery: bool,
    pub is_overdue: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unanswered,
    /// From an earlier connection, and not yet sent again on this one.
    AwaitingResend,
    AwaitingRelease,
    Released,
}

impl Receiver {
    pub fn new(connect: Connect, qos: u8) -> Self {
        Self { connect, qos, link: None, is_subscribed: false, session: 0, held: Vec::new() }
    }

    pub fn receive_maximum(&self) -> Option<usize> {
        find!(self.connect.properties, ReceiveMaximum).map(usize::from)
    }

    /// This takes over its own connection if it has one.
    pub fn connect(&mut self, world: &World, ledger: &mut Ledger) {
        self.lose_connection(world);
        let link = world.connect(&self.connect);
        if !link.session_present {
            ledger.sessions_begun += 1;
            (self.session, self.is_subscribed) = (ledger.sessions_begun, false);
            self.held.clear();
        }
        self.link = Some(link);
    }

    /// Returns the link, for the caller to break or not.
    pub fn lose_connection(&mut self, world: &World) -> Option<Link> {
        self.held.retain(|held| held.qos == 2);
        self.held.iter_mut().for_each(|held| held.stage = Stage::AwaitingResend);
        self.notice_end_of_session(world);
        self.link.take()
    }

    pub fn notice_end_of_session(&mut self, world: &World) {
        if world.broker.client(&self.connect.client_id, world.now()).is_none() {
            self.held.clear();
            self.is_subscribed = false;
        }
    }

    /// The next message that is new to this session. `None` once there is nothing more to read.
    pub fn receive(&mut self, packet: Packet, now: Time) -> Option<Message> {
        let link = self.link.as_mut()?;
        let known = |held: &[Held], id| held.iter().position(|held| held.id == id);
        match packet {
            Packet::Step { step: Step::PubRel, id, .. } => match known(&self.held, id) {
                Some(index) => self.held[index].stage = Stage::Released,
                None => link.send_step(Step::PubComp, id, 0),
            },
            Packet::Publish(message) => {
                if let Some(index) = known(&self.held, message.id) {
                    let held = &mut self.held[index];
                    assert!(
                        message.duplicate && held.stage == Stage::AwaitingResend,
                        "[MQTT-2.2.1-4]"
                    );
                    assert_eq!(held.number, number(&message.payload));
                    held.stage = Stage::Unanswered;
                    return None;
                }
                self.held.push(Held {
                    number: number(&message.payload),
                    id: message.id,
                    qos: message.qos,
                    since: now,
                    is_redelivery: attempt(&message) != Some(1)
                        && (attempt(&message).is_some() || link.version != Version::V5),
                    is_overdue: false,
                    stage: Stage::Unanswered,
                });
                assert!(
                    self.held.len() <= self.receive_maximum().unwrap_or(usize::MAX),
                    "[MQTT-3.3.4-9]"
                );
                return Some(message);
            }
            other => panic!("unexpected {other:?}"),
        }
        None
    }

    /// Takes the next step for one message. Returns the message if that answered it in time.
    pub fn answer(&mut self, index: usize, refuses: bool) -> Option<usize> {
        let (link, held) = (self.link.as_mut()?, self.held.get_mut(index)?);
        let reason = if refuses && link.version == Version::V5 { 0x80 } else { 0 };
        match (held.stage, held.qos) {
            (Stage::Unanswered, 1) => link.send_step(Step::PubAck, held.id, reason),
            (Stage::Unanswered, _) => {
                link.send_step(Step::PubRec, held.id, reason);
                held.stage = Stage::AwaitingRelease;
                if reason == 0 {
                    return Some(held.number);
                }
            }
            (Stage::Released, _) => link.send_step(Step::PubComp, held.id, 0),
            (Stage::AwaitingResend | Stage::AwaitingRelease, _) => return None,
        }
        let held = self.held.remove(index);
        (!held.is_overdue && reason == 0).then_some(held.number)
    }

    pub fn has(&self, number: usize) -> bool {
        self.held.iter().any(|held| held.number == number && !held.is_overdue)
    }
}
