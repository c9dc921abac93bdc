//! Keeps the lanes few and whole, whatever the mix of delays and whatever is deleted.

use std::io;
use std::time::Duration;

use super::lanes::Kind;
use super::walk::Walk;
use super::{Id, Schedule};
use crate::clock::Time;
use crate::store::{Pressure, QueueId};

const LANES_PER_MERGE: usize = 128;
const PAUSE: Duration = Duration::from_millis(20);

/// Moves the messages of several lanes into one, in order and a few at a time. Each move is
/// one commit and leaves every lane in order, so a merge that a crash cuts short needs no repair.
#[derive(Default)]
pub(super) struct Merger {
    sources: Vec<QueueId>,
    target: Option<QueueId>,
}

impl Merger {
    /// Returns when it wants its next turn.
    pub fn take_turn(&mut self, schedule: &Schedule, now: Time) -> io::Result<Time> {
        let (store, mut lanes) = (&schedule.context.store, schedule.lanes.lock());
        self.sources.retain(|&queue| lanes.front(queue).is_some());
        if self.sources.is_empty() {
            *self = Self { sources: lanes.close_for_merging(LANES_PER_MERGE), target: None };
        }
        if self.sources.is_empty() {
            return Ok(Time::NEVER);
        } else if store.pressure() != Pressure::Fine {
            return Ok(now + PAUSE);
        }
        let fronts = Vec::from_iter(self.sources.iter().filter_map(|&queue| lanes.front(queue)));
        drop(lanes);
        let mut walk = Walk::new(schedule, &fronts, Id::MIN, Id::MAX);
        let entries = walk.take_turn()?;
        let (mut lanes, mut journal) = (schedule.lanes.lock(), store.journal());
        for entry in &entries {
            self.target = Some(lanes.move_to(entry, self.target, Kind::Timed, &mut journal));
        }
        drop((lanes, journal));
        walk.finish();
        Ok(now)
    }
}
