//! Copies of a store that goes on working.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use super::*;

fn copy(snapshot: &[SnapshotFile]) -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    for file in snapshot {
        let copy = disk.open(file.name()).unwrap();
        for offset in (0..file.length()).step_by(1000) {
            copy.write_at(&file.read(offset, 1000).unwrap(), offset).unwrap();
        }
    }
    disk
}

/// The live seqs, each checked to be readable.
fn restore(disk: &SimulatedDisk) -> Vec<u64> {
    let (store, recovered) = open(disk, 4096);
    let live = &recovered.queues[&QUEUE].live;
    let found = readable(&store, QUEUE, live);
    assert!(found.iter().copied().eq((0..5000).filter(|&seq| live.contains(seq))));
    assert_eq!(files_ending(disk, "damaged.log"), [""; 0]);
    found
}

#[test]
fn a_snapshot_outlasts_the_compaction_and_deletion_of_all_its_segments() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    fill(&store, QUEUE, 1..306);
    let (snapshot, before) = (store.snapshot().unwrap(), files_ending(&disk, ".log"));

    fill(&store, QUEUE, 306..600);
    release(&store, QUEUE, (1..600).filter(|seq| seq % 50 != 0));
    commit_and_maintain(&store);
    assert!(files_ending(&disk, ".log").iter().all(|file| !before.contains(file)));
    assert_eq!(restore(&copy(&snapshot)), Vec::from_iter(1..306));
}

#[test]
fn a_snapshot_taken_amid_commits_rolls_and_sweeps_is_the_store_at_one_commit() {
    const LAST: u64 = 2000;
    // Each commit adds a seq, and releases the twentieth before it unless that is to stay.
    let stays = |seq: u64| seq.is_multiple_of(25);
    let (store, _) = open(&SimulatedDisk::new(0), 4096);
    let committed = AtomicU64::new(0);
    let mut snapshots = Vec::new();
    thread::scope(|scope| {
        let committing = scope.spawn(|| {
            for seq in 1..=LAST {
                append(&store, QUEUE, &body(seq));
                release(&store, QUEUE, seq.checked_sub(20).filter(|&old| !stays(old)));
                store.commit().unwrap();
                committed.store(seq, SeqCst);
            }
        });
        while !committing.is_finished() {
            thread::scope(|scope| {
                scope.spawn(|| store.maintain().unwrap());
                snapshots.push((committed.load(SeqCst), store.snapshot().unwrap()));
            });
            snapshots.dedup_by_key(|(synced, _)| *synced / 10);
        }
    });
    for (synced, snapshot) in snapshots {
        let live = restore(&copy(&snapshot));
        let last = live.last().copied().unwrap_or(0);
        assert!(last >= synced);
        assert_eq!(live, Vec::from_iter((1..=last).filter(|&seq| stays(seq) || seq + 20 > last)));
    }
}

#[test]
fn a_copy_that_was_cut_short_is_known_to_be_damaged() {
    let (store, _) = open(&SimulatedDisk::new(0), 1 << 20);
    fill(&store, QUEUE, 1..30);
    let disk = copy(&store.snapshot().unwrap());
    let segment = disk.open(&files_ending(&disk, ".log")[0]).unwrap();
    segment.truncate(segment.length().unwrap() - 1).unwrap();
    open(&disk, 1 << 20);
    assert_eq!(files_ending(&disk, "damaged.log").len(), 1);
}
