//! A locked group: each event, and which of the group's parts it concerns.

use std::io;
use std::sync::Arc;

use super::answer::{Answer, Rejection, Token};
use super::audience::{Audience, Circumstances};
use super::backlog::{Backlog, Outlook, Part};
use super::dead::DeadLetters;
use super::members::{MemberSpec, Members, Recalled};
use super::outcomes::{Failure, Outcomes, Scene};
use super::overdue::Claim;
use super::recent_ids::RecentIds;
use super::record::{GroupRecord, StoredRecord};
use super::{Controls, GroupName, GroupReport, GroupTotals, Lifetime, Listing};
use crate::clock::Time;
use crate::config::{GroupSettings, OnRefusal};
use crate::context::Context;
use crate::metrics::{Counter, Meter};
use crate::outbox::{Delivery, Finished, Outcome, Run};
use crate::protocol::QoS;
use crate::queue::marks::{Progress, Started};
use crate::queue::{self, Cause, Consumers, DeliveryOptions, Entry, Page, Read, Saved, Snapshot};
use crate::store::{Recovered, Wait};

/// Each part keeps its own rules, and this passes jobs between them. Whatever changes it is
/// followed by [`State::end_change`], which deals what can now be dealt.
pub(super) struct State {
    context: Arc<Context>,
    name: GroupName,
    settings: GroupSettings,
    /// Kept because an operator said so, rather than the configuration.
    is_declared: bool,
    is_paused: bool,
    lifetime: Lifetime,
    backlog: Backlog,
    members: Members,
    audience: Option<Box<Audience>>,
    dead: DeadLetters,
    outcomes: Outcomes,
    record: StoredRecord,
    /// From the first job with a `divvy-id` on.
    recent_ids: Option<Box<RecentIds>>,
    received: Meter,
    duplicates: u64,
}

/// The disk reads that a group needs. `None` stands for the dead letters.
pub(super) type Reads = Vec<(Option<Part>, Read)>;

