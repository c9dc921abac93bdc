//! The store as its callers see it, mostly on a simulated disk and without threads.

mod crashes;
mod damage;
mod folder;
mod forged;
mod queues;
mod snapshots;
mod space;

use std::ops::Range;
use std::sync::Arc;

use super::*;

const QUEUE: QueueId = QueueId(1);
const BODY_BYTES: usize = 100;

fn options(segment_size: u64) -> Options {
    Options { segment_size, ..Options::default() }
}

fn open(disk: &SimulatedDisk, segment_size: u64) -> (Arc<Store>, Recovered) {
    Store::open(disk.clone(), options(segment_size)).unwrap()
}

fn append(store: &Store, queue: QueueId, body: &[u8]) -> u64 {
    let mut copies = [Placement { queue, note: b"note", seq: 0 }];
    store.journal().append(&mut copies, &[body]);
    copies[0].seq
}

/// The body that `fill` gives to `seq`.
fn body(seq: u64) -> Vec<u8> {
    format!("<{seq:098}>").into_bytes()
}

/// Appends `seqs`, which must be the queue's next, and commits after every tenth.
fn fill(store: &Store, queue: QueueId, seqs: Range<u64>) {
    for seq in seqs {
        assert_eq!(append(store, queue, &body(seq)), seq);
        if seq % 10 == 0 {
            store.commit().unwrap();
        }
    }
    store.commit().unwrap();
}

/// Those of `seqs` that can be read, each checked to have the body that `fill` gave it.
fn readable(store: &Store, queue: QueueId, seqs: &RangeSet) -> Vec<u64> {
    let mut found = Vec::new();
    let visit = |seq, note: &[u8], bytes: &[u8]| {
        assert_eq!((note, bytes), (&b"note"[..], &body(seq)[..]));
        found.push(seq);
    };
    store.read_all(queue, seqs, visit).unwrap();
    found
}

fn release(store: &Store, queue: QueueId, seqs: impl IntoIterator<Item = u64>) {
    seqs.into_iter().for_each(|seq| store.journal().release(queue, seq, BODY_BYTES));
}

fn commit_and_maintain(store: &Store) {
    store.commit().unwrap();
    store.maintain().unwrap();
}

fn files_ending(disk: &SimulatedDisk, suffix: &str) -> Vec<String> {
    disk.list().unwrap().into_iter().filter(|file| file.ends_with(suffix)).collect()
}
