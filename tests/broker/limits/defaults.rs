//! Limits at their default values, on the real binary: the most that fits, and then one more.

use std::io::{Read, Write};

use divvy_mqtt::topic::ExchangeType;

use super::capped::*;
use crate::support::reason::*;
use crate::support::*;

#[test]
fn a_packet_may_take_32_mib() {
    let mut broker = Capped::at(256, "");
    let mut client = broker.client();
    client.send(&publish_of_size(32 * MIB));
    assert_eq!(client.expect_step(Step::PubAck, 1), NO_MATCHING_SUBSCRIBERS);
    client.send(&publish_of_size(32 * MIB + 1)[..5]);
    broker.expect_refusal(&mut client, PACKET_TOO_LARGE, "limits.max_packet_size");
}

#[test]
fn connect_may_take_256_kib() {
    let mut broker = Capped::at(128, "");
    let (mut fits, mut over) = (broker.open(), broker.open());
    fits.send(&connect_of_size(256 * KIB));
    assert_eq!(fits.expect_connack(), SUCCESS);
    over.send(&connect_of_size(256 * KIB + 1)[..100]);
    broker.expect_refusal(&mut over, PACKET_TOO_LARGE, "limits.max_connect_size");
}

#[test]
fn the_least_buffer_memory_takes_the_largest_packet() {
    let mut broker = Capped::at(256, "limits.max_buffer_memory = '64MiB'");
    let mut client = broker.client();
    client.send(&publish_of_size(32 * MIB));
    assert_eq!(client.expect_step(Step::PubAck, 1), NO_MATCHING_SUBSCRIBERS);
    broker.expect_unharmed();
}

#[test]
fn unfinished_connects_count_against_the_buffer_memory() {
    let mut broker =
        Capped::at(128, "limits = { max_packet_size = '256KiB', max_buffer_memory = '512KiB' }");
    let connect = connect_of_size(256 * KIB);
    let (most, last) = connect.split_at(connect.len() - 1);
    let (mut first, mut second) = (broker.open(), broker.open());
    first.send(most);
    eventually("it to be read", || {
        (broker.status().totals.bytes_in > most.len() as u64).then_some(())
    });
    second.send(most);
    broker.expect_refusal(&mut second, QUOTA_EXCEEDED, "limits.max_buffer_memory");
    first.send(last);
    assert_eq!(first.expect_connack(), SUCCESS);
}

#[test]
fn a_client_may_have_128_aliases_for_256_kib_of_topics() {
    let mut broker = Capped::at(128, "");
    let aliased = |alias, size| Message::new(&"t".repeat(size), "").with(TopicAlias(alias));
    for (excess, code, limit) in [
        (aliased(129, 1), TOPIC_ALIAS_INVALID, "Topic Alias Maximum"),
        (aliased(128, 2 * KIB + 1), QUOTA_EXCEEDED, "256 KiB"),
    ] {
        let mut client = broker.client();
        (1..=128).for_each(|alias| client.publish(aliased(alias, 2 * KIB)));
        client.start_publish(excess);
        broker.expect_refusal(&mut client, code, limit);
    }
}

#[test]
fn a_topic_may_have_128_levels_and_at_most_1024() {
    for (levels, settings) in [(128, ""), (1024, "limits.max_topic_levels = 1024")] {
        let mut broker = Capped::at(128, settings);
        let mut client = broker.client();
        let path = |level, count| vec![level; count].join("/");
        for (prefix, level) in [("", "a"), ("", "+"), ("$queue/", "+"), ("$match/", "**")] {
            let [fits, over] =
                [levels, levels + 1].map(|it| format!("{prefix}{}", path(level, it)));
            assert_eq!(
                client.subscribe_with(&[(&fits, 1), (&over, 1)], &[]),
                [1, TOPIC_FILTER_INVALID]
            );
            client.publish(Message::new(&path("a", levels), "deep"));
            assert_eq!(client.take().text(), "deep");
            client.unsubscribe(&fits);
        }
        client.start_publish(Message::new(&path("a", levels + 1), ""));
        broker.expect_refusal(&mut client, TOPIC_NAME_INVALID, "limits.max_topic_levels");
    }
}

