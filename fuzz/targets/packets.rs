//! One packet, read as a server and as a client of each version. What is accepted has to read the
//! same when it is written again, and to the tests' own codec.

#![no_main]

use divvy_fuzz::{naive, support};
use divvy_mqtt::protocol::reply::{self, ConnAck, Granted, Peer, SubscribeReasonCode};
use divvy_mqtt::protocol::request::{self, ConnectOptions};
use divvy_mqtt::protocol::*;
use support::{Field, Property};

const VERSIONS: [(Version, support::Version); 3] = [
    (Version::V31, support::Version::V31),
    (Version::V311, support::Version::V311),
    (Version::V5, support::Version::V5),
];

// The input is a first byte and a body, so that a change to the body keeps the length right.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_framing(input);
    let Some((&first_byte, body)) = input.split_first() else { return };
    let frame = Frame { first_byte, body };
    if let (Connect::FIRST_BYTE, Ok(connect)) = (first_byte, Connect::decode(frame)) {
        check_connect(frame, &connect);
        check_replies(&connect);
    }
    for (version, their_version) in VERSIONS {
        match Response::decode(frame, version) {
            Ok(
                Response::ConnAck { verdict, .. }
                | Response::SubAck { verdict, .. }
                | Response::Disconnect(verdict),
            ) => assert!(!verdict.to_string().contains(char::is_control)),
            Ok(Response::Ack(ack, verdict)) => {
                assert!(!verdict.to_string().contains(char::is_control));
                check_ack(ack, version);
            }
            _ => {}
        }
        if !frame.is_publish() {
            _ = Packet::decode(frame, version).map(|packet| check_request(frame, packet, version));
        } else if let Ok(publish) = Publish::decode(frame, version, &[]) {
            check_publish(&publish, version);
            compare_publish(&publish, support::Packet::decode(their_version, first_byte, body));
        }
    }
});

/// The one packet that `write` writes.
fn written<R>(write: impl FnOnce(&mut Vec<u8>), read: impl FnOnce(Frame<'_>) -> R) -> R {
    let mut bytes = Vec::new();
    write(&mut bytes);
    let Ok(Some((frame, []))) = Frame::split(&bytes) else { panic!("not one packet: {bytes:?}") };
    read(frame)
}

fn check_framing(input: &[u8]) {
    let size = match (Frame::claimed_size(input), Frame::split(input)) {
        (Err(one), Err(other)) => return assert_eq!(one, other),
        (Ok(size), Ok(None)) => return assert!(size.is_none_or(|size| size > input.len())),
        (Ok(Some(size)), Ok(Some((frame, rest)))) => {
            assert!(input[..size].ends_with(frame.body) && input[size..] == *rest);
            // Only MQTT 3 may pad the length.
            let shortest = support::frame(frame.first_byte, frame.body);
            match Frame::split_as(input, Version::V5) {
                Ok(_) => assert_eq!(shortest, input[..size]),
                Err(_) => assert!(shortest.len() < size),
            }
            size
        }
        disagreement => panic!("{disagreement:?}"),
    };
    assert!((0..size.min(8)).all(|end| matches!(Frame::split(&input[..end]), Ok(None))));
}

fn check_connect(frame: Frame<'_>, connect: &Connect<'_>) {
    let peer = connect.peer;
    assert_eq!(Connect::version(&support::frame(0x10, frame.body)), Some(peer.version));
    for body in [&frame.body[..frame.body.len() - 1], &[frame.body, &[0]].concat()] {
        assert!(Connect::decode(Frame { body, ..frame }).is_err());
    }
    let will_topic = connect.will.as_ref().map(|will| str::from_utf8(will.topic).unwrap());
    assert!(will_topic.is_none_or(naive::is_topic_name));

    let version = if peer.version == Version::V31 { Version::V311 } else { peer.version };
    let connect_options = ConnectOptions {
        is_bridge: peer.is_bridge,
        clean_start: connect.clean_start,
        keep_alive_seconds: connect.keep_alive_seconds,
        user_name: connect.user_name,
        password: connect.password,
        session_expiry_seconds: connect.session_expiry_seconds,
        receive_maximum: peer.receive_maximum,
        max_packet_size: peer.max_packet_size as usize,
        ..ConnectOptions::new(version, connect.client_id)
    };
    let peer = Peer { version, topic_alias_maximum: 0, wants_reason_strings: true, ..peer };
    let said = Connect { peer, will: None, names_authentication_method: false, ..connect.clone() };
    written(
        |out| connect_options.encode(out),
        |frame| assert_eq!(Connect::decode(frame), Ok(said)),
    );
}

/// What a server writes to this client, as a client reads it.
fn check_replies(connect: &Connect<'_>) {
    let (peer, is_v5) = (connect.peer, connect.peer.version == Version::V5);
    let verdict_of = |frame: Frame<'_>| match Response::decode(frame, peer.version).unwrap() {
        Response::ConnAck { verdict, .. }
        | Response::SubAck { verdict, .. }
        | Response::Disconnect(verdict) => {
            let size = support::frame(frame.first_byte, frame.body).len();
            assert!(verdict.explanation.is_none() || peer.accepts(size), "[MQTT-3.1.2-24]");
            verdict.code
        }
        other => panic!("{other:?}"),
    };
    let Peer { receive_maximum, max_packet_size, topic_alias_maximum, .. } = peer;
    let connack = ConnAck {
        session_present: false,
        granted: Granted { receive_maximum, max_packet_size, topic_alias_maximum },
        assigned_client_id: Some(connect.client_id),
        keep_alive_seconds: Some(connect.keep_alive_seconds),
        session_expiry_seconds: Some(connect.session_expiry_seconds),
    };
    let stated = ServerLimits {
        receive_maximum,
        max_packet_size: max_packet_size as usize,
        keep_alive_seconds: connack.keep_alive_seconds.filter(|_| is_v5),
        ..ServerLimits::UNSTATED
    };
    let verdict = Verdict { code: 0, explanation: None };
    let decoded = Ok(Response::ConnAck { verdict, limits: stated });
    let write = |out: &mut Vec<u8>| out.extend(reply::connack(peer, &connack));
    written(write, |frame| assert_eq!(Response::decode(frame, peer.version), decoded));

    let cause = Violation::new(Reason::NotAuthorized, "some words");
    assert_eq!(written(|out| reply::refusal(out, peer, cause), verdict_of), 0x87);
    assert!(!is_v5 || written(|out| reply::disconnect(out, peer, cause), verdict_of) == 0x87);
    let suback = reply::suback(peer, 1, vec![SubscribeReasonCode::QoS2], Some(connect.client_id));
    assert_eq!(written(|out| out.extend(suback), verdict_of), 2);
}

