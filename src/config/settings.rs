//! Every setting, with its default. Sizes are in bytes.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use super::{Auth, Bridge, Cluster, Digests, Quotas};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// All of a broker's settings, checked and with the defaults filled in. A reload replaces it whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub data_dir: PathBuf,
    pub listeners: Vec<Listener>,
    pub auth: Auth,
    pub admin: Admin,
    pub log: Log,
    pub limits: Limits,
    pub storage: Storage,
    pub sessions: Sessions,
    pub group_defaults: GroupSettings,
    pub groups: Vec<GroupRule>,
    pub bridges: Vec<Bridge>,
    pub cluster: Option<Cluster>,
    /// Empty without a cluster.
    pub digests: Digests,
}

impl Config {
    /// The defaults, keeping data in `data_dir`.
    pub fn new(data_dir: PathBuf) -> Self {
        Self {
            data_dir,
            listeners: vec![
                Listener::plain((Ipv4Addr::LOCALHOST, 1883).into()),
                Listener { optional: true, ..Listener::plain((Ipv6Addr::LOCALHOST, 1883).into()) },
            ],
            auth: Auth::default(),
            admin: Admin::default(),
            log: Log::default(),
            limits: Limits::default(),
            storage: Storage::default(),
            sessions: Sessions::default(),
            group_defaults: GroupSettings::default(),
            groups: Vec::new(),
            bridges: Vec::new(),
            cluster: None,
            digests: Digests::new(),
        }
    }

    /// Whether it expects some clients to log in.
    pub fn expects_logins(&self) -> bool {
        self.auth.has_logins()
            || self.listeners.iter().any(|it| !it.allow_anonymous || it.requires_certificate())
    }

    /// A rule for this very filter wins over one for the whole name, and that over the defaults.
    pub fn group_settings(&self, name: &str, filter: &str) -> &GroupSettings {
        let rule = |filter: Option<&str>| {
            self.groups.iter().find(|rule| rule.name == name && rule.filter.as_deref() == filter)
        };
        rule(Some(filter)).or(rule(None)).map_or(&self.group_defaults, |rule| &rule.settings)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listener {
    pub bind: SocketAddr,
    pub allow_anonymous: bool,
    /// Whether the file says `allow_anonymous`. If not, it holds only while there are no logins.
    pub states_anonymous: bool,
    /// Whether a client's certificate is its login. With `None` it is if it has a common name.
    pub certificate_login: Option<bool>,
    /// Skipped on a machine without this address, as `::1` is where IPv6 is off.
    pub optional: bool,
    pub tls: Option<Tls>,
    pub websocket: bool,
    /// The web pages that may connect, in lower case. `*` stands for all.
    pub origins: Option<Vec<String>>,
    pub proxy_protocol: bool,
    /// How many connections it accepts in a second.
    pub max_connection_rate: Option<u64>,
}

impl Listener {
    /// MQTT straight over TCP, open to whoever can reach it.
    pub fn plain(bind: SocketAddr) -> Self {
        Self {
            bind,
            allow_anonymous: true,
            states_anonymous: false,
            certificate_login: None,
            optional: false,
            tls: None,
            websocket: false,
            origins: None,
            proxy_protocol: false,
            max_connection_rate: None,
        }
    }

    /// The first stored user turns logins on without any change to the file.
    pub fn admits_anonymous(&self, has_logins: bool) -> bool {
        self.allow_anonymous && (self.states_anonymous || !has_logins)
    }

    pub fn is_loopback(&self) -> bool {
        self.bind.ip().to_canonical().is_loopback()
    }

    pub fn requires_certificate(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some())
    }

    /// As a client would write it in a URL.
    pub fn scheme(&self) -> &'static str {
        match (self.websocket, &self.tls) {
            (false, None) => "mqtt",
            (false, Some(_)) => "mqtts",
            (true, None) => "ws",
            (true, Some(_)) => "wss",
        }
    }
}

