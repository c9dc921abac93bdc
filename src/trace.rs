//! Copies of the packets of one client or topic, for an operator who is watching.
//!
//! A connection only copies the start of each packet to a bounded queue, and its reader decodes them.
//! What finds no room is counted and dropped, so no reader can hold up a client.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;

use crate::clock::Time;
use crate::events::Cause;
use crate::protocol::describe::{self, Description, Naming};
use crate::protocol::{Connect, Frame, Version};
use crate::topic::Trie;

pub const MAX_TRACES: usize = 8;
/// How much of a packet is looked at.
pub const MAX_PACKET_BYTES: usize = 4 << 10;
/// For each trace, between two takings.
const MAX_RECORDS: usize = 2048;
const MAX_NAME_BYTES: usize = 256;

/// As much of a name as is kept for operators.
pub fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// What to trace. With a filter it is only publishes and their denials.
#[derive(Default)]
pub struct Selector {
    pub client_id: Option<String>,
    pub filter: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the client.
    In,
    Out,
}

/// A packet, or something else that happened to a client.
#[derive(Debug)]
pub struct Line {
    pub time: Time,
    pub client_id: String,
    /// A packet's direction and size.
    pub packet: Option<(Direction, usize)>,
    pub description: Description,
}

/// A line that its reader has yet to finish.
struct Record {
    line: Line,
    undecoded: Option<Undecoded>,
}

struct Undecoded {
    start: Box<[u8]>,
    version: Version,
    aliased_topic: Option<Box<[u8]>>,
}

/// One trace's queue. Nothing is locked under its lock.
struct Sink {
    client_id: Option<String>,
    /// It holds one filter.
    filter: Option<Trie<()>>,
    /// With the number that were dropped after them.
    records: Mutex<(Vec<Record>, u64)>,
}

/// The traces that are running.
#[derive(Default)]
pub struct Traces {
    are_on: AtomicBool,
    sinks: ArcSwap<Vec<Arc<Sink>>>,
    /// Keeps the two above in step.
    changing: Mutex<()>,
}

impl Traces {
    #[inline]
    pub fn are_on(&self) -> bool {
        self.are_on.load(Relaxed)
    }

    /// `None` at [`MAX_TRACES`].
    pub fn start(self: &Arc<Self>, selector: Selector) -> Option<Trace> {
        let Selector { client_id, filter } = selector;
        let filter = filter.map(|filter| {
            let mut trie = Trie::default();
            trie.update(&filter, |value| *value = Some(Box::new(())));
            trie
        });
        let sink = Arc::new(Sink { client_id, filter, records: Mutex::default() });
        let add = |all: &mut Vec<_>| (all.len() < MAX_TRACES).then(|| all.push(sink.clone()));
        self.change(add).map(|()| Trace { traces: Arc::downgrade(self), sink })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<Arc<Sink>>) -> R) -> R {
        let _alone = self.changing.lock();
        let mut sinks = self.sinks.load().to_vec();
        let result = change(&mut sinks);
        self.are_on.store(!sinks.is_empty(), Relaxed);
        self.sinks.store(sinks.into());
        result
    }

    /// `None` if no trace wants anything of this client.
    #[inline]
    pub fn tap<'a>(&self, client_id: &'a str, now: Time) -> Option<Tap<'a>> {
        let tap = self.are_on().then(|| Tap { sinks: self.sinks.load(), client_id, now })?;
        let is_wanted = tap.sinks().next().is_some();
        is_wanted.then_some(tap)
    }
}

/// Takes what happens to one client at one moment.
pub struct Tap<'a> {
    sinks: Guard<Arc<Vec<Arc<Sink>>>>,
    client_id: &'a str,
    now: Time,
}

