//! Whom the two ends of a link believe.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::config::{Proof, Tls, TlsOptions};
use crate::net::tls::{Acceptor, Connector};

/// Why the link is not made, or "linked".
fn dial(dialer: &Dialer, address: SocketAddr) -> String {
    block_on(dialer.dial(&address.to_string()))
        .map_or_else(|it| it.to_string(), |_| "linked".into())
}

#[track_caller]
fn assert_says(outcome: String, words: &str) {
    assert!(outcome.contains(words), "{outcome}");
}

/// Writes an authority, and a certificate for each name and host. Returns their `tls` keys.
fn issue<const N: usize>(plant: &Plant, holders: [(&str, &str); N]) -> [String; N] {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
    fs::write(plant.path().join("ca"), authority.pem()).unwrap();
    holders.map(|(name, host)| {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([host.into()]).unwrap().signed_by(&key, &authority);
        fs::write(plant.path().join(name), certificate.unwrap().pem() + &key.serialize_pem())
            .unwrap();
        format!("tls = {{ ca = 'ca', cert = '{name}', key = '{name}' }}")
    })
}

#[test]
fn a_link_needs_the_same_secret_however_its_file_was_saved() {
    let plant = Plant::new();
    let leader = plant.leader("a", LISTENER, SECRET);
    let with = |text: String| {
        fs::write(plant.path().join("other"), text).unwrap();
        dial(&plant.dialer("b", "secret_file = 'other'"), leader.address)
    };
    assert_eq!(with(format!("\u{feff}{}\r\n\r\n", "s".repeat(32))), "linked");
    assert_says(with("s".repeat(33)), "both nodes need the same cluster.secret_file");
    let [certificate] = issue(&plant, [("b", "127.0.0.1")]);
    assert_says(dial(&plant.dialer("b", &certificate), leader.address), "check cluster.tls");

    fs::write(plant.path().join("other"), "s".repeat(31)).unwrap();
    let short = Credentials::load(&Proof::Secret(plant.path().join("other")));
    assert_says(short.err().unwrap().to_string(), "fewer than 32");
}

#[test]
fn a_standby_takes_no_certificate_in_place_of_the_secret() {
    let plant = Plant::new();
    issue(&plant, [("impostor", "127.0.0.1")]);
    let (cert, key) = (plant.path().join("impostor"), plant.path().join("impostor"));
    let tls = Acceptor::load(&Tls { cert, key, client_ca: None, crl: None }).unwrap();
    let dialer = plant.dialer("b", SECRET);
    let (accepted, dialed) = block_on(async {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap().to_string();
        let accept = async { tls.accept(socket.accept().await?.0).await };
        tokio::join!(accept, dialer.dial(&address))
    });
    assert!(accepted.is_err());
    assert_says(dialed.err().unwrap().to_string(), "invalid peer certificate");
}

#[test]
fn a_certificate_of_the_same_authority_counts_only_for_the_host_of_a_known_node() {
    let plant = Plant::new();
    let [a, b, device] =
        issue(&plant, [("a", "127.0.0.1"), ("b", "b.plant"), ("device", "device")]);
    let leader = plant.leader("a", LISTENER, &a);
    let dial_as_b = |proof| dial(&plant.dialer("b", proof), leader.address);
    assert_says(dial_as_b(&b), "has not heard of node b");
    plant.announce("b", "B.plant:7883");
    assert_eq!(dial_as_b(&b), "linked");
    assert_says(dial_as_b(&device), "is not for B.plant");
    assert_says(dial_as_b(SECRET), "secret_file");
}

#[test]
fn another_version_links_unless_its_protocol_differs_and_another_cluster_never() {
    let plant = Plant::new();
    let leader = plant.leader("a", LISTENER, SECRET);
    let dial_as =
        |protocol| dial(&plant.dialer("b", SECRET).of_version("9.9", protocol), leader.address);
    assert_eq!(dial_as(1), "linked");
    assert_says(dial_as(2), "protocol 1, and the standby has divvy 9.9 with protocol 2; upgrade");

    let other = Cluster { name: "mill".into(), ..plant.config("b", "", SECRET).cluster.unwrap() };
    let dialer = Dialer::new(&other, credentials(&other));
    assert_says(dial(&dialer, leader.address), "of cluster plant, not \"mill\"");
}

#[test]
fn a_client_never_counts_as_of_a_listener_that_asks_for_less() {
    let plant = Plant::new();
    let open = "{ bind = '127.0.0.1:0', allow_anonymous = true }";
    let listeners = |list: &str| format!("auth.users = true\nlistener = [{list}]");
    let standby = plant.standby(&listeners(&format!("{{ bind = '127.0.0.2:0' }}, {open}")));
    let answers = || {
        [0, 1].map(|listener| {
            let mut client = standby.socket(listener);
            client.send(&connect("c"));
            client.connack()
        })
    };
    let swapped =
        plant.leader("a", &listeners(&format!("{open}, {{ bind = '127.0.0.2:0' }}")), SECRET);
    assert_eq!(answers(), [0x87, 0]);

    drop(swapped);
    until("the links to end", || !standby.route.is_ready());
    let _lacking = plant.leader("b", &listeners(open), SECRET);
    assert_eq!(answers(), [0x88, 0]);
}

#[test]
fn a_large_certificate_is_carried_and_one_that_is_too_large_costs_only_its_holder() {
    let plant = Plant::new();
    let name = |labels| "device.".repeat(labels) + "plant";
    issue(&plant, [("server", "localhost"), ("large", &name(5000)), ("huge", &name(10_000))]);
    let tls =
        "{ bind = '127.0.0.2:0', tls = { cert = 'server', key = 'server', client_ca = 'ca' } }";
    let listeners =
        format!("listener = [{{ bind = '127.0.0.1:0', allow_anonymous = true }}, {tls}]");
    let (_leader, standby) = (plant.leader("a", &listeners, SECRET), plant.standby(&listeners));
    let mut bystanders = ["one", "two"].map(|id| standby.client(id));
    let connack = |holder| {
        let (ca, file) = (Some(plant.path().join("ca")), plant.path().join(holder));
        let options = TlsOptions { ca, identity: Some((file.clone(), file)), alpn: Vec::new() };
        block_on(async {
            let socket = tokio::net::TcpStream::connect(standby.addresses[1]).await?;
            let mut stream =
                Connector::load(&options).unwrap().connect("localhost", socket).await?;
            stream.write_all(&connect(holder)).await.and(stream.flush().await)?;
            let mut body = vec![0; usize::from(stream.read_u16().await? as u8)];
            stream.read_exact(&mut body).await.map(|_| body)
        })
        .unwrap()
    };
    assert_eq!(connack("large")[1], 0);
    assert_says(String::from_utf8_lossy(&connack("huge")).into(), "certificates are too large");
    bystanders.iter_mut().for_each(Client::ping);
}
