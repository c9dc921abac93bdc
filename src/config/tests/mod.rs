mod assignments;
mod bridges;
mod cluster;
mod errors;
mod groups;
mod listeners;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::document::default_data_dir;
use super::*;

const FILE: &str = "/etc/divvy/divvy.toml";

fn overrides(listen: &[&str]) -> Overrides {
    let listen = listen.iter().map(|&address| address.into()).collect();
    Overrides { listen, data_dir: Some("/data".into()), set: Vec::new() }
}

#[track_caller]
fn parse(text: &str) -> Config {
    Config::parse(text, Path::new(FILE), &overrides(&[])).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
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
    let limits = Limits::for_memory(memory::available());
    assert_eq!(Config::load(None, &overrides(&[])).unwrap(), Config { limits, ..defaults.clone() });
    assert_eq!(parse(""), defaults);
}

#[test]
fn the_shipped_example_changes_no_default() {
    assert_eq!(parse(include_str!("../../../config/divvy.toml")), Config::new("/data".into()));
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
        max_batch_delay = "250us"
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
        max_batch_delay: Duration::from_micros(250),
        ..Limits::default()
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
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = "[[group]]\nname = 'ouvrières'\nfilter = '注文/#'\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "  \r\n\r\n"));
    assert_eq!(parse(&windows), parse(clean));
    assert_eq!(parse(&windows).groups[0].name, "ouvrières");
    assert_refused(&format!("{windows}prefetch = 0\r\n"), 7, "at least 1");
}

fn limits_with(memory_mib: usize, text: &str) -> Limits {
    Config::parse_for_memory(text, Path::new(FILE), &overrides(&[]), memory_mib << 20)
        .unwrap()
        .limits
}

#[test]
fn default_limits_shrink_to_fit_the_memory_and_never_grow() {
    let small = limits_with(256, "");
    let shared = [small.max_buffer_memory, small.max_retained_size, small.backlog_memory];
    assert_eq!(shared.map(|bytes| bytes >> 20), [64, 64, 16]);
    let single = [small.max_packet_size, small.max_qos0_backlog, small.subscription_memory];
    assert_eq!(single.map(|bytes| bytes >> 20), [16, 8, 32]);
    assert_eq!(
        [small.max_connections, small.max_sessions, small.max_groups],
        [83_886, 111_848, 38_347]
    );
    assert_eq!(limits_with(7 << 10, ""), Limits::default());
}

#[test]
fn a_limit_that_is_set_holds_however_little_memory_there_is() {
    let limits =
        limits_with(256, "limits = { max_retained_size = '1GiB', max_packet_size = '100MiB' }");
    assert_eq!([limits.max_retained_size, limits.max_buffer_memory], [1 << 30, 200 << 20]);
}
