//! One pass over all groups: their sums, and the few that matter most.

use std::cmp::Reverse;
use std::sync::Arc;

use super::model::GroupSums;
use super::trends::FOLLOWED;
use crate::broker::Broker;
use crate::clock::Time;
use crate::group::{Group, GroupReport};

const LARGEST: usize = 8;
/// A name is repeated on every line of its group's metrics.
const MAX_EXPORTED_NAME_SIZE: usize = 512;
/// With more groups than this a census is reused, for `REUSE_FACTOR` times as long as it took.
const MANY_GROUPS: usize = 2000;
const REUSE_FACTOR: u32 = 100;

#[derive(Default)]
pub struct Census {
    pub good_until: Time,
    pub sums: GroupSums,
    /// By backlog, then by dead letters.
    pub largest: Vec<Arc<Group>>,
    /// By the messages that they hold and are given. Their past is kept.
    pub busiest: Vec<Arc<Group>>,
    /// Those that get metrics of their own.
    pub exported: Vec<Arc<Group>>,
}

struct Tally {
    group: Arc<Group>,
    is_kept: bool,
    backlog: u64,
    dead: u64,
    in_per_second: u64,
}

impl Census {
    pub fn take(broker: &Broker, now: Time) -> Self {
        let mut sums = GroupSums::default();
        let tally = |group: Arc<Group>| {
            let report = group.report();
            sums.add(&report);
            let is_kept = report.is_declared || report.settings.keep;
            let in_per_second = report.totals.received.per_second(now).ceil() as u64;
            Tally { group, is_kept, backlog: report.backlog, dead: report.dead, in_per_second }
        };
        let mut tallies: Vec<_> = broker.router.groups.all().into_iter().map(tally).collect();

        let largest = foremost(&mut tallies, LARGEST, |it| (it.backlog, it.dead));
        let busiest = foremost(&mut tallies, FOLLOWED, |it| it.backlog + it.in_per_second);
        tallies.retain(|Tally { group, .. }| {
            group.name.share_name.len() + group.name.filter.len() <= MAX_EXPORTED_NAME_SIZE
        });
        // Only an operator can keep a group, so clients cannot crowd those out.
        let limit = broker.context.config().admin.max_metric_groups;
        let exported = foremost(&mut tallies, limit, |it| (it.is_kept, it.backlog + it.dead));

        let reuse_factor = if sums.count > MANY_GROUPS { REUSE_FACTOR } else { 0 };
        let good_until = now + (broker.now() - now) * reuse_factor;
        Self { good_until, sums, largest, busiest, exported }
    }
}

/// The `count` groups of the highest rank. Names break ties, so that the choice is steady.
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

/// How long the first waiting message has been in the broker. May read the disk.
pub fn oldest_age_seconds(group: &Group, report: &GroupReport, now: Time) -> Option<u64> {
    if report.backlog == 0 {
        return None;
    }
    Some((now - group.oldest().ok()??).as_secs())
}
