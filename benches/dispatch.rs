//! A job's whole way through the broker, without sockets: published, dealt, and acknowledged.

mod socketless;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use divvy_mqtt::store::SimulatedDisk;
use socketless::{JOB_SIZE, acknowledge, broker, connect, job, subscribe, take_output};

/// Each under a topic of its own, so that `hash` has keys for every member.
/// They have to fit in memory, since no housekeeping runs here to read a backlog from disk.
const JOBS: usize = 32_768;
const JOBS_PER_READ: usize = 256;

fn strategies(criterion: &mut Criterion) {
    let jobs = Vec::from_iter((0..JOBS).flat_map(|number| job(&format!("jobs/{number:05}"))));
    let subscribe = subscribe("$queue/jobs/#");
    let mut benchmarks = criterion.benchmark_group("dispatch");
    benchmarks.throughput(Throughput::Elements(JOBS as u64)).sample_size(20);
    for count in [8, 500, 10_000] {
        for strategy in ["least_loaded", "round_robin", "random", "hash", "sticky"] {
            let broker = broker(&format!("strategy = '{strategy}'"), SimulatedDisk::new(0));
            let mut publisher = connect(&broker, &[]);
            let mut members = Vec::from_iter((0..count).map(|_| connect(&broker, &subscribe)));
            let mut round = || {
                for read in jobs.chunks(JOBS_PER_READ * JOB_SIZE) {
                    publisher.receive(read, publisher.broker().now());
                    take_output(&mut publisher);
                }
                let mut done = 0;
                while done < JOBS {
                    done += members.iter_mut().map(acknowledge).sum::<usize>();
                }
            };
            benchmarks
                .bench_function(BenchmarkId::new(strategy, count), |timer| timer.iter(&mut round));
        }
    }
}

criterion_group!(benches, strategies);
criterion_main!(benches);
