//! `max_publish_rate` and `max_publish_bytes`.

use divvy_mqtt::metrics::Counter;

use crate::support::*;

fn flood(count: usize) -> Vec<Message> {
    numbered("a", 0..count).into_iter().map(|it| Message { qos: 0, ..it }).collect()
}

/// How many messages have come by now, and by the end of each of the next seconds.
fn progress(world: &World, publisher: &mut Link, reader: &mut Link, count: usize) -> Vec<usize> {
    let mut total = 0;
    let second = |index| {
        for _ in 0..if index == 0 { 0 } else { 50 } {
            world.advance(millis(20));
            publisher.is_read();
        }
        total += reader.drain().len();
        total
    };
    (0..=count).map(second).collect()
}

#[test]
fn after_a_burst_of_one_second_a_flood_goes_at_the_rate_and_none_of_it_is_lost() {
    for version in VERSIONS {
        let world = World::new("limits.max_publish_rate = 500");
        let mut all = world.subscriber(&Connect::new("all"), "a", 0);
        let mut reader = world.subscriber(&Connect::new("reader"), "a", 0);
        let mut device = world.connect(&Connect { version, ..Connect::new("device") });
        device.start_publishing(flood(1800));
        assert!(!device.is_read());
        assert!(world.broker.client("device", world.now()).unwrap().is_throttled);
        assert_eq!(progress(&world, &mut device, &mut reader, 3), [500, 1000, 1500, 1800]);
        assert_eq!(numbers(&all.drain()), Vec::from_iter(0..1800));
        assert!(device.is_read());
        assert_eq!(world.count(Counter::ClientsThrottled), 1);

        world.advance(seconds(60));
        assert!(!world.broker.client("device", world.now()).unwrap().is_throttled);
        device.start_publishing(flood(1800));
        assert_eq!(reader.drain().len(), 500);
    }
}

#[test]
fn a_message_over_a_second_of_bytes_passes_and_is_then_paid_for() {
    let world = World::new("limits.max_publish_bytes = 1000");
    let mut reader = world.subscriber(&Connect::new("reader"), "a", 0);
    let mut device = world.connect(&Connect::new("device"));
    device.start_publishing(vec![Message::new("a", "x".repeat(2400)); 3]);
    assert_eq!(progress(&world, &mut device, &mut reader, 4), [1, 1, 2, 2, 3]);
}

#[test]
fn a_slowed_client_is_not_timed_out_and_hears_a_pingresp_within_its_keep_alive() {
    let world = World::new("limits.max_publish_rate = 1");
    let mut device = world.connect(&Connect { keep_alive: 2, ..Connect::new("device") });
    device.start_publishing(flood(30));
    for _ in 0..10 {
        device.is_read();
        world.advance(seconds(2));
        assert_eq!(device.packets(), [Packet::PingResp]);
    }
    assert!(!device.is_closed());
}

#[test]
fn a_slowed_client_still_receives_and_its_disconnect_waits_its_turn() {
    let world = World::new("limits.max_publish_rate = 10");
    let mut reader = world.subscriber(&Connect::new("reader"), "a", 0);
    let device = Connect::new("device").will(Message::new("a", "lost"));
    let mut device = world.subscriber(&device, "orders", 1);
    device.start_publishing(flood(30));
    device.send(&frame(0xE0, &[]));
    device.hang_up();
    world.publish(numbered("orders", [7]));
    assert_eq!(numbers(&device.arrived()), [7]);
    assert_eq!(progress(&world, &mut device, &mut reader, 3), [10, 20, 30, 30]);
    assert!(device.is_closed());
}

#[test]
fn a_user_may_have_a_rate_of_its_own_and_a_reload_frees_a_slowed_client() {
    let mut world = World::new(
        "limits.max_publish_rate = 10\n[[quota]]\nuser = 'backend'\nmax_publish_rate = 1000",
    );
    let mut reader = world.subscriber(&Connect::new("reader"), "a", 0);
    world.as_user("backend").connect(&Connect::new("b")).start_publishing(flood(1100));
    assert_eq!(reader.drain().len(), 1000);
    let mut device = world.as_user("device").connect(&Connect::new("d"));
    device.start_publishing(flood(1100));
    assert_eq!(reader.drain().len(), 10);
    world.reload("");
    assert_eq!(progress(&world, &mut device, &mut reader, 1)[1], 1090);
}

#[test]
fn resuming_a_session_earns_no_new_burst() {
    let world = World::new("limits.max_publish_rate = 10");
    let mut reader = world.subscriber(&Connect::new("reader"), "a", 0);
    for _ in 0..3 {
        world.connect(&Connect::persistent("device")).start_publishing(flood(10));
    }
    assert_eq!(reader.drain().len(), 10);
}
