//! The store on a real disk, next to a plain loop of appending and syncing.

use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use divvy_mqtt::store::{Folder, Options, Placement, QueueId, Store};
use tempfile::TempDir;

const BODY: [u8; 110] = [7; 110];
const BATCH: u64 = 16_000;
/// Enough batches to include the sealing of several segments.
const BATCHES: u64 = 60;
const ENTRIES: u64 = BATCH * BATCHES;
const QUEUE: QueueId = QueueId(1);

/// Not under /tmp, which is often memory.
fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn open(path: &Path) -> Arc<Store> {
    Store::open(Folder::open(path).unwrap(), Options::default()).unwrap().0
}

fn append_batch(store: &Store) {
    for _ in 0..BATCH {
        store.journal().append(&mut [Placement { queue: QUEUE, note: &[1], seq: 0 }], &[&BODY]);
    }
}

fn fill(store: &Store) {
    for _ in 0..BATCHES {
        append_batch(store);
        store.commit().unwrap();
    }
}

fn drain(store: &Store) {
    let mut next = 1;
    while next <= ENTRIES {
        let release = |seq, _: &[u8], body: &[u8]| store.journal().release(QUEUE, seq, body.len());
        next = store.read(QUEUE, next..ENTRIES + 1, 1 << 20, release).unwrap();
    }
    store.commit().unwrap();
    store.maintain().unwrap();
}

fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn time_plain_loop(path: &Path) -> Duration {
    let mut file = std::fs::File::create(path.join("plain")).unwrap();
    let batch = BODY.repeat(BATCH as usize);
    time(|| {
        (0..BATCHES).for_each(|_| file.write_all(&batch).and_then(|()| file.sync_data()).unwrap());
    })
}

fn time_appends(path: &Path) -> Duration {
    let store = open(path);
    let batch = |_| {
        let elapsed = time(|| append_batch(&store));
        store.commit().unwrap();
        elapsed
    };
    (0..BATCHES).map(batch).sum()
}

fn time_fill(path: &Path) -> Duration {
    let store = open(path);
    time(|| fill(&store))
}

fn time_drain(path: &Path) -> Duration {
    let store = open(path);
    fill(&store);
    time(|| drain(&store))
}

fn time_reopen(path: &Path) -> Duration {
    fill(&open(path));
    time(|| drop(black_box(open(path))))
}

fn store(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("store");
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(ENTRIES));
    // Each sample needs a filled folder, however short the part that is timed.
    group.warm_up_time(Duration::from_millis(1)).measurement_time(Duration::from_millis(1));
    let mut bench = |name, measure: fn(&Path) -> Duration| {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| measure(scratch().path())).sum());
        });
    };
    bench("plain-loop", time_plain_loop);
    bench("fill", time_fill);
    bench("append", time_appends);
    bench("drain", time_drain);
    bench("reopen", time_reopen);
    group.finish();
}

criterion_group!(benches, store);
criterion_main!(benches);
