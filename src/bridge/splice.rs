//! One connection to the remote broker, spliced to one to the local broker.

use std::collections::BTreeSet;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll};

use tokio::time::{Sleep, sleep_until};

use super::inbound::Inbound;
use super::local::{self, Local};
use super::outbound::Outbound;
use super::status::Status;
use super::suspect::Suspect;
use crate::broker::Broker;
use crate::client::{ClientError, Connection};
use crate::clock::Time;
use crate::config::{Bridge, INTERNAL_SHARE_NAME};
use crate::metrics::Counter;
use crate::protocol::{
    Ack, AckKind, Frame, Response, RetainHandling, SubscriptionOptions, Violation, lower_qos,
};

#[derive(Debug, thiserror::Error)]
pub(super) enum SpliceError {
    #[error(transparent)]
    Remote(#[from] ClientError),
    #[error("the local broker ended the bridge's connection")]
    Local,
    #[error("connecting again for incoming messages that had found no room")]
    Resend,
    /// MQTT allows sending it again only on a new connection [MQTT-4.4.0-1].
    #[error(
        "the remote has left a message unanswered for twice keep_alive; if it discards what is over a rate, set max_rate"
    )]
    Unanswered,
}

impl From<Violation> for SpliceError {
    fn from(violation: Violation) -> Self {
        Self::Remote(violation.into())
    }
}

pub(super) struct Ends {
    pub local: Local,
    pub remote: Connection,
}

