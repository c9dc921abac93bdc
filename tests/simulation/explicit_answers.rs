//! Workers that answer at `$job/TOKEN/…`, and whose PUBACK means nothing.

use std::collections::HashSet;

use divvy_mqtt::group::Listing;
use divvy_mqtt::queue::Cause;

use crate::support::*;

const UNKNOWN: u8 = 0x90;
const TAKEN_BACK: u8 = 0x83;

fn worker(world: &World, name: &str, window: u16) -> Link {
    world.explicit_worker(&Connect::new(name).with(ReceiveMaximum(window)), 1)
}

#[test]
fn the_window_counts_unanswered_jobs_at_any_qos_of_job_and_member() {
    for (job_qos, member_qos) in (0..3).flat_map(|job| (0..3).map(move |member| (job, member))) {
        let world = World::new("");
        let connect = Connect::persistent("w").with(ReceiveMaximum(3));
        let mut worker = world.explicit_worker(&connect, member_qos);
        world.publish(numbered("jobs/a", 0..10).into_iter().map(|job| job.qos(job_qos)));
        let jobs = worker.received();
        assert_eq!((numbers(&jobs), worker.received()), (vec![0, 1, 2], vec![]));
        assert!(jobs.iter().all(|job| job.qos == job_qos.min(member_qos)));
        assert_eq!(worker.answer(&jobs[1], "done", ""), 0);
        assert_eq!(numbers(&worker.arrived()), [3]);
        worker.crash();
        assert_eq!(world.counts(), [9, 0, 0, 0]);

        let mut worker = world.connect(&connect);
        let again = worker.arrived();
        let attempts = Vec::from_iter(again.iter().map(attempt));
        assert_eq!((again[0].text(), attempts[0], attempts[1]), ("0", Some(2), Some(1)));
    }
}

#[test]
fn an_answer_may_come_before_the_puback_and_at_any_qos() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", 0..3));
    for qos in 0..3 {
        let jobs = worker.arrived();
        worker.publish([answer(&jobs[0], "done", "").qos(qos)]);
        assert_eq!(worker.arrived(), [], "Receive Maximum still holds [MQTT-3.3.4-9]");
        worker.acknowledge(&jobs);
    }
    assert_eq!(world.counts(), [0; 4]);
    assert_eq!(world.report().totals.completed.total(), 3);
}

#[test]
fn a_job_in_hand_leaves_receive_maximum_to_other_subscriptions() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 1);
    worker.subscribe("replies", 1);
    world.publish(numbered("jobs/a", [0]));
    assert_eq!(numbers(&worker.received()), [0]);
    world.publish(numbered("replies", [1]));
    assert_eq!(numbers(&worker.received()), [1]);
}

#[test]
fn an_answer_is_acknowledged_only_once_a_crash_cannot_undo_it() {
    for (verb, payload, after) in
        [("done", "", [0; 4]), ("retry", "1h", [0, 1, 0, 0]), ("fail", "no", [0, 0, 0, 1])]
    {
        let mut world = World::new("");
        let mut worker = worker(&world, "w", 1);
        world.publish(numbered("jobs/a", [0]));
        let job = worker.received().remove(0);
        worker.start_publishing([answer(&job, verb, payload)]);
        assert_eq!(worker.packets(), [], "{verb}");
        assert_eq!(worker.step(Step::PubAck), Some(0));
        world.power_cut(seconds(1));
        assert_eq!(world.counts(), after, "{verb}");
    }
}

#[test]
fn retry_uses_an_attempt_and_waits_for_the_backoff_or_the_given_time() {
    let mut world = World::new("[group_defaults]\nmax_attempts = 4\nretry_delay = '10s'");
    let mut first = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", [0]));
    let job = first.received().remove(0);
    assert_eq!(first.answer(&job, "retry", " 90s\n"), 0);
    assert_eq!(first.answer(&job, "done", ""), UNKNOWN);
    world.power_cut(seconds(30));
    let mut worker = worker(&world, "w", 1);
    world.advance(seconds(60) - millis(1));
    assert_eq!(worker.received(), []);
    world.advance(millis(1));
    let job = worker.received().remove(0);
    assert_eq!((attempt(&job), worker.answer(&job, "retry", "")), (Some(2), 0));
    world.advance(seconds(9));
    assert_eq!(worker.received(), []);
    world.advance(seconds(4));
    let job = worker.received().remove(0);
    assert_eq!((attempt(&job), worker.answer(&job, "retry", "0s")), (Some(3), 0));
    let job = worker.received().remove(0);
    assert_eq!((attempt(&job), worker.answer(&job, "retry", "")), (Some(4), 0));
    assert_eq!(world.dead(), [(0, Cause::MaxAttempts)]);
}

