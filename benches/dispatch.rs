//! A job's whole way through the broker, without sockets: published, dealt, and acknowledged.

use std::path::Path;
use std::sync::Arc;
use std::task::Waker;

use bytes::Buf;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use divvy_mqtt::broker::Broker;
use divvy_mqtt::clock::Time;
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::connection::{Client, Origin};
use divvy_mqtt::protocol::put_binary;
use divvy_mqtt::store::{Options, SimulatedDisk, Store};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each under a topic of its own, so that `hash` has keys for every member.
/// They have to fit in memory, since no housekeeping runs here to read a backlog from disk.
const JOBS: usize = 32_768;
const JOBS_PER_READ: usize = 256;

fn packet(first_byte: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&[first_byte, body.len() as u8], &body[..]].concat()
}

fn string(text: &str) -> Vec<u8> {
    let mut field = Vec::new();
    put_binary(&mut field, text.as_bytes());
    field
}

/// Returns the number of bytes that the client was sent.
fn take_output(client: &mut Client) -> usize {
    client.poll(Waker::noop(), true, client.broker().now()).map_or(0, |output| output.remaining())
}

fn connect(broker: &Arc<Broker>, then: &[u8]) -> Client {
    let origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
    let mut client = Client::new(broker.clone(), origin, broker.now());
    client.receive(&packet(0x10, &[&string("MQTT"), &[4, 2, 0, 0], &string("")]), broker.now());
    client.receive(then, broker.now());
    take_output(&mut client);
    client
}

fn broker(strategy: &str) -> Arc<Broker> {
    let text =
        format!("data_dir = '.'\n[group_defaults]\nprefetch = 16384\nstrategy = '{strategy}'");
    let config = Config::parse(&text, Path::new(""), &Overrides::default()).unwrap();
    let (store, recovered) = Store::open(SimulatedDisk::new(0), Options::default()).unwrap();
    Broker::open(config, store, recovered, Time::ZERO).unwrap()
}

fn strategies(criterion: &mut Criterion) {
    let job = |number| packet(0x32, &[&string(&format!("jobs/{number:05}")), &[0, 1], &[b'x'; 64]]);
    let (jobs, job_size): (Vec<u8>, _) = ((0..JOBS).flat_map(job).collect(), job(0).len());
    let subscribe = packet(0x82, &[&[0, 1], &string("$queue/jobs/#"), &[1]]);
    let mut benchmarks = criterion.benchmark_group("dispatch");
    benchmarks.throughput(Throughput::Elements(JOBS as u64)).sample_size(20);
    for count in [8, 500, 10_000] {
        for strategy in ["least_loaded", "round_robin", "random", "hash", "sticky"] {
            let broker = broker(strategy);
            let mut publisher = connect(&broker, &[]);
            let mut members = Vec::from_iter((0..count).map(|_| connect(&broker, &subscribe)));
            let mut round = || {
                for read in jobs.chunks(JOBS_PER_READ * job_size) {
                    publisher.receive(read, publisher.broker().now());
                    take_output(&mut publisher);
                }
                let mut done = 0;
                while done < JOBS {
                    done += members
                        .iter_mut()
                        .map(|member| acknowledge(member, job_size))
                        .sum::<usize>();
                }
            };
            benchmarks
                .bench_function(BenchmarkId::new(strategy, count), |timer| timer.iter(&mut round));
        }
    }
}

/// Returns how many jobs the member had been sent.
fn acknowledge(client: &mut Client, job_size: usize) -> usize {
    /// After the fixed header and the topic.
    const PACKET_ID_AT: usize = 14;
    let Some(mut output) = client.poll(Waker::noop(), true, client.broker().now()) else {
        return 0;
    };
    let mut acks = Vec::new();
    while output.has_remaining() {
        acks.extend([0x40, 2]);
        acks.extend(&output.chunk()[PACKET_ID_AT..][..2]);
        output.advance(job_size);
    }
    client.receive(&acks, client.broker().now());
    acks.len() / 4
}

criterion_group!(benches, strategies);
criterion_main!(benches);
