//! What an operator sees of the schedule, and can do to it. All of it blocks while it reads the disk.

use std::time::Duration;
use std::{io, thread};

use super::lanes::{Front, Kind};
use super::walk::Walk;
use super::{Entry, Id, Schedule};
use crate::clock::Time;
use crate::store::QueueId;

/// How many are deleted under one lock.
const DELETED_AT_ONCE: usize = 1024;

/// Shows `visit` the messages from `first` on in due order, until it returns false.
pub fn visit(
    schedule: &Schedule,
    first: Id,
    mut visit: impl FnMut(&Entry) -> bool,
) -> io::Result<()> {
    let fronts = schedule.lanes.lock().fronts_from(first);
    let (mut walk, mut previous) = (Walk::new(schedule, &fronts, first, Id::MAX), None);
    while let Some(entry) = next_once_committed(&mut walk)? {
        // One that moves to another lane meanwhile may be read in both.
        if previous.replace(entry.id) != Some(entry.id) && !visit(&entry) {
            break;
        }
    }
    Ok(())
}

/// Returns whether there was such a message.
pub fn delete(schedule: &Schedule, id: Id) -> io::Result<bool> {
    Ok(delete_between(schedule, id, id, |_| true)? > 0)
}

/// The messages that had been scheduled by some moment.
#[derive(Clone, Copy)]
pub struct SoFar(u64);

impl SoFar {
    pub fn of(schedule: &Schedule) -> Self {
        Self(schedule.lanes.lock().last_number())
    }

    pub fn contains(self, entry: &Entry) -> bool {
        entry.id.number() <= self.0
    }
}

/// Deletes those that `is_unwanted`, of the messages that are scheduled by now. Returns how many.
pub fn delete_where(schedule: &Schedule, is_unwanted: impl Fn(&Entry) -> bool) -> io::Result<u64> {
    let so_far = SoFar::of(schedule);
    delete_between(schedule, Id::MIN, Id::MAX, |it| so_far.contains(it) && is_unwanted(it))
}

/// A message only ever moves to a newer timed lane or to a waiting one. So going through the lanes
/// in that order finds it even if it moves meanwhile.
fn delete_between(
    schedule: &Schedule,
    first: Id,
    last: Id,
    is_unwanted: impl Fn(&Entry) -> bool,
) -> io::Result<u64> {
    let mut count = 0;
    for kind in [Kind::Timed, Kind::Waiting] {
        let next_lane = |queue| schedule.lanes.lock().front_after(queue, kind, first);
        let mut queue = QueueId(0);
        while let Some(front) = next_lane(queue) {
            count += delete_in_lane(schedule, front, (first, last), &is_unwanted)?;
            queue = front.queue;
        }
    }
    Ok(count)
}

fn delete_in_lane(
    schedule: &Schedule,
    front: Front,
    (first, last): (Id, Id),
    is_unwanted: impl Fn(&Entry) -> bool,
) -> io::Result<u64> {
    // The lane may grow as fast as it is read.
    let end = schedule.lanes.lock().end_of(front.queue);
    let mut walk = Walk::new(schedule, &[front], first, last);
    let (mut unwanted, mut count, mut is_done) = (Vec::new(), 0, false);
    while !is_done {
        let entry = next_once_committed(&mut walk)?;
        is_done = entry.as_ref().is_none_or(|entry| entry.place.seq + 1 >= end);
        unwanted.extend(
            entry.filter(&is_unwanted).map(|entry| (entry.place, entry.size(), entry.user)),
        );
        if unwanted.len() == DELETED_AT_ONCE || is_done && !unwanted.is_empty() {
            let _takers = schedule.takers.lock();
            let (mut lanes, mut journal) =
                (schedule.lanes.lock(), schedule.context.store.journal());
            for (place, size, user) in unwanted.drain(..) {
                if lanes.release(place, size, &mut journal) {
                    schedule.context.scheduled_bytes.release(user, [size], &mut journal);
                    count += 1;
                }
            }
            drop((lanes, journal));
            // The holes may call for a merge.
            schedule.wake_at(Time::ZERO);
        }
    }
    Ok(count)
}

fn next_once_committed(walk: &mut Walk<'_>) -> io::Result<Option<Entry>> {
    for pause in (0..12).map(|attempt| Duration::from_millis(1 << attempt)) {
        match walk.next() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(pause),
            result => return result,
        }
    }
    walk.next()
}
