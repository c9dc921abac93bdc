//! Matching topics and changing filters, at sizes far enough apart to show any growth in cost.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use divvy_mqtt::topic::Trie;

const SIZES: [usize; 4] = [100, 10_000, 100_000, 1_000_000];

/// Makes the filter that matches one site and line.
type MakeFilter = fn(usize, usize) -> String;

fn literal(site: usize, line: usize) -> String {
    format!("plant/{site}/line/{line}/sensor/temp")
}

fn wildcard(site: usize, line: usize) -> String {
    match (site + line) % 3 {
        0 => format!("plant/{site}/line/{line}/#"),
        1 => format!("plant/{site}/+/{line}/sensor/+"),
        _ => format!("+/{site}/line/{line}/+/temp"),
    }
}

/// Each matches the same topic as its counterpart in `wildcard`.
fn gapped(site: usize, line: usize) -> String {
    match (site + line) % 3 {
        0 => format!("$match/plant/{site}/line/{line}/**/temp"),
        1 => format!("$match/plant/{site}/**/{line}/sensor/+"),
        _ => format!("$match/**/{site}/line/{line}/**/temp"),
    }
}

/// In an order that neither the cache nor the branch predictor can follow.
fn shuffled(size: usize, make: MakeFilter) -> Vec<String> {
    let mut names: Vec<_> = (0..size).map(|number| make(number % 1000, number / 1000)).collect();
    fastrand::Rng::with_seed(1883).shuffle(&mut names);
    names
}

fn trie_of(filters: &[String]) -> Trie<()> {
    let mut trie = Trie::default();
    for filter in filters {
        trie.update(filter, |value| *value = Some(Box::new(())));
    }
    trie
}

fn trie(criterion: &mut Criterion) {
    let kinds = [("literal", literal as MakeFilter), ("wildcard", wildcard), ("match", gapped)];
    for (kind, make) in kinds {
        let mut group = criterion.benchmark_group(format!("trie/{kind}"));
        for size in SIZES {
            let (filters, topics) = (shuffled(size, make), shuffled(size, literal));
            let mut trie = trie_of(&filters);
            let (mut filters, mut topics) = (filters.iter().cycle(), topics.iter().cycle());
            group.bench_function(BenchmarkId::new("find", size), |bencher| {
                bencher.iter(|| {
                    trie.find(topics.next().unwrap().as_bytes(), |value| _ = black_box(value));
                });
            });
            group.bench_function(BenchmarkId::new("remove-and-insert", size), |bencher| {
                bencher.iter(|| {
                    let filter = filters.next().unwrap();
                    let removed = trie.update(filter, Option::take);
                    trie.update(filter, |value| *value = removed);
                });
            });
        }
        group.finish();
    }
}

criterion_group!(benches, trie);
criterion_main!(benches);
