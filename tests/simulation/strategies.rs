//! Who gets a job under each strategy.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

fn world_with(strategy: &str) -> World {
    World::new(&format!("[group_defaults]\nprefetch = 2000\nstrategy = {strategy}"))
}

fn workers(world: &World, count: usize) -> Vec<Link> {
    (0..count).map(|number| world.worker(&Connect::new(&number.to_string()))).collect()
}

fn one_for_each_key(keys: usize) -> Vec<Message> {
    (0..keys).map(|key| Message::new(&format!("jobs/{key}"), key.to_string())).collect()
}

/// Which worker got each number.
fn takers(workers: &mut [Link]) -> BTreeMap<usize, usize> {
    let taken = workers.iter_mut().map(|worker| numbers(&worker.drain())).enumerate();
    taken.flat_map(|(worker, numbers)| numbers.into_iter().map(move |it| (it, worker))).collect()
}

#[test]
fn every_strategy_skips_offline_members() {
    for strategy in ["least_loaded", "round_robin", "random", "hash", "sticky"] {
        let world = world_with(&format!("'{strategy}'"));
        world.worker(&Connect::persistent("away")).disconnect();
        let mut present = world.worker(&Connect::new("present"));
        world.publish(one_for_each_key(50));
        assert_eq!(present.arrived().len(), 50, "{strategy}");
    }
}

#[test]
fn round_robin_deals_in_strict_turn_and_each_group_has_its_own() {
    let world = world_with("'round_robin'");
    let mut members = workers(&world, 3);
    let _others =
        ["x", "y"].map(|id| world.subscriber(&Connect::new(id), "$share/other/jobs/#", 1));
    world.publish(numbered("jobs/a", 0..4));
    world.publish(numbered("jobs/a", 4..9));
    assert_eq!(Vec::from_iter(takers(&mut members).into_values()), [0, 1, 2].repeat(3));
}

#[test]
fn random_spreads_jobs_without_a_pattern() {
    let world = world_with("'random'");
    let mut members = workers(&world, 4);
    world.publish(numbered("jobs/a", 0..2000));
    let order = Vec::from_iter(takers(&mut members).into_values());
    assert!(order.windows(2).any(|pair| pair[0] == pair[1]));
    assert!(
        (0..4).all(|member| (400..600).contains(&order.iter().filter(|&&it| it == member).count()))
    );
}

#[test]
fn sticky_keeps_one_member_active_until_it_goes() {
    let world = world_with("'sticky'");
    let mut active = world.worker(&Connect::persistent("active").with(ReceiveMaximum(2)));
    let mut standby = world.worker(&Connect::new("standby"));
    world.publish(numbered("jobs/a", 0..5));
    assert_eq!((numbers(&active.arrived()), standby.arrived()), (vec![0, 1], vec![]));
    active.crash();
    let mut back = world.connect(&Connect::persistent("active"));
    world.publish(numbered("jobs/a", 5..6));
    assert_eq!((numbers(&standby.arrived()), back.arrived()), (Vec::from_iter(0..6), vec![]));
}

#[test]
fn a_join_under_hash_moves_only_its_share_of_the_keys() {
    let world = world_with("'hash'");
    let mut members = workers(&world, 4);
    world.publish(one_for_each_key(1000));
    let before = takers(&mut members);
    members.push(world.worker(&Connect::new("newcomer")));
    world.publish(one_for_each_key(1000));
    let moved: Vec<_> =
        takers(&mut members).into_iter().filter(|(key, now)| before[key] != *now).collect();
    assert!((150..250).contains(&moved.len()) && moved.iter().all(|&(_, member)| member == 4));
}

#[test]
fn a_key_moves_only_once_its_old_member_has_answered() {
    let world = world_with("'hash'");
    let mut old = world.worker(&Connect::new("old"));
    world.publish(one_for_each_key(20));
    let held = old.arrived();
    let mut new = world.worker(&Connect::new("new"));
    world.publish(one_for_each_key(20));
    assert_eq!(new.arrived(), []);
    old.acknowledge(&held);
    let (stayed, moved) = (old.arrived().len(), new.arrived().len());
    assert!(moved > 0 && stayed + moved == 20);
}

