//! Jobs that outlast `ack_timeout`, and workers that never answer some.

use divvy_mqtt::queue::Cause;

use crate::support::*;

const TIMEOUT: &str = "[group_defaults]\nack_timeout = '10s'\n";
const STRATEGIES: [&str; 5] = ["least_loaded", "round_robin", "random", "hash", "sticky"];

#[test]
fn a_stuck_workers_job_moves_on_and_others_get_work_first() {
    let world = World::new(TIMEOUT);
    let mut stuck = world.worker(&Connect::new("stuck"));
    world.publish(numbered("jobs/a", [0]));
    assert_eq!(stuck.arrived().len(), 1);
    let mut other = world.worker(&Connect::new("other"));
    world.advance(seconds(10) - millis(1));
    assert_eq!(other.arrived(), []);
    world.advance(millis(21));
    let moved = other.drain();
    assert_eq!((numbers(&moved), attempt(&moved[0])), (vec![0], Some(2)));
    for number in 1..10 {
        world.publish(numbered("jobs/a", [number]));
        assert_eq!(numbers(&other.drain()), [number]);
    }
    world.publish(numbered("jobs/a", 10..100));
    assert!(!stuck.arrived().is_empty(), "it gets work when no other member has room");
}

#[test]
fn a_job_that_timed_out_waits_for_a_busy_member_rather_than_go_back_to_the_stuck_one() {
    let world = World::new(&format!("{TIMEOUT}prefetch = 1"));
    let mut stuck = world.worker(&Connect::new("stuck"));
    world.publish(numbered("jobs/a", 0..4));
    world.advance(seconds(5));
    let mut busy = world.worker(&Connect::new("busy"));
    world.advance(seconds(6));
    assert_eq!(numbers(&stuck.arrived()), [0, 2]);
    assert_eq!(numbers(&busy.drain()), [1, 0, 3]);
}

#[test]
fn a_late_acknowledgement_completes_its_job_wherever_that_is() {
    let cases = [
        ("waiting", [1, 0, 0, 0]),
        ("delayed", [0, 1, 0, 0]),
        ("in flight", [0, 0, 1, 0]),
        ("dead", [0, 0, 0, 1]),
        ("replayed", [1, 0, 0, 0]),
    ];
    for ((place, expected), strategy) in
        cases.into_iter().flat_map(|it| STRATEGIES.map(|s| (it, s)))
    {
        let attempts = if matches!(place, "dead" | "replayed") { 1 } else { 20 };
        let mut world = World::new(&format!(
            "{TIMEOUT}strategy = '{strategy}'\nmax_attempts = {attempts}\nretry_delay = '1m'"
        ));
        let mut slow = world.worker(&Connect::new("slow").with(ReceiveMaximum(1)));
        world.publish(numbered("jobs/a", [0]));
        let held = slow.arrived();
        world.advance(seconds(11));
        let other =
            matches!(place, "delayed" | "in flight").then(|| world.worker(&Connect::new("b")));
        let other = other.and_then(|it| {
            if place == "delayed" {
                it.crash();
                None
            } else {
                Some(it)
            }
        });
        if place == "replayed" {
            world.group().unwrap().replay_dead_letters(world.now());
        }
        world.settle();
        assert_eq!(world.counts(), expected, "{place} {strategy}");

        slow.acknowledge(&held);
        assert_eq!((slow.arrived(), world.counts()), (vec![], [0; 4]), "{place} {strategy}");
        other.into_iter().for_each(Link::crash);
        assert_eq!(world.report().totals.completed.total(), 1);
        world.publish(numbered("jobs/a", [1]));
        assert_eq!(numbers(&slow.drain()), [1], "{place} {strategy}");
        world.power_cut(seconds(100));
        assert_eq!(world.counts(), [0; 4], "{place} {strategy}");
    }
}

#[test]
fn a_job_that_is_never_acknowledged_becomes_a_dead_letter_and_stops_no_other() {
    for (strategy, workers) in STRATEGIES.into_iter().flat_map(|it| [(it, 1), (it, 3)]) {
        let world = World::new(&format!("{TIMEOUT}strategy = '{strategy}'\nmax_attempts = 6"));
        let mut pool =
            Vec::from_iter((0..workers).map(|it| world.worker(&Connect::new(&format!("{it}")))));
        world.publish(numbered("jobs/poison", [0]));
        for number in 1..100 {
            world.publish(numbered("jobs/good", [number]));
            let mut done = Vec::new();
            for worker in &mut pool {
                let mut jobs = worker.arrived();
                jobs.retain(|job| job.topic == "jobs/good");
                worker.acknowledge(&jobs);
                done.extend(numbers(&jobs));
            }
            assert_eq!(done, [number], "{strategy}");
            world.advance(seconds(1));
        }
        assert_eq!(world.dead(), [(0, Cause::MaxAttempts)], "{strategy}");
    }
}

#[test]
fn a_member_whose_receive_maximum_is_all_overdue_is_disconnected_after_another_timeout() {
    let world = World::new(TIMEOUT);
    let mut stuck = world.worker(&Connect::new("stuck").with(ReceiveMaximum(2)));
    world.publish(numbered("jobs/a", 0..2));
    world.advance(seconds(20) - millis(1));
    assert_eq!(stuck.disconnected(), None);
    world.advance(millis(21));
    assert_eq!(stuck.disconnected(), Some(0x97));
    let jobs = world.worker(&Connect::new("stuck")).drain();
    assert_eq!(Vec::from_iter(jobs.iter().map(attempt)), [Some(2), Some(1)]);
}

#[test]
fn jobs_that_a_member_skips_do_not_use_up_its_window() {
    let world = World::new("");
    let mut board = world.worker(&Connect::new("board").version(Version::V311));
    for number in 0..20 {
        // At first it skips two in a row, so that nothing has passed them.
        let is_skipped = number < 2 || number % 2 == 1;
        world.publish(numbered("jobs/a", [number]));
        world.advance(seconds(if number == 2 { 5 } else { 1 }));
        let jobs = board.arrived();
        assert_eq!(numbers(&jobs), [number]);
        board.acknowledge(if is_skipped { &[] } else { &jobs });
    }
}

#[test]
fn an_acknowledgement_from_an_earlier_session_completes_no_other_job() {
    let world = World::new("");
    let mut before = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", [0]));
    let stale = before.arrived();
    let mut after = world.worker(&Connect::new("a"));
    assert_eq!(after.arrived().len(), 1);
    after.acknowledge(&stale);
    assert_eq!(world.counts(), [0, 0, 1, 0]);
}

#[test]
fn a_job_that_waits_behind_another_does_not_spend_its_timeout_there() {
    let world = World::new(&format!("{TIMEOUT}prefetch = 3"));
    let mut worker = world.worker(&Connect::new("serial"));
    world.publish(numbered("jobs/a", 0..6));
    let mut jobs = Vec::new();
    for next in 0..6 {
        jobs.extend(worker.arrived());
        world.advance(seconds(9));
        worker.acknowledge(&jobs[next..=next]);
    }
    assert_eq!((jobs.len(), world.report().totals.redelivered), (6, 0));
}
