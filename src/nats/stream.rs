//! The cluster's stream, through JetStream's API.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use async_nats::header::{NATS_EXPECTED_LAST_SEQUENCE, NATS_SEQUENCE};
use async_nats::{HeaderMap, StatusCode};
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::calls::{Call, CallError, Calls, MAX_REPLIES};

/// The node gives up on an answer sooner, and tries again by itself.
const APPEND_TIMEOUT: Duration = Duration::from_secs(10);
const INFO_TIMEOUT: Duration = Duration::from_millis(1500);
/// For making the stream, and for purging it.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);
/// Short, since any replica may be chosen for a read, also a frozen one. It doubles after each
/// read that brings nothing in time, so that a slow link still gets its records through.
const READ_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_DOUBLINGS: u32 = 5;

/// JetStream's `err_code`s.
pub mod code {
    pub const NO_PEERS: u32 = 10005;
    pub const NOT_FOUND: u32 = 10059;
    pub const NOT_CLUSTERED: u32 = 10074;
    pub const STORE_FAILED: u32 = 10077;
    pub const NO_RESOURCES: [u32; 2] = [10023, 10047];
    pub const WRONG_LAST_SEQUENCE: [u32; 2] = [10071, 10164];
}

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("NATS says: {}", .0.description)]
    Api(ApiError),
    #[error("cannot read an answer of NATS: {0}")]
    Unreadable(String),
}

impl StreamError {
    pub fn code(&self) -> u32 {
        if let Self::Api(error) = self { error.err_code } else { 0 }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    err_code: u32,
    description: String,
}

#[derive(Debug, Deserialize)]
pub struct Info {
    pub config: Value,
    pub state: State,
    #[serde(default)]
    pub cluster: Placement,
}

#[derive(Debug, Deserialize)]
pub struct State {
    pub first_seq: u64,
    pub last_seq: u64,
    pub bytes: u64,
}

/// Servers go by their `server_name`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Placement {
    leader: Option<String>,
    /// Without the leader.
    replicas: Vec<Replica>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Replica {
    name: String,
    current: bool,
    offline: bool,
    /// Nanoseconds since it was last heard from.
    active: u64,
}

impl Placement {
    /// A server that was cut off answers too, with an old state: as the leader until it notices,
    /// and then as one of a group that has none.
    fn speaks_for_majority(&self) -> bool {
        self.leader.as_ref().is_some_and(|name| !name.is_empty())
            && self.active_servers().count() * 2 > self.servers().count()
    }

    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.leader.as_deref().into_iter().chain(self.replicas.iter().map(|it| &*it.name))
    }

    /// Those that take part in commits now. Under load, one that does is often not `current`.
    pub fn active_servers(&self) -> impl Iterator<Item = &str> {
        const HEARD_WITHIN: u64 = Duration::from_secs(3).as_nanos() as u64;
        let is_active = |it: &&Replica| {
            !it.offline && it.active < HEARD_WITHIN && (it.current || it.active > 0)
        };
        let followers = self.replicas.iter().filter(is_active).map(|it| &*it.name);
        self.leader.as_deref().into_iter().chain(followers)
    }
}

/// A subject of the cluster `name`. Only that of `log` is stored.
pub fn subject(name: &str, purpose: &str) -> String {
    format!("divvy.{name}.{purpose}")
}

pub struct Stream {
    name: String,
    calls: Arc<Calls>,
    silent_reads: AtomicU32,
}

impl Stream {
    pub fn new(name: &str, calls: Arc<Calls>) -> Self {
        Self { name: name.into(), calls, silent_reads: 0.into() }
    }

