//! The receiving side of the QoS 1 and 2 exchanges.

use divvy_mqtt::clock::Time;

use super::settings::ACK_TIMEOUT;
use super::situation::{Situation, Tally};
use crate::support::*;

#[derive(Default)]
pub struct Receiver {
    pub link: Option<Link>,
    pub receive_maximum: Option<usize>,
    /// Oldest first.
    pub held: Vec<Held>,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// `None` for the deletion of a retained message.
    pub number: Option<usize>,
    pub qos: u8,
    pub is_job: bool,
    pub is_retained: bool,
    pub since: Time,
    pub may_be_redelivery: bool,
    pub is_overdue: bool,
    id: u16,
    stage: Stage,
    /// Once it has been, it is not refused when it is sent again.
    is_accepted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Unanswered,
    /// From an earlier connection, and not yet sent again on this one.
    AwaitingResend,
    AwaitingRelease,
    Released,
}

pub fn number_of(message: &Message) -> Option<usize> {
    message.payload.split(|&byte| byte == b' ').next().filter(|it| !it.is_empty()).map(number)
}

impl Receiver {
    /// Returns the link, for the caller to break or not.
    pub fn lose_connection(&mut self) -> Option<Link> {
        self.held.retain(|held| held.qos == 2);
        self.held.iter_mut().for_each(|held| held.stage = Stage::AwaitingResend);
        self.link.take()
    }

    /// Returns the message, unless the packet only goes on with a QoS 2 exchange.
    pub fn receive(
        &mut self,
        packet: Packet,
        is_member: bool,
        tally: &mut Tally,
        now: Time,
    ) -> Option<Message> {
        let link = self.link.as_mut()?;
        let known = |held: &[Held], id| held.iter().position(|held| held.id == id);
        match packet {
            Packet::Step { step: Step::PubRel, id, .. } => match known(&self.held, id) {
                Some(index) => self.held[index].stage = Stage::Released,
                None => link.send_step(Step::PubComp, id, 0),
            },
            Packet::Publish(message) if message.qos == 0 => return Some(message),
            Packet::Publish(message) => {
                if let Some(index) = known(&self.held, message.id) {
                    let held = &mut self.held[index];
                    let is_resend = message.duplicate && held.stage == Stage::AwaitingResend;
                    assert!(is_resend && held.number == number_of(&message), "[MQTT-2.2.1-4]");
                    held.stage = Stage::Unanswered;
                    tally.note(Situation::Qos2ResentByBroker);
                    return None;
                }
                self.held.push(Held {
                    number: number_of(&message),
                    qos: message.qos,
                    is_job: is_member && message.topic.starts_with("jobs/"),
                    is_retained: message.retain,
                    since: now,
                    may_be_redelivery: attempt(&message) > Some(1) || link.version != Version::V5,
                    is_overdue: false,
                    id: message.id,
                    stage: Stage::Unanswered,
                    is_accepted: false,
                });
                let window = self.receive_maximum.unwrap_or(usize::MAX);
                assert!(self.held.len() <= window, "[MQTT-3.3.4-9]");
                return Some(message);
            }
            // Operator, shutdown, and overflow or being stuck.
            Packet::Disconnect { reason: 0x98 | 0x8B | 0x97, .. } => {}
            other => panic!("unexpected {other:?}"),
        }
        None
    }

    /// Takes the next step for one message. If that is PUBACK or PUBREC, returns the message and
    /// whether it was refused, which only MQTT 5 can do and the model does only to jobs.
    pub fn answer(&mut self, index: usize, would_refuse: bool) -> Option<(Held, bool)> {
        let (link, held) = (self.link.as_mut()?, *self.held.get(index)?);
        let refuses =
            would_refuse && held.is_job && !held.is_accepted && link.version == Version::V5;
        let step = match (held.stage, held.qos) {
            (Stage::Unanswered, 1) => Step::PubAck,
            (Stage::Unanswered, _) => Step::PubRec,
            (Stage::Released, _) => Step::PubComp,
            (Stage::AwaitingResend | Stage::AwaitingRelease, _) => return None,
        };
        trace!("  {step:?} for {:?}, refused {refuses}", held.number);
        link.send_step(step, held.id, if refuses && step != Step::PubComp { 0x80 } else { 0 });
        if step == Step::PubRec && !refuses {
            self.held[index] = Held { stage: Stage::AwaitingRelease, is_accepted: true, ..held };
        } else {
            self.held.remove(index);
        }
        (step != Step::PubComp).then_some((held, refuses))
    }

    /// Whether it holds overdue jobs, and no other than this one.
    pub fn has_only_overdue_beside(&self, number: usize) -> bool {
        self.held.iter().any(|held| held.is_overdue) && self.jobs().all(|held| held == number)
    }

    /// Whether the broker may end its connection for being able to send it nothing.
    pub fn is_stuck(&self, now: Time) -> bool {
        Some(self.held.len()) == self.receive_maximum
            && self.held.iter().all(|held| held.is_overdue && held.since + ACK_TIMEOUT <= now)
    }

    /// The jobs that are this member's and no one else's.
    pub fn jobs(&self) -> impl Iterator<Item = usize> {
        self.held.iter().filter(|held| held.is_job && !held.is_overdue).filter_map(|it| it.number)
    }
}
