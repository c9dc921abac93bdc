//! Reading and writing the packets that every message takes.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use divvy_mqtt::protocol::{
    Ack, AckKind, AckReason, AddedProperties, Frame, Publish, PublishHeader, QoS, Version,
};

/// About what one read brings under load.
const PACKETS: u16 = 256;
const TOPIC: &[u8] = b"plant/device-1234/telemetry";
const PAYLOAD: [u8; 64] = [b'x'; 64];

fn encode_publishes(properties: &[u8], out: &mut Vec<u8>) {
    out.clear();
    for packet_id in 1..=PACKETS {
        let header = PublishHeader {
            version: Version::V5,
            qos: QoS::AtLeastOnce,
            retain: false,
            duplicate: false,
            packet_id,
            topic: TOPIC,
            properties,
            added_properties: &[],
            payload_size: PAYLOAD.len(),
        };
        black_box(&header).encode(out);
        out.extend_from_slice(&PAYLOAD);
    }
}

fn encode_acks(out: &mut Vec<u8>) {
    out.clear();
    for packet_id in 1..=PACKETS {
        black_box(Ack::new(AckKind::PubAck, packet_id, AckReason::Success))
            .encode(Version::V5, out);
    }
}

fn decode_all<'a, T>(stream: &'a [u8], decode: impl Fn(Frame<'a>) -> T) {
    let mut rest = black_box(stream);
    while let Some((frame, after)) = Frame::split(rest).unwrap() {
        black_box(decode(frame));
        rest = after;
    }
}

fn codec(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("codec");
    group.throughput(Throughput::Elements(PACKETS.into()));
    let mut stream = Vec::new();

    let mut properties = AddedProperties::default();
    properties.user_property("trace-id", "4bf92f3577b34da6");
    properties.message_expiry(60);
    properties.user_property("tenant", "north-works");
    for (name, properties) in [("publish", &[][..]), ("publish-properties", properties.bytes())] {
        group.bench_function(format!("encode/{name}"), |bencher| {
            bencher.iter(|| encode_publishes(properties, black_box(&mut stream)));
        });
        encode_publishes(properties, &mut stream);
        for (topic, checked) in [("same-topic", TOPIC), ("new-topic", b"")] {
            let decode = |frame| Publish::decode(frame, Version::V5, checked).unwrap();
            group.bench_function(format!("decode/{name}/{topic}"), |bencher| {
                bencher.iter(|| decode_all(&stream, decode));
            });
        }
    }

    group.bench_function("encode/puback", |bencher| {
        bencher.iter(|| encode_acks(black_box(&mut stream)));
    });
    encode_acks(&mut stream);
    group.bench_function("decode/puback", |bencher| {
        bencher.iter(|| decode_all(&stream, |frame| Ack::decode(frame, Version::V5).unwrap()));
    });
    group.finish();
}

criterion_group!(benches, codec);
criterion_main!(benches);
