//! Random clients against a simple model of divvy's promises.
//!
//! Publishers, group members and plain subscribers of all three versions connect, crash, take over,
//! subscribe, answer and refuse, while the clock jumps, settings are reloaded and the power fails.
//!
//! A failure names its seed. `DIVVY_SEEDS=7..8 cargo test --test simulation model` replays it, and
//! a wider range searches further.

mod ledger;
mod publisher;
mod receiver;
mod run;

use std::ops::Range;
use std::panic::catch_unwind;

use run::Run;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("DIVVY_SEEDS") else { return 0..200 };
    let (start, end) = range.split_once("..").expect("DIVVY_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_promise_holds_under_random_clients() {
    for seed in seeds() {
        assert!(catch_unwind(|| Run::new(seed).play()).is_ok(), "seed {seed} failed");
    }
}