/// Passes packets between a bridge's two connections, for as long as both last. It belongs to the
/// bridge's thread. It keeps each packet id on the way across, so neither broker lets go of a
/// message before the other has it.
pub(super) struct Splice<'a> {
    broker: &'a Broker,
    settings: &'a Bridge,
    status: &'a Status,
    ends: Ends,
    outbound: Outbound<'a>,
    inbound: Inbound<'a>,
    /// The ids of the SUBSCRIBE and UNSUBSCRIBE packets that the remote has yet to answer.
    requests: BTreeSet<u16>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<'a> Splice<'a> {
    pub fn new(
        broker: &'a Arc<Broker>,
        settings: &'a Bridge,
        status: &'a Status,
        suspect: &'a mut Suspect,
        remote: Connection,
    ) -> Self {
        let now = broker.now();
        let local = Local::connect(broker, settings, &remote.limits, now);
        Self {
            broker,
            settings,
            status,
            ends: Ends { local, remote },
            outbound: Outbound::new(
                settings,
                &broker.context.config().limits,
                status,
                suspect,
                now,
            ),
            inbound: Inbound::new(settings, &broker.context.config().limits, status),
            requests: BTreeSet::new(),
            timer: None,
        }
    }

    /// Subscribes even in a session that is present: the last link may have ended before it could.
    pub fn subscribe(&mut self, earlier: &BTreeSet<String>) {
        let (rules, outgoing) = (&self.settings.incoming, &mut self.ends.remote.outgoing);
        let maximum_qos = self.ends.remote.limits.maximum_qos;
        let mut packet_ids = (1..=u16::MAX).inspect(|&id| _ = self.requests.insert(id));
        for (rule, packet_id) in rules.iter().zip(&mut packet_ids) {
            let options = SubscriptionOptions {
                qos: lower_qos(rule.qos, maximum_qos),
                // [MQTT-3.8.3-4]
                no_local: rule.share_name.is_none(),
                retain_as_published: true,
                retain_handling: RetainHandling::IfNew,
                explicit_answers: false,
            };
            outgoing.subscribe(packet_id, &rule.subscription, options);
        }
        let stale = earlier.iter().filter(|it| rules.iter().all(|rule| rule.subscription != **it));
        for (filter, packet_id) in stale.zip(packet_ids) {
            outgoing.unsubscribe(packet_id, filter);
        }
    }

    pub fn is_subscribed(&self) -> bool {
        self.requests.is_empty()
    }

    /// One bounded step. It is ready if anything moved, and should then be called again.
    pub fn poll_step(&mut self, task: &mut Task<'_>) -> Poll<Result<(), SpliceError>> {
        let now = self.broker.now();
        let outcome = self.step(task, now);
        self.report();
        if let Err(SpliceError::Remote(error)) = &outcome {
            self.assign_blame(error, now);
        }
        if outcome? { Poll::Ready(Ok(())) } else { self.poll_timer(task, now).map(Ok) }
    }

    fn assign_blame(&mut self, error: &ClientError, now: Time) {
        let (is_certain, is_possible) = match error {
            ClientError::Disconnected(verdict) => {
                (is_about_a_message(verdict.code), may_be_about_a_message(verdict.code))
            }
            ClientError::Io(error) => (false, matches!(error.kind(), ConnectionReset | BrokenPipe)),
            error => (false, matches!(error, ClientError::Closed)),
        };
        let config = self.broker.context.config();
        let max_attempts =
            config.group_settings(INTERNAL_SHARE_NAME, &self.settings.name).max_attempts;
        let is_given_up = is_possible && self.outbound.hung_up(max_attempts, &mut self.ends, now);
        if is_certain && !is_given_up {
            self.ends.local.blame_oldest(now);
        }
    }

    fn step(&mut self, task: &mut Task<'_>, now: Time) -> Result<bool, SpliceError> {
        self.outbound.send_waiting(&mut self.ends, now)?;
        // Messages bring their own packet ids, which must not be those of open requests.
        let may_send = self.is_subscribed() || self.ends.local.is_backed_up();
        let wants_output = may_send && self.ends.remote.outgoing.has_room();
        let output = self.ends.local.poll(task.waker(), wants_output, now);
        if let Some(packets) = &output {
            self.take_from_local(packets, now)?;
        } else if self.ends.local.is_closed() {
            return Err(SpliceError::Local);
        } else if self.inbound.wants_resend(&self.ends.local) {
            return Err(SpliceError::Resend);
        }
        let wants_input = self.inbound.wants_input(&self.ends.local, now);
        let has_transferred = self.ends.remote.poll_transfer(task, wants_input)?.is_ready();
        if wants_input {
            self.take_from_remote(now)?;
        }
        // A slow link may take long to carry a message. One that has stopped fails its keep alive.
        let could_answer = wants_input && self.ends.remote.outgoing.unwritten().is_empty();
        if self.outbound.is_stuck(could_answer, self.ends.remote.answer_timeout(), now) {
            return Err(SpliceError::Unanswered);
        }
        Ok(self.ends.local.feed(now) | has_transferred | output.is_some())
    }

    fn take_from_local(&mut self, mut packets: &[u8], now: Time) -> Result<(), SpliceError> {
        while let Some((frame, rest)) = Frame::split(packets)? {
            packets = rest;
            if frame.is_publish() {
                self.outbound.take(frame, &mut self.ends, now)?;
                continue;
            }
            match Response::decode(frame, local::VERSION)? {
                Response::Ack(ack, _) if ack.kind == AckKind::PubRel => {
                    self.outbound.release(ack, &mut self.ends);
                }
                // "No matching subscribers" is for servers to say, not clients.
                Response::Ack(ack, _) if !ack.is_refusal() => {
                    self.ends.remote.outgoing.ack(Ack { reason: 0, ..ack });
                }
                Response::Ack(ack, _) => self.ends.remote.outgoing.ack(ack),
                Response::SubAck { verdict, .. } if verdict.is_refusal() => {
                    self.status.complain(format_args!("cannot take from a group: {verdict}"), now);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_from_remote(&mut self, now: Time) -> Result<(), SpliceError> {
        if let Some(oversized) = self.ends.remote.incoming.take_oversized() {
            let flaw = "it is over limits.max_packet_size";
            self.inbound.take_flawed(oversized.frame(), flaw, &mut self.ends.local, now)?;
        }
        while let Some(frame) = self.ends.remote.incoming.next_frame()? {
            if frame.is_publish() {
                self.inbound.take(frame, &mut self.ends.local, now)?;
                continue;
            }
            match Response::decode(frame, self.settings.version)? {
                Response::Ack(ack, verdict) => match ack.kind {
                    AckKind::PubAck | AckKind::PubRec => {
                        self.outbound.take_answer(ack, &verdict, &mut self.ends, now)
                    }
                    AckKind::PubRel => self.inbound.release(ack, &mut self.ends.local, now),
                    AckKind::PubComp => self.outbound.complete(ack, &mut self.ends),
                },
                Response::SubAck { packet_id, verdict } => {
                    self.close_request(packet_id)?;
                    let rule = self.settings.incoming.get(usize::from(packet_id) - 1);
                    if let Some(rule) = rule.filter(|_| verdict.is_refusal()) {
                        let filter = &rule.subscription;
                        self.status
                            .complain(format_args!("cannot subscribe to {filter}: {verdict}"), now);
                    }
                }
                Response::UnsubAck { packet_id } => self.close_request(packet_id)?,
                Response::Disconnect(verdict) => Err(ClientError::Disconnected(verdict))?,
                Response::ConnAck { .. } => Err(Violation::forbidden("a second CONNACK"))?,
                Response::Publish(_) | Response::Pong => {}
            }
        }
        Ok(())
    }

    fn close_request(&mut self, packet_id: u16) -> Result<(), Violation> {
        let was_open = self.requests.remove(&packet_id);
        was_open.then_some(()).ok_or(Violation::forbidden("an answer to no request"))
    }

    fn report(&mut self) {
        use std::mem::take;
        self.status.count(take(&mut self.outbound.sent), take(&mut self.inbound.received));
        let metrics = &self.broker.context.metrics;
        metrics.add(Counter::DroppedTooLarge, take(&mut self.outbound.too_large));
        metrics.add(
            Counter::DroppedSlow,
            take(&mut self.inbound.dropped) + take(&mut self.outbound.over_rate),
        );
    }

    fn poll_timer(&mut self, task: &mut Task<'_>, now: Time) -> Poll<()> {
        let deadline = self
            .outbound
            .deadline(self.ends.remote.answer_timeout(), now)
            .min(self.inbound.deadline(now));
        let due = self.broker.context.clock.to_instant(deadline.min(self.ends.local.deadline()));
        self.timer = due.map(|due| Box::pin(sleep_until(due.into())));
        self.timer.as_mut().map_or(Poll::Pending, |timer| timer.as_mut().poll(task))
    }
}

/// Whether a DISCONNECT says that the remote will never take something that it was sent.
fn is_about_a_message(code: u8) -> bool {
    matches!(code, 0x81 | 0x82 | 0x90 | 0x95 | 0x99..=0x9B)
}

/// "Unspecified", "implementation specific" and "not authorized" have other causes too.
fn may_be_about_a_message(code: u8) -> bool {
    is_about_a_message(code) || matches!(code, 0x80 | 0x83 | 0x87)
}
