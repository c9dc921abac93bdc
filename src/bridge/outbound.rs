//! Messages from the local broker on their way to the remote one, and its answers to them.

use std::collections::VecDeque;
use std::time::Duration;

use super::local;
use super::rate::Rate;
use super::rules::{Mapper, quote};
use super::splice::Ends;
use super::status::Status;
use super::suspect::{PROMPTLY, QUIET_BEFORE_TRIAL, Suspect};
use crate::client::Backoff;
use crate::clock::Time;
use crate::collections::Set;
use crate::config::{Bridge, Limits};
use crate::protocol::{
    Ack, AckKind, AckReason, Frame, Publish, QoS, Verdict, Violation, lower_qos, user_properties,
};
use crate::queue::ENTRY_OVERHEAD;

const QUOTA_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
const IMPLEMENTATION_SPECIFIC_ERROR: u8 = 0x83;
const PACKET_ID_IN_USE: u8 = 0x91;
const DUPLICATE: u8 = 0x08;

/// The user property that a group adds to a message that it deals again.
const ATTEMPT: &str = "divvy-attempt";

/// The local session's window bounds what is held here at QoS 1 and 2, in number and in bytes.
pub(super) struct Outbound<'a> {
    status: &'a Status,
    mapper: Mapper<'a>,
    suspect: &'a mut Suspect,
    /// Not yet sent, or to be sent again.
    waiting: VecDeque<Job>,
    rate: Rate,
    /// The memory of the QoS 0 messages that are `waiting` for the rate, and its limit.
    qos0_memory: usize,
    max_qos0_memory: usize,
    unanswered: VecDeque<Unanswered>,
    /// Over the remote's quota. They go again once all that followed them has been answered.
    put_off: Vec<Job>,
    /// How many may be unanswered. A refusal makes it 1. Once all that was put off has been
    /// accepted, each acceptance adds 1.
    allowance: usize,
    paused_until: Time,
    backoff: Backoff,
    /// The ids of QoS 2 messages whose PUBREL the remote does not expect.
    downgraded: Set<u16>,
    /// PUBREL packets that the remote has yet to answer.
    releases: usize,
    /// Since when the remote has owed the answer that is due next.
    silent_since: Time,
    pub sent: u64,
    pub too_large: usize,
    pub over_rate: usize,
}

/// A PUBLISH as the local broker wrote it.
struct Job {
    first_byte: u8,
    body: Box<[u8]>,
    was_put_off: bool,
}

/// A job that the remote has been sent.
struct Unanswered {
    packet_id: u16,
    local_qos: QoS,
    sent_at: Time,
    job: Job,
}

impl<'a> Outbound<'a> {
    pub fn new(
        settings: &'a Bridge,
        limits: &Limits,
        status: &'a Status,
        suspect: &'a mut Suspect,
        now: Time,
    ) -> Self {
        let (allowance, paused_until) = match suspect.is_due_for_trial() {
            true => (1, now + QUIET_BEFORE_TRIAL),
            false => (usize::MAX, Time::ZERO),
        };
        Self {
            status,
            mapper: Mapper::new(&settings.outgoing),
            suspect,
            waiting: VecDeque::new(),
            rate: Rate::new(settings.max_rate),
            qos0_memory: 0,
            max_qos0_memory: limits.max_qos0_backlog,
            unanswered: VecDeque::new(),
            put_off: Vec::new(),
            allowance,
            paused_until,
            backoff: QUOTA_BACKOFF,
            downgraded: Set::default(),
            releases: 0,
            silent_since: Time::NEVER,
            sent: 0,
            too_large: 0,
            over_rate: 0,
        }
    }

    /// Takes a PUBLISH from the local broker. At QoS 0 it has no window, and waits only for a rate.
    pub fn take(&mut self, frame: Frame<'_>, ends: &mut Ends, now: Time) -> Result<(), Violation> {
        let memory = qos0_memory(frame);
        if memory > 0 && !self.rate.is_limited() {
            return self.send(frame, ends, now).map(drop);
        } else if memory > 0 && self.qos0_memory > self.max_qos0_memory {
            self.over_rate += 1;
            return Ok(());
        }
        self.qos0_memory += memory;
        self.waiting.push_back(Job {
            first_byte: frame.first_byte,
            body: frame.body.into(),
            was_put_off: false,
        });
        self.send_waiting(ends, now)
    }

