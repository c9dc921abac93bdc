//! Failed jobs wait longer each time, and hold up nothing but their own key.

use std::time::Duration;

use divvy_mqtt::metrics::Counter;
use divvy_mqtt::queue::Cause;

use crate::support::*;

const RETRIES: &str = "[group_defaults]\non_refusal = 'retry'\n";

/// Refuses the jobs that `fails` and completes the rest, until no more come. Returns them all.
fn work(worker: &mut Link, fails: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut seen = Vec::new();
    while let batch @ [_, ..] = &worker.arrived()[..] {
        for job in batch {
            let reason = if fails(number(&job.payload)) { 0x80 } else { 0 };
            worker.send_step(Step::PubAck, job.id, reason);
        }
        seen.extend(numbers(batch));
    }
    seen
}

#[test]
fn retries_back_off_and_twenty_attempts_take_about_an_hour() {
    let world = World::new(RETRIES);
    let mut worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", [0]));
    let (start, mut times) = (world.now(), Vec::<Duration>::new());
    while world.dead().is_empty() {
        times.extend(work(&mut worker, |_| true).iter().map(|_| world.now() - start));
        let report = world.report();
        assert_eq!((report.backlog, report.delayed + report.dead), (0, 1));
        world.advance(millis(250));
    }
    let waits = Vec::from_iter(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()));
    assert_eq!((waits.len(), waits[0]), (19, 0.0));
    for (doublings, wait) in waits[1..].iter().enumerate() {
        let least = 2f64.powi(doublings as i32).min(240.0);
        assert!((least..=least * 1.25).contains(wait), "{waits:?}");
    }
    assert_eq!(world.dead(), [(0, Cause::MaxAttempts)]);
}

#[test]
fn an_outage_of_two_minutes_kills_no_job() {
    let world = World::new("");
    world.worker(&Connect::new("a")).disconnect();
    world.publish(numbered("jobs/a", 0..3));
    for _ in 0..1200 {
        world.worker(&Connect::new("a")).crash();
        world.advance(millis(100));
    }
    let mut worker = world.worker(&Connect::new("a"));
    let mut done = Vec::new();
    for _ in 0..300 {
        done.extend(numbers(&worker.drain()));
        world.advance(seconds(1));
    }
    done.sort_unstable();
    assert_eq!((done, world.dead()), (vec![0, 1, 2], vec![]));
}

#[test]
fn a_delayed_job_holds_up_no_other_and_its_wait_survives_a_crash() {
    let mut world = World::new(&format!("{RETRIES}retry_delay = '100s'"));
    let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(1)));
    world.publish(numbered("jobs/a", 0..3));
    assert_eq!(work(&mut worker, |job| job == 0), [0, 0, 1, 2]);
    world.power_cut(seconds(50));
    let mut worker = world.worker(&Connect::new("a"));
    world.advance(seconds(49));
    assert_eq!((worker.arrived(), world.report().delayed), (vec![], 1));
    world.advance(seconds(26));
    let retried = worker.drain();
    assert_eq!((numbers(&retried), attempt(&retried[0])), (vec![0], Some(3)));
    assert!(world.stored().queues.values().all(|queue| queue.marks.is_empty()));
}

#[test]
fn delayed_jobs_stay_on_disk_also_when_they_are_due_and_no_one_takes_them() {
    let world = World::new(&format!("{RETRIES}retry_delay = '1m'\nprefetch = 1000"));
    let mut worker = world.worker(&Connect::new("a"));
    world.publish((0..8000).map(|number| Message::new("jobs/a", format!("{number:1000}"))));
    assert_eq!(work(&mut worker, |_| true).len(), 16_000);
    worker.disconnect();
    for _ in 0..2 {
        assert!(world.broker.context.backlog_memory.used() < 1500 << 10);
        world.advance(seconds(100));
    }
    let mut done = numbers(&world.worker(&Connect::new("a")).drain());
    done.sort_unstable();
    assert_eq!(done, Vec::from_iter(0..8000));
}

