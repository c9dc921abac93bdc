//! The `[[bridge]]` tables.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::error::Mistake;
use super::values::{Count, MAX_SECONDS, Seconds};
use super::{Config, GroupRule, GroupSettings, OnRefusal, Strategy, TlsOptions, Url};
use crate::protocol::{QoS, Version, qos_from_bits};
use crate::topic::{self, Filter};

/// The ShareName of an internal client's queue, which has the client's name in place of a filter.
pub const INTERNAL_SHARE_NAME: &str = "$bridge";
/// Before its name, this makes the client id of an internal client. Bridges are the only ones.
pub const INTERNAL_CLIENT_PREFIX: &str = "$bridge/";

#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    pub name: String,
    pub url: Url,
    pub version: Version,
    /// `None` is one made up at the first start.
    pub client_id: Option<String>,
    pub username: Option<String>,
    pub password_file: Option<PathBuf>,
    pub tls: TlsOptions,
    pub keep_alive: Duration,
    pub session_expiry: Duration,
    pub max_in_flight: u16,
    /// Outgoing messages in a second.
    pub max_rate: Option<u32>,
    pub outgoing: Vec<BridgeRule>,
    pub incoming: Vec<BridgeRule>,
}

/// Carries messages from a source broker to a target broker, whichever of them is local.
#[derive(Clone, Debug, PartialEq)]
pub struct BridgeRule {
    /// As it is subscribed to at the source.
    pub subscription: String,
    pub share_name: Option<String>,
    /// What topics at the source are matched against. It starts with `source_prefix`.
    pub pattern: String,
    pub source_prefix: String,
    pub target_prefix: String,
    pub qos: QoS,
}