/// PEM files.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `cert` and `key`")]
pub struct Tls {
    /// The server's certificate, then any intermediates.
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Clients must show a certificate that one of these has issued.
    pub client_ca: Option<PathBuf>,
    /// Revocation lists for those certificates.
    pub crl: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Admin {
    pub bind: SocketAddr,
    /// The broker starts even if `bind` is taken, as it does when nobody chose the address.
    pub optional: bool,
    pub tls: Option<Tls>,
    /// `/metrics` needs no token from anywhere.
    pub public_metrics: bool,
    /// How many groups get Prometheus series of their own.
    pub max_metric_groups: usize,
}

impl Default for Admin {
    fn default() -> Self {
        Self {
            bind: (Ipv4Addr::LOCALHOST, 9883).into(),
            optional: true,
            tls: None,
            public_metrics: false,
            max_metric_groups: 500,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [log] table")]
pub struct Log {
    pub level: LogLevel,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub max_packet_size: usize,
    /// The packet size limit until a CONNECT has been accepted.
    pub max_connect_size: usize,
    pub connect_timeout: Duration,
    pub receive_maximum: u16,
    /// Topic aliases a connection may use, in each direction.
    pub topic_alias_maximum: u16,
    pub max_keep_alive: Option<Duration>,
    pub max_session_expiry: Option<Duration>,
    pub max_topic_levels: usize,
    /// Per client.
    pub max_subscriptions: usize,
    pub max_connections: usize,
    /// Sessions that outlive their connection.
    pub max_sessions: usize,
    pub max_groups: usize,
    pub max_retained_size: usize,
    /// All connections' buffers together.
    pub max_buffer_memory: usize,
    /// QoS 0 messages waiting for one subscriber or group.
    pub max_qos0_backlog: usize,
    /// How long a publish waits for a full destination before it is refused.
    pub hold_timeout: Duration,
    /// How long the input of many quiet connections may collect before it is read.
    pub max_batch_delay: Duration,
    /// What each user may have of the above, and how fast its clients may publish.
    pub quotas: Quotas,
    /// The part of all backlogs that stays in memory; the rest is on disk. It has no key.
    pub backlog_memory: usize,
    /// One client's subscriptions, however long and deep their filters are. It has no key.
    pub subscription_memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self::for_memory(usize::MAX)
    }
}

impl Limits {
    /// The defaults for a process that may use `memory` bytes.
    pub fn for_memory(memory: usize) -> Self {
        // With less than this, the shares would be too small to work with.
        let memory = memory.max(32 * MIB);
        // As many as fit in half of the memory, at the measured size of one.
        let count = |bytes_each: usize| (memory / 2 / bytes_each).min(1_000_000);
        Self {
            max_packet_size: (memory / 16).min(32 * MIB),
            max_connect_size: 256 * KIB,
            connect_timeout: Duration::from_secs(10),
            receive_maximum: 1024,
            topic_alias_maximum: 128,
            max_keep_alive: None,
            max_session_expiry: None,
            max_topic_levels: 128,
            max_subscriptions: 250_000,
            max_connections: count(1600),
            max_sessions: count(1200),
            max_groups: count(3500),
            max_retained_size: (memory / 4).min(GIB),
            max_buffer_memory: (memory / 4).min(GIB),
            max_qos0_backlog: (memory / 32).min(16 * MIB),
            hold_timeout: Duration::from_secs(5),
            max_batch_delay: Duration::from_micros(500),
            quotas: Quotas::default(),
            backlog_memory: (memory / 16).min(48 * MIB),
            subscription_memory: (memory / 8).min(256 * MIB),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    /// `None` is 16 GiB, or half of the room on the disk if that is less.
    pub max_size: Option<u64>,
}

/// The queues of plain subscriptions.
#[derive(Clone, Debug, PartialEq)]
pub struct Sessions {
    /// `None` is 1 GiB, or a quarter of the storage limit if that is less.
    pub max_backlog: Option<u64>,
    pub overflow: Overflow,
}

impl Default for Sessions {
    fn default() -> Self {
        Self { max_backlog: None, overflow: Overflow::EndSession }
    }
}

/// What a queue does at its `max_backlog`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Stop collecting, deliver what is there, then end the session. Not for groups.
    EndSession,
    Refuse,
    DropOldest,
}

/// A `[[group]]` table, with what it leaves out filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupRule {
    /// The ShareName, or `$queue`.
    pub name: String,
    /// `None` covers every filter of this name.
    pub filter: Option<String>,
    pub settings: GroupSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupSettings {
    /// Collect messages even with no member.
    pub keep: bool,
    /// Whether its jobs survive a restart.
    pub durable: bool,
    pub strategy: Strategy,
    pub prefetch: Option<u16>,
    pub ack: AckMode,
    pub ack_timeout: Duration,
    pub max_attempts: u16,
    /// The wait before a job's third attempt. It doubles for each later one, up to the maximum,
    /// which is never below it.
    pub retry_delay: Duration,
    pub max_retry_delay: Duration,
    pub on_refusal: OnRefusal,
    /// How long the group waits for a new member after the last one has left.
    pub linger: Duration,
    /// For how long a job's `divvy-id` makes others with it repeats.
    pub dedup_window: Duration,
    pub dead_letter_expiry: Option<Duration>,
    pub max_backlog: Option<u64>,
    pub overflow: Overflow,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self {
            keep: false,
            durable: true,
            strategy: Strategy::LeastLoaded,
            prefetch: None,
            ack: AckMode::Any,
            ack_timeout: Duration::from_secs(30 * 60),
            max_attempts: 20,
            retry_delay: Duration::from_secs(1),
            max_retry_delay: Duration::from_secs(5 * 60),
            on_refusal: OnRefusal::DeadLetter,
            linger: Duration::from_secs(10 * 60),
            dedup_window: Duration::from_secs(2 * 60),
            dead_letter_expiry: None,
            max_backlog: None,
            overflow: Overflow::Refuse,
        }
    }
}

/// How a group's members say that a job is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AckMode {
    /// With MQTT's acknowledgement, or with an explicit answer if they have asked to.
    Any,
    Explicit,
}

/// What becomes of a job that a member answers with a reason of 0x80 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnRefusal {
    DeadLetter,
    Retry,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    LeastLoaded,
    RoundRobin,
    Random,
    Hash(HashKey),
    Sticky,
}

/// The part of a message whose order the `hash` strategy keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HashKey {
    Topic,
    ClientId,
    Payload,
    UserProperty(String),
}
