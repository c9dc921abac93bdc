//! A data folder with every kind of record, in memory, and what any folder has to stand up to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use divvy_mqtt::clock::Time;
use divvy_mqtt::config::Config;
use divvy_mqtt::session::Broker;
use divvy_mqtt::store::{Disk, Options, QueueId, Recovered, SimulatedDisk, Store};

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
pub fn open(disk: &SimulatedDisk) -> (std::sync::Arc<Store>, Recovered) {
    let options = Options { max_size: None, segment_size: 1 << 10 };
    Store::open(disk.clone(), options).expect("no contents may keep the store from opening")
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
        assert!(group.peek(0, 4).is_ok() && group.dead_letters(0, 4).is_ok());
        group.set_paused(false, world.now());
        group.replay_dead_letters(world.now());
    }
    for client_id in BTreeSet::from_iter(world.broker.client_ids()) {
        let mut link = Link::open(&world, Version::V5);
        link.send(&Connect::persistent(&client_id).encode());
        for message in link.arrived().iter().filter(|message| message.qos == 1) {
            link.send_step(Step::PubAck, message.id, 0);
        }
        link.crash();
    }
    world.subscriber(&Connect::new(""), "#", 0).arrived();

    let mut worker = world.subscriber(&Connect::persistent(""), "$queue/$new", 1);
    world.connect(&Connect::new("")).publish(numbered("$new", 0..2));
    assert_eq!(numbers(&worker.drain()), [0, 1]);
    world.advance(seconds(2));
    world.store().maintain().unwrap();
    assert!(starts(disk), "the broker has written what it cannot read");
}
