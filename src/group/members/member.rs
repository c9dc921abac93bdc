//! One session's place in one group.

use std::sync::Arc;
use std::time::Duration;

use super::blame::DeliveryOrder;
use super::credit::Credit;
use super::timeouts::Timeouts;
use super::unanswered::{ADDED_BYTES, Unanswered};
use crate::clock::Time;
use crate::config::{AckMode, GroupSettings};
use crate::group::answer::Token;
use crate::group::backlog::Spot;
use crate::group::{GroupName, MemberReport};
use crate::message::{Content, Publication, PublisherId};
use crate::metrics::Meter;
use crate::outbox::{self, Delivery, Finished, Label, Need, Outbox, Outcome, Run, Source};
use crate::protocol::reply::Peer;
use crate::protocol::{QoS, Version, lower_qos};
use crate::queue::marks::Secret;
use crate::queue::{DeliveryOptions, Entry, Place, Queue};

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
    pub asks_for_explicit_answers: bool,
    /// The ACL has come to shut it out of the group.
    pub is_barred: bool,
    /// It may read only some of the group's topics, so its account is asked about each.
    pub needs_acl_filter: bool,
}

/// A job that was taken back from a member that had not answered for it.
pub(in crate::group) struct Recalled {
    pub entry: Entry,
    /// Of its delivery, which the member may still answer.
    pub number: u32,
    /// Of its token, if it has one.
    pub secret: Option<Secret>,
    /// Otherwise it was only waiting behind the job that is.
    pub is_to_blame: bool,
}

/// What the group knows of one member. The jobs that it holds are in its outbox and only counted
/// here, unless it answers for them explicitly. It is changed only through `Members`, which keeps
/// its sums and its picker in step.
pub(in crate::group) struct Member {
    spec: MemberSpec,
    /// Of the current connection, or else of the last.
    peer: Peer,
    is_online: bool,
    /// Its account's kind, kept here so that dealing need not look there.
    is_internal: bool,
    /// It has unsubscribed, and stays only until it has answered for its jobs.
    is_leaving: bool,
    /// Whether it has to answer explicitly for the jobs that it is sent from now on.
    is_explicit: bool,
    /// Present once it has had to.
    unanswered: Option<Box<Unanswered>>,
    credit: Credit,
    /// What is left of the count that it subscribed with. Unlike credit, this holds for QoS 0 too.
    still_wanted: u64,
    /// Unanswered deliveries whose jobs are still its own, and those whose jobs were taken back.
    in_flight: u32,
    recalled: u32,
    order: DeliveryOrder,
    timeouts: Timeouts,
    awaits_buffer: bool,
    awaits_window: bool,
    was_reported_silent: bool,
    /// It cannot take any parked message before this one. Not used under `hash`.
    parked_from: Spot,
    completed: Meter,
    ack_time: Option<Duration>,
}

/// A job on its third attempt, or on its last, is suspected of bringing its workers down, unless
/// its last worker outlived it.
#[inline]
fn is_suspect(options: &DeliveryOptions, settings: &GroupSettings) -> bool {
    options.attempt >= settings.max_attempts.clamp(2, 3) && !options.spared_its_worker()
}

impl Member {
    pub(super) fn new(spec: MemberSpec) -> Self {
        Self {
            is_internal: spec.outbox.account.is_internal(),
            spec,
            peer: Peer::new(Version::V5),
            is_online: false,
            is_leaving: false,
            is_explicit: false,
            unanswered: None,
            credit: Credit::default(),
            still_wanted: u64::MAX,
            in_flight: 0,
            recalled: 0,
            order: DeliveryOrder::default(),
            timeouts: Timeouts::new(),
            awaits_buffer: false,
            awaits_window: false,
            was_reported_silent: false,
            parked_from: Spot::MIN,
            completed: Meter::default(),
            ack_time: None,
        }
    }

    pub fn client_id(&self) -> &str {
        self.spec.outbox.account.client_id()
    }

    /// Otherwise all that it is sent is gone at once.
    #[inline]
    pub(super) fn acknowledges(&self) -> bool {
        self.is_explicit || self.spec.qos != QoS::AtMostOnce
    }

    #[inline]
    pub fn is_explicit(&self) -> bool {
        self.is_explicit
    }

    #[inline]
    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub(super) fn recalled(&self) -> u32 {
        self.recalled
    }

    #[inline]
    pub(super) fn is_subscribed(&self) -> bool {
        !self.is_leaving
    }

    /// Whether it may be given work, now or when it is back.
    #[inline]
    pub(super) fn is_candidate(&self) -> bool {
        !self.is_leaving && !self.spec.is_barred && !self.lacks_mqtt_5()
    }

