//! The log: one line on standard error for each event.
//!
//! An event passes the level filter and `rate_limit`, is put into words by `fields` and `line`,
//! and waits in `queue`. Only the `log` thread writes, so a stalled reader holds up nothing else.

mod fields;
mod line;
mod queue;
mod rate_limit;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::error::Error;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use tracing::Level;
use tracing_subscriber::fmt::{self, format::debug_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Registry, reload};

use self::fields::{JsonLine, write_text_field};
use self::line::Stderr;
use self::queue::LineQueue;
use self::rate_limit::RateLimit;
use super::systemd::is_journal_on_stderr;
use crate::config::{Log, LogFormat, LogLevel};

/// How often the log says what it has left out.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);
/// How long a flush waits for the reader.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static QUEUE: LazyLock<LineQueue> = LazyLock::new(LineQueue::default);
static RATE_LIMIT: LazyLock<RateLimit> = LazyLock::new(RateLimit::default);
static IS_STARTED: AtomicBool = AtomicBool::new(false);

pub struct Logger(reload::Handle<EnvFilter, Registry>);

impl Logger {
    /// The program must call [`finish`] before it ends.
    pub fn start(settings: Log) -> io::Result<Self> {
        thread::Builder::new().name("log".into()).spawn(write_lines)?;
        IS_STARTED.store(true, Relaxed);
        // The standard hook would wait for a stalled reader, and so never let the program end.
        panic::set_hook(Box::new(report_panic));

        let is_journal = is_journal_on_stderr();
        let lines = fmt::layer().with_writer(Stderr::new(is_journal));
        let lines = lines.with_ansi(false).with_target(false);
        let lines = lines.fmt_fields(debug_fn(write_text_field).delimited(" "));
        let lines = match settings.format {
            LogFormat::Json => lines.event_format(JsonLine).boxed(),
            LogFormat::Text if is_journal => lines.without_time().with_level(false).boxed(),
            LogFormat::Text => lines.boxed(),
        };
        let (filter, handle) = reload::Layer::new(filter(settings.level));
        tracing_subscriber::registry().with(filter).with(&*RATE_LIMIT).with(lines).init();
        Ok(Self(handle))
    }

    pub fn set_level(&self, level: LogLevel) {
        // This fails only once the subscriber is gone, and that one is global.
        _ = self.0.reload(filter(level));
    }
}

/// Says why the program ends, if it has failed, and writes what is still queued.
/// The logger need not have started.
pub fn finish(error: Option<&dyn Error>) {
    report_left_out();
    if let Some(error) = error {
        write_error(&format!("divvy: {error}"));
    }
    flush();
}

/// Waits until all lines so far are written, unless the reader has stalled.
pub fn flush() {
    QUEUE.wait_until_written(FLUSH_TIMEOUT);
}

fn report_panic(panic: &panic::PanicHookInfo<'_>) {
    write_error(&format!("divvy: thread {} {panic}", thread::current().name().unwrap_or("?")));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        write_error(&backtrace.to_string());
    }
    flush();
}

/// Plain text that may have several lines.
fn write_error(text: &str) {
    let line = Stderr::new(is_journal_on_stderr()).line(Level::ERROR);
    for text in text.lines().map(|text| line.render(text)) {
        match IS_STARTED.load(Relaxed) {
            true => QUEUE.push(&text, Level::ERROR),
            false => eprint!("{text}"),
        }
    }
}

/// The `log` thread's loop.
fn write_lines() {
    loop {
        let report_at = Instant::now() + REPORT_INTERVAL;
        while Instant::now() < report_at {
            QUEUE.write_next(&mut io::stderr(), report_at);
        }
        report_left_out();
    }
}

fn report_left_out() {
    for (level, like, count) in RATE_LIMIT.take_left_out() {
        match level {
            Level::ERROR => tracing::error!(count, like, "left out lines that came too often"),
            _ => tracing::warn!(count, like, "left out lines that came too often"),
        }
    }
    if let count @ 1.. = QUEUE.take_dropped() {
        tracing::error!(count, "left out lines, because the log was not read fast enough");
    }
}

fn filter(level: LogLevel) -> EnvFilter {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let builder = EnvFilter::builder().with_default_directive(level.into());
    let filter = builder.with_env_var("DIVVY_LOG").from_env_lossy();
    // These log each attempt, message or frame. The cluster reports what comes of them.
    let chosen = std::env::var("DIVVY_LOG").unwrap_or_default();
    let silence = |filter: EnvFilter, library| {
        filter.add_directive(format!("{library}=off").parse().expect("a valid directive"))
    };
    ["async_nats", "h2"].into_iter().filter(|it| !chosen.contains(it)).fold(filter, silence)
}