impl Bridge {
    /// The outgoing rules that fill the bridge's own queue. A shared one has its group.
    pub fn queued_rules(&self) -> impl Iterator<Item = &BridgeRule> {
        self.outgoing.iter().filter(|rule| rule.share_name.is_none())
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let identity = self.tls.identity.iter_mut().flat_map(|(cert, key)| [cert, key]);
        identity.chain(&mut self.tls.ca).chain(&mut self.password_file)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[bridge]] table")]
pub(super) struct BridgeTable {
    name: Spanned<String>,
    url: Spanned<String>,
    protocol: Option<Protocol>,
    client_id: Option<Spanned<String>>,
    username: Option<String>,
    password_file: Option<Spanned<PathBuf>>,
    tls: Option<Spanned<TlsTable>>,
    keep_alive: Option<Seconds<1, { u16::MAX as u64 }>>,
    session_expiry: Option<Seconds<0, MAX_SECONDS>>,
    /// To a group, the largest Receive Maximum means none.
    max_in_flight: Option<Count<u16, 1, { u16::MAX as u64 - 1 }>>,
    max_rate: Option<Count<u32, 1, 100_000>>,
    #[serde(default, rename = "out")]
    outgoing: Vec<Spanned<RuleTable>>,
    #[serde(default, rename = "in")]
    incoming: Vec<Spanned<RuleTable>>,
}

#[derive(Clone, Copy, Deserialize)]
enum Protocol {
    #[serde(rename = "5", alias = "5.0")]
    V5,
    #[serde(rename = "3.1.1")]
    V311,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `ca`, `cert`, `key` or `alpn`")]
struct TlsTable {
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    #[serde(default)]
    alpn: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `filter`")]
struct RuleTable {
    filter: String,
    qos: Option<Count<u8, 0, 2>>,
    #[serde(default)]
    local_prefix: String,
    #[serde(default)]
    remote_prefix: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Out,
    In,
}

pub(super) fn resolve(tables: &[BridgeTable]) -> Result<Vec<Bridge>, Mistake> {
    let mut bridges: Vec<Bridge> = Vec::new();
    for table in tables {
        if bridges.iter().any(|bridge| bridge.name == *table.name.get_ref()) {
            return Err(Mistake::at(&table.name, "an earlier [[bridge]] has the same `name`"));
        }
        bridges.push(table.resolve()?);
    }
    Ok(bridges)
}

impl BridgeTable {
    fn resolve(&self) -> Result<Bridge, Mistake> {
        let name = self.name.get_ref().clone();
        let is_of_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=64).contains(&name.len()) || !name.bytes().all(is_of_name) {
            return Err(Mistake::at(&self.name, "expected 1 to 64 letters, digits, - or _"));
        }
        if self.outgoing.is_empty() && self.incoming.is_empty() {
            return Err(Mistake::at(&self.name, "a bridge needs an `out` or an `in` rule"));
        }
        if let Some(id) = self.client_id.as_ref().filter(|id| id.get_ref().is_empty()) {
            return Err(Mistake::at(id, "a session cannot be resumed under an empty client id"));
        }
        let url: Url = self.url.get_ref().parse().map_err(|cause| Mistake::at(&self.url, cause))?;
        let version = match self.protocol {
            Some(Protocol::V311) => Version::V311,
            Some(Protocol::V5) | None => Version::V5,
        };
        if let (Some(file), None, Version::V311) = (&self.password_file, &self.username, version) {
            return Err(Mistake::at(file, "MQTT 3.1.1 sends a password only with a `username`"));
        }
        let outgoing = resolve_rules(&self.outgoing, Direction::Out)?;
        // MQTT 3 can neither state a limit nor refuse, so what is over a broker's is lost.
        let must_guess_limit =
            version != Version::V5 && outgoing.iter().any(|rule| rule.qos == QoS::ExactlyOnce);
        let usual_in_flight = if must_guess_limit { 20 } else { 1024 };
        Ok(Bridge {
            name,
            version,
            client_id: self.client_id.clone().map(Spanned::into_inner),
            username: self.username.clone(),
            password_file: self.password_file.clone().map(Spanned::into_inner),
            tls: self
                .tls
                .as_ref()
                .map(|tls| resolve_tls(tls, &url))
                .transpose()?
                .unwrap_or_default(),
            url,
            keep_alive: self.keep_alive.map_or(Duration::from_secs(30), |time| time.0),
            session_expiry: self.session_expiry.map_or(FOR_EVER, |time| time.0),
            max_in_flight: self.max_in_flight.map_or(usual_in_flight, |count| count.0),
            max_rate: self.max_rate.map(|count| count.0),
            outgoing,
            incoming: resolve_rules(&self.incoming, Direction::In)?,
        })
    }
}

const FOR_EVER: Duration = Duration::from_secs(MAX_SECONDS);

fn resolve_tls(table: &Spanned<TlsTable>, url: &Url) -> Result<TlsOptions, Mistake> {
    let TlsTable { ca, cert, key, alpn } = table.get_ref();
    if !url.is_tls {
        Err(Mistake::at(table, "`tls` needs an mqtts:// or wss:// URL"))
    } else if cert.is_some() != key.is_some() {
        Err(Mistake::at(table, "`cert` and `key` go together"))
    } else if alpn.iter().any(|name| !(1..=255).contains(&name.len())) {
        Err(Mistake::at(table, "an `alpn` name has 1 to 255 bytes"))
    } else {
        Ok(TlsOptions {
            ca: ca.clone(),
            identity: cert.clone().zip(key.clone()),
            alpn: alpn.clone(),
        })
    }
}

/// Only the bridge's own queue can tell that two rules have matched one message.
fn resolve_rules(
    tables: &[Spanned<RuleTable>],
    direction: Direction,
) -> Result<Vec<BridgeRule>, Mistake> {
    let is_queued = |rule: &BridgeRule| direction == Direction::Out && rule.share_name.is_none();
    let mut rules: Vec<BridgeRule> = Vec::new();
    for table in tables {
        let rule = table.get_ref().resolve(direction).map_err(|cause| Mistake::at(table, cause))?;
        if let Some(other) = rules.iter().find(|other| {
            !(is_queued(other) && is_queued(&rule)) && overlap(&other.pattern, &rule.pattern)
        }) {
            let (one, other) = (&rule.subscription, &other.subscription);
            let message = format!("a topic can match both {other} and {one}, and would come twice");
            return Err(Mistake::at(table, message));
        }
        rules.push(rule);
    }
    Ok(rules)
}

/// Whether some topic matches both patterns.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    let hides =
        |wild: &str, reserved: &str| wild.starts_with(['+', '#']) && reserved.starts_with('$');
    if hides(one, other) || hides(other, one) {
        return false;
    }
    let (mut ones, mut others) = (one.split('/'), other.split('/'));
    loop {
        match (ones.next(), others.next()) {
            (None, None) | (Some("#"), _) | (_, Some("#")) => return true,
            (Some(one), Some(other)) if one == other || one == "+" || other == "+" => {}
            _ => return false,
        }
    }
}

impl RuleTable {
    fn resolve(&self, direction: Direction) -> Result<BridgeRule, &'static str> {
        let (source_prefix, target_prefix) = match direction {
            Direction::Out => (self.local_prefix.clone(), self.remote_prefix.clone()),
            Direction::In => (self.remote_prefix.clone(), self.local_prefix.clone()),
        };
        let texts = [&source_prefix, &target_prefix, &self.filter];
        if texts[..2].iter().any(|prefix| prefix.contains(['+', '#'])) {
            return Err("a prefix may not hold + or #");
        }
        if texts.iter().any(|text| text.len() > 16 << 10 || text.contains(char::is_control)) {
            return Err("a filter or prefix may not be over 16 KiB or hold a control character");
        }
        let filter = Filter::parse(&self.filter).map_err(|error| error.0)?;
        let sharing = self.filter.strip_suffix(filter.pattern).unwrap_or_default();
        let pattern = format!("{source_prefix}{}", filter.pattern);
        topic::check_filter(&pattern).map_err(|_| "a prefix before + or # must end with /")?;
        if ["$share/", "$queue/", "$match/"].iter().any(|start| pattern.starts_with(start)) {
            return Err("expected a standard filter, which $share/NAME/ or $queue/ may precede");
        }
        if filter.share_name == Some(INTERNAL_SHARE_NAME) {
            return Err("the ShareName $bridge is reserved");
        }
        Ok(BridgeRule {
            subscription: format!("{sharing}{pattern}"),
            share_name: filter.share_name.map(String::from),
            pattern,
            source_prefix,
            target_prefix,
            qos: qos_from_bits(self.qos.map_or(1, |qos| qos.0)).map_err(|error| error.detail)?,
        })
    }
}

