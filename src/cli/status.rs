//! `divvy status`

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;
use super::table::{Column, fields, table};
use super::text::{age, counted, latency, or_none, rate, since, size};
use crate::admin::model::{Bridge, Status};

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
    let Status { clients, totals, per_second, groups, scheduled, storage, .. } = status;
    let flow = |messages: f64, bytes: f64, total: u64| {
        format!("{} messages/s, {}/s, {total} in all", rate(messages), size(bytes as u64))
    };
    let (used, room) = (size(storage.bytes), size(storage.max_bytes));
    let warning = if storage.full { ", FULL" } else { "" };
    let summary = fields(&[
        ("Version", status.version.clone()),
        ("Uptime", age(status.uptime_seconds)),
        ("Clients", format!("{} connected, {} offline", clients.connected, clients.offline)),
        ("In", flow(per_second.messages_in, per_second.bytes_in, totals.messages_in)),
        ("Out", flow(per_second.messages_out, per_second.bytes_out, totals.messages_out)),
        ("Refused", counted(status.refused, "message")),
        ("Dropped", counted(status.dropped, "message")),
        ("Groups", groups.count.to_string()),
        (
            "Backlog",
            format!(
                "{} waiting, {} in flight, {} delayed",
                groups.backlog, groups.in_flight, groups.delayed
            ),
        ),
        ("Dead letters", groups.dead.to_string()),
        ("Exchanges", status.exchanges.to_string()),
        ("Retained", counted(status.retained as u64, "message")),
        (
            "Scheduled",
            format!("{}, {} overdue", counted(scheduled.count, "message"), scheduled.waiting),
        ),
        ("Storage", format!("{used} of {room}{warning}")),
        ("Sync time", or_none(storage.sync_seconds.map(latency))),
    ]);
    match &status.bridges[..] {
        [] => summary,
        bridges => format!("{summary}\n\n{}", table(BRIDGE_COLUMNS, bridges)),
    }
}

const BRIDGE_COLUMNS: &[Column<Bridge>] = &[
    Column::Text("BRIDGE", |it| it.name.clone()),
    Column::Text("REMOTE", |it| it.url.clone()),
    Column::Text("STATE", |it| it.state.clone()),
    Column::Number("BACKLOG", |it| it.backlog.to_string()),
    Column::Number("SENT", |it| it.sent.to_string()),
    Column::Number("RECEIVED", |it| it.received.to_string()),
    Column::Text("LAST ERROR", |it| {
        or_none(it.last_error.as_ref().map(|it| format!("{} ago: {}", since(it.time), it.cause)))
    }),
];
