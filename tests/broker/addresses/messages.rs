use std::fs;
use std::io::Write;

use super::*;

fn user_property(key: &str, value: &str) -> Property {
    UserProperty((key.into(), value.into()))
}

#[test]
fn an_mqtt_client_hears_spout() {
    let broker = &Broker::start();
    let mut client = broker.subscriber("news/usa/+", 1);
    let arguments = ["spout", "news/usa.a/b", "-", "-P", "k=v=w", "--reply-to", "answers/a.b"];
    let mut spout = command(broker, &arguments).stdin(Stdio::piped()).spawn().unwrap();
    spout.stdin.take().unwrap().write_all(b"\xff\n").unwrap();
    finish(spout);
    let message = client.take();
    assert_eq!((&*message.topic, &*message.payload), ("news/usa/a%2Fb", &b"\xff\n"[..]));
    let reply_to = ResponseTopic("answers/a/b".into());
    let expected = [reply_to, user_property("qpid.subject", "usa.a/b"), user_property("k", "v=w")];
    assert_eq!(message.properties[..3], expected);
}

#[test]
fn drain_prints_a_line_that_cannot_act_on_a_terminal() {
    let broker = &Broker::start();
    let first =
        Message::new("news/a/b", "it's\n\x1b[2J\u{9b}é").with(user_property("k", "\u{202e}"));
    broker.publish(first.with(ResponseTopic("answers/x".into())).retained());
    broker.publish(Message::new("news", *b"\xff'").retained());
    let lines = [
        r"Message(properties={}, content=b'\xff\'')",
        r"Message(subject='a.b', reply_to='answers/x', properties={'k': '\u{202e}'}, content='it\'s\n\u{1b}[2J\u{9b}é')",
    ];
    let printed = divvy(broker, &["drain", "news", "-f", "-c", "2"]);
    assert_eq!(Vec::from_iter(printed.lines()), lines);
    let json = divvy(broker, &["drain", "news", "-f", "-c", "2", "--json"]);
    assert!(!json.contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert_eq!(field(&json, "content"), ["/yc=", "it's\n\x1b[2J\u{9b}é"]);
}

#[test]
fn a_mistake_in_an_address_is_pointed_at() {
    let said = complaint(&Broker::start(), &["drain", "q; {x-bindings: []}"]);
    let lines = [
        "divvy: invalid address: column 5: the option `x-bindings` is not supported",
        "  q; {x-bindings: []}",
        "      ^",
    ];
    assert_eq!(Vec::from_iter(said.lines()), lines);
}

#[test]
fn a_message_that_the_broker_cannot_take_is_a_failure() {
    let broker = &Broker::with("limits.max_packet_size = '1kB'\nlimits.max_topic_levels = 8");
    assert!(complaint(broker, &["spout", "a", &"x".repeat(1000)]).contains("limit of 1000 bytes"));
    let too_deep = "a/1.2.3.4.5.6.7.8; {link: {reliability: unreliable}}";
    assert!(complaint(broker, &["spout", too_deep]).contains("max_topic_levels"));
}

#[test]
fn a_login_over_tls_reaches_what_its_acl_allows() {
    let authority = Authority::new();
    let (passwords, acl) = (authority.path("passwd"), authority.path("acl"));
    let mut passwd = Command::new(env!("CARGO_BIN_EXE_divvy"));
    let passwd = passwd.arg("passwd").arg(&passwords).arg("ada").stdin(Stdio::piped());
    let mut passwd = passwd.stdout(Stdio::null()).spawn().unwrap();
    const PASSWORD: &str = "a-password-long-enough-to-hash-quickly";
    writeln!(passwd.stdin.take().unwrap(), "{PASSWORD}").unwrap();
    finish(passwd);
    fs::write(&acl, "user ada\ntopic jobs/#\n").unwrap();
    let settings = format!("auth.password_file = {passwords:?}\nauth.acl_file = {acl:?}");
    let broker = &Broker::listening(&authority.tls(), &settings);
    divvy(broker, &["groups", "add", "$queue/jobs/#"]);

    let (url, ca) =
        (format!("mqtts://localhost:{}", broker.address().port()), authority.path("root.pem"));
    let login = ["-b", &url, "--ca", ca.to_str().unwrap(), "-u", "ada", "--password", PASSWORD];
    let with_login = |arguments: &[&'static str]| [arguments, &login].concat();
    divvy(broker, &with_login(&["spout", "jobs; {assert: always}", "hello"]));
    assert!(divvy(broker, &with_login(&["drain", "jobs", "-f", "-c", "1"])).contains("'hello'"));
    assert!(complaint(broker, &with_login(&["spout", "other"])).contains("may not publish"));
    for address in ["other/#.news", "other; {assert: always}"] {
        assert!(complaint(broker, &with_login(&["drain", address])).contains("ACL"));
    }
}

#[test]
fn an_assertion_of_any_depth_needs_only_leave_to_read_under_the_name() {
    let folder = tempfile::tempdir().unwrap();
    let acl = folder.path().join("acl");
    fs::write(&acl, "topic read news/usa/sports\n").unwrap();
    let broker = &Broker::with(&format!("auth.acl_file = {acl:?}"));
    divvy(broker, &["exchanges", "add", "topic", "news"]);
    broker.subscriber(&format!("$assert/topic/news{}", "/**".repeat(21_000)), 0);
    divvy(broker, &["drain", "news/*.sports; {assert: always}", "-t", "0"]);
}

#[test]
fn a_repeated_property_is_one_json_key_with_all_of_its_values() {
    let broker = &Broker::start();
    divvy(broker, &["spout", "q; {create: always}", "-P", "k=1", "-P", "a=2", "-P", "k=3"]);
    for address in ["q; {mode: browse}", "q"] {
        let line = divvy(broker, &["drain", address, "--json", "-f", "-c", "1"]);
        assert!(line.contains(r#""properties":{"k":["1","3"],"a":"2","spout-id":""#), "{line}");
    }
}

#[test]
fn a_name_is_looked_up_under_the_client_id_that_the_acl_knows() {
    let acl = tempfile::NamedTempFile::new().unwrap();
    fs::write(&acl, "pattern %c/#\n").unwrap();
    let broker = &Broker::with(&format!("auth.acl_file = {:?}", acl.path()));
    divvy(broker, &["spout", "pump; {create: always, assert: always}", "one", "-i", "pump"]);
    for address in ["pump; {mode: browse}", "pump; {delete: always}"] {
        assert!(
            divvy(broker, &["drain", address, "-i", "pump", "-f", "-c", "1"]).contains("'one'")
        );
    }
    assert_eq!(divvy(broker, &["groups"]), "No groups.\n");
}

#[test]
fn a_lookup_under_a_durable_links_id_keeps_what_the_link_has_collected() {
    let acl = tempfile::NamedTempFile::new().unwrap();
    fs::write(&acl, "pattern read %c/#\ntopic write +/in\n").unwrap();
    let broker = &Broker::with(&format!("auth.acl_file = {:?}", acl.path()));
    divvy(broker, &["exchanges", "add", "topic", "divvy-link-desk"]);
    let address = "divvy-link-desk; {assert: always, link: {name: desk, durable: true}}";
    divvy(broker, &["drain", address, "-t", "0"]);
    broker.publish_all(numbered("divvy-link-desk/in", 2));
    assert_eq!(take(broker, address, 2), ["0", "1"]);
}

#[test]
fn spout_sets_a_delay_a_priority_and_an_id() {
    let broker = Broker::start();
    for (delay, text) in [("1h", "second"), ("90", "first")] {
        divvy(
            &broker,
            &["spout", "jobs/a.b", text, "--delay", delay, "--priority", "9", "--id", text],
        );
    }
    let listed: Value = serde_json::from_str(&divvy(&broker, &["scheduled", "--json"])).unwrap();
    for (index, (seconds, text)) in [(90, "first"), (3600, "second")].into_iter().enumerate() {
        let (message, time) = (&listed[index], |name: &str| listed[index][name].as_u64().unwrap());
        assert_eq!((time("due_at") - time("received_at")) / 1000, seconds);
        assert_eq!(message["topic"], "jobs/a/b");
        let properties = message["user_properties"].as_array().unwrap();
        for property in [["divvy-priority", "9"], ["divvy-id", text]] {
            assert!(properties.contains(&serde_json::json!(property)), "{message}");
        }
    }
    for mistake in ["--delay=1500ms", "--delay=367d", "--delay=soon", "--priority=10", "--id="] {
        let status = command(&broker, &["spout", "a", mistake]).output().unwrap().status;
        assert_eq!(status.code(), Some(2), "{mistake}");
    }
}

#[test]
fn spout_tells_why_the_broker_refused_a_message() {
    let said = complaint(&Broker::start(), &["spout", "a", "-P", "divvy-priority=high"]);
    assert!(said.contains("divvy-priority is not a digit from 0 to 9 (0x83)"), "{said}");
}
