//! What becomes of a job that is not simply completed: a retry, a dead letter, or a late completion.

use std::sync::Arc;
use std::time::Duration;

use super::GroupName;
use super::backlog::{Backlog, backoff};
use super::dead::{DeadLetters, announce};
use super::members::{Members, Recalled};
use super::overdraft::{FULL_STORE_PAUSE, Overdraft};
use super::overdue::{Claim, OverdueJobs, Whereabouts};
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::context::Context;
use crate::metrics::Counter;
use crate::queue::marks::DeliveryMark;
use crate::queue::{self, Cause, DeadLetterInfo, Entry};
use crate::store::Pressure;

/// How many messages move between backlog and dead letters before other timers get a turn.
const MOVES_PER_TURN: usize = 2048;
const BUSY_STORE_PAUSE: Duration = Duration::from_millis(2);

/// Why a job uses up an attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// Its member's connection ended, which the job may have caused.
    Disconnect,
    Timeout,
    Refusal,
    /// Its worker asked for a retry, after this long or else after the backoff.
    Asked(Option<Duration>),
}

/// The parts of a group that a job can be moved between, and who had it last.
pub(super) struct Scene<'a> {
    pub backlog: &'a mut Backlog,
    pub dead: &'a mut DeadLetters,
    pub settings: &'a GroupSettings,
    /// A client id.
    pub member: Option<&'a str>,
    pub now: Time,
}

/// Decides what follows a delivery: completion, a retry or a dead letter.
///
/// To delay, dead-letter or replay a job, it writes a copy and then releases the original, so a
/// crash in between loses nothing. It lives under its group's lock.
pub(super) struct Outcomes {
    context: Arc<Context>,
    group: GroupName,
    overdue: OverdueJobs,
    overdraft: Overdraft,
    /// Since the broker started.
    redelivered: u64,
    /// No backlog or replay is moved before this, since the store had no room.
    moves_resume: Time,
}

impl Outcomes {
    pub fn new(context: Arc<Context>, group: GroupName) -> Self {
        Self {
            context,
            group,
            overdue: OverdueJobs::default(),
            overdraft: Overdraft::default(),
            redelivered: 0,
            moves_resume: Time::ZERO,
        }
    }

    pub fn redelivered(&self) -> u64 {
        self.redelivered
    }

    pub fn claim_count(&self) -> usize {
        self.overdue.delivery_count()
    }

    #[inline]
    pub fn overdraft(&self) -> &Overdraft {
        &self.overdraft
    }

    pub fn look_for_room(&mut self) {
        self.overdraft.look_for_room(&self.context.store);
    }

    /// The dead letters have been purged.
    pub fn forgive_overdraft(&mut self) {
        self.overdraft = Overdraft::default();
    }

    /// Returns a job to the backlog. With no `failure` it was merely prefetched beside the job
    /// that failed, and goes to the front as it is.
    pub fn retry(&mut self, mut job: Entry, failure: Option<Failure>, scene: &mut Scene<'_>) {
        let attempt = job.options.attempt.max(1);
        if failure.is_some() && attempt >= scene.settings.max_attempts {
            return self.dead_letter(job, Cause::MaxAttempts, scene);
        }
        self.context.metrics.add(Counter::Redelivered, 1);
        self.redelivered += 1;
        job.options.attempt = attempt + u16::from(failure.is_some());
        let Some(failure) = failure else { return scene.backlog.put_back(job) };
        if failure != Failure::Disconnect {
            job.options.note_worker_spared();
        }
        let asked = if let Failure::Asked(delay) = failure { delay } else { None };
        match asked.unwrap_or_else(|| backoff(job.options.attempt, scene.settings)) {
            Duration::ZERO => {
                let progress =
                    DeliveryMark { attempt: job.options.attempt, ..DeliveryMark::default() };
                progress.save_if_stored(job.place, &self.context.store);
                scene.backlog.put_back(job);
            }
            delay => {
                let copy = scene.backlog.delay(&job, delay, scene.now);
                self.replace(&job, &copy, scene.backlog.key_of(job.content()));
            }
        }
    }

    /// Retries the jobs that were taken back from a member, given oldest first. It may still answer
    /// for them.
    pub fn retry_recalled(
        &mut self,
        (index, mut jobs): (usize, Vec<Recalled>),
        failure: Failure,
        scene: &mut Scene<'_>,
    ) {
        if failure == Failure::Timeout && jobs.iter().any(|job| job.is_to_blame) {
            tracing::warn!(
                group = ?self.group,
                client = scene.member,
                "a job was not acknowledged within ack_timeout, and is taken back"
            );
        }
        for Recalled { entry, number, secret, .. } in &mut jobs {
            scene.backlog.note_finished([&*entry], index);
            scene.backlog.store(entry);
            let claim = secret.map_or(Claim::Delivery(index, *number), Claim::Token);
            self.follow(claim, Whereabouts::of(entry, scene.backlog.key_of(entry.content())));
        }
        for Recalled { entry, is_to_blame, .. } in jobs.into_iter().rev() {
            self.retry(entry, is_to_blame.then_some(failure), scene);
        }
    }

    /// Lets a late answer complete this job.
    pub fn follow(&mut self, claim: Claim, job: Whereabouts) {
        self.overdue.add(claim, job);
    }

