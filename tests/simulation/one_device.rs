//! What an operator learns of one client: its counts, its departures and refusals, and its packets.

use divvy_mqtt::broker::{ClientReport, Counts, Farewells, Selector, Trace};
use divvy_mqtt::events::Cause;
use serde_json::json;

use crate::access::Acl;
use crate::support::*;

fn report(world: &World, client_id: &str) -> ClientReport {
    world.broker.client(client_id, world.now()).unwrap()
}

fn summary(farewells: &Farewells) -> Vec<(String, Cause, u64)> {
    let all = farewells.all().into_iter();
    all.map(|(_, it)| (it.client_id.as_deref().unwrap_or("").into(), it.cause, it.count)).collect()
}

fn trace(world: &World, client_id: Option<&str>, filter: Option<&str>) -> Trace {
    let (client_id, filter) = (client_id.map(String::from), filter.map(String::from));
    world.broker.trace(Selector { client_id, filter }).unwrap()
}

/// Each line's client, direction and kind, and this field of it.
fn lines(trace: &Trace, field: &str) -> Vec<String> {
    let lines = trace.take().unwrap().0.into_iter().map(|line| {
        let direction = line.packet.map_or(String::new(), |(it, _)| format!("{it:?} "));
        let value = line.description.fields.get(field).map_or(String::new(), |it| format!(" {it}"));
        format!("{} {direction}{}{value}", line.client_id, line.description.kind)
    });
    lines.collect()
}

#[test]
fn messages_bytes_and_denials_are_counted_for_each_connection() {
    let acl = Acl::new("topic a\ntopic deny b");
    let world = World::new(&acl.settings());
    let connect = Connect { version: Version::V311, ..Connect::persistent("d") };
    let mut device = world.subscriber(&connect, "a", 1);
    device.publish([Message::new("a", "12345"), Message::new("b", "12345")]);
    assert_eq!(device.drain().len(), 1);
    assert_eq!(device.try_subscribe("b", 1), 0x80);
    device.disconnect();
    // Two SUBSCRIBEs, two PUBLISHes, a PUBACK and the DISCONNECT; and what answers them.
    let bytes_in = connect.encode().len() as u64 + 2 * 8 + 2 * 12 + 4 + 2;
    let bytes_out = 4 + 2 * 5 + 2 * 4 + 12;
    let counts = Counts { messages_in: 2, messages_out: 1, bytes_in, bytes_out, denials: 2 };
    assert_eq!(report(&world, "d").counts, counts);
    assert_eq!(world.broker.departures().all()[0].1.connection.unwrap().1, counts);

    let _again = world.connect(&connect);
    let Counts { messages_in, denials, .. } = report(&world, "d").counts;
    assert_eq!((messages_in, denials), (0, 0));
}

#[test]
fn a_stored_session_keeps_its_last_address_and_why_it_left_across_restarts() {
    let mut world = World::new("");
    let _links = ["kicked", "stayed"].map(|id| world.connect(&Connect::persistent(id)));
    assert_eq!(report(&world, "kicked").left_because, None);
    world.broker.kick("kicked", world.now());
    let left_at = world.now();
    for _ in 0..2 {
        world.settle();
        world.power_cut(seconds(5));
        let [kicked, stayed] = ["kicked", "stayed"].map(|id| report(&world, id));
        assert_eq!(kicked.address, "127.0.0.1:1".parse().ok());
        assert_eq!(
            (kicked.left_because, kicked.offline_since),
            (Some(Cause::Kicked), Some(left_at))
        );
        assert_eq!((stayed.left_because, stayed.address), (Some(Cause::Crash), kicked.address));
    }
}

#[test]
fn a_client_that_tries_again_and_again_pushes_no_other_out_of_the_last_4096() {
    let world = World::new("limits.max_connections = 1");
    world.connect(&Connect::new("first")).crash();
    (0..5000).for_each(|_| world.connect(&Connect::new("flapping")).disconnect());
    assert_eq!(
        summary(world.broker.departures()),
        [("first".into(), Cause::ConnectionLost, 1), ("flapping".into(), Cause::Disconnect, 5000)]
    );

    let _only = world.connect(&Connect::new("only"));
    for number in 0..5000 {
        assert!(world.try_connect(&Connect::new(&number.to_string())).is_err());
    }
    let refusals = summary(world.broker.refusals());
    assert_eq!((refusals.len(), &refusals[0]), (4096, &("904".into(), Cause::QuotaExceeded, 1)));
    assert_eq!(summary(world.broker.departures()).len(), 2);
}

