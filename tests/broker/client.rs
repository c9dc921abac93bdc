//! divvy's own client, against the broker.

use divvy_mqtt::client::{ClientError, Connection, Dialer, TlsOptions};
use divvy_mqtt::protocol::request::ConnectOptions;
use divvy_mqtt::protocol::{self, Response, SubscriptionOptions, Version};

use crate::support::*;

async fn connect(
    scheme: &str,
    broker: &Broker,
    tls: &TlsOptions,
    version: Version,
) -> Result<Connection, ClientError> {
    let url = format!("{scheme}://localhost:{}", broker.address().port());
    Dialer::new(url.parse().unwrap(), tls)
        .unwrap()
        .connect(&ConnectOptions::new(version, "c"))
        .await
}

async fn hear_own_message(mut connection: Connection) {
    let (payload, qos) = (vec![7; 300_000], protocol::QoS::AtLeastOnce);
    connection.outgoing.subscribe(1, "t", SubscriptionOptions::from_byte(1, Version::V5).unwrap());
    connection.outgoing.publish(&protocol::Publish {
        qos,
        retain: false,
        packet_id: 2,
        topic: b"t",
        topic_alias: None,
        expiry_seconds: None,
        properties: Default::default(),
        payload: &payload,
    });
    loop {
        connection.transfer().await.unwrap();
        if let Some(Response::Publish(heard)) = connection.incoming.next_packet().unwrap() {
            assert!(heard.payload == payload);
            connection.outgoing.acknowledge(qos, heard.packet_id);
            return connection.close().await.unwrap();
        }
    }
}

#[tokio::test]
async fn it_hears_its_own_message_on_every_transport_and_version() {
    let authority = Authority::new();
    let identity = Some((authority.path("server.pem"), authority.path("server.key")));
    let tls = TlsOptions { ca: Some(authority.path("root.pem")), identity, alpn: Vec::new() };
    for (scheme, keys) in [
        ("mqtt", String::new()),
        ("mqtts", authority.mutual_tls()),
        ("ws", "websocket = true".into()),
        ("wss", authority.tls() + "websocket = true"),
    ] {
        let broker = Broker::listening(&keys, "");
        for version in [Version::V5, Version::V311] {
            hear_own_message(connect(scheme, &broker, &tls, version).await.unwrap()).await;
        }
    }
}

#[tokio::test]
async fn it_learns_the_brokers_limits() {
    let broker = Broker::with("[limits]\nreceive_maximum = 7\nmax_keep_alive = '9s'");
    let limits =
        connect("mqtt", &broker, &TlsOptions::default(), Version::V5).await.unwrap().limits;
    assert_eq!((limits.receive_maximum, limits.keep_alive_seconds), (7, Some(9)));
}

#[tokio::test]
async fn a_refusal_has_the_same_code_in_both_versions() {
    let passwords = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/auth/mosquitto.passwd");
    let broker = Broker::with(&format!("auth.password_file = {passwords:?}"));
    for version in [Version::V5, Version::V311] {
        let error = connect("mqtt", &broker, &TlsOptions::default(), version).await.err();
        assert!(matches!(error, Some(ClientError::Refused(verdict)) if verdict.code == 0x87));
    }
}

#[tokio::test]
async fn a_certificate_from_another_authority_is_not_trusted() {
    let (authority, other) = (Authority::new(), Authority::new());
    let broker = Broker::listening(&authority.tls(), "");
    let tls = TlsOptions { ca: Some(other.path("root.pem")), ..TlsOptions::default() };
    let error = connect("mqtts", &broker, &tls, Version::V5).await.err().unwrap();
    assert!(error.to_string().contains("certificate"), "{error}");
}
