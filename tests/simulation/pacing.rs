//! Plain subscribers that state no Receive Maximum.

use crate::support::*;

fn behind(world: &World, connect: &Connect, count: usize) -> Link {
    let link = world.subscriber(connect, "t", 1);
    world.publish(numbered("t", 0..count));
    link
}

#[test]
fn a_slow_subscriber_is_sent_little_ahead() {
    let world = World::new("");
    let mut slow = behind(&world, &Connect::new("a").version(Version::V311), 900);
    let mut held = slow.arrived();
    for _ in 0..200 {
        assert!((20..30).contains(&held.len()), "{}", held.len());
        world.advance(millis(100));
        slow.acknowledge(&[held.remove(0)]);
        held.extend(slow.arrived());
    }
}

#[test]
fn a_fast_subscribers_window_triples_with_each_round_trip_and_narrows_after_a_pause() {
    let world = World::new("");
    let mut fast = behind(&world, &Connect::new("a"), 2420);
    assert_eq!([(); 5].map(|()| fast.received().len()), [20, 60, 180, 540, 1620]);
    world.advance(seconds(2));
    world.publish(numbered("t", 0..100));
    assert_eq!(fast.arrived().len(), 20);
}

#[test]
fn a_stated_receive_maximum_is_used_at_once() {
    let mut link = behind(&World::new(""), &Connect::new("a").with(ReceiveMaximum(500)), 900);
    assert_eq!(link.arrived().len(), 500);
}

#[test]
fn what_is_sent_again_is_paced_too_and_qos_0_does_not_pass_it() {
    let world = World::new("");
    let mut first = behind(&world, &Connect::persistent("a").with(ReceiveMaximum(100)), 100);
    assert_eq!(first.arrived().len(), 100);
    first.crash();
    let mut second = world.connect(&Connect::persistent("a"));
    world.publish([Message::new("t", "100").qos(0)]);
    assert_eq!(numbers(&second.received()), Vec::from_iter(0..20));
    assert_eq!(numbers(&second.drain()), Vec::from_iter(20..=100));
}

#[test]
fn messages_that_a_client_passes_over_do_not_stall_it() {
    let mut board = behind(&World::new(""), &Connect::new("a").version(Version::V311), 100);
    assert_eq!(board.arrived().len(), 20);
    board.send(&frame(0xC0, &[]));
    assert_eq!(numbers(&board.received()), [20]);
    assert_eq!(board.arrived().len(), 22);
}