#[test]
fn waits_of_many_lengths_are_never_short_and_at_most_an_eighth_long() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 1000);
    world.publish(numbered("jobs/a", (100..600).rev()));
    for job in worker.received() {
        assert_eq!(worker.answer(&job, "retry", &format!("{}s", job.text())), 0);
    }
    assert!(world.stored().queues.len() < 120);
    for second in 1..=600 {
        world.advance(seconds(1));
        for job in worker.received() {
            let wait = number(&job.payload);
            assert!((wait..=wait + wait / 8).contains(&second), "{wait} came at {second}");
        }
    }
    assert_eq!(world.counts(), [0, 0, 500, 0]);
}

#[test]
fn jobs_that_wait_equally_long_outlast_a_restart_between_them_and_another_after() {
    let mut world = World::new("");
    for number in 0..2 {
        let mut worker = worker(&world, "w", 1);
        world.publish(numbered("jobs/a", [number]));
        let job = worker.received().remove(0);
        assert_eq!(worker.answer(&job, "retry", "1m 333ns"), 0);
        world.power_cut(seconds(1));
    }
    assert_eq!(world.counts(), [0, 2, 0, 0]);
}

#[test]
fn fail_makes_a_dead_letter_that_keeps_its_reason() {
    let mut world = World::new("");
    let mut worker = worker(&world, "w", 2);
    world.publish(numbered("jobs/a", 0..2));
    let jobs = worker.received();
    assert_eq!(worker.answer(&jobs[0], "fail", "no such\0 photo\n"), 0);
    assert_eq!(worker.answer(&jobs[1], "fail", &"€".repeat(30_000)), 0);
    world.power_cut(seconds(1));
    let letters = world.peek(Listing::DeadLetters);
    let [first, second] = [0, 1].map(|index| letters[index].options.dead_letter().unwrap());
    assert_eq!((first.cause, &*first.reason), (Cause::Failed, "no such\0 photo\n"));
    assert_eq!((second.member.as_deref(), &second.reason), (Some("w"), &"€".repeat(1365)));
}

#[test]
fn working_starts_the_timeout_again() {
    let world = World::new("[group_defaults]\nack_timeout = '10s'");
    let mut slow = worker(&world, "slow", 1);
    world.publish(numbered("jobs/a", [0]));
    let job = slow.received().remove(0);
    assert_eq!(value_of(&job, "divvy-ack-timeout"), Some("10"));
    let mut other = worker(&world, "other", 1);
    for _ in 0..5 {
        world.advance(seconds(9));
        assert_eq!((slow.answer(&job, "working", ""), other.received()), (0, vec![]));
    }
    world.advance(seconds(11));
    assert_eq!(attempt(&other.received()[0]), Some(2));
    for verb in ["working", "retry", "fail"] {
        assert_eq!(slow.answer(&job, verb, ""), TAKEN_BACK);
    }
    assert_eq!(world.counts(), [0, 0, 1, 0]);
}

#[test]
fn done_counts_after_a_reconnect_a_timeout_or_a_crash_wherever_the_job_is() {
    for strategy in ["least_loaded", "hash"] {
        for event in ["reconnect", "timeout", "crash", "delay", "death"] {
            let attempts = if event == "death" { 1 } else { 20 };
            let mut world = World::new(&format!(
                "[group_defaults]\nack_timeout = '10s'\nretry_delay = '1m'\n\
                 strategy = '{strategy}'\nmax_attempts = {attempts}"
            ));
            let mut first = worker(&world, "w", 1);
            world.publish(numbered("jobs/a", [0]));
            let job = first.received().remove(0);
            match event {
                "timeout" => world.advance(seconds(11)),
                "crash" => world.power_cut(seconds(1)),
                _ => first.crash(),
            }
            let second = (event != "crash").then(|| worker(&world, "second", 1));
            let second = second.and_then(|it| match event {
                "delay" => (it.crash(), None).1,
                _ => Some(it),
            });
            assert_eq!(world.counts().iter().sum::<u64>(), 1, "{event}");

            let mut anyone = world.connect(&Connect::new("anyone"));
            assert_eq!(anyone.answer(&job, "done", ""), 0, "{event} {strategy}");
            assert_eq!(anyone.answer(&job, "done", ""), UNKNOWN);
            second.into_iter().for_each(Link::crash);
            world.group().unwrap().check_invariants(world.now());
            world.power_cut(seconds(100));
            assert_eq!(world.counts(), [0; 4], "{event} {strategy}");
        }
    }
}

