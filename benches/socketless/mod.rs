//! Clients that are handed their bytes directly.

use std::path::Path;
use std::sync::Arc;
use std::task::Waker;

use bytes::Buf;
use divvy_mqtt::broker::Broker;
use divvy_mqtt::clock::Time;
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::connection::{Client, Origin};
use divvy_mqtt::protocol::put_binary;
use divvy_mqtt::store::{Disk, Options, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Every job has a topic of this length, and so this size.
const TOPIC_SIZE: usize = 10;
pub const JOB_SIZE: usize = 4 + TOPIC_SIZE + 2 + 64;

pub fn broker(group_defaults: &str, disk: impl Disk) -> Arc<Broker> {
    let text = format!("data_dir = '.'\n[group_defaults]\nprefetch = 16384\n{group_defaults}");
    let config = Config::parse(&text, Path::new(""), &Overrides::default()).unwrap();
    let (store, recovered) = Store::open(disk, Options::default()).unwrap();
    Broker::open(config, store, recovered, Time::ZERO).unwrap()
}

pub fn packet(first_byte: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&[first_byte, body.len() as u8], &body[..]].concat()
}

pub fn string(text: &str) -> Vec<u8> {
    let mut field = Vec::new();
    put_binary(&mut field, text.as_bytes());
    field
}

/// Returns the number of bytes that the client was sent.
pub fn take_output(client: &mut Client) -> usize {
    client.poll(Waker::noop(), true, client.broker().now()).map_or(0, |output| output.remaining())
}

pub fn connect(broker: &Arc<Broker>, then: &[u8]) -> Client {
    let origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
    let mut client = Client::new(broker.clone(), origin, broker.now());
    client.receive(&packet(0x10, &[&string("MQTT"), &[4, 2, 0, 0], &string("")]), broker.now());
    client.receive(then, broker.now());
    take_output(&mut client);
    client
}

pub fn job(topic: &str) -> Vec<u8> {
    assert_eq!(topic.len(), TOPIC_SIZE);
    packet(0x32, &[&string(topic), &[0, 1], &[b'x'; 64]])
}

pub fn subscribe(filter: &str) -> Vec<u8> {
    packet(0x82, &[&[0, 1], &string(filter), &[1]])
}

/// Returns how many jobs the member had been sent.
pub fn acknowledge(client: &mut Client) -> usize {
    /// After the fixed header and the topic.
    const PACKET_ID_AT: usize = 4 + TOPIC_SIZE;
    let Some(mut output) = client.poll(Waker::noop(), true, client.broker().now()) else {
        return 0;
    };
    let mut acks = Vec::new();
    while output.has_remaining() {
        acks.extend([0x40, 2]);
        acks.extend(&output.chunk()[PACKET_ID_AT..][..2]);
        output.advance(JOB_SIZE);
    }
    client.receive(&acks, client.broker().now());
    acks.len() / 4
}
