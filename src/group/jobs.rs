//! A group's jobs: each event, and between which of the group's parts it moves them.

use std::io;
use std::sync::Arc;

use super::answer::{Answer, Rejection, Token};
use super::backlog::{Backlog, Outlook, Part};
use super::dead::DeadLetters;
use super::intake::Intake;
use super::members::{Members, Recalled};
use super::outcomes::{Failure, Outcomes, Scene};
use super::overdue::Claim;
use super::{GroupName, GroupRecord, GroupTotals, Listing};
use crate::clock::Time;
use crate::config::{GroupSettings, OnRefusal};
use crate::context::Context;
use crate::outbox::{Delivery, Finished, Outcome, Run};
use crate::protocol::QoS;
use crate::queue::marks::{DeliveryMark, Started};
use crate::queue::{self, Cause, Consumers, DeliveryOptions, Entry, Page, Read, Snapshot};
use crate::store::{QueueId, Recovered, Wait};

/// A job is in exactly one of `backlog`, `members` and `dead`. Each of those keeps its own rules,
/// and this passes jobs between them. It knows nothing of how long the group lasts.
pub(super) struct Jobs {
    context: Arc<Context>,
    name: GroupName,
    settings: GroupSettings,
    is_paused: bool,
    intake: Intake,
    backlog: Backlog,
    members: Members,
    dead: DeadLetters,
    outcomes: Outcomes,
    /// Since [`Jobs::take_have_come_back`]: some job was retried or replayed.
    have_come_back: bool,
}

/// The disk reads that a group needs. `None` stands for the dead letters.
pub(super) type Reads = Vec<(Option<Part>, Read)>;

impl Jobs {
    pub fn new(context: Arc<Context>, name: GroupName, settings: GroupSettings) -> Self {
        Self {
            is_paused: false,
            intake: Intake::new(context.clone(), settings.dedup_window),
            backlog: Backlog::new(context.clone(), &settings),
            members: Members::new(context.clone(), &settings),
            dead: DeadLetters::new(context.clone()),
            outcomes: Outcomes::new(context.clone(), name.clone()),
            have_come_back: false,
            context,
            name,
            settings,
        }
    }

