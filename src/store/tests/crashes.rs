//! Random work checked against a model, cut short at every operation of the disk.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;

use super::*;

const SEGMENT_SIZE: u64 = 400;

/// Each queue's live entries and marks.
type Model = BTreeMap<QueueId, ModelQueue>;
type NoteAndBody = Rc<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Debug, Default, PartialEq)]
struct ModelQueue {
    entries: BTreeMap<u64, NoteAndBody>,
    marks: BTreeMap<u64, u128>,
}

struct Workload {
    random: Rng,
    /// The state after each guard that may or may not have survived, the last synced one first.
    history: Vec<Rc<Model>>,
}

impl Workload {
    fn new(seed: u64) -> Self {
        let model = (1..=2).map(|id| (QueueId(id), ModelQueue::default())).collect();
        Self { random: Rng::with_seed(seed), history: vec![Rc::new(model)] }
    }

    /// Works until the disk fails or the steps run out.
    fn run(&mut self, disk: &SimulatedDisk, steps: usize) -> Option<()> {
        let (store, recovered) = Store::open(disk.clone(), options(SEGMENT_SIZE)).ok()?;
        let found = Rc::new(contents(&store, &recovered)?);
        assert!(self.history.contains(&found), "found {found:?}, expected {:?}", self.history);
        self.history = vec![found];

        for _ in 0..steps {
            let mut model = Model::clone(self.history.last()?);
            let mut journal = store.journal();
            (0..self.random.u8(1..5)).for_each(|_| self.act(&mut journal, &mut model));
            let ticket = journal.ticket();
            drop(journal);
            self.history.push(Rc::new(model));

            let committed = if self.random.u8(..3) > 0 { store.commit() } else { Ok(()) };
            if store.is_synced(ticket) {
                self.history.drain(..self.history.len() - 1);
            }
            committed.and_then(|()| store.maintain()).ok()?;
        }
        Some(())
    }

    fn act(&mut self, journal: &mut Journal<'_>, model: &mut Model) {
        let random = &mut self.random;
        let id = random.choice(model.keys().copied()).unwrap();
        let queue = model.get_mut(&id).unwrap();
        let seq = random.choice(queue.entries.keys().copied());
        match (random.u8(..20), seq) {
            (0, _) => {
                assert!(model.insert(journal.create_queue(), ModelQueue::default()).is_none())
            }
            (1, _) if id > QueueId::LAST_RESERVED => {
                journal.delete_queue(id);
                model.remove(&id);
            }
            (2 | 3, _) => {
                let (key, value) = (seq.unwrap_or(u64::MAX), random.u128(..));
                journal.set_mark(id, key, value);
                queue.marks.insert(key, value);
            }
            (4, _) => journal.clear_mark(id, queue.marks.pop_first().map_or(0, |(key, _)| key)),
            (5..=7, Some(seq)) => {
                let kept = queue.entries.split_off(&(seq + 1));
                let released = std::mem::replace(&mut queue.entries, kept);
                let bytes = released.values().map(|entry| entry.1.len() as u64).sum::<u64>();
                journal.release_range(id, 0..seq + 1, bytes);
                queue.marks.retain(|&key, _| key > seq);
            }
            (8..=12, Some(seq)) => {
                journal.release(id, seq, queue.entries.remove(&seq).unwrap().1.len());
                queue.marks.remove(&seq);
            }
            _ => append_to_some(journal, model, id, random),
        }
    }
}

fn append_to_some(journal: &mut Journal<'_>, model: &mut Model, id: QueueId, random: &mut Rng) {
    let body = vec![random.u8(..); random.usize(..120)];
    let notes = random.u64(..).to_le_bytes();
    let mut copies = Vec::new();
    for &queue in model.keys() {
        if queue == id || random.u8(..4) == 0 {
            copies.push(Placement { queue, note: &notes[random.usize(..=8)..], seq: 0 });
        }
    }
    let (head, tail) = body.split_at(body.len() / 3);
    journal.append(&mut copies, &[head, tail]);
    for Placement { queue, note, seq } in copies {
        let entries = &mut model.get_mut(&queue).unwrap().entries;
        assert!(entries.last_key_value().is_none_or(|(&last, _)| last < seq));
        entries.insert(seq, Rc::new((note.to_vec(), body.clone())));
    }
}

