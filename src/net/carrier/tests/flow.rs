//! Clients' bytes through a link, and what becomes of clients when it ends.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::net::host::Host;
use crate::net::link::{CLIENTS_PER_LINK, Introduction};

const SUBSCRIBE: &[u8] = b"\x82\x07\0\x01\0\0\x01t\0";
const SHUTTING_DOWN: &[u8] = b"\xE0\x02\x8B\0";
/// After its first few packets, a client is not read for minutes.
const SLOW_RATE: &str = "limits.max_publish_rate = 1";

fn publish(payload: &[u8]) -> Vec<u8> {
    packet(0x30, &[b"\0\x01t\0", payload])
}

fn subscriber(standby: &Standby, id: &str) -> Client {
    let mut client = standby.client(id);
    client.send(SUBSCRIBE);
    assert_eq!(client.packet()[0], 0x90);
    client
}

/// Publishes until nothing more is taken. Returns how many bytes were.
fn flood(client: &mut Client) -> usize {
    client.0.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    let (packet, mut total) = (publish(&[0; 1000]), 0);
    loop {
        match client.0.write(&packet[total % packet.len()..]) {
            Ok(count) => total += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return total,
            Err(error) => panic!("{error}"),
        }
        assert!(total < 64 << 20, "nothing holds the client back");
    }
}

