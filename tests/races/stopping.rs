//! The broker or its disk stops while publishes wait for a sync.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

const SHUTTING_DOWN: u8 = 0x8B;

fn with_sleeper() -> Running {
    let running = Running::new("");
    drop(running.subscriber(&Connect::persistent("sleeper"), "jobs/#"));
    running
}

/// What the sleeper gets once the power has failed and the broker has started again.
fn stored(stopped: &Running) -> Vec<usize> {
    stopped.disk.power_cut();
    let running = Running::on(stopped.disk.clone(), "");
    running.publish(99..100);
    running.connect(&Connect::persistent("sleeper")).numbers_before(99)
}

#[test]
fn a_shutdown_answers_what_it_stores_and_closes_every_connection() {
    repeat(|| {
        let running = with_sleeper();
        let (mut publisher, mut acknowledged) = (running.connect(&Connect::new("")), 0);
        race([
            &mut || {
                acknowledged = publisher.publish((0..20).map(job)).len();
                assert_eq!(publisher.disconnected(), SHUTTING_DOWN);
            },
            &mut || {
                let open = |_| Link::open(&running.broker, &Connect::persistent(""));
                for mut latecomer in Vec::from_iter((0..4).map_while(open)) {
                    assert_eq!(latecomer.disconnected(), SHUTTING_DOWN);
                }
            },
            &mut || {
                running.broker.shut_down(now());
                assert!(running.stop_threads());
            },
        ]);
        assert_eq!(running.broker.connected_count(), 0);
        assert_eq!(stored(&running), Vec::from_iter(0..acknowledged));
    });
}

#[test]
fn what_was_acknowledged_outlasts_a_disk_that_fails_among_syncs() {
    repeat(|| {
        let (running, has_stopped) = (with_sleeper(), AtomicBool::new(false));
        let (mut publisher, mut acknowledged) = (running.connect(&Connect::new("")), 0);
        race([
            &mut || {
                let count = publisher.start_publishing((0..30).map(job));
                acknowledged = publisher.answers(count, || has_stopped.load(SeqCst)).len();
            },
            &mut || {
                running.disk.fail_after(fastrand::u64(..30));
                (0..5).for_each(|_| pause());
                running.stop_threads();
                has_stopped.store(true, SeqCst);
            },
        ]);
        let stored = stored(&running);
        assert_eq!(stored, Vec::from_iter(0..stored.len().max(acknowledged)));
    });
}
