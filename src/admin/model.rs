//! The API's JSON. The command line reads it with these same types, and dashboard/model.js
//! repeats them for the page.

use serde::{Deserialize, Serialize};

use crate::clock::{Offset, Time};
use crate::cluster::Role;
use crate::topic::ExchangeType;

/// Stands in for the query. A URI ends at 64 KiB, and one escaped name can be three times that.
pub const QUERY_HEADER: &str = "divvy-query";

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn new(time: Time, offset: Offset) -> Self {
        Self(offset.to_wall(time).0 / 1000)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// The HTTP status in words, such as `not_found`.
    pub error: String,
    pub cause: String,
}

/// As one node sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Cluster {
    pub name: String,
    /// The one that answers.
    pub node: String,
    pub leader: Option<String>,
    /// Why this node cannot use NATS, or may not lead.
    pub problem: Option<String>,
    pub stream: Option<ClusterStream>,
    /// Those that have been heard from lately.
    pub nodes: Vec<ClusterNode>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterStream {
    pub bytes: u64,
    pub replicas: usize,
    pub current_replicas: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterNode {
    pub node: String,
    pub role: Role,
    /// Records that it is behind the leader.
    pub lag: u64,
    pub version: String,
    /// It could lead.
    pub ready: bool,
    /// It leads, or has a link to the leader.
    #[serde(default)]
    pub takes_clients: bool,
    /// The tables and files in which it differs from the node that answers.
    pub config_differs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HandedOver {
    pub leader: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// On all pages together. `None` where counting would mean reading everything.
    pub total: Option<u64>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
    /// `None` where finding it would mean reading everything before.
    pub place: Option<Place>,
}

/// Where a page is in its list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Place {
    /// How many items come before it.
    pub offset: u64,
    /// The `cursor` of the page before, if there is one.
    pub previous: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Now {
    pub time: Timestamp,
}

/// Messages that have been counted, so that a change can be made to those and no others.
#[derive(Debug, Serialize)]
pub struct Selected {
    pub selection: String,
    pub count: u64,
}

#[derive(Debug, Serialize)]
pub struct Published {
    /// `None` for a message to `$delayed/`.
    pub has_subscribers: Option<bool>,
}

/// How many things a change touched.
#[derive(Debug, Serialize, Deserialize)]
pub struct Affected {
    pub count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub uptime_seconds: u64,
    pub clients: ClientSums,
    pub totals: Traffic<u64>,
    pub per_second: Traffic<f64>,
    pub refused: u64,
    pub dropped: u64,
    pub groups: GroupSums,
    pub largest_groups: Vec<Group>,
    pub bridges: Vec<Bridge>,
    pub exchanges: usize,
    pub retained: usize,
    pub scheduled: ScheduledSums,
    pub storage: Storage,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClientSums {
    pub connected: usize,
    pub offline: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Traffic<T> {
    pub messages_in: T,
    pub messages_out: T,
    pub bytes_in: T,
    pub bytes_out: T,
}

#[derive(Debug, Serialize)]
pub struct Sample {
    pub time: Timestamp,
    pub per_second: Traffic<f64>,
}

#[derive(Debug, Serialize)]
pub struct GroupSample {
    pub time: Timestamp,
    pub backlog: u64,
    pub in_per_second: f64,
    pub out_per_second: f64,
    pub dropped_per_second: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GroupSums {
    pub count: usize,
    pub backlog: u64,
    pub delayed: u64,
    pub in_flight: u64,
    pub dead: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Storage {
    pub bytes: u64,
    pub max_bytes: u64,
    pub full: bool,
    /// The mean since the start.
    pub sync_seconds: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bridge {
    pub name: String,
    pub url: String,
    /// `connecting`, `connected` or `disconnected`.
    pub state: String,
    pub since: Timestamp,
    pub last_error: Option<Trouble>,
    /// The `subscription` of the group that holds its outgoing messages, if it has one.
    pub queue: Option<String>,
    /// That group, and those of its shared `out` rules.
    pub groups: Vec<String>,
    /// Of all these.
    pub backlog: u64,
    pub keep_alive_seconds: u64,
    pub connections: u64,
    pub sent: u64,
    pub received: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub time: Timestamp,
    pub cause: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    /// As a client would subscribe to it. This names the group in requests.
    pub subscription: String,
    pub name: String,
    pub filter: String,
    pub strategy: String,
    /// `paused`, `lingering`, `ended`, `unserved` (no member can take work), `working` or `idle`.
    pub state: String,
    /// `configuration` or `operator`, if it collects messages without members.
    pub kept_by: Option<String>,
    pub durable: bool,
    pub collecting: bool,
    /// While it is lingering.
    pub ends_in_seconds: Option<u64>,
    pub members: usize,
    pub serving: usize,
    pub backlog: u64,
    /// Jobs that wait for the time of their retry. They are not part of `backlog`.
    pub delayed: u64,
    pub backlog_bytes: u64,
    pub oldest_age_seconds: Option<u64>,
    pub in_flight: u64,
    pub dead: u64,
    pub in_per_second: f64,
    pub out_per_second: f64,
    /// `None` for a group that is new, or is not among the busiest 2,000.
    pub trend: Option<Trend>,
    pub received: u64,
    pub completed: u64,
    pub redelivered: u64,
    pub dead_lettered: u64,
    pub duplicates: u64,
    /// Expired while they waited, or dropped to keep a limit.
    pub dropped: u64,
}

/// How a group's backlog has lately been changing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trend {
    /// Negative if it shrinks. One burst is not growth.
    pub growth_per_second: f64,
    pub dropped_per_second: f64,
    /// A second apart, oldest first.
    pub backlogs: Vec<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub client_id: String,
    /// `offline`, `leaving`, `overdue`, `working` or `idle`.
    pub state: String,
    pub qos: u8,
    pub explicit: bool,
    pub window: u32,
    pub adaptive_window: bool,
    pub in_flight: u32,
    /// How long ago it was dealt the oldest job that it has not answered.
    pub oldest_job_seconds: Option<f64>,
    pub completed: u64,
    pub per_second: f64,
    /// Its part, from 0 to 1, of what the members are completing now.
    pub share: f64,
    pub ack_seconds: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Exchange {
    #[serde(rename = "type")]
    pub kind: ExchangeType,
    pub name: String,
    pub durable: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    /// For a job of a group, as is `priority`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub topic: String,
    pub qos: u8,
    pub received_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub response_topic: Option<String>,
    pub content_type: Option<String>,
    pub correlation_data: Option<String>,
    pub correlation_data_encoding: Option<Encoding>,
    /// The Payload Format Indicator.
    pub claims_utf8: bool,
    pub user_properties: Vec<(String, String)>,
    pub user_properties_omitted: usize,
    /// Of the whole payload.
    pub size: usize,
    pub payload: String,
    pub encoding: Encoding,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<usize>,
    /// For a delayed job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    /// For a waiting message that has been dealt before: the number of its next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead: Option<Death>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Utf8,
    Base64,
}

/// A message that was published to `$delayed/`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scheduled {
    pub id: String,
    pub due_at: Timestamp,
    pub retain: bool,
    #[serde(flatten)]
    pub message: Message,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScheduledSums {
    pub count: u64,
    pub bytes: u64,
    /// Those of `count` that are due, and wait for a full destination.
    pub waiting: u64,
}

/// How a message became a dead letter.
#[derive(Debug, Serialize, Deserialize)]
pub struct Death {
    pub cause: String,
    /// What its worker gave with `fail`.
    pub reason: Option<String>,
    pub member: Option<String>,
    pub time: Timestamp,
}

/// One row of the tree of retained topics.
#[derive(Debug, Serialize)]
pub struct TreeEntry {
    /// A message's topic, or for a branch what its topics start with, up to a slash.
    pub path: String,
    /// `None` for a branch.
    pub message: Option<Message>,
    /// How many messages a branch holds, if that was asked for.
    pub count: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Client {
    pub client_id: String,
    pub user: Option<String>,
    pub connection: Option<Connection>,
    /// Of its latest connection, as are `traffic` and `denials`.
    pub address: Option<String>,
    pub offline_since: Option<Timestamp>,
    pub left_because: Option<String>,
    pub traffic: Traffic<u64>,
    pub denials: u32,
    /// It is being slowed to its publish rate.
    pub throttled: bool,
    /// `None` is for ever.
    pub session_expiry_seconds: Option<u32>,
    pub has_will: bool,
    pub subscriptions: usize,
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub in_flight: usize,
    /// Those of `in_flight` that are not jobs of a group, and so end with the session.
    pub own_in_flight: usize,
    pub overflowed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Connection {
    /// The number that its events have.
    pub id: u64,
    pub address: String,
    /// In a cluster, the node that the client has connected to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    pub protocol: String,
    pub keep_alive_seconds: u16,
    pub since: Timestamp,
}

/// A departure or a refusal.
#[derive(Debug, Serialize, Deserialize)]
pub struct Farewell {
    pub time: Timestamp,
    pub client_id: Option<String>,
    pub user: Option<String>,
    pub address: String,
    pub cause: String,
    pub detail: Option<String>,
    /// How often this client has had this cause from this host. The rest is of the latest time.
    pub count: u64,
    /// A refusal has neither of these.
    pub connected_at: Option<Timestamp>,
    pub traffic: Option<Traffic<u64>>,
    pub denials: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UserQuota {
    pub user: String,
    pub connections: Allowance,
    pub sessions: Allowance,
    pub groups: Allowance,
    pub retained_bytes: Allowance,
    pub stored_bytes: Allowance,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Allowance {
    pub used: u64,
    /// `None` unless a quota sets it.
    pub max: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TraceLine {
    pub time: Timestamp,
    pub client_id: Option<String>,
    /// Of a packet: `in` from the client, or `out`.
    pub direction: Option<String>,
    /// The name of a packet, or `refused`, `disconnected`, `denied` or `dropped`.
    pub kind: String,
    pub size: Option<usize>,
    pub fields: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Subscription {
    pub filter: String,
    pub qos: u8,
    pub no_local: bool,
    pub retain_as_published: bool,
    pub identifier: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reloaded {
    /// The keys that changed and keep their old values until a restart.
    pub needs_restart: Vec<String>,
    /// The node stands by, so sessions go by another's files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub standby: bool,
}

/// The first line of a backup. The files' bytes follow it, in this order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub files: Vec<ListedFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedFile {
    /// Its path within the data folder.
    pub name: String,
    pub size: u64,
}
