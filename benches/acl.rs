//! What an ACL of 10,000 rules adds to a message, a subscription and a connection.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use divvy_mqtt::auth::Auth;
use divvy_mqtt::config;

const RULES: usize = 10_000;

fn load(rule: fn(usize) -> String) -> Auth {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let lines: Vec<_> = (0..RULES).map(rule).collect();
    std::fs::write(&file, lines.join("\n")).expect("room for the ACL file");
    let settings = config::Auth { acl_file: Some(file.path().into()), ..Default::default() };
    Auth::load(&settings).expect("a valid ACL file")
}

fn acl(criterion: &mut Criterion) {
    for (shape, auth) in [
        ("one user", load(|site| format!("user ada\ntopic sites/{site}/+/heat"))),
        ("patterns", load(|site| format!("pattern sites/{site}/%c/#"))),
    ] {
        let connect = || auth.permissions(black_box(Some("ada")), black_box("boiler"));
        let permissions = connect().expect("an ACL is loaded");
        let topics: Vec<_> = (0..RULES).map(|site| format!("sites/{site}/boiler/heat")).collect();
        assert!(topics.iter().all(|topic| permissions.may_write(topic.as_bytes())));
        let mut in_turn = topics.iter().map(String::as_bytes).cycle();

        let mut group = criterion.benchmark_group(shape);
        group.bench_function("one topic", |bencher| {
            bencher.iter(|| permissions.may_write(black_box(topics[0].as_bytes())));
        });
        group.bench_function("every topic in turn", |bencher| {
            bencher.iter(|| in_turn.next().map(|topic| permissions.may_write(topic)));
        });
        group.bench_function("subscribe", |bencher| {
            bencher.iter(|| permissions.read_scope(black_box("sites/#")));
        });
        group.bench_function("connect", |bencher| bencher.iter(connect));
        group.finish();
    }
}

criterion_group!(benches, acl);
criterion_main!(benches);
