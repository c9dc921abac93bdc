use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::document::default_data_dir;
use super::*;

const FILE: &str = "/etc/divvy/divvy.toml";

fn overrides(listen: &[&str]) -> Overrides {
    let listen = listen.iter().map(|&address| address.into()).collect();
    Overrides { listen, data_dir: Some("/data".into()) }
}

#[track_caller]
pub(super) fn parse(text: &str) -> Config {
    Config::parse(text, Path::new(FILE), &overrides(&[])).unwrap()
}

#[track_caller]
pub(super) fn assert_refused(text: &str, line: usize, cause: &str) {
    let error = Config::parse(text, Path::new(FILE), &overrides(&[])).expect_err(text).to_string();
    let first_line = error.lines().next().unwrap();
    assert!(first_line.starts_with(&format!("{FILE}:{line}: ")), "{error}");
    assert!(first_line.contains(cause), "{error}");
}

fn addresses(config: &Config) -> Vec<String> {
    config.listeners.iter().map(|listener| listener.bind.to_string()).collect()
}

#[test]
fn no_file_and_an_empty_file_both_give_the_defaults() {
    let defaults = Config::new("/data".into());
    assert_eq!(Config::load(None, &overrides(&[])).unwrap(), defaults);
    assert_eq!(parse(""), defaults);
}

#[test]
fn the_shipped_example_changes_no_default() {
    assert_eq!(parse(include_str!("../../config/divvy.toml")), Config::new("/data".into()));
}

#[test]
fn every_limit_is_read() {
    let config = parse(
        r#"
        admin.bind = "localhost:9000"
        storage.max_size = "2GiB"
        sessions = { max_backlog = "1.5 kB", overflow = "drop_oldest" }
        [limits]
        max_packet_size = "1MiB"
        max_connect_size = 2000
        connect_timeout = "300ms"
        receive_maximum = 4
        topic_alias_maximum = 0
        max_keep_alive = "1m"
        max_session_expiry = "1d 1h"
        max_topic_levels = 5
        max_subscriptions = 6
        max_connections = 7
        max_sessions = 8
        max_groups = 80
        max_retained_size = "9KiB"
        max_buffer_memory = "10MiB"
        max_qos0_backlog = "11"
        hold_timeout = "12s"
        "#,
    );
    let limits = Limits {
        max_packet_size: 1 << 20,
        max_connect_size: 2000,
        connect_timeout: Duration::from_millis(300),
        receive_maximum: 4,
        topic_alias_maximum: 0,
        max_keep_alive: Some(Duration::from_secs(60)),
        max_session_expiry: Some(Duration::from_hours(25)),
        max_topic_levels: 5,
        max_subscriptions: 6,
        max_connections: 7,
        max_sessions: 8,
        max_groups: 80,
        max_retained_size: 9 << 10,
        max_buffer_memory: 10 << 20,
        max_qos0_backlog: 11,
        hold_timeout: Duration::from_secs(12),
    };
    assert_eq!(config.limits, limits);
    assert_eq!(config.admin.bind.to_string(), "127.0.0.1:9000");
    assert_eq!(config.storage.max_size, Some(2 << 30));
    assert_eq!(config.sessions.max_backlog, Some(1500));
    assert_eq!(config.sessions.overflow, Overflow::DropOldest);
}

#[test]
fn a_small_packet_limit_applies_to_connect_too() {
    assert_eq!(parse("limits.max_packet_size = 100").limits.max_connect_size, 100);
}

#[test]
fn an_error_shows_the_file_the_line_and_the_nearest_name() {
    let error = Config::parse("[limits]\n\nmax_paket_size = 1", Path::new(FILE), &overrides(&[]));
    assert_eq!(
        error.unwrap_err().to_string(),
        "/etc/divvy/divvy.toml:3: unknown key `max_paket_size`; did you mean `max_packet_size`?\n  \
         3 | max_paket_size = 1"
    );
}

