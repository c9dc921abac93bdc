//! What one group may and must do with each job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use divvy_mqtt::clock::Time;
use divvy_mqtt::group::{self, GroupName};
use divvy_mqtt::queue::Cause;

use super::client::Client;
use super::collecting::Collecting;
use super::ledger::{Ledger, Record, Tick};
use super::settings::{ACK_TIMEOUT, GROUPS, GroupSettings};
use super::situation::Situation::*;
use crate::support::*;

#[derive(Clone, Copy, Default)]
struct Job {
    was_dealt: bool,
    /// When a member acknowledged or refused it in time, after which it must not come again.
    answered: Option<Tick>,
    /// Of the latest answer.
    is_refused: bool,
    /// A member has acknowledged it, or got it at QoS 0.
    is_done: bool,
    /// It has been refused or seen among the dead letters, so later jobs have gone past it.
    was_dead: bool,
    /// The group is not bound to have kept it.
    is_excused: bool,
    /// The session that got it at QoS 2.
    bound_to: Option<Tick>,
    /// The attempt that it was last seen on, if its member could be told, and until when.
    attempt: Option<u16>,
    held_until: Time,
}

pub struct Group {
    index: usize,
    is_by_key: bool,
    jobs: BTreeMap<usize, Job>,
    collecting: Collecting,
    is_durable: bool,
    retry_delay: Duration,
    retries_refusals: bool,
    restarted_at: Time,
    /// A member has been away with a QoS 2 job for the ack timeout, so its key may have moved on.
    is_key_order_waived: bool,
}

impl Group {
    pub fn new(index: usize, settings: &GroupSettings) -> Self {
        Self {
            index,
            is_by_key: settings.strategy == "hash",
            jobs: BTreeMap::new(),
            collecting: Collecting::default(),
            is_durable: settings.is_durable,
            retry_delay: settings.retry_delay,
            retries_refusals: settings.retries_refusals,
            restarted_at: Time::ZERO,
            is_key_order_waived: false,
        }
    }

    pub fn real(&self, world: &World) -> Option<Arc<group::Group>> {
        world.broker.router.groups.get(&GroupName::new(GROUPS[self.index], "jobs/#"))
    }

    fn dead(&self, world: &World) -> Vec<(usize, Cause)> {
        self.real(world).map(|group| world.dead_letters(&group)).unwrap_or_default()
    }

    fn job(&self, number: usize) -> Job {
        self.jobs.get(&number).copied().unwrap_or_default()
    }

    fn job_mut(&mut self, number: usize) -> &mut Job {
        self.jobs.entry(number).or_default()
    }

