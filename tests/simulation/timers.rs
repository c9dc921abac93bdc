//! Every timer fires on time, and never early.

use std::time::Duration;

use divvy_mqtt::metrics::Counter;

use crate::support::*;

const INSTANT: Duration = Duration::from_micros(1);

fn with_will(connect: Connect, delay_seconds: u32) -> Connect {
    connect.will(Message::new("wills", "gone").with(WillDelay(delay_seconds)))
}

#[test]
fn silence_ends_a_connection_at_one_and_a_half_keep_alives() {
    let world = World::new("");
    let mut client = world.connect(&Connect::new("a").keep_alive(10));
    world.advance(seconds(14));
    client.send(&frame(0xC0, &[]));
    assert_eq!(client.reply(), Some(Packet::PingResp));
    world.advance(seconds(15) - INSTANT);
    assert_eq!(client.disconnected(), None);
    world.advance(INSTANT);
    assert_eq!(client.disconnected(), Some(0x8D), "[MQTT-3.1.2-22]");
}

#[test]
fn a_connection_has_the_connect_timeout_however_its_bytes_trickle() {
    let world = World::new("");
    let mut link = Link::open(&world, Version::V5);
    for byte in &Connect::new("slow").encode()[..9] {
        world.advance(seconds(1));
        link.send(&[*byte]);
        assert!(!link.is_closed());
    }
    world.advance(seconds(1));
    assert!(link.is_closed());
}

#[test]
fn a_conversation_cut_at_any_byte_is_understood() {
    let message = Message::new("t", vec![7; 200]).with(ContentType("x".into()));
    let parts = [
        Connect::new("a").encode(),
        Version::V5.subscribe(1, &[("t", 0)], &[]),
        message.encode(Version::V5),
    ];
    let (world, bytes) = (World::new(""), parts.concat());
    let cuts = (1..bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
    for reads in cuts.chain([bytes.chunks(1).collect()]) {
        let mut link = Link::open(&world, Version::V5);
        reads.iter().for_each(|read| link.send(read));
        assert_eq!(link.arrived(), [Message { qos: 0, id: 0, ..message.clone() }]);
        assert_eq!(link.packets().len(), 3, "CONNACK, SUBACK and PUBACK");
    }
}

#[test]
fn a_session_lasts_exactly_its_expiry_interval() {
    let world = World::new("");
    let connect = Connect::persistent("a");
    world.connect(&connect).crash();
    world.advance(seconds(3600) - INSTANT);
    let resumed = world.connect(&connect);
    assert!(resumed.session_present);
    resumed.crash();
    world.advance(seconds(3600));
    assert_eq!(world.broker.session_count(), 0, "[MQTT-4.1.0-2]");
}

#[test]
fn a_will_waits_exactly_its_delay() {
    let world = World::new("");
    let mut watcher = world.subscriber(&Connect::new("watcher"), "wills", 1);
    world.connect(&with_will(Connect::persistent("a"), 30)).crash();
    world.advance(seconds(30) - INSTANT);
    assert_eq!(watcher.drain(), []);
    world.advance(INSTANT);
    assert_eq!(watcher.drain().len(), 1, "[MQTT-3.1.2-8]");
    world.advance(seconds(3600));
    assert_eq!(watcher.drain(), [], "[MQTT-3.1.2-10]");
}

#[test]
fn a_client_that_returns_within_the_delay_has_no_will_published() {
    let world = World::new("");
    let mut watcher = world.subscriber(&Connect::new("watcher"), "wills", 1);
    world.connect(&with_will(Connect::persistent("a"), 30)).crash();
    world.advance(seconds(29));
    let _back = world.connect(&Connect::persistent("a"));
    world.advance(seconds(60));
    assert_eq!(watcher.drain(), [], "[MQTT-3.1.3-9]");
}

#[test]
fn waiting_messages_count_down_and_expire_without_a_consumer() {
    // The first waits in memory, the second on disk.
    for keeper in [Connect::new("a"), Connect::persistent("a")] {
        let world = World::new("");
        let keeper = world.worker(&keeper);
        let lives = [100, 5, 5, 100, 5].into_iter().zip(numbered("jobs/a", 0..5));
        world.publish(lives.map(|(life, message)| message.with(MessageExpiry(life))));
        keeper.crash();
        world.advance(seconds(5));
        assert_eq!(world.report().backlog, 5);
        world.advance(seconds(3));
        assert_eq!(
            (world.report().backlog, world.count(Counter::Expired)),
            (2, 3),
            "[MQTT-3.3.2-5]"
        );
        let left = world.worker(&Connect::new("b")).drain();
        assert_eq!(numbers(&left), [0, 3]);
        assert_eq!(find!(left[0].properties, MessageExpiry), Some(92), "[MQTT-3.3.2-6]");
    }
}

#[test]
fn an_offline_sessions_expired_messages_leave_the_disk() {
    let world = World::new("");
    world.subscriber(&Connect::persistent("a"), "t", 1).disconnect();
    let life = |number: usize| MessageExpiry(if number.is_multiple_of(1000) { 100 } else { 5 });
    world.publish(
        (0..5000).map(|number| Message::new("t", format!("{number:100}")).with(life(number))),
    );
    world.advance(seconds(8));
    assert_eq!(world.count(Counter::Expired), 4995);
    assert_eq!(
        numbers(&world.connect(&Connect::persistent("a")).drain()),
        [0, 1000, 2000, 3000, 4000]
    );
}

#[test]
fn an_expired_retained_message_is_removed() {
    let world = World::new("");
    world.publish([Message::new("t", "x").retained().with(MessageExpiry(5))]);
    world.advance(seconds(5) + INSTANT);
    assert_eq!(world.subscriber(&Connect::new("a"), "t", 1).drain(), []);
    world.advance(seconds(1));
    assert_eq!(world.broker.router.retained.count(), 0);
}
