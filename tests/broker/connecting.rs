//! The start and the end of a connection.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn connack_states_the_configured_limits_and_withholds_no_feature() {
    let broker =
        Broker::with("[limits]\nreceive_maximum=7\ntopic_alias_maximum=8\nmax_packet_size=9000");
    let granted = broker.client().granted;
    for limit in [ReceiveMaximum(7), TopicAliasMaximum(8), MaximumPacketSize(9000)] {
        assert!(granted.contains(&limit), "{limit:?} is not in {granted:?}");
    }
    assert_eq!(find!(granted, MaximumQos), None);
    for feature in [
        RetainAvailable,
        WildcardsAvailable,
        SubscriptionIdsAvailable,
        SharedSubscriptionsAvailable,
    ] {
        assert!(!granted.contains(&feature(0)), "{granted:?}");
    }
}

/// [MQTT-3.1.2-28]
#[test]
fn response_information_is_not_given_even_on_request() {
    let broker = Broker::start();
    for wanted in [0, 1] {
        let client = broker.connect(&Connect::new("").with(RequestResponseInformation(wanted)));
        assert_eq!(find!(client.granted, ResponseInformation), None);
    }
}

/// [MQTT-3.1.3-2], [MQTT-3.1.3-5]
/// [MQTT3-3.1.3-2], [MQTT3-3.1.3-5]
#[test]
fn client_ids_that_differ_at_all_have_sessions_of_their_own() {
    let longest = "x".repeat(65_535);
    let ids = ["a", "A", "0123456789abcdefghijklm", "nopqrstuvwxyzABCDEFGHIJ", "KLMNOPQRSTUVWXYZ"];
    let ids = [&ids[..], &["\u{FEFF}a", "a ", "é/+/#", &longest]].concat();
    in_both_standards(|broker, version| {
        for is_known in [false, true] {
            for id in &ids {
                let client = broker.connect(&Connect::persistent(id).version(version));
                assert_eq!(client.session_present, is_known, "{id:.30}");
            }
        }
    });
}

/// [MQTT-3.1.3-6], [MQTT-3.1.3-7], [MQTT-3.2.2-16]
/// [MQTT3-3.1.3-6]
#[test]
fn clients_without_an_id_each_get_their_own() {
    let broker = Broker::start();
    let mut clients: Vec<_> = (0..25).map(|_| broker.client()).collect();
    let ids: HashSet<_> =
        clients.iter().map(|client| find!(client.granted, AssignedClientId).unwrap()).collect();
    assert_eq!(ids.len(), clients.len());

    clients.extend((0..2).map(|_| broker.connect(&Connect::new("").version(V311))));
    clients.iter_mut().for_each(Client::ping);
}

/// [MQTT-3.1.3-7]
#[test]
fn an_assigned_id_resumes_its_session() {
    let broker = Broker::start();
    let id = find!(broker.connect(&Connect::persistent("")).granted, AssignedClientId).unwrap();
    assert!(broker.connect(&Connect::persistent(&id)).session_present);
}

/// [MQTT-3.1.4-3]
/// [MQTT3-3.1.4-2]
#[test]
fn a_second_connection_with_the_same_id_displaces_the_first() {
    let broker = Broker::start();
    let mut first = broker.connect(&Connect::new("twin"));
    let mut second = broker.connect(&Connect::new("twin").version(V311));
    assert_eq!(first.expect_disconnect(), reason::SESSION_TAKEN_OVER);

    let mut third = broker.connect(&Connect::new("twin"));
    second.expect_close();
    third.ping();
}

