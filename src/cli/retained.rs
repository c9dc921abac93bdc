//! `divvy retained`

use ureq::http::Method;

use super::api::{Api, Selection};
use super::console::{self, Consent, Console};
use super::locate::Target;
use super::table::Column::{self, Number, Text};
use super::text::since;
use super::{Outcome, payload};
use crate::admin::model::{Affected, Message};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// List the topics that match this filter. As in MQTT, '#' leaves out '$SYS/#'.
    #[arg(default_value = "#")]
    filter: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show a topic's retained message.
    Show {
        topic: String,
        /// Print only the payload, byte for byte.
        #[arg(long, conflicts_with = "json")]
        raw: bool,
    },
    /// Delete a topic's retained message. Subscribers are not told.
    Delete {
        topic: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const MESSAGES: &[Column<Message>] = &[
    Text("TOPIC", |message| message.topic.clone()),
    Number("AGE", |message| since(message.received_at)),
    Number("QOS", |message| message.qos.to_string()),
    Number("SIZE", payload::size),
    Text("PAYLOAD", payload::preview),
];

pub fn run(Arguments { verb, filter, selection, target, console }: &Arguments) -> Outcome {
    let api = Api::of(target)?;
    match verb {
        None => {
            let query = [("filter", filter.as_str()), payload::wanted_for(console)];
            let messages = api.list("retained", &query, selection)?;
            console.list(&messages, MESSAGES, "No retained messages.")
        }
        Some(Verb::Show { topic, raw }) => {
            let message = api.get("retained/message", &[("topic", topic), payload::WHOLE])?;
            match raw {
                true => console::write(&payload::bytes(&message)),
                false => console.show(&message, payload::describe),
            }
        }
        Some(Verb::Delete { topic, consent }) => {
            let query = &[("topic", topic.as_str())];
            let size = payload::size(&api.get("retained/message", query)?);
            consent.obtain(&format!("delete the message of {size} retained on {topic}"))?;
            let deleted: Affected = api.call(Method::DELETE, "retained/message", query)?;
            console.report(&deleted, &format!("Deleted the message retained on {topic}."))
        }
    }
}
