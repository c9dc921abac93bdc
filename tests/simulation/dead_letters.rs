//! How jobs become dead letters, and how groups end.

use divvy_mqtt::group::Listing;
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::queue::Cause;

use crate::support::*;

const KEPT: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

#[test]
fn a_poison_job_uses_up_its_own_attempts_and_no_others() {
    let world = World::new(&format!("{KEPT}max_attempts = 5\nprefetch = 10\nretry_delay = '0s'"));
    world.publish(numbered("jobs/a", 0..10));
    let mut attempts = Vec::new();
    for _ in 0..5 {
        let mut worker = world.worker(&Connect::new("a"));
        attempts.push(attempt(&worker.arrived()[0]));
        worker.crash();
    }
    assert_eq!(attempts, [None, Some(2), Some(3), Some(4), Some(5)]);
    assert_eq!(world.dead(), [(0, Cause::MaxAttempts)]);
    let rest = world.worker(&Connect::new("a")).drain();
    assert_eq!(numbers(&rest), Vec::from_iter(1..10));
    assert!(rest.iter().all(|job| attempt(job) == Some(1)));
}

#[test]
fn a_poison_job_is_found_even_when_the_crash_loses_earlier_acknowledgements() {
    let world = World::new(&format!("{KEPT}max_attempts = 4\nprefetch = 10"));
    world.publish(numbered("jobs/a", 0..6));
    for _ in 0..20 {
        let mut worker = world.worker(&Connect::new("a"));
        while let batch @ [_, ..] = &worker.arrived()[..]
            && !numbers(batch).contains(&3)
        {
            worker.acknowledge(batch);
        }
        worker.crash();
        world.advance(seconds(1));
    }
    assert_eq!((world.dead(), world.report().backlog), (vec![(3, Cause::MaxAttempts)], 0));
}

#[test]
fn a_dead_letter_keeps_its_message_cause_member_and_time() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("fussy"));
    world.publish([Message::new("jobs/a", "1").with(ContentType("text".into()))]);
    let id = worker.arrived()[0].id;
    world.advance(seconds(3));
    worker.send_step(Step::PubAck, id, 0x99);
    let letter = world.peek(Listing::DeadLetters).remove(0);
    let (info, content) = (letter.options.dead_letter().unwrap(), letter.message.content());
    assert_eq!((content.topic(), content.properties()), (&b"jobs/a"[..], &b"\x03\0\x04text"[..]));
    assert_eq!((info.cause, info.time), (Cause::Refused(0x99), world.now()));
    assert_eq!(info.member.as_deref(), Some("fussy"));
}

#[test]
fn a_qos_2_job_whose_session_ends_goes_to_no_other_member() {
    let world = World::new("");
    let mut doomed = world.subscriber(&Connect::new("doomed"), JOBS, 2);
    world.publish(numbered("jobs/a", 0..2).into_iter().map(|job| job.qos(2)));
    let received = doomed.arrived()[0].id;
    doomed.send_step(Step::PubRec, received, 0);
    let mut other = world.subscriber(&Connect::new("other"), JOBS, 2);
    doomed.crash();
    assert_eq!(other.arrived(), [], "[MQTT-4.8.2-5]");
    assert_eq!(world.dead(), [(1, Cause::SessionEnded)]);
}

#[test]
fn a_job_too_large_for_every_member_is_parked_and_the_queue_moves_on() {
    let jobs = || [Message::new("jobs/a", format!("{:500}", 0)), Message::new("jobs/b", "1")];
    for strategy in ["least_loaded", "hash", "sticky"] {
        let world = World::new(&format!("group_defaults.strategy = '{strategy}'"));
        let mut small = world.worker(&Connect::new("small").with(MaximumPacketSize(100)));
        world.publish(jobs());
        assert_eq!(
            (numbers(&small.drain()), world.dead()),
            (vec![1], vec![(0, Cause::Undeliverable)])
        );

        world.worker(&Connect::persistent("large")).disconnect();
        world.publish(jobs());
        assert_eq!(numbers(&small.drain()), [1]);
        assert_eq!(
            numbers(&world.connect(&Connect::persistent("large")).drain()),
            [0],
            "it waited"
        );
    }
}

