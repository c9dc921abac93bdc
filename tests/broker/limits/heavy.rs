//! Limits that take gigabytes or a minute to reach. Up to 4 GiB of memory and 2 GiB of disk:
//!
//!     cargo test --release --test broker limits::heavy -- --ignored --test-threads 1

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::capped::*;
use crate::support::reason::*;
use crate::support::*;

const SERVER_UNAVAILABLE: u8 = 0x88;
const MINUTE: Duration = Duration::from_secs(60);

/// Returns how many were granted. The rest must have been refused for a quota.
fn subscribe_to(client: &mut Client, filters: impl Iterator<Item = String>) -> usize {
    let mut codes = Vec::new();
    for chunk in Vec::from_iter(filters).chunks(200) {
        let requests = Vec::from_iter(chunk.iter().map(|filter| (&filter[..], 1)));
        codes.extend(client.subscribe_with(&requests, &[]));
    }
    let granted = codes.iter().take_while(|&&code| code == 1).count();
    assert!(codes[granted..].iter().all(|&code| code == QUOTA_EXCEEDED));
    granted
}

/// Without `Client`, which takes two descriptors.
fn connect_all(broker: &Capped, ids: Range<usize>, connect: fn(&str) -> Connect) -> Vec<TcpStream> {
    let address = broker.daemon.address();
    let mut sockets = Vec::from_iter(ids.map(|id| {
        let mut socket = dial(address);
        // A reset leaves no TIME_WAIT, which would use up the ephemeral ports.
        SockRef::from(&socket).set_linger(Some(Duration::ZERO)).unwrap();
        socket.write_all(&connect(&id.to_string()).encode()).unwrap();
        socket
    }));
    for socket in &mut sockets {
        assert_eq!(read_frame(socket).unwrap().1[1], SUCCESS);
    }
    sockets
}

/// With its overhead it takes just under 1 MiB.
fn megabyte(topic: &str) -> Message {
    Message::new(topic, vec![0; MIB - 200])
}

/// The last publish is held for the default `hold_timeout`, and then refused.
fn expect_hold_and_refusal(broker: &mut Capped, message: Message, limit: &str) {
    let (mut publisher, sent) = (broker.client(), Instant::now());
    publisher.start_publish(message);
    broker.expect_unharmed();
    broker.expect_refusal(&mut publisher, QUOTA_EXCEEDED, limit);
    assert!(sent.elapsed() >= Duration::from_secs(5));
}

#[test]
#[ignore = "heavy"]
fn a_client_may_have_250000_subscriptions() {
    let mut broker = Capped::at(256, "");
    let filters = (0..=250_000).map(|number| format!("t/{number}"));
    assert_eq!(subscribe_to(&mut broker.client(), filters), 250_000);
    broker.expect_logged("limits.max_subscriptions");
}

#[test]
#[ignore = "heavy"]
fn a_clients_subscriptions_may_take_256_mib() {
    let (long, deep) = ("x".repeat(60_000), ["x"; 127].join("/"));
    for (prefix, rest, enough) in [
        ("", &long, 1400),
        ("", &deep, 20_000),
        ("$queue/", &long, 1400),
        ("$match/", &deep, 20_000),
    ] {
        let mut broker = Capped::at(384, "");
        let filters = (0..2 * enough).map(|number| format!("{prefix}{number}/{rest}"));
        let granted = subscribe_to(&mut broker.client(), filters);
        assert!((enough / 2..2 * enough).contains(&granted), "{granted}");
        broker.expect_logged("256 MiB");
    }
}

#[test]
#[ignore = "heavy"]
fn there_may_be_a_million_groups() {
    let mut broker = Capped::at(4096, "");
    let mut clients = [(); 5].map(|()| broker.client());
    let granted = (clients.iter_mut().enumerate()).map(|(index, client)| {
        subscribe_to(client, (0..200_001).map(|number| format!("$queue/{index}/{number}")))
    });
    assert_eq!(granted.sum::<usize>(), 1_000_000);
    broker.expect_logged("limits.max_groups");
    broker.client().subscribe("$queue/0/0", 1);
}

#[test]
#[ignore = "heavy"]
fn there_may_be_a_million_stored_sessions() {
    let mut broker = Capped::at(2048, "");
    for first in (0..1_000_000).step_by(400) {
        connect_all(&broker, first..first + 400, Connect::persistent);
    }
    let mut over = broker.open();
    over.send(&Connect::persistent("another").encode());
    broker.expect_refusal(&mut over, QUOTA_EXCEEDED, "limits.max_sessions");
    assert!(broker.connect(&Connect::persistent("0")).session_present);
}