#[test]
fn misspelt_tables_and_values_get_a_suggestion() {
    assert_refused("\n[[listeners]]", 2, "did you mean `listener`?");
    assert_refused("[admin]\nBIND = 1", 2, "did you mean `bind`?");
    assert_refused("[group_defaults]\nstrategy = 'roundrobin'", 2, "did you mean `round_robin`?");
    assert_refused("[group_defaults]\nkey = 'clientid'", 2, "did you mean `client_id`?");
    assert_refused("[group_defaults]\nkey = 'user_property:'", 2, "`user_property:NAME`");
}

#[test]
fn a_name_like_no_other_gets_the_list_of_valid_names() {
    assert_refused("[sessions]\nzzz = 1", 2, "expected `max_backlog` or `overflow`");
}

#[test]
fn broken_toml_is_refused_with_its_line() {
    assert_refused("\n\n[limits\n", 3, "]");
    assert_refused("[limits]\nmax_sessions = 1\nmax_sessions = 2", 3, "duplicate");
    assert_refused("\n[listener]\nbind = '127.0.0.1:1'", 2, "double brackets");
    assert_refused("\n[group]\nname = 'g'", 2, "double brackets");
}

#[test]
fn values_of_the_wrong_kind_or_out_of_range_are_refused() {
    for (setting, cause) in [
        ("limits.receive_maximum = 0", "at least 1"),
        ("limits.receive_maximum = 65536", "at most 65535"),
        ("limits.max_connections = -1", "at least 1"),
        ("limits.max_connections = '10'", "whole number"),
        ("limits.max_packet_size = '257MiB'", "at most 268435460 bytes"),
        ("limits.max_packet_size = '1,5MiB'", "expected a size"),
        ("limits.max_connect_size = '33MiB'", "`max_packet_size`"),
        ("limits.max_buffer_memory = '63MiB'", "twice `max_packet_size`"),
        ("limits.connect_timeout = '0s'", "longer than zero"),
        ("limits.hold_timeout = 5", "with a unit"),
        ("limits.hold_timeout = '5'", "with a unit"),
        ("limits.max_keep_alive = '19h'", "at most 65535 s"),
        ("limits.max_keep_alive = '1500ms'", "whole number of seconds"),
        ("limits.max_session_expiry = '200years'", "at most 4294967295 s"),
        ("storage.max_size = 0", "at least 1"),
        ("group_defaults.prefetch = 0", "at least 1"),
        ("group_defaults.max_attempts = 0", "at least 1"),
        ("group_defaults.ack_timeout = '0s'", "longer than zero"),
        ("admin.bind = 'example.com:80'", "IP address and a port"),
    ] {
        assert_refused(&format!("# first\n{setting}"), 2, cause);
    }
}

#[test]
fn a_listener_beyond_loopback_must_allow_anonymous_clients_explicitly() {
    let public = "[[listener]]\nbind = '0.0.0.0:1883'\n";
    assert_refused(public, 2, "`allow_anonymous = true`");
    assert_eq!(addresses(&parse(&format!("{public}allow_anonymous = true"))), ["0.0.0.0:1883"]);

    let error = Config::load(None, &overrides(&["[::]:1883"])).unwrap_err().to_string();
    assert!(error.starts_with("--listen [::]:1883: "), "{error}");
    assert!(error.contains("`allow_anonymous = true`"), "{error}");
}

#[test]
fn a_listener_that_nobody_could_use_is_refused() {
    assert_refused("[[listener]]\nbind = '[::1]:1'\nallow_anonymous = false", 3, "nobody");
    assert_refused("\n[[listener]]\nallow_anonymous = true", 2, "`bind`");
}

