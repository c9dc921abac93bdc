//! TLS, client certificates, and the files that they come from.

use std::fs;
use std::io::{Read, Write};

use divvy_mqtt::config::Tls;
use divvy_mqtt::net::tls::Acceptor;

use crate::support::*;

/// Whether a CONNECT over TLS gets any answer.
pub fn is_answered(broker: &Broker, trusted: &Authority, own: Option<&Credentials>) -> bool {
    let mut stream = trusted.secure(dial(broker.address()), own);
    stream.write_all(&Connect::new("").encode()).and_then(|()| stream.read_exact(&mut [0])).is_ok()
}

#[test]
fn a_client_ca_admits_only_its_own_certificates() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let broker = Broker::listening(&authority.mutual_tls(), "");
    assert!(!is_answered(&broker, &authority, None));
    assert!(!is_answered(&broker, &authority, Some(&stranger.issue("pump"))));
    let own = authority.issue("pump");
    let client = Client::over(dial(broker.address()), V5, |it| authority.secure(it, Some(&own)));
    client.log_in(&Connect::new("")).unwrap().ping();
}

#[test]
fn the_common_name_is_the_user() {
    let authority = Authority::new();
    let broker = Broker::listening(&authority.mutual_tls(), "");
    let own = authority.issue("pompe à eau");
    let client = Client::over(dial(broker.address()), V5, |it| authority.secure(it, Some(&own)));
    let _connected = client.log_in(&Connect::new("a")).unwrap();
    assert_eq!(broker.report("a").user.as_deref(), Some("pompe à eau"));
}

#[test]
fn plain_mqtt_on_a_tls_port_is_closed_and_harms_nobody() {
    let authority = Authority::new();
    let broker = Broker::listening(&authority.tls(), "");
    let mut socket = dial(broker.address());
    socket.write_all(&Connect::new("").encode()).unwrap();
    let mut answer = Vec::new();
    socket.read_to_end(&mut answer).unwrap();
    assert_ne!(answer.first(), Some(&0x20));
    assert!(is_answered(&broker, &authority, None));
}

pub fn log_in(
    broker: &Broker,
    (authority, own): (&Authority, &Credentials),
    connect: &Connect,
) -> Result<Client, u8> {
    Client::over(dial(broker.address()), V5, |it| authority.secure(it, Some(own))).log_in(connect)
}

#[test]
fn a_reload_drops_the_revoked_and_a_new_certificate_of_the_same_name_works() {
    let authority = Authority::new();
    let [stolen, other, new] = ["pump", "valve", "pump"].map(|name| authority.issue(name));
    authority.revoke(&[], false);
    let file = listener(&authority.revocable_tls(), "");
    let broker = Broker::configured(&file);
    let connect = |own, id| log_in(&broker, (&authority, own), &Connect::persistent(id)).unwrap();
    let (mut thief, mut valve) = (connect(&stolen, "pump"), connect(&other, "valve"));

    authority.revoke(&[stolen.serial], false);
    broker.reload(&file).unwrap();
    assert_eq!(thief.expect_disconnect(), reason::NOT_AUTHORIZED);
    assert!(!is_answered(&broker, &authority, Some(&stolen)));
    assert!(connect(&new, "pump").session_present);
    valve.ping();

    fs::write(authority.path("revoked.crl"), "").unwrap();
    assert!(broker.reload(&file).unwrap_err().contains("revoked.crl: expected revocation lists"));
    assert!(!is_answered(&broker, &authority, Some(&stolen)));

    authority.revoke(&[], true);
    broker.reload(&file).unwrap();
    assert_eq!(valve.expect_disconnect(), reason::NOT_AUTHORIZED);
    assert!(!is_answered(&broker, &authority, Some(&new)));
}

#[test]
fn a_revocation_list_that_could_have_no_effect_is_refused() {
    let (authority, namesake) = (Authority::new(), Authority::new());
    namesake.revoke(&[], false);
    let foreign = Tls { crl: Some(namesake.path("revoked.crl")), ..files(&authority) };
    let error = |tls| Acceptor::load(&tls).err().unwrap().to_string();
    assert!(error(foreign.clone()).contains("not signed by the authority"));
    assert!(error(Tls { client_ca: None, ..foreign }).contains("needs `tls.client_ca`"));
}

fn files(authority: &Authority) -> Tls {
    let [cert, key, root] = ["server.pem", "server.key", "root.pem"].map(|it| authority.path(it));
    Tls { cert, key, client_ca: Some(root), crl: None }
}

#[test]
fn pem_files_saved_on_windows_load() {
    let authority = Authority::new();
    authority.revoke(&[7], false);
    for file in
        ["server.pem", "server.key", "root.pem", "revoked.crl"].map(|name| authority.path(name))
    {
        let text = fs::read_to_string(&file).unwrap().replace('\n', " \r\n");
        fs::write(file, format!("\u{feff}{text}\r\n")).unwrap();
    }
    Acceptor::load(&Tls { crl: Some(authority.path("revoked.crl")), ..files(&authority) }).unwrap();
}

#[test]
fn a_wrong_file_is_named_with_the_cause() {
    let (authority, other) = (Authority::new(), Authority::new());
    let right = files(&authority);
    for (wrong, expected) in [
        (Tls { key: other.path("server.key"), ..right.clone() }, "server.key: not the key of"),
        (Tls { key: other.path("absent"), ..right.clone() }, "absent: No such file"),
        (Tls { key: right.cert.clone(), ..right.clone() }, "server.pem: expected a private key"),
        (Tls { cert: right.key.clone(), ..right.clone() }, "server.key: expected certificates"),
        (Tls { client_ca: Some(right.key.clone()), ..right }, "server.key: expected certificates"),
    ] {
        let error = Acceptor::load(&wrong).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
