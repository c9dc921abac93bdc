//! A session's places in groups.

use std::sync::Arc;

use slab::Slab;

use super::subscriptions::Subscription;
use crate::auth::AclScope;
use crate::clock::Time;
use crate::group::{Group, GroupName, MemberId, MemberSpec};
use crate::outbox::{Finished, Source};
use crate::protocol::reply::Peer;
use crate::protocol::{QoS, RetainHandling, SubscriptionOptions};
use crate::queue::Entry;
use crate::session::{Env, WorkBudget};

/// The groups that a session is a member of, by the [`Source`] that their deliveries carry.
///
/// A membership outlasts its subscription until the jobs in flight have been answered. A group
/// locks the outbox when it is called, so nothing here is called while the outbox is locked.
#[derive(Default)]
pub(super) struct Memberships(Option<Box<Table>>);

struct Table {
    all: Slab<Membership>,
    /// Whether the groups get the next room in the outbox, and not the session's own backlog.
    go_first: bool,
}

struct Membership {
    group: Arc<Group>,
    member: MemberId,
}

fn member_spec(
    source: Source,
    (options, id): (SubscriptionOptions, u32),
    scope: AclScope,
    env: &Env<'_>,
) -> MemberSpec {
    MemberSpec {
        outbox: env.outbox.clone(),
        source,
        qos: options.qos,
        retain_as_published: options.retain_as_published,
        subscription_id: id,
        is_persistent: env.is_persistent(),
        asks_for_explicit_answers: options.explicit_answers,
        is_barred: scope == AclScope::Nothing,
        needs_acl_filter: scope != AclScope::Everything,
    }
}

impl Memberships {
    pub fn go_first(&self) -> bool {
        self.0.as_ref().is_some_and(|table| table.go_first)
    }