#[test]
fn anonymous_access_is_the_default_only_on_loopback_with_no_login() {
    let is_open = |text: &str| parse(text).listeners.iter().any(|it| it.allow_anonymous);
    let (local, public) =
        ("[[listener]]\nbind = 'localhost:1'\n", "[[listener]]\nbind = '[::]:1'\n");
    let jwt = "auth.jwt = { algorithm = 'ES256', key_file = 'k' }\n";
    assert!(is_open("auth.acl_file = 'acl'"));
    assert!(is_open(&format!("{jwt}{public}allow_anonymous = true")));
    assert!(!is_open("auth.password_file = 'passwd'"));
    for listener in [local, public] {
        assert!(!is_open(&format!("{jwt}{listener}")));
        assert!(!is_open(&format!("{listener}tls = {{ cert = 'c', key = 'k', client_ca = 'a' }}")));
    }
    let from_command_line = Config::parse(jwt, Path::new(FILE), &overrides(&["[::]:1"])).unwrap();
    assert!(!from_command_line.listeners[0].allow_anonymous);
    assert_refused(&format!("{public}tls = {{ cert = 'c', key = 'k' }}"), 2, "`allow_anonymous");
    assert_refused(&format!("{local}proxy_protocol = true"), 2, "the proxy in front of");
}

#[test]
fn logins_transports_and_the_log_are_read() {
    let mut config = parse(
        r#"
        log = { level = "debug", format = "json" }
        [[listener]]
        bind = "[::]:1"
        tls = { cert = "c", key = "/k", client_ca = "a" }
        websocket = true
        origins = ["https://App.example/"]
        proxy_protocol = true
        [auth]
        password_file = "p"
        acl_file = "l"
        jwt = { algorithm = "EdDSA", key_file = "j", issuer = "i", audience = "u" }
        "#,
    );
    let path = |name| Path::new("/etc/divvy").join(name);
    let listener = Listener {
        allow_anonymous: false,
        tls: Some(Tls { cert: path("c"), key: "/k".into(), client_ca: Some(path("a")) }),
        websocket: true,
        origins: Some(vec!["https://app.example".into()]),
        proxy_protocol: true,
        ..Listener::plain("[::]:1".parse().unwrap())
    };
    let (issuer, audience) = (Some("i".into()), Some("u".into()));
    let jwt = Some(Jwt { algorithm: JwtAlgorithm::EdDSA, key_file: path("j"), issuer, audience });
    assert_eq!(config.listeners.pop(), Some(listener));
    assert_eq!(
        config.auth,
        Auth { password_file: Some(path("p")), acl_file: Some(path("l")), jwt }
    );
    assert_eq!(config.log, Log { level: LogLevel::Debug, format: LogFormat::Json });
}

#[test]
fn mistakes_in_logins_and_transports_are_refused() {
    for (setting, cause) in [
        ("tls = { cert = 'c' }", "`key`"),
        ("tls = { cert = 'c', keyfile = 'k' }", "did you mean `key`?"),
        ("websockets = true", "did you mean `websocket`?"),
        ("origins = ['*']", "needs `websocket = true`"),
        ("origins = ['example.com']", "expected an origin"),
    ] {
        assert_refused(&format!("[[listener]]\nbind = '[::1]:1'\n{setting}"), 3, cause);
    }
    assert_refused("auth.jwt = { algorithm = 'es256', key_file = 'k' }", 1, "mean `ES256`?");
    assert_refused("log.level = 'warning'", 1, "did you mean `warn`?");
}

#[test]
fn an_error_does_not_quote_what_may_be_a_secret() {
    for line in ["password = 'hunter2'", "jwt = { key = 'hunter2' }", "jwt = 'hunter2'"] {
        let error = Config::parse(&format!("[auth]\n{line}"), Path::new(FILE), &overrides(&[]));
        assert!(!error.unwrap_err().to_string().contains("hunter2"), "{line}");
    }
}

