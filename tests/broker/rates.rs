//! Rates over real sockets. A busy machine only makes these slower, so each asserts a least time.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn a_listener_lets_a_crowd_in_at_its_rate_and_refuses_no_one() {
    let broker = Broker::listening("max_connection_rate = 40", "");
    let start = Instant::now();
    let mut crowd = Vec::from_iter((0..60).map(|_| broker.open(Version::V5)));
    for (number, client) in crowd.iter_mut().enumerate() {
        client.send(&Connect::new(&number.to_string()).encode());
    }
    crowd.iter_mut().for_each(|client| assert_eq!(client.expect_connack(), 0));
    assert!(start.elapsed() >= Duration::from_millis(490));
}

#[test]
fn a_flood_is_read_at_its_rate_to_the_end() {
    let broker = Broker::with("limits.max_publish_rate = 10000");
    let mut reader = broker.subscriber("a", 0);
    let flood = numbered("a", 15_000).into_iter().map(|it| Message { qos: 0, ..it });
    let (mut device, start) = (broker.client(), Instant::now());
    device.send(&Vec::from_iter(flood.flat_map(|it| it.encode(Version::V5))));
    assert_eq!(reader.take_exactly(15_000).last().unwrap().text(), "14999");
    assert!(start.elapsed() >= Duration::from_millis(490));
}
