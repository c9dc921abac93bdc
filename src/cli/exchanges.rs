//! `divvy exchanges`

use std::error::Error;

use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::Console;
use super::locate::Target;
use super::table::Column::{self, Text};
use crate::admin::model::Exchange;
use crate::topic::ExchangeType;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Declare an exchange. It outlasts restarts.
    Add {
        /// How receivers' subjects select its messages.
        #[arg(value_name = "TYPE")]
        kind: ExchangeType,
        /// The name that addresses start with.
        name: String,
    },
    /// Undo a declaration. No message is lost, and subscriptions stay as they are.
    Remove {
        /// The exchange's name.
        name: String,
    },
}

const EXCHANGES: &[Column<Exchange>] = &[
    Text("TYPE", |exchange| exchange.kind.to_string()),
    Text("NAME", |exchange| exchange.name.clone()),
    Text("ATTRIBUTES", |exchange| if exchange.durable { "durable" } else { "" }.into()),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    let api = &Api::of(target)?;
    let (deed, exchange) = match verb {
        None => {
            let all = api.list("exchanges", &[], selection)?;
            return console.list(&all, EXCHANGES, "No exchanges.");
        }
        Some(Verb::Add { kind, name }) => ("Added", add(api, name, *kind)?),
        Some(Verb::Remove { name }) => ("Removed", remove(api, name)?),
    };
    console.report(&exchange, &format!("{deed} the {} exchange {}.", exchange.kind, exchange.name))
}

pub fn add(api: &Api, name: &str, kind: ExchangeType) -> Result<Exchange, Box<dyn Error>> {
    api.call(Method::PUT, "exchange", &[("name", name), ("type", &kind.to_string())])
}

pub fn remove(api: &Api, name: &str) -> Result<Exchange, Box<dyn Error>> {
    api.call(Method::DELETE, "exchange", &[("name", name)])
}
