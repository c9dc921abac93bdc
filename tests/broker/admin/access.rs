//! Who gets in, and what happens when the admin port cannot be had.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use divvy_mqtt::config::Config;
use divvy_mqtt::server::Server;

use super::*;

#[test]
fn the_api_needs_the_token_in_its_header() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let (cut, cookie) = (format!("Bearer {}", &api.token[1..]), format!("token={}", api.token));
    for headers in [&[][..], &[("authorization", &*cut)], &[("cookie", &*cookie)]] {
        let response = api.send("GET", "/api/v1/status", headers);
        assert_eq!(response.status(), 401);
        assert!(response.body().contains("admin.token"));
    }
    assert_eq!(api.get("status", &[])["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_token_is_private_and_outlives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = [(); 2].map(|()| {
        let daemon = serve_from(folder.path());
        let token = Api::at(folder.path()).token;
        assert!(!daemon.log().contains(&token));
        token
    });
    assert_eq!(tokens[0], tokens[1]);
    let file = fs::metadata(folder.path().join("admin.token")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_emptied_token_file_stops_start_up() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("admin.token"), "\n").unwrap();
    let mut daemon = Daemon::serve(&format!("data_dir = {:?}", folder.path()));
    assert!(!daemon.wait().success());
    assert!(daemon.log().contains("admin.token"));
}

#[test]
fn metrics_need_no_token_on_loopback_unless_rebound_or_proxied() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    assert_eq!(api.send("GET", "/metrics", &[]).status(), 200);
    for header in [("host", "rebound.example"), ("x-forwarded-for", "192.0.2.1")] {
        assert_eq!(api.send("GET", "/metrics", &[header]).status(), 401);
        let signed = [header, ("authorization", &api.bearer())];
        assert_eq!(api.send("GET", "/metrics", &signed).status(), 200);
    }
}

#[test]
fn probes_need_no_token_from_anywhere_and_show_no_data() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    for path in ["/healthz", "/readyz"] {
        let response = api.send("GET", path, &[("host", "pod.example:9883")]);
        assert_eq!((response.status().as_u16(), response.body().as_str()), (200, "ok\n"));
    }
    assert_eq!(api.send("GET", "/api/v1/backup", &[]).status(), 401);
    assert_eq!(api.send("POST", "/api/v1/reload", &[]).status(), 401);
}

#[test]
fn public_metrics_opens_monitoring_and_nothing_else() {
    let broker = Broker::with("admin.public_metrics = true");
    let status = |path| Api::of(&broker).send("GET", path, &[("host", "broker.example")]).status();
    assert_eq!(["/metrics", "/healthz", "/api/v1/status"].map(status), [200, 200, 401]);
}

#[test]
fn with_tls_the_address_serves_the_current_certificate_and_commands_still_get_in() {
    let (old, new) = (Authority::new(), Authority::new());
    let settings = |authority: &Authority| authority.tls().replace("tls.", "admin.tls.");
    let broker = Broker::with(&settings(&old));
    let is_trusted_by = |authority: &Authority| {
        let socket = TcpStream::connect(broker.server().admin_address().unwrap()).unwrap();
        let (mut stream, mut status) = (authority.secure(socket, None), [0; 12]);
        let asked = stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
        asked.and_then(|()| stream.read_exact(&mut status)).is_ok() && &status == b"HTTP/1.1 200"
    };
    assert!(is_trusted_by(&old) && !is_trusted_by(&new));
    assert_eq!(broker.reload(&listener("", &settings(&new))), Ok(vec![]));
    assert_eq!(broker.reload(&listener("", "")), Ok(vec!["admin.tls"]));
    assert!(is_trusted_by(&new));

    let api = Api::of(&broker);
    api.get("status", &[]);
    assert_eq!(api.send("GET", "/api/v1/status", &[]).status(), 401);
}

#[test]
fn another_page_may_neither_call_the_api_nor_frame_the_dashboard() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let asking = [("origin", "https://other.example"), ("access-control-request-method", "PUT")];
    let preflight = api.send("OPTIONS", "/api/v1/group", &asking);
    assert!(preflight.status().is_client_error());
    assert!(!preflight.headers().keys().any(|name| name.as_str().starts_with("access-control")));

    let page = api.send("GET", "/", &[]);
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("frame-ancestors 'none'") && policy.contains("script-src 'self'"));
}

#[test]
fn every_error_is_json_with_a_cause() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    for (method, path, query, expected, cause) in [
        ("GET", "nowhere", &[][..], 404, "nothing at this path"),
        ("POST", "status", &[], 405, "method"),
        ("POST", "reload", &[], 409, "another program"),
        ("GET", "group", &[], 400, "subscription"),
        ("GET", "group", OF_JOBS, 404, JOBS),
        ("PUT", "group", &[("subscription", "/workers/jobs")], 400, "single quotes"),
        ("PUT", "group", &[("subscription", "$share/a/#/b")], 400, "last level"),
        ("PUT", "group", &[("subscription", "$share/a/\0")], 400, "U+0000"),
        ("GET", "clients", &[("limit", "-1")], 400, "limit"),
        ("POST", "client/kick", &[("id", "nobody")], 404, "nobody"),
        ("GET", "retained", &[("filter", "a#")], 400, "whole level"),
        ("GET", "retained/tree", &[("path", "+/")], 400, "path"),
        ("DELETE", "retained/message", &[("topic", "$SYS/broker/version")], 409, "$SYS"),
    ] {
        let (status, failure) = api.attempt(method, path, query);
        assert_eq!(status, expected, "{method} {path}");
        assert!(failure["cause"].as_str().unwrap().contains(cause), "{failure}");
    }
}

#[test]
fn a_taken_admin_port_stops_start_up_only_if_it_was_asked_for() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let start = |data_dir, is_default| {
        let mut config = Config::new(folder.path().join(data_dir));
        config.listeners.truncate(1);
        config.listeners[0].bind.set_port(0);
        (config.admin.bind, config.admin.optional) = (taken.local_addr().unwrap(), is_default);
        let listeners = divvy_mqtt::net::bind(&config).unwrap();
        Server::start(config, listeners)
    };
    assert!(start("chosen", false).err().unwrap().to_string().contains("admin.bind"));

    let server = start("default", true).unwrap();
    assert_eq!(server.admin_address(), None);
    let contact = Contact::read(&folder.path().join("default")).unwrap();
    assert!(matches!(contact, Some(Contact::Off { .. })));
    Client::connect(server.addresses()[0], &Connect::new("")).unwrap().ping();
}

#[test]
fn an_idle_connection_soon_gives_up_its_place() {
    let broker = Broker::start();
    let mut idle = dial(broker.server().admin_address().unwrap());
    idle.set_read_timeout(Some(std::time::Duration::from_secs(10))).unwrap();
    std::io::copy(&mut idle, &mut std::io::sink()).unwrap();
}
