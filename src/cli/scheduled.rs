//! `divvy scheduled`

use ureq::http::Method;

use super::api::{Api, Selection};
use super::console::{Consent, Console};
use super::locate::Target;
use super::table::Column::{self, Number, Text};
use super::text::{counted, moment};
use super::{Outcome, payload};
use crate::admin::model::{Affected, Scheduled};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// List only those whose topic matches this filter.
    filter: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Delete scheduled messages by their ids.
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Delete all scheduled messages, or those that match.
    Purge {
        /// Only those whose topic matches this filter.
        filter: Option<String>,
        /// Only those whose topic or payload contains this text.
        #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        search: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
}

const MESSAGES: &[Column<Scheduled>] = &[
    Text("ID", |it| it.id.clone()),
    Text("DUE", |it| moment(it.due_at)),
    Text("TOPIC", |it| it.message.topic.clone()),
    Number("QOS", |it| it.message.qos.to_string()),
    Number("SIZE", |it| payload::size(&it.message)),
    Text("PAYLOAD", |it| payload::preview(&it.message)),
];

pub fn run(Arguments { verb, filter, selection, target, console }: &Arguments) -> Outcome {
    let api = Api::of(target)?;
    if verb.is_some() && (filter.is_some() || selection.search.is_some()) {
        return Err("a filter or --search goes after `purge`".into());
    }
    let count = match verb {
        None => {
            let mut query = vec![payload::wanted_for(console)];
            query.extend(filter.as_deref().map(|filter| ("filter", filter)));
            let messages = api.list("scheduled", &query, selection)?;
            return console.list(&messages, MESSAGES, "No scheduled messages.");
        }
        Some(Verb::Delete { ids, consent }) => {
            consent
                .obtain(&format!("delete {}", counted(ids.len() as u64, "scheduled message")))?;
            for (done, id) in ids.iter().enumerate() {
                api.call::<Affected>(Method::DELETE, "scheduled/message", &[("id", id)])
                    .map_err(|error| format!("{error} ({done} of {} deleted)", ids.len()))?;
            }
            ids.len() as u64
        }
        Some(Verb::Purge { filter, search, consent }) => {
            let (mut query, mut deed) = (Vec::new(), "delete every scheduled message".to_owned());
            if let Some(filter) = filter {
                query.push(("filter", filter.as_str()));
                deed += &format!(" for {filter}");
            }
            if let Some(search) = search {
                query.push(("search", search));
                deed += &format!(" that contains {search}");
            }
            consent.obtain(&deed)?;
            api.call::<Affected>(Method::DELETE, "scheduled", &query)?.count
        }
    };
    let sentence = format!("Deleted {}.", counted(count, "scheduled message"));
    console.report(&Affected { count }, &sentence)
}
