//! One session's place in one group.

use std::sync::Arc;
use std::time::Duration;

use super::GroupTotals;
use super::credit::Credit;
use super::parked::Spot;
use crate::auth::Permissions;
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::message::Content;
use crate::metrics::Meter;
use crate::outbox::{self, Delivery, Need, Outbox, Source};
use crate::protocol::reply::Peer;
use crate::protocol::{QoS, Version, lower_qos};
use crate::queue::{DeliveryOptions, Entry};

/// A job on its third attempt, or on its last, is suspected of bringing its workers down.
#[inline]
fn is_suspect(attempt: u16, settings: &GroupSettings) -> bool {
    attempt >= settings.max_attempts.clamp(2, 3)
}

/// A session's subscription to a group.
#[derive(Clone)]
pub struct MemberSpec {
    pub outbox: Arc<Outbox>,
    /// What the session calls this membership.
    pub source: Source,
    pub qos: QoS,
    pub retain_as_published: bool,
    pub subscription_id: u32,
    pub is_persistent: bool,
    /// The ACL has come to shut it out of the group.
    pub is_barred: bool,
    /// Set if it may read only some of the group's topics.
    pub acl_filter: Option<Arc<Permissions>>,
}

pub(super) struct Member {
    pub spec: MemberSpec,
    /// Of the current connection, or else of the last.
    pub peer: Peer,
    pub is_online: bool,
    /// It is never dealt what it has brought in, which would go back to where it came from.
    pub is_bridge: bool,
    /// Whether the group has it counted among those that are serving.
    pub is_counted: bool,
    /// It has unsubscribed, and stays only until it has answered for its jobs.
    pub is_leaving: bool,
    pub credit: Credit,
    /// What is left of the count that it subscribed with. Unlike credit, this holds for QoS 0 too.
    pub still_wanted: u64,
    pub in_flight: u32,
    /// Jobs that timed out and that it has not answered. It gets nothing new until it has.
    pub overdue: u32,
    pub awaits_buffer: bool,
    pub awaits_window: bool,
    /// No job of its times out before this.
    pub next_timeout: Time,
    /// When it last acknowledged a job, got one while it had none, came or went.
    pub last_progress: Time,
    pub was_reported_silent: bool,
    /// It cannot take any parked message before this one. Not used under `hash`.
    pub parked_from: Spot,
    pub completed: Meter,
    pub ack_time: Option<Duration>,
}

impl Member {
    pub fn new(spec: MemberSpec) -> Self {
        Self {
            is_bridge: spec.is_of_bridge(),
            spec,
            peer: Peer::new(Version::V5),
            is_online: false,
            is_counted: false,
            is_leaving: false,
            credit: Credit::default(),
            still_wanted: u64::MAX,
            in_flight: 0,
            overdue: 0,
            awaits_buffer: false,
            awaits_window: false,
            next_timeout: Time::NEVER,
            last_progress: Time::ZERO,
            was_reported_silent: false,
            parked_from: Spot::MIN,
            completed: Meter::default(),
            ack_time: None,
        }
    }

    pub fn set_online(&mut self, is_online: bool, now: Time) {
        (self.is_online, self.last_progress, self.next_timeout) = (is_online, now, now);
        (self.awaits_buffer, self.awaits_window, self.was_reported_silent) = (false, false, false);
    }

    /// Whether it may be given work, now or when it is back.
    #[inline]
    pub fn is_candidate(&self) -> bool {
        !self.is_leaving && !self.spec.is_barred
    }

    #[inline]
    pub fn is_serving(&self) -> bool {
        self.is_online && self.is_candidate() && self.overdue == 0
    }

    /// Whether it can be sent a message of this QoS now, as far as the group knows.
    #[inline]
    pub fn is_ready_for(&self, qos: QoS, now: Time) -> bool {
        let has_credit = || !self.awaits_window && self.in_flight < self.credit.window(now);
        let is_free = lower_qos(qos, self.spec.qos) == QoS::AtMostOnce;
        self.is_serving()
            && !self.awaits_buffer
            && self.still_wanted > 0
            && (is_free || has_credit())
    }

    #[inline]
    pub fn options(&self, content: Content<'_>) -> DeliveryOptions {
        let MemberSpec { qos, retain_as_published, subscription_id, .. } = self.spec;
        let envelope = content.envelope();
        let retain = envelope.retain && retain_as_published;
        DeliveryOptions::new(lower_qos(envelope.qos, qos), retain, subscription_id)
    }

    #[inline(always)]
    pub fn fits(&self, content: Content<'_>) -> bool {
        outbox::fits(&self.peer, content, &self.options(content))
    }

    /// Whether it could ever be sent this message.
    #[inline(always)]
    pub fn accepts(&self, content: Content<'_>) -> bool {
        self.fits(content)
            && self
                .spec
                .acl_filter
                .as_ref()
                .is_none_or(|acl_filter| acl_filter.may_read(content.topic()))
            && !(self.is_bridge && self.spec.has_published(content))
    }

    /// Like `is_ready_for`, and also asks the outbox, which calls back if it has no room.
    #[inline(always)]
    pub fn has_room(&mut self, outbox: &mut outbox::State, qos: QoS, now: Time) -> bool {
        if !self.is_ready_for(qos, now) {
            return false;
        }
        let Some(need) = outbox.job_lacks(lower_qos(qos, self.spec.qos)) else { return true };
        outbox.wait(self.spec.source, need);
        *self.awaits(need) = true;
        false
    }

    #[inline]
    pub fn complete(&mut self, count: u64, totals: &mut GroupTotals, now: Time) {
        self.completed.add(count, now);
        totals.completed.add(count, now);
    }

    pub fn awaits(&mut self, need: Need) -> &mut bool {
        match need {
            Need::Buffer => &mut self.awaits_buffer,
            Need::Window => &mut self.awaits_window,
        }
    }

    /// Sends a message that it `accepts` and `has_room` for. Returns whether an answer is due.
    #[inline(always)]
    pub fn send(
        &mut self,
        outbox: &mut outbox::State,
        mut entry: Entry,
        settings: &GroupSettings,
        totals: &mut GroupTotals,
        now: Time,
    ) -> bool {
        let attempt = entry.options.attempt;
        entry.options = self.options(entry.content());
        entry.options.attempt = attempt;
        self.still_wanted -= 1;
        let is_job = !entry.is_qos0();
        let mut delivery = Delivery::new(entry, self.spec.source, now);
        if is_job {
            delivery.is_probe = self.credit.probe(self.in_flight, now);
            delivery.is_suspect = is_suspect(attempt, settings);
            if self.in_flight == 0 {
                (self.last_progress, self.next_timeout) = (now, now + settings.ack_timeout);
            } else if self.next_timeout == Time::NEVER {
                self.next_timeout = now + settings.ack_timeout;
            }
            self.in_flight += 1;
        } else {
            self.complete(1, totals, now);
        }
        outbox.send(delivery);
        is_job
    }
}
