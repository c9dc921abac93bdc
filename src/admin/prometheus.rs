//! `/metrics`. Nothing is kept for it: every figure is read from the broker when it is asked for.

use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::causes::{CONNECTION_REFUSALS, DROPS, REFUSALS};
use super::census::{self, Census};
use super::error::ApiError;
use super::model::ClusterNode;
use super::standby::Standby;
use super::state::Shared;
use super::{Reloads, api, sys};
use crate::bridge::{BridgeReport, LinkState};
use crate::clock::Time;
use crate::cluster::Role;
use crate::group::{Group, GroupReport};
use crate::metrics::{Counter, Histogram};
use crate::nats::{Driver, Report};
use crate::scheduled::Totals;
use crate::store::Pressure;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[rustfmt::skip]
const COUNTERS: &[(&str, &str, Counter)] = &[
    ("connections_accepted", "Connections that were accepted.", Counter::ConnectionsAccepted),
    ("connections_delayed", "Those that waited for a rate.", Counter::ConnectionsDelayed),
    ("clients_throttled", "Times that a publisher began to be slowed.", Counter::ClientsThrottled),
    ("messages_received", "Messages from publishers.", Counter::MessagesReceived),
    ("messages_sent", "Messages to subscribers.", Counter::MessagesSent),
    ("received_bytes", "Bytes from clients.", Counter::BytesReceived),
    ("sent_bytes", "Bytes to clients.", Counter::BytesSent),
    ("publishes_held", "Publishes that waited for a full destination.", Counter::PublishesHeld),
    ("messages_not_retained", "QoS 0 messages with no room to be retained.", Counter::NotRetained),
    ("messages_redelivered", "Jobs that were dealt again.", Counter::Redelivered),
    ("messages_dead_lettered", "Jobs that became dead letters.", Counter::DeadLetters),
    ("messages_scheduled", "Messages taken for $delayed/.", Counter::Scheduled),
    ("scheduled_messages_published", "Those published when due.", Counter::ScheduledPublished),
    ("messages_deduplicated", "Jobs that repeated a divvy-id.", Counter::Duplicates),
    ("groups_ended_with_jobs", "Groups that ended with jobs.", Counter::GroupsEndedWithJobs),
    ("sessions_overflowed", "Sessions that went past their backlog.", Counter::SessionsOverflowed),
];

type GroupFigure = (&'static str, &'static str, fn(&GroupReading) -> u64);

#[rustfmt::skip]
const GROUP_GAUGES: &[GroupFigure] = &[
    ("group_backlog_messages", "Messages waiting for a member.", |it| it.report.backlog),
    ("group_backlog_bytes", "Size of the waiting messages.", |it| it.report.backlog_bytes),
    ("group_oldest_message_age_seconds", "Age of the first waiting message.", |it| it.oldest_age),
    ("group_delayed_messages", "Jobs waiting for their retry.", |it| it.report.delayed),
    ("group_in_flight_messages", "Jobs dealt and not yet answered.", |it| it.report.in_flight),
    ("group_dead_letter_messages", "Dead letters that are parked.", |it| it.report.dead),
    ("group_members", "Subscribed sessions.", |it| it.report.members as u64),
    ("group_serving_members", "Members that may be given work.", |it| it.report.serving as u64),
    ("group_lingering", "1 while it waits for a member.", |it| (it.report.ends_at != Time::NEVER).into()),
    ("group_paused", "1 while the group is paused.", |it| it.report.is_paused.into()),
];

#[rustfmt::skip]
const GROUP_COUNTERS: &[GroupFigure] = &[
    ("group_messages_received", "Messages collected.", |it| it.report.totals.received.total()),
    ("group_messages_completed", "Jobs done.", |it| it.report.totals.completed.total()),
    ("group_messages_redelivered", "Jobs dealt again.", |it| it.report.totals.redelivered),
    ("group_messages_dead_lettered", "Jobs made dead letters.", |it| it.report.totals.dead_lettered),
];

