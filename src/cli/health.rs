//! `divvy health`

use serde_json::json;

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

pub fn run(Arguments { target, console }: &Arguments) -> Outcome {
    Api::of(target)?.probe("healthz")?;
    console.report(&json!({ "healthy": true }), "Healthy.")
}
