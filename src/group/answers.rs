//! What becomes of a job once it is dealt: it is acknowledged, refused, returned, or times out.

use std::time::Duration;

use super::{Group, MemberId, State};
use crate::clock::Time;
use crate::collections::Set;
use crate::metrics::Counter;
use crate::outbox::{Finished, Outcome};
use crate::protocol::QoS;
use crate::queue::marks::Progress;
use crate::queue::{self, Cause, Entry};

/// How long a member may sit on a full window before the log says so.
const SILENCE: Duration = Duration::from_secs(5);
/// Timeouts that fall close together are handled together.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(20);

impl Group {
    /// Takes note of a member's jobs that are no longer in flight, oldest first.
    /// Returns whether that was the last of a member that has unsubscribed.
    pub fn settle(&self, MemberId(index): MemberId, jobs: &mut [Finished], now: Time) -> bool {
        self.change(now, |state| {
            state.count_answers(index, jobs, now);
            let done = jobs.iter().filter(|job| job.outcome == Outcome::Acknowledged);
            queue::complete(
                &state.context.store,
                done.filter_map(|job| job.delivery.entry.as_ref()),
            );
            let mut returned = Vec::new();
            for Finished { delivery, outcome } in jobs {
                let Some(entry) = &delivery.entry else {
                    state.members[index].overdue -= 1;
                    continue;
                };
                state.land(index, entry);
                let cause = match *outcome {
                    Outcome::Acknowledged => continue,
                    Outcome::Returned { is_to_blame } => {
                        state.members[index].set_online(false, now);
                        returned.extend(delivery.entry.take().map(|entry| (entry, is_to_blame)));
                        continue;
                    }
                    // No other member may get these [MQTT-4.8.2-5, -6].
                    Outcome::Refused(reason) => Cause::Refused(reason),
                    Outcome::SessionEnded => Cause::SessionEnded,
                    Outcome::Undeliverable => Cause::Undeliverable,
                };
                if let Some(entry) = delivery.entry.take() {
                    state.bury(entry, cause, Some(index), now);
                }
            }
            state.take_back(index, returned, now);
            state.refresh(index, now);
            state.remove_if_done(index)
        })
    }
}

impl State {
    /// Answers earn credit. Jobs that were sent together are counted together.
    #[inline]
    fn count_answers(&mut self, index: usize, jobs: &[Finished], now: Time) {
        let member = &mut self.members[index];
        let kind =
            |job: &Finished| (job.outcome, job.delivery.sent_at, job.delivery.entry.is_some());
        for alike in jobs.chunk_by(|one, next| kind(one) == kind(next)) {
            let (outcome @ (Outcome::Acknowledged | Outcome::Refused(_)), sent_at, true) =
                kind(&alike[0])
            else {
                continue;
            };
            let (took, count) = (now - sent_at, alike.len() as u32);
            alike
                .iter()
                .take_while(|job| job.delivery.is_probe)
                .for_each(|_| member.credit.sample(sent_at, now));
            member.credit.acknowledged(count, now);
            member.last_progress = now;
            member.ack_time =
                Some(member.ack_time.map_or(took, |average| (7 * average + took) / 8));
            self.totals.ack_times.record(took, count);
            if outcome == Outcome::Acknowledged {
                member.complete(count.into(), &mut self.totals, now);
            }
        }
    }

    #[inline]
    fn land(&mut self, index: usize, entry: &Entry) {
        let member = &mut self.members[index];
        member.in_flight -= 1;
        self.in_flight -= 1;
        if let Some(keys) = self.dealer.keys() {
            keys.landed(entry.content(), index);
        }
    }

