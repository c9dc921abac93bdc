//! New settings for a running broker.

use std::fs;

use crate::support::*;
use crate::tls::is_answered;

fn receive_maximum(client: &Client) -> Option<u16> {
    client.granted.iter().find_map(|property| match property {
        ReceiveMaximum(count) => Some(*count),
        _ => None,
    })
}

#[test]
fn new_limits_apply_and_nobody_is_dropped() {
    let broker = Broker::listening("", "");
    let mut subscriber = broker.subscriber("t", 1);
    assert_eq!(broker.reload(&listener("", "limits.receive_maximum = 7")), Ok(vec![]));
    assert_eq!(receive_maximum(&broker.client()), Some(7));
    broker.publish(Message::new("t", "after"));
    assert_eq!(subscriber.take().text(), "after");
}

#[test]
fn a_renewed_certificate_serves_new_clients_while_old_ones_stay() {
    let (old, new) = (Authority::new(), Authority::new());
    let broker = Broker::listening(&old.tls(), "");
    let client = Client::over(dial(broker.address()), V5, |socket| old.secure(socket, None));
    let mut client = client.log_in(&Connect::new("")).unwrap();
    for name in ["server.pem", "server.key"] {
        fs::copy(new.path(name), old.path(name)).unwrap();
    }
    broker.reload(&listener(&old.tls(), "")).unwrap();
    assert!(is_answered(&broker, &new, None) && !is_answered(&broker, &old, None));
    client.ping();
}

#[test]
fn a_bad_key_leaves_everything_as_it_was() {
    let authority = Authority::new();
    let broker = Broker::listening(&authority.tls(), "limits.receive_maximum = 5");
    fs::write(authority.path("server.key"), "half written").unwrap();
    let refusal = broker.reload(&listener(&authority.tls(), "limits.receive_maximum = 7"));
    assert!(refusal.unwrap_err().contains("server.key"));
    let client = Client::over(dial(broker.address()), V5, |socket| authority.secure(socket, None));
    assert_eq!(receive_maximum(&client.log_in(&Connect::new("")).unwrap()), Some(5));
}

#[test]
fn a_missing_password_file_keeps_the_old_certificate_too() {
    let (old, new) = (Authority::new(), Authority::new());
    let broker = Broker::listening(&old.tls(), "");
    let refusal = broker.reload(&listener(&new.tls(), "auth.password_file = 'absent'"));
    assert!(refusal.unwrap_err().contains("absent"));
    assert!(is_answered(&broker, &old, None));
}

#[test]
fn a_change_that_needs_a_restart_is_named_and_the_rest_applies() {
    let broker = Broker::listening("", "");
    let postponed = broker.reload(&listener("websocket = true", "limits.receive_maximum = 7"));
    assert_eq!(postponed, Ok(vec!["listener"]));
    assert_eq!(receive_maximum(&broker.client()), Some(7));
}

#[test]
fn auth_cannot_change_under_a_listener_that_waits_for_a_restart() {
    let acl = tempfile::NamedTempFile::new().unwrap();
    let broker = Broker::listening("", &format!("auth.acl_file = {:?}", acl.path()));
    assert!(broker.reload(&listener("websocket = true", "")).unwrap_err().contains("[auth]"));
    assert_eq!(broker.client().try_publish(Message::new("t", "")), 0x87);
    let one_more = listener("[[listener]]\nbind = '127.0.0.1:0'", "");
    assert_eq!(broker.reload(&one_more), Ok(vec!["listener"]));
}

#[test]
fn a_client_whose_authority_is_removed_is_dropped_without_its_will() {
    let (kept, removed) = (Authority::new(), Authority::new());
    let [kept_root, removed_root] =
        [&kept, &removed].map(|it| fs::read_to_string(it.path("root.pem")).unwrap());
    fs::write(kept.path("root.pem"), format!("{kept_root}{removed_root}")).unwrap();
    let broker = Broker::listening(&kept.mutual_tls(), "");
    let [mut staying, mut leaving] = [&kept, &removed].map(|issuer| {
        let own = issuer.issue("pump");
        let client = Client::over(dial(broker.address()), V5, |it| kept.secure(it, Some(&own)));
        client.log_in(&Connect::new("").will(Message::new("wills", "gone"))).unwrap()
    });
    staying.subscribe("wills", 1);
    fs::write(kept.path("root.pem"), kept_root).unwrap();
    broker.reload(&listener(&kept.mutual_tls(), "")).unwrap();
    assert_eq!(leaving.expect_disconnect(), 0x87);
    staying.expect_nothing();
}