#[test]
fn a_reload_keeps_what_needs_a_restart_and_takes_the_rest() {
    let running = parse("listener = [{ bind = '[::1]:1' }, { bind = '[::1]:2' }]");
    let mut wanted = parse(
        "listener = [{ bind = '[::1]:2' }, { bind = '[::1]:1', websocket = true }]
         auth.password_file = 'passwd'
         admin.bind = '[::1]:3'
         log = { level = 'warn', format = 'json' }",
    );
    wanted.data_dir = "/elsewhere".into();
    let postponed = wanted.postpone_restart_only(&running);
    assert_eq!(postponed, ["data_dir", "listener", "admin.bind", "log.format"]);
    assert_eq!((&wanted.data_dir, &wanted.admin), (&running.data_dir, &running.admin));
    assert_eq!(wanted.log, Log { level: LogLevel::Warn, format: LogFormat::Text });
    let closed = Listener { allow_anonymous: false, ..running.listeners[1].clone() };
    assert_eq!(wanted.listeners, [running.listeners[0].clone(), closed]);
    assert!(running.clone().postpone_restart_only(&running).is_empty());
}

#[test]
fn an_admin_address_beyond_loopback_needs_tls_or_an_explicit_opt_out() {
    let public = "[admin]\nbind = '0.0.0.0:9883'\n";
    assert_refused(public, 2, "allow_unencrypted = true");
    assert!(!parse(&format!("{public}allow_unencrypted = true")).admin.optional);
    let tls = parse(&format!("{public}tls = {{ cert = 'a.pem', key = 'a.key' }}")).admin.tls;
    assert_eq!(tls.unwrap().cert, Path::new(FILE).with_file_name("a.pem"));
}

#[test]
fn listeners_may_not_collide() {
    let pair = |first: &str, second: &str| {
        let table = |bind| format!("[[listener]]\nbind = '{bind}'\nallow_anonymous = true\n");
        table(first) + &table(second)
    };
    assert_refused(&pair("127.0.0.1:1", "localhost:1"), 5, "already taken");
    assert_refused(&pair("0.0.0.0:1", "127.0.0.1:1"), 5, "already taken");
    assert_eq!(parse(&pair("0.0.0.0:1", "[::]:1")).listeners.len(), 2);
    assert_eq!(parse(&pair("127.0.0.1:0", "127.0.0.1:0")).listeners.len(), 2);
}

#[test]
fn the_command_line_wins_over_the_file() {
    let text = "data_dir = 'state'\n[[listener]]\nbind = '127.0.0.1:1'";
    let config = Config::parse(text, Path::new(FILE), &overrides(&["localhost:2"])).unwrap();
    assert_eq!(addresses(&config), ["127.0.0.1:2", "[::1]:2"]);
    assert_eq!(config.data_dir, Path::new("/data"));
}

#[test]
fn a_relative_path_starts_at_the_folder_of_the_file() {
    let data_dir =
        |text| Config::parse(text, Path::new(FILE), &Overrides::default()).unwrap().data_dir;
    assert_eq!(data_dir("data_dir = 'state'"), Path::new("/etc/divvy/state"));
    assert_eq!(data_dir("data_dir = '/state'"), Path::new("/state"));
}

#[test]
fn the_data_folder_defaults_to_systemd_then_xdg_then_home() {
    let choose = |systemd: &str, xdg: &str| {
        let variable =
            |name: &str| Some(if name == "STATE_DIRECTORY" { systemd } else { xdg }.into());
        default_data_dir(Path::new(""), variable, Some("/home/me".into())).unwrap()
    };
    assert_eq!(choose("/first:/second", "/xdg"), PathBuf::from("/first"));
    assert_eq!(choose("", "/xdg"), PathBuf::from("/xdg/divvy"));
    assert_eq!(choose("", "relative"), PathBuf::from("/home/me/.local/state/divvy"));
    let with_file_in = |folder| default_data_dir(Path::new(folder), |_| None, None);
    assert_eq!(with_file_in("/etc/divvy"), Some("/var/lib/divvy".into()));
    assert_eq!(with_file_in("/elsewhere"), None);
}

