//! What the broker tells of itself under `$SYS/events/`. docs/events.md describes each event.

mod cause;
mod dead_letters;

use std::net::SocketAddr;

pub use cause::Cause;
pub use dead_letters::DeadLetterEvents;
use serde::Serialize;

use crate::clock::{Clock, Time};
use crate::message::{Envelope, Publication, PublisherId};
use crate::protocol::QoS;

pub const CONNECTED: &str = "$SYS/events/client/connected";
pub const DISCONNECTED: &str = "$SYS/events/client/disconnected";
pub const STARTED: &str = "$SYS/events/broker/started";
pub const MISSED: &str = "$SYS/events/broker/missed";
pub const DEAD_LETTER: &str = "$SYS/events/group/dead_letter";

pub fn is_event(topic: &[u8]) -> bool {
    topic.starts_with(b"$SYS/events/")
}

/// Whether the topic tells of a client's coming or going.
#[inline]
pub fn is_presence(topic: &[u8]) -> bool {
    topic.starts_with(b"$SYS/events/client/")
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Connected {
        #[serde(flatten)]
        client: Client<'a>,
        session_present: bool,
    },
    Disconnected {
        #[serde(flatten)]
        client: Client<'a>,
        cause: Cause,
        detail: Option<&'a str>,
    },
    /// Every connection with a lower number has ended.
    Started { connection: u64 },
    /// Only for the subscriber that had no room for so many events.
    Missed { count: u64 },
    DeadLetter {
        group: &'a str,
        id: Option<String>,
        topic: &'a str,
        cause: &'a str,
        reason: Option<&'a str>,
        member: Option<&'a str>,
    },
}

#[derive(Serialize)]
pub struct Client<'a> {
    pub client_id: &'a str,
    pub user: Option<&'a str>,
    pub address: SocketAddr,
    pub connection: u64,
}

impl Event<'_> {
    /// Its publisher is whatever it is about, so that a `hash` group keeps that one's events in order.
    pub fn to_publication(&self, clock: &Clock, now: Time) -> Publication<'static> {
        #[derive(Serialize)]
        struct Timed<'a> {
            #[serde(flatten)]
            event: &'a Event<'a>,
            time: u64,
        }
        let (topic, subject) = match self {
            Self::Connected { client, .. } => (CONNECTED, client.client_id),
            Self::Disconnected { client, .. } => (DISCONNECTED, client.client_id),
            Self::Started { .. } => (STARTED, ""),
            Self::Missed { .. } => (MISSED, ""),
            Self::DeadLetter { group, .. } => (DEAD_LETTER, *group),
        };
        let timed = Timed { event: self, time: clock.offset().to_wall(now).0 / 1000 };
        let payload = serde_json::to_vec(&timed).expect("it has only text and numbers");
        let envelope = Envelope::new(QoS::AtLeastOnce, false, None, PublisherId::of(subject), now);
        Publication::new(envelope, topic.as_bytes(), &[], &payload)
    }
}
