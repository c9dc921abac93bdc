//! A subscription's retained messages keep their place in its backlog, across restarts too.

use crate::support::*;

fn reader() -> Connect {
    Connect::persistent("reader").with(ReceiveMaximum(1))
}

/// A reader whose window is full, with the message that fills it.
fn busy_reader(world: &World) -> (Link, Vec<Message>) {
    let mut link = world.subscriber(&reader(), "t/+", 1);
    world.publish(numbered("t/a", [0]));
    let first = link.arrived();
    (link, first)
}

/// Has 1 and the retained 2 wait for the reader, which then asks for the retained messages.
fn ask_behind_older_values(world: &World, link: &mut Link) {
    world.publish([Message::new("t/a", "1"), Message::new("t/a", "2").retained()]);
    link.subscribe("t/+", 1);
}

#[test]
fn later_messages_that_expire_do_not_move_retained_ones_ahead() {
    for is_on_disk in [false, true] {
        let world = World::new("");
        let (mut link, _) = busy_reader(&world);
        ask_behind_older_values(&world, &mut link);
        if is_on_disk {
            link.hang_up();
        }
        world.publish(vec![Message::new("t/b", "9").with(MessageExpiry(1)); 2]);
        world.publish(numbered("t/a", [3]));
        world.advance(seconds(5));
        assert_eq!(numbers(&world.connect(&reader()).drain()), [0, 1, 2, 2, 3]);
    }
}

#[test]
fn later_qos_0_that_goes_with_a_connection_does_not_move_retained_messages_ahead() {
    let world = World::new("");
    let (mut link, _) = busy_reader(&world);
    ask_behind_older_values(&world, &mut link);
    world.publish(vec![Message::new("t/b", "9").qos(0); 2]);
    link.crash();
    assert_eq!(numbers(&world.connect(&reader()).drain()), [0, 1, 2, 2]);
}

#[test]
fn earlier_messages_that_expire_do_not_hold_retained_ones_back() {
    let world = World::new("");
    let (mut link, first) = busy_reader(&world);
    world.publish([Message::new("t/b", "9").with(MessageExpiry(1))]);
    ask_behind_older_values(&world, &mut link);
    world.publish(numbered("t/a", [3]));
    world.advance(seconds(5));
    link.acknowledge(&first);
    assert_eq!(numbers(&link.drain()), [1, 2, 2, 3]);
}

#[test]
fn retained_messages_keep_their_place_across_a_restart() {
    let mut world = World::new("");
    let (mut link, _) = busy_reader(&world);
    ask_behind_older_values(&world, &mut link);
    world.publish([Message::new("t/a", "3"), Message::new("t/b", "4").retained()]);
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.connect(&reader()).drain()), [0, 1, 2, 2, 3, 4]);
}

#[test]
fn a_walk_goes_on_where_it_was_after_each_restart_and_ends_for_good() {
    let mut world = World::new("");
    let value = |it: usize| Message::new(&format!("t/{it}"), it.to_string()).qos(2).retained();
    world.publish((0..5).map(value));
    let (mut link, mut seen) = (world.subscriber(&reader(), "t/+", 2), Vec::new());
    for _ in 0..7 {
        let next = link.arrived();
        link.acknowledge(&next);
        seen.extend(numbers(&next));
        world.settle();
        world.power_cut(seconds(1));
        link = world.connect(&reader());
    }
    assert_eq!(seen, [0, 1, 2, 3, 4]);
}

#[test]
fn messages_in_flight_stay_ahead_of_retained_ones_across_a_restart() {
    let mut world = World::new("");
    let reader = Connect::persistent("reader").with(ReceiveMaximum(2));
    let mut link = world.subscriber(&reader, "t/+", 1);
    ask_behind_older_values(&world, &mut link);
    assert_eq!(numbers(&link.arrived()), [1, 2]);
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.connect(&reader).drain()), [1, 2, 2]);
}

#[test]
fn walks_that_messages_have_expired_between_all_run_before_later_ones() {
    let mut world = World::new("");
    world.publish((1..4).map(|it| Message::new(&format!("r/{it}"), it.to_string()).retained()));
    let (mut link, _) = busy_reader(&world);
    for topic in ["r/1", "r/2", "r/3"] {
        world.publish([Message::new("t/b", "9").with(MessageExpiry(1))]);
        link.subscribe(topic, 1);
        world.advance(millis(1001));
    }
    world.publish(numbered("t/a", [4]));
    world.power_cut(seconds(1));
    assert_eq!(numbers(&world.connect(&reader()).drain()), [0, 1, 2, 3, 4]);
}