#[test]
fn an_ended_groups_backlog_lingers_and_then_outlives_it_as_dead_letters() {
    let world = World::new("");
    let worker = world.worker(&Connect::new("a"));
    world.publish(numbered("jobs/a", 0..4999));
    worker.crash();
    world.publish(numbered("jobs/a", [4999]));
    world.advance(seconds(599));
    assert_eq!((world.report().backlog, world.report().dead), (5000, 0));
    assert_eq!(world.count(Counter::GroupsEndedWithJobs), 0);
    world.advance(seconds(1));
    world.publish(numbered("jobs/a", [5000]));
    assert_eq!(world.dead(), Vec::from_iter((0..5000).map(|number| (number, Cause::GroupEnded))));
    assert_eq!(world.count(Counter::GroupsEndedWithJobs), 1);

    assert_eq!(world.group().unwrap().replay_dead_letters(world.now()), 5000);
    world.advance(seconds(599));
    let mut worker = world.worker(&Connect::new("a"));
    assert_eq!(numbers(&worker.drain()), Vec::from_iter(0..5000));
    worker.disconnect();
    world.advance(seconds(600));
    assert!(world.group().is_none() && !world.broker.router.has_subscribers());
    assert_eq!(world.count(Counter::GroupsEndedWithJobs), 1);
}

#[test]
fn dead_letters_are_listed_in_pages_from_disk_and_go_when_purged_or_expired() {
    for purges in [true, false] {
        let world = World::new("[group_defaults]\nlinger = '0s'\ndead_letter_expiry = '1m'");
        world.worker(&Connect::persistent("a")).disconnect();
        world.publish(numbered("jobs/a", 0..100));
        world.connect(&Connect::new("a")).disconnect();
        world.advance(seconds(60));
        let group = world.group().unwrap();
        let page = group.peek(Listing::DeadLetters, 97, 2).unwrap();
        assert_eq!(
            Vec::from_iter(page.iter().map(|it| number(it.message.content().payload()))),
            [97, 98]
        );
        if purges {
            assert_eq!(group.purge_dead_letters(world.now()), 100);
        } else {
            world.advance(seconds(2));
        }
        assert!(world.group().is_none());
    }
}

#[test]
fn a_kept_group_collects_before_its_first_member_and_after_its_last() {
    let world = World::new(KEPT);
    world.publish(numbered("jobs/a", [0]));
    world.worker(&Connect::new("a")).disconnect();
    world.publish(numbered("jobs/a", [1]));
    world.advance(seconds(3600));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), [0, 1]);
}

#[test]
fn a_group_that_a_reload_no_longer_keeps_stops_collecting_and_loses_nothing() {
    let mut world = World::new("");
    world.reload(KEPT);
    world.publish(numbered("jobs/a", [0]));
    world.reload("");
    world.publish(numbered("jobs/a", [1]));
    world.advance(seconds(600));
    assert_eq!(world.dead(), [(0, Cause::GroupEnded)]);
}

#[test]
fn a_worker_that_does_one_job_and_says_goodbye_uses_up_no_attempt() {
    let world = World::new(&format!("{KEPT}max_attempts = 1"));
    world.publish(numbered("jobs/a", 0..4));
    for number in 0..4 {
        let mut worker = world.worker(&Connect::new("a"));
        let first = &worker.arrived()[..1];
        assert_eq!(numbers(first), [number]);
        worker.acknowledge(first);
        worker.disconnect();
    }
}

#[test]
fn a_poison_job_in_one_group_does_not_bring_down_a_slow_job_in_another() {
    let world = World::new("[group_defaults]\nmax_attempts = 4\nretry_delay = '0s'");
    let connect = Connect::persistent("a");
    let mut worker = world.subscriber(&connect, "$queue/slow", 1);
    worker.subscribe(JOBS, 1);
    world.publish([Message::new("slow", "0"), Message::new("jobs/poison", "1")]);
    let mut done = Vec::new();
    while let batch @ [_, ..] = &worker.arrived()[..] {
        if numbers(batch).contains(&1) {
            worker = world.connect(&connect);
        } else {
            worker.acknowledge(batch);
            done.extend(numbers(batch));
        }
    }
    assert_eq!((done, world.dead()), (vec![0], vec![(1, Cause::MaxAttempts)]));
}