impl Tap<'_> {
    /// Takes a packet, or the start of one. `alias` gives the topic that an alias stands for.
    pub fn packet(
        &self,
        direction: Direction,
        packet: &[u8],
        version: Version,
        alias: &dyn Fn(u16) -> Option<Box<[u8]>>,
    ) {
        let (topic, aliased_topic) = match describe::naming(packet, version) {
            Some(Naming::Topic(topic)) => (Some(topic), None),
            Some(Naming::Alias(number)) => (None, alias(number)),
            None => (None, None),
        };
        self.offer(topic.or(aliased_topic.as_deref()), || {
            let size = Frame::claimed_size(packet).ok().flatten().unwrap_or(packet.len());
            let start = packet[..packet.len().min(MAX_PACKET_BYTES)].into();
            let aliased_topic =
                aliased_topic.as_ref().map(|it| it[..it.len().min(MAX_PACKET_BYTES)].into());
            let line = self.line(Some((direction, size)), Description::default());
            Record { line, undecoded: Some(Undecoded { start, version, aliased_topic }) }
        });
    }

    pub fn connect(&self, connect: &Connect<'_>, size: usize, address: SocketAddr) {
        self.offer_described(None, Some((Direction::In, size)), || {
            let mut description = Description::of_connect(connect);
            description.set("address", address.to_string());
            description
        });
    }

    pub fn denial(&self, topic: &[u8]) {
        self.offer_described(Some(topic), None, || {
            let mut description = Description::new("denied");
            description.set_text("topic", topic);
            description
        });
    }

    pub fn farewell(&self, kind: &'static str, cause: Cause, detail: Option<&str>) {
        self.offer_described(None, None, || {
            let mut description = Description::new(kind);
            description.set("cause", cause.name());
            detail.inspect(|&detail| description.set("detail", detail));
            description
        });
    }

    fn offer_described(
        &self,
        topic: Option<&[u8]>,
        packet: Option<(Direction, usize)>,
        describe: impl Fn() -> Description,
    ) {
        self.offer(topic, || Record { line: self.line(packet, describe()), undecoded: None });
    }

    fn offer(&self, topic: Option<&[u8]>, make: impl Fn() -> Record) {
        let matches = |filter: &Trie<()>| {
            let mut is_found = false;
            topic.map(|topic| filter.find(topic, |()| is_found = true));
            is_found
        };
        for sink in self.sinks().filter(|sink| sink.filter.as_ref().is_none_or(matches)) {
            let (records, dropped) = &mut *sink.records.lock();
            match records.len() < MAX_RECORDS {
                true => records.push(make()),
                false => *dropped += 1,
            }
        }
    }

    fn line(&self, packet: Option<(Direction, usize)>, description: Description) -> Line {
        Line { time: self.now, client_id: clip(self.client_id).into(), packet, description }
    }

    fn sinks(&self) -> impl Iterator<Item = &Arc<Sink>> {
        let is_wanted = |id: &String| id == self.client_id;
        self.sinks.iter().filter(move |it| it.client_id.as_ref().is_none_or(is_wanted))
    }
}

/// The reader's end. Dropping it ends the trace.
pub struct Trace {
    traces: Weak<Traces>,
    sink: Arc<Sink>,
}

impl Trace {
    /// What has happened since the last call, and how many lines were dropped after that. `None`
    /// once the broker is gone.
    pub fn take(&self) -> Option<(Vec<Line>, u64)> {
        let (records, dropped) = std::mem::take(&mut *self.sink.records.lock());
        let lines = records.into_iter().map(Record::finish).collect();
        (self.traces.strong_count() > 0).then_some((lines, dropped))
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if let Some(traces) = self.traces.upgrade() {
            traces.change(|sinks| sinks.retain(|sink| !Arc::ptr_eq(sink, &self.sink)));
        }
    }
}

impl Record {
    fn finish(self) -> Line {
        let Some(Undecoded { start, version, aliased_topic }) = self.undecoded else {
            return self.line;
        };
        let mut description = Description::of_packet(&start, version);
        aliased_topic.inspect(|topic| description.set_text("topic", topic));
        Line { description, ..self.line }
    }
}
