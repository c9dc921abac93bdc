//! The real disk, and real threads.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::task::Wake;
use std::thread::{self, Thread};

use super::*;

fn open_folder(path: &Path) -> Result<(Arc<Store>, Recovered), OpenError> {
    Store::open(Folder::open(path)?, Options { max_size: Some(1 << 20), segment_size: 4096 })
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Appends and waits, then reads back and releases all but every tenth.
fn produce_and_consume(store: &Store, queue: QueueId) {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    for seq in 1..=100 {
        append(store, queue, &body(seq));
        let ticket = store.journal().ticket();
        while !store.poll_synced(ticket, &waker) {
            thread::park();
        }
        let oldest = seq / 2;
        if seq % 2 == 0 && oldest % 10 != 0 {
            assert_eq!(readable(store, queue, &(oldest..oldest + 1).into()), [oldest]);
            release(store, queue, [oldest]);
        }
    }
}

#[test]
fn concurrent_work_survives_a_stop_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = open_folder(folder.path()).unwrap();
    let threads = store.start(|error| panic!("{error}")).unwrap();
    thread::scope(|scope| {
        for id in 1..=4 {
            let store = &store;
            scope.spawn(move || produce_and_consume(store, QueueId(id)));
        }
    });
    threads.stop().unwrap();
    drop(store);

    let (store, recovered) = open_folder(folder.path()).unwrap();
    for queue in (1..=4).map(QueueId) {
        let expected = Vec::from_iter((10..=50).step_by(10).chain(51..=100));
        assert_eq!(readable(&store, queue, &recovered.queues[&queue].live), expected);
    }
}

#[test]
fn the_folder_and_its_files_are_private() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("data");
    fill(&open_folder(&path).unwrap().0, QUEUE, 1..101);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&path), 0o700);
    assert!(fs::read_dir(&path).unwrap().all(|file| mode(&file.unwrap().path()) == 0o600));
}

#[test]
fn other_files_in_the_folder_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let others = ["admin-token", "1-1-1.draft", "divvy.log"].map(|name| folder.path().join(name));
    others.iter().for_each(|path| fs::write(path, "mine").unwrap());
    commit_and_maintain(&open_folder(folder.path()).unwrap().0);
    assert!(others.iter().all(|path| fs::read(path).unwrap() == b"mine"));
}

#[test]
fn a_second_broker_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = open_folder(folder.path()).unwrap();
    assert!(matches!(open_folder(folder.path()), Err(OpenError::Locked { .. })));
}

#[test]
fn a_folder_that_cannot_be_written_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(open_folder(&file.path().join("data")), Err(OpenError::Unwritable { .. })));
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format-3"), "").unwrap();
    let refusal = open_folder(folder.path()).err();
    assert!(matches!(refusal, Some(OpenError::NewerFormat { found: 3, supported: 2 })));
}

#[test]
fn a_reserve_that_holds_no_space_is_claimed_anew() {
    let folder = tempfile::tempdir().unwrap();
    let reserve = fs::File::create(folder.path().join("reserve")).unwrap();
    reserve.set_len(256 << 10).unwrap();
    open_folder(folder.path()).unwrap();
    assert!(reserve.metadata().unwrap().blocks() * 512 >= 256 << 10);
}
