//! Giving space back, and running out of it.

use super::*;

/// Appends until the store is full, and returns the next seq.
fn fill_up(store: &Store, mut next: u64) -> u64 {
    while store.pressure() != Pressure::Full {
        fill(store, QUEUE, next..next + 10);
        store.maintain().unwrap();
        next += 10;
    }
    next
}

#[test]
fn entries_that_are_never_released_pin_neither_space_nor_files() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 8192);
    let mut kept = RangeSet::new();
    for start in (1..10_000).step_by(100) {
        fill(&store, QUEUE, start..start + 100);
        kept.insert(start);
        release(&store, QUEUE, start + 1..start + 100);
        commit_and_maintain(&store);
        assert!(store.stats().disk_bytes <= 2 * kept.len() * BODY_BYTES as u64 + 4 * 8192);
    }
    assert!(files_ending(&disk, ".log").len() <= 10);
    assert_eq!(readable(&store, QUEUE, &kept).len(), 100);
}

#[test]
fn a_log_of_nothing_but_marks_does_not_grow() {
    let (store, _) = open(&SimulatedDisk::new(0), 4096);
    for value in 0..2000 {
        store.journal().set_mark(QUEUE, 1, value);
        commit_and_maintain(&store);
    }
    assert!(store.stats().disk_bytes < 3 * 4096);
}

#[test]
fn a_ledger_larger_than_a_segment_is_not_rewritten_at_every_commit() {
    let (store, _) = open(&SimulatedDisk::new(0), 1024);
    (0..5000).for_each(|_| _ = store.journal().create_queue());
    fill(&store, QUEUE, 1..1001);
    assert!(store.stats().disk_bytes < 400_000);
}

#[test]
fn a_store_at_its_maximum_size_takes_more_once_entries_are_released() {
    let (store, _) = open(&SimulatedDisk::new(0), 64 << 20);
    store.set_max_size(Some(200_000));
    let next = fill_up(&store, 1);
    let size = store.stats().disk_bytes;
    assert!((199_000..205_000).contains(&size), "{size}");
    assert_eq!(store.room(), 0);

    release(&store, QUEUE, (1..next).step_by(4));
    commit_and_maintain(&store);
    assert_eq!(store.pressure(), Pressure::Fine);
    release(&store, QUEUE, 1..next);
    commit_and_maintain(&store);
    assert!(store.stats().disk_bytes < 30_000);
}

#[test]
fn a_disk_smaller_than_the_maximum_size_fills_and_clears_again_and_again() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(200_000);
    let options = Options { max_size: Some(1 << 30), ..Options::default() };
    let (store, _) = Store::open(disk.clone(), options).unwrap();
    let mut first = 1;
    for _ in 0..3 {
        let next = fill_up(&store, first);
        assert!(next - first > 1000);
        release(&store, QUEUE, (first..next).step_by(2));
        commit_and_maintain(&store);
        assert_eq!(store.pressure(), Pressure::Fine);
        release(&store, QUEUE, first..next);
        commit_and_maintain(&store);
        first = next;
    }
}

#[test]
fn releases_commit_on_a_disk_that_something_else_filled_and_service_resumes() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(400_000);
    let (store, _) = open(&disk, 64 << 20);
    assert_eq!(store.max_size(), 200_000);
    fill(&store, QUEUE, 1..1001);
    disk.set_capacity(disk.used_bytes());

    store.journal().set_mark(QUEUE, 0, 1);
    fill(&store, QUEUE, 1001..1011);
    assert_eq!(store.pressure(), Pressure::Full);
    assert_eq!(open(&disk, 64 << 20).1.queues[&QUEUE].live.len(), 1010);
    release(&store, QUEUE, 1..1011);
    commit_and_maintain(&store);
    assert_eq!(store.pressure(), Pressure::Fine);
}

#[test]
fn a_commit_too_large_even_for_the_reserve_waits_for_space() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(50_000);
    let (store, _) = open(&disk, 4096);
    (1..1001).for_each(|seq| _ = append(&store, QUEUE, &body(seq)));
    let ticket = store.journal().ticket();
    assert_eq!(store.commit().unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert!(!store.is_synced(ticket));

    disk.set_capacity(500_000);
    commit_and_maintain(&store);
    assert!(store.is_synced(ticket));
    disk.power_cut();
    assert_eq!(readable(&open(&disk, 4096).0, QUEUE, &(1..1001).into()).len(), 1000);
}

