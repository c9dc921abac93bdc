//! `divvy status`

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;
use super::table::fields;
use super::text::{age, counted, latency, or_none, rate, size};
use crate::admin::model::Status;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

pub fn run(Arguments { target, console }: &Arguments) -> Outcome {
    console.show(&Api::of(target)?.get("status", &[])?, describe)
}

fn describe(status: &Status) -> String {
    let Status { clients, totals, per_second, groups, storage, .. } = status;
    let flow = |messages: f64, bytes: f64, total: u64| {
        format!("{} messages/s, {}/s, {total} in all", rate(messages), size(bytes as u64))
    };
    let (used, room) = (size(storage.bytes), size(storage.max_bytes));
    let warning = if storage.full { ", FULL" } else { "" };
    fields(&[
        ("Version", status.version.clone()),
        ("Uptime", age(status.uptime_seconds)),
        ("Clients", format!("{} connected, {} offline", clients.connected, clients.offline)),
        ("In", flow(per_second.messages_in, per_second.bytes_in, totals.messages_in)),
        ("Out", flow(per_second.messages_out, per_second.bytes_out, totals.messages_out)),
        ("Refused", counted(status.refused, "message")),
        ("Dropped", counted(status.dropped, "message")),
        ("Groups", groups.count.to_string()),
        ("Backlog", format!("{} waiting, {} in flight", groups.backlog, groups.in_flight)),
        ("Dead letters", groups.dead.to_string()),
        ("Retained", counted(status.retained as u64, "message")),
        ("Storage", format!("{used} of {room}{warning}")),
        ("Sync time", or_none(storage.sync_seconds.map(latency))),
    ])
}
