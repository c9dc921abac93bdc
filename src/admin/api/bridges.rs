//! Links to other brokers, as the status shows them.

use crate::admin::model::{Bridge, Timestamp, Trouble};
use crate::admin::state::Shared;
use crate::bridge::{BridgeReport, LinkState};
use crate::config;
use crate::group::GroupName;

pub fn describe_all(shared: &Shared) -> Vec<Bridge> {
    shared.bridges.reports().into_iter().map(|report| describe(shared, report)).collect()
}

fn describe(shared: &Shared, report: BridgeReport) -> Bridge {
    let (config, table) = (shared.broker.context.config(), &shared.broker.router.groups);
    let settings = config.bridges.iter().find(|bridge| bridge.name == report.name);
    let queue = table.get(&GroupName::of_internal_client(&report.name));
    let of_rules = settings.into_iter().flat_map(shared_groups).filter_map(|it| table.get(&it));
    let groups: Vec<_> = queue.clone().into_iter().chain(of_rules).collect();
    let state = match report.state {
        LinkState::Connecting => "connecting",
        LinkState::Connected => "connected",
        LinkState::Disconnected => "disconnected",
    };
    let offset = shared.offset();
    Bridge {
        name: report.name,
        url: report.url,
        state: state.into(),
        since: Timestamp::new(report.since, offset),
        last_error: report
            .last_error
            .map(|(time, cause)| Trouble { time: Timestamp::new(time, offset), cause }),
        backlog: groups.iter().map(|group| group.report().backlog).sum(),
        groups: groups.iter().map(|group| group.name.to_string()).collect(),
        keep_alive_seconds: settings.map_or(0, |bridge| bridge.keep_alive.as_secs()),
        queue: queue.map(|queue| queue.name.to_string()),
        connections: report.connections,
        sent: report.sent,
        received: report.received,
    }
}

fn shared_groups(bridge: &config::Bridge) -> impl Iterator<Item = GroupName> {
    let rules = bridge.outgoing.iter();
    rules.filter_map(|rule| Some(GroupName::new(rule.share_name.as_ref()?, &rule.pattern)))
}