/// [MQTT-3.1.4-5], [MQTT-3.2.0-1], [MQTT-3.8.4-1], [MQTT-3.8.4-2]
/// [MQTT3-3.1.4-4], [MQTT3-3.2.0-1], [MQTT3-3.8.4-1], [MQTT3-3.8.4-2]
#[test]
fn packets_sent_without_waiting_for_connack_are_served() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut client = broker.open(version);
        let packets = [
            Connect::new("eager").version(version).encode(),
            version.subscribe(9, &[("echo", 0)], &[]),
            Message::new("echo", "hello").qos(0).encode(version),
        ];
        client.send(&packets.concat());
        assert_eq!(client.expect_connack(), reason::SUCCESS);
        assert_eq!(client.reply(), Packet::SubAck { id: 9, reasons: vec![0] });
        assert_eq!(client.take().text(), "hello");
    }
}

#[test]
fn packets_may_arrive_a_byte_at_a_time() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 0);
    let mut client = broker.open(V5);
    let message = Message::new("t", [b'x'; 200]);
    for byte in [Connect::new("slow").encode(), message.encode(V5)].concat() {
        client.send(&[byte]);
        // Gives the server time to read each byte by itself.
        subscriber.ping();
    }
    assert_eq!(subscriber.take().payload, message.payload);
}

#[test]
fn a_publish_is_delivered_though_its_sender_leaves_at_once() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("t", 0);
    for qos in [0, 1] {
        for farewell in [frame(0xE0, &[]), Vec::new()] {
            let publish = Message::new("t", "last words").qos(qos).encode(V5);
            let mut client = broker.open(V5);
            client.send(&[Connect::new("").encode(), publish, farewell].concat());
            client.crash();
            assert_eq!(subscriber.take().text(), "last words");
        }
    }
}

/// [MQTT3-3.14.4-2]
#[test]
fn nothing_behind_a_disconnect_is_served() {
    in_both_standards(|broker, version| {
        let mut subscriber = broker.subscriber("t", 0);
        let mut client = broker.client_in(version);
        client.send(&[frame(0xE0, &[]), Message::new("t", "late").encode(version)].concat());
        client.expect_close();
        subscriber.expect_nothing();
    });
}

/// [MQTT-3.1.2-22], [MQTT-3.2.2-22], [MQTT-3.12.4-1]
/// [MQTT3-3.1.2-24], [MQTT3-3.12.4-1]
#[test]
fn only_silence_past_one_and_a_half_keep_alives_ends_a_connection() {
    let broker = Broker::start();
    let mut without_keep_alive = broker.connect(&Connect::new("patient").version(V311));
    let mut old = broker.connect(&Connect::new("old").version(V311).keep_alive(1));
    let mut new = broker.connect(&Connect::new("new").keep_alive(1));

    std::thread::sleep(Duration::from_millis(200));
    let last_packet = Instant::now();
    new.ping();
    assert_eq!(find!(new.granted, ServerKeepAlive), None);
    assert_eq!(new.expect_disconnect(), reason::KEEP_ALIVE_TIMEOUT);
    assert!(last_packet.elapsed() >= Duration::from_millis(1500));
    old.expect_close();
    without_keep_alive.ping();
}

/// [MQTT-3.2.2-21]
#[test]
fn server_keep_alive_replaces_a_longer_one_where_the_client_can_be_told() {
    let broker = Broker::with("limits.max_keep_alive = '1s'");
    let mut cannot_be_told = broker.connect(&Connect::new("old").version(V311).keep_alive(600));
    let mut told = [0, 600].map(|seconds| broker.connect(&Connect::new("").keep_alive(seconds)));
    for client in &mut told {
        assert_eq!(find!(client.granted, ServerKeepAlive), Some(1));
        assert_eq!(client.expect_disconnect(), reason::KEEP_ALIVE_TIMEOUT);
    }
    cannot_be_told.ping();
}

#[test]
fn stopping_the_server_tells_its_clients() {
    let broker = Broker::start();
    let mut new = broker.client();
    let mut old = broker.connect(&Connect::new("old").version(V311));
    broker.stop();
    assert_eq!(new.expect_disconnect(), reason::SERVER_SHUTTING_DOWN);
    old.expect_close();
}
