//! Random clients against a simple model of divvy's promises.
//!
//! Publishers, group members and plain subscribers of all three versions connect, crash, take over,
//! subscribe, answer and refuse, at every QoS and with wills and retained messages. Meanwhile the
//! clock jumps, limits change, the disk fills, the broker restarts and the power fails.
//!
//! `run` and `restart` take the steps. `ledger` knows what was published, `plain` and `group` what
//! each destination may and must get of that, `collecting` how long a group lasts, and `ending`
//! that nothing is left over. `controls` is a second model, of one group with job controls.
//!
//! A failure names its seed. `DIVVY_SEEDS=7..8 cargo test --test simulation model` replays it, and
//! a wider range searches further. With `DIVVY_TRACE=1` it prints every step and packet.

/// Prints a line of the trace.
macro_rules! trace {
    ($($line:tt)*) => {
        if *$crate::model::IS_TRACED {
            println!($($line)*);
        }
    };
}

mod client;
mod collecting;
mod controls;
mod ending;
mod group;
mod ledger;
mod plain;
mod publisher;
mod receiver;
mod restart;
mod run;
mod settings;
mod situation;
mod will;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::LazyLock;

use run::Run;
use situation::Tally;

const QUICK_SET: Range<u64> = 0..150;

static IS_TRACED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("DIVVY_TRACE").is_some());

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("DIVVY_SEEDS") else { return QUICK_SET };
    let (start, end) = range.split_once("..").expect("DIVVY_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

fn play(seed: u64) -> Tally {
    naming_seed(seed, |seed| Run::new(seed).play())
}

fn naming_seed<T>(seed: u64, play: fn(u64) -> T) -> T {
    catch_unwind(|| play(seed)).unwrap_or_else(|_| {
        panic!("seed {seed} failed; DIVVY_SEEDS={seed}..{} DIVVY_TRACE=1 replays it", seed + 1)
    })
}

#[test]
fn every_promise_holds_under_random_clients() {
    let mut total = Tally::default();
    seeds().for_each(|seed| total.add(&play(seed)));
    println!("{total}");
    if seeds().count() >= QUICK_SET.count() {
        assert_eq!(total.missing(), [], "these situations never arose");
    }
}

#[test]
fn job_controls_hold_under_random_clients() {
    seeds().for_each(|seed| naming_seed(seed, controls::play));
}

#[test]
fn a_seed_plays_the_same_way_each_time() {
    for seed in seeds().take(10) {
        assert!(play(seed) == play(seed), "seed {seed} does not replay");
    }
}
