//! `divvy bans`

use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::Console;
use super::locate::Target;
use super::table::Column::{self, Text};
use super::text::{counted, moment, or_none};
use crate::admin::access_model::{Ban, NewBan};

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
    /// Disconnect clients and keep them out. Their stored sessions stay.
    Add {
        #[command(flatten)]
        whom: Whom,
        /// How long, such as 30m or 7d [default: until it is removed].
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<String>,
        /// A note for operators. The clients are not told.
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Lift a ban.
    Remove {
        #[command(flatten)]
        whom: Whom,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Whom {
    /// A client id.
    #[arg(long, value_name = "ID")]
    client: Option<String>,
    /// A user, however it logs in.
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// An address, or a network such as 192.0.2.0/24.
    #[arg(long, value_name = "CIDR")]
    network: Option<String>,
}

impl Whom {
    fn query<'a>(&'a self, more: &[(&'a str, &'a Option<String>)]) -> Vec<(&'a str, &'a str)> {
        let own = [("client", &self.client), ("user", &self.user), ("network", &self.network)];
        own.iter().chain(more).filter_map(|&(key, value)| Some((key, value.as_deref()?))).collect()
    }
}

const BANS: &[Column<Ban>] = &[
    Text("KIND", |ban| ban.kind.clone()),
    Text("BANNED", |ban| ban.value.clone()),
    Text("SINCE", |ban| moment(ban.added_at)),
    Text("UNTIL", |ban| or_none(ban.expires_at.map(moment))),
    Text("REASON", |ban| or_none(ban.reason.as_ref())),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    let api = &Api::of(target)?;
    match verb {
        None => console.list(&api.list("bans", &[], selection)?, BANS, "No bans."),
        Some(Verb::Add { whom, duration, reason }) => {
            let query = whom.query(&[("duration", duration), ("reason", reason)]);
            let added: NewBan = api.call(Method::PUT, "ban", &query)?;
            let (Ban { kind, value, .. }, clients) =
                (&added.ban, counted(added.disconnected, "client"));
            let until = added.ban.expires_at.map_or("the ban is removed".into(), moment);
            let sentence =
                format!("Banned the {kind} {value} until {until}, and disconnected {clients}.");
            console.report(&added, &sentence)
        }
        Some(Verb::Remove { whom }) => {
            let ban: Ban = api.call(Method::DELETE, "ban", &whom.query(&[]))?;
            console.report(&ban, &format!("Lifted the ban of the {} {}.", ban.kind, ban.value))
        }
    }
}
