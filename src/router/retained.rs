//! The last retained message of each topic, sorted so that a subscriber can be walked through them.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::io;
use std::ops::Bound::{Included, Unbounded};
use std::sync::{Arc, Weak};

use super::Refusal;
use super::overflow::LAST_PART;
use crate::clock::Time;
use crate::config::UserId;
use crate::context::Context;
use crate::lock::rank::RETAINED;
use crate::lock::{RwLock, WriteGuard};
use crate::message::{Content, Message, Publication};
use crate::metrics::Counter;
use crate::queue::{ENTRY_OVERHEAD, EXPIRY_INTERVAL, RETAINED_QUEUE};
use crate::quota::Resource;
use crate::store::{Attendance, Journal, RangeSet, Share, Shares};
use crate::timer::{Timer, TimerTask};
use crate::topic::{self, Step};

/// How many ordinary topics one call looks at, so that a long walk stalls no one.
const SLICE: usize = 1024;
/// Repacking waits until at least this much, and half of all, has been deleted.
const REPACK_AFTER_BYTES: usize = 8 << 20;
/// How much one turn of repacking copies. Larger messages share no page, and stay where they are.
const REPACK_SLICE_BYTES: usize = 512 << 10;

/// The retained messages, and the owner of their stored entries. All are also in memory.
///
/// Publishers lock it for writing while they store a retained message, so the seqs give the order
/// of a topic's values. Scans lock it for reading, one slice at a time.
pub struct Retained {
    state: RwLock<State, RETAINED>,
}

/// What the lock of [`Retained`] guards: at most one message for each topic.
pub(super) struct State {
    context: Arc<Context>,
    retained: Weak<Retained>,
    messages: BTreeSet<Kept>,
    expiring: BTreeSet<(Time, Kept)>,
    bytes: usize,
    /// The seq of the newest message. Seqs only rise, so they also tell what came after what.
    newest: u64,
    /// The highest that `bytes` has been since the last repacking began.
    peak_bytes: usize,
    /// The topic that repacking goes on from, while it is under way.
    repack_from: Option<Vec<u8>>,
    timer: Timer,
}

/// Sorted by topic.
#[derive(Clone)]
struct Kept {
    message: Message,
    /// 0 if it is not stored.
    seq: u64,
    /// Who published it, and so whose quota it uses.
    user: UserId,
}

/// A walk through the messages that matched a filter when it began.
pub struct RetainedScan {
    pub filter: Box<str>,
    /// Later messages reach the subscriber live.
    newest: u64,
    /// The topic to go on from, or `None` at the end.
    cursor: Option<Vec<u8>>,
}

impl RetainedScan {
    /// Goes on with a walk that had come to this [`RetainedScan::bookmark`].
    pub fn resumed(filter: &str, (newest, topic): (u64, &[u8])) -> Self {
        Self { filter: filter.into(), newest, cursor: Some(topic.into()) }
    }

    /// How far it has come, in terms that outlast a restart. `None` at the end.
    pub fn bookmark(&self) -> Option<(u64, &[u8])> {
        Some((self.newest, self.cursor.as_deref()?))
    }

    pub fn is_done(&self) -> bool {
        self.cursor.is_none()
    }

    /// Leaves out the topics that sort before `topic`.
    pub fn skip_to(&mut self, topic: &[u8]) {
        if let Some(cursor) = self.cursor.as_mut().filter(|cursor| cursor[..] < *topic) {
            *cursor = topic.into();
        }
    }

    pub fn abandon(&mut self) {
        self.cursor = None;
    }
}

