//! Warns while there is still time when the store is filling up.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytesize::ByteSize;

use super::Broker;
use crate::clock::Time;
use crate::lock::Mutex;
use crate::lock::rank::SUPERVISOR;
use crate::store::Pressure;
use crate::timer::{Timer, TimerTask};

const INTERVAL: Duration = Duration::from_secs(1);
const WARN_AT_PERCENT: u64 = 80;
/// Lower, so that a store that hovers at the mark is reported once.
const CALM_AT_PERCENT: u64 = 70;
const QUEUES_NAMED: usize = 5;

pub(super) struct StorageWatch {
    broker: Weak<Broker>,
    state: Mutex<(Timer, Level), SUPERVISOR>,
}

/// The worst that has been reported since the store last had plenty of room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Calm,
    Filling,
    Full,
}

impl StorageWatch {
    pub fn new(broker: Weak<Broker>) -> Arc<Self> {
        Arc::new(Self { broker, state: Mutex::new((Timer::default(), Level::Calm)) })
    }
}

impl TimerTask for StorageWatch {
    fn on_timer(&self, now: Time) {
        let Some(broker) = self.broker.upgrade() else { return };
        let ((timer, reported), store) = (&mut *self.state.lock(), &broker.context.store);
        // The disk may end before `max_size` does.
        let used = store.stats().disk_bytes;
        let percent = 100 * used / (used + store.room()).max(1);
        if store.pressure() == Pressure::Full && *reported < Level::Full {
            *reported = Level::Full;
            let largest = largest_queues(&broker, now);
            tracing::warn!(%largest, "storage is full: publishes that need it are held, then refused");
        } else if percent >= WARN_AT_PERCENT && *reported < Level::Filling {
            *reported = Level::Filling;
            let largest = largest_queues(&broker, now);
            tracing::warn!(%largest, "storage is over {WARN_AT_PERCENT}% full");
        } else if percent < CALM_AT_PERCENT && *reported > Level::Calm {
            *reported = Level::Calm;
            tracing::info!("storage has room again");
        }
        broker.context.timers.cancel(timer);
        broker.context.timers.schedule(
            timer,
            now + INTERVAL,
            &Arc::downgrade(&broker.storage_watch),
        );
    }
}

fn largest_queues(broker: &Broker, now: Time) -> String {
    let mut queues = vec![(broker.router.retained.bytes() as u64, "retained messages".to_owned())];
    let mut consider = |bytes: u64, name: &dyn Fn() -> String| {
        let place = queues.partition_point(|&(other, _)| other >= bytes);
        if place < QUEUES_NAMED {
            queues.insert(place, (bytes, name()));
            queues.truncate(QUEUES_NAMED);
        }
    };
    consider(broker.schedule.totals().bytes, &|| "scheduled messages".to_owned());
    for group in broker.router.groups.all() {
        let report = group.report();
        consider(report.backlog_bytes, &|| format!("group {:?}", group.name));
        consider(report.dead_bytes, &|| format!("dead letters of {:?}", group.name));
    }
    for client in broker.client_ids().iter().filter_map(|id| broker.client(id, now)) {
        consider(client.backlog_bytes, &|| format!("session {:?}", client.client_id));
    }
    let named = queues.iter().filter(|(bytes, _)| *bytes > 0);
    named.map(|(bytes, name)| format!("{name} {}", ByteSize(*bytes))).collect::<Vec<_>>().join(", ")
}
