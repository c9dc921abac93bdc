//! A data folder with every kind of record, in memory, and what any folder has to stand up to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use arbitrary::Arbitrary;
use bytes::Buf;
use divvy_mqtt::broker::Broker;
use divvy_mqtt::clock::Time;
use divvy_mqtt::config::Config;
use divvy_mqtt::connection::{Client, Origin};
use divvy_mqtt::group::Listing;
use divvy_mqtt::protocol::{Frame, Reader};
use divvy_mqtt::store::{Disk, OpenError, Options, QueueId, Recovered, SimulatedDisk, Store};

use crate::support::*;

/// Names and contents, in the order of the log.
pub type Files = Vec<(String, Vec<u8>)>;
/// Notes and bodies, by queue and seq.
pub type Entries = BTreeMap<(QueueId, u64), (Vec<u8>, Vec<u8>)>;

pub static SEGMENTS: LazyLock<Files> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/format-1");
    let names = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name());
    let names = BTreeSet::from_iter(names.map(|name| name.into_string().unwrap()));
    let segments = names.into_iter().filter(|name| name.ends_with(".log"));
    segments.map(|name| (name.clone(), fs::read(folder.join(name)).unwrap())).collect()
});

pub fn disk_with(files: &Files) -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    for (name, bytes) in files {
        disk.open(name).unwrap().write_at(bytes, 0).unwrap();
    }
    disk
}

/// With small segments, so that maintenance has work to do.
pub fn try_open(disk: &SimulatedDisk) -> Result<(Arc<Store>, Recovered), OpenError> {
    Store::open(disk.clone(), Options { max_size: None, segment_size: 1 << 10 })
}

pub fn open(disk: &SimulatedDisk) -> (Arc<Store>, Recovered) {
    try_open(disk).unwrap()
}

pub fn live_entries(store: &Store, recovered: &Recovered) -> Entries {
    let mut entries = Entries::new();
    for (&id, queue) in &recovered.queues {
        let keep = |seq, note: &[u8], body: &[u8]| {
            entries.insert((id, seq), (note.into(), body.into()));
        };
        store.read_all(id, &queue.live, keep).unwrap();
    }
    entries
}

/// Replaces some bytes with others.
#[derive(Arbitrary, Debug)]
pub struct Splice {
    at: u16,
    removed: u8,
    inserted: Vec<u8>,
}

impl Splice {
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        let start = usize::from(self.at) % (bytes.len() + 1);
        // Most often it keeps the length, so that what follows still makes sense.
        let removed = usize::from(self.removed).checked_sub(128).unwrap_or(self.inserted.len());
        bytes.splice(start..bytes.len().min(start + removed), self.inserted.iter().copied());
    }
}

/// A broker may refuse the folder. One that does not has to serve every session and a new group,
/// and to start again afterwards.
pub fn serve(disk: &SimulatedDisk, copy: &SimulatedDisk) {
    let starts = |disk| {
        let (store, recovered) = open(disk);
        Broker::open(Config::new("unused".into()), store, recovered, Time::ZERO).is_ok()
    };
    if !starts(copy) {
        return;
    }
    let world = World::on(disk.clone(), "");
    for group in world.broker.router.groups.all() {
        world.store().commit().unwrap();
        for listing in [Listing::Backlog, Listing::DeadLetters] {
            assert!(group.peek(listing, 0, 4).is_ok());
        }
        group.set_paused(false, world.now());
        group.replay_dead_letters(world.now());
    }
    for client_id in BTreeSet::from_iter(world.broker.client_ids()) {
        consume(&world, Connect::persistent(&client_id).encode());
    }
    consume(
        &world,
        [Connect::new("").encode(), Version::V5.subscribe(1, &[("#", 2)], &[])].concat(),
    );

    let mut worker = world.subscriber(&Connect::persistent(""), "$queue/$new", 1);
    world.connect(&Connect::new("")).publish(numbered("$new", 0..2));
    assert_eq!(numbers(&worker.drain()), [0, 1]);
    world.advance(seconds(2));
    world.store().maintain().unwrap();
    assert!(starts(disk), "the broker has written what it cannot read");
}

/// Answers all that comes. A stored topic and properties are trusted for their checksum and are not
/// checked again, so this reads no more of a packet than its id.
fn consume(world: &World, mut input: Vec<u8>) {
    let origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
    let mut client = Client::new(world.broker.clone(), origin, world.now());
    for _ in 0..6 {
        client.receive(&std::mem::take(&mut input), world.now());
        world.settle();
        let Some(mut output) = client.poll(Waker::noop(), true, world.now()) else { continue };
        let mut bytes = &output.copy_to_bytes(output.remaining())[..];
        while let Some((packet, rest)) = Frame::split(bytes).unwrap() {
            let mut reader = Reader::new(packet.body);
            let answer = match packet.first_byte & 0xF6 {
                0x32 => reader.binary().ok().and(Some(Step::PubAck)),
                0x34 => reader.binary().ok().and(Some(Step::PubRec)),
                0x62 => Some(Step::PubComp),
                _ => None,
            };
            input.extend(answer.map_or(vec![], |it| frame(it as u8, reader.bytes(2).unwrap())));
            bytes = rest;
        }
        assert!(bytes.is_empty(), "the output ends within a packet");
    }
    client.hang_up(world.now());
}
