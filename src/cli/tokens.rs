//! `divvy tokens`

use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::Console;
use super::locate::Target;
use super::table::Column::{self, Text};
use super::text::moment;
use crate::admin::access_model::{NewToken, Token};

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
    /// Make a token, and print it this once.
    Add {
        /// What it is listed as.
        name: String,
        /// What it may do: look at the broker and change nothing, or manage users and nothing else.
        #[arg(long, value_parser = ["read", "users"])]
        role: String,
    },
    /// Remove a token. It stops working at once.
    Remove {
        /// The token's name.
        name: String,
    },
}

const TOKENS: &[Column<Token>] = &[
    Text("NAME", |token| token.name.clone()),
    Text("ROLE", |token| token.role.name().into()),
    Text("ADDED", |token| moment(token.added_at)),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    let api = &Api::of(target)?;
    match verb {
        None => console.list(&api.list("tokens", &[], selection)?, TOKENS, "No tokens."),
        Some(Verb::Add { name, role }) => {
            let added: NewToken =
                api.call(Method::PUT, "token", &[("name", name), ("role", role)])?;
            console.report(&added, &added.token)
        }
        Some(Verb::Remove { name }) => {
            let token: Token = api.call(Method::DELETE, "token", &[("name", name)])?;
            console.report(&token, &format!("Removed the token {name}."))
        }
    }
}