/// The default would need a million descriptors.
#[test]
#[ignore = "heavy"]
fn there_may_be_as_many_connections_as_are_configured() {
    allow_open_files(16_000);
    let mut broker = Capped::at(128, "limits.max_connections = 15000");
    let batches = (1..15_000).step_by(500).map(|first| first..(first + 500).min(15_000));
    let _crowd = Vec::from_iter(batches.map(|ids| connect_all(&broker, ids, Connect::new)));
    let mut over = broker.open();
    over.send(&Connect::new("another").encode());
    broker.expect_refusal(&mut over, QUOTA_EXCEEDED, "limits.max_connections");
}

#[test]
#[ignore = "heavy"]
fn retained_messages_may_take_1_gib() {
    let mut broker = Capped::at(1536, "");
    let mut publisher = broker.client();
    // The last one starts below the limit, and ends above it.
    (0..=1024).for_each(|number| publisher.publish(megabyte(&format!("t/{number}")).retained()));
    expect_hold_and_refusal(&mut broker, megabyte("t").retained(), "limits.max_retained_size");
}

#[test]
#[ignore = "heavy"]
fn a_session_may_have_1_gib_waiting() {
    let mut broker = Capped::at(192, "storage.max_size = '8GiB'");
    let mut absent = broker.connect(&Connect::persistent("absent"));
    absent.subscribe("t", 1);
    absent.disconnect();
    let mut publisher = broker.client();
    (0..1024).for_each(|_| publisher.publish(megabyte("t")));
    assert!(!broker.daemon.log().contains("sessions.max_backlog"));
    (0..2).for_each(|_| publisher.publish(megabyte("t")));
    broker.expect_logged("sessions.max_backlog");

    let mut returned = broker.connect(&Connect::persistent("absent"));
    (0..=1024).for_each(|_| _ = returned.take());
    broker.expect_refusal(&mut returned, QUOTA_EXCEEDED, "sessions.max_backlog");
}

/// The default is 16 GiB.
#[test]
#[ignore = "heavy"]
fn a_group_may_fill_its_max_backlog_or_else_seven_eighths_of_the_store() {
    for (limit, named, megabytes) in [
        ("storage.max_size", "storage.max_size", 895),
        ("group_defaults.max_backlog", "max_backlog", 1023),
    ] {
        let kept = "group = [{ name = '$queue', filter = 't', keep = true }]";
        let mut broker = Capped::at(192, &format!("{limit} = '1GiB'\n{kept}"));
        let mut publisher = broker.client();
        (0..megabytes).for_each(|_| publisher.publish(megabyte("t")));
        // Small ones may overshoot, so these reach the limit whatever the overhead is.
        let small = || Message::new("t", vec![0; 64 * KIB]);
        let more = (0..32).take_while(|_| publisher.try_publish(small()) == SUCCESS).count();
        expect_hold_and_refusal(&mut broker, small(), named);

        let mut worker = broker.client();
        worker.subscribe("$queue/t", 1);
        worker.take_exactly(megabytes + more);
        publisher.publish(megabyte("t"));
    }
}

#[test]
#[ignore = "heavy"]
fn unfinished_packets_may_take_512_mib() {
    let mut broker = Capped::at(768, "");
    let packet = publish_of_size(32 * MIB);
    let (most, last) = packet.split_at(packet.len() - 1);
    let mut clients = Vec::from_iter((0..16).map(|_| broker.client()));
    clients.iter_mut().for_each(|client| client.send(most));
    eventually("it all to be read", || {
        (broker.status().totals.bytes_in > 16 * most.len() as u64).then_some(())
    });
    let mut over = broker.client();
    over.send(&most[..2 * MIB]);
    broker.expect_refusal(&mut over, QUOTA_EXCEEDED, "limits.max_buffer_memory");
    for client in &mut clients {
        client.send(last);
        assert_eq!(client.expect_step(Step::PubAck, 1), NO_MATCHING_SUBSCRIBERS);
    }
}