impl Retained {
    pub(super) fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new_cyclic(|retained| Self {
            state: RwLock::new(State {
                context,
                retained: retained.clone(),
                messages: BTreeSet::new(),
                expiring: BTreeSet::new(),
                bytes: 0,
                newest: 0,
                peak_bytes: 0,
                repack_from: None,
                timer: Timer::default(),
            }),
        })
    }

    pub fn count(&self) -> usize {
        self.state.read().messages.len()
    }

    /// What counts against `limits.max_retained_size`.
    pub fn bytes(&self) -> usize {
        self.state.read().bytes
    }

    pub fn get(&self, topic: &str, now: Time) -> Option<Message> {
        let state = self.state.read();
        let kept = state.messages.get(topic.as_bytes());
        kept.filter(|kept| kept.content().envelope().expires_at >= now)
            .map(|kept| kept.message.clone())
    }

    /// The seq of the newest message.
    pub fn newest(&self) -> u64 {
        self.state.read().newest
    }

    /// Up to `count` messages from the topic `first` on, each with its seq. Some may have expired.
    pub fn slice(&self, first: &[u8], count: usize) -> Vec<(Message, u64)> {
        let state = self.state.read();
        state.from(first).take(count).map(|kept| (kept.message.clone(), kept.seq)).collect()
    }

    /// Returns whether there was one. Subscribers are not told.
    pub fn delete(&self, topic: &str) -> bool {
        self.delete_unless_newer(topic.as_bytes(), u64::MAX)
    }

    /// Likewise, but leaves a message whose seq is past `newest`.
    pub fn delete_unless_newer(&self, topic: &[u8], newest: u64) -> bool {
        let mut state = self.state.write();
        let is_old = state.messages.get(topic).is_some_and(|kept| kept.seq <= newest);
        let old = is_old.then(|| state.remove(topic)).flatten();
        old.inspect(|old| old.release(&mut state.context.store.journal())).is_some()
    }

    pub(super) fn keep_in_memory(&self, message: Message) {
        self.state.write().insert(Kept { message, seq: 0, user: UserId::NOBODY });
    }

    pub(super) fn write(&self) -> WriteGuard<'_, State, RETAINED> {
        self.state.write()
    }

    /// What keeps the run from being retained. Deleting always works, and so does replacing with
    /// something no larger as long as the store has room.
    pub(super) fn refusal(
        &self,
        run: &[Publication<'_>],
        user: UserId,
        store: Option<Refusal>,
        shortage: Option<&Shares>,
    ) -> Option<Refusal> {
        let state = self.state.read();
        let mut added =
            run.iter().map(Publication::content).filter(|new| !new.payload().is_empty());
        let grows = |new: Content<'_>| {
            state.messages.get(new.topic()).is_none_or(|old| old.content().size() < new.size())
        };
        added.clone().next()?;
        let (usage, config) = (&state.context.usage, state.context.config());
        if state.bytes >= config.limits.max_retained_size && added.clone().any(grows) {
            return Some(Refusal::Full("retained messages are at limits.max_retained_size"));
        }
        let more = || added.clone().map(|new| state.growth_for(user, new) as u64).sum();
        let all = (Resource::RetainedBytes, state.bytes);
        if let Some(cause) = usage.refusal(all, user, more, &config) {
            return Some(Refusal::Full(cause));
        }
        let is_too_large = |shares: &Shares| {
            shares.judge(state.bytes as u64, Attendance::Drained) != Share::Within
        };
        let takes_too_much = shortage.is_some_and(is_too_large) && added.any(grows);
        match store {
            None | Some(Refusal::Stall) if takes_too_much => Some(Refusal::Full(LAST_PART)),
            _ => store,
        }
    }

    /// `None` if nothing can match.
    pub fn scan(&self, filter: &str) -> Option<RetainedScan> {
        let state = self.state.read();
        let prefix = topic::fixed_start(filter);
        let first = state.from(prefix.as_bytes()).next()?.content().topic();
        first.starts_with(prefix.as_bytes()).then(|| RetainedScan {
            filter: filter.into(),
            newest: state.newest,
            cursor: Some(first.into()),
        })
    }

    /// Goes on for one slice, or until `take` returns false. That message is offered again.
    pub fn advance(
        &self,
        scan: &mut RetainedScan,
        now: Time,
        mut take: impl FnMut(&Message) -> bool,
    ) {
        self.advance_with_seqs(scan, now, |message, _| take(message));
    }

    /// Likewise, with each message's seq. That is 0 if it is not stored. Returns about how many
    /// ordinary topics it looked at.
    pub fn advance_with_seqs(
        &self,
        scan: &mut RetainedScan,
        now: Time,
        mut take: impl FnMut(&Message, u64) -> bool,
    ) -> usize {
        let Some(cursor) = scan.cursor.take() else { return 0 };
        let state = self.state.read();
        let (mut rest, mut spent) = (state.from(&cursor), 0);
        while let Some(kept) = rest.next() {
            let content = kept.content();
            let is_current = kept.seq <= scan.newest && content.envelope().expires_at >= now;
            let is_over = spent >= SLICE;
            spent += topic::step_cost(&scan.filter, content.topic());
            match topic::step(scan.filter.as_bytes(), content.topic()) {
                Step::Done => break,
                _ if is_over => {}
                Step::Match if is_current && !take(&kept.message, kept.seq) => {}
                Step::Match | Step::Next => continue,
                Step::SkipTo(topic) => {
                    rest = state.from(&topic);
                    continue;
                }
            }
            scan.cursor = Some(content.topic().into());
            break;
        }
        spent
    }

    pub fn recover(&self, live: &RangeSet) -> io::Result<()> {
        let state = &mut *self.state.write();
        let store = state.context.store.clone();
        let mut outdated = Vec::new();
        store.read_all(RETAINED_QUEUE, live, |seq, note, body| {
            match Message::from_stored(body) {
                Ok(message) => {
                    let user =
                        note.try_into().map(u64::from_be_bytes).map_or(UserId::ANONYMOUS, UserId);
                    outdated.extend(state.insert(Kept { message, seq, user }));
                }
                Err(error) => tracing::error!(seq, %error, "unreadable retained message"),
            }
        })?;
        outdated.iter().for_each(|old| old.release(&mut store.journal()));
        state.set_timer();
        Ok(())
    }
}

