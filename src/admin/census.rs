//! One pass over all groups: their sums, and the few that matter most.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::model::GroupSums;
use super::trends::{CHARTED, FOLLOWED};
use crate::broker::Broker;
use crate::clock::Time;
use crate::group::{Group, GroupReport};

const LARGEST: usize = 8;
/// A name is repeated on every line of its group's metrics.
const MAX_EXPORTED_NAME_SIZE: usize = 512;
/// While nobody asks, so many groups a second are counted on average.
const GROUPS_PER_SECOND: usize = 2000;
/// Whoever asks has a census repeated sooner: after this many times as long as it took.
const REUSE_FACTOR: u32 = 100;

#[derive(Default)]
pub struct Census {
    /// For a request.
    pub good_until: Time,
    /// When it is repeated even if nobody asks.
    pub expires_at: Time,
    pub sums: GroupSums,
    /// By backlog, then by dead letters.
    pub largest: Vec<Arc<Group>>,
    /// Their past is kept. First those that hold and are given the most, then those that fill up.
    pub busiest: Vec<Arc<Group>>,
    /// Those that get metrics of their own.
    pub exported: Vec<Arc<Group>>,
}

struct Tally {
    group: Arc<Group>,
    is_kept: bool,
    backlog: u64,
    dead: u64,
    /// The messages that it holds, and is given in a second.
    load: u64,
    net_inflow: u64,
}

impl Census {
    pub fn take(broker: &Broker, now: Time) -> Self {
        let mut sums = GroupSums::default();
        let tally = |group: Arc<Group>| {
            let report = group.report();
            sums.add(&report);
            let is_kept = report.is_declared || report.settings.keep;
            let GroupReport { backlog, dead, .. } = report;
            let load = backlog + report.totals.received.per_second(now).ceil() as u64;
            let net_inflow = net_inflow(&report, now).ceil() as u64;
            Tally { group, is_kept, backlog, dead, load, net_inflow }
        };
        let mut tallies: Vec<_> = broker.router.groups.all().into_iter().map(tally).collect();

        let largest = foremost(&mut tallies, LARGEST, |it| (it.backlog, it.dead));
        let mut busiest = foremost(&mut tallies, CHARTED, |it| it.load);
        let others = &mut tallies[busiest.len()..];
        busiest.extend(foremost(others, FOLLOWED - CHARTED, |it| (it.net_inflow, it.load)));
        tallies.retain(|Tally { group, .. }| {
            group.name.share_name.len() + group.name.filter.len() <= MAX_EXPORTED_NAME_SIZE
        });
        // Only an operator can keep a group, so clients cannot crowd those out.
        let limit = broker.context.config().admin.max_metric_groups;
        let exported = foremost(&mut tallies, limit, |it| (it.is_kept, it.backlog + it.dead));

        // A census that was held up, as by a frozen machine, must not be trusted for long.
        let lifetime = Duration::from_secs((sums.count / GROUPS_PER_SECOND) as u64);
        let good_until = now + lifetime.min((broker.now() - now) * REUSE_FACTOR);
        Self { good_until, expires_at: now + lifetime, sums, largest, busiest, exported }
    }
}

/// Moves the `count` groups of the highest rank to the front, and returns them. Names break ties,
/// so that the choice is steady.
fn foremost<R: Ord>(
    tallies: &mut [Tally],
    count: usize,
    rank: impl Fn(&Tally) -> R,
) -> Vec<Arc<Group>> {
    let order = |left: &Tally, right: &Tally| {
        (Reverse(rank(left)), &left.group.name).cmp(&(Reverse(rank(right)), &right.group.name))
    };
    let chosen = match count < tallies.len() {
        true => tallies.select_nth_unstable_by(count, order).0,
        false => tallies,
    };
    chosen.sort_unstable_by(order);
    chosen.iter().map(|tally| tally.group.clone()).collect()
}

impl GroupSums {
    fn add(&mut self, report: &GroupReport) {
        self.count += 1;
        self.backlog += report.backlog;
        self.delayed += report.delayed;
        self.in_flight += report.in_flight;
        self.dead += report.dead;
    }
}

/// By how many messages a second a backlog is given more than is finished. Unlike a trend it needs
/// no past, but it takes a burst or dropped messages for growth.
pub fn net_inflow(report: &GroupReport, now: Time) -> f64 {
    if report.backlog == 0 {
        return 0.0;
    }
    report.totals.received.per_second(now) - report.totals.completed.per_second(now)
}

/// How long the first waiting message has been in the broker. May read the disk.
pub fn oldest_age_seconds(group: &Group, report: &GroupReport, now: Time) -> Option<u64> {
    if report.backlog == 0 {
        return None;
    }
    Some((now - group.oldest().ok()??).as_secs())
}
