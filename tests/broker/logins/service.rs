//! `auth.http`

use std::fs;

use serde_json::{Value, json};

use super::*;

const PASSWORD: &str = "hunter2-secret";
const PASSWORD_FILE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/auth/mosquitto.passwd");

fn settings(service: &WebServer, more: &str) -> String {
    format!("auth.http.url = '{}'\n{more}\n", service.url())
}

fn pump(client_id: &str) -> Connect {
    Connect::persistent(client_id).login("pump", PASSWORD)
}

#[test]
fn the_service_is_asked_once_and_its_lines_are_all_that_the_client_may_do() {
    let (service, folder) = (WebServer::start(), tempfile::tempdir().unwrap());
    let [acl, token] = ["acl", "token"].map(|name| folder.path().join(name));
    fs::write(&acl, "pattern common/#\nuser pump\ntopic listed/#").unwrap();
    fs::write(&token, "\u{feff}our-token\r\n").unwrap();
    let more = format!(
        "auth.acl_file = {acl:?}\nauth.http.token_file = {token:?}\nauth.http.cache = '1h'"
    );
    let broker = Broker::with(&settings(&service, &more));
    service.answer(json!({ "result": "allow", "acl": ["topic mine/#", "pattern write by/%c"] }));
    for _ in 0..2 {
        let mut client = broker.connect(&pump("p"));
        let topics = ["mine/a", "by/p", "by/q", "common/a", "listed/a"];
        assert_eq!(topics.map(|it| may_write(&mut client, it)), [true, true, false, false, false]);
    }
    let [request] = &service.requests()[..] else { panic!("it was not asked once") };
    assert!(request.head.starts_with("post /ask ") && request.head.contains("bearer our-token"));
    let expected = json!({
        "client_id": "p", "username": "pump", "password": PASSWORD,
        "address": "127.0.0.1", "certificate_cn": null,
    });
    assert_eq!(serde_json::from_str::<Value>(&request.body).unwrap(), expected);

    service.answer(json!({ "result": "deny" }));
    assert_eq!(broker.refusal(&pump("p").login("pump", "other")), reason::BAD_CREDENTIALS);
    assert_eq!(broker.refusal(&pump("q")), reason::BAD_CREDENTIALS);
    service.answer(json!({ "result": "allow" }));
    let mut by_the_file = broker.connect(&pump("q"));
    assert!(may_write(&mut by_the_file, "listed/a") && !may_write(&mut by_the_file, "mine/a"));
}

#[test]
fn a_resumed_session_takes_the_lines_of_its_new_login() {
    let service = WebServer::start();
    let broker = Broker::with(&settings(&service, "auth.http.cache = '0s'"));
    for (acl, expected) in [(json!(["topic a"]), true), (json!([]), false), (json!(null), true)] {
        service.answer(json!({ "result": "allow", "acl": acl }));
        assert_eq!(may_write(&mut broker.connect(&pump("p")), "a"), expected, "{acl}");
    }
    let mut publisher = broker.connect(&pump("publisher"));
    broker.subscriber_as(&pump("p"), "#", 1).disconnect();
    publisher.publish(Message::new("b", "queued"));
    service.answer(json!({ "result": "allow", "acl": ["topic a"] }));
    let mut narrowed = broker.connect(&pump("p"));
    publisher.publish_all(vec![Message::new("b", "live"), Message::new("a", "")]);
    assert_eq!(topics(&narrowed.take_exactly(1)), ["a"]);
}

#[test]
fn any_other_answer_refuses_as_unavailable_and_no_password_is_logged() {
    let (service, elsewhere) = (WebServer::start(), WebServer::start());
    let daemon =
        Daemon::serve(&settings(&service, "log.level = 'debug'\nauth.http.timeout = '1s'"));
    let refusal = || Client::connect(daemon.address(), &pump("p")).err();
    assert_eq!(refusal(), Some(reason::SERVER_UNAVAILABLE));
    let allow = r#"{"result":"allow"}"#;
    elsewhere.answer(allow);
    for (status, body) in [
        ("500 Oops", allow),
        (&format!("307 There\r\nLocation: {}", elsewhere.url()), allow),
        (&format!("302 There\r\nLocation: {}", elsewhere.url()), allow),
        ("200 OK", ""),
        ("200 OK", "{}"),
        ("200 OK", &json!({ "result": PASSWORD }).to_string()),
        ("200 OK", &json!({ "result": "allow", "acl": PASSWORD }).to_string()),
        ("200 OK", &json!({ "result": "allow", "acl": [PASSWORD] }).to_string()),
        ("200 OK", &format!("{allow}{}", " ".repeat(70_000))),
    ] {
        service.answer_with(status, body);
        assert_eq!(refusal(), Some(reason::SERVER_UNAVAILABLE), "{status} {body:.80}");
    }
    assert!(elsewhere.requests().is_empty());
    daemon.logged("ACL line 1");
    assert!(!daemon.log().contains(PASSWORD));
}

#[test]
fn a_service_that_hangs_gets_few_requests_and_holds_up_no_local_user() {
    let service = WebServer::start();
    let more = format!("auth.http.timeout = '60s'\nauth.password_file = {PASSWORD_FILE:?}");
    let broker = Broker::with(&settings(&service, &more));
    let mut waiting = Vec::from_iter((0..50).map(|_| broker.open(V5)));
    waiting.iter_mut().for_each(|client| client.send(&pump("").encode()));
    eventually("32 requests", || (service.requests().len() >= 32).then_some(()));
    broker.connect(&Connect::new("").login("ada", "ada password")).ping();
    assert_eq!(broker.refusal(&Connect::new("").login("ada", "wrong")), reason::BAD_CREDENTIALS);
    assert_eq!(service.requests().len(), 32);

    service.answer(json!({ "result": "allow" }));
    service.hang_up();
    let admitted =
        waiting.iter_mut().map(Client::expect_connack).filter(|&it| it == reason::SUCCESS);
    assert_eq!(admitted.count(), 50 - 32);
}

#[test]
fn the_service_learns_the_name_of_a_certificate_that_is_not_the_login() {
    let (service, authority) = (WebServer::start(), Authority::new());
    let keys = authority.mutual_tls() + "certificate_login = false";
    let broker = Broker::listening(&keys, &settings(&service, ""));
    service.answer(json!({ "result": "allow" }));
    let own = authority.issue("valve");
    let _connected = crate::tls::log_in(&broker, (&authority, &own), &Connect::new("v")).unwrap();
    assert!(service.requests()[0].body.contains(r#""certificate_cn":"valve""#));
    assert_eq!(broker.report("v").user.as_deref(), Some("valve"));
}
