//! Users that are added at run time, and the client ids that are theirs.

use std::fs::{self, File};

use rustix::process::Signal;
use serde_json::json;

use super::commands::{command, complaint, divvy, divvy_json};
use super::*;
use crate::logins::may_write;

const PASSWORD_FILE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/auth/mosquitto.passwd");

fn add(api: &Api, name: &str, acl: Value) -> Connect {
    Connect::persistent(name).login(name, &api.put_user(name, json!({ "acl": acl })))
}

#[test]
fn the_first_user_closes_a_listener_for_good_unless_it_says_otherwise() {
    let folder = tempfile::tempdir().unwrap();
    let file = listener(
        "[[listener]]\nbind = '127.0.0.1:0'\nallow_anonymous = true",
        &format!("data_dir = {:?}", folder.path()),
    );
    let mut daemon = Daemon::run("serve --config divvy.toml", &file);
    let connect = |daemon: &Daemon, index: usize| {
        Client::connect(daemon.addresses(2)[index], &Connect::new(""))
    };
    let [mut by_default, mut by_choice] = [0, 1].map(|index| connect(&daemon, index).unwrap());
    let output = command(folder.path(), "users add ada --generate").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("no longer admits") && said.contains("also admits"), "{said}");
    assert_eq!(by_default.expect_disconnect(), reason::NOT_AUTHORIZED);
    by_choice.ping();
    let login = Connect::new("").login("ada", String::from_utf8(output.stdout).unwrap().trim());
    Client::connect(daemon.address(), &login).unwrap();

    Api::at(folder.path()).call("DELETE", "user", &[("name", "ada")]);
    daemon.signal(Signal::KILL);
    daemon.wait();
    let daemon = Daemon::run("serve --config divvy.toml", &file);
    assert_eq!(
        [0, 1].map(|index| connect(&daemon, index).err()),
        [Some(reason::NOT_AUTHORIZED), None]
    );
    assert_eq!(Client::connect(daemon.address(), &login).err(), Some(reason::BAD_CREDENTIALS));
}

#[test]
fn users_and_their_lines_survive_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let mut daemon = serve_from(folder.path());
    let ada = add(&Api::at(folder.path()), "ada", json!(["topic old"]));
    // No packet may hold this character, but a line may.
    Api::at(folder.path()).put_user("ada", json!({ "acl": ["topic new", "group \u{ffff}"] }));
    daemon.signal(Signal::KILL);
    daemon.wait();
    let daemon = serve_from(folder.path());
    let mut client = Client::connect(daemon.address(), &ada).unwrap();
    assert!(may_write(&mut client, "new") && !may_write(&mut client, "old"));
}

#[test]
fn a_change_touches_only_that_users_clients_and_only_what_it_names() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let set_password =
        |password: &str| api.put_user("ada", json!({ "password": password.repeat(20) }));
    set_password("a");
    let login = |password: &str| Connect::persistent("ada").login("ada", &password.repeat(20));
    let (mut ada, mut bo) =
        (broker.connect(&login("a")), broker.connect(&add(&api, "bo", json!(null))));
    ada.subscribe("#", 1);

    api.put_user("ada", json!({ "acl": ["topic mine/#"] }));
    set_password("a");
    bo.publish_all(vec![Message::new("theirs/a", ""), Message::new("mine/a", "")]);
    assert_eq!(topics(&ada.take_exactly(1)), ["mine/a"]);

    set_password("b");
    assert_eq!(ada.expect_disconnect(), reason::NOT_AUTHORIZED);
    assert_eq!(broker.refusal(&login("a")), reason::BAD_CREDENTIALS);
    let mut ada = broker.connect(&login("b"));
    assert!(ada.session_present && !may_write(&mut ada, "theirs/a"));
    api.put_user("ada", json!({ "acl": null }));
    assert!(may_write(&mut ada, "theirs/a"));
    bo.ping();
}

#[test]
fn a_reissued_name_inherits_nothing() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let mut watcher = broker.subscriber_as(&add(&api, "watcher", json!(null)), "wills", 1);
    let password = api.put_user("ada", json!({}));
    let login = |id, password: &str| Connect::persistent(id).login("ada", password);
    broker.subscriber_as(&login("offline", &password), "orders", 1).disconnect();
    let mut online = broker.connect(&login("online", &password).will(Message::new("wills", "")));
    watcher.publish(Message::new("orders", "for the old ada"));
    assert_eq!(api.get("user", &[("name", "ada")])["client_ids"], json!(["offline", "online"]));

    assert_eq!(divvy(&broker, "users remove ada"), "Removed ada, and ended 2 sessions.\n");
    assert_eq!(online.expect_disconnect(), reason::NOT_AUTHORIZED);
    watcher.expect_nothing();
    let mut heir = broker.connect(&login("offline", &api.put_user("ada", json!({}))));
    assert!(!heir.session_present);
    heir.expect_nothing();
    assert_eq!(broker.refusal(&login("online", &password)), reason::BAD_CREDENTIALS);
}