#[test]
fn a_group_inherits_from_its_name_and_then_from_the_defaults() {
    let config = parse(
        r#"
        [group_defaults]
        linger = "0s"
        prefetch = 1
        dead_letter_expiry = "1h"
        [[group]]
        name = "workers"
        filter = "orders/#"
        keep = true
        key = "user_property:customer"
        max_attempts = 3
        [[group]]
        name = "workers"
        strategy = "hash"
        prefetch = 2
        ack_timeout = "4s"
        max_backlog = 5
        overflow = "drop_oldest"
        "#,
    );
    let orders = GroupSettings {
        keep: true,
        strategy: Strategy::Hash(HashKey::UserProperty("customer".into())),
        prefetch: Some(2),
        ack_timeout: Duration::from_secs(4),
        max_attempts: 3,
        linger: Duration::ZERO,
        dead_letter_expiry: Some(Duration::from_hours(1)),
        max_backlog: Some(5),
        overflow: Overflow::DropOldest,
    };
    assert_eq!(config.group_settings("workers", "orders/#"), &orders);
    assert_eq!(config.group_settings("workers", "other").strategy, Strategy::Hash(HashKey::Topic));
    assert_eq!(config.group_settings("others", "orders/#").prefetch, Some(1));
}

#[test]
fn a_hash_key_is_inherited_only_by_groups_that_hash() {
    let config = parse(
        "group_defaults = { strategy = 'hash', key = 'payload' }
         group = [{ name = 'a', strategy = 'hash' }, { name = '$queue', strategy = 'sticky' }]",
    );
    assert_eq!(config.group_settings("a", "t").strategy, Strategy::Hash(HashKey::Payload));
    assert_eq!(config.group_settings("$queue", "t").strategy, Strategy::Sticky);
}

#[test]
fn contradictory_group_settings_are_refused() {
    for (setting, cause) in [
        ("key = 'topic'", "`strategy = \"hash\"`"),
        ("keep = true", "needs a `filter`"),
        ("overflow = 'end_session'", "no session to end"),
        ("filter = 'a/#/b'", "invalid topic filter"),
        ("filter = '$share/g/t'", "only the FILTER"),
        ("[[group]]\nname = 'g'", "same `name` and `filter`"),
        ("[[group]]\nprefetch = 1", "needs a `name`"),
    ] {
        assert_refused(&format!("[[group]]\nname = 'g'\n{setting}"), 3, cause);
    }
    assert_refused("[group_defaults]\nkeep = true", 2, "belongs in a [[group]]");
    for name in ["", "a/b", "+", "a#"] {
        assert_refused(&format!("[[group]]\nname = '{name}'"), 2, "without / + #");
    }
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = "[[group]]\nname = 'ouvrières'\nfilter = '注文/#'\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "  \r\n\r\n"));
    assert_eq!(parse(&windows), parse(clean));
    assert_eq!(parse(&windows).groups[0].name, "ouvrières");
    assert_refused(&format!("{windows}prefetch = 0\r\n"), 7, "at least 1");
}

#[test]
fn an_unreadable_file_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("réglages.toml");
    let error = || Config::load(Some(&file), &overrides(&[])).unwrap_err().to_string();
    assert!(error().contains("réglages.toml: No such file"), "{}", error());
    fs::write(&file, b"# Latin-1: caf\xe9\n").unwrap();
    assert!(error().contains("UTF-8"), "{}", error());
}

#[test]
fn an_origin_loses_its_default_port() {
    let origins = "['HTTPS://a:443/', 'http://a:80', 'http://a:443']";
    let config =
        parse(&format!("[[listener]]\nbind = '[::1]:1'\nwebsocket = true\norigins = {origins}"));
    assert_eq!(
        config.listeners[0].origins.as_ref().unwrap(),
        &["https://a", "http://a", "http://a:443"]
    );
}
