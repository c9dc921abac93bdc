//! First packets that are refused, and what a refusal leaves untouched.

use crate::bad_input::{SPOILED, spoil};
use crate::support::*;

const WILL: u8 = 0x04;
const PASSWORD: u8 = 0x40;
const USER_NAME: u8 = 0x80;

/// With these flags in the place of its own, other than Clean Start.
fn flagged(flags: u8, connect: &Connect) -> Vec<u8> {
    const POSITION: usize = 9;
    let mut packet = connect.encode();
    packet[POSITION] = flags | 0x02;
    packet
}

#[rustfmt::skip]
fn faults(version: Version) -> Vec<(&'static str, Vec<u8>)> {
    let named = |client_id| Connect::new(client_id).version(version);
    let will = |topic, qos| named("a").will(Message::new(topic, "x").qos(qos));
    let (plain, login) = (named("a"), named("a").login("user", "password"));
    let header = &plain.encode()[2..plain.encode().len() - 3];
    let mut faults = vec![
        ("not CONNECT [MQTT-3.1.0-1] [MQTT3-3.1.0-1]", frame(0xC0, &[])),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("flags in the fixed header", frame(0x11, &plain.encode()[2..])),
        ("another protocol [MQTT-3.1.2-1] [MQTT3-3.1.2-1]",
            frame(0x10, &[b"\0\x04AMQP", &plain.encode()[8..]].concat())),
        ("the reserved flag [MQTT-3.1.2-3] [MQTT3-3.1.2-3]", flagged(0x01, &plain)),
        ("a missing will [MQTT-3.1.2-9] [MQTT3-3.1.2-9]", flagged(WILL, &plain)),
        ("an unannounced will [MQTT3-3.1.2-11]", flagged(0, &will("t", 0))),
        ("QoS for no will [MQTT-3.1.2-11] [MQTT3-3.1.2-13]", flagged(0x08, &plain)),
        ("retain for no will [MQTT-3.1.2-13] [MQTT3-3.1.2-15]", flagged(0x20, &plain)),
        ("a will at QoS 3 [MQTT-3.1.2-12] [MQTT3-3.1.2-14]", will("t", 3).encode()),
        ("a wildcard will", will("#", 0).encode()),
        ("an unannounced user name [MQTT-3.1.2-16] [MQTT3-3.1.2-18]", flagged(0, &login)),
        ("a missing user name [MQTT-3.1.2-17] [MQTT3-3.1.2-19]", flagged(USER_NAME, &plain)),
        ("an unannounced password [MQTT-3.1.2-18] [MQTT3-3.1.2-20]", flagged(USER_NAME, &login)),
        ("a missing password [MQTT-3.1.2-19] [MQTT3-3.1.2-21]",
            with_one_credential(USER_NAME | PASSWORD, &plain)),
        ("no client id [MQTT-3.1.3-3] [MQTT3-3.1.3-3]", frame(0x10, header)),
        ("the id's UTF-8 [MQTT-3.1.3-4] [MQTT3-3.1.3-4]", spoil(named(SPOILED).encode())),
        ("the will's UTF-8 [MQTT-3.1.3-11] [MQTT3-3.1.3-10]", spoil(will(SPOILED, 0).encode())),
        ("the user's UTF-8 [MQTT-3.1.3-12] [MQTT3-3.1.3-11]",
            spoil(named("a").login(SPOILED, "").encode())),
    ];
    faults.extend(match version {
        V5 => vec![
            ("Receive Maximum 0", named("a").with(ReceiveMaximum(0)).encode()),
            ("Maximum Packet Size 0", named("a").with(MaximumPacketSize(0)).encode()),
        ],
        _ => vec![("a lone password [MQTT3-3.1.2-22]", with_one_credential(PASSWORD, &plain))],
    });
    faults
}

fn with_one_credential(flags: u8, connect: &Connect) -> Vec<u8> {
    frame(0x10, &[&flagged(flags, connect)[2..], b"\0\x01x"].concat())
}

