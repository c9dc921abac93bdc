//! Messages to `$delayed/`.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::SMALL;
use crate::brokers::{Kind, Rig, Setup};
use crate::generator::{Feature, Traffic};
use crate::reading::{Reading, voided_by};

const MESSAGES: usize = 10_000_000;
const HOUR: u32 = 3600;
/// Time for a restarted broker to read the front of every lane.
const SETTLING: Duration = Duration::from_secs(2);

/// With no delay, so that this times the whole way: written, synced, read back and dealt.
pub fn passing(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let traffic = Traffic { feature: Some(Feature::Delay(0, 0)), ..SMALL };
    let broker = rig.start(kind, &Setup::default())?;
    let mut load = broker.load(traffic)?;
    load.subscribe(0..traffic.subscribers)?;
    load.connect_publishers()?;
    let cost = broker.process().cost_of(|| load.drive(rig.options.duration))?;
    let rate = Reading::rate("messages", load.delivered() as f64, cost.clock);
    Ok(voided_by(&load.settle()?, [rate]))
}

/// Random delays of up to 30 days, which take thousands of lanes.
pub fn footprint(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let traffic = Traffic { feature: Some(Feature::Delay(HOUR, 720 * HOUR)), ..SMALL };
    let mut broker = rig.start(kind, &Setup::default())?;
    let mut load = broker.load(traffic)?;
    load.connect_publishers()?;
    let started = Instant::now();
    load.publish_each(rig.options.scaled(MESSAGES).div_ceil(traffic.publishers))?;
    let rate = Reading::rate("scheduled", load.published() as f64, started.elapsed());
    let peak = Reading::size("peak RSS", broker.process().peak_resident_bytes()?);
    broker.kill_and_restart()?;
    thread::sleep(SETTLING);
    let restarted =
        Reading::size("peak RSS after kill -9", broker.process().peak_resident_bytes()?);
    Ok(vec![rate, peak, restarted])
}
