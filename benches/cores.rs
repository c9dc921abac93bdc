//! How the broker scales from one thread to two, without sockets. It needs two idle cores.

mod socketless;

use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{fs, thread};

use divvy_mqtt::broker::Broker;
use divvy_mqtt::store::{Folder, Threads};
use socketless::{
    JOB_SIZE, acknowledge, broker, connect, job, packet, string, subscribe, take_output,
};

const RUN: Duration = Duration::from_millis(300);
const RUNS: usize = 5;
const JOBS_PER_ROUND: usize = 1024;

#[derive(Clone, Copy)]
struct Shape {
    is_durable: bool,
    /// Each thread subscribes and unsubscribes once in every round.
    has_churn: bool,
    shared: Shared,
}

/// What the threads have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shared {
    /// Each has a broker of its own, which shows what the machine allows.
    Nothing,
    Broker,
    Group,
}

fn start(shape: Shape, number: usize) -> (Arc<Broker>, Threads) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cores-{number}"));
    _ = fs::remove_dir_all(&folder);
    let broker = broker(&format!("durable = {}", shape.is_durable), Folder::open(folder).unwrap());
    let threads = broker.context.store.start(|error| panic!("{error}")).unwrap();
    (broker, threads)
}

/// One publisher and four members. Returns the jobs that these did in a second.
fn work(broker: &Arc<Broker>, shape: Shape, number: usize, per_read: usize, all: &Barrier) -> f64 {
    let topic = format!("jobs/{:05}", if shape.shared == Shared::Group { 0 } else { number });
    let joining = subscribe(&format!("$queue/{topic}"));
    let mut members = [(); 4].map(|()| connect(broker, &joining));
    let (mut publisher, mut churner) = (connect(broker, &[]), connect(broker, &[]));
    let filter = format!("churn/{number}/+");
    let churn = [subscribe(&filter), packet(0xA2, &[&[0, 2], &string(&filter)])].concat();
    let jobs = job(&topic).repeat(JOBS_PER_ROUND);
    all.wait();
    let (started, mut done) = (Instant::now(), 0);
    while started.elapsed() < RUN {
        jobs.chunks(per_read * JOB_SIZE).for_each(|read| publisher.receive(read, broker.now()));
        done += members.iter_mut().map(acknowledge).sum::<usize>();
        take_output(&mut publisher);
        if shape.has_churn {
            churner.receive(&churn, broker.now());
            take_output(&mut churner);
        }
    }
    done as f64 / started.elapsed().as_secs_f64()
}

fn rate(shape: Shape, threads: usize, per_read: usize) -> f64 {
    let count = if shape.shared == Shared::Nothing { threads } else { 1 };
    let brokers = Vec::from_iter((0..count).map(|number| start(shape, number)));
    let all = &Barrier::new(threads);
    thread::scope(|scope| {
        let spawn = |number: usize| {
            let (broker, _) = &brokers[number % count];
            scope.spawn(move || work(broker, shape, number, per_read, all))
        };
        Vec::from_iter((0..threads).map(spawn)).into_iter().map(|it| it.join().unwrap()).sum()
    })
}

fn median(mut values: [f64; RUNS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[RUNS / 2]
}

fn main() {
    let shape = |is_durable, has_churn, shared| Shape { is_durable, has_churn, shared };
    let shapes = [
        ("Two brokers", shape(true, false, Shared::Nothing)),
        ("Separate groups, not durable", shape(false, false, Shared::Broker)),
        ("Separate groups", shape(true, false, Shared::Broker)),
        ("Separate groups, with churn", shape(true, true, Shared::Broker)),
        ("One hot group", shape(true, false, Shared::Group)),
    ];
    println!("| Traffic | Jobs a read | One thread | Two, times that |\n|---|--:|--:|--:|");
    for per_read in [256, 1] {
        for (name, shape) in shapes {
            let runs = [(); RUNS].map(|()| (rate(shape, 1, per_read), rate(shape, 2, per_read)));
            let (one, gain) = (median(runs.map(|it| it.0)), median(runs.map(|it| it.1 / it.0)));
            println!("| {name} | {per_read} | {:.2}M | {gain:.2} |", one / 1e6);
        }
    }
}