    /// Only MQTT 5 can carry a token.
    #[inline]
    pub(super) fn lacks_mqtt_5(&self) -> bool {
        self.is_explicit && self.peer.version != Version::V5
    }

    #[inline]
    pub(super) fn is_available(&self) -> bool {
        self.is_online && self.is_candidate()
    }

    /// A job of its has timed out, and it has answered nothing since. Others get work first.
    #[inline]
    pub(super) fn is_overdue(&self) -> bool {
        self.order.is_overdue()
    }

    #[inline]
    pub(super) fn is_serving(&self) -> bool {
        self.is_available() && !self.is_overdue()
    }

    /// Whether it has left, and has nothing to answer for.
    pub(super) fn is_done(&self) -> bool {
        self.is_leaving && self.in_flight == 0 && self.recalled == 0
    }

    /// Its unanswered deliveries, without those that it has passed by answering a later one.
    #[inline]
    fn not_passed(&self) -> u32 {
        self.order.not_passed().min(self.in_flight + self.recalled)
    }

    /// The jobs that it is likely to be working on, or to have yet to start.
    #[inline]
    pub(super) fn load(&self) -> u32 {
        self.in_flight.max(self.not_passed())
    }

    #[inline(always)]
    fn has_credit(&self, now: Time) -> bool {
        if self.is_explicit {
            let has_room = self.unanswered.as_ref().is_some_and(|jobs| jobs.has_room());
            return !self.awaits_window && has_room && self.in_flight < self.credit.window(now);
        }
        let held = if self.credit.is_adaptive() { self.not_passed() } else { self.load() };
        // Deliveries that it will never answer must not keep it idle for good.
        !self.awaits_window && (held < self.credit.window(now) || self.in_flight == 0)
    }

    /// Whether it can be sent a message of this QoS now, as far as the group knows.
    #[inline(always)]
    pub fn is_ready_for(&self, qos: QoS, now: Time) -> bool {
        let is_free = lower_qos(qos, self.spec.qos) == QoS::AtMostOnce && !self.is_explicit;
        self.is_available()
            && !self.awaits_buffer
            && self.still_wanted > 0
            && (is_free || self.has_credit(now))
    }

    /// About how many jobs it has lately been getting through in one `turn`.
    pub(super) fn pace(&self, turn: Duration) -> usize {
        self.credit.pace(turn)
    }

    #[inline]
    pub fn options(&self, content: Content<'_>) -> DeliveryOptions {
        let MemberSpec { qos, retain_as_published, subscription_id, .. } = self.spec;
        let envelope = content.envelope();
        let retain = envelope.retain && retain_as_published;
        DeliveryOptions::new(lower_qos(envelope.qos, qos), retain, subscription_id)
    }

    #[inline(always)]
    pub(super) fn fits(&self, content: Content<'_>) -> bool {
        let added = ADDED_BYTES * u32::from(self.is_explicit);
        let max_packet_size = self.peer.max_packet_size.saturating_sub(added);
        outbox::fits(&Peer { max_packet_size, ..self.peer }, content, &self.options(content))
    }

    /// Whether it could ever be sent this message.
    #[inline(always)]
    pub fn accepts(&self, content: Content<'_>) -> bool {
        self.fits(content)
            && (!self.spec.needs_acl_filter || self.spec.outbox.account.may_read(content.topic()))
            && !(self.is_internal && self.has_published(content))
    }

    /// An internal client is never dealt what it has brought in, which would go back to where it
    /// came from. Out of line, since no other member is asked.
    #[inline(never)]
    fn has_published(&self, content: Content<'_>) -> bool {
        content.envelope().publisher == PublisherId::of(self.client_id())
    }

    /// Like `accepts`, but a job that has come back waits for a member that is not overdue, if
    /// the group `has_serving` ones. It may have come back from this very member.
    #[inline(always)]
    pub(super) fn suits(&self, entry: &Entry, has_serving: bool) -> bool {
        self.accepts(entry.content())
            && !(entry.options.attempt > 0 && self.is_overdue() && has_serving)
    }

    pub fn parked_from(&self) -> Spot {
        self.parked_from
    }

    pub(super) fn set_parked_from(&mut self, spot: Spot) {
        self.parked_from = spot;
    }

    pub(super) fn set_spec(&mut self, spec: MemberSpec) {
        self.spec = spec;
    }

