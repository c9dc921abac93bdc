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
    let sentence = match &reloaded.needs_restart[..] {
        [] => "Reloaded.".into(),
        keys => format!("Reloaded. These changes need a restart: {}.", keys.join(", ")),
    };
    console.report(&reloaded, &sentence)
}