#[test]
fn a_topic_may_hold_a_space_but_no_control_character() {
    let mut broker = Capped::at(128, "");
    let mut client = broker.client();
    client.publish(Message::new("\u{20}", ""));
    client.start_publish(Message::new("\u{1f}", ""));
    broker.expect_refusal(&mut client, TOPIC_NAME_INVALID, "control character");
}

#[test]
fn keep_alive_and_session_expiry_are_cut_only_above_their_limits() {
    let broker = Capped::at(128, "limits = { max_keep_alive = '60s', max_session_expiry = '60s' }");
    for (asked, is_cut) in [(60, false), (61, true)] {
        let connect = Connect::new("a").keep_alive(asked).with(SessionExpiry(asked.into()));
        let granted = broker.connect(&connect).granted;
        assert_eq!(find!(granted, ServerKeepAlive), is_cut.then_some(60));
        assert_eq!(find!(granted, SessionExpiry), is_cut.then_some(60));
    }
}

#[test]
fn a_connection_has_32768_messages_or_8_mib_in_flight_and_the_rest_waits() {
    let mut broker = Capped::at(128, "");
    for (size, most) in [(1, 32_768), (MIB, 8)] {
        let mut reader = broker.connect(&Connect::new("").with(ReceiveMaximum(u16::MAX - 1)));
        reader.subscribe("t", 1);
        broker.client().publish_all(vec![Message::new("t", vec![0; size]); most + 1]);
        let in_flight = Vec::from_iter((0..most).map(|_| reader.receive()));
        reader.expect_nothing();
        broker.expect_unharmed();
        in_flight.iter().for_each(|message| reader.acknowledge(message));
        reader.take_exactly(1);
        reader.disconnect();
    }
}

#[test]
fn qos_0_waits_up_to_16_mib_and_is_then_dropped_and_counted() {
    let mut broker = Capped::at(128, "");
    let (mut reader, mut publisher) = (broker.client(), broker.client());
    reader.subscribe("t", 0);
    let megabyte = Message::new("t", vec![0; 64 * KIB]).qos(0).encode(V5).repeat(16);
    let mut dropped_of = |megabytes| {
        (0..megabytes).for_each(|_| publisher.send(&megabyte));
        publisher.publish(Message::new("after", ""));
        let dropped = broker.status().dropped as usize;
        broker.expect_unharmed();
        reader.take_exactly(16 * megabytes - dropped);
        dropped
    };
    assert_eq!(dropped_of(15), 0);
    // The sockets' buffers take some megabytes too.
    assert!(dropped_of(200) > 16 * 100);
}

#[test]
fn memory_goes_back_to_the_system_once_the_broker_is_quiet() {
    let broker = Capped::at(256, "");
    let memory = || broker.daemon.memory_kib("RssAnon") * KIB;
    let before = memory();
    let stalled = ["a", "b", "c", "d", "e", "f"].map(|topic| {
        let mut client = broker.client();
        client.subscribe(topic, 0);
        let mut publisher = broker.client();
        publisher.send(&Message::new(topic, [0; 8000]).qos(0).encode(V5).repeat(1800));
        publisher.ping();
        client
    });
    assert!(memory() > before + 40 * MIB);
    drop(stalled);
    eventually("the memory to go back", || (memory() < before + 16 * MIB).then_some(()));
}

#[test]
fn memory_goes_back_when_most_retained_messages_are_deleted() {
    let broker = Capped::at(256, "");
    let memory = || broker.daemon.memory_kib("RssAnon") * KIB;
    let (before, mut client) = (memory(), broker.client());
    let mut retain = |payload: &[u8], is_chosen: fn(&usize) -> bool| {
        let message = |number| Message::new(&format!("t/{number}"), payload).qos(0).retained();
        let chosen = (0..60_000).filter(is_chosen);
        client.send(&Vec::from_iter(chosen.flat_map(|number| message(number).encode(V5))));
        client.ping();
    };
    retain(&[1; 900], |_| true);
    assert!(memory() > before + 50 * MIB);
    retain(&[], |number| number % 30 != 0);
    eventually("the memory to go back", || (memory() < before + 20 * MIB).then_some(()));

    client.subscribe("t/#", 0);
    (0..2000).for_each(|_| assert_eq!(client.take().payload, [1; 900]));
}

