//! `divvy trace`

use std::io::{BufRead, BufReader};

use super::Outcome;
use super::api::Api;
use super::console::{Console, escape_json, write_if_read};
use super::locate::Target;
use super::text::{NONE, exact_moment, printable};
use crate::admin::model::TraceLine;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Wanted {
    /// Every packet to and from this client. It need not be connected yet.
    #[arg(long, value_name = "ID")]
    client: Option<String>,
    /// Only the PUBLISH packets whose topic matches this filter.
    #[arg(long, value_name = "FILTER")]
    topic: Option<String>,
}

pub fn run(Arguments { wanted, target, console }: &Arguments) -> Outcome {
    let given = [("client", &wanted.client), ("topic", &wanted.topic)];
    let query = Vec::from_iter(given.iter().filter_map(|(key, it)| Some((*key, it.as_deref()?))));
    let answer = BufReader::new(Api::of(target)?.download("trace", &query)?);
    eprintln!("Tracing. Press Ctrl-C to stop.");
    for line in answer.lines().map_while(Result::ok).filter(|line| !line.is_empty()) {
        let text = match console.json {
            true => escape_json(line),
            false => printable(&describe(serde_json::from_str(&line)?)),
        };
        if !write_if_read((text + "\n").as_bytes())? {
            return Ok(());
        }
    }
    let causes = "the broker has stopped or lost the lead, or its lines went unread for a minute";
    Err(format!("the trace has ended: {causes}").into())
}

/// Values are quoted as in JSON, so none can pass for another field.
fn describe(line: TraceLine) -> String {
    let mut fields = Vec::from_iter(line.fields);
    fields.sort_by_key(|(name, _)| (name != "topic", name == "payload" || name == "payload_hex"));
    let fields: String = fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    let client = match line.client_id {
        Some(id) if id.is_empty() || id.contains([' ', '"']) => format!("{id:?}"),
        id => id.unwrap_or(NONE.into()),
    };
    let (time, direction) = (exact_moment(line.time), line.direction.unwrap_or_default());
    format!("{time} {client} {direction:<3} {}{fields}", line.kind)
}
