//! Bytes that change after they were synced.

use super::*;
use crate::store::frame::HEADER_BYTES;

const SEGMENT_SIZE: u64 = 4096;

/// Entries 1 to 100, of which 1 to 5 are released, in two sealed segments and the active one.
fn filled_disk() -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, SEGMENT_SIZE);
    fill(&store, QUEUE, 1..11);
    release(&store, QUEUE, 1..6);
    fill(&store, QUEUE, 11..101);
    store.finish().unwrap();
    assert_eq!(store.stats().segments, 3);
    disk
}

fn segment(disk: &SimulatedDisk, position: usize) -> (Box<dyn DiskFile>, Vec<u8>) {
    let file = disk.open(&files_ending(disk, ".log")[position]).unwrap();
    let mut bytes = vec![0; file.length().unwrap() as usize];
    file.read_at(&mut bytes, 0).unwrap();
    (file, bytes)
}

fn flip(disk: &SimulatedDisk, position: usize, choose: impl FnOnce(&[u8]) -> usize) {
    let (file, bytes) = segment(disk, position);
    let offset = choose(&bytes);
    file.write_at(&[!bytes[offset]], offset as u64).unwrap();
}

fn offset_of(seq: u64) -> impl FnOnce(&[u8]) -> usize {
    move |bytes| memchr::memmem::find(bytes, &body(seq)).unwrap()
}

/// Where the segment's frames start.
fn frames(bytes: &[u8]) -> Vec<usize> {
    memchr::memmem::find_iter(bytes, &bytes[..8]).collect()
}

fn served(disk: &SimulatedDisk) -> Vec<u64> {
    let (store, recovered) = open(disk, SEGMENT_SIZE);
    readable(&store, QUEUE, &recovered.queues[&QUEUE].live)
}

fn damaged_files(disk: &SimulatedDisk) -> usize {
    files_ending(disk, ".damaged.log").len() + files_ending(disk, ".damaged").len()
}

#[test]
fn a_zero_filled_tail_is_cut_off() {
    let disk = filled_disk();
    let (file, bytes) = segment(&disk, 2);
    file.write_at(&[0; 5000], bytes.len() as u64).unwrap();
    assert_eq!(served(&disk), Vec::from_iter(6..101));
    assert_eq!((segment(&disk, 2).1, damaged_files(&disk)), (bytes, 0));
}

#[test]
fn a_damaged_body_costs_one_entry_and_its_file_outlives_the_queue() {
    let disk = filled_disk();
    flip(&disk, 0, offset_of(20));
    let damaged = segment(&disk, 0).1;
    assert_eq!(served(&disk), Vec::from_iter((6..20).chain(21..101)));

    let (store, _) = open(&disk, SEGMENT_SIZE);
    release(&store, QUEUE, 6..101);
    commit_and_maintain(&store);
    let kept = disk.open(&files_ending(&disk, ".damaged")[0]).unwrap();
    assert_eq!((kept.length().unwrap(), store.stats().segments), (damaged.len() as u64, 1));
}

#[test]
fn damage_to_the_last_commit_before_a_clean_stop_is_not_taken_for_a_tear() {
    let disk = filled_disk();
    flip(&disk, 2, offset_of(100));
    assert_eq!(served(&disk), Vec::from_iter(6..100));
    assert_eq!(damaged_files(&disk), 1);
}

#[test]
fn a_damaged_frame_header_costs_only_its_commit() {
    let disk = filled_disk();
    flip(&disk, 2, |bytes| frames(bytes)[2] + 20);
    assert_eq!(served(&disk), Vec::from_iter((6..81).chain(91..101)));
    assert_eq!(served(&disk), Vec::from_iter((6..81).chain(91..101)));
    assert_eq!(damaged_files(&disk), 1);
}

#[test]
fn a_damaged_index_is_rebuilt_and_its_file_is_set_aside() {
    let in_trailer = |bytes: &[u8]| bytes.len() - 1;
    let in_block = |bytes: &[u8]| frames(bytes).pop().unwrap() + HEADER_BYTES + 10;
    for choose in [in_trailer, in_block] {
        let disk = filled_disk();
        flip(&disk, 1, choose);
        assert_eq!(served(&disk), Vec::from_iter(6..101));
        commit_and_maintain(&open(&disk, SEGMENT_SIZE).0);
        assert_eq!(files_ending(&disk, ".damaged").len(), 1);
        assert_eq!(served(&disk), Vec::from_iter(6..101));
    }
}

#[test]
fn one_damaged_checkpoint_costs_nothing_and_two_bring_back_released_entries() {
    for (copies, first_served) in [(1, 6), (2, 1)] {
        let disk = filled_disk();
        for copy in 0..copies {
            flip(&disk, 2, |bytes| frames(bytes)[copy] + HEADER_BYTES + 3);
        }
        assert_eq!(served(&disk), Vec::from_iter(first_served..101));
        assert_eq!(damaged_files(&disk), 1);
    }
}

#[test]
fn a_deleted_segment_costs_only_its_entries() {
    let disk = filled_disk();
    disk.remove(&files_ending(&disk, ".log")[1]).unwrap();
    assert_eq!(served(&disk), Vec::from_iter((6..41).chain(81..101)));
}