#[test]
fn a_websocket_message_may_be_a_little_larger_than_a_packet() {
    let mut broker = Capped::at(128, "limits.max_packet_size = '1MiB'");
    let (before_connack, after) = (256 * KIB + 64 * KIB, MIB + 4 * MIB);
    let mut client = Client::over(broker.dial_websocket(), V5, WebSocket::open);
    client.send(&[connect_of_size(256 * KIB), publish_of_size(64 * KIB)].concat());
    assert_eq!(client.expect_connack(), SUCCESS);
    client.send(&publish_of_size(MIB).repeat(5));
    (0..6).for_each(|_| assert_eq!(client.expect_step(Step::PubAck, 1), NO_MATCHING_SUBSCRIBERS));

    for (limit, key) in [(before_connack, "max_connect_size"), (after, "max_packet_size")] {
        let mut socket = WebSocket::open(broker.dial_websocket());
        if limit == after {
            socket.send(opcode::BINARY, &Connect::new("").encode());
            socket.receive().unwrap();
        }
        socket.send_part(opcode::BINARY, limit + 1, &[]).unwrap();
        assert_eq!(socket.expect_close(), 1009);
        broker.expect_logged(&format!("limit of {limit}, which follows from limits.{key}"));
    }
}

#[test]
fn a_websocket_upgrade_may_take_16_kib_in_100_headers() {
    // What `WebSocket::request` adds.
    const OWN: (usize, usize) = (4, 147);
    let mut broker = Capped::at(128, "");
    let status = |headers: String| WebSocket::request(broker.dial_websocket(), &headers).status();
    let many = |count| status("A: b\r\n".repeat(count - OWN.0));
    let long = |size| status(format!("A: {}\r\n", "b".repeat(size - OWN.1 - 5)));
    assert_eq!([many(100), many(101), long(16 * KIB), long(16 * KIB + 1)], [101, 400, 101, 400]);
    broker.expect_logged("16 KiB or 100 headers");
}

#[test]
fn the_admin_address_takes_a_uri_of_under_64_kib() {
    let mut broker = Capped::at(128, "");
    for (size, expected) in [(65_534, b"HTTP/1.1 200"), (65_535, b"HTTP/1.1 414")] {
        let (mut socket, mut answer) = (dial(broker.admin_address()), [0; 12]);
        let request = format!("GET {:x<size$} HTTP/1.1\r\nHost: localhost\r\n\r\n", "/healthz?");
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, expected);
    }
    broker.expect_unharmed();
}

#[test]
fn the_login_files_are_checked_against_their_limits() {
    let passwords = concat!(
        include_str!("../../data/auth/mosquitto.passwd"),
        include_str!("../../data/auth/long-salts.passwd")
    );
    let cost = |usual: &str, cost: String| ("password_file", passwords.replacen(usual, &cost, 1));
    let files = |over: usize| {
        [
            (cost("$101$", format!("${}$", 5_000_000 + over)), "5000000"),
            (cost("m=64", format!("m={}", 262_144 + over)), "262144"),
            (cost("t=1", format!("t={}", 16 + over)), "t=16"),
            (("acl_file", format!("topic {}", vec!["a"; 256 + over].join("/"))), "256 levels"),
        ]
    };
    for over in [0, 1] {
        for ((key, text), limit) in files(over) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text).unwrap();
            let config = format!("{FREE_PORTS}auth.{key} = {:?}", file.path());
            let mut check = Daemon::run("check --config divvy.toml", &config);
            assert_eq!(check.wait().success(), over == 0, "{limit}");
            assert_eq!(check.log().contains(limit), over == 1, "{limit}");
        }
    }
}

/// In this process, since the API would sync each one.
#[test]
fn there_may_be_100000_exchanges_with_names_of_1024_bytes() {
    let broker = Broker::start();
    let declare = |name: &str| {
        let outcome = broker.server().broker().exchanges.declare(name, ExchangeType::Topic);
        outcome.map_err(|error| error.to_string())
    };
    assert_eq!(declare(&"n".repeat(1024)), Ok(()));
    assert!(declare(&"n".repeat(1025)).unwrap_err().contains("1024 bytes"));
    (1..100_000).for_each(|number| declare(&number.to_string()).unwrap());
    assert!(declare("another").unwrap_err().contains("100000 exchanges"));
}
