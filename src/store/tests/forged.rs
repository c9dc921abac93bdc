//! Frames with the right checksum, and numbers that no broker writes.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::*;
use crate::store::change::{Change, SeqSpan};
use crate::store::entry::{Extent, Key, LogEntry};
use crate::store::frame::{Frame, HEADER_BYTES, Kind};

#[test]
fn an_entry_that_points_past_its_file_is_damage() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    let body = Extent { offset: 1 << 40, length: 5 };
    let entries = [LogEntry { key: Key::MIN, body, note: &[] }].into_iter();
    store.log.segments()[0].visit_bodies(entries, |_, _| panic!("it has no body")).unwrap();
    assert_eq!(files_ending(&disk, ".damaged.log").len(), 1);
}

#[test]
fn an_index_whose_blocks_lie_past_its_file_is_rebuilt() {
    let disk = SimulatedDisk::new(0);
    fill(&open(&disk, 4096).0, QUEUE, 1..51);
    let file = disk.open(&files_ending(&disk, ".log")[0]).unwrap();
    let mut bytes = vec![0; file.length().unwrap() as usize];
    file.read_at(&mut bytes, 0).unwrap();
    let number_at = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize;

    // The index frame keeps its directory, and loses its records.
    let start = number_at(bytes.len() - 8);
    let records = start + HEADER_BYTES..start + HEADER_BYTES + number_at(start + 16);
    bytes.drain(records);
    let (header, directory) = bytes[start..].split_at_mut(HEADER_BYTES);
    header[16..24].fill(0);
    let checksum = xxh3_64_with_seed(directory, xxh3_64_with_seed(&header[..32], start as u64));
    header[32..].copy_from_slice(&checksum.to_le_bytes());
    file.truncate(0).and_then(|()| file.write_at(&bytes, 0)).unwrap();

    assert_eq!(readable(&open(&disk, 4096).0, QUEUE, &(1..51).into()), Vec::from_iter(1..51));
}

#[test]
fn a_log_whose_numbers_would_wrap_around_is_refused() {
    let last_seq = SeqSpan { queue: QUEUE, seqs: u64::MAX..u64::MAX, body_bytes: 0 };
    for change in [Change::IdsUsed(QueueId(u64::MAX)), Change::Live(last_seq)] {
        let (disk, mut frame) = (SimulatedDisk::new(0), Frame::default());
        change.encode(&mut frame.directory.changes);
        open(&disk, 4096).0.log.segments()[0].append(Kind::Commit, &mut frame).unwrap();
        let error = Store::open(disk, options(4096)).err().unwrap();
        assert!(error.to_string().contains("no broker reaches"), "{error}");
    }
}
