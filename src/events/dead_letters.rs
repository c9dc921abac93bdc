//! Events that a group makes while it is locked, and so cannot publish itself.

use std::collections::VecDeque;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::clock::Time;
use crate::message::Publication;
use crate::timer::{Timer, TimerQueue, TimerTask};

const MAX_WAITING_BYTES: usize = 16 << 20;
/// Twice as many as a group makes in one turn, so that publishing keeps up.
const PER_TURN: usize = 4096;

/// Holds dead letters' events until the router's timer takes them. Only the timer queue is locked
/// under its lock.
#[derive(Default)]
pub struct DeadLetterEvents {
    is_wanted: AtomicBool,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    events: VecDeque<Publication<'static>>,
    bytes: usize,
    publisher: Option<Weak<dyn TimerTask>>,
    timer: Timer,
}

impl DeadLetterEvents {
    /// `publisher` is run whenever there is something to [`take`](Self::take).
    pub fn set_publisher(&self, publisher: Weak<dyn TimerTask>) {
        self.waiting.lock().publisher = Some(publisher);
    }

    /// Whether anyone subscribes to them.
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    pub fn set_wanted(&self, is_wanted: bool) {
        self.is_wanted.store(is_wanted, Relaxed);
    }

    /// Returns false if too many are waiting.
    pub fn add(&self, event: Publication<'static>, timers: &TimerQueue, now: Time) -> bool {
        let mut waiting = self.waiting.lock();
        let has_room = waiting.bytes < MAX_WAITING_BYTES;
        if has_room {
            waiting.bytes += event.content().size();
            waiting.events.push_back(event);
            waiting.schedule(timers, now);
        }
        has_room
    }

    /// The oldest, as many as one turn may publish.
    pub fn take(&self, timers: &TimerQueue, now: Time) -> Vec<Publication<'static>> {
        let waiting = &mut *self.waiting.lock();
        timers.cancel(&mut waiting.timer);
        let taken: Vec<_> = waiting.events.drain(..PER_TURN.min(waiting.events.len())).collect();
        waiting.bytes -= taken.iter().map(|it| it.content().size()).sum::<usize>();
        match waiting.events.is_empty() {
            true => waiting.events.shrink_to_fit(),
            false => waiting.schedule(timers, now),
        }
        taken
    }
}

impl Waiting {
    fn schedule(&mut self, timers: &TimerQueue, now: Time) {
        if let Some(publisher) = &self.publisher {
            timers.schedule_any(&mut self.timer, now, publisher);
        }
    }
}
