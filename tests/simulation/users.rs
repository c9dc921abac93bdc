//! Stored users and bans, through time and crashes. Clients here log in by certificate.

use divvy_mqtt::auth::{AclLines, Banned, Hash};
use divvy_mqtt::broker::{Password, UserChange};
use divvy_mqtt::clock::Time;
use divvy_mqtt::store::QueueId;

use crate::access::connack;
use crate::audience::collects;
use crate::support::*;

const OPEN: &str = "listener = [{ bind = '127.0.0.1:0', allow_anonymous = true }]";

fn put(world: &World, name: &str, lines: &[&str]) {
    let password = Password::IfNew(Hash::of_password(b"unused", Some(1)).unwrap());
    let change = UserChange { name: name.into(), password, acl: Some(AclLines::parse(lines).ok()) };
    world.broker.users().put(vec![change], world.now()).unwrap();
    world.settle();
}

fn stored_count(world: &World) -> u64 {
    world.settle();
    world.stored().queues[&QueueId(3)].live.len()
}

#[test]
fn without_an_acl_file_a_group_still_collects_only_what_its_members_may_read() {
    let mut world = World::new(OPEN);
    put(&world, "ada", &["topic read jobs/old"]);
    world.as_user("ada").worker(&Connect::persistent("ada")).disconnect();
    put(&world, "ada", &["pattern read jobs/%c"]);
    let collected =
        |world: &World| ["jobs/old", "jobs/ada", "jobs/bo"].map(|it| collects(world, it));
    assert_eq!(collected(&world), [true, true, false]);
    world.power_cut(seconds(1));
    assert_eq!(collected(&world), [true, true, false]);
    world.advance(seconds(601));
    assert_eq!(collected(&world), [false, true, false]);
}

#[test]
fn the_first_user_does_not_make_a_group_stop_collecting_for_the_members_that_it_had() {
    let world = World::new(OPEN);
    let _worker = world.worker(&Connect::new("worker").keep_alive(0));
    put(&world, "ada", &[]);
    world.advance(seconds(6000));
    assert!(collects(&world, "jobs/any"));
}

#[test]
fn a_removed_user_leaves_no_session_and_no_record() {
    let mut world = World::new(OPEN);
    put(&world, "ada", &["topic a"]);
    put(&world, "ada", &["topic b"]);
    world.as_user("ada").subscriber(&Connect::persistent("a"), "b", 1).disconnect();
    assert_eq!(stored_count(&world), 1);
    world.power_cut(seconds(1));
    assert_eq!(world.broker.users().remove("ada", world.now()), Some(1));
    assert_eq!(stored_count(&world), 0);
    world.power_cut(seconds(1));
    assert_eq!(world.broker.session_count(), 0);
}

#[test]
fn a_removed_users_certificate_is_refused_until_the_name_is_added_or_forgotten() {
    let tls = "{ cert = 'cert', key = 'key', client_ca = 'ca' }";
    let mut world = World::new(&format!("listener = [{{ bind = '127.0.0.1:0', tls = {tls} }}]"));
    let connacks = |world: &World| {
        ["ada", "bo", "cy"].map(|user| connack(&world.as_user(user), &Connect::new(user)))
    };
    for user in ["ada", "bo"] {
        put(&world, user, &["topic a"]);
        world.broker.users().remove(user, world.now());
    }
    assert_eq!((connacks(&world), stored_count(&world)), ([0x87, 0x87, 0], 2));
    world.power_cut(seconds(1));
    assert_eq!(connacks(&world), [0x87, 0x87, 0]);
    put(&world, "ada", &["topic a"]);
    assert!(world.broker.users().forget("bo"));
    assert_eq!((connacks(&world), stored_count(&world)), ([0; 3], 1));
    world.power_cut(seconds(1));
    assert_eq!(connacks(&world), [0; 3]);
}

#[test]
fn a_ban_outlives_a_crash_and_ends_on_time() {
    let mut world = World::new("");
    let ban = |id: &str, until| {
        world.broker.bans().add(Banned::Client(id.into()), "", until, world.now())
    };
    for (id, until) in [("a", Time::NEVER), ("a", world.now() + seconds(100)), ("b", Time::NEVER)] {
        ban(id, until).unwrap();
    }
    assert_eq!(stored_count(&world), 2);
    world.power_cut(seconds(99));
    let refusals = |world: &World| ["a", "b"].map(|id| world.try_connect(&Connect::new(id)).err());
    assert_eq!(refusals(&world), [Some(0x8A), Some(0x8A)]);
    world.advance(seconds(1));
    assert_eq!(refusals(&world), [None, Some(0x8A)]);
    assert_eq!(world.broker.bans().in_force(world.now()).len(), 1);
    world.power_cut(seconds(1));
    assert_eq!(stored_count(&world), 1);
}
