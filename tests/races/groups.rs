//! Members that come and go while jobs are dealt.

use crate::support::*;

const NO_SUBSCRIBERS: u8 = 0x10;

fn any_strategy() -> String {
    let strategies = ["least_loaded", "round_robin", "random", "hash", "sticky"];
    format!("group_defaults.strategy = '{}'\n", fastrand::choice(strategies).unwrap())
}

/// A persistent member makes its group durable, which is another path through most of the code.
fn any_worker(client_id: &str) -> Connect {
    let connect = if fastrand::bool() { Connect::new } else { Connect::persistent };
    connect(client_id).with(ReceiveMaximum(fastrand::u16(1..5)))
}

/// [MQTT-3.10.4-2, -3]
#[test]
fn a_member_that_unsubscribes_finishes_its_jobs_and_gets_no_more() {
    repeat(|| {
        let (running, tally) = (Running::new(&any_strategy()), Tally::default());
        let [mut steady, mut fickle] =
            ["steady", "fickle"].map(|id| running.subscriber(&any_worker(id), JOBS));
        race([
            &mut || running.publish(0..30),
            &mut || steady.work(&tally, || tally.has_all(0..30)),
            &mut || {
                for _ in 0..4 {
                    fickle.unsubscribe(JOBS);
                    fickle.work(&tally, || true);
                    fickle.ping();
                    assert_eq!(fickle.inbox, []);
                    fickle.subscribe(JOBS);
                }
                fickle.work(&tally, || tally.has_all(0..30));
            },
        ]);
        assert_eq!(tally.sorted(), Vec::from_iter(0..30));
        running.assert_ends_empty();
    });
}

#[test]
fn a_member_that_joins_as_the_last_one_leaves_gets_every_job_that_was_accepted() {
    repeat(|| {
        let (running, tally) = (Running::new(&any_strategy()), Tally::default());
        let [mut leaver, mut joiner] =
            ["leaver", "joiner"].map(|id| running.connect(&any_worker(id)));
        let (mut publisher, mut reasons) = (running.connect(&Connect::new("")), Vec::new());
        let come_and_go = |link: &mut Link| {
            for _ in 0..5 {
                link.subscribe(JOBS);
                let report = running.group().expect("a member's group has ended").report();
                assert!(report.members > 0 && running.broker.router.has_subscribers());
                link.unsubscribe(JOBS);
                link.work(&tally, || true);
            }
        };
        race([
            &mut || come_and_go(&mut leaver),
            &mut || {
                come_and_go(&mut joiner);
                joiner.subscribe(JOBS);
            },
            &mut || reasons = publisher.publish((0..10).map(job)),
        ]);
        running.publish(10..11);
        assert!(reasons.iter().all(|reason| [0, NO_SUBSCRIBERS].contains(reason)));
        let accepted = Vec::from_iter((0..10).filter(|&number| reasons[number] == 0).chain([10]));
        joiner.work(&tally, || tally.sorted().len() >= accepted.len());
        assert_eq!(tally.sorted(), accepted);
        running.assert_ends_empty();
    });
}

#[test]
fn the_jobs_of_members_that_crash_or_time_out_are_done_by_another() {
    repeat(|| {
        let settings = any_strategy() + "group_defaults.ack_timeout = '1s'";
        let (running, tally) = (Running::new(&settings), Tally::default());
        let mut steady = running.subscriber(&any_worker("steady"), JOBS);
        race([
            &mut || running.publish(0..20),
            &mut || steady.work(&tally, || tally.has_all(0..20)),
            &mut || {
                for _ in 0..3 {
                    let mut doomed = running.subscriber(&any_worker("doomed"), JOBS);
                    doomed.message_unless(fastrand::bool);
                }
            },
            &mut || (1..4).for_each(|step| running.hurry(2 * step)),
        ]);
        // A job that timed out with `steady` comes to it once more.
        let group = running.group().unwrap();
        steady
            .work(&tally, || Some(group.report()).is_some_and(|it| it.backlog + it.in_flight == 0));
        assert!(tally.has_all(0..20));
        running.assert_ends_empty();
    });
}

#[test]
fn publishers_that_a_full_group_holds_go_on_as_it_drains() {
    repeat(|| {
        let settings = "group_defaults.max_backlog = 60\nlimits.hold_timeout = '1h'";
        let (running, tally) = (Running::new(&(any_strategy() + settings)), Tally::default());
        let mut worker = running.subscriber(&any_worker("worker"), JOBS);
        race([&mut || running.publish(0..10), &mut || running.publish(10..20), &mut || {
            worker.work(&tally, || tally.has_all(0..20))
        }]);
        assert_eq!(tally.sorted(), Vec::from_iter(0..20));
        running.assert_ends_empty();
    });
}