#[test]
fn a_slow_job_among_quick_ones_keeps_its_token_through_a_crash() {
    let mut world = World::new("");
    let mut worker = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", 0..2));
    let quick = worker.received().remove(0);
    assert_eq!(worker.answer(&quick, "done", ""), 0);
    let slow = worker.received().remove(0);
    world.advance(millis(20));
    world.power_cut(seconds(1));
    assert_eq!(world.connect(&Connect::new("w")).answer(&slow, "done", ""), 0);
}

#[test]
fn pubacks_between_answers_all_count() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 600);
    world.publish(numbered("jobs/a", 0..1200));
    let mut bytes = Vec::new();
    for job in worker.arrived() {
        bytes.extend(answer(&job, "done", "").qos(0).encode(Version::V5));
        bytes.extend(frame(Step::PubAck as u8, &job.id.bytes()));
    }
    worker.send(&bytes);
    assert_eq!(numbers(&worker.arrived()), Vec::from_iter(600..1200));
}

#[test]
fn a_token_from_before_a_crash_completes_no_other_job() {
    let mut world = World::new("");
    let mut first = worker(&world, "w", 1);
    world.connect(&Connect::new("publisher")).start_publishing(numbered("jobs/a", [0]));
    let Some(Packet::Publish(unsynced)) = first.packets().pop() else { panic!("no job came") };
    world.power_cut(seconds(1));
    let mut second = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", [1]));
    assert_eq!(second.answer(&unsynced, "done", ""), UNKNOWN);
    assert_eq!(numbers(&second.received()), [1]);
    assert_eq!(world.counts(), [0, 0, 1, 0]);
}

#[test]
fn a_bad_answer_is_explained_and_changes_nothing() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", [0]));
    let job = worker.received().remove(0);
    let token = value_of(&job, "divvy-job").unwrap();
    let forged =
        format!("{}{}", &token[..token.len() - 1], if token.ends_with('A') { 'B' } else { 'A' });
    let cases = [
        (answer(&job, "finished", ""), 0x90, "done, retry"),
        (answer(&job, "done/x", ""), 0x90, "done, retry"),
        (Message::new("$job/", ""), 0x90, "done, retry"),
        (Message::new("$job//done", ""), 0x90, "unknown"),
        (Message::new(&format!("$job/{forged}/done"), ""), 0x90, "unknown"),
        (Message::new(&format!("$job/{token}{token}/done"), ""), 0x90, "unknown"),
        (answer(&job, "retry", "90"), 0x99, "such as 90s"),
        (answer(&job, "retry", "18446744073709551615s 1000ms"), 0x99, "30 days"),
        (answer(&job, "retry", "31d"), 0x99, "30 days"),
        (Message { payload: vec![0xFF], ..answer(&job, "fail", "") }, 0x99, "UTF-8"),
    ];
    for (message, code, words) in cases {
        let (reason, text) = worker.try_publish(message.clone());
        assert!(reason == code && text.is_some_and(|it| it.contains(words)), "{message:?}");
    }
    assert_eq!(world.counts(), [0, 0, 1, 0]);
    assert_eq!(worker.answer(&job, "done", ""), 0);
}

#[test]
fn answers_need_no_acl_line_and_reach_no_subscriber() {
    let folder = tempfile::tempdir().unwrap();
    let acl = folder.path().join("acl");
    std::fs::write(&acl, "topic readwrite jobs/#\ntopic read $job/#\n").unwrap();
    let world = World::new(&format!("auth.acl_file = {acl:?}"));
    let (mut worker, mut spy) =
        (worker(&world, "w", 1), world.subscriber(&Connect::new("spy"), "$job/#", 1));
    world.publish(numbered("jobs/a", [0]));
    let job = worker.received().remove(0);
    assert_eq!(worker.try_publish(answer(&job, "done", "").retained()).0, 0);
    spy.subscribe("$job/+/done", 1);
    assert_eq!((spy.arrived(), world.counts()), (vec![], [0; 4]));
}