    #[inline]
    pub fn settings(&self) -> &GroupSettings {
        &self.settings
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// For changes that move no job out of it.
    pub fn backlog_mut(&mut self) -> &mut Backlog {
        &mut self.backlog
    }

    pub fn dead(&self) -> &DeadLetters {
        &self.dead
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    /// For changes to a member that move no job.
    pub fn members_mut(&mut self) -> &mut Members {
        &mut self.members
    }

    #[inline]
    pub fn take_have_come_back(&mut self) -> bool {
        std::mem::take(&mut self.have_come_back)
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
        self.intake.note_received(count, now);
        let is_direct = qos == QoS::AtMostOnce && self.backlog.can_be_bypassed() && !self.is_paused;
        let dealt = if is_direct { self.members.offer_qos0(run.messages, now) } else { 0 };
        let entry = |index| run.entry(index, DeliveryOptions::new(qos, false, 0));
        self.backlog.extend((dealt..count).map(entry), run.first.is_stored(), now);
    }

    /// See [`Intake::store_and_add`].
    pub fn store_and_collect(&mut self, run: Run<'_>, storing: (Consumers, &mut Wait), now: Time) {
        self.intake.store_and_add((run, &mut self.backlog), storing, now);
    }

    pub fn collect_earlier(&mut self, entry: Entry, now: Time) {
        self.intake.note_received(1, now);
        self.backlog.extend([entry].into_iter(), false, now);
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
        self.have_come_back |= has_retries;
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
        let is_done_by_same = |(one, answer): &(Token, _), (next, next_answer): &(Token, _)| {
            (*answer, *next_answer) == (Answer::Done, Answer::Done) && one.member == next.member
        };
        let mut done = Vec::with_capacity(answers.len());
        for run in answers.chunk_by(is_done_by_same) {
            for (token, answer) in run {
                reply(self.answer_one(token, *answer, &mut done, now));
            }
            let member = run[0].0.member;
            if !done.is_empty() {
                self.finish(member, &mut done, now);
                done.clear();
            }
            self.members.call_back_if_done(member, now);
        }
    }

    /// A delivery that is answered with `done` is only added to `done`, to be finished with others.
    #[inline]
    fn answer_one(
        &mut self,
        token: &Token,
        answer: Answer<'_>,
        done: &mut Vec<Finished>,
        now: Time,
    ) -> Result<(), Rejection> {
        if answer == Answer::Working && self.members.renew(token, now) {
            return Ok(());
        }
        let Some(delivery) = self.members.take_answered(token) else {
            return self.answer_late(token, answer, now);
        };
        match answer {
            Answer::Retry(delay) => {
                self.finish_undone(token.member, delivery, now, |it, job, scene| {
                    it.retry(job, Some(Failure::Asked(delay)), scene);
                })
            }
            Answer::Fail(reason) => {
                self.finish_undone(token.member, delivery, now, |it, job, scene| {
                    it.fail(job, reason, scene);
                })
            }
            _ => done.push(Finished { delivery, outcome: Outcome::Acknowledged }),
        }
        Ok(())
    }

    fn finish_undone(
        &mut self,
        index: usize,
        delivery: Delivery,
        now: Time,
        move_on: impl FnOnce(&mut Outcomes, Entry, &mut Scene<'_>),
    ) {
        let mut finished = [Finished { delivery, outcome: Outcome::Refused(0) }];
        self.members.finish(index, &finished, now);
        let Some(job) = finished[0].delivery.entry.take() else { return };
        self.backlog.note_finished([&job], index);
        self.have_come_back = true;
        let (outcomes, mut scene) = self.scene(Some(index), now);
        move_on(outcomes, job, &mut scene);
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
            self.have_come_back = true;
        }
    }

    // Time passes.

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

    pub fn plan_reads(&mut self, now: Time) -> Reads {
        let reads = self.backlog.plan_reads(self.is_dealing(), now).into_iter();
        let reads = reads.map(|(part, read)| (Some(part), read));
        reads.chain(self.dead.plan_read(now).map(|read| (None, read))).collect()
    }

    /// Takes what came of a read that [`Jobs::plan_reads`] asked for.
    pub fn absorb(&mut self, part: Option<Part>, page: Page, now: Time) {
        match part {
            Some(part) => self.backlog.absorb(part, page, self.is_dealing(), now),
            None => self.dead.absorb(page, now),
        }
    }

    /// Expires jobs, and takes back those that have timed out.
    pub fn on_timer(&mut self, now: Time) {
        self.backlog.expire(now);
        self.dead.expire(now);
        self.intake.expire(now);
        if let Some(limit) = self.backlog.take_qos0_loss() {
            tracing::warn!(group = ?self.name, limit, "a slow group loses QoS 0 messages");
        }
        if self.members.next_check() <= now {
            self.check_timeouts(now);
        }
        self.outcomes.look_for_room();
    }

    /// See [`Outcomes::move_slice`].
    pub fn move_slice(&mut self, has_ended: bool, now: Time) {
        let (outcomes, mut scene) = self.scene(None, now);
        outcomes.move_slice(has_ended, &mut scene);
    }

    /// Deals what can now be dealt, and drops what is over the limit.
    #[inline]
    pub fn deal_all(&mut self, now: Time) {
        self.backlog.end_stale_delays();
        loop {
            self.deal(now);
            if !self.backlog.take_in_due(&self.members, now) && !self.backlog.drop_if_over_limit() {
                break;
            }
        }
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

    /// Tells publishers how things stand. Returns when to call [`Jobs::on_timer`].
    #[inline]
    pub fn end_change(&mut self, has_ended: bool, now: Time) -> Time {
        let is_dealing = self.is_dealing();
        let (waiting, in_flight) = (self.backlog.waiting(), self.members.counts().in_flight);
        let (progress, round) = (self.members.progress(), self.context.crowd.round(now));
        let consumers = match is_dealing {
            true if progress.is_prompt((waiting, in_flight), round, now) => Consumers::Prompt,
            false if !has_ended => Consumers::Absent,
            _ => Consumers::Online,
        };
        let holds_publishers = self.outcomes.overdraft().holds_publishers();
        let outlook = Outlook { is_dealing, consumers, holds_publishers };
        let has_any_to_move =
            self.dead.next_to_replay(now).is_some() || has_ended && self.backlog.has_any_ready();
        (self.backlog.end_change(&mut self.members, outlook, now))
            .min(self.dead.end_change(now))
            .min(self.outcomes.next_due(has_any_to_move, now))
            .min(self.members.next_check())
            .min(self.members.save_tokens(now))
            .min(self.intake.next_expiry())
    }

    // An operator steps in.

    pub fn reconfigure(&mut self, settings: &GroupSettings, now: Time) {
        if *settings != self.settings {
            self.backlog.reconfigure(&self.settings, settings);
            self.members.reconfigure(settings, now);
            self.intake.set_dedup_window(settings.dedup_window);
            self.settings = settings.clone();
        }
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub fn purge(&mut self) -> u64 {
        self.backlog.purge()
    }

    pub fn replay_dead_letters(&mut self) -> u64 {
        self.have_come_back = true;
        self.dead.start_replay()
    }

    /// See [`super::Group::snapshot`].
    pub fn snapshot(&mut self, listing: Listing, skip: u64, count: usize) -> Vec<Snapshot> {
        let waiting = self.backlog.waiting();
        match listing {
            Listing::Backlog => self.backlog.snapshot(skip, count),
            Listing::Waiting => {
                self.backlog.snapshot(skip, count.min(waiting.saturating_sub(skip) as usize))
            }
            Listing::Delayed => self.backlog.snapshot(waiting.saturating_add(skip), count),
            Listing::DeadLetters => vec![self.dead.snapshot(skip, count)],
        }
    }

    pub fn fronts(&mut self) -> Vec<Snapshot> {
        self.backlog.fronts()
    }

    pub fn delete(&mut self, listing: Listing, jobs: &[Entry]) -> usize {
        let taken = match listing {
            Listing::DeadLetters => self.dead.take_all(jobs),
            _ => self.backlog.take_all(jobs),
        };
        queue::release(&self.context.store, &taken);
        taken.len()
    }

    pub fn replay(&mut self, letters: &[Entry], now: Time) -> usize {
        let taken = self.dead.take_all(letters);
        self.have_come_back = true;
        let (outcomes, mut scene) = self.scene(None, now);
        taken.iter().for_each(|letter| outcomes.replay(letter, &mut scene));
        taken.len()
    }

    pub fn purge_dead_letters(&mut self) -> u64 {
        self.outcomes.forgive_overdraft();
        self.dead.purge()
    }

    pub fn totals(&self) -> GroupTotals {
        let progress = self.members.progress();
        GroupTotals {
            received: self.intake.received(),
            completed: *progress.completed(),
            redelivered: self.outcomes.redelivered(),
            dead_lettered: self.dead.added(),
            dropped: self.backlog.dropped(),
            duplicates: self.intake.duplicates(),
            ack_times: progress.ack_times().clone(),
        }
    }

    // The store.

    /// Returns the queues of the backlog and of the dead letters, which it has either way.
    pub fn follow_durability(&mut self, now: Time) -> (QueueId, QueueId) {
        let is_durable = self.settings.durable;
        (
            self.backlog.set_durable(is_durable, &mut self.members, now),
            self.dead.set_durable(is_durable),
        )
    }

    /// Takes its queues out of `recovered`. Returns its QoS 2 jobs that were in flight.
    pub fn recover(
        &mut self,
        record: &GroupRecord,
        recovered: &mut Recovered,
    ) -> io::Result<Started> {
        self.is_paused = record.is_paused;
        self.dead.recover(record.dead, recovered)?;
        self.intake.recover(record.backlog, recovered)?;
        let follow = |secret, job| self.outcomes.follow(Claim::Token(secret), job);
        self.backlog.recover(record.backlog, recovered, follow)
    }

    pub fn recover_job(&mut self, index: usize, job: &mut Entry, now: Time) {
        self.members.recover_job(index, job, now);
        self.backlog.note_recovered(job, index);
    }

    /// A QoS 2 job whose member's session did not outlast the restart [MQTT-4.8.2-5].
    pub fn recover_orphan(&mut self, job: Entry, progress: DeliveryMark, now: Time) {
        if progress.is_received {
            return queue::release(&self.context.store, [&job]);
        }
        let (outcomes, mut scene) = self.scene(None, now);
        outcomes.dead_letter(job, Cause::SessionEnded, &mut scene);
    }

    /// Deletes its queues from the store.
    pub fn destroy(&mut self) {
        self.backlog.destroy();
        self.dead.destroy();
        self.intake.destroy();
    }

    pub fn check_invariants(&self) {
        self.members.check_invariants(self.outcomes.claim_count());
        self.backlog.check_invariants(&self.members);
        self.dead.check_invariants();
        assert_eq!(self.backlog.admission().is_durable(), self.settings.durable);
    }
}