#[test]
fn a_client_that_stalls_in_either_direction_holds_up_no_other() {
    let plant = Plant::new();
    let (_leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    // Enough for every thread's link.
    let count = thread::available_parallelism().unwrap().get();
    let _stalled = Vec::from_iter((0..count).map(|it| subscriber(&standby, &format!("s{it}"))));
    let (mut reader, mut publisher) = (subscriber(&standby, "reader"), standby.client("publisher"));
    for round in 0..24 {
        let message = publish(&Vec::from_iter((0..500_000).map(|at| (at % 251 + round) as u8)));
        publisher.send(&message);
        assert!(reader.packet() == message);
    }

    let _leader = plant.leader("b", &format!("{LISTENER}\n{SLOW_RATE}"), SECRET);
    assert_eq!(reader.rest(), SHUTTING_DOWN);
    let mut held = Vec::from_iter((0..count).map(|it| standby.client(&format!("h{it}"))));
    held.iter_mut().for_each(|client| _ = flood(client));
    (0..count).for_each(|it| standby.client(&format!("other{it}")).ping());
}

#[test]
fn floods_of_tiny_writes_and_of_resets_cost_no_bystander_its_connection() {
    let plant = Plant::new();
    let leader = plant.leader("a", LISTENER, SECRET);
    block_on(async {
        let dialer = plant.dialer("standby", SECRET);
        let (link, upkeep) = dialer.dial(&leader.address.to_string()).await.unwrap();
        tokio::spawn(upkeep.run(|| {}));
        let carry = |id: &str| link.carry(introduction(&leader), connect(id).into());
        let (mut bystander, _place) = carry("bystander").await.unwrap();
        for _ in 0..3000 {
            let (mut channel, _place) = carry("rude").await.unwrap();
            for byte in PING.repeat(4) {
                channel.write_u8(byte).await.unwrap();
            }
            tokio::task::yield_now().await;
        }
        for byte in PING.repeat(20_000) {
            bystander.write_u8(byte).await.unwrap();
        }
        let connack = bystander.read_u16().await.unwrap() as u8;
        let mut answers = vec![0; usize::from(connack) + 40_000];
        bystander.read_exact(&mut answers).await.unwrap();
        assert!(answers.ends_with(&PONG.repeat(20_000)));
    });
}

#[test]
fn more_clients_than_one_link_takes_get_another() {
    let plant = Plant::new();
    let (leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    block_on(async {
        let mut carried = Vec::new();
        for _ in 0..CLIENTS_PER_LINK / 100 + 1 {
            let mut batch = tokio::task::JoinSet::new();
            for _ in 0..100 {
                let (route, client) = (standby.route.clone(), introduction(&leader));
                batch.spawn(async move {
                    route.link(0, PATIENCE).await?.carry(client, Bytes::from(connect(""))).await
                });
            }
            carried.extend(batch.join_all().await.into_iter().map(Result::unwrap));
        }
        until("all to be connected", || leader.connected() == carried.len());
    });
}

#[test]
fn each_websocket_frame_has_whole_packets_also_if_they_exceed_the_window() {
    let (plant, listeners) =
        (Plant::new(), LISTENER.replace("}]", "}, { bind = '127.0.0.2:0', websocket = true }]"));
    let (_leader, standby) = (plant.leader("a", &listeners, SECRET), plant.standby(&listeners));
    let mut browser = standby.socket(1);
    browser.send(crate::net::tests::UPGRADE.as_bytes());
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(browser.take(1));
    }
    for packet in [&connect("browser"), SUBSCRIBE] {
        browser.send(&[&[0x82, 0x80 | packet.len() as u8, 0, 0, 0, 0], packet].concat());
        let size = browser.take(2)[1];
        browser.take(size.into());
    }
    let message = publish(&[7; 300_000]);
    standby.client("publisher").send(&message);
    assert_eq!(
        browser.take(10),
        [&[0x82, 127][..], &(message.len() as u64).to_be_bytes()].concat()
    );
    assert!(browser.take(message.len()) == message);
}

#[test]
fn a_leader_that_stops_tells_each_client_once_and_is_not_kept_waiting_by_its_links() {
    let plant = Plant::new();
    let (leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    let mut client = standby.client("c");
    leader.links.stop();
    leader.broker.shut_down(leader.broker.now());
    assert_eq!(client.packet()[..3], [0xE0, 32, 0x8B]);
    assert_eq!(client.rest(), b"");
    let is_idle = |thread: &tokio::runtime::Handle| thread.metrics().num_alive_tasks() == 0;
    until("the links to end", || leader.workers.runtimes().iter().all(is_idle));
}

#[test]
fn a_connect_waits_for_the_next_leader_but_not_for_ever() {
    let (plant, settings) = (Plant::new(), format!("{LISTENER}\nlimits.connect_timeout = '3s'"));
    let (first, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(&settings));
    let mut client = standby.client("c");
    drop(first);
    assert_eq!(client.rest(), SHUTTING_DOWN);

    let mut waiting = standby.socket(0);
    waiting.send(&connect("c"));
    let second = plant.leader("b", LISTENER, SECRET);
    assert_eq!(waiting.connack(), 0);

    drop(second);
    assert_eq!(waiting.rest(), SHUTTING_DOWN);
    let mut refused = standby.socket(0);
    refused.send(&connect("c"));
    assert_eq!((refused.connack(), standby.route.is_ready()), (0x88, false));
}

#[test]
fn a_connect_that_a_lost_leader_has_not_answered_goes_to_the_next_unless_more_came_with_it() {
    let plant = Plant::new();
    let (frozen, is_cut) = (plant.leader("a", LISTENER, SECRET), Arc::new(AtomicBool::new(false)));
    plant.elect("a", forward(frozen.address, is_cut.clone()));
    let standby = plant.standby(LISTENER);
    let mut connected = standby.client("connected");
    is_cut.store(true, Relaxed);
    let [mut patient, mut hasty, mut gone] = [0; 3].map(|listener| standby.socket(listener));
    patient.send(&connect("patient"));
    hasty.send(&[connect("hasty"), publish(b"at most once")].concat());
    gone.send(&connect("gone"));
    thread::sleep(Duration::from_millis(500));
    gone.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(connected.rest(), SHUTTING_DOWN);

    let _next = plant.leader("b", LISTENER, SECRET);
    assert_eq!([patient.connack(), hasty.connack(), gone.connack()], [0, 0x88, 0x88]);
}

#[test]
fn a_connect_that_was_given_up_in_the_kernels_queue_takes_no_session_over_in_either_role() {
    let plant = Plant::new();
    let standby = plant.standby(LISTENER);
    let config = plant.config("a", LISTENER, SECRET);
    let own = bind(&config).unwrap().remove(0);
    let give_up = |address, input: &[u8]| {
        let mut client = Client(TcpStream::connect(address).unwrap());
        client.send(input);
        client.0.shutdown(Shutdown::Write).unwrap();
        client
    };
    let queued = [standby.addresses[0], own.address].map(|address| {
        [connect("c"), [&connect("")[..], PING].concat()].map(|input| give_up(address, &input))
    });
    let mut leader = plant.leader("a", LISTENER, SECRET);
    let certificates = Certificates::load(&config.listeners).unwrap();
    leader.workers.serve(own, Reception::new(leader.broker.clone(), certificates)).unwrap();
    for [mut alone, mut with_more] in queued {
        assert_eq!(alone.0.read(&mut [0]).unwrap_or(0), 0);
        assert_eq!((with_more.connack(), with_more.rest()), (0, PONG.into()));
    }
}

#[test]
fn a_client_that_has_closed_its_own_direction_still_gets_all_answers() {
    let plant = Plant::new();
    let (leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    let _disk = leader.broker.context.store.start(|_| {}).unwrap();
    for _ in 0..20 {
        let mut client = standby.client("c");
        // Retained, so that its PUBACK waits for the disk and is the leader's last act.
        client.send(&packet(0x33, &[b"\0\x01t\0\x01\0kept"]));
        client.0.shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.rest().first(), Some(&0x40));
    }
}

#[test]
fn a_job_uses_up_an_attempt_when_its_worker_is_lost_but_not_when_the_workers_node_is() {
    let plant = Plant::new();
    let leader = plant.leader("a", LISTENER, SECRET);
    let _disk = leader.broker.context.store.start(|_| {}).unwrap();
    let (lost, other) = (plant.standby(LISTENER), plant.standby(LISTENER));
    let worker = |standby: &Standby| {
        let mut client = standby.client("");
        client.send(&packet(0x82, &[b"\0\x01\0\0\x0a$share/g/t\x01"]));
        assert_eq!(client.packet()[0], 0x90);
        client
    };
    let is_retry = |job: Vec<u8>| job.windows(16).any(|it| it == b"divvy-attempt\0\x012");
    let (mut first, mut publisher) = (worker(&lost), other.client("publisher"));
    publisher.send(&packet(0x32, &[b"\0\x01t\0\x01\0job"]));
    assert!(!is_retry(first.packet()));
    let mut second = worker(&other);
    drop(lost);
    assert!(!is_retry(second.packet()));
    let mut third = worker(&other);
    drop(second);
    assert!(is_retry(third.packet()));
}

#[test]
fn a_standby_that_only_hears_of_no_leader_keeps_its_clients() {
    let plant = Plant::new();
    let (_leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    let mut client = standby.client("c");
    plant.directory.send_replace(Directory::default());
    (0..20).for_each(|number| standby.client(&number.to_string()).ping());
    client.ping();
}

#[test]
fn a_link_outlasts_idleness_but_silence_ends_its_clients_also_one_that_is_not_being_read() {
    let plant = Plant::new();
    let leader = plant.leader("a", &format!("{LISTENER}\n{SLOW_RATE}"), SECRET);
    let is_cut = Arc::new(AtomicBool::new(false));
    plant.elect("a", forward(leader.address, is_cut.clone()));
    let standby = plant.standby(LISTENER);
    let (mut idle, mut held) = (standby.client("idle"), standby.client("held"));
    held.send(&publish(b"").repeat(20_000));
    thread::sleep(Duration::from_millis(4500));
    idle.ping();
    assert_eq!(leader.connected(), 2);

    is_cut.store(true, Relaxed);
    assert_eq!(idle.rest(), SHUTTING_DOWN);
    until("the leader to end them", || leader.connected() == 0);
}

#[test]
fn a_standby_hurries_for_a_loop_of_requests() {
    let plant = Plant::new();
    let (leader, standby) = (plant.leader("a", LISTENER, SECRET), plant.standby(LISTENER));
    let (mut client, station) = (standby.client("c"), &standby.carrier.station);
    let is_hurried = || station.crowd().is_in_a_hurry(station.clock().now());
    client.ping();
    assert!(!is_hurried());
    let (start, context) = (Instant::now(), &leader.broker.context);
    while !is_hurried() {
        assert!(start.elapsed() < PATIENCE);
        context.crowd.hurry(context.clock.now());
        client.ping();
    }
}

fn introduction(leader: &Leader) -> Introduction {
    Introduction::new(([192, 0, 2, 1], 1).into(), 0, &leader.broker.context.config().listeners)
}

/// Passes connections on to `target`. Once it `is_cut`, their bytes vanish.
fn forward(target: SocketAddr, is_cut: Arc<AtomicBool>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let pump = move |mut from: TcpStream, mut to: TcpStream| {
        let is_cut = is_cut.clone();
        thread::spawn(move || {
            let mut bytes = [0; 16 << 10];
            while let count @ 1.. = from.read(&mut bytes)? {
                to.write_all(&bytes[..if is_cut.load(Relaxed) { 0 } else { count }])?;
            }
            io::Result::Ok(to)
        })
    };
    thread::spawn(move || {
        // The handles keep the sockets open, so that one end's closing is not passed on either.
        let mut pumps = Vec::new();
        for near in listener.incoming() {
            let (near, far) = (near?, TcpStream::connect(target)?);
            pumps.extend([pump(near.try_clone()?, far.try_clone()?), pump(far, near)]);
        }
        io::Result::Ok(())
    });
    address
}