#[test]
fn a_group_can_require_explicit_answers_and_then_serves_no_mqtt_3_member() {
    let mut world = World::new("");
    let mut earlier = world.worker(&Connect::new("earlier").version(Version::V311));
    world.reload("[group_defaults]\nack = 'explicit'");
    let mut old = world.connect(&Connect::new("old").version(Version::V311));
    assert_eq!(old.try_subscribe(JOBS, 1), 0x80);
    world.publish(numbered("jobs/a", 0..2));
    let jobs = world.worker(&Connect::new("new")).received();
    assert_eq!((earlier.arrived(), world.counts()), (vec![], [0, 0, 2, 0]));
    assert_eq!(HashSet::<_>::from_iter(jobs.iter().map(|it| value_of(it, "divvy-job"))).len(), 2);
}

#[test]
fn a_stored_subscription_stays_explicit() {
    let mut world = World::new("");
    world.explicit_worker(&Connect::persistent("w"), 1).disconnect();
    world.publish(numbered("jobs/a", [0]));
    world.power_cut(seconds(1));
    let mut worker = world.connect(&Connect::persistent("w"));
    assert!(value_of(&worker.received()[0], "divvy-job").is_some());
    assert_eq!(world.counts(), [0, 0, 1, 0]);
}

#[test]
fn a_misspelt_request_is_refused() {
    let mut link = World::new("").connect(&Connect::new("w"));
    link.send(&Version::V5.subscribe(1, &[(JOBS, 1)], &[user_property("divvy-ack", "manual")]));
    assert_eq!(link.disconnected(), Some(0x82));
}

#[test]
fn a_job_carries_only_its_own_token_and_fits_the_members_packets() {
    let world = World::new("");
    let mut worker = world.explicit_worker(&Connect::new("w").with(MaximumPacketSize(200)), 1);
    let passed_on = Message::new("jobs/a", "0")
        .with(user_property("divvy-job", "stale"))
        .with(user_property("divvy-attempt", 19));
    world.publish([passed_on.with(user_property("kept", 1)), Message::new("jobs/a", [b' '; 170])]);
    let jobs = worker.received();
    assert_eq!((jobs.len(), value_of(&jobs[0], "kept"), attempt(&jobs[0])), (1, Some("1"), None));
    assert_eq!(worker.answer(&jobs[0], "done", ""), 0);
}

#[test]
fn a_member_that_has_unsubscribed_leaves_with_its_last_answer() {
    let world = World::new("");
    let mut worker = worker(&world, "w", 1);
    world.publish(numbered("jobs/a", 0..2));
    let job = worker.received().remove(0);
    worker.unsubscribe(JOBS);
    assert_eq!(world.connect(&Connect::new("another")).answer(&job, "done", ""), 0);
    assert_eq!(worker.received(), []);
    assert!(world.group().unwrap().members(world.now()).is_empty());
}

#[test]
fn under_hash_a_retry_keeps_its_keys_order() {
    let world = World::new("[group_defaults]\nstrategy = 'hash'");
    let mut worker = worker(&world, "w", 10);
    world.publish([numbered("jobs/a", 0..2), numbered("jobs/b", [2])].concat());
    let jobs = worker.received();
    assert_eq!((numbers(&jobs), worker.answer(&jobs[0], "retry", "5s")), (vec![0, 2], 0));
    assert_eq!(worker.received(), []);
    world.advance(seconds(5));
    for expected in 0..2 {
        let jobs = worker.received();
        assert_eq!((numbers(&jobs), worker.answer(&jobs[0], "done", "")), (vec![expected], 0));
    }
}

#[test]
fn under_hash_a_retry_that_is_due_passes_a_backlog_that_fills_the_look_ahead() {
    let world = World::new("[group_defaults]\nstrategy = 'hash'");
    let mut worker = worker(&world, "w", 1);
    let large = |number: usize| {
        Message::new(&format!("jobs/{number}"), number.to_string() + &" ".repeat(500_000))
    };
    (0..40).for_each(|number| world.publish([large(number)]));
    let first = worker.received().remove(0);
    assert_eq!(worker.answer(&first, "retry", "1s"), 0);
    world.advance(seconds(2));
    let second = worker.received().remove(0);
    assert_eq!(worker.answer(&second, "done", ""), 0);
    assert_eq!(numbers(&worker.received()), [0]);
}
