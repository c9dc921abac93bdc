//! Bridges are added, changed and removed, and are trusted by their own broker alone.

use std::fs;

use super::*;

#[test]
fn a_new_rule_sends_the_retained_messages_that_are_there_once() {
    let (hub, edge) = (Broker::start(), Broker::start());
    let mut subscriber = hub.subscriber("#", 1 | option::RETAIN_AS_PUBLISHED);
    edge.publish_all(["a/1", "b/1"].map(|topic| Message::new(topic, "x").retained()).into());
    for (filter, topic) in [("a/#", "a/1"), ("+/1", "b/1")] {
        reload(&edge, &bridge(hub.address(), &format!("out = [{{ filter = '{filter}' }}]")));
        let message = subscriber.take();
        assert_eq!((&*message.topic, message.retain), (topic, true));
        await_queue(&edge, |queue| queue.in_flight == 0);
        eventually("the note", || memo(&edge).contains(filter).then_some(()));
    }
    subscriber.expect_nothing();
}

fn memo(edge: &Broker) -> String {
    String::from_utf8(edge.server().broker().memos.get("hub").unwrap()).unwrap()
}

#[test]
fn the_client_id_in_the_file_of_an_earlier_version_moves_into_the_log() {
    let (hub, edge) = (Broker::start(), Broker::start());
    let (files, settings) = (edge.data_dir().join("bridges"), bridge(hub.address(), OUT));
    fs::create_dir(&files).unwrap();
    let old = r#"{"client_id": "divvy-hub-1", "queued_filters": [], "subscriptions": []}"#;
    fs::write(files.join("hub.json"), old).unwrap();
    let edge = edge.restart_with("");
    fs::remove_dir_all(files).unwrap();

    let edge = edge.restart_with(&settings);
    await_link(&edge);
    assert_eq!(hub.server().broker().client_ids(), ["divvy-hub-1".into()]);
}

#[test]
fn a_reload_leaves_an_unchanged_bridge_connected() {
    let (remote, edge) = Remote::with_edge("", OUT);
    let mut link = remote.accept(&[]);
    await_link(&edge);
    reload(&edge, &bridge(remote.0.local_addr().unwrap(), OUT));
    edge.publish(Message::new("t", "still"));
    assert_eq!(link.take().text(), "still");
}

#[test]
fn a_rule_that_is_taken_out_is_unsubscribed_at_the_remote() {
    let hub = Broker::start();
    let edge = edge_of(&hub, "client_id = 'edge'\nin = [{ filter = 'a' }, { filter = 'b' }]");
    reload(&edge, &bridge(hub.address(), "client_id = 'edge'\nin = [{ filter = 'b' }]"));
    await_link(&edge);
    assert_eq!(hub.report("edge").subscriptions, 1);
}

#[test]
fn what_a_removed_bridge_has_not_sent_becomes_dead_letters() {
    let (remote, edge) = Remote::with_edge("", OUT);
    let mut link = remote.accept(&[ReceiveMaximum(1)]);
    edge.publish_all(numbered("t", 3));
    link.receive();
    reload(&edge, "group_defaults.linger = '0s'");
    assert!(edge.server().bridges().reports().is_empty());
    assert_eq!(edge.client().try_publish(Message::new("t", "")), reason::NO_MATCHING_SUBSCRIBERS);
    await_queue(&edge, |queue| queue.dead == 3);
}

#[test]
fn clients_cannot_pose_as_a_bridge_or_take_from_its_queue() {
    let (_remote, edge) = Remote::with_edge("", OUT);
    assert_eq!(edge.refusal(&Connect::new("$bridge/hub")), 0x85);
    assert_eq!(edge.client().subscribe_with(&[("$share/$bridge/hub", 1)], &[]), [0x87]);
}

#[test]
fn a_bridge_needs_no_login_or_permission_at_home() {
    let folder = tempfile::tempdir().unwrap();
    let empty = folder.path().join("empty");
    fs::write(&empty, "").unwrap();
    let locked = format!("auth = {{ password_file = {empty:?}, acl_file = {empty:?} }}");
    let (remote, edge) = Remote::with_edge(&locked, IN);
    let mut link = remote.accept_subscriber();
    link.publish(Message::new("t", ""));
    reload(&edge, &format!("{locked}\n{}", bridge(remote.0.local_addr().unwrap(), IN)));
    link.publish(Message::new("t", ""));
}

#[test]
fn a_bridge_dials_websocket_over_tls_with_a_certificate() {
    let authority = Authority::new();
    let hub = Broker::listening(&(authority.mutual_tls() + "websocket = true"), "");
    let [ca, cert, key] = ["root.pem", "server.pem", "server.key"].map(|it| authority.path(it));
    let edge = Broker::with(&format!(
        "[[bridge]]\nname = 'hub'\nurl = 'wss://localhost:{}'\n{OUT}\n\
         tls = {{ ca = {ca:?}, cert = {cert:?}, key = {key:?}, alpn = ['http/1.1'] }}",
        hub.address().port()
    ));
    edge.publish_all(numbered("t", 2000));
    eventually("the hub's answers", || (report(&edge).sent == 2000).then_some(()));
}

#[test]
fn the_first_session_at_the_remote_outlasts_its_link() {
    for protocol in ["5", "3.1.1"] {
        let hub = Broker::start();
        let rules = "out = [{ filter = 'up', qos = 2 }]\nin = [{ filter = 'down' }]";
        edge_of(&hub, &format!("protocol = '{protocol}'\nclient_id = 'edge'\n{rules}")).stop();
        eventually("the link's end", || hub.report("edge").offline_since);
        assert_eq!(hub.report("edge").subscriptions, 1);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_ca_a_bridge_trusts_the_systems_roots_and_no_others() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let hub = Broker::listening(&authority.tls(), "");
    let config = FREE_PORTS.to_owned()
        + &bridge(hub.address(), OUT).replace("mqtt://127.0.0.1", "mqtts://localhost");
    for (roots, words) in [
        (authority.path("root.pem"), "a bridge has connected"),
        (stranger.path("root.pem"), "invalid peer certificate"),
        (authority.path("absent.pem"), "root certificates: there are none"),
    ] {
        let trust = |command: &mut std::process::Command| _ = command.env("SSL_CERT_FILE", roots);
        Daemon::run_with("serve --config divvy.toml", &config, trust).logged(words);
    }
}
