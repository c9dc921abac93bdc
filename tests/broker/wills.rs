//! Will messages.

use std::time::{Duration, Instant};

use crate::support::*;

fn will() -> Message {
    Message::new("wills", "gone")
}

/// [MQTT-3.1.2-7], [MQTT-3.1.2-8], [MQTT-3.1.3-1]
/// [MQTT3-3.1.2-8], [MQTT3-3.1.3-1]
#[test]
fn a_will_is_published_when_the_connection_breaks() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 2);
    for (version, qos) in VERSIONS.into_iter().zip(0..) {
        let connect = Connect::new("a").version(version).login("user", "password");
        broker.connect(&connect.will(will().qos(qos))).crash();
        let message = watcher.take();
        assert_eq!((message.text(), message.qos), ("gone", qos));
    }
    watcher.expect_nothing();
}

#[test]
fn a_will_is_published_after_a_protocol_error_or_a_takeover() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 1);
    let mut faulty = broker.connect(&Connect::new("faulty").will(will()));
    faulty.send(&frame(0x00, &[]));
    assert_eq!(watcher.take().text(), "gone");

    let _displaced = broker.connect(&Connect::new("twin").will(will()));
    let _successor = broker.connect(&Connect::new("twin"));
    assert_eq!(watcher.take_exactly(1)[0].text(), "gone");
}

/// [MQTT-3.1.2-10], [MQTT-3.14.4-3]
/// [MQTT3-3.1.2-10], [MQTT3-3.14.4-3]
#[test]
fn disconnect_withdraws_the_will_unless_it_asks_for_it() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 1);
    for version in VERSIONS {
        broker.connect(&Connect::new("a").version(version).will(will())).disconnect();
    }
    let client = broker.connect(&Connect::new("b").will(Message::new("wills", "asked")));
    client.disconnect_with(reason::DISCONNECT_WITH_WILL, Vec::new());
    assert_eq!(watcher.take_exactly(1)[0].text(), "asked");
}

/// [MQTT-3.1.2-10]
/// [MQTT3-3.1.2-10], [MQTT3-3.1.2-12]
#[test]
fn a_will_does_not_pass_to_the_sessions_next_connection() {
    in_both_standards(|broker, version| {
        let mut watcher = broker.subscriber("wills", 1);
        let connect = Connect::persistent("a").version(version);
        broker.connect(&connect.clone().will(will())).crash();
        broker.connect(&connect).crash();
        watcher.take_exactly(1);
    });
}

/// [MQTT-3.1.2-14], [MQTT-3.1.2-15]
/// [MQTT3-3.1.2-16], [MQTT3-3.1.2-17]
#[test]
fn a_will_is_retained_only_if_it_says_so() {
    in_both_standards(|broker, version| {
        for retain in [false, true] {
            broker
                .connect(&Connect::new("a").version(version).will(Message { retain, ..will() }))
                .crash();
            broker.subscriber("wills", 1).take_exactly(retain.into());
        }
    });
}

/// [MQTT-3.1.2-15], [MQTT-3.1.3-10]
#[test]
fn a_will_keeps_its_retain_flag_and_all_properties_but_its_delay() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 1);
    let properties = vec![
        PayloadFormat(1),
        ContentType("text/plain".into()),
        ResponseTopic("condolences".into()),
        CorrelationData(vec![0, 0xFF]),
        UserProperty(("when".into(), "now".into())),
        UserProperty(("cause".into(), "unknown".into())),
    ];
    let will = Message { properties: properties.clone(), ..will() }.with(WillDelay(0)).retained();
    broker.connect(&Connect::new("a").will(will)).crash();
    assert_eq!(watcher.take().properties, properties);
    assert!(broker.subscriber("wills", 1).take().retain);
}

/// [MQTT-3.1.3-9]
#[test]
fn a_delayed_will_waits_and_is_cancelled_by_a_return() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 1);
    let delayed = |id, seconds| {
        Connect::persistent(id).will(Message::new("wills", id).with(WillDelay(seconds)))
    };
    broker.connect(&delayed("returns", 2)).crash();
    let _returned = broker.connect(&Connect::persistent("returns"));

    // This will is due after the cancelled one, so it shows that the other never came.
    let client = broker.connect(&delayed("stays away", 2));
    let left = Instant::now();
    client.crash();
    assert_eq!(watcher.take_exactly(1)[0].text(), "stays away");
    assert!(left.elapsed() >= Duration::from_secs(2));
}

/// [MQTT-3.1.2-8]
#[test]
fn the_end_of_the_session_cuts_a_will_delay_short() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("wills", 1);
    let will = will().with(WillDelay(3600));
    for expiry in [0, 1] {
        broker.connect(&Connect::new("").with(SessionExpiry(expiry)).will(will.clone())).crash();
        assert_eq!(watcher.take().text(), "gone");
    }
    broker.connect(&Connect::persistent("a").will(will)).crash();
    let _clean_start = broker.connect(&Connect::new("a"));
    assert_eq!(watcher.take().text(), "gone");
}