impl State {
    pub fn new(context: Arc<Context>, name: GroupName) -> Self {
        let settings = context.config().group_settings(&name.share_name, &name.filter).clone();
        let backlog = Backlog::new(context.clone(), &settings);
        Self {
            is_declared: false,
            is_paused: false,
            lifetime: Lifetime::Active { had_reliable_member: false },
            audience: Audience::new(&context, &name, backlog.admission()),
            backlog,
            members: Members::new(context.clone(), &settings),
            dead: DeadLetters::new(context.clone()),
            outcomes: Outcomes::new(context.clone(), name.clone()),
            record: StoredRecord::default(),
            recent_ids: None,
            received: Meter::default(),
            duplicates: 0,
            context,
            name,
            settings,
        }
    }

    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    pub fn number(&self) -> u64 {
        self.record.group_number()
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    pub fn dead(&self) -> &DeadLetters {
        &self.dead
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    pub fn audience(&mut self) -> Option<&mut Audience> {
        self.audience.as_deref_mut()
    }

    /// For changes to a member that move no job and cannot end the group.
    pub fn members_mut(&mut self) -> &mut Members {
        &mut self.members
    }

    /// What `Outcomes` needs to move a job that `member` had last.
    fn scene(&mut self, member: Option<usize>, now: Time) -> (&mut Outcomes, Scene<'_>) {
        let Self { backlog, dead, settings, members, .. } = self;
        let member = member.and_then(|index| members.get(index)).map(|member| member.client_id());
        (&mut self.outcomes, Scene { backlog, dead, settings, member, now })
    }

    #[inline]
    fn is_dealing(&self) -> bool {
        self.members.counts().available > 0
            && !self.is_paused
            && !self.outcomes.overdraft().stops_dealing()
    }

    // Jobs come and go.

    #[inline]
    pub fn collect(&mut self, run: Run<'_>, qos: QoS, now: Time) {
        let count = run.messages.len();
        self.received.add(count as u64, now);
        let is_direct = qos == QoS::AtMostOnce && self.backlog.can_be_bypassed() && !self.is_paused;
        let dealt = if is_direct { self.members.offer_qos0(run.messages, now) } else { 0 };
        let entry = |index| run.entry(index, DeliveryOptions::new(qos, false, 0));
        self.backlog.extend((dealt..count).map(entry), now);
    }

    /// For a run in which some message has a priority or an id. It is not stored yet.
    pub fn store_and_collect(
        &mut self,
        run: Run<'_>,
        (mut consumers, wait): (Consumers, &mut Wait),
        now: Time,
    ) {
        let Some(qos) = run.messages.first().map(|it| it.content().envelope().qos) else { return };
        let controls = Vec::from_iter(run.messages.iter().map(|it| Controls::of(it.content())));
        let window = self.settings.dedup_window;
        let has_ids = !window.is_zero() && controls.iter().any(|it| it.id().is_some());
        let new_ids = || RecentIds::new(self.context.clone());
        let mut ids = has_ids.then(|| self.recent_ids.get_or_insert_with(new_ids));
        if let Some(ids) = &mut ids {
            ids.begin_run(window, now);
            // An id must outlast its job, so no completion can stand in for the sync.
            consumers = Consumers::Absent;
        }
        let mut count = 0;
        let jobs = controls.iter().enumerate().filter_map(|(index, controls)| {
            let is_new =
                ids.as_mut().zip(controls.id()).is_none_or(|(ids, id)| ids.admit(id, window, now));
            count += usize::from(is_new);
            is_new.then(|| {
                (controls.priority(), run.entry(index, DeliveryOptions::new(qos, false, 0)))
            })
        });
        self.backlog.store_and_extend(jobs, (consumers, wait), now);
        self.received.add(count as u64, now);
        if let Some(ids) = ids {
            let is_stored = self.settings.durable && qos != QoS::AtMostOnce;
            ids.end_run(is_stored.then(|| self.backlog.main_lane()), now);
            // For a repeat too, since the first may not be synced yet.
            is_stored.then(|| wait.add_sync(self.context.store.ticket()));
            self.duplicates += (controls.len() - count) as u64;
            self.context.metrics.add(Counter::Duplicates, controls.len() - count);
        }
    }

    pub fn collect_earlier(&mut self, entry: Entry, now: Time) {
        self.received.add(1, now);
        self.backlog.extend([entry].into_iter(), now);
    }

    /// Takes a member's deliveries that have ended, oldest first.
    #[inline]
    pub fn finish(&mut self, index: usize, finished: &mut [Finished], now: Time) {
        self.members.finish(index, finished, now);
        let jobs = finished.iter().filter_map(|it| it.delivery.entry.as_ref());
        self.backlog.note_finished(jobs, index);
        let is_done = |it: &Finished| it.outcome == Outcome::Acknowledged;
        let done = finished.iter().filter(|it| is_done(it));
        self.outcomes.complete(done.filter_map(|it| it.delivery.entry.as_ref()));
        if !finished.iter().all(|it| is_done(it) && it.delivery.entry.is_some()) {
            self.finish_failures(index, finished, now);
        }
    }

    #[cold]
    fn finish_failures(&mut self, index: usize, finished: &mut [Finished], now: Time) {
        let (outcomes, mut scene) = self.scene(Some(index), now);
        let (mut retries, mut late) = (Vec::new(), Vec::new());
        for Finished { delivery, outcome } in finished {
            let Some(job) = delivery.entry.take() else {
                late.push((
                    Claim::Delivery(index, delivery.number),
                    *outcome == Outcome::Acknowledged,
                ));
                continue;
            };
            match *outcome {
                Outcome::Acknowledged => {}
                Outcome::Returned { is_to_blame } => {
                    retries.push((job, is_to_blame.then_some(Failure::Disconnect)));
                }
                Outcome::Refused(_) if scene.settings.on_refusal == OnRefusal::Retry => {
                    retries.push((job, Some(Failure::Refusal)));
                }
                // No other member may get these [MQTT-4.8.2-5, -6].
                Outcome::Refused(why) => outcomes.dead_letter(job, Cause::Refused(why), &mut scene),
                Outcome::SessionEnded => outcomes.dead_letter(job, Cause::SessionEnded, &mut scene),
                Outcome::Undeliverable => {
                    outcomes.dead_letter(job, Cause::Undeliverable, &mut scene)
                }
            }
        }
        let has_retries = !retries.is_empty();
        // Newest first, since each goes to the front.
        retries.into_iter().rev().for_each(|(job, why)| outcomes.retry(job, why, &mut scene));
        if has_retries {
            self.lifetime.linger_again(now);
        }
        for (claim, is_acknowledged) in late {
            match is_acknowledged {
                true => _ = self.complete_late(claim, now),
                false => self.outcomes.drop_claim(claim),
            }
        }
    }

    fn complete_late(&mut self, claim: Claim, now: Time) -> bool {
        let parts = (&mut self.backlog, &mut self.dead, &mut self.members);
        self.outcomes.complete_late(claim, parts, now)
    }

    /// Takes explicit answers in their order, and tells `reply` what came of each.
    pub fn answer(
        &mut self,
        answers: &[(Token, Answer<'_>)],
        mut reply: impl FnMut(Result<(), Rejection>),
        now: Time,
    ) {
        let is_done = |it: &(Token, Answer<'_>)| it.1 == Answer::Done;
        let alike = |one: &_, next: &_| is_done(one) && is_done(next);
        let mut done = Vec::with_capacity(answers.len());
        for run in answers.chunk_by(|one, next| alike(one, next) && one.0.member == next.0.member) {
            for (token, answer) in run {
                let ends_delivery = *answer != Answer::Working;
                reply(match ends_delivery.then(|| self.members.take_answered(token)).flatten() {
                    Some(delivery) => {
                        done.push(Finished { delivery, outcome: Outcome::Acknowledged });
                        Ok(())
                    }
                    None if !ends_delivery && self.members.renew(token, now) => Ok(()),
                    None => self.answer_late(token, *answer, now),
                });
            }
            let (Token { member, .. }, answer) = run[0];
            match answer {
                _ if done.is_empty() => continue,
                Answer::Done => self.finish(member, &mut done, now),
                _ => self.finish_undone(member, done.remove(0).delivery, answer, now),
            }
            done.clear();
            self.members.call_back_if_done(member, now);
        }
    }

    /// For the answers `retry` and `fail`.
    fn finish_undone(&mut self, index: usize, delivery: Delivery, answer: Answer<'_>, now: Time) {
        let mut finished = [Finished { delivery, outcome: Outcome::Refused(0) }];
        self.members.finish(index, &finished, now);
        let Some(job) = finished[0].delivery.entry.take() else { return };
        self.backlog.note_finished([&job], index);
        self.lifetime.linger_again(now);
        let (outcomes, mut scene) = self.scene(Some(index), now);
        match answer {
            Answer::Fail(reason) => outcomes.fail(job, reason, &mut scene),
            Answer::Retry(delay) => outcomes.retry(job, Some(Failure::Asked(delay)), &mut scene),
            Answer::Done | Answer::Working => {}
        }
    }

    #[cold]
    fn answer_late(
        &mut self,
        token: &Token,
        answer: Answer<'_>,
        now: Time,
    ) -> Result<(), Rejection> {
        let claim = Claim::Token(token.secret);
        if !self.outcomes.follows(claim) {
            return Err(Rejection::UNKNOWN_TOKEN);
        }
        self.members.note_late_answer(token.member, now);
        match answer {
            Answer::Done if self.complete_late(claim, now) => Ok(()),
            Answer::Done => Err(Rejection::UNKNOWN_TOKEN),
            _ => Err(Rejection::TAKEN_BACK),
        }
    }

    /// The member's connection has ended. See [`super::Group::go_offline`].
    pub fn go_offline(&mut self, index: usize, is_blameless: impl FnOnce(bool) -> bool, now: Time) {
        let jobs = self.members.return_unanswered(index, is_blameless, now);
        self.members.set_connection(index, None, now);
        self.retry_recalled((index, jobs), Failure::Disconnect, now);
    }

    fn retry_recalled(&mut self, jobs: (usize, Vec<Recalled>), failure: Failure, now: Time) {
        if !jobs.1.is_empty() {
            let (outcomes, mut scene) = self.scene(Some(jobs.0), now);
            outcomes.retry_recalled(jobs, failure, &mut scene);
            self.lifetime.linger_again(now);
        }
    }

    fn check_timeouts(&mut self, now: Time) {
        for index in self.members.begin_check(now) {
            if self.members.check_absence(index, now) {
                // Its QoS 2 jobs must wait for it, but the later jobs of their keys need not.
                self.backlog.disown(index);
            }
            let jobs = self.members.recall_overdue(index, |job| self.backlog.key_of(job), now);
            self.retry_recalled((index, jobs), Failure::Timeout, now);
        }
        self.members.end_check(self.backlog.waiting() > 0, &self.name, now);
    }

    fn plan_reads(&mut self, now: Time) -> Reads {
        let reads = self.backlog.plan_reads(self.is_dealing(), now).into_iter();
        let reads = reads.map(|(part, read)| (Some(part), read));
        reads.chain(self.dead.plan_read(now).map(|read| (None, read))).collect()
    }

    /// Takes what came of a read that [`State::on_timer`] asked for.
    pub fn absorb(&mut self, part: Option<Part>, page: Page, now: Time) {
        match part {
            Some(part) => self.backlog.absorb(part, page, self.is_dealing(), now),
            None => self.dead.absorb(page, now),
        }
    }

    /// Does all that is due. Returns the reads to start.
    pub fn on_timer(&mut self, now: Time) -> Reads {
        self.backlog.expire(now);
        self.dead.expire(now);
        self.recent_ids.iter_mut().for_each(|ids| ids.expire(self.settings.dedup_window, now));
        if let Some(limit) = self.backlog.take_qos0_loss() {
            tracing::warn!(group = ?self.name, limit, "a slow group loses QoS 0 messages");
        }
        if self.members.next_check() <= now {
            self.check_timeouts(now);
        }
        self.outcomes.look_for_room();
        self.end_if_due(now);
        let has_ended = self.lifetime == Lifetime::Ended;
        let (outcomes, mut scene) = self.scene(None, now);
        outcomes.move_slice(has_ended, &mut scene);
        self.plan_reads(now)
    }

    /// Deals, applies the limits and tells publishers how things stand. Returns when to call
    /// [`State::on_timer`].
    #[inline]
    pub fn end_change(&mut self, now: Time) -> Time {
        self.backlog.end_stale_delays();
        loop {
            self.deal(now);
            if !self.backlog.take_in_due(&self.members, now) && !self.backlog.drop_if_over_limit() {
                break;
            }
        }
        if !self.lifetime.collects() {
            self.end_if_due(now);
            self.remove_if_empty();
        }
        let (is_dealing, has_ended) = (self.is_dealing(), self.lifetime == Lifetime::Ended);
        let (waiting, in_flight) = (self.backlog.waiting(), self.members.counts().in_flight);
        let consumers = match is_dealing {
            true if self.members.progress().is_prompt(waiting, in_flight, now) => Consumers::Prompt,
            false if !has_ended => Consumers::Absent,
            _ => Consumers::Online,
        };
        let holds_publishers = self.outcomes.overdraft().holds_publishers();
        let outlook = Outlook { is_dealing, consumers, holds_publishers };
        let has_any_to_move =
            self.dead.next_to_replay(now).is_some() || has_ended && self.backlog.has_any_ready();
        (self.backlog.end_batch(&mut self.members, outlook, now))
            .min(self.dead.end_batch(now))
            .min(self.outcomes.next_due(has_any_to_move, now))
            .min(self.members.next_check())
            .min(
                self.recent_ids
                    .as_ref()
                    .map_or(Time::NEVER, |ids| ids.next_expiry(self.settings.dedup_window)),
            )
            .min(self.ends_at())
            .min(self.review_audience(now))
    }

    #[inline]
    fn review_audience(&mut self, now: Time) -> Time {
        let Some(audience) = &mut self.audience else { return Time::NEVER };
        let (is_kept, is_paused) = (self.settings.keep || self.is_declared, self.is_paused);
        let is_lingering = matches!(self.lifetime, Lifetime::Lingering { .. });
        let linger = self.settings.linger;
        audience.review(Circumstances { is_kept, is_paused, is_lingering, linger }, now)
    }

    #[inline]
    fn deal(&mut self, now: Time) {
        if !self.is_dealing() {
            return self.backlog.rest(&mut self.members, now);
        }
        let give_up = |entry| {
            self.outcomes.give_up(entry, (&mut self.dead, &self.settings), now);
            !self.outcomes.overdraft().stops_dealing()
        };
        self.backlog.deal(&mut self.members, give_up, now);
    }

    // The group begins and ends.

    pub fn join(&mut self, spec: MemberSpec, now: Time) -> usize {
        self.lifetime.activate(false);
        self.save(now);
        let outbox = spec.outbox.clone();
        let index = self.members.add(spec, self.number(), now);
        self.audience.iter_mut().for_each(|it| it.set_member(index, &outbox.account, now));
        self.note_subscriber(index, now);
        index
    }

    pub fn resubscribe(&mut self, index: usize, spec: MemberSpec, now: Time) {
        self.audience.iter_mut().for_each(|it| it.set_member(index, &spec.outbox.account, now));
        self.members.set_spec(index, spec, now);
        self.note_subscriber(index, now);
    }

    fn note_subscriber(&mut self, index: usize, now: Time) {
        self.lifetime.activate(self.members.acknowledges(index));
        self.save(now);
    }

    pub fn leave(&mut self, index: usize, now: Time) {
        self.members.leave(index, now);
        self.audience.iter_mut().for_each(|it| it.remove_member(index, now));
        self.update_lifetime(now);
    }

    /// Takes up what the configuration now says.
    pub fn reconfigure(&mut self, now: Time) {
        self.apply_settings(now);
        self.update_lifetime(now);
    }

    pub fn apply_settings(&mut self, now: Time) {
        let config = self.context.config();
        let settings = config.group_settings(&self.name.share_name, &self.name.filter);
        if *settings != self.settings {
            self.backlog.reconfigure(&self.settings, settings);
            self.members.reconfigure(settings, now);
            self.settings = settings.clone();
        }
        let group = (&self.context, &self.name, self.backlog.admission());
        Audience::follow_acl(&mut self.audience, group, now);
        self.save(now);
    }

    pub fn declare(&mut self, now: Time) {
        self.is_declared = true;
        self.update_lifetime(now);
    }

    /// Undoes `declare`, deletes all that the group holds, and ends it unless it has subscribers.
    pub fn remove(&mut self, now: Time) {
        (self.is_declared, self.is_paused) = (false, false);
        self.purge();
        self.purge_dead_letters();
        self.update_lifetime(now);
        self.stop_collecting(now);
    }

    fn update_lifetime(&mut self, now: Time) {
        if self.members.counts().subscribed > 0 || self.settings.keep || self.is_declared {
            self.lifetime.activate(false);
        } else {
            let lingers = self.is_paused || !self.settings.linger.is_zero();
            self.lifetime.deactivate(lingers && !self.name.is_internal(), now);
        }
        self.save(now);
    }

    /// Does nothing unless it is lingering.
    pub fn stop_collecting(&mut self, now: Time) {
        self.lifetime.stop_collecting();
        self.save(now);
    }

    /// A paused group does not end.
    #[inline]
    pub fn ends_at(&self) -> Time {
        if self.is_paused { Time::NEVER } else { self.lifetime.linger_ends(self.settings.linger) }
    }

    /// Once it has stopped collecting, an empty group has nothing to linger for.
    fn end_if_due(&mut self, now: Time) {
        let is_empty =
            self.backlog.is_empty() && self.members.is_empty() && !self.dead.is_replaying();
        let is_due = self.ends_at() <= now || self.ends_at() != Time::NEVER && is_empty;
        if !is_due || self.lifetime.collects() {
            return;
        }
        self.lifetime = Lifetime::Ended;
        self.backlog.gather();
        if self.backlog.has_jobs() {
            self.context.metrics.add(Counter::GroupsEndedWithJobs, 1);
            tracing::warn!(
                group = ?self.name,
                jobs = self.backlog.waiting() + self.backlog.delayed(),
                "no member came within `linger`: the group has ended, and its jobs become dead letters"
            );
        }
    }

    fn remove_if_empty(&mut self) {
        let is_empty = self.members.is_empty() && self.backlog.is_empty() && self.dead.len() == 0;
        if self.lifetime == Lifetime::Ended && is_empty {
            self.lifetime = Lifetime::Removed;
            // First, so that after a crash the queues are known to belong to no one.
            self.record.discard(&self.context.store);
            self.audience.take().into_iter().for_each(|audience| audience.destroy());
            self.backlog.destroy();
            self.dead.destroy();
            self.recent_ids.iter_mut().for_each(|ids| ids.destroy());
        }
    }

    // An operator steps in.

    pub fn set_paused(&mut self, is_paused: bool, now: Time) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.lifetime.linger_again(now);
            self.save(now);
        }
    }

    pub fn purge(&mut self) -> u64 {
        self.backlog.purge()
    }

    pub fn replay_dead_letters(&mut self, now: Time) -> u64 {
        self.lifetime.linger_again(now);
        self.dead.start_replay()
    }

    /// See [`super::Group::snapshot`].
    pub fn snapshot(&mut self, listing: Listing, skip: u64, count: usize) -> Vec<Snapshot> {
        match listing {
            Listing::Backlog => self.backlog.snapshot(skip, count),
            Listing::DeadLetters => vec![self.dead.snapshot(skip, count)],
        }
    }

    pub fn fronts(&mut self) -> Vec<Snapshot> {
        self.backlog.fronts()
    }

    pub fn delete(&mut self, listing: Listing, jobs: &[Entry]) -> usize {
        let taken = match listing {
            Listing::Backlog => self.backlog.take_all(jobs),
            Listing::DeadLetters => self.dead.take_all(jobs),
        };
        queue::release(&self.context.store, &taken);
        taken.len()
    }

    pub fn replay(&mut self, letters: &[Entry], now: Time) -> usize {
        let taken = self.dead.take_all(letters);
        self.lifetime.linger_again(now);
        let (outcomes, mut scene) = self.scene(None, now);
        taken.iter().for_each(|letter| outcomes.replay(letter, &mut scene));
        taken.len()
    }

    pub fn purge_dead_letters(&mut self) -> u64 {
        self.outcomes.forgive_overdraft();
        self.dead.purge()
    }

    pub fn report(&self) -> GroupReport {
        let (counts, progress) = (self.members.counts(), self.members.progress());
        GroupReport {
            settings: self.settings.clone(),
            is_declared: self.is_declared,
            is_paused: self.is_paused,
            lifetime: self.lifetime,
            ends_at: self.ends_at(),
            members: counts.subscribed,
            serving: counts.serving,
            backlog: self.backlog.waiting(),
            delayed: self.backlog.delayed(),
            backlog_bytes: self.backlog.bytes(),
            in_flight: counts.in_flight,
            dead: self.dead.len(),
            dead_bytes: self.dead.bytes(),
            totals: GroupTotals {
                received: self.received,
                completed: *progress.completed(),
                redelivered: self.outcomes.redelivered(),
                dead_lettered: self.dead.added(),
                duplicates: self.duplicates,
                ack_times: progress.ack_times().clone(),
            },
        }
    }

    // The store.

    /// Every group has a record, and queues for it to name, even if its jobs are not durable.
    fn save(&mut self, now: Time) {
        if self.lifetime == Lifetime::Removed {
            return;
        }
        let record = GroupRecord {
            name: self.name.clone(),
            backlog: self.backlog.set_durable(self.settings.durable, &mut self.members, now),
            dead: self.dead.set_durable(self.settings.durable),
            is_declared: self.is_declared,
            is_paused: self.is_paused,
            collects_while_lingering: self.lifetime.collects_while_lingering(),
        };
        self.record.update(record, &self.context.store);
    }

    /// Takes its queues out of `recovered`. Returns its QoS 2 jobs that were in flight.
    pub fn recover(
        &mut self,
        record: &GroupRecord,
        saved: Saved,
        recovered: &mut Recovered,
    ) -> io::Result<Started> {
        self.record = StoredRecord::recovered(record, saved);
        self.lifetime = Lifetime::Active { had_reliable_member: record.collects_while_lingering };
        (self.is_declared, self.is_paused) = (record.is_declared, record.is_paused);
        self.dead.recover(record.dead, recovered)?;
        let owner = (record.backlog, self.settings.dedup_window);
        self.recent_ids = RecentIds::recover(&self.context, owner, recovered)?;
        let follow = |secret, job| self.outcomes.follow(Claim::Token(secret), job);
        self.backlog.recover(record.backlog, recovered, follow)
    }

    /// `linger` counts from now.
    pub fn end_recovery(&mut self, now: Time) {
        self.backlog.end_recovery();
        if self.lifetime.collects_while_lingering() {
            self.audience.iter_mut().for_each(|audience| audience.end_recovery(now));
        }
        self.update_lifetime(now);
    }

    pub fn recover_job(&mut self, index: usize, job: &mut Entry, now: Time) {
        self.members.recover_job(index, job, now);
        self.backlog.note_recovered(job, index);
    }

    /// A QoS 2 job whose member's session did not outlast the restart [MQTT-4.8.2-5].
    pub fn recover_orphan(&mut self, job: Entry, progress: Progress, now: Time) {
        if progress.is_received {
            return queue::release(&self.context.store, [&job]);
        }
        let (outcomes, mut scene) = self.scene(None, now);
        outcomes.dead_letter(job, Cause::SessionEnded, &mut scene);
    }

    pub fn check_invariants(&self, now: Time) {
        self.members.check_invariants(self.outcomes.claim_count());
        self.backlog.check_invariants(&self.members);
        self.dead.check_invariants();
        let (counts, is_kept) = (self.members.counts(), self.settings.keep || self.is_declared);
        let is_active = matches!(self.lifetime, Lifetime::Active { .. });
        assert_eq!(is_active, counts.subscribed > 0 || is_kept, "{:?}", self.lifetime);
        assert!(!(self.is_paused && self.lifetime == Lifetime::Ended), "a paused group has ended");
        assert!(self.lifetime != Lifetime::Removed, "a removed group is still in the table");
        assert!(now <= self.ends_at(), "it has outlasted `linger`");
        assert_eq!(self.backlog.admission().is_durable(), self.settings.durable);
    }
}
