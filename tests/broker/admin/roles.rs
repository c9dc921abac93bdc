//! Tokens with less power.

use rustix::process::Signal;
use serde_json::json;

use super::commands::{complaint, divvy};
use super::*;

fn with_role(broker: &Broker, role: &str) -> Api {
    let token = divvy(broker, &format!("tokens add my-{role} --role {role}")).trim().into();
    Api { token, ..Api::of(broker) }
}

#[test]
fn a_token_reaches_only_the_routes_of_its_role() {
    let broker = Broker::start();
    let [read, users] = ["read", "users"].map(|role| with_role(&broker, role));
    for (method, path, expected) in [
        ("GET", "whoami", [true, true]),
        ("GET", "status", [true, false]),
        ("GET", "group/dead", [true, false]),
        ("GET", "users", [true, true]),
        ("PUT", "user", [false, true]),
        ("DELETE", "user", [false, true]),
        ("DELETE", "group/dead", [false, false]),
        ("POST", "client/kick", [false, false]),
        ("POST", "reload", [false, false]),
        ("PUT", "ban", [false, false]),
        ("GET", "backup", [false, false]),
        ("GET", "tokens", [false, false]),
        ("PUT", "token", [false, false]),
    ] {
        let passes = [&read, &users].map(|api| api.attempt(method, path, &[]).0 != 403);
        assert_eq!(passes, expected, "{method} {path}");
    }
    let metrics = |api: &Api| {
        let headers = [("host", "broker.example"), ("authorization", &api.bearer())];
        api.send("GET", "/metrics", &headers).status()
    };
    assert_eq!([&read, &users].map(metrics), [200, 403]);
    let powers = users.get("whoami", &[]);
    assert_eq!((&powers["name"], &powers["role"]), (&json!("my-users"), &json!("users")));
    assert!(powers["routes"].as_array().unwrap().contains(&json!("PUT /user")));
    assert_eq!(
        Api::of(&broker).get("whoami", &[]),
        json!({ "name": null, "role": "admin", "routes": null })
    );
    assert!(complaint(&broker.data_dir(), "tokens add my-read --role users").contains("that name"));
}

#[test]
fn a_token_outlives_a_crash_and_not_its_removal() {
    let folder = tempfile::tempdir().unwrap();
    let mut daemon = serve_from(folder.path());
    let api = Api::at(folder.path());
    let tokens =
        ["kept", "gone"].map(|name| api.call("PUT", "token", &[("name", name), ("role", "read")]));
    let statuses = || {
        let with = |added: &Value| Api {
            token: added["token"].as_str().unwrap().into(),
            ..Api::at(folder.path())
        };
        tokens.each_ref().map(|added| with(added).attempt("GET", "status", &[]).0)
    };
    api.call("DELETE", "token", &[("name", "gone")]);
    assert_eq!(statuses(), [200, 401]);
    daemon.signal(Signal::KILL);
    daemon.wait();
    let _daemon = serve_from(folder.path());
    assert_eq!(statuses(), [200, 401]);
    assert_eq!(column(&Api::at(folder.path()).get("tokens", &[]), "name"), ["kept"]);
}

#[test]
fn every_route_of_a_role_exists() {
    let broker = Broker::start();
    for api in ["read", "users"].map(|role| with_role(&broker, role)) {
        let routes = api.get("whoami", &[])["routes"].take();
        for route in routes.as_array().unwrap().iter().filter(|&route| route != "GET /metrics") {
            let (method, path) = route.as_str().unwrap().split_once(" /").unwrap();
            let (status, answer) = api.attempt(method, path, &[]);
            let is_alone = answer["cause"].as_str().is_some_and(|it| it.contains("runs alone"));
            assert!(matches!(status, 200 | 400) || is_alone, "{route}");
        }
    }
}