impl Config {
    /// The filters whose messages go to the queues of internal clients, each after the client's name.
    pub(crate) fn internal_routes(&self) -> impl Iterator<Item = (&str, &str)> {
        let bridges = self.bridges.iter();
        bridges.flat_map(|it| it.queued_rules().map(|rule| (&*it.name, &*rule.pattern)))
    }

    /// Keeps the groups that bridges send from, so that they collect while a link is down.
    pub(super) fn keep_groups_of_bridges(&mut self) {
        for bridge in self.bridges.clone() {
            if bridge.queued_rules().next().is_some() {
                // Keep alive is what finds a dead link, and there is no other member to turn to.
                let queue = self.keep_group(INTERNAL_SHARE_NAME, &bridge.name);
                (queue.ack_timeout, queue.prefetch) = (FOR_EVER, None);
                queue.strategy = Strategy::LeastLoaded;
                // A delayed message would be overtaken, and the bridge has its own backoff.
                (queue.retry_delay, queue.on_refusal) = (Duration::ZERO, OnRefusal::DeadLetter);
            }
            for rule in &bridge.outgoing {
                if let Some(share_name) = &rule.share_name {
                    self.keep_group(share_name, &rule.pattern);
                }
            }
        }
    }

    fn keep_group(&mut self, name: &str, filter: &str) -> &mut GroupSettings {
        let settings = GroupSettings { keep: true, ..self.group_settings(name, filter).clone() };
        let (name, filter) = (name.to_owned(), Some(filter.to_owned()));
        self.groups.retain(|rule| (&rule.name, &rule.filter) != (&name, &filter));
        &mut self.groups.push_mut(GroupRule { name, filter, settings }).settings
    }
}
