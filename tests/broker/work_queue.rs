//! A group as a work queue, on default settings: no accepted job is lost or done twice.

use crate::support::*;

const GROUP: &str = "$share/workers/jobs/+";
const JOBS: usize = 120;

fn worker(broker: &Broker, connect: &Connect) -> Client {
    broker.subscriber_as(connect, GROUP, 1)
}

fn with_window(window: u16) -> Connect {
    Connect::new("").with(ReceiveMaximum(window))
}

fn submit(broker: &Broker, count: usize) {
    broker.publish_all(numbered("jobs/print", count));
}

#[track_caller]
fn assert_does_every_job(worker: &mut Client, count: usize) {
    assert_eq!(sorted(numbers(&worker.take_exactly(count))), up_to(count));
}

#[test]
fn the_jobs_of_a_crashed_worker_go_to_the_survivor() {
    for version in VERSIONS {
        for connect in [Connect::new("crashes"), Connect::persistent("crashes")] {
            let broker = Broker::start();
            let mut crashes = worker(&broker, &connect.version(version));
            let mut survivor = worker(&broker, &Connect::new("survives").version(version));
            submit(&broker, JOBS);
            crashes.receive();
            drop(crashes);
            assert_does_every_job(&mut survivor, JOBS);
        }
    }
}

#[test]
fn a_job_that_moved_on_is_not_resent_when_its_first_worker_returns() {
    let broker = Broker::start();
    let mut first = worker(&broker, &Connect::persistent("first"));
    submit(&broker, 1);
    first.receive();
    let mut second = worker(&broker, &Connect::new("second"));
    first.crash();
    assert_does_every_job(&mut second, 1);
    broker.connect(&Connect::persistent("first")).expect_nothing();
}

#[test]
fn a_late_acknowledgement_does_not_complete_another_job() {
    let broker = Broker::start();
    let mut first = worker(&broker, &Connect::persistent("first"));
    submit(&broker, 1);
    let before_the_crash = first.receive();
    first.crash();

    let mut first = broker.connect(&Connect::persistent("first"));
    assert_ne!(first.receive().id, before_the_crash.id);
    first.acknowledge(&before_the_crash);
    first.ping();
    first.crash();
    assert_does_every_job(&mut worker(&broker, &Connect::new("second")), 1);
}

#[test]
fn the_only_worker_finds_its_jobs_in_order_after_a_restart() {
    let broker = Broker::start();
    let only = worker(&broker, &Connect::new("first life"));
    submit(&broker, JOBS);
    only.crash();
    let mut restarted = worker(&broker, &Connect::new("second life"));
    assert_eq!(numbers(&restarted.take_exactly(JOBS)), up_to(JOBS));
}

#[test]
fn an_offline_worker_is_passed_over() {
    let broker = Broker::start();
    worker(&broker, &Connect::persistent("offline")).disconnect();
    let mut online = worker(&broker, &Connect::new("online"));
    submit(&broker, JOBS);
    assert_does_every_job(&mut online, JOBS);
}

#[test]
fn a_new_worker_takes_the_jobs_collected_while_all_were_offline() {
    let broker = Broker::start();
    worker(&broker, &Connect::persistent("offline")).disconnect();
    submit(&broker, JOBS);
    assert_does_every_job(&mut worker(&broker, &Connect::new("new")), JOBS);
}

#[test]
fn no_job_ends_with_an_expiring_session() {
    let broker = Broker::start();
    let mut survivor = worker(&broker, &Connect::new("survives"));
    // The will is held back until the session ends, so it tells the test when that is.
    let mut watcher = broker.subscriber("expired", 1);
    let will = Message::new("expired", "x").with(WillDelay(3600));
    worker(&broker, &Connect::new("expires").with(SessionExpiry(1)).will(will)).crash();
    submit(&broker, JOBS);
    watcher.take();
    assert_does_every_job(&mut survivor, JOBS);
}

#[test]
fn a_worker_with_a_full_window_gets_no_more() {
    let broker = Broker::start();
    let mut busy = worker(&broker, &with_window(1));
    let mut free = worker(&broker, &with_window(1));
    submit(&broker, JOBS);
    let mut jobs = free.take_exactly(JOBS - 1);
    jobs.extend(busy.take_exactly(1));
    assert_eq!(sorted(numbers(&jobs)), up_to(JOBS));
}

#[test]
fn a_burst_far_beyond_the_workers_window_waits_for_it() {
    const BURST: usize = 50_000;
    let broker = Broker::start();
    let mut only = worker(&broker, &with_window(100));
    submit(&broker, BURST);
    assert_does_every_job(&mut only, BURST);
}

#[test]
fn an_added_worker_shares_the_waiting_jobs() {
    let broker = Broker::start();
    let mut first = worker(&broker, &with_window(8));
    submit(&broker, JOBS);
    let mut jobs = worker(&broker, &with_window(8)).take_exactly(JOBS - 8);
    jobs.extend(first.take_exactly(8));
    assert_eq!(sorted(numbers(&jobs)), up_to(JOBS));
}

#[test]
fn a_worker_that_unsubscribes_finishes_what_it_holds_and_gets_no_more() {
    let broker = Broker::start();
    let mut leaving = worker(&broker, &with_window(3));
    submit(&broker, JOBS);
    let mut staying = worker(&broker, &Connect::new("stays"));
    leaving.unsubscribe(GROUP);
    assert_does_every_job(&mut leaving, 3);
    leaving.disconnect();
    assert_eq!(numbers(&staying.take_exactly(JOBS - 3)), up_to(JOBS)[3..]);
}
