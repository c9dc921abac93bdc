//! A group's members: who they are, what they hold, and whose turn it is.

mod blame;
mod credit;
mod member;
mod picker;
mod progress;
mod roster;
mod seats;
mod timeouts;
mod unanswered;

use std::sync::Arc;
use std::time::Duration;

pub use member::MemberSpec;
pub(super) use member::{Member, Recalled};
use picker::Picker;
pub(super) use progress::Progress;
use slab::Slab;
use timeouts::SILENCE;
use unanswered::Unanswered;

use super::answer::Token;
use super::backlog::Spot;
use super::{GroupName, MemberReport};
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::context::Context;
use crate::message::{Content, Publication};
use crate::outbox::{Awaiting, Delivery, Finished, Need, Outcome};
use crate::protocol::QoS;
use crate::protocol::reply::Peer;
use crate::queue::{Entry, Place, Queue};

/// Timeouts that fall close together are handled together.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(20);

const TOKEN_DELAY: Duration = Duration::from_millis(20);

/// Who could take a message that the strategy's choice of member cannot.
pub(super) enum Taker {
    Member(usize),
    /// Only a member that is offline or overdue, or one that may yet join.
    Later,
    Nobody,
}

/// What came of offering the front of the backlog to the member whose turn it is.
pub(super) enum Offered {
    Taken,
    /// That member cannot take this message, though another might.
    Unsuitable,
    /// There is no message, or no member has room.
    Nothing,
}

/// Sums over the members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub subscribed: usize,
    /// Those that are online and may be given work, and those of them that are not overdue.
    pub available: usize,
    pub serving: usize,
    pub in_flight: u64,
}

/// Members are known by their index. Every change to one goes through [`Members::update`], so the
/// counts and the picker always agree with them. It lives under its group's lock, and may lock a
/// member's outbox.
pub(super) struct Members {
    context: Arc<Context>,
    /// The group's, for tokens.
    group_number: u64,
    all: Slab<Member>,
    /// Whether any member has had to answer explicitly.
    has_had_explicit: bool,
    /// The members that have tokens to store, and since when one has.
    unsaved: (Vec<usize>, Time),
    counts: Counts,
    picker: Picker,
    progress: Progress,
    settings: GroupSettings,
    /// Members that have gained room, and so may be able to take something that is parked.
    freed: Vec<usize>,
    /// Who can take what has changed since [`Members::take_change`].
    has_changed: bool,
    /// Until then, a message that no member may read waits for a new member. Zero once it is over.
    grace_ends: Time,
    /// When to look for jobs that have timed out.
    check_at: Time,
}

impl Counts {
    #[inline]
    fn of(member: &Member) -> Self {
        Self {
            subscribed: member.is_subscribed().into(),
            available: member.is_available().into(),
            serving: member.is_serving().into(),
            in_flight: member.in_flight().into(),
        }
    }

    #[inline]
    fn replace(&mut self, old: Self, new: Self) {
        self.subscribed = self.subscribed + new.subscribed - old.subscribed;
        self.available = self.available + new.available - old.available;
        self.serving = self.serving + new.serving - old.serving;
        self.in_flight = self.in_flight + new.in_flight - old.in_flight;
    }
}

