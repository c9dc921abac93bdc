//! A broker to test and a client to test it with. The client shares no code with divvy, so that a
//! misreading of the standard cannot cancel itself out.

mod broker;
mod certificates;
mod client;
#[cfg(target_os = "linux")]
mod daemon;
mod packet;
mod property;
pub mod reason;
mod rules;
mod standards;
mod web;
mod websocket;
mod wire;

use std::time::{Duration, Instant};

pub use broker::{Broker, FREE_PORTS, listener};
pub use certificates::{Authority, Credentials};
pub use client::{Client, Stream, dial, work_through};
#[cfg(target_os = "linux")]
pub use daemon::{Daemon, allow_open_files};
pub use packet::Version::{self, *};
pub use packet::{Connect, Message, Packet, Step, VERSIONS, option};
pub use property::Property::{self, *};
pub(crate) use property::find;
pub use standards::in_both_standards;
pub use web::WebServer;
pub use websocket::{WebSocket, opcode};
pub use wire::{Field, frame, read_frame};

/// How long to wait for something that must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Repeats `attempt` until it gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// QoS 1 messages whose payloads count up from zero.
pub fn numbered(topic: &str, count: usize) -> Vec<Message> {
    (0..count).map(|number| Message::new(topic, number.to_string())).collect()
}

/// The payloads of messages made by [`numbered`].
pub fn numbers(messages: &[Message]) -> Vec<usize> {
    messages.iter().map(|message| message.text().parse().unwrap()).collect()
}

pub fn up_to(count: usize) -> Vec<usize> {
    (0..count).collect()
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub fn topics(messages: &[Message]) -> Vec<&str> {
    messages.iter().map(|message| message.topic.as_str()).collect()
}