    fn members<'a>(&self, clients: &'a [Client]) -> impl Iterator<Item = &'a Client> + use<'a> {
        let index = self.index;
        clients.iter().filter(move |client| client.group == Some(index))
    }

    /// Called after every change to its members or settings.
    pub fn follow(
        &mut self,
        clients: &[Client],
        settings: &GroupSettings,
        ledger: &mut Ledger,
        now: Time,
    ) {
        let subscribed = self.members(clients).filter(|member| member.is_member());
        let highest_qos = subscribed.map(|member| member.qos).max();
        let is_active = settings.is_kept || highest_qos.is_some();
        let members = (is_active, highest_qos > Some(0));
        self.collecting.follow(members, settings.may_lack_room, ledger.tick(), now);
        self.is_durable = settings.is_durable;
        // A member that has left may give jobs back at any time, and the group then lingers afresh.
        if self.members(clients).any(|member| member.session.is_some() && !member.is_member()) {
            self.collecting.allow_lingering_from(now);
        }
        for number in Vec::from_iter(self.members(clients).flat_map(|it| it.receiver.jobs())) {
            self.job_mut(number).held_until = now;
        }
    }

    /// QoS 0 goes with a connection, and does not become a dead letter.
    pub fn excuse_qos0(&mut self, ledger: &Ledger) {
        self.excuse(ledger, |record| record.qos == 0);
    }

    fn excuse(&mut self, ledger: &Ledger, may_be_lost: impl Fn(&Record) -> bool) {
        let sent = ledger.all().filter(|(_, record)| record.topic.is_job && record.may_exist());
        sent.filter(|(_, it)| may_be_lost(it))
            .for_each(|(it, _)| self.job_mut(it).is_excused = true);
    }

    /// The jobs that it must account for and has not finished.
    fn unfinished<'a>(
        &'a self,
        ledger: &'a Ledger,
        now: Time,
    ) -> impl Iterator<Item = (usize, &'a Record)> {
        ledger.all().filter(move |&(number, record)| {
            record.topic.is_job
                && record.is_promised(now)
                && self.collecting.must_have(record.routed)
                && (record.qos > 0 || self.collecting.has_gone_on_since(record.routed.start))
                && !(self.job(number).is_done || self.job(number).is_excused)
        })
    }

    pub fn check_delivery(
        &mut self,
        (number, message): (usize, &Message),
        (member, clients): (&Client, &[Client]),
        ledger: &mut Ledger,
        world: &World,
    ) {
        let (job, routed, qos) = (self.job(number), ledger[number].routed, message.qos);
        let session = member.session.as_ref().map(|session| session.began);
        assert!(self.collecting.may_have(routed), "{number} was not collected");
        assert!(job.answered.is_none(), "{number} came again");
        let holders = self.members(clients).flat_map(|it| it.receiver.jobs());
        let copies = holders.filter(|&held| held == number).count();
        assert_eq!(copies, usize::from(qos > 0), "{number} is in flight twice");
        assert!(job.bound_to.is_none() || job.bound_to == session, "{number}: [MQTT-4.8.2-5]");
        if self.is_by_key && !self.is_key_order_waived && ledger[number].qos > 0 {
            self.check_key_order(number, (member, clients), ledger, world);
        }
        let attempt = (member.version == Version::V5).then(|| attempt(message).unwrap_or(1));
        if attempt > Some(2) && attempt == job.attempt.map(|last| last + 1) {
            let due = job.held_until + self.retry_delay;
            assert!(due <= world.now(), "{number} was retried early");
            ledger.tally.note_if(due > job.held_until, JobDelayed);
            let is_across_restart = job.held_until < self.restarted_at && self.restarted_at < due;
            ledger.tally.note_if(is_across_restart, DelayOutlastedRestart);
        }
        ledger.tally.note_if(job.was_dealt, JobDealtAgain);
        ledger.tally.note_if(self.collecting.was_lingering(routed), CollectedWhileLingering);
        ledger.tally.note_if(member.receiver.has_only_overdue_beside(number), OverdueMemberGotWork);
        let job = self.job_mut(number);
        (job.was_dealt, job.bound_to) = (true, session.filter(|_| qos == 2));
        (job.attempt, job.held_until) = (attempt, world.now());
        if qos == 0 {
            self.note_answer(number, false, ledger);
        }
    }

    fn check_key_order(
        &self,
        number: usize,
        (member, clients): (&Client, &[Client]),
        ledger: &Ledger,
        world: &World,
    ) {
        let record = &ledger[number];
        let others = self.members(clients).filter(|other| other.name != member.name);
        let mut elsewhere = others.flat_map(|other| other.receiver.jobs());
        // A late answer may have completed a job that its member has been sent again.
        let is_open = |it| self.job(it).answered.is_none() && !self.job(it).is_done;
        let is_of_key = |it| ledger[it].topic == record.topic && is_open(it);
        assert!(!elsewhere.any(is_of_key), "{number}: key is split");
        // An answer restarts the timeouts of the jobs behind it, so some that count as overdue here
        // may still be their member's.
        let in_time = self.members(clients).flat_map(|it| it.receiver.jobs()).count() as u64;
        let has_more_in_flight = self.census(world)[2] > in_time;
        let still_has = |number| {
            let mut copies = member.receiver.held.iter().filter(|it| it.number == Some(number));
            copies.any(|held| held.is_job && (!held.is_overdue || has_more_in_flight))
        };
        for (earlier, other) in self.unfinished(ledger, world.now()) {
            let is_overtaken = earlier < number
                && other.qos > 0
                && other.precedes(record)
                && !self.job(earlier).was_dead
                && !still_has(earlier)
                && !self.dead(world).iter().any(|&(dead, _)| dead == earlier);
            assert!(!is_overtaken, "{number} overtook {earlier}");
        }
    }

    pub fn note_answer(&mut self, number: usize, is_refused: bool, ledger: &mut Ledger) {
        ledger.tally.note_if(is_refused, JobRefused);
        if is_refused && self.retries_refusals {
            ledger.tally.note(RefusedJobRetried);
            return self.job_mut(number).bound_to = None;
        }
        let job = self.job_mut(number);
        (job.answered, job.is_refused) = (Some(ledger.tick()), is_refused);
        job.is_done |= !is_refused;
        job.was_dead |= is_refused;
    }

    /// What a late acknowledgement is about to find, for [`Group::note_late_answer`].
    pub fn census(&self, world: &World) -> [u64; 4] {
        let report = self.real(world).expect("it has a member").report();
        [report.backlog, report.delayed, report.in_flight, report.dead]
    }

    /// A member has acknowledged a job that had timed out. That completes it wherever it is, unless
    /// another member may have it at QoS 2.
    pub fn note_late_answer(
        &mut self,
        (number, before): (usize, [u64; 4]),
        clients: &mut [Client],
        ledger: &mut Ledger,
        world: &World,
    ) {
        if ledger[number].qos == 2 && self.members(clients).any(|member| member.qos == 2) {
            return self.job_mut(number).is_done = true;
        }
        self.note_answer(number, false, ledger);
        assert!(!self.dead(world).iter().any(|it| it.0 == number), "{number} is done and dead");
        let members = clients.iter_mut().filter(|client| client.group == Some(self.index));
        let held = members.flat_map(|member| &mut member.receiver.held);
        let mut copies = held.filter(|held| held.is_job && held.number == Some(number));
        let copy = copies.find(|held| !held.is_overdue).map(|held| held.is_overdue = true);
        ledger.tally.note_if(copy.is_some(), LateAnswerFoundJobInFlight);
        if self.real(world).is_some() {
            let after = self.census(world);
            ledger.tally.note_if(
                after[0] + after[2] < before[0] + before[2] && copy.is_none(),
                LateAnswerFoundJobWaiting,
            );
            ledger.tally.note_if(after[1] < before[1], LateAnswerFoundJobDelayed);
            ledger.tally.note_if(after[3] < before[3], LateAnswerFoundDeadLetter);
        }
    }

    /// The clock has moved. A key's later jobs time out along with an earlier one.
    pub fn note_timeouts(&mut self, clients: &mut [Client], ledger: &mut Ledger, world: &World) {
        let is_long_ago = |time: Time| time + ACK_TIMEOUT <= world.now();
        for member in clients.iter_mut().filter(|client| client.group == Some(self.index)) {
            let mut keys = Vec::new();
            let numbers = Vec::from_iter(member.receiver.held.iter().map(|held| held.number));
            let held = member.receiver.held.iter_mut().enumerate();
            for (index, job) in held.filter(|(_, held)| held.is_job && held.qos == 1) {
                let key = job.number.filter(|_| self.is_by_key).map(|it| ledger[it].topic);
                if job.is_overdue {
                    // If an answer put off its timeout, it takes what followed it along only now.
                    let is_open = job.number.is_some_and(|it| self.job(it).answered.is_none());
                    let is_last_copy = !numbers[index + 1..].contains(&job.number);
                    keys.extend(key.filter(|_| is_open && is_last_copy));
                    continue;
                }
                job.is_overdue = is_long_ago(job.since) || key.is_some_and(|it| keys.contains(&it));
                keys.extend(key.filter(|_| job.is_overdue));
                ledger.tally.note_if(job.is_overdue, JobTimedOut);
            }
            if self.is_by_key
                && let Some(report) = world.broker.client(member.name, world.now())
            {
                self.is_key_order_waived |=
                    report.in_flight > 0 && report.offline_since.is_some_and(is_long_ago);
            }
        }
    }

    pub fn replay(&mut self, ledger: &mut Ledger, world: &World) {
        for (number, cause) in self.dead(world) {
            let job = self.job_mut(number);
            (job.was_dead, job.answered, job.bound_to) = (true, None, None);
            // Its expiry interval starts again once it has been moved, which may take a while.
            ledger[number].expires.1 = divvy_mqtt::clock::Time::NEVER;
            ledger.tally.note(DeadLetterReplayed);
            ledger.tally.note_if(cause == Cause::SessionEnded, DeadLetterForSessionEnd);
            ledger.tally.note_if(cause == Cause::MaxAttempts, DeadLetterForMaxAttempts);
            ledger.tally.note_if(cause == Cause::GroupEnded, DeadLetterForGroupEnd);
        }
        self.collecting.allow_lingering_from(world.now());
        self.real(world).map(|group| group.replay_dead_letters(world.now()));
    }

    /// The broker stops, and what is not stored is gone.
    pub fn stop(&mut self, ledger: &Ledger) {
        let is_durable = self.is_durable;
        self.excuse(ledger, |record| record.qos == 0 || !is_durable);
    }

    pub fn restart(&mut self, ledger: &mut Ledger, (stopped, started): (Time, Time)) {
        self.collecting.restart((ledger.synced, ledger.tick()), (stopped, started));
        self.restarted_at = started;
    }

    /// Called after every step.
    pub fn check_state(&self, world: &World) {
        let real = self.real(world);
        real.iter().for_each(|group| group.check_invariants(world.now()));
        self.collecting.check(real.is_some_and(|group| group.report().lifetime.collects()));
    }

    /// Answers since the last sync may be forgotten, but never a QoS 2 exchange that is stored.
    pub fn lose_power(&mut self, ledger: &Ledger) {
        for job in self.jobs.values_mut() {
            job.bound_to.take_if(|_| job.is_excused);
            if job.is_refused || job.bound_to.is_none() {
                job.answered.take_if(|at| *at > ledger.synced);
            }
        }
    }

    /// For when nothing more can happen at this instant.
    pub fn check_no_one_idles(&self, clients: &[Client], settings: &GroupSettings, world: &World) {
        let Some(report) = self.real(world).map(|it| it.report()).filter(|it| it.backlog > 0)
        else {
            return;
        };
        let serving = self.members(clients).filter(|it| it.is_member() && it.is_online());
        for receiver in serving.map(|member| &member.receiver) {
            if matches!(settings.strategy, "hash" | "sticky") {
                let is_anyone_busy = self.members(clients).any(|it| !it.receiver.held.is_empty());
                let may_be_held = settings.strategy == "hash" && report.delayed > 0;
                assert!(is_anyone_busy || may_be_held || report.in_flight > 0, "all members idle");
                continue;
            }
            let window = receiver.receive_maximum.into_iter().chain(settings.prefetch).min();
            let jobs = || receiver.held.iter().filter(|held| held.is_job);
            let is_full = jobs().count() >= window.unwrap_or(2) && receiver.jobs().next().is_some()
                || Some(receiver.held.len()) == receiver.receive_maximum;
            // What waits may be retries that are kept for a member that is not overdue.
            let is_held_back = jobs().any(|job| match job.is_overdue {
                true => report.serving > 0,
                false => job.may_be_redelivery,
            });
            // Jobs wait for what has yet to be sent again, and that is paced.
            let is_paced = receiver.receive_maximum.is_none() && receiver.held.len() >= 20;
            assert!(is_full || is_held_back || is_paced, "a member with credit idles");
        }
    }

    /// For when its members have answered everything.
    pub fn check_drained(&self, ledger: &Ledger, world: &World) {
        let report = self.real(world).expect("it has members").report();
        assert_eq!(
            [report.backlog, report.delayed, report.backlog_bytes, report.in_flight],
            [0; 4]
        );
        let dead = self.dead(world);
        for (number, record) in self.unfinished(ledger, world.now()) {
            assert!(dead.iter().any(|it| it.0 == number), "job {number} was lost: {record:?}");
        }
        for (number, _) in dead {
            assert!(ledger[number].may_exist(), "{number} was refused, and is a dead letter");
        }
    }
}
