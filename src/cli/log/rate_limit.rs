//! Limits how often each log statement writes, so that no client can flood the log.

use std::collections::HashMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

/// A statement may write this many lines at once, and then one each `INTERVAL`.
const BURST: u32 = 100;
const INTERVAL: Duration = Duration::from_secs(1);
/// The log's own reports, and the record of what operators did, which takes the admin token.
const UNLIMITED_TARGETS: [&str; 2] = ["divvy_mqtt::cli::log", "divvy_mqtt::admin::api"];

/// A layer that applies to every statement, so a new one needs no limit of its own.
#[derive(Default)]
pub struct RateLimit(Mutex<HashMap<Identifier, Statement>>);

struct Statement {
    level: Level,
    /// The message of its first line, by which a report names it.
    message: String,
    /// When it has its whole burst again. Each line moves this by `INTERVAL`.
    rested_at: Instant,
    left_out: u64,
}

impl RateLimit {
    /// The level, message and count of each statement that has had lines left out since the last
    /// call.
    pub fn take_left_out(&self) -> Vec<(Level, String, u64)> {
        let mut statements = self.0.lock();
        let limited = statements.values_mut().filter(|statement| statement.left_out > 0);
        limited.map(|it| (it.level, it.message.clone(), std::mem::take(&mut it.left_out))).collect()
    }
}

impl<S: Subscriber> Layer<S> for &'static RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let source = event.metadata();
        // Whoever turns on `debug` asks for every line.
        let is_debug = *source.level() > Level::INFO;
        if is_debug || UNLIMITED_TARGETS.iter().any(|it| source.target().starts_with(it)) {
            return true;
        }
        let (now, mut statements) = (Instant::now(), self.0.lock());
        let new = || Statement::new(*source.level(), message_of(event), now);
        statements.entry(source.callsite()).or_insert_with(new).admit(now)
    }
}

impl Statement {
    fn new(level: Level, message: String, now: Instant) -> Self {
        Self { level, message, rested_at: now, left_out: 0 }
    }

    fn admit(&mut self, now: Instant) -> bool {
        let rested_at = self.rested_at.max(now) + INTERVAL;
        let is_admitted = rested_at <= now + BURST * INTERVAL;
        match is_admitted {
            true => self.rested_at = rested_at,
            false => self.left_out += 1,
        }
        is_admitted
    }
}

fn message_of(event: &Event<'_>) -> String {
    let mut message = String::new();
    event.record(&mut |field: &Field, value: &dyn Debug| {
        if field.name() == "message" {
            message = format!("{value:?}");
        }
    });
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_one_line_a_second_and_rest_restores_one_burst() {
        let start = Instant::now();
        let mut statement = Statement::new(Level::WARN, String::new(), start);
        let admitted = [0, 1, 4, 5000].map(|second| {
            (0..1000).filter(|_| statement.admit(start + Duration::from_secs(second))).count()
        });
        assert_eq!((admitted, statement.left_out), ([100, 1, 3, 100], 4000 - 204));
    }
}
