//! `divvy clients`

use std::error::Error;

use serde::Serialize;
use ureq::http::Method;

use super::Outcome;
use super::api::{Api, Selection};
use super::console::{Consent, Console};
use super::farewells::{DEPARTURES, REFUSALS};
use super::locate::Target;
use super::table::Column::{self, Number, Text};
use super::table::{fields, table};
use super::text::{age, counted, or_none, since, size, yes_or_no};
use crate::admin::model::{Affected, Client, Farewell, Subscription};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// List only those in this state.
    #[arg(long, value_parser = ["connected", "offline"])]
    state: Option<String>,
    /// List only those that are connected to this node of a cluster.
    #[arg(long)]
    node: Option<String>,
    #[command(flatten)]
    whose: Whose,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Args)]
struct Whose {
    /// List only those of this user. '' stands for anonymous clients.
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// List only those from this IP address, or from a network such as 10.0.0.0/24.
    #[arg(long)]
    address: Option<String>,
}

impl Whose {
    /// With those of `more` that are given.
    fn query<'a>(&'a self, more: &[(&'a str, &'a Option<String>)]) -> Vec<(&'a str, &'a str)> {
        let all = [&[("user", &self.user), ("address", &self.address)], more].concat();
        all.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?))).collect()
    }
}

#[derive(clap::Args)]
struct Farewells {
    /// List only those of this client.
    client_id: Option<String>,
    #[command(flatten)]
    whose: Whose,
    #[command(flatten)]
    selection: Selection,
}

impl Farewells {
    fn list(&self, api: &Api, path: &str) -> Result<Vec<Farewell>, Box<dyn Error>> {
        api.list(path, &self.whose.query(&[("id", &self.client_id)]), &self.selection)
    }
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show a client, its subscriptions, and why it last left or was refused.
    Show { client_id: String },
    /// List the last connections that have ended, newest first.
    Departures(Farewells),
    /// List the last connections that were refused, newest first.
    Refusals(Farewells),
    /// End a client's connection. A stored session stays.
    Kick { client_id: String },
    /// End a client's session, with its subscriptions and waiting messages.
    Forget {
        client_id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

const NODE: &str = "NODE";

const CLIENTS: &[Column<Client>] = &[
    Text("CLIENT", |client| client.client_id.clone()),
    Text("STATE", state),
    Number("FOR", time_in_state),
    Text("USER", |client| or_none(client.user.as_ref())),
    Text("ADDRESS", |client| or_none(client.address.as_ref())),
    Text(NODE, |client| or_none(node(client))),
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

pub fn run(arguments: &Arguments) -> Outcome {
    let Arguments { verb, state, node, whose, selection, target, console } = arguments;
    let filters = whose.query(&[("state", state), ("node", node)]);
    let is_listing = matches!(verb, Some(Verb::Departures(_) | Verb::Refusals(_)));
    let has_selection = selection.search.is_some() || selection.limit.is_some();
    if verb.is_some() && !filters.is_empty() || is_listing && has_selection {
        return Err("options before the verb narrow the list of clients: put them after it".into());
    }
    let api = &Api::of(target)?;
    match verb {
        None => list(console, &api.list("clients", &filters, selection)?),
        Some(Verb::Departures(it)) => {
            console.list(&it.list(api, "departures")?, DEPARTURES, "No departures.")
        }
        Some(Verb::Refusals(it)) => {
            console.list(&it.list(api, "refusals")?, REFUSALS, "No refusals.")
        }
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

fn list(console: &Console, clients: &[Client]) -> Outcome {
    let has_nodes = clients.iter().any(|client| node(client).is_some());
    let columns = CLIENTS.iter().filter(|column| has_nodes || !matches!(column, Text(NODE, _)));
    console.list(clients, &columns.copied().collect::<Vec<_>>(), "No clients.")
}

fn show(api: &Api, console: &Console, client_id: &str) -> Outcome {
    #[derive(Serialize)]
    struct Details {
        #[serde(flatten)]
        client: Client,
        subscription_list: Vec<Subscription>,
        departures: Vec<Farewell>,
        refusals: Vec<Farewell>,
    }
    let (query, latest) = (&[("id", client_id)], &Selection { search: None, limit: Some(10) });
    let departures = api.list("departures", query, latest)?;
    let refusals = api.list("refusals", query, latest)?;
    let tables = [("Departures", DEPARTURES, &departures), ("Refusals", REFUSALS, &refusals)];
    let tables = tables.into_iter().filter(|(.., rows)| !rows.is_empty());
    let past: String = tables
        .map(|(title, columns, rows)| format!("\n\n{title}:\n{}", table(columns, rows)))
        .collect();
    // Scripts take a failure to mean that there is no session. People still want to know why.
    let client = api.get("client", query).inspect_err(|_| {
        if !past.is_empty() {
            eprintln!("{}\n", past.trim_start());
        }
    })?;
    let subscription_list = api.list("client/subscriptions", query, &Selection::ALL)?;
    console.show(&Details { client, subscription_list, departures, refusals }, |details| {
        let subscriptions = match details.subscription_list.is_empty() {
            true => "No subscriptions.".into(),
            false => table(SUBSCRIPTIONS, &details.subscription_list),
        };
        format!("{}\n\n{subscriptions}{past}", describe(&details.client))
    })
}

fn describe(client: &Client) -> String {
    let (connection, traffic) = (client.connection.as_ref(), &client.traffic);
    let passed = |messages, bytes| format!("{} ({})", counted(messages, "message"), size(bytes));
    let expiry = client.session_expiry_seconds.map(|seconds| age(seconds.into()));
    let who = [
        ("Client", client.client_id.clone()),
        ("State", format!("{} for {}", state(client), time_in_state(client))),
        ("Left because", or_none(client.left_because.as_ref())),
        ("User", or_none(client.user.as_ref())),
        ("Address", or_none(client.address.as_ref())),
    ];
    let node = node(client).map(|node| ("Node", node.into()));
    let rest = [
        ("MQTT", or_none(connection.map(|it| &it.protocol))),
        ("Keep alive", or_none(connection.map(|it| age(it.keep_alive_seconds.into())))),
        ("Session expiry", expiry.unwrap_or_else(|| "never".into())),
        ("Will", yes_or_no(client.has_will)),
        ("Backlog", format!("{} ({})", client.backlog, size(client.backlog_bytes))),
        ("Overflowed", yes_or_no(client.overflowed)),
        ("In flight", client.in_flight.to_string()),
        ("In", passed(traffic.messages_in, traffic.bytes_in)),
        ("Out", passed(traffic.messages_out, traffic.bytes_out)),
        ("Denials", client.denials.to_string()),
        ("Throttled", yes_or_no(client.throttled)),
    ];
    fields(&[&who, node.as_slice(), &rest].concat())
}

fn node(client: &Client) -> Option<&str> {
    client.connection.as_ref()?.node.as_deref()
}

fn state(client: &Client) -> String {
    if client.connection.is_some() { "connected" } else { "offline" }.into()
}

fn time_in_state(client: &Client) -> String {
    let connected_since = client.connection.as_ref().map(|connection| connection.since);
    or_none(connected_since.or(client.offline_since).map(since))
}