fn contents(store: &Store, recovered: &Recovered) -> Option<Model> {
    let mut model = Model::new();
    let queues: BTreeMap<_, _> = recovered.queues.iter().collect();
    for (&id, queue) in queues.into_iter().filter(|(id, _)| !(3..=15).contains(&id.0)) {
        let mut entries = BTreeMap::new();
        let visit = |seq, note: &[u8], body: &[u8]| {
            entries.insert(seq, Rc::new((note.to_vec(), body.to_vec())));
        };
        store.read_all(id, &queue.live, visit).ok()?;
        assert_eq!(entries.len() as u64, queue.live.len());
        assert_eq!(
            queue.body_bytes,
            entries.values().map(|entry| entry.1.len() as u64).sum::<u64>()
        );
        model.insert(id, ModelQueue { entries, marks: queue.marks.iter().copied().collect() });
    }
    Some(model)
}

fn assert_recovers(workload: &mut Workload, disk: &SimulatedDisk) {
    disk.power_cut();
    workload.run(disk, 0).expect("a healthy disk opens");
    assert_eq!(disk.list().unwrap().iter().find(|file| file.contains("damaged")), None);
}

#[test]
fn synced_work_survives_a_power_cut_at_every_operation() {
    for seed in 0..3 {
        for operations in 0.. {
            println!("seed {seed}, power cut after {operations} operations");
            let (mut workload, disk) = (Workload::new(seed), SimulatedDisk::new(operations));
            disk.fail_after(operations);
            let finished = workload.run(&disk, 40).is_some();
            assert_recovers(&mut workload, &disk);
            if finished {
                break;
            }
        }
    }
}

#[test]
fn synced_work_survives_repeated_kills_and_power_cuts_even_during_recovery() {
    for seed in 0..60 {
        println!("seed {seed}");
        let (mut workload, disk) = (Workload::new(seed), SimulatedDisk::new(seed));
        for _ in 0..25 {
            disk.fail_after(workload.random.u64(..400));
            workload.run(&disk, 100);
            if workload.random.u8(..3) == 0 {
                // A restart without a power cut finds unsynced writes, which must then last.
                disk.heal();
                workload.run(&disk, 0).expect("a healthy disk opens");
            }
            if workload.random.bool() { disk.power_cut() } else { disk.heal() }
        }
        assert_recovers(&mut workload, &disk);
    }
}

#[test]
fn no_ticket_is_synced_after_a_failed_sync() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    disk.fail_syncs(true);
    append(&store, QUEUE, b"first");
    let first = store.journal().ticket();
    assert!(store.commit().is_err());

    disk.heal();
    append(&store, QUEUE, b"second");
    let second = store.journal().ticket();
    assert!(store.commit().is_err());
    assert!(!store.is_synced(first) && !store.is_synced(second));
}

#[test]
fn a_failed_sync_on_the_commit_thread_is_reported() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    let (failures, reported) = std::sync::mpsc::channel();
    let threads = store.start(move |error| failures.send(error.to_string()).unwrap()).unwrap();
    disk.fail_syncs(true);
    append(&store, QUEUE, b"nobody waits for this");
    assert!(reported.recv_timeout(Duration::from_secs(60)).unwrap().contains("os error 5"));
    assert!(threads.stop().is_err());
}

#[test]
fn a_commit_whose_sync_failed_is_on_disk_once_a_restart_has_served_it() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    fill(&store, QUEUE, 1..3);
    disk.fail_syncs(true);
    append(&store, QUEUE, &body(3));
    store.commit().unwrap_err();
    disk.heal();

    // Without a power cut, the page cache still has it.
    fill(&open(&disk, 4096).0, QUEUE, 4..5);
    disk.power_cut();
    assert_eq!(readable(&open(&disk, 4096).0, QUEUE, &(1..5).into()), [1, 2, 3, 4]);
}
