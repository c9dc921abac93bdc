//! Backlogs on disk. The consumers are offline, so no write can be skipped.

mod backlog;
mod delayed;
mod disk;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Workload;
use crate::brokers::{Kind, Rig, Setup};
use crate::generator::{Pace, Shape, Traffic};
use crate::reading::{Reading, median, voided_by};
pub use backlog::Backlog;
use disk::PlainLog;

const PUBLISHERS: usize = 16;
const FILL_BYTES: usize = 1_000_000_000;
const BACKLOG_BYTES: usize = 5_000_000_000;
const RESTART_MESSAGES: usize = 10_000_000;
const SESSIONS: usize = 100_000;

pub const SMALL: Traffic = for_one_member(64, 16_384);
pub const MEDIUM: Traffic = for_one_member(1 << 10, 16_384);
const LARGE: Traffic = for_one_member(64 << 10, 256);

const fn for_one_member(payload_size: usize, window: usize) -> Traffic {
    Traffic { payload_size, pace: Pace::Window(window), ..Traffic::share(PUBLISHERS, 1) }
}

pub fn workloads() -> Vec<Workload> {
    let sized = |prefix: &str, run: fn(&Rig, Kind, Traffic) -> Result<Vec<Reading>>| {
        [("64", SMALL), ("1k", MEDIUM), ("64k", LARGE)].map(|(size, traffic)| {
            Workload::new(format!("{prefix}-{size}"), move |rig, kind| run(rig, kind, traffic))
        })
    };
    let others = [
        Workload::new("restart-10m", restart),
        Workload::new("delayed", delayed::passing),
        Workload::new("delayed-10m", delayed::footprint),
        Workload::new("backlog-small", |rig, kind| footprint(rig, kind, SMALL)),
        Workload::new("backlog-large", |rig, kind| footprint(rig, kind, LARGE)),
        Workload::new("backlog-sessions", |rig, kind| {
            let count = rig.options.scaled(SESSIONS).next_multiple_of(PUBLISHERS);
            let traffic =
                Traffic { shape: Shape::Pairs, subscribers: count, topics: count, ..MEDIUM };
            footprint(rig, kind, traffic)
        }),
    ];
    sized("fill", fill_and_drain).into_iter().chain(sized("lone", lone)).chain(others).collect()
}

fn fill_and_drain(rig: &Rig, kind: Kind, traffic: Traffic) -> Result<Vec<Reading>> {
    let broker = rig.start(kind, &Setup::default())?;
    let mut backlog = Backlog::prepare(&broker, traffic)?;
    let bytes = rig.options.scaled(FILL_BYTES);

    // The plain loop syncs as seldom as any broker could: once for each full window.
    let window = traffic.batch() * traffic.publishers;
    let bytes_per_sync = ((window as f64 * backlog.message_size()) as usize).min(bytes);
    let syncs = bytes / bytes_per_sync;
    let plain_loop = || {
        let (mut log, started) = (PlainLog::create(broker.home(), bytes_per_sync)?, Instant::now());
        for _ in 0..syncs {
            log.append_and_sync()?;
            ensure!(started.elapsed() < rig.options.timeout, "the disk is too slow");
        }
        Ok(Reading::rate("bytes", (syncs * bytes_per_sync) as f64, started.elapsed()))
    };
    // In a virtual machine, page cache that has just been freed is several times faster to fill
    // than any other. So both the timed loop and the broker follow a deleted file of this size.
    let plain = plain_loop().and_then(|_| plain_loop())?;

    let (filling, draining) = (backlog.fill_bytes(bytes)?, backlog.drain()?);
    let fill = Reading::rate("fill, bytes", backlog.bytes(), filling).beside("plain loop", &plain);
    let drain = Reading::rate("drain, bytes", backlog.bytes(), draining).beside("fill", &fill);
    Ok(voided_by(&backlog.load.settle()?, [fill, drain]))
}

/// One publisher that waits for each acknowledgement before it sends the next message.
fn lone(rig: &Rig, kind: Kind, traffic: Traffic) -> Result<Vec<Reading>> {
    let broker = rig.start(kind, &Setup::default())?;
    let mut backlog = Backlog::prepare(&broker, Traffic { publishers: 1, ..traffic })?;
    let mut log = PlainLog::create(broker.home(), backlog.message_size() as usize)?;
    let sync = median_time(rig.options.duration, || log.append_and_sync())?;
    let ack = median_time(rig.options.duration, || backlog.load.publish_each(1))?;
    backlog.drain()?;
    let reading = Reading::time("median ack", ack).beside("one sync", &Reading::time("sync", sync));
    Ok(voided_by(&backlog.load.settle()?, [reading]))
}

pub fn median_time(duration: Duration, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let (end, mut seconds) = (Instant::now() + duration, Vec::new());
    while Instant::now() < end {
        let started = Instant::now();
        work()?;
        seconds.push(started.elapsed().as_secs_f64());
    }
    Ok(Duration::from_secs_f64(median(seconds)))
}

/// The drain afterwards shows that the quick start has lost nothing.
fn restart(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let mut broker = rig.start(kind, &Setup::default())?;
    let mut backlog = Backlog::prepare(&broker, SMALL)?;
    backlog.fill(rig.options.scaled(RESTART_MESSAGES))?;
    broker.kill_and_restart()?;
    backlog.drain()?;
    let reading = Reading::time("exec to CONNACK after kill -9", broker.start_time());
    Ok(voided_by(&backlog.load.settle()?, [reading]))
}

/// Memory and disk for a backlog far larger than the memory that it should take.
fn footprint(rig: &Rig, kind: Kind, traffic: Traffic) -> Result<Vec<Reading>> {
    let broker = rig.start(kind, &Setup::default())?;
    // A log that could only be cut at its old end would keep everything behind this message.
    let forgotten = Traffic { root: "forgotten", ..Traffic::new(Shape::Pairs, 1, 1) };
    let mut forgotten = Backlog::prepare(&broker, forgotten)?;
    forgotten.fill(1)?;

    let mut backlog = Backlog::prepare(&broker, traffic)?;
    backlog.fill_bytes(rig.options.scaled(BACKLOG_BYTES))?;
    let live = Reading::size("messages", backlog.bytes() as u64);
    let filled = Reading::size("disk after filling", disk::used_bytes(&broker.data_folder()));
    backlog.drain()?;
    let readings = [
        filled.beside("messages", &live),
        Reading::size("disk after draining", disk::settled_bytes(&broker.data_folder())),
        Reading::size("peak RSS", broker.process().peak_resident_bytes()?),
    ];
    forgotten.drain()?;
    Ok(voided_by(&[backlog.load.settle()?, forgotten.load.settle()?].concat(), readings))
}
