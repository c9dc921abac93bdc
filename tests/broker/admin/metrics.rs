//! Prometheus and `$SYS`.

use super::*;

fn scrape(broker: &Broker) -> String {
    Api::of(broker).send("GET", "/metrics", &[]).into_body()
}

#[track_caller]
fn assert_has(metrics: &str, line: &str) {
    assert!(metrics.lines().any(|it| it == line), "no `{line}` in:\n{metrics}");
}

#[test]
fn a_bridge_shows_its_state_in_the_metrics_and_the_status() {
    let hub = Broker::start();
    let bridge = format!("name = 'hub'\nurl = '{}'\nout = [{{ filter = 't' }}]", hub.address());
    let edge = Broker::with(&format!("[[bridge]]\n{bridge}"));
    let api = Api::of(&edge);
    let await_line = |line: &str| {
        let page = || api.send("GET", "/metrics", &[("authorization", &api.bearer())]).into_body();
        eventually(line, || page().lines().any(|it| it == line).then_some(()));
    };
    edge.publish(Message::new("t", ""));
    await_line(r#"divvy_bridge_messages_sent_total{bridge="hub"} 1"#);
    await_line(r#"divvy_bridge_connected{bridge="hub"} 1"#);
    edge.server().broker().kick("$bridge/hub", edge.server().broker().now());
    await_line(r#"divvy_bridge_connections_total{bridge="hub"} 2"#);
    let bridge = &api.get("status", &[])["bridges"][0];
    assert_eq!(bridge["queue"], "$share/$bridge/hub");
    assert_eq!(bridge["last_error"]["cause"], "the local broker ended the bridge's connection");
}

#[test]
fn a_group_has_its_backlog_dead_letters_and_acknowledgement_times() {
    let broker = Broker::with("group_defaults.prefetch = 1");
    let mut worker = broker.subscriber(JOBS, 1);
    broker.publish_all(numbered("jobs/a", 6));
    refuse_one(&mut worker);
    worker.take();
    worker.ping();

    let metrics = scrape(&broker);
    for (name, value) in [
        ("backlog_messages", 3),
        ("in_flight_messages", 1),
        ("dead_letter_messages", 1),
        ("members", 1),
        ("messages_received_total", 6),
        ("messages_completed_total", 1),
    ] {
        let labels = r#"{group="workers",filter="jobs/#"}"#;
        assert_has(&metrics, &format!("divvy_group_{name}{labels} {value}"));
    }
    assert_has(&metrics, "divvy_messages_received_total 6");
    assert!(metrics.contains(r#"divvy_group_ack_duration_seconds_bucket{le="+Inf",group="#));
    assert!(metrics.ends_with("# EOF\n"));
}

#[test]
fn a_name_cannot_forge_a_line() {
    let broker = Broker::start();
    let _member = broker.subscriber("$share/a\"} 1\nforged\\/t", 1);
    assert_has(&scrape(&broker), r#"divvy_group_members{group="a\"} 1\nforged\\",filter="t"} 1"#);
}

#[test]
fn series_are_bounded_with_kept_groups_first_and_then_the_fullest() {
    let broker = Broker::with(&format!("admin.max_metric_groups = 2\n{KEEP_JOBS}"));
    let long = format!("$queue/{}", "x".repeat(600));
    let _members = ["$queue/a", "$queue/b", "$queue/c", &long].map(|it| broker.subscriber(it, 1));
    broker.publish_all([numbered("a", 10), numbered("c", 20), numbered(&long[7..], 30)].concat());

    let metrics = scrape(&broker);
    let labels = metrics.lines().filter_map(|line| line.strip_prefix("divvy_group_members"));
    let expected = [r#"{group="workers",filter="jobs/#"} 0"#, r#"{group="$queue",filter="c"} 1"#];
    assert_eq!(Vec::from_iter(labels), expected);
    assert_has(&metrics, "divvy_groups_omitted 3");
}

#[test]
fn the_docs_list_every_metric_and_the_alert_rules_use_no_other() {
    let metrics = scrape(&Broker::with(KEEP_JOBS));
    let families = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let names: Vec<_> = families
        .map(|(name, kind)| format!("{name}{}", if kind == "counter" { "_total" } else { "" }))
        .collect();
    for name in &names {
        let docs = include_str!("../../../docs/operations.md");
        assert!(docs.contains(&format!("`{name}`")), "{name} is not documented");
    }
    let rules = include_str!("../../../config/prometheus-alerts.yml");
    let words = rules.split(|it: char| !it.is_alphanumeric() && it != '_');
    // tests/interop looks for those of a cluster.
    for used in words.filter(|it| it.starts_with("divvy_") && !it.starts_with("divvy_cluster_")) {
        assert!(names.iter().any(|name| name == used), "{used} does not exist");
    }
}

#[test]
fn sys_topics_are_retained_from_the_start_and_hidden_from_wildcards() {
    let broker = Broker::start();
    let first = |name| broker.subscriber(&format!("$SYS/broker/{name}"), 0).receive();
    let version = first("version");
    assert!(version.retain && version.text().starts_with("divvy version "));
    assert!(first("uptime").text().ends_with(" seconds"));
    for name in ["clients/connected", "retained messages/count", "load/bytes/sent/15min"] {
        first(name).text().parse::<f64>().unwrap();
    }
    broker.subscriber("#", 0).expect_nothing();
}

#[test]
fn a_publish_under_sys_is_refused_and_counted_by_its_cause() {
    let broker = Broker::start();
    let forged = Message::new("$SYS/broker/version", "forged").retained();
    assert!(broker.client().try_publish(forged) >= reason::UNSPECIFIED_ERROR);
    assert_has(&scrape(&broker), r#"divvy_publishes_refused_total{cause="not_authorized"} 1"#);
}

#[test]
fn refused_connections_are_counted_by_cause() {
    let broker = Broker::with("limits.max_connections = 1");
    let _only = broker.client();
    broker.refusal(&Connect::new("second"));
    let page = Api::of(&broker).send("GET", "/metrics", &[]).into_body();
    assert!(page.contains("divvy_connections_refused_total{cause=\"quota\"} 1\n"), "{page}");
}