    pub fn follows(&self, claim: Claim) -> bool {
        self.overdue.contains(claim)
    }

    /// A delivery that was taken back has ended without completing its job.
    pub fn drop_claim(&mut self, claim: Claim) {
        self.overdue.drop_claim(claim);
    }

    /// For jobs that their members have completed in time.
    #[inline]
    pub fn complete<'a>(&mut self, jobs: impl Iterator<Item = &'a Entry> + Clone) {
        self.overdue.note_done(jobs.clone());
        queue::complete(&self.context.store, jobs);
    }

    /// Completes the job of a delivery that was taken back, wherever the job now is. Returns false
    /// if another completion came first, or the job is gone.
    pub fn complete_late(
        &mut self,
        claim: Claim,
        (backlog, dead, members): (&mut Backlog, &mut DeadLetters, &mut Members),
        now: Time,
    ) -> bool {
        let Some(job) = self.overdue.take_job(claim) else { return false };
        let is_found = backlog.remove(&job)
            || dead.remove(&job.stub)
            || members
                .recall_job(job.stub.place, now)
                .map(|(holder, job)| backlog.note_finished([&job], holder))
                .is_some();
        if is_found {
            queue::complete(&self.context.store, [&job.stub]);
            members.note_late_completion(now);
        }
        is_found
    }

    /// For a job whose worker answered `fail`.
    pub fn fail(&mut self, job: Entry, reason: &str, scene: &mut Scene<'_>) {
        let why = (Cause::Failed, reason, scene.member);
        self.set_aside(job, why, (scene.dead, scene.settings), scene.now);
    }

    pub fn dead_letter(&mut self, job: Entry, cause: Cause, scene: &mut Scene<'_>) {
        self.set_aside(job, (cause, "", scene.member), (scene.dead, scene.settings), scene.now);
    }

    /// For a message that no member can take.
    pub fn give_up(&mut self, entry: Entry, to: (&mut DeadLetters, &GroupSettings), now: Time) {
        match entry.is_qos0() {
            true => self.context.metrics.add(Counter::DroppedTooLarge, 1),
            false => self.set_aside(entry, (Cause::Undeliverable, "", None), to, now),
        }
    }

    fn set_aside(
        &mut self,
        job: Entry,
        (cause, reason, member): (Cause, &str, Option<&str>),
        (dead, settings): (&mut DeadLetters, &GroupSettings),
        now: Time,
    ) {
        let expires_at = settings.dead_letter_expiry.map_or(Time::NEVER, |span| now + span);
        let (reason, member) = (reason.into(), member.map(String::from));
        let info = DeadLetterInfo { cause, reason, member, time: now, expires_at };
        let letter = dead.add(&job, info, &self.group);
        if self.context.dead_letter_events.is_wanted() {
            announce(&letter, &self.group, &self.context);
        }
        self.context.metrics.add(Counter::DeadLetters, 1);
        self.replace(&job, &letter, None);
    }

    fn replace(&mut self, original: &Entry, copy: &Entry, key: Option<u64>) {
        self.overdraft.charge(copy, &self.context.store, &self.group);
        self.overdue.note_move(original.place, copy, key);
        queue::release(&self.context.store, [original]);
    }

    /// Moves one slice of a replay to the backlog, or of the backlog to the dead letters if the
    /// group `has_ended`.
    pub fn move_slice(&mut self, has_ended: bool, scene: &mut Scene<'_>) {
        for _ in 0..MOVES_PER_TURN {
            let to_replay = scene.dead.next_to_replay(scene.now).map(Entry::size);
            let to_end = || has_ended.then(|| scene.backlog.size_of_any(scene.now)).flatten();
            let Some(size) = to_replay.or_else(to_end) else { return };
            if !self.has_room_for(size, scene.now) {
                return;
            }
            if let Some(letter) = to_replay.and_then(|_| scene.dead.take_to_replay()) {
                self.replay(&letter, scene);
            } else if let Some(entry) = scene.backlog.pop_any() {
                match entry.is_qos0() {
                    true => self.context.metrics.add(Counter::DroppedSlow, 1),
                    false => self.dead_letter(entry, Cause::GroupEnded, scene),
                }
            }
        }
    }

    /// Makes a new job of a dead letter that has been taken out.
    pub fn replay(&mut self, letter: &Entry, scene: &mut Scene<'_>) {
        let renewed = Entry { message: letter.message.renewed(scene.now), ..letter.clone() };
        let job = scene.backlog.add_copy(&renewed, scene.now);
        self.replace(letter, &job, scene.backlog.key_of(job.content()));
    }

    fn has_room_for(&mut self, size: usize, now: Time) -> bool {
        let store = &self.context.store;
        match store.pressure() {
            Pressure::Fine if size as u64 <= store.room() => return true,
            Pressure::Busy => self.moves_resume = now + BUSY_STORE_PAUSE,
            _ => self.moves_resume = now + FULL_STORE_PAUSE,
        }
        false
    }

    /// When the group's timer next has something to do here, given whether a replay or an
    /// ended backlog has anything in memory to move.
    #[inline]
    pub fn next_due(&self, has_any_to_move: bool, now: Time) -> Time {
        let next_move = if has_any_to_move { self.moves_resume.max(now) } else { Time::NEVER };
        next_move.min(self.overdraft.next_look(now))
    }
}
