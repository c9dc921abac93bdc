//! `divvy clients`

use serde::Serialize;
use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::{Consent, Console};
use super::locate::Target;
use super::table::Column::{self, Number, Text};
use super::table::{fields, table};
use super::text::{age, counted, or_none, since, size, yes_or_no};
use crate::admin::model::{Affected, Client, Subscription};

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
    /// Show a client and its subscriptions.
    Show { client_id: String },
    /// End a client's connection. A stored session stays.
    Kick { client_id: String },
    /// End a client's session, with its subscriptions and waiting messages.
    Forget {
        client_id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const CLIENTS: &[Column<Client>] = &[
    Text("CLIENT", |client| client.client_id.clone()),
    Text("STATE", state),
    Number("FOR", time_in_state),
    Text("USER", |client| or_none(client.user.as_ref())),
    Text("ADDRESS", |client| or_none(client.connection.as_ref().map(|it| &it.address))),
    Text("MQTT", |client| or_none(client.connection.as_ref().map(|it| &it.protocol))),
    Number("SUBSCRIPTIONS", |client| client.subscriptions.to_string()),
    Number("BACKLOG", |client| client.backlog.to_string()),
    Number("IN FLIGHT", |client| client.in_flight.to_string()),
];

const SUBSCRIPTIONS: &[Column<Subscription>] = &[
    Text("SUBSCRIPTION", |it| it.filter.clone()),
    Number("QOS", |it| it.qos.to_string()),
    Text("NO LOCAL", |it| yes_or_no(it.no_local)),
    Text("RETAIN AS PUBLISHED", |it| yes_or_no(it.retain_as_published)),
    Number("IDENTIFIER", |it| or_none(it.identifier)),
];

pub fn run(Arguments { verb, selection, target, console }: &Arguments) -> Outcome {
    let api = &Api::of(target)?;
    match verb {
        None => console.list(&api.list("clients", &[], selection)?, CLIENTS, "No clients."),
        Some(Verb::Show { client_id }) => show(api, console, client_id),
        Some(Verb::Kick { client_id }) => {
            let kicked: Affected = api.call(Method::POST, "client/kick", &[("id", client_id)])?;
            let sentence = match kicked.count {
                0 => format!("{client_id} was not connected."),
                _ => format!("Disconnected {client_id}."),
            };
            console.report(&kicked, &sentence)
        }
        Some(Verb::Forget { client_id, consent }) => {
            let query = &[("id", client_id.as_str())];
            let waiting = counted(api.get::<Client>("client", query)?.backlog, "waiting message");
            consent.obtain(&format!("end the session of {client_id}, with {waiting}"))?;
            let ended: Affected = api.call(Method::DELETE, "client", query)?;
            console.report(&ended, &format!("Ended the session of {client_id}."))
        }
    }
}

fn show(api: &Api, console: &Console, client_id: &str) -> Outcome {
    #[derive(Serialize)]
    struct Details {
        #[serde(flatten)]
        client: Client,
        subscription_list: Vec<Subscription>,
    }
    let query = &[("id", client_id)];
    let client = api.get("client", query)?;
    let subscription_list = api.list("client/subscriptions", query, &Selection::ALL)?;
    console.show(&Details { client, subscription_list }, |details| {
        let subscriptions = match details.subscription_list.is_empty() {
            true => "No subscriptions.".into(),
            false => table(SUBSCRIPTIONS, &details.subscription_list),
        };
        format!("{}\n\n{subscriptions}", describe(&details.client))
    })
}

fn describe(client: &Client) -> String {
    let connection = client.connection.as_ref();
    let expiry = client.session_expiry_seconds.map(|seconds| age(seconds.into()));
    fields(&[
        ("Client", client.client_id.clone()),
        ("State", format!("{} for {}", state(client), time_in_state(client))),
        ("User", or_none(client.user.as_ref())),
        ("Address", or_none(connection.map(|it| &it.address))),
        ("MQTT", or_none(connection.map(|it| &it.protocol))),
        ("Keep alive", or_none(connection.map(|it| age(it.keep_alive_seconds.into())))),
        ("Session expiry", expiry.unwrap_or_else(|| "never".into())),
        ("Will", yes_or_no(client.has_will)),
        ("Backlog", format!("{} ({})", client.backlog, size(client.backlog_bytes))),
        ("Overflowed", yes_or_no(client.overflowed)),
        ("In flight", client.in_flight.to_string()),
    ])
}

fn state(client: &Client) -> String {
    if client.connection.is_some() { "connected" } else { "offline" }.into()
}

fn time_in_state(client: &Client) -> String {
    let connected_since = client.connection.as_ref().map(|connection| connection.since);
    or_none(connected_since.or(client.offline_since).map(since))
}
