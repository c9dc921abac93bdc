//! Share groups as work queues.
//!
//! The backlog belongs to the group. A job is dealt only when an online member has credit, and from
//! then until it is answered it lives in that member's outbox, or if the member answers
//! explicitly, in its entry in `members`.
//!
//! [`Group`] is the lock and the timer around `state`, which knows how long the group lasts
//! (`lifetime`) and whom it collects for (`audience`). Within that, `jobs` passes jobs between
//! `intake` (what is taken), `backlog` (what waits), `members` (who works on it), `outcomes`
//! (retries and late answers) and `dead` (dead letters).

mod answer;
mod audience;
mod backlog;
mod controls;
mod dead;
mod digests;
mod intake;
mod internal;
mod jobs;
mod lifetime;
mod members;
mod outcomes;
mod overdraft;
mod overdue;
mod recent_ids;
mod record;
mod report;
mod state;
mod table;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub use answer::Rejection;
use answer::{Answer, Token};
pub use audience::{ReaderRecord, Selection};
pub use controls::{Controls, Priority};
use jobs::Jobs;
pub use lifetime::Lifetime;
pub use members::MemberSpec;
pub use record::GroupRecord;
pub use report::{GroupReport, GroupTotals, Listing, MemberReport};
use state::State;
pub use table::{GroupName, Groups, Routing};

use crate::clock::Time;
use crate::context::Context;
use crate::lock::Mutex;
use crate::lock::rank::GROUP;
use crate::message::{Message, Publication};
use crate::outbox::{Finished, Need, Run};
use crate::protocol::QoS;
use crate::protocol::reply::Peer;
use crate::queue::marks::{DeliveryMark, Started};
use crate::queue::{AdmissionState, Consumers, DeliveryOptions, Entry, Place, Saved, Snapshot};
use crate::store::{Recovered, Wait, entry_bytes};
use crate::timer::{Timer, TimerTask};

/// One (ShareName, TopicFilter). Publishers, members' sessions, operators and the timer thread all
/// call it, and each call locks it once. It may lock a member's outbox meanwhile, so it is never
/// called with an outbox locked.
///
/// The calls that return whether it collects are made by the router alone, which then routes to it
/// or stops doing so. They return `None` if it has left the table.
pub struct Group {
    pub name: GroupName,
    pub admission: Arc<AdmissionState>,
    context: Arc<Context>,
    itself: Weak<Group>,
    table: Weak<Groups>,
    /// It was full while it lingered, and its timer has yet to stop its collecting.
    has_overflowed: AtomicBool,
    locked: Mutex<(State, Timer), GROUP>,
}

/// Valid until the member has left and answered for all of its jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberId(usize);

/// What came of a member's leaving.
pub struct Departure {
    /// It has no jobs to answer for, so its id is no longer valid.
    pub is_complete: bool,
    pub group_collects: bool,
}

impl Group {
    fn new(context: Arc<Context>, table: Weak<Groups>, name: GroupName) -> Arc<Self> {
        let state = State::new(context.clone(), name.clone());
        Arc::new_cyclic(|itself| Self {
            name,
            admission: state.jobs().backlog().admission().clone(),
            context,
            itself: itself.clone(),
            table,
            has_overflowed: AtomicBool::new(false),
            locked: Mutex::new((state, Timer::default())),
        })
    }

    /// The one way to change a group. It ends by dealing what can now be dealt.
    #[inline]
    fn change<R>(&self, now: Time, change: impl FnOnce(&mut State) -> R) -> R {
        let (state, timer) = &mut *self.locked.lock();
        let was_removed = state.lifetime() == Lifetime::Removed;
        let result = change(state);
        let due = state.end_change(now);
        self.context.timers.schedule(timer, due, &self.itself);
        if !was_removed && state.lifetime() == Lifetime::Removed {
            self.context.timers.cancel(timer);
            self.table.upgrade().inspect(|table| table.remove(&self.name, state.number()));
        }
        result
    }

    #[inline]
    fn change_jobs<R>(&self, now: Time, change: impl FnOnce(&mut Jobs) -> R) -> R {
        self.change(now, |state| change(state.jobs_mut()))
    }