type BridgeFigure = (&'static str, &'static str, fn(&BridgeReport) -> u64);

#[rustfmt::skip]
const BRIDGE_GAUGES: &[BridgeFigure] = &[
    ("bridge_connected", "1 while the link is up.", |it| (it.state == LinkState::Connected).into()),
    ("bridge_last_error_time_seconds", "When it last had an error, or 0.", |it| {
        it.last_error.as_ref().map_or(0, |(time, _)| (*time - Time::ZERO).as_secs())
    }),
];

const BRIDGE_COUNTERS: &[BridgeFigure] = &[
    ("bridge_connections", "Links that were made.", |it| it.connections),
    ("bridge_messages_sent", "Messages that the remote took.", |it| it.sent),
    ("bridge_messages_received", "Messages from the remote.", |it| it.received),
];

pub async fn scrape(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, ApiError> {
    let scrape = Scrape::Broker(shared.clone());
    shared.look(|_, _| scrape.answer()).await
}

pub fn scrape_standby(standby: Arc<Standby>) -> Result<impl IntoResponse, ApiError> {
    Scrape::Standby(standby).answer()
}

enum Scrape {
    Broker(Arc<Shared>),
    Standby(Arc<Standby>),
}

impl Scrape {
    fn answer(self) -> Result<impl IntoResponse, ApiError> {
        let (mut registry, mut body) = (Registry::with_prefix("divvy"), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut body, &registry).map_err(|error| ApiError::internal(&error))?;
        Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], body))
    }
}

impl fmt::Debug for Scrape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let page = &mut Exposition(encoder);
        let shared = match self {
            Self::Standby(standby) => return process(page, &standby.reloads, &standby.cluster),
            Self::Broker(shared) => shared,
        };
        let (now, started) = (shared.broker.now(), shared.offset().to_wall(shared.started_at));
        process(page, &shared.reloads, &shared.cluster)?;
        page.gauge("start_time_seconds", "When the broker started.", started.0 / 1_000_000)?;
        traffic(page, shared, now)?;
        scheduled(page, shared.broker.schedule.totals())?;
        storage(page, shared)?;
        bridges(page, &shared.bridges.reports())?;
        groups(page, &shared.census(now), now)
    }
}

fn process(page: &mut Exposition, reloads: &Reloads, driver: &Option<Driver>) -> fmt::Result {
    let mut build = page.family("build_info", "The version that is running.", MetricType::Gauge)?;
    build.encode_family(&[("version", env!("CARGO_PKG_VERSION"))])?.encode_gauge(&1)?;
    let last = reloads.last();
    let is_in_force = last.is_none_or(|last| last.has_succeeded);
    page.gauge("last_reload_successful", "0 if the last reload was refused.", is_in_force.into())?;
    let tried = last.map_or(0, |last| last.at.0 / 1_000_000);
    page.gauge("last_reload_time_seconds", "When a reload was last tried, or 0.", tried)?;
    driver.as_ref().map_or(Ok(()), |driver| cluster(page, &driver.report().borrow()))
}

