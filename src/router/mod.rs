//! The one place a publish passes: subscriptions, groups and retained messages.
//!
//! It is shared state that connections call. Publishers hold a read lock for one batch, and
//! subscribing takes the write lock, so a subscription begins and ends between two batches.

mod admission;
mod destinations;
mod events;
mod internal;
mod missed_events;
mod overflow;
mod publish;
mod retained;
mod retained_order;
mod storing;
mod table;
mod targets;

use std::sync::Arc;

pub use destinations::Destinations;
use internal::InternalRoutes;
use missed_events::MissedEvents;
pub use publish::{Matches, Publisher, Refusal, Routes, WhenBlocked};
pub use retained::{Retained, RetainedScan};
use retained_order::RetainedOrder;
use table::Table;

use crate::clock::Time;
use crate::collections::{Keyed, SmallSet};
use crate::context::Context;
use crate::group::{Group, GroupName, Groups, MemberId, MemberSpec, Routing};
use crate::lock::rank::{INTERNAL_ROUTES, TRIE};
use crate::lock::{Mutex, RwLock};
use crate::outbox::Outbox;
use crate::protocol::SubscriptionOptions;

/// Finds who gets each message: plain subscriptions and groups, in a trie by filter.
///
/// A group is in the trie for as long as it collects messages. Publishers lock the trie for reading,
/// and whoever changes a subscription or a group locks it for writing.
pub struct Router {
    context: Arc<Context>,
    pub groups: Arc<Groups>,
    pub retained: Arc<Retained>,
    retained_order: RetainedOrder,
    missed_events: Arc<MissedEvents>,
    trie: Arc<Subscriptions>,
    internal_routes: Mutex<InternalRoutes, INTERNAL_ROUTES>,
}

type Subscriptions = RwLock<Table, TRIE>;

/// All who subscribe to one filter.
type Subscribers = SmallSet<Subscriber>;

#[derive(Clone)]
enum Subscriber {
    Session { outbox: Arc<Outbox>, options: SubscriptionOptions, subscription_id: u32 },
    Group(Arc<Group>),
}

fn address<T>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared).addr()
}

impl Keyed for Subscriber {
    type Key<'a> = usize;

    fn key(&self) -> usize {
        match self {
            Self::Session { outbox, .. } => address(outbox),
            Self::Group(group) => address(group),
        }
    }

    fn has_key(&self, key: usize) -> bool {
        self.key() == key
    }
}

/// Routes to the group or not, as `change` says that it collects. False if it had been removed.
fn follow(
    trie: &Subscriptions,
    group: &Arc<Group>,
    now: Time,
    change: impl FnOnce() -> Option<bool>,
) -> bool {
    let mut trie = trie.write();
    match change() {
        Some(true) => trie.add_group(group),
        Some(false) => trie.remove(&group.name.filter, address(group)),
        None => return false,
    }
    drop(trie);
    group.end_lifetime_change(now);
    true
}

impl Routing for Subscriptions {
    fn end_linger(&self, group: &Arc<Group>, now: Time) {
        follow(self, group, now, || group.end_linger(now));
    }
}

impl Router {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let trie = Arc::new(Subscriptions::new(Table::new(context.clone())));
        let retained = Retained::new(context.clone());
        let groups = Groups::new(context.clone(), Arc::<Subscriptions>::downgrade(&trie));
        let (retained_order, internal_routes) = Default::default();
        let router = Arc::new_cyclic(|router| {
            let missed_events = MissedEvents::new(context.clone(), router.clone());
            Self { context, groups, retained, retained_order, missed_events, trie, internal_routes }
        });
        router.context.dead_letter_events.set_publisher(Arc::<Self>::downgrade(&router));
        router
    }

    /// Adds a plain subscription or replaces its options. `then` runs before any message is routed
    /// to it, and after all that were routed without it.
    pub fn subscribe<R>(
        &self,
        filter: &str,
        outbox: &Arc<Outbox>,
        (options, subscription_id): (SubscriptionOptions, u32),
        then: impl FnOnce() -> R,
    ) -> R {
        let mut trie = self.trie.write();
        trie.add(filter, Subscriber::Session { outbox: outbox.clone(), options, subscription_id });
        then()
    }

    pub fn unsubscribe(&self, filter: &str, outbox: &Arc<Outbox>) {
        self.trie.write().remove(filter, address(outbox));
    }

    pub fn join(&self, name: &GroupName, spec: &MemberSpec, now: Time) -> (Arc<Group>, MemberId) {
        let mut trie = self.trie.write();
        let (group, member) = self.groups.join(name, spec, now);
        trie.add_group(&group);
        drop(trie);
        group.end_lifetime_change(now);
        (group, member)
    }

    /// Returns whether the member has no jobs left to answer for.
    pub fn leave(&self, group: &Arc<Group>, member: MemberId, now: Time) -> bool {
        let mut trie = self.trie.write();
        let departure = group.leave(member, now);
        if !departure.group_collects {
            trie.remove(&group.name.filter, address(group));
        }
        drop(trie);
        group.end_lifetime_change(now);
        departure.is_complete
    }

    /// Applies the configuration to the groups there are, and makes those that it keeps.
    pub fn reconfigure_groups(&self, now: Time) {
        let mut groups = self.groups.all();
        groups.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        for group in groups {
            group.apply_settings(now);
            follow(&self.trie, &group, now, || group.reconfigure(now));
        }
        for rule in self.context.config().groups.iter().filter(|rule| rule.settings.keep) {
            let Some(filter) = &rule.filter else { continue };
            self.change_group(&GroupName::new(&rule.name, filter), now, |group| {
                group.reconfigure(now)
            });
        }
        self.route_to_internal_clients();
    }

    /// Makes a kept group. The caller has checked the filter, and that there is room.
    pub fn declare_group(&self, name: &GroupName, now: Time) {
        self.change_group(name, now, |group| group.declare(now));
    }

    /// Undoes a declaration, and deletes the group's backlog and dead letters.
    pub fn remove_group(&self, group: &Arc<Group>, now: Time) {
        // First, so that little is left to delete while publishers wait.
        group.purge(now);
        group.purge_dead_letters(now);
        follow(&self.trie, group, now, || group.remove(now));
    }

    fn change_group(&self, name: &GroupName, now: Time, change: impl Fn(&Group) -> Option<bool>) {
        loop {
            let group = self.groups.get_or_create(name);
            if follow(&self.trie, &group, now, || change(&group)) {
                return;
            }
        }
    }

    /// Whether anything is subscribed to at all.
    pub fn has_subscribers(&self) -> bool {
        !self.trie.read().is_empty()
    }
}