#[test]
fn users_work_beside_the_files_and_a_name_in_both_is_an_error() {
    let acl = tempfile::NamedTempFile::new().unwrap();
    fs::write(&acl, "pattern home/%u\nuser listed\ntopic listed").unwrap();
    let with_acl = format!("auth.acl_file = {:?}\n", acl.path());
    let broker = Broker::with(&format!("{with_acl}auth.password_file = {PASSWORD_FILE:?}"));
    let api = Api::of(&broker);
    let mut pump = broker.connect(&add(&api, "pump", json!(["topic own"])));
    assert_eq!(
        ["own", "home/pump", "listed"].map(|it| may_write(&mut pump, it)),
        [true, true, false]
    );
    assert!(may_write(&mut broker.connect(&add(&api, "listed", json!(null))), "listed"));
    broker.connect(&Connect::new("").login("ada", "ada password"));

    assert!(complaint(&broker.data_dir(), "users add ada -g").contains("auth.password_file"));
    assert!(complaint(&broker.data_dir(), "users remove ada").contains("divvy passwd"));
    assert_eq!(api.attempt_with("PUT", "user", &[("name", "listed")], r#"{"acl":[]}"#).0, 409);
    fs::write(&acl, "user pump\ntopic #").unwrap();
    assert!(broker.reload(&format!("{FREE_PORTS}{with_acl}")).unwrap_err().contains("\"pump\""));
    assert!(may_write(&mut pump, "home/pump"));
}

#[test]
fn bad_input_changes_nothing() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    for (name, body, cause) in [
        ("a:b", "", "colon"),
        ("", "", "empty"),
        (&"a".repeat(257), "", "256 bytes"),
        ("a", "{", "EOF"),
        ("a", r#"{"acls":[]}"#, "unknown field"),
        ("a", r#"{"name":"b"}"#, "another `name`"),
        ("a", r#"{"password":""}"#, "empty"),
        ("a", r#"{"password_hash":"plain"}"#, "expected a $6$"),
        ("a", r#"{"password":"p","generate_password":true}"#, "one of"),
        ("a", r#"{"acl":["topic a","topic a/#/b"]}"#, "ACL line 2"),
        ("a", r#"{"acl":["topic a\ntopic #"]}"#, "line break"),
        ("a", &json!({ "acl": vec!["topic some/topic"; 1000] }).to_string(), "16 KiB"),
    ] {
        let (status, failure) = api.attempt_with("PUT", "user", &[("name", name)], body);
        assert!(status == 400 && failure["cause"].as_str().unwrap().contains(cause), "{failure}");
    }
    assert_eq!(api.attempt("PUT", "user", &[("name", "a"), ("acl", "topic a")]).0, 400);
    for all in
        [json!([{ "name": "a" }, { "name": "#" }]), json!([{ "name": "a" }, { "name": "a" }])]
    {
        assert_eq!(api.attempt_with("PUT", "users", &[], &all.to_string()).0, 400);
    }
    assert!(complaint(&broker.data_dir(), "users add a --keep-password").contains("no user a"));
    assert_eq!(divvy(&broker, "users"), "No users.\n");
    broker.client().ping();
}

#[test]
fn the_command_reads_a_password_and_lines_and_lists_users_in_pages() {
    let broker = Broker::start();
    let [input, lines] = ["input", "lines"].map(|name| broker.data_dir().with_file_name(name));
    fs::write(&input, "a password that is long\r\n").unwrap();
    fs::write(&lines, "\u{feff}# pumps\r\n\r\ntopic write pumps/#\r\n").unwrap();
    let mut add = command(&broker.data_dir(), "users add zoë");
    let output =
        add.arg("--acl-file").arg(lines).stdin(File::open(input).unwrap()).output().unwrap();
    assert_eq!(output.stdout, "Added zoë.\n".as_bytes());
    broker.connect(&Connect::new("").login("zoë", "a password that is long"));
    assert_eq!(divvy_json(&broker, "users show zoë")["acl"], json!(["topic write pumps/#"]));

    let (api, names) = (Api::of(&broker), Vec::from_iter((0..1000).map(|it| format!("u{it:03}"))));
    let all = Value::from_iter(names.iter().rev().map(|name| json!({ "name": name })));
    assert_eq!(api.attempt_with("PUT", "users", &[], &all.to_string()).0, 200);
    let page = api.get("users", &[("cursor", "u100"), ("limit", "600")]);
    assert_eq!(column(&page, "name"), names[100..700]);
    assert_eq!((&page["next"], &page["total"]), (&json!("u700"), &json!(1001)));
    assert_eq!(divvy(&broker, "users --search 99").lines().count(), 1 + 19);
}

#[test]
fn a_user_cannot_take_or_keep_the_client_id_of_another() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let [one, ten] = ["pump-1", "pump-10"].map(|name| api.put_user(name, json!({})));
    let as_one = |id| Connect::persistent(id).login("pump-1", &one);
    let [mut squatter, mut own] = ["pump-10", "pump-1-a"].map(|id| broker.connect(&as_one(id)));
    broker.reload(&format!("{FREE_PORTS}auth.client_id = '%u*'")).unwrap();
    assert_eq!(squatter.expect_disconnect(), reason::NOT_AUTHORIZED);
    own.ping();
    assert_eq!(
        ["pump-10-a", "valve"].map(|id| broker.refusal(&as_one(id))),
        [reason::NOT_AUTHORIZED; 2]
    );
    assert!(
        !broker.connect(&Connect::persistent("pump-10").login("pump-10", &ten)).session_present
    );
    broker.connect(&as_one(""));

    let mut early = broker.connect(&as_one("pump-11"));
    assert!(!broker.connect(&add(&api, "pump-11", json!(null))).session_present);
    assert_eq!(early.expect_disconnect(), reason::NOT_AUTHORIZED);
}