fn cluster(page: &mut Exposition, report: &Report) -> fmt::Result {
    let (view, status) = (api::cluster::describe(report), &report.status);
    let nodes =
        |test: fn(&ClusterNode) -> bool| view.nodes.iter().filter(|it| test(it)).count() as u64;
    let lag = view.nodes.iter().find(|it| it.node == view.node).map_or(0, |it| it.lag);
    let (replicas, current) = view.stream.map_or((0, 0), |it| (it.replicas, it.current_replicas));
    #[rustfmt::skip]
    let gauges = [
        ("cluster_leader", "1 while this node leads.", (status.role == Role::Leader).into()),
        ("cluster_has_leader", "1 while this node knows of a leader.", view.leader.is_some().into()),
        ("cluster_problem", "1 while this node has trouble with NATS.", view.problem.is_some().into()),
        ("cluster_nodes", "Nodes that this one hears, and itself.", nodes(|_| true)),
        ("cluster_ready_standbys", "Standbys that could lead.", nodes(|it| it.role == Role::Standby && it.ready)),
        ("cluster_differing_nodes", "Nodes with another configuration.", nodes(|it| !it.config_differs.is_empty())),
        ("cluster_lag_records", "How far this node is behind the leader.", lag),
        ("cluster_epoch", "Rises whenever a node takes the lead.", status.epoch),
        ("cluster_stream_bytes", "Size of the stream.", status.stream_bytes),
        ("cluster_stream_replicas", "Servers that should hold it, or 0 if unknown.", replicas as u64),
        ("cluster_stream_current_replicas", "Those that take part in commits.", current as u64),
    ];
    let counters = [
        ("cluster_elections", "Times that this node took the lead.", status.counts.elections),
        ("cluster_resends", "Times that it had to send records again.", status.counts.resends),
        ("cluster_trims", "Times that it trimmed the stream.", status.counts.trims),
        ("cluster_rebuilds", "Times that it rebuilt its data folder.", status.counts.rebuilds),
        ("cluster_gaps", "Holes that it found in a replica of the stream.", status.counts.gaps),
    ];
    gauges.into_iter().try_for_each(|(name, help, value)| page.gauge(name, help, value))?;
    counters.into_iter().try_for_each(|(name, help, value)| page.counter(name, help, value))
}

fn traffic(page: &mut Exposition, shared: &Shared, now: Time) -> fmt::Result {
    let (broker, metrics) = (&shared.broker, &shared.broker.context.metrics);
    for (name, help, value) in [
        ("connections", "Clients that are connected.", broker.connected_count()),
        ("sessions", "Sessions, connected or not.", broker.session_count()),
        ("persistent_sessions", "Sessions that outlive a connection.", broker.persistent_count()),
        ("retained_messages", "Retained messages.", sys::retained_by_clients(broker, now)),
        ("retained_bytes", "Size of the retained messages.", broker.router.retained.bytes()),
    ] {
        page.gauge(name, help, value as u64)?;
    }
    for &(name, help, counter) in COUNTERS {
        page.counter(name, help, metrics.get(counter))?;
    }
    for (name, help, causes) in [
        ("connections_refused", "Connections that were refused.", CONNECTION_REFUSALS),
        ("publishes_refused", "Publishes that were not accepted.", REFUSALS),
        ("messages_dropped", "Messages that were accepted and not delivered.", DROPS),
    ] {
        let mut family = page.family(name, help, MetricType::Counter)?;
        for &(cause, counter) in causes.0 {
            count(family.encode_family(&[("cause", cause)])?, metrics.get(counter))?;
        }
    }
    Ok(())
}

fn scheduled(page: &mut Exposition, Totals { count, bytes, waiting }: Totals) -> fmt::Result {
    page.gauge("scheduled_messages", "Messages to $delayed/ that are not published yet.", count)?;
    page.gauge("scheduled_bytes", "Size of the scheduled messages.", bytes)?;
    page.gauge("scheduled_waiting_messages", "Those that wait for a full destination.", waiting)
}

fn storage(page: &mut Exposition, shared: &Shared) -> fmt::Result {
    let store = &shared.broker.context.store;
    let (stats, is_full) = (store.stats(), store.pressure() == Pressure::Full);
    page.gauge("storage_size_bytes", "Size of the log.", stats.disk_bytes)?;
    page.gauge("storage_max_size_bytes", "The size at which it is full.", store.max_size())?;
    page.gauge("storage_full", "1 while there is no room for new messages.", is_full.into())?;
    page.counter("storage_syncs", "Syncs to the disk.", stats.syncs)?;
    page.family("storage_sync_seconds", "Time spent in syncs.", MetricType::Counter)?
        .encode_counter::<NoLabelSet, _, u64>(&stats.sync_time.as_secs_f64(), None)
}

