//! Publishing what is due.

use std::io;
use std::time::Duration;

use super::lanes::Kind;
use super::walk::Walk;
use super::{Entry, Id, Schedule};
use crate::clock::Time;
use crate::message::Publication;
use crate::metrics::Counter;
use crate::queue::ENTRY_OVERHEAD;
use crate::router::{Destinations, Publisher, Refusal, WhenBlocked};
use crate::store::{Pressure, QueueId, Wait};

/// Messages that are due this close together share a turn.
const TICK: Duration = Duration::from_millis(5);
const MAX_PAUSE: Duration = Duration::from_millis(200);
const LANES_PER_TURN: usize = 256;
const COPIES_PER_TURN: usize = 1 << 16;
/// As for a client's batch, which is how far a backlog may overshoot its limit.
const MAX_RUN: usize = 256;
/// Beyond this, further destinations share the newest waiting lane.
const MAX_WAITING_LANES: usize = 1024;
const BEHIND: Refusal = Refusal::Full("earlier messages wait for the same destinations");

/// Publishes messages in the order of their ids. One that a destination has no room for moves to a
/// waiting lane, and later ones for the same destinations follow it there, so all others go on.
#[derive(Default)]
pub(super) struct Dispatcher {
    /// Oldest first.
    waiting: Vec<Waiting>,
}

struct Waiting {
    queue: QueueId,
    /// Those of its first message, as of the last try. `None` after a restart.
    destinations: Option<Destinations>,
    last_progress: Time,
    retry_at: Time,
}

/// Why some of a turn's messages are left where they are.
enum Stop {
    /// Other reads come first.
    BudgetSpent,
    /// The disk needs a moment.
    Stall,
}

/// Neighbours with one publisher, user, QoS and retain flag, whose topics match the same filters.
struct Run<'a> {
    entries: &'a [Entry],
    destinations: Destinations,
    /// `None` if it has been published.
    refusal: Option<Refusal>,
    copies: usize,
}

impl Dispatcher {
    pub fn with_waiting(queues: Vec<QueueId>) -> Self {
        let (destinations, last_progress, retry_at) = (None, Time::ZERO, Time::ZERO);
        let waiting = |queue| Waiting { queue, destinations, last_progress, retry_at };
        Self { waiting: queues.into_iter().map(waiting).collect() }
    }

    pub fn next_retry(&self) -> Time {
        self.waiting.iter().map(|lane| lane.retry_at).min().unwrap_or(Time::NEVER)
    }

    /// Takes one turn at the timed lanes. Returns when it wants the next.
    pub fn publish_due(&mut self, schedule: &Schedule, now: Time) -> io::Result<Time> {
        if self.waiting.iter().any(|lane| lane.destinations.is_none()) {
            // It is not known yet which messages have to wait behind that lane's.
            return Ok(self.next_retry());
        }
        let fronts = Vec::from_iter(schedule.lanes.lock().fronts_due(now).take(LANES_PER_TURN));
        // A lane that is left out has nothing before the last of these.
        let last = fronts.get(LANES_PER_TURN - 1).map_or(Id::last_at(now), |front| front.least);
        let mut walk = Walk::new(schedule, &fronts, Id::MIN, last);
        let stop = self.publish_or_set_aside(&walk.take_turn()?, schedule, now);
        walk.finish();
        Ok(match (stop, schedule.lanes.lock().next_due()) {
            (Some(Stop::Stall), _) => now + TICK,
            (_, due) if due <= now => now,
            (_, due) => due.max(now + TICK),
        })
    }

    fn publish_or_set_aside(
        &mut self,
        mut entries: &[Entry],
        schedule: &Schedule,
        now: Time,
    ) -> Option<Stop> {
        let mut copies = 0;
        while !entries.is_empty() {
            if copies >= COPIES_PER_TURN {
                return Some(Stop::BudgetSpent);
            }
            let is_behind = |destinations| self.newest_for(destinations).is_some();
            let run = offer_run(entries, is_behind, schedule, now);
            match run.refusal {
                Some(refusal) if may_copy(run.entries, schedule) => {
                    self.set_aside(&run, refusal, schedule, now);
                }
                Some(_) => return Some(Stop::Stall),
                None => {}
            }
            (entries, copies) = (&entries[run.entries.len()..], copies + run.copies);
        }
        None
    }