    pub fn send_waiting(&mut self, ends: &mut Ends, now: Time) -> Result<(), Violation> {
        if self.unanswered.is_empty() {
            self.put_off.drain(..).rev().for_each(|job| self.waiting.push_front(job));
        }
        while self.paused_until.max(self.rate.next_at()) <= now
            && self.put_off.is_empty()
            && self.unanswered.len() < self.allowance
            && let Some(job) = self.waiting.pop_front()
        {
            let frame = Frame { first_byte: job.first_byte, body: &job.body };
            self.qos0_memory -= qos0_memory(frame);
            self.rate.note_sent(now);
            if let Some((packet_id, local_qos)) = self.send(frame, ends, now)? {
                self.unanswered.push_back(Unanswered { packet_id, local_qos, sent_at: now, job });
            }
        }
        Ok(())
    }

    /// When more may be sent, or the remote will have been silent for `timeout`.
    pub fn deadline(&self, timeout: Duration, now: Time) -> Time {
        let resumes_at = self.paused_until.max(self.rate.next_at());
        let times = [resumes_at, self.silent_since + timeout];
        times.into_iter().filter(|&time| time > now).min().unwrap_or(Time::NEVER)
    }

    /// Whether the remote has owed an answer for `timeout`. Time counts only if it `could_answer`.
    pub fn is_stuck(&mut self, could_answer: bool, timeout: Duration, now: Time) -> bool {
        let is_owed = could_answer && (!self.unanswered.is_empty() || self.releases > 0);
        self.silent_since = if is_owed { self.silent_since.min(now) } else { Time::NEVER };
        self.silent_since + timeout <= now
    }

    /// Returns the packet id and the local QoS if the remote is to answer.
    fn send(
        &mut self,
        frame: Frame<'_>,
        ends: &mut Ends,
        now: Time,
    ) -> Result<Option<(u16, QoS)>, Violation> {
        let publish = Publish::decode(frame, local::VERSION, self.mapper.last_topic())?;
        let (packet_id, local_qos, topic) = (publish.packet_id, publish.qos, publish.topic);
        let reason = match self.forward(publish, frame.first_byte & DUPLICATE != 0, ends) {
            Ok(true) => return Ok(Some((packet_id, local_qos))),
            Ok(false) => AckReason::Success as u8,
            Err(cause) => {
                self.status.complain(format_args!("cannot send {}: {cause}", quote(topic)), now);
                self.too_large += usize::from(local_qos == QoS::AtMostOnce);
                IMPLEMENTATION_SPECIFIC_ERROR
            }
        };
        self.answer(packet_id, local_qos, reason, false, ends);
        Ok(None)
    }

