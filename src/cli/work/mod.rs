//! `divvy work`

mod answers;
mod command;
mod job;
mod link;
mod worker;

use std::ffi::OsString;
use std::fmt;
use std::io::{self, Write};

use self::command::Command;
use self::link::Link;
use self::worker::Worker;
use super::Outcome;
use super::endpoint::{Endpoint, MAX_PATTERN_BYTES, block_on, random_client_id};
use super::text::printable;
use crate::protocol::request::ConnectOptions;
use crate::topic::Filter;

#[derive(clap::Args)]
#[command(after_help = "\
The command has the job's payload on standard input, and DIVVY_TOPIC, DIVVY_ATTEMPT and
DIVVY_PROPERTY_NAME in its environment. Its exit status is the answer: 0 is done, 65 makes a dead
letter that shows the end of standard error, and any other has the job retried.")]
pub struct Arguments {
    /// $share/NAME/FILTER or $queue/FILTER, such as '$share/workers/jobs/#'.
    #[arg(value_parser = shared_subscription)]
    subscription: String,
    /// The program to run for each job, and its arguments. No shell is involved.
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// Run this many jobs at once.
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    #[command(flatten)]
    endpoint: Endpoint,
}

fn shared_subscription(text: &str) -> Result<String, &'static str> {
    match Filter::parse(text).map_err(|error| error.0)?.share_name {
        _ if text.len() > MAX_PATTERN_BYTES => Err("it is too long for an MQTT topic"),
        None => Err("expected $share/NAME/FILTER or $queue/FILTER, in single quotes"),
        Some(_) => Ok(text.into()),
    }
}

pub fn run(Arguments { subscription, command, jobs, endpoint }: &Arguments) -> Outcome {
    let command = Command::find(command)?;
    command::make_room_for(*jobs)?;
    let client_id = endpoint.client_id.clone().unwrap_or_else(random_client_id);
    // It bounds the unanswered jobs, so none waits here while another worker is idle.
    let options = ConnectOptions { receive_maximum: *jobs, ..endpoint.connect_options(&client_id) };
    block_on(Worker::new(Link::new(endpoint, &options), subscription, command, *jobs).run())
}

/// A line on standard error. The jobs go on if no one reads it.
fn tell(news: fmt::Arguments<'_>) {
    let line = format!("divvy: {}\n", printable(&news.to_string()));
    _ = io::stderr().write_all(line.as_bytes());
}
