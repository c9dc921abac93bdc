//! `divvy reload`

use ureq::http::Method;

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;
use crate::admin::model::Reloaded;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

pub fn run(Arguments { target, console }: &Arguments) -> Outcome {
    if let Some(set) = target.settings.beyond_data_dir() {
        return Err(
            format!("a reload cannot apply --set {set}; put it in the broker's file").into()
        );
    }
    let reloaded: Reloaded = Api::of(target)?.call(Method::POST, "reload", &[])?;
    let mut sentence = match &reloaded.needs_restart[..] {
        [] => String::from("Reloaded."),
        keys => format!("Reloaded. These changes need a restart: {}.", keys.join(", ")),
    };
    if reloaded.standby {
        sentence += " This node stands by: logins, limits and groups go by the leader's files.";
    }
    console.report(&reloaded, &sentence)
}