    /// Works out whether it answers explicitly. A bridge never does, since it acknowledges a job
    /// only once its remote has.
    pub(super) fn set_ack_mode(&mut self, mode: AckMode, new: impl FnOnce() -> Box<Unanswered>) {
        let is_wanted = self.spec.asks_for_explicit_answers || mode == AckMode::Explicit;
        self.is_explicit = is_wanted && !self.is_internal;
        if self.is_explicit {
            self.unanswered.get_or_insert_with(new);
        }
    }

    pub(super) fn set_count(&mut self, count: Option<u64>) {
        self.still_wanted = count.unwrap_or(u64::MAX);
    }

    /// It has a new connection, or with `None`, none any more.
    pub(super) fn set_connection(&mut self, peer: Option<Peer>, prefetch: Option<u16>, now: Time) {
        self.is_online = peer.is_some();
        (self.awaits_buffer, self.awaits_window, self.was_reported_silent) = (false, false, false);
        self.note_sign_of_life(now);
        self.timeouts.make_check_due(now);
        if let Some(peer) = peer {
            (self.peer, self.credit) = (peer, Credit::default());
            self.credit.set_limits(peer.receive_maximum, prefetch);
        }
    }

    pub(super) fn reconfigure(&mut self, settings: &GroupSettings, now: Time) {
        self.credit.set_limits(self.peer.receive_maximum, settings.prefetch);
        self.timeouts.make_check_due(now);
    }

    pub(super) fn leave(&mut self) {
        self.is_leaving = true;
    }

    /// Whether its outbox is still to call back for this.
    pub(super) fn set_awaiting(&mut self, need: Need, is_awaiting: bool) {
        match need {
            Need::Buffer => self.awaits_buffer = is_awaiting,
            Need::Window => self.awaits_window = is_awaiting,
        }
    }

    #[inline]
    pub(super) fn age_credit(&mut self, now: Time) {
        self.credit.age(now);
    }

    /// The outbox, to be locked while this member is changed.
    #[inline]
    pub(super) fn outbox(&self) -> Arc<Outbox> {
        self.spec.outbox.clone()
    }

    /// Like `is_ready_for`, and also asks the outbox, which calls back if it has no room.
    #[inline(always)]
    pub(super) fn has_room(&mut self, outbox: &mut outbox::State, qos: QoS, now: Time) -> bool {
        if !self.is_ready_for(qos, now) {
            return false;
        }
        let Some(need) = outbox.job_lacks(lower_qos(qos, self.spec.qos)) else { return true };
        outbox.wait(self.spec.source, need);
        self.set_awaiting(need, true);
        false
    }

