//! `divvy quota`

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;
use super::table::fields;
use super::text::size;
use crate::admin::model::{Allowance, UserQuota};

#[derive(clap::Args)]
pub struct Arguments {
    /// '' stands for anonymous clients.
    user: String,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

pub fn run(Arguments { user, target, console }: &Arguments) -> Outcome {
    let quota: UserQuota = Api::of(target)?.get("quota", &[("user", user)])?;
    let number = |count: u64| count.to_string();
    console.show(&quota, |quota| {
        fields(&[
            ("Connections", describe(quota.connections, number)),
            ("Sessions", describe(quota.sessions, number)),
            ("Groups", describe(quota.groups, number)),
            ("Retained", describe(quota.retained_bytes, size)),
            ("Stored", describe(quota.stored_bytes, size)),
        ])
    })
}

fn describe(Allowance { used, max }: Allowance, write: fn(u64) -> String) -> String {
    max.map_or(write(used), |max| format!("{} of {}", write(used), write(max)))
}