    /// The session's own messages have had room, or the groups' have.
    pub fn set_go_first(&mut self, go_first: bool) {
        self.0.iter_mut().for_each(|table| table.go_first = go_first);
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|table| table.all.is_empty())
    }

    #[inline]
    fn get(&self, source: Source) -> Option<&Membership> {
        self.0.as_ref()?.all.get(source.0 as usize)
    }

    fn iter(&self) -> impl Iterator<Item = (Source, &Membership)> {
        let all = self.0.iter().flat_map(|table| table.all.iter());
        all.map(|(index, membership)| (Source(index as u32), membership))
    }

    fn add(&mut self, join: impl FnOnce(Source) -> (Arc<Group>, MemberId)) -> Source {
        let new = || Box::new(Table { all: Slab::with_capacity(1), go_first: false });
        let all = &mut self.0.get_or_insert_with(new).all;
        let source = Source(all.vacant_key() as u32);
        let (group, member) = join(source);
        all.insert(Membership { group, member });
        source
    }

    fn remove(&mut self, source: Source, env: &Env<'_>) {
        self.0.as_mut().map(|table| table.all.try_remove(source.0 as usize));
        env.lock_outbox().stop_waiting(source);
    }

    /// The new member counts as offline until it is started.
    pub fn join(
        &mut self,
        name: &GroupName,
        options: (SubscriptionOptions, u32),
        scope: AclScope,
        env: &Env<'_>,
    ) -> Source {
        let router = &env.services.router;
        self.add(|source| router.join(name, &member_spec(source, options, scope, env), env.now))
    }

    /// Does nothing if the membership has ended since it was joined.
    pub fn start(&self, source: Source, peer: Peer, now: Time) {
        if let Some(Membership { group, member }) = self.get(source) {
            group.go_online(*member, peer, now);
        }
    }

    /// Tells the group of a subscription's new options, or of what the ACL now lets it read.
    pub fn update(&self, subscription: &Subscription, scope: AclScope, env: &Env<'_>) {
        let Subscription { source, options, id, .. } = *subscription;
        if let Some(Membership { group, member }) = self.get(source) {
            group.resubscribe(*member, member_spec(source, (options, id), scope, env), env.now);
        }
    }

    /// Sets how many more jobs the member wants. Does nothing for `Source::OWN`.
    pub fn set_count(&self, source: Source, count: Option<u64>, now: Time) {
        if let Some(Membership { group, member }) = self.get(source) {
            group.set_count(*member, count, now);
        }
    }

    /// Tells groups of the session's new connection. See [`Memberships::visit`].
    pub fn go_online(&mut self, next: &mut u32, peer: Peer, env: &Env<'_>) -> bool {
        self.visit(next, |all, source| all.start(source, peer, env.now), env)
    }

    /// Tells groups that the session has no connection. See [`Group::go_offline`].
    pub fn go_offline(
        &mut self,
        next: &mut u32,
        is_blameless: impl Fn(bool) -> bool,
        env: &Env<'_>,
    ) -> bool {
        let tell = |all: &mut Self, source| {
            if let Some(Membership { group, member }) = all.get(source)
                && group.go_offline(*member, &is_blameless, env.now)
            {
                all.remove(source, env);
            }
        };
        self.visit(next, tell, env)
    }

    /// Goes through the memberships from `next` on while the budget lasts. Returns whether that was
    /// all of them.
    fn visit(&mut self, next: &mut u32, tell: impl Fn(&mut Self, Source), env: &Env<'_>) -> bool {
        let end = self.0.as_ref().map_or(0, |table| table.all.capacity() as u32);
        while let Some(source) = (*next..end).map(Source).find(|&it| self.get(it).is_some()) {
            if env.budget.is_spent() {
                return false;
            }
            env.budget.spend(WorkBudget::GROUP_CALL);
            tell(self, source);
            *next = source.0 + 1;
        }
        true
    }

    pub fn leave(&mut self, source: Source, env: &Env<'_>) {
        if let Some(Membership { group, member }) = self.get(source)
            && env.services.router.leave(group, *member, env.now)
        {
            self.remove(source, env);
        }
    }

    /// Tells one group how these deliveries of its jobs have ended.
    #[inline]
    pub fn report_finished(&mut self, source: Source, jobs: &mut [Finished], env: &Env<'_>) {
        if let Some(Membership { group, member }) = self.get(source)
            && group.finish(*member, jobs, env.now)
        {
            self.remove(source, env);
        }
    }

    /// Calls the groups that wait for room which the outbox now has. Returns whether there were any.
    pub fn resume(&mut self, env: &Env<'_>) -> bool {
        let (next_waiter, mut has_resumed) = (|| env.lock_outbox().next_waiter(), false);
        // One in any case, so that a client that keeps publishing is still dealt jobs.
        while !(has_resumed && env.budget.is_spent())
            && let Some((source, need)) = next_waiter()
        {
            env.budget.spend(WorkBudget::GROUP_CALL);
            if let Some(Membership { group, member }) = self.get(source) {
                has_resumed = true;
                if group.resume(*member, need, env.now) {
                    self.remove(source, env);
                }
            }
        }
        has_resumed
    }

    /// A session that had unsubscribed becomes a member again, only to answer for the job.
    pub fn restore_job(&mut self, group: &Arc<Group>, job: &mut Entry, env: &Env<'_>) -> Source {
        const UNSUBSCRIBED: SubscriptionOptions = SubscriptionOptions {
            qos: QoS::ExactlyOnce,
            no_local: false,
            retain_as_published: false,
            retain_handling: RetainHandling::Never,
            explicit_answers: false,
        };
        let existing = self.iter().find(|(_, it)| Arc::ptr_eq(&it.group, group)).map(|it| it.0);
        let source = existing.unwrap_or_else(|| {
            self.add(|source| {
                let spec = member_spec(source, (UNSUBSCRIBED, 0), AclScope::Nothing, env);
                (group.clone(), group.recover_leaving_member(spec, env.now))
            })
        });
        if let Some(membership) = self.get(source) {
            group.recover_job(membership.member, job, env.now);
        }
        source
    }
}