    /// Returns whether the remote is to answer.
    fn forward(
        &mut self,
        publish: Publish<'_>,
        is_duplicate: bool,
        Ends { remote, .. }: &mut Ends,
    ) -> Result<bool, &'static str> {
        let (topic, rule_qos) = self.mapper.map(publish.topic)?;
        let properties = without_last(&publish.properties, ATTEMPT);
        let publish = Publish {
            topic,
            qos: lower_qos(publish.qos, lower_qos(rule_qos, remote.limits.maximum_qos)),
            retain: publish.retain && remote.limits.retain_available,
            properties: properties.into(),
            ..publish
        };
        if remote.outgoing.size_of(&publish) > remote.limits.max_packet_size {
            return Err("it is over the remote's Maximum Packet Size");
        }
        let is_answered = publish.qos != QoS::AtMostOnce;
        remote.outgoing.publish_with_dup(&publish, is_duplicate && is_answered);
        self.sent += u64::from(!is_answered);
        Ok(is_answered)
    }

    /// Takes a PUBACK or PUBREC from the remote. Passed on, a refusal makes a dead letter.
    pub fn take_answer(&mut self, mut ack: Ack, verdict: &Verdict, ends: &mut Ends, now: Time) {
        let index = self.unanswered.iter().position(|sent| sent.packet_id == ack.packet_id);
        let Some(sent) = index.and_then(|index| self.unanswered.remove(index)) else { return };
        // Answers to later messages do not excuse one that the remote has passed over.
        if index == Some(0) {
            self.silent_since = Time::NEVER;
        }
        self.suspect.clear();
        // Only a PUBREL frees an id of QoS 2, so waiting would not help. If the message has been
        // sent before, it is itself what holds the id.
        let is_id_held = ack.kind == AckKind::PubRec && ack.reason == PACKET_ID_IN_USE;
        if is_id_held && sent.job.first_byte & DUPLICATE != 0 {
            ack.reason = AckReason::Success as u8;
        }
        if ack.is_refusal() {
            self.status.complain(format_args!("the remote refused a message: {verdict}"), now);
        } else {
            self.sent += 1;
            if self.put_off.is_empty() {
                self.allowance = self.allowance.saturating_add((!sent.job.was_put_off).into());
                self.backoff.reset();
            }
        }
        if ack.reason == AckReason::QuotaExceeded as u8
            || ack.reason == PACKET_ID_IN_USE && !is_id_held
        {
            if self.put_off.is_empty() {
                self.paused_until = now + self.backoff.next_pause();
            }
            self.allowance = 1;
            return self.put_off.push(Job { was_put_off: true, ..sent.job });
        }
        self.answer(ack.packet_id, sent.local_qos, ack.reason, ack.kind == AckKind::PubRec, ends);
    }

    /// The remote has hung up. Returns whether that makes a dead letter of the oldest message.
    pub fn hung_up(&mut self, max_attempts: u16, ends: &mut Ends, now: Time) -> bool {
        let oldest = self.unanswered.pop_front().filter(|sent| now < sent.sent_at + PROMPTLY);
        let Some(Unanswered { packet_id, local_qos, job, .. }) = oldest else { return false };
        let frame = Frame { first_byte: job.first_byte, body: &job.body };
        let Ok(publish) = Publish::decode(frame, local::VERSION, &[]) else { return false };
        if !self.suspect.accuse(&publish, max_attempts) {
            return false;
        }
        self.suspect.clear();
        self.status.give_up(quote(publish.topic));
        self.answer(packet_id, local_qos, IMPLEMENTATION_SPECIFIC_ERROR, false, ends);
        true
    }

    fn answer(
        &mut self,
        packet_id: u16,
        qos: QoS,
        reason: u8,
        awaits_release: bool,
        ends: &mut Ends,
    ) {
        let kind = match qos {
            QoS::AtMostOnce => return,
            QoS::AtLeastOnce => AckKind::PubAck,
            QoS::ExactlyOnce => AckKind::PubRec,
        };
        let ack = Ack { kind, packet_id, reason };
        if kind == AckKind::PubRec && !awaits_release && !ack.is_refusal() {
            self.downgraded.insert(packet_id);
        }
        ends.local.answers.ack(ack);
    }

    /// Takes a PUBREL from the local broker.
    pub fn release(&mut self, release: Ack, Ends { local, remote }: &mut Ends) {
        let packet_id = release.packet_id;
        if self.downgraded.remove(&packet_id) || remote.limits.maximum_qos != QoS::ExactlyOnce {
            local.answers.ack(Ack::new(AckKind::PubComp, packet_id, AckReason::Success));
        } else {
            remote.outgoing.ack(release);
            self.releases += 1;
        }
    }

    /// Takes a PUBCOMP from the remote.
    pub fn complete(&mut self, completion: Ack, ends: &mut Ends) {
        self.releases = self.releases.saturating_sub(1);
        if self.unanswered.is_empty() {
            self.silent_since = Time::NEVER;
        }
        ends.local.answers.ack(completion);
    }
}

/// 0 at any other QoS.
fn qos0_memory(frame: Frame<'_>) -> usize {
    if frame.first_byte & 0x06 == 0 { frame.body.len() + ENTRY_OVERHEAD } else { 0 }
}

/// Cuts off a user property that this broker has put at the end of the block.
fn without_last<'a>(properties: &'a [u8], name: &str) -> &'a [u8] {
    let last = user_properties(properties).last().filter(|(last, _)| *last == name.as_bytes());
    let Some((name, value)) = last else { return properties };
    let is_at_end = value.as_ptr_range().end == properties.as_ptr_range().end;
    &properties[..properties.len() - if is_at_end { 5 + name.len() + value.len() } else { 0 }]
}
