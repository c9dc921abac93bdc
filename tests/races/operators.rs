//! Reloads and commands while jobs are dealt.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::support::*;

fn kept(settings: &str) -> String {
    format!("[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n{settings}")
}

#[test]
fn reloads_and_pauses_neither_lose_nor_repeat_a_job() {
    repeat(|| {
        let (running, tally) = (Running::new(""), Tally::default());
        let [mut one, mut other] = ["", ""].map(|id| running.subscriber(&Connect::new(id), JOBS));
        let (group, is_over) = (running.group().unwrap(), || tally.has_all(0..30));
        race([
            &mut || running.publish(0..30),
            &mut || one.work(&tally, is_over),
            &mut || other.work(&tally, is_over),
            &mut || {
                for settings in ["strategy = 'hash'", "prefetch = 1", "strategy = 'sticky'"] {
                    running.reload(&kept(settings));
                    group.set_paused(true, now());
                    running.reload("");
                    group.set_paused(false, now());
                }
            },
        ]);
        assert_eq!(tally.sorted(), Vec::from_iter(0..30));
        running.assert_ends_empty();
    });
}

#[test]
fn each_job_is_purged_or_done_while_the_backlog_is_read_from_disk() {
    repeat(|| {
        let (running, tally) = (Running::new(&kept("prefetch = 2")), Tally::default());
        running.publish(0..10);
        let (group, purged) = (running.group().unwrap(), AtomicU64::new(0));
        let accounted_for = || tally.sorted().len() as u64 + purged.load(SeqCst);
        let mut worker = running.connect(&Connect::new("worker"));
        race([
            &mut || running.publish(10..20),
            &mut || {
                worker.subscribe(JOBS);
                worker.work(&tally, || accounted_for() >= 20);
            },
            &mut || {
                let waiting = loop {
                    match group.peek(divvy_mqtt::group::Listing::Backlog, 0, 20) {
                        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                            std::thread::yield_now()
                        }
                        result => break result.unwrap(),
                    }
                };
                assert!(
                    waiting.iter().all(|it| it.message.content().topic().starts_with(b"jobs/"))
                );
                pause();
                purged.fetch_add(group.purge(now()), SeqCst);
            },
        ]);
        assert_eq!(accounted_for(), 20);
        assert!(tally.sorted().is_sorted_by(|one, next| one < next));
        running.assert_ends_empty();
    });
}

/// A will takes every lock from the session down, on whichever thread ends the connection.
#[test]
fn wills_are_published_once_whoever_ends_the_session() {
    repeat(|| {
        let (running, tally) = (Running::new(&kept("")), Tally::default());
        let broker = &running.broker;
        let mortal = |number: usize| {
            let will = job(number).retained().with(MessageExpiry(1000));
            let mut link = running.connect(&Connect::persistent(&number.to_string()).will(will));
            link.subscribe("jobs/+");
            link.subscribe("$queue/jobs/#");
            link
        };
        let (mut links, ids) = (Vec::from_iter((0..4).map(mortal)), ["3", "2", "1", "0"]);
        let mut worker = running.subscriber(&Connect::new("worker"), JOBS);
        race([
            &mut || links.clear(),
            &mut || ids.iter().for_each(|id| _ = broker.kick(id, now())),
            &mut || ids.iter().for_each(|id| assert!(broker.forget(id, now()))),
            &mut || running.reload(&kept("strategy = 'hash'")),
            &mut || {
                drop(running.subscriber(&Connect::new(""), "#"));
                worker.work(&tally, || tally.has_all(0..4));
            },
        ]);
        assert_eq!(tally.sorted(), [0, 1, 2, 3]);
        for group in broker.router.groups.all().iter().filter(|it| &*it.name.share_name == "$queue")
        {
            broker.router.remove_group(group, now());
        }
        running.assert_ends_empty();
    });
}