fn check_ack(ack: Ack, version: Version) {
    assert_ne!(ack.packet_id, 0);
    let check = |frame: Frame<'_>| assert_eq!(Ack::decode(frame, version), Ok(Some(ack)));
    written(|out| ack.encode(version, out), check);
    written(|out| ack.encode_explained(Peer::new(version), "some words", out), check);
}

fn check_request(frame: Frame<'_>, packet: Packet<'_>, version: Version) {
    // The entries, written again, have to be all that follows the packet id and the properties.
    let mut list = Vec::<u8>::new();
    let mut add_entry = |again: Frame<'_>| {
        assert_eq!(again.body[..2], frame.body[..2]);
        list.extend(&again.body[if version == Version::V5 { 3 } else { 2 }..]);
    };
    match packet {
        Packet::Subscribe(packet) => packet.requests().for_each(|(filter, options)| {
            let id = packet.packet_id;
            written(|out| request::subscribe(out, version, id, filter, options), &mut add_entry);
        }),
        Packet::Unsubscribe(packet) => packet.filters().for_each(|filter| {
            let id = packet.packet_id;
            written(|out| request::unsubscribe(out, version, id, filter), &mut add_entry);
        }),
        Packet::Ack(ack) => return check_ack(ack, version),
        Packet::PingRequest => return assert!(frame.body.is_empty()),
        Packet::Disconnect(it) => {
            return assert_eq!(it.is_normal, frame.body.first().is_none_or(|&code| code == 0));
        }
    }
    let mut sent = &frame.body[2..];
    if version == Version::V5 {
        Vec::<Property>::take(&mut sent);
    }
    assert!(!list.is_empty() && list == sent);
}

fn check_publish(publish: &Publish<'_>, version: Version) {
    let topic = str::from_utf8(publish.topic).unwrap();
    assert!(naive::is_topic_name(topic) || topic.is_empty() && publish.topic_alias.is_some());
    let mut added = AddedProperties::default();
    publish.expiry_seconds.inspect(|&seconds| added.message_expiry(seconds));
    publish.topic_alias.inspect(|&alias| added.topic_alias(alias));
    let header = PublishHeader {
        version,
        qos: publish.qos,
        retain: publish.retain,
        duplicate: false,
        packet_id: publish.packet_id,
        topic: publish.topic,
        properties: &publish.properties,
        added_properties: added.bytes(),
        payload_size: publish.payload.len(),
    };
    let write = |out: &mut Vec<u8>| {
        header.encode(out);
        out.extend(publish.payload);
        assert_eq!(out.len(), header.packet_size());
    };
    written(write, |frame| assert_eq!(Publish::decode(frame, version, &[]).as_ref(), Ok(publish)));
}

fn compare_publish(publish: &Publish<'_>, theirs: support::Packet) {
    let support::Packet::Publish(theirs) = theirs else { panic!("{theirs:?}") };
    assert_eq!(
        (publish.topic, publish.payload, publish.packet_id, publish.qos as u8, publish.retain),
        (theirs.topic.as_bytes(), &theirs.payload[..], theirs.id, theirs.qos, theirs.retain)
    );
    let (mut forwarded, mut pairs, mut response) = (Vec::new(), Vec::new(), None);
    let (mut expiry, mut alias) = (None, None);
    for property in &theirs.properties {
        match property {
            Property::MessageExpiry(seconds) => assert!(expiry.replace(*seconds).is_none()),
            Property::TopicAlias(number) => assert!(alias.replace(*number).is_none()),
            _ => property.put(&mut forwarded),
        }
        match property {
            Property::UserProperty((name, value)) => {
                pairs.push((name.as_bytes(), value.as_bytes()))
            }
            Property::ResponseTopic(topic) => response = Some(topic.as_bytes()),
            _ => {}
        }
    }
    assert_eq!((publish.expiry_seconds, publish.topic_alias), (expiry, alias));
    assert_eq!(*publish.properties, forwarded);
    assert_eq!(Vec::from_iter(user_properties(&forwarded)), pairs);
    assert_eq!(response_topic(&forwarded), response);
}
