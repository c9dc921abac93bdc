//! Making the stream, and finding out whether this node may lead on it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_nats::Client;
use async_nats::connection::State;
use tokio::task::JoinSet;

use super::calls::CallError;
use super::requirements::{self, Server};
use super::stream::{Info, Stream, StreamError, code};
use super::{Access, monitor};
use crate::config::Cluster;

/// A server that is starting may deny a stream that it has.
const MISSING_AFTER: Duration = Duration::from_secs(5);
/// A server that is cut off from the others still answers pings, but nothing else.
const MAX_FAILURES_ON_ONE_SERVER: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Fit(Replicas),
    /// NATS could not be asked, or not all of it. What was found earlier still stands.
    Unknown(String),
    /// Leading would break a promise.
    Unfit(String),
    /// The stream is gone, and this node's folder belongs to it.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replicas {
    pub all: usize,
    pub active: usize,
    /// The most that the smallest of their servers stores.
    pub max_bytes: Option<u64>,
}

pub struct Inspector<'a> {
    access: &'a Access,
    client: &'a Client,
    stream: &'a Stream,
    /// What each server's monitoring port said last, by the port's place in `nats_monitor`.
    monitored: BTreeMap<usize, Server>,
    missing_since: Option<Instant>,
    failures: u32,
    has_found_stream: bool,
}

impl<'a> Inspector<'a> {
    pub fn new(access: &'a Access, client: &'a Client, stream: &'a Stream) -> Self {
        Self {
            access,
            client,
            stream,
            monitored: BTreeMap::new(),
            missing_since: None,
            failures: 0,
            has_found_stream: false,
        }
    }

    pub async fn inspect(&mut self, may_create: bool) -> Finding {
        self.check_all(may_create).await.map_or_else(|finding| finding, Finding::Fit)
    }

    /// Whether there has been a stream that is divvy's, and fit to be read.
    pub fn has_found_stream(&self) -> bool {
        self.has_found_stream
    }

    async fn check_all(&mut self, may_create: bool) -> Result<Replicas, Finding> {
        let Cluster { name, replicas, nats_monitor, .. } = &self.access.settings;
        self.check_connection()?;
        let info = self.find_stream(may_create).await?;
        requirements::check_stream(name, *replicas, &info.config).map_err(Finding::Unfit)?;
        self.has_found_stream = true;

        let last_failure = self.ask_monitors().await;
        let report = |name: &str| self.monitored.values().find(|server| server.name == name);
        for server in info.cluster.servers().filter_map(report) {
            requirements::check_server(server).map_err(Finding::Unfit)?;
        }
        let is_unproven = |name: &&str| report(name).is_none_or(|server| server.syncs.is_none());
        if let Some(server) = info.cluster.active_servers().find(is_unproven)
            && !nats_monitor.is_empty()
        {
            return Err(Finding::Unknown(format!(
                "nothing shows that the NATS server {server} syncs before it answers{last_failure}; \
                 give it an `http` port, and list that in cluster.nats_monitor"
            )));
        }
        let (all, active) = (info.cluster.servers().count(), info.cluster.active_servers().count());
        let max_bytes = info.cluster.servers().filter_map(|name| report(name)?.max_storage).min();
        Ok(Replicas { all, active, max_bytes })
    }

    fn check_connection(&self) -> Result<(), Finding> {
        if self.client.connection_state() != State::Connected {
            return Err(Finding::Unknown(CallError::Disconnected.to_string()));
        }
        let info = self.client.server_info();
        let (name, max_payload) = (info.server_name, info.max_payload as u64);
        let server =
            Server { name, version: info.version, max_payload, syncs: None, max_storage: None };
        requirements::check_server(&server).map_err(Finding::Unfit)
    }

    async fn find_stream(&mut self, may_create: bool) -> Result<Info, Finding> {
        let Cluster { name, replicas, .. } = &self.access.settings;
        let missing_since = self.missing_since.take();
        let error = match self.stream.info().await {
            Ok(info) => {
                self.failures = 0;
                return Ok(info);
            }
            Err(error) => error,
        };
        if error.code() != code::NOT_FOUND {
            return Err(self.give_up(&error).await);
        } else if may_create {
            let created = self.stream.create(&requirements::stream_config(name, *replicas)).await;
            return Err(Finding::Unknown(match created {
                Ok(()) => "the stream has only just been made".into(),
                Err(error) => requirements::explain_creation(name, *replicas, &error),
            }));
        }
        let since = *self.missing_since.insert(missing_since.unwrap_or_else(Instant::now));
        Err(match since.elapsed() < MISSING_AFTER {
            true => Finding::Unknown(error.to_string()),
            false => Finding::Missing,
        })
    }

    async fn give_up(&mut self, error: &StreamError) -> Finding {
        let server = self.client.server_info();
        self.failures += 1;
        if self.failures >= MAX_FAILURES_ON_ONE_SERVER {
            self.failures = 0;
            _ = self.client.force_reconnect().await;
        }
        Finding::Unknown(match server.jetstream {
            true => error.to_string(),
            false => {
                format!(
                    "the NATS server {} has no JetStream; give it a `jetstream` block",
                    server.server_name
                )
            }
        })
    }

    /// Returns words about a port that did not answer, if any.
    async fn ask_monitors(&mut self) -> String {
        let mut asked = JoinSet::new();
        for (place, url) in self.access.settings.nats_monitor.iter().cloned().enumerate() {
            let connector = self.access.connector.clone();
            asked.spawn(async move { (place, monitor::ask(&url, connector.as_ref()).await, url) });
        }
        let mut failure = String::new();
        for (place, answer, url) in asked.join_all().await {
            match answer {
                Ok(server) => _ = self.monitored.insert(place, server),
                Err(error) => {
                    // A server that is stopped to be put right must not hold up the others.
                    self.monitored.retain(|&at, server| {
                        at != place || requirements::check_server(server).is_ok()
                    });
                    failure = format!(" ({}: {error})", url.authority());
                }
            }
        }
        failure
    }
}