#[test]
fn without_descriptors_the_store_carries_on_and_later_catches_up() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    fill(&store, QUEUE, 1..101);
    disk.exhaust_descriptors(true);
    fill(&store, QUEUE, 101..1001);
    assert_eq!(readable(&store, QUEUE, &(1..1001).into()).len(), 1000);
    release(&store, QUEUE, 1..1000);
    store.commit().unwrap();
    assert!(store.maintain().is_err());

    disk.heal();
    commit_and_maintain(&store);
    assert!(store.stats().disk_bytes < 4096);
    assert_eq!(readable(&store, QUEUE, &(1000..1001).into()), [1000]);
}

#[test]
fn the_store_is_stuck_from_long_after_a_commit_began_until_one_succeeds() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    let before = Instant::now();
    let is_stuck_later = || store.is_stuck_at(Instant::now() + STUCK_AFTER);
    fill(&store, QUEUE, 1..11);
    assert!(!is_stuck_later());

    disk.set_capacity(0);
    append(&store, QUEUE, &[0; 10_000]);
    store.commit().unwrap_err();
    assert!(is_stuck_later() && !store.is_stuck_at(before));

    disk.set_capacity(1 << 30);
    store.commit().unwrap();
    assert!(!is_stuck_later());
}

#[test]
fn a_queue_drains_across_a_restart_while_a_neighbour_takes_all_free_space() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(8 << 20);
    fill(&open(&disk, 64 << 20).0, QUEUE, 1..10_001);
    disk.set_greedy_neighbour(true);
    for seqs in [1..5001, 5001..10_001] {
        let (store, _) = open(&disk, 64 << 20);
        for first in seqs.step_by(10) {
            assert_eq!(readable(&store, QUEUE, &(first..first + 10).into()).len(), 10);
            release(&store, QUEUE, first..first + 10);
            store.commit().unwrap();
            _ = store.maintain();
        }
    }
    assert!(open(&disk, 64 << 20).0.stats().disk_bytes < 200_000, "dead segments are deleted");
}

#[test]
fn a_commit_that_the_reserve_cannot_hold_does_not_spend_it() {
    let disk = SimulatedDisk::new(0);
    disk.set_capacity(800_000);
    let (store, _) = open(&disk, 4096);
    disk.set_greedy_neighbour(true);
    append(&store, QUEUE, &[0; 200_000]);
    store.commit().unwrap_err();
    assert!(store.waits_for_space());
    assert_eq!(disk.open("reserve").unwrap().length().unwrap(), 100_000);
}

#[test]
fn the_default_maximum_size_follows_the_free_space_and_the_steady_one_only_rises() {
    let disk = SimulatedDisk::new(0);
    let sizes = |store: &Store| {
        commit_and_maintain(store);
        [store.max_size(), store.steady_max_size()]
    };
    disk.set_capacity(8_000_000);
    assert_eq!(sizes(&open(&disk, 4096).0), [4_000_000; 2]);
    disk.set_capacity(2_000_000);
    let (store, _) = open(&disk, 4096);
    assert_eq!(sizes(&store), [1_000_000, 4_000_000]);
    disk.set_capacity(20_000_000);
    assert_eq!(sizes(&store), [10_000_000; 2]);
    store.set_max_size(Some(500_000));
    assert_eq!(sizes(&store), [500_000; 2]);
}

#[test]
fn the_room_allows_for_the_index_that_sealing_will_add() {
    let (store, _) = open(&SimulatedDisk::new(0), 64 << 20);
    store.set_max_size(Some(16 << 20));
    let create = |_| Placement { queue: store.journal().create_queue(), note: b"note", seq: 0 };
    let mut copies = Vec::from_iter((0..100).map(create));
    (0..500).for_each(|_| store.journal().append(&mut copies, &[b"x"]));
    store.commit().unwrap();
    let (room, before) = (store.room(), store.stats().disk_bytes);
    store.log.segments()[0].write_index().unwrap();
    let after = store.stats().disk_bytes;
    assert!(after - before > 400_000 && after + room <= 16 << 20, "{before} {after} {room}");
}

#[test]
fn an_idle_store_seals_a_segment_whose_index_takes_much_memory() {
    let (store, _) = open(&SimulatedDisk::new(0), 64 << 20);
    let segments_once_idle = |entries| {
        (0..entries).for_each(|_| _ = append(&store, QUEUE, b""));
        commit_and_maintain(&store);
        assert_eq!(store.stats().segments, 1);
        store.trim();
        store.maintain().unwrap();
        store.stats().segments
    };
    assert_eq!([1000, 30_000].map(segments_once_idle), [1, 2]);
}