impl TimerTask for Retained {
    fn on_timer(&self, now: Time) {
        let state = &mut *self.state.write();
        state.context.timers.cancel(&mut state.timer);
        let due = state.expiring.iter().take(SLICE).take_while(|(time, _)| *time < now);
        let expired: Vec<_> = due.map(|(_, kept)| kept.clone()).collect();
        for kept in &expired {
            state.remove(kept.content().topic());
            let mut journal = state.context.store.journal();
            // If a crash brings it back, it has still expired.
            journal.set_unhurried();
            kept.release(&mut journal);
        }
        state.context.metrics.add(Counter::Expired, expired.len());
        state.repack_slice();
        state.set_timer();
        if state.repack_from.is_some() {
            state.context.timers.schedule(&mut state.timer, now, &state.retained);
        }
    }
}

impl State {
    fn from(&self, topic: &[u8]) -> std::collections::btree_set::Range<'_, Kept> {
        self.messages.range::<[u8], _>((Included(topic), Unbounded))
    }

    /// How much more `user` would have with `new` in its topic.
    fn growth_for(&self, user: UserId, new: Content<'_>) -> usize {
        let own = self.messages.get(new.topic()).filter(|old| old.user == user);
        (new.size() + ENTRY_OVERHEAD).saturating_sub(own.map_or(0, Kept::memory))
    }

    /// Removes the topic's message, and keeps `new` with its seq and user if there is one.
    pub(super) fn replace(
        &mut self,
        content: Content<'_>,
        new: Option<(Message, u64, UserId)>,
        journal: &mut Journal<'_>,
    ) {
        if new.is_none() && !content.payload().is_empty() {
            self.context.metrics.add(Counter::NotRetained, 1);
        }
        let old = match new {
            Some((message, seq, user)) => self.insert(Kept { message, seq, user }),
            None => self.remove(content.topic()),
        };
        old.inspect(|old| old.release(journal));
        self.set_timer();
    }

    fn insert(&mut self, kept: Kept) -> Option<Kept> {
        let expires_at = kept.content().envelope().expires_at;
        let expiry = (expires_at != Time::NEVER).then(|| (expires_at, kept.clone()));
        (self.newest, self.bytes) = (self.newest.max(kept.seq), self.bytes + kept.memory());
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        self.context.usage.add(Resource::RetainedBytes, kept.user, kept.memory() as isize);
        let old = self.messages.replace(kept).inspect(|old| self.count_out(old));
        self.expiring.extend(expiry);
        old
    }

    fn remove(&mut self, topic: &[u8]) -> Option<Kept> {
        self.messages.take(topic).inspect(|old| self.count_out(old))
    }

    fn count_out(&mut self, old: &Kept) {
        self.bytes -= old.memory();
        self.context.usage.add(Resource::RetainedBytes, old.user, -(old.memory() as isize));
        self.repack_if_sparse();
        if old.content().envelope().expires_at != Time::NEVER {
            self.expiring.remove(&(old.content().envelope().expires_at, old.clone()));
        }
    }

    fn repack_if_sparse(&mut self) {
        let deleted = self.peak_bytes - self.bytes;
        if deleted >= self.bytes.max(REPACK_AFTER_BYTES) && self.repack_from.is_none() {
            (self.peak_bytes, self.repack_from) = (self.bytes, Some(Vec::new()));
            self.context.timers.schedule(&mut self.timer, Time::ZERO, &self.retained);
        }
    }

    /// Moves some messages, and their nodes of the trees, to new allocations. After a mass deletion
    /// the few that are left would each keep a page of the allocator from being freed.
    fn repack_slice(&mut self) {
        let Some(start) = self.repack_from.clone() else { return };
        let (mut slice, mut bytes, mut next) = (Vec::new(), 0, None);
        for (count, kept) in self.from(&start).enumerate() {
            if count == SLICE || bytes >= REPACK_SLICE_BYTES {
                next = Some(kept.content().topic().to_vec());
                break;
            } else if kept.memory() < REPACK_SLICE_BYTES {
                bytes += kept.memory();
                slice.push(Kept { message: kept.message.reallocated(), ..*kept });
            }
        }
        slice.iter().for_each(|kept| _ = self.remove(kept.content().topic()));
        slice.into_iter().for_each(|kept| _ = self.insert(kept));
        self.repack_from = next;
        self.repack_if_sparse();
    }

    /// Scans pass over expired messages, so there is no hurry.
    fn set_timer(&mut self) {
        if let Some(&(soonest, _)) = self.expiring.first() {
            self.context.timers.schedule(
                &mut self.timer,
                soonest + EXPIRY_INTERVAL,
                &self.retained,
            );
        }
    }
}

impl Kept {
    fn content(&self) -> Content<'_> {
        self.message.content()
    }

    fn memory(&self) -> usize {
        self.content().size() + ENTRY_OVERHEAD
    }

    fn release(&self, journal: &mut Journal<'_>) {
        if self.seq != 0 {
            journal.release(RETAINED_QUEUE, self.seq, self.content().size());
        }
    }
}

impl Borrow<[u8]> for Kept {
    fn borrow(&self) -> &[u8] {
        self.content().topic()
    }
}

impl Ord for Kept {
    fn cmp(&self, other: &Self) -> Ordering {
        self.content().topic().cmp(other.content().topic())
    }
}

impl PartialOrd for Kept {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Kept {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Kept {}
