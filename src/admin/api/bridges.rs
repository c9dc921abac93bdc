//! Links to other brokers, as the status shows them.

use crate::admin::model::{Bridge, Timestamp, Trouble};
use crate::admin::state::Shared;
use crate::bridge::{BridgeReport, LinkState};
use crate::group::GroupName;

pub fn describe_all(shared: &Shared) -> Vec<Bridge> {
    shared.bridges.reports().into_iter().map(|report| describe(shared, report)).collect()
}

fn describe(shared: &Shared, report: BridgeReport) -> Bridge {
    let queue = shared.broker.router.groups.get(&GroupName::of_internal_client(&report.name));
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
        backlog: queue.as_ref().map_or(0, |queue| queue.report().backlog),
        queue: queue.map(|queue| queue.name.to_string()),
        connections: report.connections,
        sent: report.sent,
        received: report.received,
    }
}
