//! For how long no node acknowledges a job.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use divvy_mqtt::protocol::Version;

use super::machines::{Machines, eventually};
use crate::brokers::Rig;
use crate::generator::{Connect, Shape, Traffic};
use crate::reading::{Reading, voided_by};
use crate::suites::storage::{Backlog, SMALL};

const SESSIONS: usize = 100_000;
const JOBS: usize = 10_000_000;
const PROBE_ROOT: &str = "probe";
/// After this the probe tries the next node, as a client with a connect timeout would.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_PAUSE: Duration = Duration::from_millis(2);
const BEFORE_AND_AFTER: Duration = Duration::from_millis(500);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Handover,
    Node,
    /// The leader together with the NATS server that leads the stream.
    Machine,
}

/// Which addresses the client knows.
#[derive(Clone, Copy)]
pub enum Client {
    /// It begins at the leader, and tries the nodes in turn.
    OnLeader,
    /// Only that of a standby, which a handover does not make the leader.
    OnStandby,
}

pub fn empty(rig: &Rig, fault: Fault, client: Client) -> Result<Vec<Reading>> {
    let mut machines = Machines::with_nodes(rig)?;
    if fault == Fault::Machine {
        machines.hand_over(machines.stream_leader()?)?;
    }
    Ok(vec![longest_silence(&mut machines, fault, client)?])
}

/// The drain afterwards shows that the new leader has every job.
pub fn large(rig: &Rig) -> Result<Vec<Reading>> {
    let mut machines = Machines::with_nodes(rig)?;
    let (leader, count) = (machines.leader()?, rig.options.scaled(SESSIONS));
    let idle = Traffic { root: "idle", topics: count, ..Traffic::new(Shape::Pairs, 1, count) };
    Backlog::prepare_with(|it| machines.load(leader, it), idle)?;
    let mut backlog = Backlog::prepare_with(|it| machines.load(leader, it), SMALL)?;
    backlog.fill(rig.options.scaled(JOBS))?;
    let reading = longest_silence(&mut machines, Fault::Node, Client::OnLeader)?;
    backlog.load.turn_to(machines.mqtt_address(machines.leader()?));
    backlog.drain()?;
    Ok(voided_by(&backlog.load.settle()?, [reading]))
}

fn longest_silence(machines: &mut Machines, fault: Fault, client: Client) -> Result<Reading> {
    eventually(|| machines.await_standbys())?;
    let leader = machines.leader()?;
    // Its offline subscriber makes each acknowledgement of the probe wait for a commit.
    let waiting = Traffic { root: PROBE_ROOT, ..Traffic::new(Shape::Pairs, 1, 1) };
    Backlog::prepare_with(|it| machines.load(leader, it), waiting)?;
    let steps = match client {
        Client::OnLeader => 0..3,
        Client::OnStandby => 2..3,
    };
    let addresses = Vec::from_iter(steps.map(|step| machines.mqtt_address(leader + step)));
    let probe = thread::spawn(move || probe(&addresses, &waiting.topic(0)));
    thread::sleep(BEFORE_AND_AFTER);
    match fault {
        Fault::Handover => machines.hand_over(leader + 1)?,
        Fault::Node => machines.nodes[leader] = None,
        Fault::Machine => (machines.nodes[leader], machines.servers[leader]) = (None, None),
    }
    let silence = probe.join().expect("the probe has panicked")?;
    Ok(Reading::time("longest wait for an ack", silence))
}

/// Publishes to the first address, and after the fault to whichever answers.
fn probe(addresses: &[SocketAddr], topic: &str) -> Result<Duration> {
    let (mut last_ack, mut longest, mut moved_at) = (Instant::now(), Duration::ZERO, None);
    for (attempt, &address) in addresses.iter().cycle().enumerate() {
        ensure!(last_ack.elapsed() < GIVE_UP_AFTER, "no node has taken over");
        thread::sleep(PROBE_PAUSE);
        let Ok(mut socket) = connect(address) else { continue };
        while publish(&mut socket, topic).is_ok() {
            (longest, last_ack) = (longest.max(last_ack.elapsed()), Instant::now());
            if attempt > 0 && moved_at.get_or_insert(last_ack).elapsed() > BEFORE_AND_AFTER {
                return Ok(longest);
            }
            thread::sleep(PROBE_PAUSE);
        }
    }
    unreachable!("a cycle has no end")
}

pub fn publish_once(address: SocketAddr) -> Result<()> {
    publish(&mut connect(address)?, PROBE_ROOT)
}

pub fn connect(address: SocketAddr) -> Result<TcpStream> {
    let (mut socket, mut packet) = (TcpStream::connect(address)?, Vec::new());
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PROBE_TIMEOUT))?;
    let (version, client_id) = (Version::V311, PROBE_ROOT);
    Connect { version, client_id, persistent: false, feature: None, login: None }
        .encode(&mut packet);
    exchange(&mut socket, &packet, [0x20, 2, 0, 0]).map(|()| socket)
}

/// At QoS 1, with packet id 1 and no payload.
pub fn publish(socket: &mut TcpStream, topic: &str) -> Result<()> {
    let length = topic.len() as u8;
    let packet = [&[0x32, length + 4, 0, length], topic.as_bytes(), &[0, 1]].concat();
    exchange(socket, &packet, [0x40, 2, 0, 1])
}

fn exchange(socket: &mut TcpStream, packet: &[u8], expected: [u8; 4]) -> Result<()> {
    let mut answer = [0; 4];
    socket.write_all(packet)?;
    socket.read_exact(&mut answer)?;
    ensure!(answer == expected, "the broker answered {answer:x?}");
    Ok(())
}