/// Each alone could have 16 MiB, which would make 1.6 GiB.
#[test]
#[ignore = "heavy"]
fn subscribers_that_do_not_read_may_take_512_mib() {
    let mut broker = Capped::at(768, "");
    let (mut publisher, mut stalled) = (broker.client(), Vec::new());
    for topic in (0..100).map(|number| number.to_string()) {
        stalled.push_mut(broker.client()).subscribe(&topic, 0);
        publisher.send(&Message::new(&topic, vec![0; 60_000]).qos(0).encode(V5).repeat(260));
        publisher.publish(Message::new("after", ""));
        assert!(stalled.len() != 15 || broker.status().dropped == 0);
    }
    assert!(broker.status().dropped > 0);
    broker.expect_unharmed();
}

#[test]
#[ignore = "heavy"]
fn a_client_that_reads_no_replies_is_not_read_until_it_does() {
    let mut broker = Capped::at(128, "");
    let mut socket = connect_all(&broker, 0..1, Connect::new).remove(0);
    socket.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
    let (pings, mut sent) = (frame(0xC0, &[]).repeat(32 * KIB), 0);
    while let Ok(count) = socket.write(&pings[sent % 2..]) {
        sent += count;
        assert!(sent < 100 * MIB, "it is still being read");
    }
    assert!(sent > MIB);
    broker.expect_unharmed();
    socket.read_exact(&mut vec![0; sent - sent % 2]).unwrap();
}

#[test]
#[ignore = "heavy"]
fn the_admin_address_serves_256_connections_and_the_next_waits() {
    let mut broker = Capped::at(128, "");
    let (address, opened) = (broker.admin_address(), Instant::now());
    let mut idle = Vec::from_iter((0..255).map(|_| dial(address)));
    broker.status();
    assert!(idle[0].set_nonblocking(true).is_ok() && idle[0].read(&mut [0]).is_err());
    idle.push(dial(address));
    broker.expect_unharmed();
    broker.status();
    assert!(opened.elapsed() >= Duration::from_secs(3));
}

#[test]
#[ignore = "heavy"]
fn connect_may_take_10_seconds() {
    let mut broker = Capped::at(128, "");
    let (connect, opened) = (Connect::new("").encode(), Instant::now());
    let (mut slow, mut late) = (broker.open(), broker.open());
    late.send(&connect[..connect.len() - 1]);
    std::thread::sleep(Duration::from_secs(9));
    slow.send(&connect);
    assert_eq!(slow.expect_connack(), SUCCESS);
    broker.expect_refusal(&mut late, PROTOCOL_ERROR, "limits.connect_timeout");
    assert!(opened.elapsed() >= Duration::from_secs(10));
}

#[test]
#[ignore = "heavy"]
fn a_large_packet_may_pause_for_60_seconds() {
    let mut broker = Capped::at(128, "");
    let (packet, sent) = (publish_of_size(MIB), Instant::now());
    let (start, end) = packet.split_at(64 * KIB + 1);
    let (mut slow, mut stuck) = (broker.client(), broker.client());
    [&mut slow, &mut stuck].into_iter().for_each(|client| client.send(start));
    std::thread::sleep(MINUTE - Duration::from_secs(2));
    slow.send(end);
    assert_eq!(slow.expect_step(Step::PubAck, 1), NO_MATCHING_SUBSCRIBERS);
    broker.expect_refusal(&mut stuck, KEEP_ALIVE_TIMEOUT, "stopped for 60 seconds");
    assert!(sent.elapsed() >= MINUTE);
}

#[test]
#[ignore = "heavy"]
fn a_login_may_wait_60_seconds_past_the_connect_timeout() {
    allow_open_files(4000);
    // Each takes seconds, so even the most login threads cannot reach the last in time.
    let sample = include_str!("../../data/auth/mosquitto.passwd").lines().next().unwrap();
    let line = |user| sample.replace("ada:$7$101$", &format!("{user}:$7$5000000$")) + "\n";
    let passwords = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&passwords, String::from_iter((0..1500).map(line)) + sample).unwrap();
    let settings = format!("auth.password_file = {:?}", passwords.path());
    let mut broker = Capped::at(256, &settings);
    broker.connect(&Connect::new("").login("ada", "ada password"));
    let mut logins = Vec::from_iter((0..1500).map(|user| {
        let mut client = broker.open();
        client.send(&Connect::new("").login(&user.to_string(), "wrong").encode());
        (client, Instant::now())
    }));
    broker.expect_unharmed();
    let (last, sent) = logins.last_mut().unwrap();
    std::thread::sleep(MINUTE.saturating_sub(sent.elapsed()));
    broker.expect_refusal(last, SERVER_UNAVAILABLE, "60 seconds past limits.connect_timeout");
    assert!(sent.elapsed() >= MINUTE + Duration::from_secs(9));
}
