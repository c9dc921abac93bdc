//! The ids that operators see, and deleting and replaying jobs one by one.

use divvy_mqtt::group::Listing::{Backlog, DeadLetters};
use divvy_mqtt::queue::Entry;

use crate::support::*;

const KEEP: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

#[test]
fn a_job_has_one_id_while_it_waits_is_delayed_dead_and_replayed() {
    for is_durable in [true, false] {
        let mut world = World::new(&format!("{KEEP}durable = {is_durable}"));
        world.publish([Message::new("jobs/a", "same"), Message::new("jobs/a", "same")]);
        let ids =
            |world: &World, listing| Vec::from_iter(world.peek(listing).iter().map(Entry::id));
        let first = ids(&world, Backlog);
        assert!(first[0] != first[1] && first.iter().all(Option::is_some));
        for (verb, payload, listing) in [("retry", "1m", Backlog), ("fail", "", DeadLetters)] {
            let mut worker = world.explicit_worker(&Connect::new("w"), 1);
            world.advance(seconds(60));
            worker
                .received()
                .iter()
                .for_each(|job| assert_eq!(worker.answer(job, verb, payload), 0));
            worker.disconnect();
            if is_durable {
                world.power_cut(seconds(1));
            }
            assert_eq!(ids(&world, listing), first, "{verb}");
        }
        world.group().unwrap().replay_dead_letters(world.now());
        world.settle();
        assert_eq!(ids(&world, Backlog), first);
    }
}

#[test]
fn a_job_that_is_deleted_lets_the_later_jobs_of_its_key_go_on() {
    let mut world = World::new(&format!("{KEEP}strategy = 'hash'"));
    let mut worker = world.explicit_worker(&Connect::new("w"), 1);
    world.publish(numbered("jobs/a", 0..4));
    let first = worker.received().remove(0);
    assert_eq!(worker.answer(&first, "retry", "1h"), 0);
    let mut chosen = world.peek(Backlog);
    chosen.retain(|job| number(job.content().payload()).is_multiple_of(2));
    let group = world.group().unwrap();
    assert_eq!([0, 1].map(|_| group.delete(Backlog, &chosen, world.now())), [2, 0]);
    assert_eq!(numbers(&worker.received()), [1]);
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.worker(&Connect::new("w")).drain()), [1, 3]);
}

#[test]
fn a_replay_starts_a_messages_expiry_interval_again() {
    let world = World::new(KEEP);
    let mut worker = world.explicit_worker(&Connect::new("w"), 1);
    world.publish([Message::new("jobs/a", "0").with(MessageExpiry(20))]);
    let job = worker.received().remove(0);
    assert_eq!(worker.answer(&job, "fail", ""), 0);
    world.advance(seconds(100));
    world.group().unwrap().replay_dead_letters(world.now());
    assert_eq!(find!(worker.received()[0].properties, MessageExpiry), Some(20));
}
