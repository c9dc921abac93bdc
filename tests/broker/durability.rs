//! The real binary on a real disk.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use divvy_mqtt::store::{Folder, QueueId, Store};
use rustix::process::{Resource, Signal};

use crate::support::*;

const GROUP: &str = "$share/workers/jobs";

fn serve_from(folder: &Path, settings: &str) -> Daemon {
    Daemon::serve(&format!("data_dir = '{}'\n{settings}", folder.display()))
}

fn worker(daemon: &Daemon) -> Client {
    Client::connect(daemon.address(), &Connect::persistent("worker")).unwrap()
}

#[test]
fn kill_9_under_load_loses_no_acknowledged_job() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(9));
    let (mut owed, mut next) = (BTreeSet::new(), 0);
    for _ in 0..10 {
        let daemon = serve_from(folder.path(), "");
        let (mut worker, mut publisher) = (worker(&daemon), daemon.client("publisher"));
        worker.subscribe(GROUP, 1);
        // The kill finds publishes unread, unsynced and acknowledged, and jobs in flight.
        let jobs = next..next + 1000;
        let ids = Vec::from_iter(
            jobs.clone().map(|job| publisher.start_publish(Message::new("jobs", job.to_string()))),
        );
        for (job, id) in jobs.zip(ids).take(random.usize(100..1000)) {
            assert_eq!(publisher.expect_step(Step::PubAck, id), reason::SUCCESS);
            owed.insert(job);
        }
        (0..50).for_each(|_| _ = owed.remove(&numbers(&[worker.take()])[0]));
        next += 1000;
    }
    let daemon = serve_from(folder.path(), "");
    let mut worker = worker(&daemon);
    assert!(owed.len() > 500);
    while !owed.is_empty() {
        owed.remove(&numbers(&[worker.take()])[0]);
    }
}

#[test]
fn a_last_commit_that_fails_is_told_and_makes_the_exit_status_1() {
    let folder = tempfile::tempdir().unwrap();
    let mut daemon = serve_from(folder.path(), "");
    let mut worker = worker(&daemon);
    worker.publish(Message::new("t", vec![0; 100_000]).retained());
    // The segment is past this, so the worker's disconnection cannot be written.
    daemon.limit(Resource::Fsize, 50_000);
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.wait().code(), Some(1));
    assert!(daemon.logged("the last commit failed").contains("File too large"));
    assert!(self::worker(&serve_from(folder.path(), "")).session_present);
}

#[test]
fn a_second_broker_on_the_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let first = serve_from(folder.path(), "");
    first.address();
    let mut second = serve_from(folder.path(), "");
    assert!(!second.wait().success());
    second.logged("in use by another broker");
}

#[test]
fn a_filling_store_is_reported_with_its_largest_queues() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = serve_from(folder.path(), "storage.max_size = '1MB'");
    let mut worker = worker(&daemon);
    worker.subscribe(GROUP, 1);
    worker.disconnect();
    daemon.client("publisher").publish_all(vec![Message::new("jobs", vec![0; 10_000]); 85]);
    assert!(daemon.logged("over 80% full").contains(GROUP));
}

/// Stores 20 messages for "the-owner" and stops cleanly. Returns the one segment.
fn stop_with_a_backlog(folder: &Path) -> PathBuf {
    let mut daemon = serve_from(folder, "");
    let mut owner = Client::connect(daemon.address(), &Connect::persistent("the-owner")).unwrap();
    owner.subscribe("t", 1);
    owner.disconnect();
    daemon.client("publisher").publish_all(numbered("t", 20));
    daemon.signal(Signal::TERM);
    assert!(daemon.wait().success());

    let mut files = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    files.find(|file| file.extension().is_some_and(|it| it == "log")).unwrap()
}

#[test]
fn a_last_segment_that_is_cut_short_or_missing_after_a_clean_stop_is_an_error() {
    for is_missing in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let log = stop_with_a_backlog(folder.path());
        let bytes = fs::read(&log).unwrap();
        match is_missing {
            true => fs::remove_file(&log).unwrap(),
            false => fs::write(&log, &bytes[..bytes.len() - 200]).unwrap(),
        }
        let line = serve_from(folder.path(), "").logged("is lost");
        let name = log.file_stem().unwrap().to_str().unwrap();
        assert!(line.contains("ERROR") && line.contains(name), "{line}");
    }
}

#[test]
fn a_backlog_whose_owner_is_lost_to_damage_is_still_served() {
    let folder = tempfile::tempdir().unwrap();
    let log = stop_with_a_backlog(folder.path());
    let mut bytes = fs::read(&log).unwrap();
    let last_record = memchr::memmem::rfind(&bytes, b"the-owner").unwrap();
    bytes[last_record] ^= 1;
    fs::write(&log, bytes).unwrap();

    let daemon = serve_from(folder.path(), "");
    let line = daemon.logged("has lost its owner");
    let mut rescuer = daemon.client("rescuer");
    rescuer.subscribe(line.split('"').nth(1).unwrap(), 1);
    assert_eq!(numbers(&rescuer.take_exactly(20)), up_to(20));
}

#[test]
fn a_clean_stop_keeps_a_deleted_retained_message_that_is_still_in_flight() {
    let folder = tempfile::tempdir().unwrap();
    let mut daemon = serve_from(folder.path(), "");
    let (mut publisher, mut device) = (daemon.client("publisher"), worker(&daemon));
    publisher.publish(Message::new("firmware", vec![7; 100_000]).retained());
    device.subscribe("firmware", 1);
    let first = device.receive();
    publisher.publish(Message::new("firmware", "").retained());
    daemon.signal(Signal::TERM);
    assert!(daemon.wait().success());
    // A released body can still be read until it is compacted away, so reading shows too little.
    let (_, stored) =
        Store::open(Folder::open(folder.path()).unwrap(), Default::default()).unwrap();
    assert_eq!(stored.queues[&QueueId(14)].live.len(), 1);
    let daemon = serve_from(folder.path(), "");
    let again = worker(&daemon).receive();
    assert_eq!((again.id, again.payload), (first.id, first.payload));
}
