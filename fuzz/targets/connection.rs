//! A few connections' bytes through the real broker, once whole and once cut into reads. The cuts
//! must not change what is routed, a restart must not change what is stored, and nothing may be
//! left when the sessions have ended. The tests' own codec reads all that the broker writes.

#![no_main]

use std::collections::BTreeMap;

use divvy_fuzz::cut;
use divvy_fuzz::support::*;
use divvy_mqtt::protocol;

const SETTINGS: &str = "
[limits]
max_packet_size = 2000
max_topic_levels = 12
receive_maximum = 8
topic_alias_maximum = 3
max_subscriptions = 6
[[group]]
name = 'h'
strategy = 'hash'
max_attempts = 1
linger = '2s'
";

/// Neither is in any UTF-8 text.
const NEXT_CONNECTION: u8 = 0xFD;
const NEXT_PACKET: u8 = 0xFC;

// The input starts with the lengths of four reads.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((lengths, rest)) = input.split_at_checked(4) else { return };
    let streams = Vec::from_iter(rest.split(|&it| it == NEXT_CONNECTION).take(4).map(stream));
    assert_eq!(run(&streams, &[0]), run(&streams, lengths));
});

/// Puts in each packet's length, so that a change to its body keeps that right. After a zero, the
/// bytes go as they are.
fn stream(input: &[u8]) -> Vec<u8> {
    let packet = |bytes: &[u8]| match bytes {
        [] => Vec::new(),
        [0, raw @ ..] => raw.into(),
        [first_byte, body @ ..] => frame(*first_byte, body),
    };
    input.split(|&byte| byte == NEXT_PACKET).flat_map(packet).collect()
}

/// Returns what a subscriber to everything gets, and the broker's answers to each connection.
fn run(streams: &[Vec<u8>], lengths: &[u8]) -> (Vec<Message>, Vec<Vec<Packet>>) {
    let mut world = World::new(SETTINGS);
    let mut witness = world.subscriber(&Connect::new(""), "#", 0);
    let (mut links, mut answers) = (Vec::new(), Vec::new());
    for stream in streams {
        let mut link = Link::open(&world, version_of(stream));
        let mut packets = Vec::new();
        for read in cut(stream, lengths) {
            link.send(read);
            packets.extend(link.packets());
        }
        link.is_closed();
        packets.extend(link.packets());
        answers.push(in_fixed_order(packets));
        links.push(link);
        world.advance(seconds(1));
    }
    links.into_iter().for_each(Link::crash);
    let routed = witness.arrived();
    witness.disconnect();
    world.settle();
    assert_eq!(world.broker.connected_count(), 0);

    let stored = (sessions(&world), world.broker.router.retained.count());
    world.power_cut(seconds(0));
    assert_eq!((sessions(&world), world.broker.router.retained.count()), stored);
    assert_ends_empty(&world);
    (routed, answers)
}

fn version_of(stream: &[u8]) -> Version {
    match protocol::Connect::version(stream).unwrap_or(protocol::Connect::nearest_version(stream)) {
        protocol::Version::V5 => Version::V5,
        _ => Version::V311,
    }
}

/// The answers to publishes, then those to subscriptions. Each kind keeps its order.
fn in_fixed_order(packets: Vec<Packet>) -> Vec<Packet> {
    let rank = |packet: &Packet| match packet {
        Packet::Step { step: Step::PubAck | Step::PubRec, .. } => Some(0),
        Packet::SubAck { .. } | Packet::UnsubAck { .. } | Packet::PingResp => Some(1),
        Packet::Disconnect { .. } => Some(2),
        _ => None,
    };
    let mut answers = Vec::from_iter(packets.into_iter().filter(|packet| rank(packet).is_some()));
    answers.sort_by_key(rank);
    answers
}

/// Each session's subscriptions.
fn sessions(world: &World) -> BTreeMap<String, Vec<String>> {
    let describe = |client_id: &str| {
        let all = world.broker.subscriptions(client_id, usize::MAX, world.now()).unwrap();
        let mut all = Vec::from_iter(all.iter().map(|one| format!("{one:?}")));
        all.sort();
        (client_id.into(), all)
    };
    world.broker.client_ids().iter().map(|client_id| describe(client_id)).collect()
}

fn assert_ends_empty(world: &World) {
    let (broker, now) = (&world.broker, world.now());
    assert!(broker.client_ids().iter().all(|client_id| broker.forget(client_id, now)));
    broker.router.groups.all().iter().for_each(|group| broker.router.remove_group(group, now));
    let counts = [broker.session_count(), broker.persistent_count(), broker.router.groups.count()];
    assert_eq!(counts, [0; 3]);
    assert!(!broker.router.has_subscribers());
}