    /// Sends a message of `backlog` that it `accepts` and `has_room` for. Returns whether an answer
    /// is due.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        outbox: &mut outbox::State,
        (mut entry, backlog): (Entry, &Queue),
        settings: &GroupSettings,
        now: Time,
    ) -> bool {
        let is_suspect = is_suspect(&entry.options, settings);
        entry.options.readdress(self.options(entry.content()));
        if entry.options.qos() == QoS::ExactlyOnce && self.spec.is_persistent && !self.is_explicit {
            // The exchange is part of the session, whether or not the group is durable.
            backlog.store(&mut entry);
        }
        self.still_wanted -= 1;
        let is_job = !entry.is_qos0() || self.is_explicit;
        let mut label = Label { source: self.spec.source, ..Label::OWN };
        if is_job {
            label.is_probe = self.credit.probe(self.not_passed(), now);
            self.timeouts.note_job(self.in_flight == 0, settings.ack_timeout, now);
            (label.number, label.is_suspect) = (self.count_job(), is_suspect);
        } else {
            self.completed.add(1, now);
        }
        match &mut self.unanswered {
            Some(jobs) if self.is_explicit => {
                jobs.send(Delivery::labelled(entry, label, now), outbox, settings.ack_timeout)
            }
            _ => outbox.send(entry, label, now),
        }
        is_job
    }

    /// Returns the number of the delivery.
    #[inline]
    pub(super) fn count_job(&mut self) -> u32 {
        self.in_flight += 1;
        self.order.add()
    }

    /// Copies QoS 0 messages from the front of `run` into its output. Returns how many, or `None`
    /// if it does not accept the first.
    pub(super) fn send_qos0(&mut self, run: &[Publication<'_>], now: Time) -> Option<usize> {
        let wanted = (run.len() as u64).min(self.still_wanted) as usize;
        let accepted = run.iter().take(wanted).take_while(|next| self.accepts(next.content()));
        let messages @ [first, ..] = &run[..accepted.count()] else { return None };
        let outbox = self.outbox();
        let mut outbox = outbox.lock(now);
        if !self.has_room(&mut outbox, QoS::AtMostOnce, now) {
            return Some(0);
        }
        let run = Run { messages, first: Place::NOWHERE, shared: None };
        let sent = outbox.send_qos0(run, &self.options(first.content()), now);
        self.still_wanted -= sent as u64;
        self.completed.add(sent as u64, now);
        Some(sent)
    }

    /// Takes note of deliveries that ended alike: sent at the same time, with the same outcome, and
    /// all recalled or all not. Returns how long they took, if they were answered in time.
    #[inline]
    pub(super) fn finish(&mut self, alike: &[Finished], now: Time) -> Option<Duration> {
        let (Finished { delivery, outcome }, count) = (alike.first()?, alike.len() as u32);
        let is_recalled = delivery.entry.is_none();
        *(if is_recalled { &mut self.recalled } else { &mut self.in_flight }) -= count;
        match outcome {
            Outcome::Acknowledged => self.completed.add(count.into(), now),
            Outcome::Refused(_) => {}
            // At once, so that the jobs are not dealt to it again.
            Outcome::Returned { .. } => {
                self.is_online = false;
                return None;
            }
            Outcome::SessionEnded | Outcome::Undeliverable => return None,
        }
        if self.order.note_answer(alike.last()?.delivery.number) {
            self.timeouts.note_newest_answer(delivery.sent_at, now);
        }
        self.note_sign_of_life(now);
        if is_recalled {
            return None;
        }
        for _ in alike.iter().take_while(|job| job.delivery.is_probe) {
            self.credit.sample(delivery.sent_at, now);
        }
        self.credit.acknowledged(count, now);
        let took = now - delivery.sent_at;
        self.ack_time = Some(self.ack_time.map_or(took, |average| (7 * average + took) / 8));
        Some(took)
    }

    /// Takes out the delivery that an explicit answer ends. It is then to be finished.
    #[inline]
    pub(super) fn take_answered(&mut self, token: &Token) -> Option<Delivery> {
        self.unanswered.as_mut()?.take_answered(token)
    }

    /// For its tokens, which the counts and the picker do not depend on.
    #[inline]
    pub(super) fn unanswered(&mut self) -> Option<&mut Unanswered> {
        self.unanswered.as_deref_mut()
    }

    /// It is still working on this job. Returns whether it has the job.
    pub(super) fn renew(&mut self, token: &Token, now: Time) -> bool {
        let has_job = self.unanswered.as_mut().is_some_and(|jobs| jobs.renew(token, now));
        if has_job {
            self.note_sign_of_life(now);
        }
        has_job
    }

    pub(super) fn note_sign_of_life(&mut self, now: Time) {
        self.order.clear_overdue();
        self.timeouts.note_progress(now);
    }

    /// If it has left and has nothing to answer for, has its session call back to end it.
    pub(super) fn call_back_if_done(&mut self, now: Time) {
        if self.is_done() && !std::mem::replace(&mut self.awaits_buffer, true) {
            let mut outbox = self.spec.outbox.lock(now);
            outbox.wait(self.spec.source, Need::Buffer);
            outbox.wake();
        }
    }

    /// Its connection has ended. Takes back the jobs that awaited an explicit answer, oldest first.
    /// The oldest is blamed, unless the member `is_blameless` given whether it did any.
    pub(super) fn return_unanswered(
        &mut self,
        is_blameless: impl FnOnce(bool) -> bool,
    ) -> Vec<Recalled> {
        let has_worked = self.unanswered.as_mut().is_some_and(|jobs| jobs.end_connection());
        let mut jobs = self.recall_unanswered(|_, _| true);
        if let Some(oldest) = jobs.first_mut() {
            oldest.is_to_blame = !is_blameless(has_worked);
        }
        jobs
    }

    pub(super) fn next_timeout(&self) -> Time {
        self.timeouts.next()
    }

    /// Whether it has just been offline for `timeout`, with QoS 2 jobs that must wait for it.
    pub(super) fn check_absence(&mut self, timeout: Duration, now: Time) -> bool {
        !self.is_online && self.timeouts.check_absence(timeout, now)
    }

    /// Takes back its QoS 1 jobs that have timed out, oldest first. Under `hash`, later jobs of
    /// their keys go with them, or they would overtake.
    pub(super) fn recall_overdue(
        &mut self,
        key_of: impl Fn(Content<'_>) -> Option<u64>,
        timeout: Duration,
        now: Time,
    ) -> Vec<Recalled> {
        if !self.is_online {
            return Vec::new();
        }
        let mut check = self.timeouts.begin_check(timeout, now);
        let must_go = |entry: &Entry, sent_at| check.must_go(key_of(entry.content()), sent_at);
        let mut jobs = self.recall(timeout, now, must_go);
        self.timeouts.end_check(&check);
        for Recalled { entry, number, is_to_blame, .. } in &mut jobs {
            let is_first_of_key = check.take_first_of_key(key_of(entry.content()));
            *is_to_blame = self.order.blame(*number) && is_first_of_key;
        }
        jobs
    }

    /// Takes back the QoS 1 job at `place`, if it has it.
    pub(super) fn recall_job(
        &mut self,
        place: Place,
        timeout: Duration,
        now: Time,
    ) -> Option<Entry> {
        let mut jobs = self.recall(timeout, now, |entry, _| entry.place == place);
        jobs.pop().map(|job| job.entry)
    }

    fn recall(
        &mut self,
        timeout: Duration,
        now: Time,
        mut must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> Vec<Recalled> {
        let sent = self.spec.outbox.lock(now).recall(self.spec.source, now + timeout, &mut must_go);
        let count = sent.len() as u32;
        (self.in_flight, self.recalled) = (self.in_flight - count, self.recalled + count);
        let unanswered = self.recall_unanswered(must_go);
        self.call_back_if_done(now);
        let recalled =
            |(entry, number)| Recalled { entry, number, secret: None, is_to_blame: false };
        sent.into_iter().map(recalled).chain(unanswered).collect()
    }

    /// These leave nothing behind here. Their tokens are the group's to follow.
    fn recall_unanswered(&mut self, must_go: impl FnMut(&Entry, Time) -> bool) -> Vec<Recalled> {
        let Some(jobs) = &mut self.unanswered else { return Vec::new() };
        let jobs = jobs.recall(self.order.last_sent(), must_go);
        self.in_flight -= jobs.len() as u32;
        let recalled = |(secret, Delivery { entry, number, .. })| {
            Some(Recalled { entry: entry?, number, secret: Some(secret), is_to_blame: false })
        };
        jobs.into_iter().filter_map(recalled).collect()
    }

    /// A member that skipped its whole adaptive window can pass those jobs only if it gets another.
    /// Returns when to look again.
    pub(super) fn check_silence(&mut self, has_work: bool, group: &GroupName, now: Time) -> Time {
        if !self.credit.is_adaptive() || !self.is_serving() {
            return Time::NEVER;
        }
        if now < self.timeouts.silent_from() {
            return self.timeouts.silent_from();
        }
        self.credit.stretch();
        if has_work && !std::mem::replace(&mut self.was_reported_silent, true) {
            tracing::info!(
                ?group,
                client = self.client_id(),
                held = self.in_flight,
                "a member has acknowledged nothing for a while, and more jobs wait; if it needs \
                 more of them before it acknowledges any, set `prefetch` for this group"
            );
        }
        Time::NEVER
    }

    /// Stores its jobs in `backlog`, from which they came.
    pub(super) fn store_jobs(&mut self, backlog: &Queue, now: Time) {
        self.unanswered
            .iter_mut()
            .for_each(|jobs| jobs.store_jobs(self.order.last_sent(), backlog));
        self.spec.outbox.lock(now).store_jobs(self.spec.source, backlog);
    }

    pub(super) fn check_invariants(&self) {
        assert!(!self.is_done() || self.awaits_buffer, "a member that has left is still here");
        let unanswered = self.unanswered.as_ref().map_or(0, |jobs| jobs.len());
        assert!(unanswered <= self.in_flight as usize && (self.is_online || unanswered == 0));
    }

    fn oldest_dealt_at(&self, now: Time) -> Option<Time> {
        if self.in_flight + self.recalled == 0 {
            return None;
        }
        let in_outbox = self.spec.outbox.lock(now).oldest_sent_at(self.spec.source);
        self.unanswered.iter().flat_map(|jobs| jobs.sending_times()).chain(in_outbox).min()
    }

    pub(super) fn report(&self, now: Time) -> MemberReport {
        MemberReport {
            client_id: self.spec.outbox.account.client_id().clone(),
            qos: self.spec.qos,
            is_explicit: self.is_explicit,
            is_online: self.is_online,
            is_leaving: self.is_leaving,
            is_overdue: self.is_overdue(),
            window: self.credit.aged(now).window(now),
            is_window_adaptive: self.credit.is_adaptive(),
            in_flight: self.in_flight,
            oldest_dealt_at: self.oldest_dealt_at(now),
            completed: self.completed,
            ack_time: self.ack_time,
        }
    }
}