    /// Sends the record. What it returns resolves to the record's sequence.
    pub async fn append(
        &self,
        after: u64,
        record: Bytes,
    ) -> impl Future<Output = Result<u64, StreamError>> + use<> {
        #[derive(Deserialize)]
        struct Stored {
            seq: u64,
        }
        // Never `Nats-Expected-Last-Msg-Id`: a mismatch of that can leave a stream unwritable.
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, after.to_string());
        let call = self.calls.start(subject(&self.name, "log"), headers, record).await;
        async move { decode(call?, APPEND_TIMEOUT).await.map(|Stored { seq }| seq) }
    }

    /// Some records from `from` on, with their sequences. A replica steps over what it lacks.
    pub async fn read(
        &self,
        from: u64,
        max_bytes: usize,
    ) -> Result<Vec<(u64, Bytes)>, StreamError> {
        let request =
            json!({ "seq": from.max(1), "batch": MAX_REPLIES - 1, "max_bytes": max_bytes });
        let mut call = self.start("DIRECT.GET", &request).await?;
        let doublings = self.silent_reads.load(Relaxed);
        let mut records = Vec::new();
        loop {
            let reply = match call.reply(READ_TIMEOUT * (1 << doublings)).await {
                Ok(reply) => reply,
                Err(_) if !records.is_empty() => return Ok(records),
                Err(error) => {
                    let more = u32::from(error == CallError::Silent);
                    self.silent_reads.store((doublings + more).min(MAX_DOUBLINGS), Relaxed);
                    return Err(error.into());
                }
            };
            let sequence = reply.headers.as_ref().and_then(|it| it.get(NATS_SEQUENCE));
            match (reply.status, sequence.and_then(|it| it.as_str().parse().ok())) {
                (None, Some(sequence)) => records.push((sequence, reply.payload)),
                // 204 ends a batch.
                (Some(status), _) if status == StatusCode::NOT_FOUND || status.is_success() => {
                    self.silent_reads.store(0, Relaxed);
                    return Ok(records);
                }
                _ => return Err(StreamError::Unreadable(reply.description.unwrap_or_default())),
            }
        }
    }

    /// Removes the records before this sequence.
    pub async fn purge(&self, before: u64) -> Result<(), StreamError> {
        // To JetStream, no sequence means all of them.
        if before > 1 {
            let call = self.start("STREAM.PURGE", &json!({ "seq": before })).await?;
            decode::<Value>(call, CHANGE_TIMEOUT).await?;
        }
        Ok(())
    }

    pub async fn info(&self) -> Result<Info, StreamError> {
        let info: Info = decode(self.start("STREAM.INFO", &json!({})).await?, INFO_TIMEOUT).await?;
        let is_current = info.cluster.speaks_for_majority() || info.config["num_replicas"] == 1;
        if is_current { Ok(info) } else { Err(CallError::NoResponders.into()) }
    }

    /// Succeeds also if another node has just made the same.
    pub async fn create(&self, config: &Value) -> Result<(), StreamError> {
        decode::<Value>(self.start("STREAM.CREATE", config).await?, CHANGE_TIMEOUT).await.map(drop)
    }

    async fn start(&self, operation: &str, request: &Value) -> Result<Call, CallError> {
        let subject = format!("$JS.API.{operation}.{}", self.name);
        self.calls.start(subject, HeaderMap::new(), request.to_string().into()).await
    }
}

async fn decode<T: DeserializeOwned>(mut call: Call, patience: Duration) -> Result<T, StreamError> {
    #[derive(Deserialize)]
    struct Verdict {
        error: Option<ApiError>,
    }
    let json = call.reply(patience).await?.payload;
    let unreadable = |error: serde_json::Error| StreamError::Unreadable(error.to_string());
    match serde_json::from_slice(&json).map_err(unreadable)? {
        Verdict { error: Some(error) } => Err(StreamError::Api(error)),
        Verdict { error: None } => serde_json::from_slice(&json).map_err(unreadable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leader_that_hears_a_majority_is_believed() {
        let believed = |leader: Option<&str>, silent_seconds: [u64; 2]| {
            let replica = |seconds| json!({ "name": "r", "active": seconds * 1_000_000_000 });
            let placement = json!({ "leader": leader, "replicas": silent_seconds.map(replica) });
            serde_json::from_value::<Placement>(placement).unwrap().speaks_for_majority()
        };
        assert!(believed(Some("a"), [1, 60]));
        assert!(!believed(Some("a"), [4, 4]));
        assert!(!believed(None, [1, 1]));
    }
}
