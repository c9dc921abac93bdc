//! Appending, reading and releasing on a healthy disk.

use super::*;

#[test]
fn a_read_stops_at_its_byte_limit_and_says_where_to_go_on() {
    let (store, _) = open(&SimulatedDisk::new(0), 4096);
    fill(&store, QUEUE, 1..201);
    let (mut from, mut seen) = (3, Vec::new());
    while from < 190 {
        let next =
            store.read(QUEUE, from..190, 7 * BODY_BYTES, |seq, _, _| seen.push(seq)).unwrap();
        assert_eq!(next, (from + 7).min(190));
        from = next;
    }
    assert_eq!(seen, Vec::from_iter(3..190));
    assert_eq!(store.read(QUEUE, 1..190, 0, |_, _, _| {}).unwrap(), 2);
}

#[test]
fn a_read_stops_at_uncommitted_entries_and_asks_for_their_commit() {
    let (store, _) = open(&SimulatedDisk::new(0), 1 << 20);
    let read = |seqs| store.read(QUEUE, seqs, usize::MAX, |_, _, _| {}).map_err(|it| it.kind());
    fill(&store, QUEUE, 1..3);
    append(&store, QUEUE, &body(3));
    let syncs = store.stats().syncs;
    assert_eq!(read(1..4), Ok(3));
    assert_ne!(store.commit_delay(), Some(Duration::ZERO));
    assert_eq!(read(3..4), Err(io::ErrorKind::WouldBlock));
    assert!(store.read_all(QUEUE, &(1..4).into(), |_, _, _| panic!("all or nothing")).is_err());
    assert_eq!((store.commit_delay(), store.stats().syncs), (Some(Duration::ZERO), syncs));

    store.commit().unwrap();
    assert_eq!(readable(&store, QUEUE, &(1..4).into()), [1, 2, 3]);
}

#[test]
fn a_fragmented_set_is_read_in_few_operations() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 1 << 20);
    fill(&store, QUEUE, 1..15_001);
    let mut wanted = RangeSet::new();
    (1..15_000).step_by(2).for_each(|seq| wanted.insert(seq));
    let before = disk.operations();
    assert_eq!(readable(&store, QUEUE, &wanted), Vec::from_iter(wanted.ranges().flatten()));
    assert!(disk.operations() - before < 100);
}

#[test]
fn draining_one_of_many_interleaved_queues_reads_little_else() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 1 << 16);
    let queues = Vec::from_iter((0..500).map(|_| store.journal().create_queue()));
    for seq in 1..=30 {
        queues.iter().for_each(|&queue| _ = append(&store, queue, &body(seq)));
        store.commit().unwrap();
    }
    let before = disk.operations();
    for seq in 1..=30 {
        assert_eq!(readable(&store, queues[250], &(seq..seq + 1).into()), [seq]);
    }
    assert!(disk.operations() - before <= 3 * 30);
}

#[test]
fn a_shared_body_is_stored_once_also_after_compaction() {
    let (store, _) = open(&SimulatedDisk::new(0), 4096);
    let create = |_| Placement { queue: store.journal().create_queue(), note: b"", seq: 0 };
    let mut copies = Vec::from_iter((0..50).map(create));
    store.journal().append(&mut copies, &[&[7; 20_000]]);
    append(&store, QUEUE, &[0; 50_000]);
    store.commit().unwrap();
    store.journal().release(QUEUE, 1, 50_000);
    commit_and_maintain(&store);

    assert!(store.stats().disk_bytes < 25_000);
    let mut bodies = Vec::new();
    for copy in copies {
        store.read(copy.queue, 1..2, 0, |_, _, body| bodies.push(body.to_vec())).unwrap();
    }
    assert_eq!(bodies, vec![vec![7; 20_000]; 50]);
}

#[test]
fn an_entry_released_before_its_commit_is_not_written_but_keeps_its_seq() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 1 << 20);
    let before = store.stats().disk_bytes;
    append(&store, QUEUE, &[0; 10_000]);
    store.journal().release(QUEUE, 1, 10_000);
    store.commit().unwrap();
    assert!(store.stats().disk_bytes - before < 800);
    assert_eq!(append(&open(&disk, 1 << 20).0, QUEUE, b""), 2);
}

#[test]
fn ids_and_seqs_are_not_used_again_once_all_trace_of_them_is_swept() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 512);
    let deleted = store.journal().create_queue();
    store.journal().delete_queue(deleted);
    fill(&store, QUEUE, 1..21);
    release(&store, QUEUE, 1..21);
    commit_and_maintain(&store);
    assert_eq!(store.stats().segments, 1);

    let (store, _) = open(&disk, 512);
    assert!(store.journal().create_queue() > deleted);
    assert_eq!(append(&store, QUEUE, b""), 21);
}

#[test]
fn releasing_twice_or_ahead_and_using_a_deleted_queue_change_nothing() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 1 << 20);
    let deleted = store.journal().create_queue();
    store.journal().delete_queue(deleted);
    store.journal().delete_queue(QUEUE);
    store.journal().set_mark(deleted, 1, 1);
    assert_eq!(append(&store, deleted, b"skipped"), 0);
    fill(&store, QUEUE, 1..3);
    release(&store, QUEUE, [1, 1, 3]);
    fill(&store, QUEUE, 3..4);

    let queues = open(&disk, 1 << 20).1.queues;
    assert!(!queues.contains_key(&deleted));
    assert_eq!(
        queues[&QUEUE],
        RecoveredQueue { live: (2..4).into(), body_bytes: 200, marks: vec![] }
    );
}

#[test]
fn the_store_is_busy_while_much_waits_to_be_written() {
    let (store, _) = open(&SimulatedDisk::new(0), 64 << 20);
    append(&store, QUEUE, &vec![0; 17 << 20]);
    assert_eq!(store.pressure(), Pressure::Busy);
    store.journal().release(QUEUE, 1, 17 << 20);
    store.commit().unwrap();
    assert_eq!(store.pressure(), Pressure::Fine);
}

#[test]
fn trimming_loses_nothing_that_is_written_pending_or_waiting_for_room() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 1 << 20);
    fill(&store, QUEUE, 1..11);
    disk.set_capacity(0);
    (11..1000).for_each(|seq| _ = append(&store, QUEUE, &body(seq)));
    store.commit().unwrap_err();
    append(&store, QUEUE, &body(1000));
    store.trim();
    disk.set_capacity(u64::MAX);
    store.commit().unwrap();
    assert_eq!(readable(&store, QUEUE, &(1..1001).into()), Vec::from_iter(1..1001));
}
