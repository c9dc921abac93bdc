//! The recent past of the busiest groups. Clients can make any number of groups, so not all get one.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::model::{GroupSample, Timestamp, Trend};
use crate::clock::{Offset, Time};
use crate::group::{Group, GroupName};

/// So many groups have enough readings for a trend.
pub const FOLLOWED: usize = 2000;
const TREND_READINGS: usize = 16;
/// The busiest of them have enough for a chart of five minutes.
pub const CHARTED: usize = 100;
const CHART_READINGS: usize = 301;
/// Rates and growth are judged by this many intervals.
const RECENT: usize = 3;

#[derive(Default)]
pub struct Trends(HashMap<GroupName, Past>);

struct Past {
    /// A later group may have the same name.
    group: Arc<Group>,
    /// Oldest first.
    readings: VecDeque<Reading>,
}

#[derive(Clone, Copy)]
pub struct Reading {
    time: Time,
    backlog: u64,
    received: u64,
    completed: u64,
    dropped: u64,
}

impl Reading {
    pub fn of(group: &Group, time: Time) -> Self {
        let report = group.report();
        Self {
            time,
            backlog: report.backlog,
            received: report.totals.received.total(),
            completed: report.totals.completed.total(),
            dropped: report.totals.dropped,
        }
    }

    fn rate_since(&self, earlier: &Self, figure: fn(&Self) -> u64) -> f64 {
        let seconds = (self.time - earlier.time).as_secs_f64().max(f64::MIN_POSITIVE);
        (figure(self) as f64 - figure(earlier) as f64) / seconds
    }
}

impl Trends {
    /// Adds a reading for each group, the busiest first, and forgets all other groups.
    pub fn record(&mut self, busiest: Vec<(Arc<Group>, Reading)>) {
        let mut earlier = std::mem::take(&mut self.0);
        for (rank, (group, reading)) in busiest.into_iter().enumerate() {
            let past = earlier.remove(&group.name).filter(|it| Arc::ptr_eq(&it.group, &group));
            let mut readings = past.map(|past| past.readings).unwrap_or_default();
            let kept = if rank < CHARTED { CHART_READINGS } else { TREND_READINGS };
            readings.drain(..(readings.len() + 1).saturating_sub(kept));
            readings.push_back(reading);
            readings.shrink_to(kept);
            self.0.insert(group.name.clone(), Past { group, readings });
        }
    }

    fn readings(&self, group: &Group, most: usize) -> Vec<Reading> {
        let past = self.0.get(&group.name).filter(|past| std::ptr::eq(&*past.group, group));
        let newest = |it: &Past| {
            it.readings.range(it.readings.len().saturating_sub(most)..).copied().collect()
        };
        past.map(newest).unwrap_or_default()
    }

    pub fn trend(&self, group: &Group) -> Option<Trend> {
        let readings = self.readings(group, TREND_READINGS);
        let [earlier, .., latest] = readings.last_chunk::<{ RECENT + 1 }>()?;
        Some(Trend {
            growth_per_second: growth(&readings),
            dropped_per_second: latest.rate_since(earlier, |it| it.dropped),
            backlogs: readings.iter().map(|reading| reading.backlog).collect(),
        })
    }

    pub fn samples(&self, group: &Group, offset: Offset) -> Vec<GroupSample> {
        let sample = |[earlier, later]: &[Reading; 2]| GroupSample {
            time: Timestamp::new(later.time, offset),
            backlog: later.backlog,
            in_per_second: later.rate_since(earlier, |it| it.received),
            out_per_second: later.rate_since(earlier, |it| it.completed),
            dropped_per_second: later.rate_since(earlier, |it| it.dropped),
        };
        self.readings(group, CHART_READINGS).array_windows().map(sample).collect()
    }
}

/// The median of the last changes, which one burst does not move. A backlog that moves in steps,
/// several of them and all one way, has their mean.
fn growth(readings: &[Reading]) -> f64 {
    let change = |[earlier, later]: &[Reading; 2]| later.rate_since(earlier, |it| it.backlog);
    let changes: Vec<_> = readings.array_windows().map(change).collect();
    let Some(mut recent) = changes.last_chunk::<RECENT>().copied() else { return 0.0 };
    recent.sort_unstable_by(f64::total_cmp);
    let median = recent[RECENT / 2];
    let steps = changes.split(|&change| change == 0.0).filter(|step| !step.is_empty()).count();
    let is_one_way = changes.iter().all(|&it| it >= 0.0) || changes.iter().all(|&it| it <= 0.0);
    match median == 0.0 && steps > 1 && is_one_way {
        true => changes.iter().sum::<f64>() / changes.len() as f64,
        false => median,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_what_goes_on_and_not_what_happened_once() {
        for (backlogs, expected) in [
            (&[0, 20, 40, 60][..], 20.0),
            (&[90, 90, 90, 90], 0.0),
            (&[0, 0, 0, 900], 0.0),
            (&[0, 300, 600, 900, 900, 900], 0.0),
            (&[0, 900, 880, 860], -20.0),
            (&[0, 0, 4, 4, 4, 4, 8, 8, 8], 1.0),
            (&[0, 0, 9, 9, 9, 9, 0, 0, 0], 0.0),
        ] {
            let reading = |(second, &backlog)| {
                let time = Time::ZERO.after_seconds(second);
                Reading { time, backlog, received: 0, completed: 0, dropped: 0 }
            };
            let readings: Vec<_> = (0..).zip(backlogs).map(reading).collect();
            assert_eq!(growth(&readings), expected, "{backlogs:?}");
        }
    }
}
