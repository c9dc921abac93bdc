//! Finding a client, asking why it left or cannot connect, and watching its packets.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::commands::{command, complaint, divvy, divvy_json};
use super::*;

#[test]
fn clients_are_listed_by_state_user_and_address() {
    let folder = tempfile::tempdir().unwrap();
    let acl = folder.path().join("acl");
    std::fs::write(&acl, "pattern #").unwrap();
    let broker = Broker::with(&format!("auth.acl_file = {acl:?}"));
    let of_ada = |id| Connect { login: Some(["ada".into(), "".into()]), ..Connect::persistent(id) };
    broker.connect(&of_ada("away")).disconnect();
    let _online = [broker.connect(&of_ada("here")), broker.connect(&Connect::new("nameless"))];
    for (filters, expected) in [
        (&[("state", "offline")][..], &["away"][..]),
        (&[("state", "connected"), ("user", "ada")], &["here"]),
        (&[("user", "")], &["nameless"]),
        (&[("address", "127.0.0.0/8"), ("search", "a")], &["away", "nameless"]),
        (&[("address", "127.0.0.2")], &[]),
    ] {
        let page = Api::of(&broker).get("clients", filters);
        assert_eq!(column(&page, "client_id"), expected);
        assert_eq!(page["total"], expected.len());
    }
    let away = &divvy_json(&broker, "clients --state offline --user ada --address 127.0.0.1")[0];
    assert_eq!((&away["client_id"], &away["left_because"]), (&json!("away"), &json!("disconnect")));
    assert!(divvy(&broker, "clients show away").contains("Departures:"));
    assert!(complaint(&broker.data_dir(), "clients --address here").contains("IP address"));
    assert!(complaint(&broker.data_dir(), "clients --user ada refusals").contains("after it"));
    assert_eq!(Api::of(&broker).attempt("GET", "clients", &[("state", "asleep")]).0, 400);
}

#[test]
fn a_client_without_a_session_is_shown_with_why_it_left_and_why_it_was_refused() {
    let broker = Broker::with("limits.max_connections = 1");
    let mut device = broker.connect(&Connect::new("pump"));
    device.publish(Message::new("a", "x"));
    device.disconnect();
    let only = broker.connect(&Connect::new("only"));
    (0..3).for_each(|_| _ = broker.refusal(&Connect::new("pump")));
    let shown = complaint(&broker.data_dir(), "clients show pump");
    assert!(shown.contains("no client") && shown.contains("disconnect"), "{shown}");
    assert!(
        shown.contains("3  quota_exceeded: the broker is at limits.max_connections"),
        "{shown}"
    );

    only.crash();
    let api = Api::of(&broker);
    let newest = api.get("departures", &[("limit", "1")]);
    assert_eq!(column(&newest, "cause"), ["connection_lost"]);
    let older = api.get("departures", &[("cursor", newest["next"].as_str().unwrap())]);
    assert_eq!(older["items"][0]["traffic"]["messages_in"], 1);
    assert_eq!(column(&api.get("departures", &[("search", "UM")]), "client_id"), ["pump"]);
    assert_eq!(divvy_json(&broker, "clients refusals pump --address 127.0.0.1")[0]["count"], 3);
    assert_eq!(divvy_json(&broker, "clients refusals --user ada"), json!([]));
}

#[test]
fn a_failed_handshake_is_among_the_refusals() {
    let broker = Broker::listening("proxy_protocol = true\nallow_anonymous = true", "");
    let mut socket = dial(broker.address());
    socket.write_all(b"this is no PROXY header\r\n").unwrap();
    _ = std::io::read_to_string(socket);
    let refusals = Api::of(&broker).get("refusals", &[]);
    assert_eq!(column(&refusals, "cause"), ["handshake"]);
}

#[test]
fn a_trace_prints_packets_as_they_pass_with_text_escaped_until_the_broker_stops() {
    let broker = Broker::start();
    let mut trace = command(&broker.data_dir(), "trace --client pump");
    let mut trace = trace.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notices = BufReader::new(trace.stderr.take().unwrap()).lines();
    assert!(notices.next().unwrap().unwrap().starts_with("Tracing"));
    let mut device = broker.connect(&Connect::new("pump"));
    device.publish(Message::new("a", "\x1b[2J\n\u{202e}"));
    let lines = BufReader::new(trace.stdout.take().unwrap()).lines();
    let lines = Vec::from_iter(lines.take(4).map(Result::unwrap));
    let expected = r#"pump in  PUBLISH topic="a" packet_id=1 payload_size=8 qos=1 payload="\u001b[2J\n\u{202e}""#;
    assert_eq!(lines[2].split_once(' ').unwrap().1, expected);
    broker.stop();
    trace.wait().unwrap();
}

#[test]
fn a_trace_needs_a_client_or_a_valid_filter() {
    let broker = Broker::start();
    assert_eq!(Api::of(&broker).attempt("GET", "trace", &[]).0, 400);
    assert!(complaint(&broker.data_dir(), "trace --topic a/#/b").contains("last level"));
}

#[test]
fn a_users_quota_is_shown_with_what_it_has() {
    let broker = Broker::with("[[quota]]\nuser = ''\nmax_connections = 5");
    let _worker = broker.subscriber(JOBS, 1);
    let quota = Api::of(&broker).get("quota", &[("user", "")]);
    assert_eq!(quota["connections"], json!({ "used": 1, "max": 5 }));
    assert_eq!(quota["groups"], json!({ "used": 1, "max": null }));
    assert!(divvy(&broker, "quota ").starts_with("Connections:  1 of 5"));
    assert_eq!(divvy_json(&broker, "quota ada")["connections"], json!({ "used": 0, "max": null }));
}
