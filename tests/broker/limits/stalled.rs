//! Subscribers that take nothing, and what the log says of them.

use super::capped::{Capped, KIB};
use crate::support::*;

/// Its one delivery stays unanswered, so all that follows waits behind the next.
fn stalled(broker: &Capped, filter: &str, topic: &str) -> Client {
    let mut client = broker.connect(&Connect::new(topic).with(ReceiveMaximum(1)));
    client.subscribe(filter, 1);
    broker.client().publish_all(vec![Message::new(topic, ""); 2]);
    client
}

fn flood(broker: &Capped, topic: &str, kibibytes: usize) {
    let mut publisher = broker.client();
    publisher.send(&Message::new(topic, vec![0; 8 * KIB]).qos(0).encode(V5).repeat(kibibytes / 8));
    publisher.publish(Message::new("after", ""));
}

#[test]
fn the_log_names_whoever_loses_qos_0_messages_at_its_own_limit() {
    let mut broker = Capped::at(128, "limits.max_qos0_backlog = '100KiB'");
    for (filter, topic, who) in [("one", "one", "subscriber"), ("$share/two/two", "two", "group")] {
        let _stalled = stalled(&broker, filter, topic);
        flood(&broker, topic, 1000);
        let line = broker.daemon.logged(&format!("a slow {who} loses QoS 0 messages"));
        assert!(line.contains(topic) && line.contains("limits.max_qos0_backlog"), "{line}");
    }
    broker.expect_unharmed();
}

#[test]
fn the_log_names_whoever_loses_qos_0_messages_to_a_shortage() {
    let mut broker =
        Capped::at(128, "[limits]\nmax_packet_size = '1MiB'\nmax_buffer_memory = '4MiB'");
    let _stalled = ["left", "right"].map(|topic| {
        let client = stalled(&broker, topic, topic);
        flood(&broker, topic, 600);
        client
    });
    let line = broker.daemon.logged("a slow subscriber loses QoS 0 messages");
    assert!(line.contains("limits.max_buffer_memory"), "{line}");
    broker.expect_unharmed();
}

#[test]
fn the_log_names_a_subscriber_whose_window_a_shortage_narrows() {
    let mut broker =
        Capped::at(128, "[limits]\nmax_packet_size = '1MiB'\nmax_buffer_memory = '4MiB'");
    let mut hoarder = broker.connect(&Connect::new("hoarder"));
    hoarder.subscribe("t", 1);
    for _ in 0..20 {
        broker.client().publish(Message::new("t", vec![0; 100 * KIB]));
    }
    assert!(broker.daemon.logged("is sent no more until it acknowledges").contains("hoarder"));
    broker.expect_unharmed();
}
