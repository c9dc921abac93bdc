//! The log: one line on standard error for each event, whatever text the event holds.

use std::error::Error;
use std::fmt::Debug;
use std::io::{self, Write};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{self, FmtContext, FormatEvent, FormatFields, MakeWriter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Registry, reload};

use super::systemd::is_journal_on_stderr;
use crate::config::{Log, LogFormat, LogLevel};

/// journald cuts a line at 48 KiB and takes the rest for an entry of its own, priority and all.
const MAX_JOURNAL_LINE: usize = 32 << 10;
/// Clients choose ids, topics and user names of up to 64 KiB, and could fill the disk with them.
const MAX_FIELD: usize = 256;
/// The fields that hold the broker's own words.
const UNCUT_FIELDS: [&str; 3] = ["message", "cause", "error"];

pub struct Logger(reload::Handle<EnvFilter, Registry>);

impl Logger {
    pub fn start(settings: Log) -> Self {
        let stderr = Stderr { is_journal: is_journal_on_stderr() };
        let lines = fmt::layer().with_writer(stderr).with_ansi(false).with_target(false);
        let lines = lines.fmt_fields(debug_fn(write_text_field).delimited(" "));
        let lines = match settings.format {
            LogFormat::Json => lines.event_format(JsonLine).boxed(),
            LogFormat::Text if stderr.is_journal => lines.without_time().with_level(false).boxed(),
            LogFormat::Text => lines.boxed(),
        };
        let (filter, handle) = reload::Layer::new(filter(settings.level));
        tracing_subscriber::registry().with(filter).with(lines).init();
        Self(handle)
    }

    pub fn set_level(&self, level: LogLevel) {
        // This fails only once the subscriber is gone, and that one is global.
        _ = self.0.reload(filter(level));
    }
}

/// Says why the program ends. The logger need not have started.
pub fn report_fatal(error: &dyn Error) {
    let priority = Stderr { is_journal: is_journal_on_stderr() }.line(Level::ERROR).priority;
    for line in format!("divvy: {error}").lines() {
        eprintln!("{}{line}", priority.unwrap_or_default());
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
    builder.with_env_var("DIVVY_LOG").from_env_lossy()
}

fn cut(field: &Field, mut text: String) -> String {
    if text.len() > MAX_FIELD && !UNCUT_FIELDS.contains(&field.name()) {
        text.truncate(text.floor_char_boundary(MAX_FIELD));
        text += if text.starts_with('"') { "…\"" } else { "…" };
    }
    text
}

fn write_text_field(line: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    let text = cut(field, format!("{value:?}"));
    match field.name() {
        "message" => line.write_str(&text),
        name => write!(line, "{name}={text}"),
    }
}

/// The library's own JSON format has no way to shorten a field.
struct JsonLine;

impl<S, N> FormatEvent<S, N> for JsonLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let mut fields = JsonFields::default();
        event.record(&mut fields);
        line.write_str(r#"{"timestamp":""#)?;
        SystemTime.format_time(&mut line)?;
        writeln!(line, r#"","level":"{}"{}}}"#, event.metadata().level(), fields.0)
    }
}

#[derive(Default)]
struct JsonFields(String);

impl JsonFields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0 += &format!(r#","{field}":{}"#, value.into());
    }
}

impl Visit for JsonFields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, cut(field, value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }
}

#[derive(Clone, Copy)]
struct Stderr {
    is_journal: bool,
}

impl Stderr {
    /// With a prefix, the fields show in plain `journalctl`. The native protocol would hide them.
    fn line(self, level: Level) -> Line {
        let priority = match level {
            Level::ERROR => "<3>",
            Level::WARN => "<4>",
            Level::INFO => "<6>",
            _ => "<7>",
        };
        Line { priority: self.is_journal.then_some(priority) }
    }
}

impl MakeWriter<'_> for Stderr {
    type Writer = Line;

    fn make_writer(&self) -> Line {
        self.line(Level::INFO)
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Line {
        self.line(*event.level())
    }
}

/// Is given a whole event in one write.
struct Line {
    priority: Option<&'static str>,
}

impl Line {
    fn render(&self, event: &str) -> String {
        let mut line = String::from(self.priority.unwrap_or_default());
        for character in event.trim_end_matches('\n').chars() {
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                // JSON's form, so that a JSON line stays valid.
                line += &format!("\\u{:04x}", u32::from(character));
            } else {
                line.push(character);
            }
        }
        if self.priority.is_some() {
            line.truncate(line.floor_char_boundary(MAX_JOURNAL_LINE));
        }
        line + "\n"
    }
}

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // A log that nobody reads any more must not stop the broker.
        _ = io::stderr().write_all(self.render(&String::from_utf8_lossy(event)).as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_an_event_starts_another_line() {
        let line = Stderr { is_journal: false }.line(Level::WARN);
        assert_eq!(line.render("é\n\r\x1b\u{2028}.\n"), "é\\u000a\\u000d\\u001b\\u2028.\n");
    }

    #[test]
    fn a_journal_line_has_its_priority_and_is_too_short_to_be_cut() {
        let line = Stderr { is_journal: true }.line(Level::WARN).render(&"é".repeat(40_000));
        assert!(line.starts_with("<4>é") && line.ends_with("é\n") && line.len() < 48 << 10);
    }
}