    fn newest_for(&self, destinations: Destinations) -> Option<&Waiting> {
        self.waiting.iter().rfind(|lane| lane.holds_back(destinations))
    }

    fn set_aside(&mut self, run: &Run<'_>, refusal: Refusal, schedule: &Schedule, now: Time) {
        let shared = self.waiting.last().filter(|_| self.waiting.len() >= MAX_WAITING_LANES);
        let mut lane = self.newest_for(run.destinations).or(shared).map(|lane| lane.queue);
        let (mut lanes, mut journal) = (schedule.lanes.lock(), schedule.context.store.journal());
        for entry in run.entries {
            let queue = lanes.move_to(entry, lane, Kind::Waiting, &mut journal);
            if lane.replace(queue) != Some(queue) {
                let (destinations, retry_at) =
                    (Some(run.destinations.causing(refusal)), now + TICK);
                self.waiting.push(Waiting { queue, destinations, last_progress: now, retry_at });
            }
        }
    }

    /// Gives one turn to the waiting lane that is longest overdue for it.
    pub fn retry_waiting(&mut self, schedule: &Schedule, now: Time) {
        self.forget_empty_lanes(schedule);
        let overdue = self.waiting.iter().enumerate().filter(|(_, lane)| lane.retry_at <= now);
        let Some((index, _)) = overdue.min_by_key(|(_, lane)| lane.retry_at) else { return };
        let (older, [lane, ..]) = self.waiting.split_at_mut(index) else { return };
        lane.retry_at = match lane.retry(older, schedule, now) {
            Ok(true) => now,
            // As for a held publisher: less often, the longer it has been.
            Ok(false) => now + ((now - lane.last_progress) / 8).clamp(TICK, MAX_PAUSE),
            Err(error) => crate::queue::retry_at(&schedule.context.store, &error, now),
        };
        self.forget_empty_lanes(schedule);
    }

    fn forget_empty_lanes(&mut self, schedule: &Schedule) {
        let lanes = schedule.lanes.lock();
        self.waiting.retain(|lane| lanes.front(lane.queue).is_some());
    }
}

impl Waiting {
    fn holds_back(&self, destinations: Destinations) -> bool {
        self.destinations.is_some_and(|own| own.covers(destinations))
    }

    /// Publishes from the front until one is refused, or has to stay behind an older lane for the
    /// same destinations. Returns whether it could go on at once.
    fn retry(&mut self, older: &[Self], schedule: &Schedule, now: Time) -> io::Result<bool> {
        let front = schedule.lanes.lock().front(self.queue);
        let mut walk = Walk::new(schedule, front.as_slice(), Id::MIN, Id::MAX);
        // One alone at first, since most tries find the destination still full.
        let (mut copies, first) = (0, Vec::from_iter(walk.next()?));
        if !self.publish(&first, &mut copies, older, schedule, now) {
            return Ok(false);
        }
        Ok(self.publish(&walk.take_turn()?, &mut copies, older, schedule, now))
    }

    /// Returns false if one was refused.
    fn publish(
        &mut self,
        mut entries: &[Entry],
        copies: &mut usize,
        older: &[Self],
        schedule: &Schedule,
        now: Time,
    ) -> bool {
        while !entries.is_empty() && *copies < COPIES_PER_TURN {
            let is_behind = |destinations| older.iter().any(|lane| lane.holds_back(destinations));
            let run = offer_run(entries, is_behind, schedule, now);
            // Subscriptions come and go, so what it waits for is noted anew each time.
            let own = self.destinations.unwrap_or(run.destinations.causing(BEHIND));
            let own = self.destinations.insert(own.followed_by(run.destinations));
            if let Some(refusal) = run.refusal {
                *own = own.causing(refusal);
                return false;
            }
            self.last_progress = now;
            (entries, *copies) = (&entries[run.entries.len()..], *copies + run.copies);
        }
        true
    }
}

