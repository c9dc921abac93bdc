//! Under an ACL, a group that is not kept collects only what a member may read.

use divvy_mqtt::queue::STATE_QUEUE;

use crate::access::{Acl, one_each};
use crate::support::*;

const RULES: &str = "pattern read jobs/%u\nuser boss\ntopic read jobs/#";

fn join(world: &World, user: &'static str) -> Link {
    world.as_user(user).worker(&Connect::new(user))
}

/// Whether the publisher is told that its job has a subscriber.
pub fn collects(world: &World, topic: &str) -> bool {
    let mut publisher = world.connect(&Connect::new("publisher"));
    publisher.start_publishing(numbered(topic, [0]));
    publisher.step(Step::PubAck) == Some(0)
}

#[test]
fn what_no_member_may_read_is_not_stored() {
    let acl = Acl::new(RULES);
    let world = World::new(&acl.settings());
    world.as_user("ada").worker(&Connect::persistent("ada")).disconnect();
    world.publish(vec![Message::new("jobs/bob", vec![0; 10_000]); 100]);
    assert!(world.store().stats().disk_bytes < 50_000);
    assert!(collects(&world, "jobs/ada") && !collects(&world, "jobs/bob"));
    assert_eq!(world.report().backlog, 1);
}

#[test]
fn each_destination_gets_its_part_of_a_mixed_run_at_every_qos() {
    for qos in 0..3 {
        let acl = Acl::new(RULES);
        let world = World::new(&acl.settings());
        let mut ada = join(&world, "ada");
        let mut bob = world.as_user("bob").subscriber(&Connect::new("bob"), "$queue/jobs/#", 1);
        let mut boss = world.as_user("boss").subscriber(&Connect::persistent("boss"), "jobs/#", 1);
        let run = one_each(&["jobs/ada", "jobs/x", "jobs/x", "jobs/bob", "jobs/ada", "jobs/ada"]);
        world
            .connect(&Connect::persistent("source"))
            .publish(run.into_iter().map(|it| it.qos(qos)));
        assert_eq!((numbers(&ada.drain()), numbers(&bob.drain())), (vec![0, 4, 5], vec![3]));
        assert_eq!(numbers(&boss.drain()), Vec::from_iter(0..6));
        assert_eq!(world.report().backlog, 0);
    }
}

#[test]
fn a_member_counts_for_linger_after_it_has_left_or_the_broker_has_restarted() {
    for (user, topic) in [("boss", "jobs/any"), ("bob", "jobs/bob")] {
        for restarts in [false, true] {
            let acl = Acl::new(RULES);
            let mut world = World::new(&acl.settings());
            world.as_user("ada").worker(&Connect::persistent("ada")).disconnect();
            let worker = join(&world, user);
            world.advance(seconds(1000));
            if restarts {
                world.power_cut(seconds(700))
            } else {
                worker.crash()
            }
            world.advance(seconds(599));
            assert!(collects(&world, topic));
            assert_eq!(collects(&world, "jobs/other"), user == "boss");
            world.advance(seconds(1));
            assert!(!collects(&world, topic) && collects(&world, "jobs/ada"));
            world.power_cut(seconds(1));
            assert!(!collects(&world, topic));
        }
    }
}

#[test]
fn a_revoked_member_counts_as_one_that_has_left() {
    let [before, after] = [Acl::new(RULES), Acl::new("")];
    let mut world = World::new(&before.settings());
    let _ada = join(&world, "ada");
    world.reload(&after.settings());
    world.advance(seconds(599));
    assert!(collects(&world, "jobs/ada") && !collects(&world, "jobs/bob"));
    world.advance(seconds(1));
    assert!(!collects(&world, "jobs/ada"));
}

#[test]
fn a_member_that_has_left_gains_what_a_reload_grants() {
    let [before, after] = [Acl::new(RULES), Acl::new("user ada\ntopic read jobs/new")];
    let mut world = World::new(&before.settings());
    join(&world, "ada").crash();
    assert!(!collects(&world, "jobs/new"));
    world.reload(&after.settings());
    assert!(collects(&world, "jobs/new"));
    assert_eq!(join(&world, "ada").drain().len(), 1);
}

#[test]
fn workers_from_before_the_first_acl_count_for_linger() {
    let acl = Acl::new(RULES);
    for restarts in [false, true] {
        let mut world = World::new("");
        world.as_user("ada").worker(&Connect::persistent("ada")).disconnect();
        join(&world, "boss").crash();
        world.settle();
        world.reload(&acl.settings());
        if restarts {
            world.power_cut(seconds(1));
        }
        world.advance(seconds(599));
        assert!(collects(&world, "jobs/any"));
        world.advance(seconds(1));
        assert!(!collects(&world, "jobs/any") && collects(&world, "jobs/ada"));
        world.reload("");
        assert!(collects(&world, "jobs/any"));
    }
}

#[test]
fn a_paused_group_forgets_no_member() {
    let acl = Acl::new(RULES);
    let world = World::new(&acl.settings());
    let _ada = join(&world, "ada");
    world.group().unwrap().set_paused(true, world.now());
    join(&world, "bob").crash();
    world.advance(seconds(3600));
    world.group().unwrap().set_paused(false, world.now());
    world.advance(seconds(599));
    assert!(collects(&world, "jobs/bob"));
}

#[test]
fn ever_new_client_ids_neither_grow_the_store_nor_open_the_group_to_other_users() {
    let acl = Acl::new("pattern read jobs/%u/%c\npattern deny jobs/%u/%c-not");
    let world = World::new(&acl.settings());
    let visit = |id: usize| world.as_user("ada").worker(&Connect::new(&id.to_string())).crash();
    visit(0);
    assert!(collects(&world, "jobs/ada/0") && !collects(&world, "jobs/ada/1"));
    (1..1500).for_each(visit);
    assert!(collects(&world, "jobs/ada/1499") && !collects(&world, "jobs/bob/1499"));
    assert!(world.stored().queues[&STATE_QUEUE].live.len() < 1100);
    world.broker.router.remove_group(&world.group().unwrap(), world.now());
    world.settle();
    assert_eq!(world.stored().queues[&STATE_QUEUE].live.len(), 0);
}

#[test]
fn a_long_client_id_opens_the_group_to_no_other_client() {
    for id in ["d".repeat(257), "é".repeat(5000)] {
        let acl = Acl::new("pattern read jobs/%c/#");
        let mut world = World::new(&acl.settings());
        world.worker(&Connect::new(&id)).crash();
        for _ in 0..2 {
            assert!(collects(&world, &format!("jobs/{id}/a")) && !collects(&world, "jobs/other/a"));
            world.power_cut(seconds(1));
        }
    }
}
