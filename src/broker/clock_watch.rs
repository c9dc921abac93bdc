//! Carries the broker's timeline across restarts, whatever is done to the wall clock.
//!
//! Only the wall clock can tell how long the broker was down. So the log holds the offset between
//! the two, and a step that the broker sees changes that offset and no deadline.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Broker;
use crate::clock::{Clock, Offset, Time, WallTime};
use crate::lock::Mutex;
use crate::lock::rank::SUPERVISOR;
use crate::queue::{STATE_QUEUE, marks};
use crate::store::Recovered;
use crate::timer::{Timer, TimerTask};

const INTERVAL: Duration = Duration::from_secs(1);
/// After a crash, a wall clock that is behind makes stored deadlines late by up to this.
const SAVE_INTERVAL: Duration = Duration::from_mins(5);
/// A wall clock that went back may be wrong, and be put right while the broker is down. That must
/// not pass for downtime, so the earlier offset is kept until the new one has held this long.
const TRUST_AFTER: Duration = Duration::from_hours(7 * 24);

/// What the log holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Record {
    offset: Offset,
    /// A time that is known to have passed.
    latest: Time,
}

impl Record {
    fn find(recovered: &Recovered) -> Option<Self> {
        let marks = &recovered.queues.get(&STATE_QUEUE)?.marks;
        let &(_, value) = marks.iter().find(|(key, _)| *key == marks::CLOCK)?;
        Some(Self { offset: Offset((value >> 64) as i64), latest: Time(value as u64) })
    }

    fn encode(self) -> u128 {
        u128::from(self.offset.0.cast_unsigned()) << 64 | u128::from(self.latest.0)
    }

    fn resume_at(self, wall: WallTime) -> Time {
        self.offset.to_timeline(wall).max(self.latest)
    }
}

/// Decides what to store as time passes and the wall clock is set.
struct Tracker {
    stored: Record,
    /// The offset in force, and since when.
    current: (Offset, Time),
}

impl Tracker {
    /// Returns whether `stored` has changed.
    fn observe(&mut self, offset: Offset, now: Time) -> bool {
        if offset != self.current.0 {
            self.current = (offset, now);
        }
        let is_trusted = offset > self.stored.offset || now - self.current.1 >= TRUST_AFTER;
        let offset = if is_trusted { offset } else { self.stored.offset };
        let is_due = offset != self.stored.offset || now - self.stored.latest >= SAVE_INTERVAL;
        if is_due {
            self.stored = Record { offset, latest: now };
        }
        is_due
    }
}

/// The timeline that a store holds, on its way from start-up to a [`ClockWatch`].
pub struct StoredClock(Record);

impl StoredClock {
    /// Without a record, the timeline is the wall clock.
    pub fn find(recovered: &Recovered) -> Self {
        Self(Record::find(recovered).unwrap_or_default())
    }

    pub fn resume(&self) -> Clock {
        Clock::new(self.0.resume_at(WallTime::now()))
    }

    /// Keeps the record current for as long as the result lives.
    pub fn watch(self, broker: &Arc<Broker>) -> Arc<ClockWatch> {
        let (offset, now) = (broker.context.clock.offset(), broker.now());
        let tracker = Tracker { stored: self.0, current: (offset, now) };
        let watch = Arc::new_cyclic(|itself| ClockWatch {
            broker: broker.clone(),
            itself: itself.clone(),
            state: Mutex::new((Timer::default(), tracker)),
        });
        watch.on_timer(now);
        watch
    }
}

/// Runs on the housekeeping thread. Only the journal and the timer queue are locked under its lock.
pub struct ClockWatch {
    broker: Arc<Broker>,
    itself: Weak<Self>,
    state: Mutex<(Timer, Tracker), SUPERVISOR>,
}

impl ClockWatch {
    /// For a stop: stores the present time, and a step that has only just happened.
    pub fn save(&self) {
        let (context, tracker) = (&self.broker.context, &mut self.state.lock().1);
        let now = context.clock.now();
        tracker.observe(context.clock.read_offset(), now);
        self.store(Record { latest: now, ..tracker.stored });
    }

    fn store(&self, record: Record) {
        let mut journal = self.broker.context.store.journal();
        journal.set_mark(STATE_QUEUE, marks::CLOCK, record.encode());
        // Asking for a ticket has it written at once.
        journal.ticket();
    }
}

impl TimerTask for ClockWatch {
    fn on_timer(&self, now: Time) {
        let (context, mut state) = (&self.broker.context, self.state.lock());
        let (timer, tracker) = &mut *state;
        let (earlier, offset) = (tracker.current.0, context.clock.read_offset());
        if tracker.observe(offset, now) {
            self.store(tracker.stored);
        }
        context.timers.cancel(timer);
        context.timers.schedule(timer, now + INTERVAL, &self.itself);
        drop(state);
        if offset != earlier {
            let seconds = offset.0.saturating_sub(earlier.0) as f64 / 1e6;
            tracing::info!(seconds = %format_args!("{seconds:+.1}"), "the wall clock was set");
        }
        if offset > earlier && context.config().auth.jwt.is_some() {
            for session in self.broker.sessions.all() {
                session.with(&self.broker.services, now, |session| session.wake_connection());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 86_400_000_000;

    fn started_on_day_100() -> Tracker {
        let start = Time(100 * DAY);
        Tracker { stored: Record { offset: Offset(0), latest: start }, current: (Offset(0), start) }
    }

    /// The day on the timeline at a start-up on this day of the wall clock.
    fn resumed(tracker: &Tracker, day: u64) -> u64 {
        tracker.stored.resume_at(WallTime(day * DAY)).0 / DAY
    }

    #[test]
    fn downtime_counts_and_a_step_forward_does_not() {
        let mut tracker = started_on_day_100();
        assert!(tracker.observe(Offset(50 * DAY as i64), Time(100 * DAY + 1)));
        assert_eq!([150, 153, 0].map(|day| resumed(&tracker, day)), [100, 103, 100]);
    }

    #[test]
    fn a_step_back_is_believed_once_it_has_held_for_a_week() {
        let (mut tracker, back) = (started_on_day_100(), Offset(-50 * DAY as i64));
        tracker.observe(back, Time(101 * DAY));
        tracker.observe(back, Time(107 * DAY));
        assert_eq!([58, 108].map(|day| resumed(&tracker, day)), [107, 108]);
        tracker.observe(back, Time(108 * DAY));
        assert_eq!(resumed(&tracker, 60), 110);
    }

    #[test]
    fn a_steady_clock_is_stored_every_five_minutes() {
        let (mut tracker, start) = (started_on_day_100(), Time(100 * DAY));
        let saves = (1..=3600).filter(|&it| tracker.observe(Offset(0), start.after_seconds(it)));
        assert_eq!(saves.count(), 12);
    }
}