/// Publishes the run at the front of `entries` and takes it out of its lanes, unless it is refused
/// or `is_behind` other messages for its destinations.
fn offer_run<'a>(
    entries: &'a [Entry],
    is_behind: impl Fn(Destinations) -> bool,
    schedule: &Schedule,
    now: Time,
) -> Run<'a> {
    let (routes, first) = (schedule.router.routes(), entries[0].envelope());
    let matches = routes.matches(entries[0].message.content().topic());
    let (fan_out, has_expired) = (matches.subscriptions().max(1), first.expires_at < now);
    let belongs = |pair: &&[Entry]| {
        let (topic, next) = (pair[1].message.content().topic(), pair[1].envelope());
        // Each retained message may or may not find room.
        (next.publisher, next.qos, next.retain) == (first.publisher, first.qos, false)
            && pair[1].user == pair[0].user
            && (next.expires_at < now) == has_expired
            && (topic == pair[0].message.content().topic()
                || !routes.has_searched_long() && routes.matches(topic).is_same(&matches))
    };
    let most = if first.retain { 1 } else { MAX_RUN.min(COPIES_PER_TURN.div_ceil(fan_out)) };
    let entries = &entries[..1 + entries.windows(2).take(most - 1).take_while(belongs).count()];
    let destinations =
        Destinations::of((first, entries[0].user), &matches, &schedule.context.config());
    let copies = entries.len() * fan_out + routes.take_search_work();
    let run = Run { entries, destinations, refusal: None, copies };
    let (store, metrics) = (&schedule.context.store, &schedule.context.metrics);
    if has_expired {
        let (mut lanes, mut journal) = (schedule.lanes.lock(), store.journal());
        entries.iter().for_each(|it| _ = lanes.release(it.place, it.size(), &mut journal));
        let sizes = entries.iter().map(Entry::size);
        schedule.context.scheduled_bytes.release(entries[0].user, sizes, &mut journal);
        metrics.add(Counter::Expired, entries.len());
        return run;
    }
    if is_behind(destinations) {
        return Run { refusal: Some(BEHIND), ..run };
    }
    let messages: Vec<Publication<'_>> = entries.iter().map(|it| it.to_publication(now)).collect();
    let originals = Vec::from_iter(entries.iter().map(|entry| (entry.place, entry.size())));
    let publisher = Publisher {
        originals: &originals,
        on_behalf_of: entries[0].user,
        ..Publisher::new(None, WhenBlocked::Wait)
    };
    let outcome = routes.publish(&messages, &matches, publisher, &mut Wait::default(), now);
    let run = Run { copies: copies + routes.take_search_work(), ..run };
    match outcome {
        Err(refusal) => Run { refusal: Some(refusal), ..run },
        Ok(accepted) => {
            let entries = &entries[..accepted.count];
            let (mut lanes, mut journal) = (schedule.lanes.lock(), store.journal());
            entries.iter().for_each(|it| lanes.forget(it.place, it.size(), &mut journal));
            metrics.add(Counter::ScheduledPublished, entries.len());
            Run { entries, ..run }
        }
    }
}

/// A move frees as much as it takes, but only after a sweep, so a full store lends the room.
fn may_copy(entries: &[Entry], schedule: &Schedule) -> bool {
    let store = &schedule.context.store;
    match store.pressure() {
        Pressure::Fine => true,
        Pressure::Full if !store.is_overdrawn() => {
            store.overdraw(entries.iter().map(|it| (it.size() + ENTRY_OVERHEAD) as u64).sum());
            true
        }
        Pressure::Full | Pressure::Busy => false,
    }
}