#[test]
fn only_the_start_of_a_long_name_is_kept_and_the_whole_name_finds_it() {
    let (world, long) = (World::new(""), "温".repeat(20_000));
    world.connect(&Connect::new(&long)).crash();
    let (_, departure) = world.broker.departures().all().remove(0);
    assert_eq!(departure.client_id.as_ref().unwrap().len(), 255);
    assert!(departure.is_of_client(&long));
}

#[test]
fn a_clients_trace_has_all_that_it_sends_and_gets_in_order() {
    let acl = Acl::new("topic a\ntopic deny b");
    let world = World::new(&acl.settings());
    let trace = trace(&world, Some("d"), None);
    let _other = world.subscriber(&Connect::new("other"), "a", 0);
    let mut device = world.subscriber(&Connect::new("d"), "a", 0);
    device.publish([Message::new("a", "")]);
    device.try_publish(Message::new("b", ""));
    world.broker.kick("d", world.now());
    assert_eq!(
        lines(&trace, "reason"),
        [
            "d In CONNECT",
            "d Out CONNACK \"0x00\"",
            "d In SUBSCRIBE",
            "d Out SUBACK",
            "d In PUBLISH",
            "d Out PUBLISH",
            "d Out PUBACK",
            "d In PUBLISH",
            "d denied",
            "d Out PUBACK \"0x87\"",
            "d Out DISCONNECT \"0x98\"",
            "d disconnected",
        ]
    );
}

#[test]
fn a_trace_shows_a_refusal_and_never_a_password() {
    let world = World::new("limits.max_connections = 1");
    let trace = trace(&world, Some("d"), None);
    let connect = Connect { login: Some(["ada".into(), "hunter2".into()]), ..Connect::new("d") };
    world.connect(&connect).send(&connect.encode());
    let _only = world.connect(&Connect::new("only"));
    assert!(world.try_connect(&connect).is_err());
    let lines = trace.take().unwrap().0;
    assert!(!format!("{lines:?}").contains("hunter2"));
    let [first, .., last] = &lines[..] else { panic!() };
    let fields = &first.description.fields;
    assert_eq!((&fields["user"], &fields["has_password"]), (&json!("ada"), &json!(true)));
    assert_eq!(last.description.kind, "refused");
    assert_eq!(last.description.fields["detail"], "the broker is at limits.max_connections");
}

#[test]
fn a_topics_trace_follows_aliases_and_large_messages_in_both_directions() {
    let world = World::new("");
    let trace = trace(&world, None, Some("a/+"));
    let reader = Connect { properties: vec![TopicAliasMaximum(4)], ..Connect::new("r") };
    let mut reader = world.subscriber(&reader, "#", 0);
    let mut device = world.connect(&Connect::new("d"));
    device.publish([
        Message::new("a/1", "x".repeat(100_000)).with(TopicAlias(1)),
        Message::new("b", "x".repeat(5000)),
        Message::new("", "x").with(TopicAlias(1)),
    ]);
    assert_eq!(reader.packets().len(), 3);
    let expected =
        ["d In PUBLISH 100000", "d In PUBLISH 1", "r Out PUBLISH 100000", "r Out PUBLISH 1"];
    assert_eq!(lines(&trace, "payload_size"), expected);
}

#[test]
fn a_publish_is_decoded_with_its_properties_and_the_start_of_its_payload() {
    let world = World::new("");
    let trace = trace(&world, Some("publisher"), Some("#"));
    world.publish([
        Message::new("a", "温".repeat(100)).retained().with(user_property("k", "v")),
        Message::new("b", vec![0xFF, 0]),
    ]);
    let fields = trace.take().unwrap().0.into_iter().map(|it| json!(it.description.fields));
    let text = json!({
        "topic": "a", "qos": 1, "packet_id": 1, "retain": true, "user_properties": ["k=v"],
        "payload": "温".repeat(85), "payload_size": 300, "truncated": true,
    });
    let binary =
        json!({ "topic": "b", "qos": 1, "packet_id": 2, "payload_hex": "ff00", "payload_size": 2 });
    assert_eq!(Vec::from_iter(fields), [text, binary]);
}

#[test]
fn a_trace_that_is_not_read_drops_lines_and_counts_them() {
    let world = World::new("");
    let trace = trace(&world, None, Some("#"));
    world.publish(numbered("a", 0..3000));
    let (lines, dropped) = trace.take().unwrap();
    assert_eq!((lines.len(), dropped), (2048, 952));
}

#[test]
fn eight_traces_run_at_once_and_each_ends_with_its_reader_or_its_broker() {
    let world = World::new("");
    let mut traces = Vec::from_iter((0..8).map(|_| trace(&world, Some("d"), None)));
    assert!(world.broker.trace(Selector::default()).is_none());
    traces.pop();
    let last = trace(&world, Some("d"), None);
    drop(world);
    assert!(last.take().is_none());
}
