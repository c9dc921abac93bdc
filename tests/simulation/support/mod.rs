//! A broker that a test steps by hand, and clients joined to it in memory.

mod link;
#[allow(dead_code, reason = "the socket tests use the rest")]
#[path = "../../broker/support/packet.rs"]
mod packet;
#[path = "../../broker/support/property.rs"]
mod property;
#[path = "../../broker/support/wire.rs"]
mod wire;
mod world;

use std::time::Duration;

pub use link::Link;
pub use packet::{Connect, Message, Packet, Step, VERSIONS, Version};
pub use property::Property::{self, *};
pub(crate) use property::find;
pub use wire::{Field, frame};
pub use world::World;

/// The group of most tests.
pub const JOBS: &str = "$share/workers/jobs/#";

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Messages to `topic` whose payloads are the `numbers`.
pub fn numbered(topic: &str, numbers: impl IntoIterator<Item = usize>) -> Vec<Message> {
    numbers.into_iter().map(|number| Message::new(topic, number.to_string())).collect()
}

pub fn number(payload: &[u8]) -> usize {
    str::from_utf8(payload).unwrap().trim().parse().unwrap()
}

pub fn numbers(messages: &[Message]) -> Vec<usize> {
    messages.iter().map(|message| number(&message.payload)).collect()
}

pub fn user_property(name: &str, value: impl ToString) -> Property {
    UserProperty((name.into(), value.to_string()))
}

pub fn value_of<'a>(message: &'a Message, wanted: &str) -> Option<&'a str> {
    message.properties.iter().find_map(|property| match property {
        UserProperty((name, value)) if name == wanted => Some(value.as_str()),
        _ => None,
    })
}

/// The `divvy-attempt` of a redelivery.
pub fn attempt(message: &Message) -> Option<u16> {
    value_of(message, "divvy-attempt").map(|value| value.parse().unwrap())
}

/// The message that gives an explicit answer for `job`.
#[track_caller]
pub fn answer(job: &Message, verb: &str, payload: &str) -> Message {
    let token = value_of(job, "divvy-job").expect("the job has no token");
    Message::new(&format!("$job/{token}/{verb}"), payload)
}