    /// Returns jobs to the front of the backlog in their order. Only a job that is to blame uses
    /// up an attempt; the others were merely prefetched beside it.
    fn take_back(&mut self, index: usize, jobs: Vec<(Entry, bool)>, now: Time) {
        for (mut entry, is_to_blame) in jobs.into_iter().rev() {
            let attempt = entry.options.attempt.max(1);
            if is_to_blame && attempt >= self.settings.max_attempts {
                self.bury(entry, Cause::MaxAttempts, Some(index), now);
                continue;
            }
            entry.options.attempt = attempt + u16::from(is_to_blame);
            if self.backlog.admission().is_durable() || self.backlog.has_spilled() {
                self.backlog.store(&mut entry);
            }
            if is_to_blame && entry.place.is_stored() {
                let progress = Progress { attempt: entry.options.attempt, ..Progress::default() };
                progress.save(entry.place, &mut self.context.store.journal());
            }
            self.context.metrics.add(Counter::Redelivered, 1);
            self.totals.redelivered += 1;
            self.put_back(entry);
            // A member that was draining must not leave its jobs less time than the others had.
            self.linger_until = Time::NEVER;
        }
    }

    pub(super) fn next_member_check(&self, now: Time) -> Time {
        now + self.settings.ack_timeout.min(SILENCE)
    }

    pub(super) fn check_members(&mut self, now: Time) {
        if self.members_due > now {
            return;
        }
        let busy = self.members.iter().filter(|(_, member)| member.in_flight > 0);
        let mut due = self.next_member_check(now);
        for index in busy.map(|(index, _)| index).collect::<Vec<_>>() {
            if self.members[index].next_timeout <= now {
                self.recall_overdue(index, now);
            }
            due = due.min(self.members[index].next_timeout).min(self.report_if_silent(index, now));
        }
        self.members_due =
            if self.in_flight == 0 { Time::NEVER } else { due.max(now + MIN_CHECK_INTERVAL) };
    }

    fn recall_overdue(&mut self, index: usize, now: Time) {
        let (member, timeout) = (&mut self.members[index], self.settings.ack_timeout);
        if !member.is_online {
            // Its QoS 2 jobs must wait for it, but the later messages of their keys need not.
            member.next_timeout = member.last_progress + timeout;
            if member.next_timeout <= now {
                self.dealer.keys().into_iter().for_each(|keys| keys.disown(index));
                member.next_timeout = Time::NEVER;
            }
            return;
        }
        // A key's later messages go along with an overdue one, or they would overtake it.
        let (keys, mut overdue_keys) = (self.dealer.keys(), Set::default());
        let mut outbox = member.spec.outbox.lock(now);
        let (jobs, oldest_left) =
            outbox.recall(member.spec.source, now + timeout, |entry, sent_at| {
                let key = keys.as_ref().map(|keys| keys.key_of(entry.content()));
                overdue_keys.extend(key.filter(|_| sent_at + timeout <= now));
                sent_at + timeout <= now || key.is_some_and(|key| overdue_keys.contains(&key))
            });
        drop(outbox);
        let jobs = Vec::from_iter(jobs.into_iter().map(|(entry, _)| entry));
        member.next_timeout = oldest_left + timeout;
        let mut is_to_blame = member.overdue == 0;
        if is_to_blame && !jobs.is_empty() {
            tracing::warn!(
                group = ?self.name,
                client = &*member.spec.outbox.client_id,
                "a job was not acknowledged within ack_timeout and goes to another member; \
                 this one gets no more until it answers"
            );
        }
        member.overdue += jobs.len() as u32;
        jobs.iter().for_each(|entry| self.land(index, entry));
        let jobs = jobs.into_iter().map(|entry| (entry, std::mem::take(&mut is_to_blame)));
        self.take_back(index, jobs.collect(), now);
        self.refresh(index, now);
    }

    /// Returns when to look again.
    fn report_if_silent(&mut self, index: usize, now: Time) -> Time {
        let has_work = self.waiting() > 0;
        let member = &mut self.members[index];
        if member.credit.fixed.is_some() || member.was_reported_silent || !member.is_serving() {
            return Time::NEVER;
        }
        if now < member.last_progress + SILENCE {
            return member.last_progress + SILENCE;
        }
        member.credit.age(now);
        if has_work && !member.is_ready_for(QoS::AtLeastOnce, now) {
            member.was_reported_silent = true;
            tracing::info!(
                group = ?self.name,
                client = &*member.spec.outbox.client_id,
                held = member.in_flight,
                "a member has acknowledged nothing for a while, and more jobs wait; if it needs \
                 more of them before it acknowledges any, set `prefetch` for this group"
            );
        }
        Time::NEVER
    }
}
