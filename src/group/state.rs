//! A locked group: how long it lasts, whom it collects for, and its record in the store.

use std::io;
use std::sync::Arc;

use super::audience::{Audience, Circumstances};
use super::jobs::{Jobs, Reads};
use super::members::MemberSpec;
use super::record::{GroupRecord, StoredRecord};
use super::{GroupName, GroupReport, Lifetime};
use crate::clock::Time;
use crate::config::UserId;
use crate::context::Context;
use crate::metrics::Counter;
use crate::queue::Saved;
use crate::queue::marks::{SideQueue, Started};
use crate::quota::Resource;
use crate::store::Recovered;

/// What a group's lock guards: its lifetime, audience and stored record, around its [`Jobs`].
///
/// Whatever changes it or its [`Jobs`] is followed by [`State::end_change`], which deals what can
/// now be dealt and ends the group if it is time.
pub(super) struct State {
    context: Arc<Context>,
    name: GroupName,
    /// Kept because an operator said so, rather than the configuration.
    is_declared: bool,
    /// The user whose subscription made it, and whose quota it uses.
    owner: UserId,
    lifetime: Lifetime,
    jobs: Jobs,
    audience: Option<Box<Audience>>,
    record: StoredRecord,
}

impl State {
    pub fn new(context: Arc<Context>, name: GroupName) -> Self {
        let settings = context.config().group_settings(&name.share_name, &name.filter).clone();
        let jobs = Jobs::new(context.clone(), name.clone(), settings);
        Self {
            is_declared: false,
            owner: UserId::NOBODY,
            lifetime: Lifetime::Active { had_reliable_member: false },
            audience: Audience::new(&context, &name, jobs.backlog().admission()),
            jobs,
            record: StoredRecord::default(),
            context,
            name,
        }
    }

    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    pub fn number(&self) -> u64 {
        self.record.group_number()
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    #[inline]
    pub fn jobs_mut(&mut self) -> &mut Jobs {
        &mut self.jobs
    }

    pub fn audience(&mut self) -> Option<&mut Audience> {
        self.audience.as_deref_mut()
    }

    /// Does all that is due. Returns the reads to start.
    pub fn on_timer(&mut self, now: Time) -> Reads {
        self.jobs.on_timer(now);
        self.linger_for_returned_jobs(now);
        self.end_if_due(now);
        self.jobs.move_slice(self.lifetime == Lifetime::Ended, now);
        self.jobs.plan_reads(now)
    }

    /// Returns when to call [`State::on_timer`].
    #[inline]
    pub fn end_change(&mut self, now: Time) -> Time {
        self.linger_for_returned_jobs(now);
        self.jobs.deal_all(now);
        if !self.lifetime.collects() {
            self.end_if_due(now);
            self.remove_if_empty();
        }
        let due = self.jobs.end_change(self.lifetime == Lifetime::Ended, now);
        due.min(self.ends_at()).min(self.review_audience(now))
    }

    #[inline]
    fn linger_for_returned_jobs(&mut self, now: Time) {
        if self.jobs.take_have_come_back() {
            self.lifetime.linger_again(now);
        }
    }

    #[inline]
    fn review_audience(&mut self, now: Time) -> Time {
        let (is_kept, is_paused) = (self.is_kept(), self.jobs.is_paused());
        let Some(audience) = &mut self.audience else { return Time::NEVER };
        let is_lingering = matches!(self.lifetime, Lifetime::Lingering { .. });
        let linger = self.jobs.settings().linger;
        audience.review(Circumstances { is_kept, is_paused, is_lingering, linger }, now)
    }

    // The group begins and ends.

    pub fn join(&mut self, spec: MemberSpec, now: Time) -> usize {
        let is_new = self.number() == 0;
        self.lifetime.activate(false);
        if is_new {
            self.set_owner(spec.outbox.account.user_id());
        }
        self.save(now);
        if is_new {
            self.record.tell_store_of_owner(std::iter::empty(), &self.context.store);
        }
        let outbox = spec.outbox.clone();
        let index = self.jobs.members_mut().add(spec, self.record.group_number(), now);
        self.audience.iter_mut().for_each(|it| it.set_member(index, &outbox.account, now));
        self.note_subscriber(index, now);
        index
    }

    fn set_owner(&mut self, owner: UserId) {
        self.context.usage.add(Resource::Groups, std::mem::replace(&mut self.owner, owner), -1);
        self.context.usage.add(Resource::Groups, owner, 1);
    }

    pub fn resubscribe(&mut self, index: usize, spec: MemberSpec, now: Time) {
        self.audience.iter_mut().for_each(|it| it.set_member(index, &spec.outbox.account, now));
        self.jobs.members_mut().set_spec(index, spec, now);
        self.note_subscriber(index, now);
    }

    fn note_subscriber(&mut self, index: usize, now: Time) {
        self.lifetime.activate(self.jobs.members().acknowledges(index));
        self.save(now);
    }

    pub fn leave(&mut self, index: usize, now: Time) {
        self.jobs.members_mut().leave(index, now);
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
        self.jobs.reconfigure(settings, now);
        let group = (&self.context, &self.name, self.jobs.backlog().admission());
        Audience::follow_acl(&mut self.audience, group, now);
        self.save(now);
    }

    pub fn declare(&mut self, now: Time) {
        self.is_declared = true;
        self.update_lifetime(now);
    }

    /// Undoes `declare`, deletes all that the group holds, and ends it unless it has subscribers.
    pub fn remove(&mut self, now: Time) {
        self.is_declared = false;
        self.jobs.set_paused(false);
        self.jobs.purge();
        self.jobs.purge_dead_letters();
        self.update_lifetime(now);
        self.stop_collecting(now);
    }

    #[inline]
    fn is_kept(&self) -> bool {
        self.jobs.settings().keep || self.is_declared
    }

    fn update_lifetime(&mut self, now: Time) {
        if self.jobs.members().counts().subscribed > 0 || self.is_kept() {
            self.lifetime.activate(false);
        } else {
            let lingers = self.jobs.is_paused() || !self.jobs.settings().linger.is_zero();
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
        if self.jobs.is_paused() {
            Time::NEVER
        } else {
            self.lifetime.linger_ends(self.jobs.settings().linger)
        }
    }

    /// Once it has stopped collecting, an empty group has nothing to linger for.
    fn end_if_due(&mut self, now: Time) {
        let is_empty = self.jobs.backlog().is_empty()
            && self.jobs.members().is_empty()
            && !self.jobs.dead().is_replaying();
        let is_due = self.ends_at() <= now || self.ends_at() != Time::NEVER && is_empty;
        if !is_due || self.lifetime.collects() {
            return;
        }
        self.lifetime = Lifetime::Ended;
        self.jobs.backlog_mut().gather();
        if self.jobs.backlog().has_jobs() {
            self.context.metrics.add(Counter::GroupsEndedWithJobs, 1);
            tracing::warn!(
                group = ?self.name,
                jobs = self.jobs.backlog().waiting() + self.jobs.backlog().delayed(),
                "no member came within `linger`: the group has ended, and its jobs become dead letters"
            );
        }
    }

    fn remove_if_empty(&mut self) {
        let is_empty = self.jobs.members().is_empty()
            && self.jobs.backlog().is_empty()
            && self.jobs.dead().len() == 0;
        if self.lifetime == Lifetime::Ended && is_empty {
            self.lifetime = Lifetime::Removed;
            self.set_owner(UserId::NOBODY);
            // First, so that after a crash the queues are known to belong to no one.
            self.record.discard(&self.context.store);
            self.audience.take().into_iter().for_each(|audience| audience.destroy());
            self.jobs.destroy();
        }
    }

    pub fn set_paused(&mut self, is_paused: bool, now: Time) {
        if self.jobs.is_paused() != is_paused {
            self.jobs.set_paused(is_paused);
            self.lifetime.linger_again(now);
            self.save(now);
        }
    }

    pub fn report(&self) -> GroupReport {
        let counts = self.jobs.members().counts();
        GroupReport {
            settings: self.jobs.settings().clone(),
            is_declared: self.is_declared,
            is_paused: self.jobs.is_paused(),
            lifetime: self.lifetime,
            ends_at: self.ends_at(),
            members: counts.subscribed,
            serving: counts.serving,
            backlog: self.jobs.backlog().waiting(),
            delayed: self.jobs.backlog().delayed(),
            backlog_bytes: self.jobs.backlog().bytes(),
            in_flight: counts.in_flight,
            dead: self.jobs.dead().len(),
            dead_bytes: self.jobs.dead().bytes(),
            totals: self.jobs.totals(),
        }
    }

    // The store.

    /// Every group has a record, and queues for it to name, even if its jobs are not durable.
    fn save(&mut self, now: Time) {
        if self.lifetime == Lifetime::Removed {
            return;
        }
        let (backlog, dead) = self.jobs.follow_durability(now);
        let record = GroupRecord {
            name: self.name.clone(),
            backlog,
            dead,
            is_declared: self.is_declared,
            is_paused: self.jobs.is_paused(),
            collects_while_lingering: self.lifetime.collects_while_lingering(),
            owner: self.owner,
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
        self.is_declared = record.is_declared;
        self.set_owner(record.owner);
        let side_queues = SideQueue::ALL.map(|kind| kind.find(record.backlog, recovered)).concat();
        self.record.tell_store_of_owner(side_queues.iter().map(|it| it.0), &self.context.store);
        self.jobs.recover(record, recovered)
    }

    /// `linger` counts from now.
    pub fn end_recovery(&mut self, now: Time) {
        self.jobs.backlog_mut().end_recovery();
        if self.lifetime.collects_while_lingering() {
            self.audience.iter_mut().for_each(|audience| audience.end_recovery(now));
        }
        self.update_lifetime(now);
    }

    pub fn check_invariants(&self, now: Time) {
        self.jobs.check_invariants();
        let (counts, is_kept) = (self.jobs.members().counts(), self.is_kept());
        let is_active = matches!(self.lifetime, Lifetime::Active { .. });
        assert_eq!(is_active, counts.subscribed > 0 || is_kept, "{:?}", self.lifetime);
        assert!(
            !(self.jobs.is_paused() && self.lifetime == Lifetime::Ended),
            "a paused group has ended"
        );
        assert!(self.lifetime != Lifetime::Removed, "a removed group is still in the table");
        assert!(now <= self.ends_at(), "it has outlasted `linger`");
    }
}
