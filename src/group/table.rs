//! All groups, by ShareName and filter.

use std::sync::{Arc, Weak};
use std::{fmt, io};

use dashmap::DashMap;

use super::{Group, GroupRecord, MemberId, MemberSpec, Rejection, answer};
use crate::clock::Time;
use crate::collections::Seeded;
use crate::context::Context;
use crate::message::Publication;
use crate::queue::Saved;
use crate::queue::marks::Started;
use crate::store::Recovered;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupName {
    pub share_name: Arc<str>,
    pub filter: Arc<str>,
}

impl GroupName {
    pub fn new(share_name: &str, filter: &str) -> Self {
        Self { share_name: share_name.into(), filter: filter.into() }
    }
}

/// As a client would subscribe to it.
impl fmt::Display for GroupName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if &*self.share_name == "$queue" { "" } else { "$share/" };
        write!(formatter, "{prefix}{}/{}", self.share_name, self.filter)
    }
}

/// Quoted and escaped, for logs.
impl fmt::Debug for GroupName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.to_string())
    }
}

/// How a group has the router stop sending it messages, when no packet is the cause of that.
pub trait Routing: Send + Sync {
    /// Calls [`Group::end_linger`], and routes to the group or not as that says.
    fn end_linger(&self, group: &Arc<Group>, now: Time);
}

/// A group is here while it has members, is kept, lingers, or holds messages.
pub struct Groups {
    context: Arc<Context>,
    routing: Weak<dyn Routing>,
    /// No group is locked under its locks.
    groups: DashMap<GroupName, Arc<Group>, Seeded>,
    /// Those that may have given out tokens, by the number in these.
    by_number: DashMap<u64, Weak<Group>, Seeded>,
}

impl Groups {
    pub fn new(context: Arc<Context>, routing: Weak<dyn Routing>) -> Arc<Self> {
        Arc::new(Self {
            context,
            routing,
            groups: DashMap::default(),
            by_number: DashMap::default(),
        })
    }

    pub fn get(&self, name: &GroupName) -> Option<Arc<Group>> {
        self.groups.get(name).map(|group| group.clone())
    }

    pub fn count(&self) -> usize {
        self.groups.len()
    }

    pub fn all(&self) -> Vec<Arc<Group>> {
        self.groups.iter().map(|group| group.clone()).collect()
    }

    /// A new group ends with its first change, unless that gives it a member or keeps it.
    pub fn get_or_create(self: &Arc<Self>, name: &GroupName) -> Arc<Group> {
        let create = || Group::new(self.context.clone(), Arc::downgrade(self), name.clone());
        self.groups.entry(name.clone()).or_insert_with(create).clone()
    }

    pub(super) fn end_linger(&self, group: &Arc<Group>, now: Time) {
        self.routing.upgrade().inspect(|routing| routing.end_linger(group, now));
    }

    pub(super) fn remove(&self, name: &GroupName, number: u64) {
        self.groups.remove(name);
        self.by_number.remove(&number);
    }

    /// Takes messages to `$job/`, and returns what came of each.
    pub fn answer(&self, messages: &[Publication<'_>], now: Time) -> Vec<Result<(), Rejection>> {
        let mut results = Vec::with_capacity(messages.len());
        let mut answers = Vec::with_capacity(messages.len());
        while results.len() < messages.len() {
            let mut parsed = messages[results.len()..].iter().map(|it| answer::parse(it.content()));
            let mistake = parsed.try_for_each(|answer| answer.map(|it| answers.push(it))).err();
            for run in answers.chunk_by(|(one, _), (next, _)| one.group == next.group) {
                let group = self.by_number.get(&run[0].0.group).and_then(|group| group.upgrade());
                match group {
                    Some(group) => group.answer(run, |result| results.push(result), now),
                    None => results.extend(run.iter().map(|_| Err(Rejection::UNKNOWN_TOKEN))),
                }
            }
            answers.clear();
            results.extend(mistake.map(Err));
        }
        results
    }

    /// Whether a member could join without going past `limits.max_groups`.
    pub fn has_room_for(&self, name: &GroupName) -> bool {
        self.groups.contains_key(name)
            || self.groups.len() < self.context.config().limits.max_groups
    }

    pub fn join(
        self: &Arc<Self>,
        name: &GroupName,
        spec: &MemberSpec,
        now: Time,
    ) -> (Arc<Group>, MemberId) {
        loop {
            let group = self.get_or_create(name);
            if let Some(member) = group.join(spec.clone(), now) {
                self.by_number.insert(group.number(), Arc::downgrade(&group));
                return (group, member);
            }
        }
    }

    /// Returns the group and its QoS 2 jobs that were in flight. See [`Group::end_recovery`].
    pub fn recover(
        self: &Arc<Self>,
        record: &GroupRecord,
        saved: Saved,
        recovered: &mut Recovered,
    ) -> io::Result<(Arc<Group>, Started)> {
        let group = self.get_or_create(&record.name);
        let in_flight = group.recover(record, saved, recovered)?;
        self.by_number.insert(group.number(), Arc::downgrade(&group));
        Ok((group, in_flight))
    }
}
