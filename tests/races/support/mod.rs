//! Rounds, the threads that race in them, and the count of what was delivered.

mod link;
#[allow(dead_code, reason = "the socket tests use the rest")]
#[path = "../../broker/support/packet.rs"]
mod packet;
mod pauses;
#[allow(unused, reason = "the socket tests use the rest")]
#[path = "../../broker/support/property.rs"]
mod property;
mod running;
#[path = "../../broker/support/wire.rs"]
mod wire;

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Barrier;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use divvy_mqtt::clock::Clock;
pub use divvy_mqtt::clock::Time;
pub use link::Link;
pub use packet::{Connect, Message, Packet, Step, Version};
use parking_lot::Mutex;
pub use pauses::pause;
pub use property::Property::*;
pub use running::Running;

pub const JOBS: &str = "$share/workers/jobs/#";
const ROUNDS: u64 = 60;
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(20);

/// Runs `round` again and again, and fails if one never ends.
pub fn repeat(round: fn()) {
    let rounds = env::var("DIVVY_RACE_ROUNDS").map_or(ROUNDS, |text| text.parse().unwrap());
    let (progress, watch) = mpsc::channel();
    let runner = thread::spawn(move || {
        for seed in 0..rounds {
            fastrand::seed(seed);
            round();
            progress.send(()).unwrap();
        }
    });
    for seed in 0.. {
        match watch.recv_timeout(2 * PATIENCE) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => panic!("deadlock in round {seed}"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    runner.join().unwrap_or_else(|panic| resume_unwind(panic));
}

/// Gives each racer a thread, and lets them all go at once.
pub fn race<const N: usize>(racers: [&mut (dyn FnMut() + Send); N]) {
    let start = &Barrier::new(N);
    thread::scope(|scope| {
        for racer in racers {
            let seed = fastrand::u64(..);
            scope.spawn(move || {
                pauses::begin(seed);
                start.wait();
                pause();
                racer();
            });
        }
    });
}

pub fn job(number: usize) -> Message {
    Message::new(&format!("jobs/{}", number % 3), number.to_string())
}

pub fn number(message: &Message) -> usize {
    message.text().parse().unwrap()
}

/// The numbers that consumers have been sent, on whatever thread.
#[derive(Default)]
pub struct Tally(Mutex<Vec<usize>>);

impl Tally {
    pub fn add(&self, message: &Message) {
        self.0.lock().push(number(message));
    }

    pub fn has_all(&self, mut numbers: Range<usize>) -> bool {
        let seen = self.0.lock();
        numbers.all(|number| seen.contains(&number))
    }

    pub fn sorted(&self) -> Vec<usize> {
        let mut seen = self.0.lock().clone();
        seen.sort();
        seen
    }
}

/// One timeline for all brokers, so that one that takes over a disk goes on where the last ended.
pub fn now() -> Time {
    static CLOCK: std::sync::LazyLock<Clock> =
        std::sync::LazyLock::new(|| Time(1_800_000_000_000_000).into());
    CLOCK.now()
}