    /// For a change that may begin or end its collecting. The router holds the trie's write lock
    /// meanwhile, which stops every publisher, so dealing is left to [`Group::end_lifetime_change`].
    fn change_lifetime(&self, change: impl FnOnce(&mut State)) -> Option<bool> {
        let state = &mut self.locked.lock().0;
        (state.lifetime() != Lifetime::Removed).then(|| {
            change(state);
            state.lifetime().collects()
        })
    }

    fn read<R>(&self, read: impl FnOnce(&State) -> R) -> R {
        read(&self.locked.lock().0)
    }

    // For publishers.

    /// For a group whose admission is selective: whether it collects the front of `run`.
    pub fn select(&self, run: &[Publication<'_>], max_lookups: usize) -> Selection {
        let state = &mut self.locked.lock().0;
        state.audience().map_or(Selection::all(run), |audience| audience.select(run, max_lookups))
    }

    /// About what its waiting jobs and dead letters take in the store.
    pub fn stored_size(&self) -> u64 {
        self.read(|state| {
            let (backlog, dead) = (state.jobs().backlog(), state.jobs().dead());
            let count = backlog.waiting() + backlog.delayed() + dead.len();
            backlog.bytes() + dead.bytes() + count * entry_bytes(1)
        })
    }

    /// For a group that has no room. If its `linger` is running out, it stops collecting rather
    /// than refuse, and this returns true.
    pub fn stop_if_lingering(&self, cause: &'static str, now: Time) -> bool {
        let (state, timer) = &mut *self.locked.lock();
        let is_lingering = state.ends_at() != Time::NEVER;
        if is_lingering && !self.has_overflowed.swap(true, Relaxed) {
            tracing::warn!(group = ?self.name, cause, "a lingering group stops collecting");
            self.context.timers.schedule(timer, now, &self.itself);
        }
        is_lingering
    }

    /// Takes a run of messages of one QoS.
    pub fn deliver(&self, run: Run<'_>, qos: QoS, now: Time) {
        self.change_jobs(now, |jobs| jobs.collect(run, qos, now));
    }

    /// Takes a run that has [`Controls`], which the router has not stored. The group stores it, and
    /// adds to the `Wait` what has to happen before it is acknowledged.
    pub fn store_and_deliver(&self, run: Run<'_>, storing: (Consumers, &mut Wait), now: Time) {
        self.change_jobs(now, |jobs| jobs.store_and_collect(run, storing, now));
    }

    /// Takes messages that were published before the group collected them. `find` runs with the
    /// group locked, and none of them is dealt before it has returned.
    pub fn add_earlier(&self, now: Time, find: impl FnOnce(&mut dyn FnMut(Message))) {
        self.change_jobs(now, |jobs| {
            find(&mut |message| {
                let options = DeliveryOptions::new(message.content().envelope().qos, false, 0);
                jobs.collect_earlier(Entry { message, options, place: Place::NOWHERE }, now);
            })
        });
    }

    // For a member's session.

    /// Takes a member's deliveries that have ended, oldest first. Returns whether that was the last
    /// of a member that has unsubscribed.
    pub fn finish(&self, MemberId(index): MemberId, finished: &mut [Finished], now: Time) -> bool {
        self.change_jobs(now, |jobs| {
            jobs.finish(index, finished, now);
            jobs.members_mut().remove_if_done(index)
        })
    }

    /// The member's outbox has the room that it was waiting for. Returns the same as `finish`.
    pub fn resume(&self, MemberId(index): MemberId, need: Need, now: Time) -> bool {
        self.change_jobs(now, |jobs| {
            jobs.members_mut().resume(index, need, now);
            jobs.members_mut().remove_if_done(index)
        })
    }

    /// The member has a new connection.
    pub fn go_online(&self, MemberId(index): MemberId, peer: Peer, now: Time) {
        self.change_jobs(now, |jobs| jobs.members_mut().set_connection(index, Some(peer), now));
    }

    /// The member's connection has ended. The jobs that it had yet to answer for explicitly come
    /// back. The oldest uses up an attempt, unless `is_blameless` returns true. That is told whether
    /// the member did any job.
    /// Returns the same as `finish`.
    pub fn go_offline(
        &self,
        MemberId(index): MemberId,
        is_blameless: impl FnOnce(bool) -> bool,
        now: Time,
    ) -> bool {
        self.change_jobs(now, |jobs| {
            jobs.go_offline(index, is_blameless, now);
            jobs.members_mut().remove_if_done(index)
        })
    }

    /// Takes explicit answers, from whichever client, and tells `reply` what came of each.
    fn answer(
        &self,
        answers: &[(Token, Answer<'_>)],
        reply: impl FnMut(Result<(), Rejection>),
        now: Time,
    ) {
        self.change_jobs(now, |jobs| jobs.answer(answers, reply, now));
    }

    /// The number that stands for this group in its jobs' tokens.
    fn number(&self) -> u64 {
        self.read(State::number)
    }

    /// The session has subscribed again, with these options.
    pub fn resubscribe(&self, MemberId(index): MemberId, spec: MemberSpec, now: Time) {
        self.change(now, |state| state.resubscribe(index, spec, now));
    }

    /// From now on the member is dealt at most `count` messages.
    pub fn set_count(&self, MemberId(index): MemberId, count: Option<u64>, now: Time) {
        self.change_jobs(now, |jobs| jobs.members_mut().set_count(index, count, now));
    }

    // For the router.

    /// Deals, and sets the timer. The router calls it after each call that says whether the group
    /// collects, once the trie is unlocked.
    pub fn end_lifetime_change(&self, now: Time) {
        self.change(now, |_| ());
    }

    /// The part of [`Group::reconfigure`] that can take long, and needs no lock on the trie.
    pub fn apply_settings(&self, now: Time) {
        self.change(now, |state| state.apply_settings(now));
    }

    /// Adds a member, which is offline until told otherwise. The group then collects.
    fn join(&self, spec: MemberSpec, now: Time) -> Option<MemberId> {
        let mut member = None;
        self.change_lifetime(|state| member = Some(MemberId(state.join(spec, now))));
        member
    }

    /// The member gets nothing new. Its jobs in flight stay with it until it answers.
    pub fn leave(&self, MemberId(index): MemberId, now: Time) -> Departure {
        let state = &mut self.locked.lock().0;
        state.leave(index, now);
        let is_complete = state.jobs_mut().members_mut().remove_if_done(index);
        Departure { is_complete, group_collects: state.lifetime().collects() }
    }

    /// Takes up what the configuration now says.
    pub fn reconfigure(&self, now: Time) -> Option<bool> {
        self.change_lifetime(|state| state.reconfigure(now))
    }

    /// Keeps the group, whatever the configuration says.
    pub fn declare(&self, now: Time) -> Option<bool> {
        self.change_lifetime(|state| state.declare(now))
    }

    /// Undoes `declare`, and deletes all that the group holds.
    pub fn remove(&self, now: Time) -> Option<bool> {
        self.change_lifetime(|state| state.remove(now))
    }

    /// Ends the collecting of a group that has lingered for long enough, or has overflowed.
    pub fn end_linger(&self, now: Time) -> Option<bool> {
        self.change_lifetime(|state| {
            if self.has_overflowed.swap(false, Relaxed) || state.ends_at() <= now {
                state.stop_collecting(now);
            }
        })
    }

    // For operators.

    pub fn report(&self) -> GroupReport {
        self.read(State::report)
    }

    pub fn members(&self, now: Time) -> Vec<MemberReport> {
        self.read(|state| state.jobs().members().reports(now))
    }

    /// Up to `count` jobs after the first `skip`, which can then be read at leisure. Each has an id.
    pub fn snapshot(&self, listing: Listing, skip: u64, count: usize) -> Vec<Snapshot> {
        self.locked.lock().0.jobs_mut().snapshot(listing, skip, count)
    }

    /// Reads a snapshot. Blocks.
    pub fn peek(&self, listing: Listing, skip: u64, count: usize) -> io::Result<Vec<Entry>> {
        read_all(self.snapshot(listing, skip, count))
    }

    /// When the oldest of the waiting messages came. Blocks while it reads the disk.
    pub fn oldest(&self) -> io::Result<Option<Time>> {
        let fronts = self.locked.lock().0.jobs_mut().fronts();
        Ok(read_all(fronts)?.iter().map(|it| it.content().envelope().received_at()).min())
    }

    /// Deletes the `chosen` jobs, from a snapshot, that are still there. Returns how many.
    pub fn delete(&self, listing: Listing, chosen: &[Entry], now: Time) -> usize {
        self.change_jobs(now, |jobs| jobs.delete(listing, chosen))
    }

    /// Moves those of `letters` that are still there to the back of the backlog, with their attempts
    /// reset. Returns how many.
    pub fn replay(&self, letters: &[Entry], now: Time) -> usize {
        self.change_jobs(now, |jobs| jobs.replay(letters, now))
    }

    /// A paused group collects, deals nothing and does not end. Jobs in flight are still answered.
    pub fn set_paused(&self, is_paused: bool, now: Time) {
        self.change(now, |state| state.set_paused(is_paused, now));
    }

    /// Deletes the messages that are waiting or delayed. Returns how many.
    pub fn purge(&self, now: Time) -> u64 {
        self.change_jobs(now, Jobs::purge)
    }

    /// Starts moving all dead letters to the back of the backlog, with their attempts reset.
    /// Returns how many there are.
    pub fn replay_dead_letters(&self, now: Time) -> u64 {
        self.change_jobs(now, Jobs::replay_dead_letters)
    }

    /// Returns how many were deleted.
    pub fn purge_dead_letters(&self, now: Time) -> u64 {
        self.change_jobs(now, Jobs::purge_dead_letters)
    }

    // For recovery. The group does not begin to linger before `end_recovery`.

    fn recover(
        &self,
        record: &GroupRecord,
        saved: Saved,
        recovered: &mut Recovered,
    ) -> io::Result<Started> {
        self.locked.lock().0.recover(record, saved, recovered)
    }

    /// Takes `saved` and returns true, unless the record is not needed.
    pub fn recover_reader(&self, record: ReaderRecord, saved: &mut Saved, now: Time) -> bool {
        self.locked.lock().0.audience().is_some_and(|audience| audience.recover(record, saved, now))
    }

    /// A member for a session that had unsubscribed and still has jobs to answer for.
    pub fn recover_leaving_member(&self, spec: MemberSpec, now: Time) -> MemberId {
        self.change(now, |state| {
            let number = state.number();
            let index = state.jobs_mut().members_mut().add(spec, number, now);
            state.jobs_mut().members_mut().leave(index, now);
            MemberId(index)
        })
    }

    /// Notes that a member has this QoS 2 job in flight, and sets its options for sending it again.
    pub fn recover_job(&self, MemberId(index): MemberId, job: &mut Entry, now: Time) {
        self.change_jobs(now, |jobs| jobs.recover_job(index, job, now));
    }

    /// For a QoS 2 job whose member's session did not outlast the restart.
    pub fn recover_orphan(&self, job: Entry, progress: DeliveryMark, now: Time) {
        self.change_jobs(now, |jobs| jobs.recover_orphan(job, progress, now));
    }

    pub fn end_recovery(&self, now: Time) {
        self.change(now, |state| state.end_recovery(now));
    }

    /// Panics if the parts of the group disagree. For tests, once all due timers have run.
    pub fn check_invariants(&self, now: Time) {
        self.read(|state| state.check_invariants(now));
    }
}

fn read_all(parts: Vec<Snapshot>) -> io::Result<Vec<Entry>> {
    Ok(parts.into_iter().map(Snapshot::read).collect::<io::Result<Vec<_>>>()?.concat())
}

impl TimerTask for Group {
    fn on_timer(&self, now: Time) {
        let has_lingered = {
            let (state, timer) = &mut *self.locked.lock();
            self.context.timers.cancel(timer);
            state.ends_at() <= now && state.lifetime().collects()
        };
        for (part, read) in self.change(now, |state| state.on_timer(now)) {
            read.start(self.itself.clone(), move |group, page, now| {
                group.change_jobs(now, |jobs| jobs.absorb(part, page, now));
            });
        }
        if (has_lingered || self.has_overflowed.load(Relaxed))
            && let Some((table, group)) = self.table.upgrade().zip(self.itself.upgrade())
        {
            table.end_linger(&group, now);
        }
    }
}