fn bridges(page: &mut Exposition, reports: &[BridgeReport]) -> fmt::Result {
    for &(name, help, value) in BRIDGE_GAUGES {
        let mut family = page.family(name, help, MetricType::Gauge)?;
        for report in reports {
            family.encode_family(&[("bridge", &*report.name)])?.encode_gauge(&value(report))?;
        }
    }
    for &(name, help, value) in BRIDGE_COUNTERS {
        let mut family = page.family(name, help, MetricType::Counter)?;
        for report in reports {
            count(family.encode_family(&[("bridge", &*report.name)])?, value(report))?;
        }
    }
    Ok(())
}

struct GroupReading<'a> {
    labels: [(&'static str, &'a str); 2],
    report: GroupReport,
    oldest_age: u64,
}

impl<'a> GroupReading<'a> {
    fn take(group: &'a Group, now: Time) -> Self {
        let report = group.report();
        Self {
            labels: [("group", &group.name.share_name), ("filter", &group.name.filter)],
            oldest_age: census::oldest_age_seconds(group, &report, now).unwrap_or(0),
            report,
        }
    }
}

fn groups(page: &mut Exposition, Census { sums, exported, .. }: &Census, now: Time) -> fmt::Result {
    let omitted = (sums.count - exported.len()) as u64;
    page.gauge("groups", "Share groups.", sums.count as u64)?;
    page.gauge("groups_omitted", "Groups that have no series of their own.", omitted)?;
    page.gauge("backlog_messages", "Messages waiting in all groups.", sums.backlog)?;
    page.gauge("delayed_messages", "Jobs waiting for their retry in all groups.", sums.delayed)?;
    page.gauge("dead_letter_messages", "Dead letters of all groups.", sums.dead)?;

    let readings: Vec<_> = exported.iter().map(|group| GroupReading::take(group, now)).collect();
    for &(name, help, value) in GROUP_GAUGES {
        let mut family = page.family(name, help, MetricType::Gauge)?;
        for reading in &readings {
            family.encode_family(&reading.labels)?.encode_gauge(&value(reading))?;
        }
    }
    for &(name, help, value) in GROUP_COUNTERS {
        let mut family = page.family(name, help, MetricType::Counter)?;
        for reading in &readings {
            count(family.encode_family(&reading.labels)?, value(reading))?;
        }
    }
    let help = "Time from dealing a job to its acknowledgement.";
    let mut family = page.family("group_ack_duration_seconds", help, MetricType::Histogram)?;
    readings.iter().try_for_each(|reading| {
        distribute(family.encode_family(&reading.labels)?, &reading.report.totals.ack_times)
    })
}

struct Exposition<'a>(DescriptorEncoder<'a>);

impl Exposition<'_> {
    fn family<'a>(
        &'a mut self,
        name: &'a str,
        help: &str,
        kind: MetricType,
    ) -> Result<MetricEncoder<'a>, fmt::Error> {
        self.0.encode_descriptor(name, help, None, kind)
    }

    fn gauge(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        self.family(name, help, MetricType::Gauge)?.encode_gauge(&value)
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        count(self.family(name, help, MetricType::Counter)?, value)
    }
}

fn count(mut series: MetricEncoder, value: u64) -> fmt::Result {
    series.encode_counter::<NoLabelSet, _, u64>(&value, None)
}

fn distribute(mut series: MetricEncoder, Histogram { counts, sum }: &Histogram) -> fmt::Result {
    let bounds = Histogram::BOUNDS.iter().map(|bound| bound.as_secs_f64()).chain([f64::INFINITY]);
    let buckets: Vec<_> = bounds.zip(counts.iter().copied()).collect();
    series.encode_histogram::<NoLabelSet>(sum.as_secs_f64(), counts.iter().sum(), &buckets, None)
}