#[test]
fn a_busy_member_holds_up_other_keys_only_past_the_look_ahead() {
    let world = world_with("'hash'");
    let mut busy = world.worker(&Connect::new("busy").with(ReceiveMaximum(1)));
    let mut free = world.worker(&Connect::new("free"));
    world.publish(one_for_each_key(20));
    let (free_key, busy_key) = (free.drain().remove(0).topic, busy.drain().remove(0).topic);

    world.publish([numbered(&busy_key, 0..10_000), numbered(&free_key, [0])].concat());
    assert_eq!(free.drain().len(), 1);
    world.publish([numbered(&busy_key, [10_000]), numbered(&free_key, [1])].concat());
    assert_eq!(free.drain(), []);
    assert_eq!(numbers(&busy.drain()), Vec::from_iter(0..=10_000));
    assert_eq!(free.drain().len(), 1);
}

#[test]
fn the_key_can_be_the_publisher_the_payload_or_a_user_property() {
    let members_used = |key: &str, messages: Vec<Message>| {
        let world = world_with(&format!("'hash'\nkey = '{key}'"));
        let mut members = workers(&world, 4);
        world.publish(messages);
        BTreeSet::from_iter((0..4).filter(|&member| !members[member].drain().is_empty())).len()
    };
    let changed =
        |change: fn(Message) -> Message| one_for_each_key(50).into_iter().map(change).collect();
    assert_eq!(members_used("client_id", one_for_each_key(50)), 1);
    assert_eq!(members_used("payload", changed(|it| Message { payload: vec![], ..it })), 1);
    assert_eq!(members_used("payload", numbered("jobs/a", 0..50)), 4);
    let tagged = changed(|it| {
        it.with(ContentType("x".into())).with(UserProperty(("order".into(), "7".into())))
    });
    assert_eq!(members_used("user_property:order", tagged), 1);
    assert_eq!(members_used("user_property:order", one_for_each_key(50)), 4, "it goes by topic");
}

#[test]
fn a_reload_changes_a_running_groups_strategy_and_window() {
    let mut world = World::new("[group_defaults]\nstrategy = 'hash'\nprefetch = 1");
    let mut members = workers(&world, 2);
    world.publish(numbered("jobs/a", 0..10));
    world.reload("[group_defaults]\nstrategy = 'round_robin'\nprefetch = 5");
    assert_eq!((members[0].arrived().len(), members[1].arrived().len()), (5, 5));
}

#[test]
fn key_order_holds_when_the_backlog_has_spilled_and_the_only_member_goes() {
    let world = World::new("group_defaults.strategy = 'hash'");
    let first = world.worker(&Connect::new("first"));
    let job =
        |number: usize| Message::new("jobs/a", [number.to_string(), " ".repeat(60_000)].concat());
    (0..50).for_each(|batch| world.publish((10 * batch..10 * batch + 10).map(job)));
    first.crash();
    assert_eq!(numbers(&world.worker(&Connect::new("second")).drain()), Vec::from_iter(0..500));
}

#[test]
fn a_key_waits_for_an_absent_members_qos_2_job_only_until_the_ack_timeout() {
    let world = World::new("[group_defaults]\nstrategy = 'hash'\nack_timeout = '1m'");
    let absent = world.subscriber(&Connect::persistent("absent"), JOBS, 2);
    world.publish([Message::new("jobs/a", "0").qos(2)]);
    absent.crash();
    let mut present = world.worker(&Connect::new("present"));
    world.publish(numbered("jobs/a", [1]));
    world.advance(seconds(59));
    assert_eq!(present.arrived(), []);
    world.advance(seconds(1));
    assert_eq!(numbers(&present.arrived()), [1]);
    assert_eq!(
        numbers(&world.connect(&Connect::persistent("absent")).drain()),
        [0],
        "[MQTT-4.8.2-4]"
    );
}
