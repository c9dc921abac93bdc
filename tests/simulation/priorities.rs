//! `divvy-priority`.

use crate::support::*;

const KEEP: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

fn job(topic: &str, number: usize, priority: usize) -> Message {
    Message::new(topic, number.to_string()).with(user_property("divvy-priority", priority))
}

/// Each has its number's last digit as its priority.
fn mixed(count: usize) -> impl Iterator<Item = Message> {
    (0..count).map(|number| job("jobs/a", number, number % 10))
}

fn by_priority(count: usize) -> Vec<usize> {
    (0..10).rev().flat_map(|priority| (priority..count).step_by(10)).collect()
}

#[test]
fn higher_priorities_go_first_and_each_in_order_also_from_disk_and_after_a_crash() {
    for (settings, crashes) in [("", false), ("", true), ("durable = false", false)] {
        for qos in (0..3).filter(|&qos| qos > 0 || !crashes) {
            let mut world = World::new(&format!("{KEEP}{settings}"));
            world.publish(mixed(500).map(|job| job.qos(qos)));
            if crashes {
                world.power_cut(seconds(1));
            }
            let jobs = world.subscriber(&Connect::new("w"), JOBS, 2).drain();
            assert_eq!(numbers(&jobs), by_priority(500), "{settings} {crashes} {qos}");
        }
    }
}

#[test]
fn a_job_without_one_has_priority_4_and_plain_subscribers_keep_the_order_of_arrival() {
    let world = World::new(KEEP);
    let mut plain = world.subscriber(&Connect::persistent("plain"), "jobs/#", 1);
    let default = Message::new("jobs/a", "2");
    let all = [job("jobs/a", 0, 3), job("jobs/a", 1, 4), default, job("jobs/a", 3, 4)];
    world.publish(all.into_iter().chain([job("jobs/a", 4, 5)]));
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [4, 1, 2, 3, 0]);
    assert_eq!(numbers(&plain.drain()), [0, 1, 2, 3, 4]);
}

#[test]
fn a_job_keeps_its_priority_through_a_retry_and_a_replay() {
    let world = World::new(KEEP);
    let mut worker = world.explicit_worker(&Connect::new("w").with(ReceiveMaximum(1)), 1);
    world.publish([job("jobs/a", 0, 1)]);
    let low = worker.received().remove(0);
    world.publish([job("jobs/a", 1, 9), job("jobs/a", 2, 5), job("jobs/a", 3, 1)]);
    assert_eq!(worker.answer(&low, "retry", ""), 0);
    let high = worker.received().remove(0);
    assert_eq!((high.text(), worker.answer(&high, "fail", "")), ("1", 0));
    world.group().unwrap().replay_dead_letters(world.now());
    worker.disconnect();
    world.settle();
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [1, 2, 0, 3]);
}

#[test]
fn under_hash_a_key_keeps_its_order_and_other_keys_are_passed() {
    let mut world = World::new(&format!("{KEEP}strategy = 'hash'"));
    world.publish((0..50).map(|number| job(&format!("jobs/{}", number % 5), number, 2)));
    world.publish([job("jobs/0", 50, 9), job("jobs/new", 51, 9)]);
    world.power_cut(seconds(1));
    world.publish([job("jobs/newer", 52, 8)]);
    let got = numbers(&world.worker(&Connect::new("w").with(ReceiveMaximum(1))).drain());
    assert_eq!((got.len(), &got[..2]), (53, &[51, 52][..]));
    assert!(got.iter().filter(|&number| number % 5 == 0).is_sorted());
}

#[test]
fn a_change_to_hash_loses_no_job_of_any_priority() {
    let mut world = World::new(KEEP);
    world.publish(mixed(100));
    world.reload(&format!("{KEEP}strategy = 'hash'"));
    let mut got = numbers(&world.worker(&Connect::new("w")).drain());
    got.sort_unstable();
    assert_eq!(got, Vec::from_iter(0..100));
    world.power_cut(seconds(1));
    assert_eq!(world.counts(), [0; 4]);
}

#[test]
fn the_limit_covers_all_priorities_and_the_lowest_are_dropped_first() {
    let world = World::new(&format!("{KEEP}max_backlog = 2000\noverflow = 'drop_oldest'"));
    world.publish(mixed(100));
    world.settle();
    assert!((1900..=2000).contains(&world.report().backlog_bytes));
    let got = numbers(&world.worker(&Connect::new("w")).drain());
    assert_eq!(got[..40], by_priority(100)[..40]);

    let world = World::new(&format!("{KEEP}max_backlog = 2000"));
    let mut publisher = world.connect(&Connect::new("p"));
    let is_accepted = |job: &Message| {
        publisher.start_publishing([job.clone()]);
        publisher.step(Step::PubAck) == Some(0)
    };
    let accepted = mixed(100).take_while(is_accepted).count();
    assert!((40..50).contains(&accepted), "{accepted}");
}

#[test]
fn the_age_of_the_oldest_job_shows_a_priority_that_is_starved() {
    let world = World::new(KEEP);
    let first_came = world.now();
    world.publish([job("jobs/a", 0, 0)]);
    world.advance(seconds(60));
    world.publish([job("jobs/a", 1, 9)]);
    assert_eq!(world.group().unwrap().oldest().unwrap(), Some(first_came));
}

#[test]
fn a_bad_value_is_refused_and_the_next_message_is_not() {
    let world = World::new(KEEP);
    let mut publisher = world.connect(&Connect::new("p"));
    for topic in ["jobs/a", "$delayed/1/jobs/a"] {
        for value in ["10", "-1", "", "high", " 5", "/", ":"] {
            let job = Message::new(topic, "0").with(user_property("divvy-priority", value));
            let (code, words) = publisher.try_publish(job);
            assert!(code == 0x83 && words.unwrap().contains("0 to 9"), "{value:?}");
        }
    }
    publisher.publish([job("jobs/a", 1, 9)]);
    world.advance(seconds(2));
    assert_eq!(world.counts(), [1, 0, 0, 0]);
}

#[test]
fn a_qos_2_exchange_of_any_priority_outlasts_a_crash_though_the_group_is_not_durable() {
    let mut world = World::new(&format!("{KEEP}durable = false"));
    let mut worker = world.subscriber(&Connect::persistent("w"), JOBS, 2);
    world.publish([job("jobs/a", 0, 9).qos(2)]);
    assert_eq!(numbers(&worker.arrived()), [0]);
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.connect(&Connect::persistent("w")).arrived()), [0]);
}
