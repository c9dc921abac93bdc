//! Real nodes, stores and brokers on a simulated engine, simulated disks and a fake clock.
//!
//! `engine` is the stream and the network before it, `machine` drives one node, and `cluster` steps
//! them all. `clients` publish and consume, and `ledger` knows what they must and must not see.
//! `faults` plays one seed, `scenarios` are scripted, and `threads` runs the store's own.
//!
//! A failure names its seed. `DIVVY_SEEDS=7..8 cargo test --test cluster faults` replays it, and a
//! wider range searches further. With `DIVVY_TRACE=1` it prints every fault, request and packet.

/// Prints a line of the trace.
macro_rules! trace {
    ($now:expr, $($line:tt)*) => {
        if *$crate::IS_TRACED {
            println!("{:8.3} {}", ($now - $crate::START).as_secs_f64(), format_args!($($line)*));
        }
    };
}

mod clients;
mod cluster;
mod engine;
mod faults;
mod ledger;
mod link;
mod machine;
#[allow(dead_code, reason = "the socket tests use the rest")]
#[path = "../broker/support/packet.rs"]
mod packet;
#[allow(dead_code, unused, reason = "the socket tests use the rest")]
#[path = "../broker/support/property.rs"]
mod property;
mod scenarios;
mod threads;
#[path = "../broker/support/wire.rs"]
mod wire;

use std::sync::LazyLock;
use std::time::Duration;

use divvy_mqtt::clock::Time;

/// Some time in 2027.
const START: Time = Time(1_800_000_000_000_000);

static IS_TRACED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("DIVVY_TRACE").is_some());

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
