//! `divvy dashboard`

use serde_json::json;

use super::Outcome;
use super::console::Console;
use super::locate::{Located, Target};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

pub fn run(Arguments { target, console }: &Arguments) -> Outcome {
    let Located { url, token, .. } = target.locate()?;
    // A browser sends a fragment nowhere, so the token reaches no log and no Referer.
    let link = format!("{url}/#token={}", token.reveal());
    console.report(&json!({ "url": link }), &link)
}