#[test]
fn no_flipped_byte_loses_an_entry_unnoticed_or_serves_a_wrong_one() {
    let mut random = fastrand::Rng::with_seed(0);
    for round in 0..300 {
        let disk = filled_disk();
        flip(&disk, round % 3, |bytes| random.usize(..bytes.len()));
        let count = served(&disk).len();
        assert!(count >= 85, "round {round}");
        assert!(count == 95 || damaged_files(&disk) == 1, "round {round}");
    }
}

#[test]
fn a_last_segment_cut_short_or_zeroed_after_a_clean_stop_is_damaged() {
    let whole = segment(&filled_disk(), 2).1;
    for (cut, is_zeroed) in (0..whole.len())
        .step_by(97)
        .chain(frames(&whole))
        .flat_map(|cut| [(cut, false), (cut, true)])
    {
        let disk = filled_disk();
        let (file, bytes) = segment(&disk, 2);
        file.truncate(cut as u64).unwrap();
        if is_zeroed {
            file.truncate(bytes.len() as u64).unwrap();
        }
        assert!(served(&disk).contains(&80), "cut at {cut}");
        assert_eq!(damaged_files(&disk), 1, "cut at {cut}");
    }
}

#[test]
fn a_tear_after_the_restart_from_a_clean_stop_is_no_damage() {
    let disk = filled_disk();
    fill(&open(&disk, 2 * SEGMENT_SIZE).0, QUEUE, 101..102);
    flip(&disk, 2, offset_of(101));
    assert_eq!((served(&disk), damaged_files(&disk)), (Vec::from_iter(6..101), 0));
}

#[test]
fn a_power_cut_anywhere_in_a_stop_and_a_restart_is_no_damage() {
    for operations in 0.. {
        let disk = filled_disk();
        disk.fail_after(operations);
        let finished = Store::open(disk.clone(), options(SEGMENT_SIZE)).is_ok_and(|(store, _)| {
            store.journal().set_mark(QUEUE, 0, 0);
            store.finish().is_ok()
        });
        disk.power_cut();
        assert_eq!((served(&disk), damaged_files(&disk)), (Vec::from_iter(6..101), 0));
        if finished {
            break;
        }
    }
}

fn break_sector(disk: &SimulatedDisk, position: usize, choose: impl FnOnce(&[u8]) -> usize) {
    let offset = choose(&segment(disk, position).1);
    disk.break_sector(&files_ending(disk, ".log")[position], offset as u64).unwrap();
}

/// Like `filled_disk`, with entries up to 7000 in segments of many sectors.
fn large_filled_disk() -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 256 << 10);
    fill(&store, QUEUE, 1..11);
    release(&store, QUEUE, 1..6);
    fill(&store, QUEUE, 11..7001);
    store.finish().unwrap();
    assert_eq!(store.stats().segments, 4);
    disk
}

#[test]
fn an_unreadable_sector_costs_only_the_bodies_in_it() {
    let disk = large_filled_disk();
    let (store, _) = open(&disk, 256 << 10);
    break_sector(&disk, 0, offset_of(1000));
    let found = readable(&store, QUEUE, &(6..7001).into());
    assert!(!found.contains(&1000) && found.len() > 6950, "{}", found.len());
    assert_eq!(damaged_files(&disk), 1);

    commit_and_maintain(&store);
    assert_eq!(files_ending(&disk, ".damaged").len(), 1, "the rest is copied out");
    assert_eq!(served(&disk), found);
}

#[test]
fn an_unreadable_sector_in_an_index_or_a_checkpoint_costs_nothing() {
    type Choice = fn(&[u8]) -> usize;
    let in_index_block: Choice = |bytes| frames(bytes).pop().unwrap() + 4096;
    let in_index_trailer: Choice = |bytes| bytes.len() - 1;
    for (position, choose) in [(1, in_index_block), (1, in_index_trailer), (3, |_| 0)] {
        let disk = large_filled_disk();
        break_sector(&disk, position, choose);
        assert_eq!(served(&disk), Vec::from_iter(6..7001));
        assert_eq!(damaged_files(&disk), 1);
    }
}

#[test]
fn a_segment_that_is_cut_short_while_it_is_open_costs_only_its_entries() {
    let disk = filled_disk();
    let (store, _) = open(&disk, SEGMENT_SIZE);
    segment(&disk, 1).0.truncate(0).unwrap();
    assert_eq!(readable(&store, QUEUE, &(6..101).into()), Vec::from_iter((6..41).chain(81..101)));
    assert_eq!(damaged_files(&disk), 1);
}

#[test]
fn a_disk_that_is_away_for_a_while_has_no_damage() {
    let disk = filled_disk();
    let (store, _) = open(&disk, SEGMENT_SIZE);
    disk.fail_after(0);
    let error = store.read(QUEUE, 6..101, usize::MAX, |_, _, _| {}).unwrap_err();
    assert!(error.to_string().contains("cannot read 0000000001-"), "{error}");
    disk.heal();
    assert_eq!(readable(&store, QUEUE, &(6..101).into()), Vec::from_iter(6..101));
}