#[test]
fn under_hash_a_delayed_job_holds_up_its_own_key_alone_however_much_of_that_waits() {
    const BEHIND: usize = 12_000;
    for (is_durable, restarts) in [(true, false), (true, true), (false, false)] {
        let settings = format!("strategy = 'hash'\nretry_delay = '1m'\ndurable = {is_durable}");
        let mut world = World::new(&format!("{RETRIES}{settings}"));
        let mut worker = world.worker(&Connect::new("a"));
        world.publish(numbered("jobs/bad", 0..BEHIND));
        assert_eq!(work(&mut worker, |_| true), [0, 0]);
        if restarts {
            world.power_cut(seconds(1));
            worker = world.worker(&Connect::new("a"));
        }
        world.publish(numbered("jobs/good", [BEHIND + 1]));
        world.publish(numbered("jobs/bad", [BEHIND]));
        assert_eq!(work(&mut worker, |_| false), [BEHIND + 1]);
        let (group, report) = (world.group().unwrap(), world.report());
        assert_eq!((report.backlog, report.delayed), (BEHIND as u64, 1));
        assert_eq!(
            number(
                group.peek(divvy_mqtt::group::Listing::Backlog, 5, 1).unwrap()[0]
                    .message
                    .content()
                    .payload()
            ),
            6
        );
        world.advance(seconds(75));
        assert_eq!(work(&mut worker, |_| false), Vec::from_iter(0..=BEHIND));
    }
}

#[test]
fn delayed_and_held_jobs_are_purged_dead_lettered_or_dealt_under_a_new_strategy() {
    let settings = format!("{RETRIES}retry_delay = '1h'\n");
    let delay_one = || {
        let world = World::new(&format!("{settings}strategy = 'hash'"));
        let mut worker = world.worker(&Connect::new("a"));
        world.publish(numbered("jobs/a", 0..3));
        assert_eq!(work(&mut worker, |_| true), [0, 0]);
        (world, worker)
    };
    let (world, mut worker) = delay_one();
    assert_eq!(world.group().unwrap().purge(world.now()), 3);
    world.publish(numbered("jobs/a", [3]));
    assert_eq!(work(&mut worker, |_| false), [3]);

    let (world, worker) = delay_one();
    worker.disconnect();
    world.advance(seconds(600));
    assert_eq!((world.report().dead, world.report().delayed), (3, 0));

    let (mut world, mut worker) = delay_one();
    world.reload(&settings);
    assert_eq!(work(&mut worker, |_| false), [1, 2]);
}

#[test]
fn a_job_that_expires_while_it_is_delayed_lets_its_key_go_on() {
    let world = World::new(&format!("{RETRIES}strategy = 'hash'\nretry_delay = '8s'"));
    let mut worker = world.worker(&Connect::new("a"));
    world
        .publish([Message::new("jobs/a", "0").with(MessageExpiry(3)), Message::new("jobs/a", "1")]);
    assert_eq!(work(&mut worker, |_| true), [0, 0]);
    world.advance(seconds(10));
    assert_eq!((work(&mut worker, |_| false), world.count(Counter::Expired)), (vec![1], 1));
}

#[test]
fn delayed_jobs_count_against_max_backlog_and_are_the_oldest() {
    let world = World::new(&format!("{RETRIES}max_backlog = '2500B'\noverflow = 'drop_oldest'"));
    let mut worker = world.worker(&Connect::new("a").with(ReceiveMaximum(1)));
    let job = |number: usize| Message::new("jobs/a", format!("{number:1000}"));
    world.publish([job(0)]);
    work(&mut worker, |_| true);
    world.publish((1..4).map(job));
    world.advance(seconds(2));
    assert_eq!(work(&mut worker, |_| false), [1, 2, 3]);
}

#[test]
fn a_key_keeps_its_order_when_its_last_member_leaves_a_job_to_be_delayed() {
    for durable in [true, false] {
        let group = format!("strategy = 'hash'\nprefetch = 1\ndurable = {durable}");
        let world = World::new(&format!("[group_defaults]\n{group}\nretry_delay = '5s'"));
        let mut first = world.worker(&Connect::new("first"));
        world.publish(numbered("jobs/a", 0..4));
        assert_eq!(numbers(&first.arrived()), [0]);
        first.crash();
        let mut second = world.worker(&Connect::new("second"));
        assert_eq!(numbers(&second.arrived()), [0]);
        second.crash();
        assert_eq!(world.counts(), [3, 1, 0, 0]);
        world.advance(seconds(10));
        let mut next = world.worker(&Connect::new("next"));
        assert_eq!(numbers(&next.drain()), [0, 1, 2, 3], "durable = {durable}");
    }
}
