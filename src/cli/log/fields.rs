//! An event's fields as text or JSON, with long values cut short.

use std::fmt::Debug;

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Clients choose ids, topics and user names of up to 64 KiB, and could fill the disk with them.
const MAX_FIELD: usize = 256;
/// The fields that hold the broker's own words.
const UNCUT_FIELDS: [&str; 3] = ["message", "cause", "error"];

fn cut(field: &Field, mut text: String) -> String {
    if text.len() > MAX_FIELD && !UNCUT_FIELDS.contains(&field.name()) {
        text.truncate(text.floor_char_boundary(MAX_FIELD));
        text += if text.starts_with('"') { "…\"" } else { "…" };
    }
    text
}

pub fn write_text_field(
    line: &mut Writer<'_>,
    field: &Field,
    value: &dyn Debug,
) -> std::fmt::Result {
    let text = cut(field, format!("{value:?}"));
    match field.name() {
        "message" => line.write_str(&text),
        name => write!(line, "{name}={text}"),
    }
}

/// The library's own JSON format has no way to shorten a field.
pub struct JsonLine;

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