/// [MQTT-3.1.4-1], [MQTT-3.14.0-1]
/// [MQTT3-3.1.4-1], [MQTT3-3.2.2-6]
#[test]
fn a_malformed_connect_is_never_accepted_and_only_mqtt_5_is_told() {
    in_both_standards(|broker, version| {
        let mut owner = broker.connect(&Connect::new("a"));
        for (fault, packet) in faults(version) {
            let mut client = broker.open(version);
            client.send(&packet);
            if let Some(reply) = client.read() {
                let is_refusal = matches!(reply, Packet::ConnAck { reason: 0x81.., .. });
                assert!(version == V5 && is_refusal, "{fault} got {reply:?}");
                client.expect_close();
            }
        }
        owner.ping();
    });
}

#[test]
fn a_user_name_may_come_alone_and_in_mqtt_5_so_may_a_password() {
    let broker = Broker::start();
    for (version, flags) in [(V311, USER_NAME), (V5, USER_NAME), (V5, PASSWORD)] {
        let mut client = broker.open(version);
        client.send(&with_one_credential(flags, &Connect::new("").version(version)));
        assert_eq!(client.expect_connack(), reason::SUCCESS);
    }
}

/// [MQTT-3.1.2-2]
/// [MQTT3-3.1.2-2]
#[test]
fn an_unknown_protocol_level_is_refused_in_the_form_of_the_nearest_one() {
    const UNACCEPTABLE_PROTOCOL_VERSION: u8 = 1;
    let broker = Broker::start();
    for (level, form, code) in
        [(2, V311, UNACCEPTABLE_PROTOCOL_VERSION), (6, V5, 0x84), (255, V5, 0x84)]
    {
        let mut client = broker.open(form);
        client.send(&frame(0x10, &[&b"\0\x04MQTT"[..], &[level], b"\x02\0\0\0\0\x01a"].concat()));
        assert_eq!(client.expect_connack(), code);
        client.expect_close();
    }
}

/// [MQTT-4.12.0-1]
#[test]
fn an_unknown_authentication_method_is_refused() {
    let connect = Connect::new("a").with(AuthenticationMethod("riddles".into()));
    assert_eq!(Broker::start().refusal(&connect), reason::BAD_AUTHENTICATION_METHOD);
}

/// [MQTT-3.1.3-8]
/// [MQTT3-3.1.3-7], [MQTT3-3.1.3-8], [MQTT3-3.1.3-9]
#[test]
fn a_client_id_that_cannot_be_used_is_refused() {
    const IDENTIFIER_REJECTED: u8 = 2;
    let broker = Broker::start();
    for (connect, refusal) in [
        (Connect::persistent("").version(V311), IDENTIFIER_REJECTED),
        (Connect::new("").version(V31), IDENTIFIER_REJECTED),
        (Connect::new("$bridge/a").version(V311), IDENTIFIER_REJECTED),
        (Connect::new("$bridge/a"), reason::CLIENT_IDENTIFIER_NOT_VALID),
    ] {
        assert_eq!(broker.refusal(&connect), refusal);
    }
}

/// [MQTT-3.1.4-2], [MQTT-3.1.4-6], [MQTT-3.2.2-7]
/// [MQTT3-3.1.4-5], [MQTT3-3.2.2-5]
#[test]
fn nothing_behind_a_refused_connect_is_served() {
    in_both_standards(|broker, version| {
        let connect = Connect::persistent("a").version(version);
        let mut owner = broker.subscriber_as(&connect, "#", 1);
        let mut client = broker.open(version);
        let forbidden = Connect { client_id: "$bridge/a".into(), ..connect };
        client.send(&[forbidden.encode(), Message::new("t", "x").encode(version)].concat());
        assert_ne!(client.expect_connack(), reason::SUCCESS);
        client.expect_close();
        owner.expect_nothing();
    });
}