impl Members {
    pub fn new(context: Arc<Context>, settings: &GroupSettings) -> Self {
        Self {
            context,
            group_number: 0,
            has_had_explicit: false,
            unsaved: (Vec::new(), Time::NEVER),
            all: Slab::new(),
            counts: Counts::default(),
            picker: Picker::new(&settings.strategy),
            progress: Progress::default(),
            settings: settings.clone(),
            freed: Vec::new(),
            has_changed: false,
            grace_ends: Time::ZERO,
            check_at: Time::NEVER,
        }
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Member> {
        self.all.get(index)
    }

    #[inline]
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// The one way to change a member.
    #[inline]
    fn update<R>(
        &mut self,
        index: usize,
        now: Time,
        change: impl FnOnce(&mut Member, &GroupSettings) -> R,
    ) -> R {
        let member = &mut self.all[index];
        member.age_credit(now);
        let before = Counts::of(member);
        let has_unsaved =
            |it: &mut Member| it.unanswered().is_some_and(|it| it.has_unsaved_tokens());
        let had_unsaved = has_unsaved(member);
        let result = change(member, &self.settings);
        if !had_unsaved && has_unsaved(member) {
            self.unsaved.0.push(index);
            self.unsaved.1 = self.unsaved.1.min(now);
        }
        let after = Counts::of(member);
        self.has_changed |= (before.available, before.serving) != (after.available, after.serving);
        if self.counts.in_flight == 0 && after.in_flight > 0 {
            self.progress.note_start(now);
            self.check_at = self.check_at.min(now + self.settings.ack_timeout.min(SILENCE));
        }
        self.counts.replace(before, after);
        self.picker.update(index, member, now);
        result
    }

    /// Like `update`, for a change in which messages the member can take.
    fn reshape(&mut self, index: usize, now: Time, change: impl FnOnce(&mut Member)) {
        self.update(index, now, |member, _| change(member));
        (self.has_changed, self.grace_ends) = (true, now + self.settings.linger);
        self.freed.push(index);
    }

    /// It is offline until told otherwise.
    pub fn add(&mut self, spec: MemberSpec, group_number: u64, now: Time) -> usize {
        let member = Member::new(spec);
        self.counts.replace(Counts::default(), Counts::of(&member));
        self.group_number = group_number;
        let index = self.all.insert(member);
        self.update_ack_mode(index, now);
        index
    }

    pub fn set_spec(&mut self, index: usize, spec: MemberSpec, now: Time) {
        self.reshape(index, now, |member| member.set_spec(spec));
        self.update_ack_mode(index, now);
    }

    fn update_ack_mode(&mut self, index: usize, now: Time) {
        let (context, origin) = (self.context.clone(), (self.group_number, index));
        self.has_had_explicit |= self.update(index, now, |member, settings| {
            member.set_ack_mode(settings.ack, || Unanswered::new(context, origin));
            member.is_explicit()
        });
        self.warn_if_too_old(index);
    }

    fn warn_if_too_old(&self, index: usize) {
        if self.all[index].lacks_mqtt_5() {
            let client = self.all[index].client_id();
            tracing::warn!(client, "a member gets no jobs, since explicit answers need MQTT 5");
        }
    }

    pub fn acknowledges(&self, index: usize) -> bool {
        self.all[index].acknowledges()
    }

    pub fn set_count(&mut self, index: usize, count: Option<u64>, now: Time) {
        self.reshape(index, now, |member| member.set_count(count));
    }

    pub fn set_connection(&mut self, index: usize, peer: Option<Peer>, now: Time) {
        let prefetch = self.settings.prefetch;
        self.reshape(index, now, |member| member.set_connection(peer, prefetch, now));
        peer.inspect(|_| self.warn_if_too_old(index));
    }

    /// See [`Member::return_unanswered`].
    pub fn return_unanswered(
        &mut self,
        index: usize,
        is_blameless: impl FnOnce(bool) -> bool,
        now: Time,
    ) -> Vec<Recalled> {
        self.update(index, now, |member, _| member.return_unanswered(is_blameless))
    }

    /// Takes out the delivery that an explicit answer ends. It is then given to `finish`.
    #[inline]
    pub fn take_answered(&mut self, token: &Token) -> Option<Delivery> {
        self.all.get_mut(token.member)?.take_answered(token)
    }

    /// For an answer that ends no delivery. Starts the job's `ack_timeout` again, and returns true,
    /// if the member has it.
    pub fn renew(&mut self, token: &Token, now: Time) -> bool {
        self.all.contains(token.member)
            && self.update(token.member, now, |member, _| member.renew(token, now))
    }

    /// The member has answered for a job that was taken back, so it is not stuck.
    pub fn note_late_answer(&mut self, index: usize, now: Time) {
        if self.all.get(index).is_some_and(Member::is_explicit) {
            self.update(index, now, |member, _| member.note_sign_of_life(now));
            self.freed.push(index);
        }
    }

    /// Stores new tokens: at once, or if answers have been quick, only those that are still
    /// unanswered a moment later. Returns when to call this again.
    #[inline]
    pub fn save_tokens(&mut self, now: Time) -> Time {
        let (members, since) = &mut self.unsaved;
        let delay = if self.progress.are_answers_within(TOKEN_DELAY) {
            TOKEN_DELAY
        } else {
            Duration::ZERO
        };
        if now < *since + delay {
            return *since + delay;
        }
        let mut journal = self.context.store.journal();
        for index in members.drain(..) {
            let jobs = self.all.get_mut(index).and_then(Member::unanswered);
            jobs.into_iter().for_each(|jobs| jobs.save_tokens(&mut journal));
        }
        // No one waits for this sync, but the sooner it comes, the fewer tokens a crash can void.
        journal.ticket();
        *since = Time::NEVER;
        Time::NEVER
    }

    /// For when another connection than the member's own may have ended its last delivery.
    pub fn call_back_if_done(&mut self, index: usize, now: Time) {
        self.all.get_mut(index).into_iter().for_each(|member| member.call_back_if_done(now));
    }

    pub fn leave(&mut self, index: usize, now: Time) {
        self.reshape(index, now, Member::leave);
    }

    /// Removes a member that has left and has nothing to answer for. Returns whether it did.
    pub fn remove_if_done(&mut self, index: usize) -> bool {
        self.all[index].is_done() && self.all.try_remove(index).is_some()
    }

    /// The member's outbox has the room that it was waiting for.
    pub fn resume(&mut self, index: usize, need: Need, now: Time) {
        self.update(index, now, |member, _| member.set_awaiting(need, false));
        self.freed.push(index);
    }

    pub fn reconfigure(&mut self, settings: &GroupSettings, now: Time) {
        if settings.strategy != self.settings.strategy {
            self.picker = Picker::new(&settings.strategy);
        }
        (self.settings, self.check_at, self.has_changed) = (settings.clone(), now, true);
        for index in self.indexes(|_| true) {
            self.update(index, now, |member, settings| member.reconfigure(settings, now));
            self.update_ack_mode(index, now);
        }
    }

    fn indexes(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<usize> {
        self.all.iter().filter(|(_, member)| is_wanted(member)).map(|(index, _)| index).collect()
    }

    /// When messages that no member could take have to be looked at again.
    #[inline]
    pub fn next_change(&self) -> Time {
        match self.grace_ends {
            _ if self.has_changed => Time::ZERO,
            Time::ZERO => Time::NEVER,
            ends => ends,
        }
    }

    /// They are being looked at again.
    pub fn take_change(&mut self, now: Time) {
        self.has_changed = false;
        if self.grace_ends <= now {
            self.grace_ends = Time::ZERO;
        }
    }

    /// Has [`Members::next_freed`] give this member, for which something now waits.
    pub fn note_freed(&mut self, index: usize) {
        self.freed.push(index);
    }

    #[inline]
    pub fn next_freed(&mut self) -> Option<usize> {
        self.freed.pop()
    }

    /// Gives the member whose turn it is a run of messages from the front of `backlog`, of which
    /// `batch` were ready when dealing began.
    #[inline]
    pub fn offer(&mut self, backlog: &mut Queue, batch: usize, now: Time) -> Offered {
        let Some(first) = backlog.front(now) else { return Offered::Nothing };
        let (qos, has_serving) = (first.content().envelope().qos, self.counts.serving > 0);
        let Some((index, unfinished)) = self.picker.resume_or_pick(qos) else {
            return Offered::Nothing;
        };
        let member = &mut self.all[index];
        if !member.suits(first, has_serving) {
            return Offered::Unsuitable;
        }
        member.age_credit(now);
        let outbox = member.outbox();
        let mut outbox = outbox.lock(now);
        let mut left = match unfinished {
            // A turn goes on from the last batch only if that saves a write.
            Some(left) => left * usize::from(outbox.has_unwritten()),
            None => {
                let (sizes, member) = ((batch, backlog.ready()), &self.all[index]);
                self.picker.run_length(qos, sizes, member, || self.load(now))
            }
        };
        if qos != QoS::AtMostOnce {
            outbox.reserve_deliveries(left.min(backlog.ready()).min(64));
        }
        let mut unanswerable = 0;
        self.update(index, now, |member, settings| {
            while left > 0
                && let Some(next) = backlog.front(now)
                && member.suits(next, has_serving)
                && member.has_room(&mut outbox, next.content().envelope().qos, now)
                && let Some(entry) = backlog.pop()
            {
                let is_job = member.send(&mut outbox, (entry, backlog), settings, now);
                (unanswerable, left) = (unanswerable + u64::from(!is_job), left - 1);
            }
        });
        self.progress.note_sent_at_qos0(unanswerable, now);
        if left > 0 && backlog.ready() == 0 {
            self.picker.suspend_turn(index, left);
        }
        Offered::Taken
    }

    #[inline]
    fn load(&self, now: Time) -> (f64, Duration) {
        (self.progress.completed().per_second(now), self.context.crowd.round(now))
    }

    /// Copies QoS 0 messages straight from the publisher's buffer, in turns. Returns how many.
    pub fn offer_qos0(&mut self, run: &[Publication<'_>], now: Time) -> usize {
        let mut left = run;
        // A member that answers explicitly needs a copy that can be kept.
        while !left.is_empty()
            && !self.has_had_explicit
            && let Some(index) = self.picker.pick(QoS::AtMostOnce)
        {
            let (sizes, member) = ((run.len(), left.len()), &self.all[index]);
            let length = self.picker.run_length(QoS::AtMostOnce, sizes, member, || self.load(now));
            let turn = &left[..length.min(left.len())];
            let sent = self.update(index, now, |member, _| member.send_qos0(turn, now));
            let Some(sent) = sent else { break };
            self.progress.note_sent_at_qos0(sent as u64, now);
            left = &left[sent..];
        }
        run.len() - left.len()
    }

    /// Sends one message of `backlog` out of turn. Returns whether an answer is due, or gives the
    /// message back if the member has no room.
    #[inline]
    pub fn send_to(
        &mut self,
        index: usize,
        (entry, backlog): (Entry, &Queue),
        now: Time,
    ) -> Result<bool, Entry> {
        let qos = entry.content().envelope().qos;
        let is_job = self.update(index, now, |member, settings| {
            if !member.is_ready_for(qos, now) {
                return Err(entry);
            }
            let outbox = member.outbox();
            let mut outbox = outbox.lock(now);
            match member.has_room(&mut outbox, qos, now) {
                true => Ok(member.send(&mut outbox, (entry, backlog), settings, now)),
                false => Err(entry),
            }
        })?;
        self.progress.note_sent_at_qos0((!is_job).into(), now);
        Ok(is_job)
    }

    #[inline]
    pub fn suits(&self, index: usize, entry: &Entry) -> bool {
        self.all[index].suits(entry, self.counts.serving > 0)
    }

    pub fn set_parked_from(&mut self, index: usize, spot: Spot, now: Time) {
        self.update(index, now, |member, _| member.set_parked_from(spot));
    }

    /// Under `hash`: the key's owner, or an overdue member if no other has room.
    #[inline]
    pub fn taker_of_key(&self, key: u64, entry: &Entry, now: Time) -> Taker {
        let chosen = [self.picker.last_resort(), self.picker.owner(key)].into_iter().flatten();
        let suitable = { chosen }.find(|&index| self.suits(index, entry));
        suitable.map_or_else(|| self.find_taker(entry, now), Taker::Member)
    }

    /// This looks at every member, which is why it is only for the odd message.
    pub fn find_taker(&self, entry: &Entry, now: Time) -> Taker {
        let (content, qos) = (entry.content(), entry.content().envelope().qos);
        let able = || self.all.iter().filter(|(_, one)| one.is_candidate() && one.accepts(content));
        let has_serving = able().any(|(_, one)| one.is_serving());
        let now_able =
            able().filter(|(_, one)| one.is_available() && one.suits(entry, has_serving));
        match now_able.max_by_key(|(_, one)| (one.is_ready_for(qos, now), one.is_serving())) {
            Some((index, _)) => Taker::Member(index),
            None if able().next().is_some() => Taker::Later,
            // A member that may read little must not turn everyone else's jobs into dead letters.
            None if now < self.grace_ends && self.all.iter().any(|(_, one)| one.fits(content)) => {
                Taker::Later
            }
            None => Taker::Nobody,
        }
    }

    /// Takes note of a member's deliveries that have ended. Answers earn it credit.
    #[inline]
    pub fn finish(&mut self, index: usize, deliveries: &[Finished], now: Time) {
        let kind = |it: &Finished| (it.outcome, it.delivery.sent_at, it.delivery.entry.is_some());
        for alike in deliveries.chunk_by(|one, next| kind(one) == kind(next)) {
            if let Some(took) = self.update(index, now, |member, _| member.finish(alike, now)) {
                let is_done = alike[0].outcome == Outcome::Acknowledged;
                let is_qos2 = alike[0].delivery.awaiting != Awaiting::PubAck;
                self.progress.note_answers((alike.len() as u32, is_done), (took, is_qos2), now);
            }
        }
        self.freed.push(index);
    }

    /// A late acknowledgement has completed a job.
    pub fn note_late_completion(&mut self, now: Time) {
        self.progress.note_late_completion(now);
    }

    #[inline]
    pub fn next_check(&self) -> Time {
        self.check_at
    }

    /// The members that may have a job that has timed out. The caller has each one looked at with
    /// `check_absence` and `recall_overdue`, and then calls `end_check`.
    pub fn begin_check(&self, now: Time) -> Vec<usize> {
        self.indexes(|member| member.in_flight() > 0 && member.next_timeout() <= now)
    }

    /// Whether the member has just been offline for `ack_timeout`.
    pub fn check_absence(&mut self, index: usize, now: Time) -> bool {
        self.update(index, now, |member, settings| member.check_absence(settings.ack_timeout, now))
    }

    pub fn recall_overdue(
        &mut self,
        index: usize,
        key_of: impl Fn(Content<'_>) -> Option<u64>,
        now: Time,
    ) -> Vec<Recalled> {
        self.freed.push(index);
        self.update(index, now, |member, it| member.recall_overdue(key_of, it.ack_timeout, now))
    }

    pub fn end_check(&mut self, has_work: bool, group: &GroupName, now: Time) {
        let mut due = now + self.settings.ack_timeout.min(SILENCE);
        for index in self.indexes(|member| member.in_flight() > 0) {
            due = due.min(self.update(index, now, |member, _| {
                member.check_silence(has_work, group, now).min(member.next_timeout())
            }));
            self.freed.push(index);
        }
        let is_busy = self.counts.in_flight > 0;
        self.check_at = if is_busy { due.max(now + MIN_CHECK_INTERVAL) } else { Time::NEVER };
    }

    /// Takes back the job at `place` from whichever member has it at QoS 1.
    pub fn recall_job(&mut self, place: Place, now: Time) -> Option<(usize, Entry)> {
        let (index, entry) =
            self.indexes(|it| it.in_flight() > 0).into_iter().find_map(|index| {
                let recall = |member: &mut Member, settings: &GroupSettings| {
                    member.recall_job(place, settings.ack_timeout, now)
                };
                Some((index, self.update(index, now, recall)?))
            })?;
        self.freed.push(index);
        Some((index, entry))
    }

    /// Stores the jobs in flight in `backlog`, from which they came.
    pub fn store_jobs(&mut self, backlog: &Queue, now: Time) {
        let busy = self.all.iter_mut().filter(|(_, member)| member.in_flight() > 0);
        busy.for_each(|(_, member)| member.store_jobs(backlog, now));
    }

    /// Notes that a member had this QoS 2 job in flight before a restart, and sets its options
    /// for sending it again.
    pub fn recover_job(&mut self, index: usize, entry: &mut Entry, now: Time) {
        entry.options.readdress(self.all[index].options(entry.content()));
        entry.options.set_qos(QoS::ExactlyOnce);
        self.update(index, now, |member, settings| {
            member.set_connection(None, settings.prefetch, now);
            member.count_job();
        });
    }

    pub fn reports(&self, now: Time) -> Vec<MemberReport> {
        self.all.iter().map(|(_, member)| member.report(now)).collect()
    }

    /// `claims` is how many deliveries that timed out the group still follows.
    pub fn check_invariants(&self, claims: usize) {
        let mut counts = Counts::default();
        for (index, member) in &self.all {
            counts.replace(Counts::default(), Counts::of(member));
            member.check_invariants();
            self.picker.check_invariants(index, member);
        }
        assert_eq!(counts, self.counts);
        assert!(claims <= self.all.iter().map(|(_, it)| it.recalled() as usize).sum());
        assert!(counts.in_flight == 0 || self.check_at != Time::NEVER, "no job can time out");
    }
}
