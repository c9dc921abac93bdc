//! `divvy cluster`

mod certificates;
mod init;
mod layout;

use std::io::{IsTerminal, stderr};
use std::path::Path;

use serde_json::json;
use ureq::http::Method;

use super::Outcome;
use super::api::Api;
use super::console::Console;
use super::locate::Target;
use super::table::{Column, table};
use super::text::{printable, size, yes_or_no};
use crate::admin::model::{Cluster, ClusterNode, HandedOver};
use crate::cluster::{self, Role};
use crate::server;
use crate::store::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Move the lead to a standby. Clients reconnect, as after a restart.
    Handover {
        /// The node that is to lead [default: a standby that is ready].
        node: Option<String>,
    },
    /// Write the files of NATS and divvy for a new cluster, with new secrets.
    Init(init::Arguments),
    /// Copy a stopped single broker's data into a new cluster, before any of its nodes has run.
    Seed,
    /// Take a stopped node's data folder out of its cluster, so that it opens alone.
    Leave,
}

pub fn run(Arguments { action, target, console }: &Arguments) -> Outcome {
    match action {
        None => list(&Api::of(target)?.get("cluster", &[])?, console),
        Some(Action::Handover { node }) => {
            let query = Vec::from_iter(node.as_deref().map(|node| ("to", node)));
            let done: HandedOver =
                Api::of(target)?.call(Method::POST, "cluster/handover", &query)?;
            console.report(&done, &format!("Node {} leads.", done.leader))
        }
        Some(Action::Init(arguments)) => init::run(arguments, console),
        Some(Action::Seed) => seed(target, console),
        Some(Action::Leave) => leave(&target.data_dir()?, console),
    }
}

const COLUMNS: &[Column<ClusterNode>] = &[
    Column::Text("NODE", |it| it.node.clone()),
    Column::Text("ROLE", |it| if it.role == Role::Leader { "leader" } else { "standby" }.into()),
    Column::Number("LAG", |it| it.lag.to_string()),
    Column::Text("VERSION", |it| it.version.clone()),
    Column::Text("READY", |it| yes_or_no(it.ready)),
    Column::Text("TAKES CLIENTS", |it| yes_or_no(it.takes_clients)),
];

/// Warnings go to standard error, where a script that asks for JSON sees them too.
fn list(cluster: &Cluster, console: &Console) -> Outcome {
    console.show(&cluster.nodes, |nodes| table(COLUMNS, nodes))?;
    let leaderless = cluster.leader.is_none().then(|| "no node leads".to_owned());
    let degraded = cluster.stream.iter().filter(|it| it.current_replicas < it.replicas).map(|it| {
        format!("only {} of the stream's {} replicas are up", it.current_replicas, it.replicas)
    });
    let differing = cluster.nodes.iter().filter(|it| !it.config_differs.is_empty()).map(|it| {
        let (this, keys) = (&cluster.node, it.config_differs.join(", "));
        format!("the configurations of nodes {this} and {} differ in {keys}", it.node)
    });
    for warning in
        leaderless.into_iter().chain(cluster.problem.clone()).chain(degraded).chain(differing)
    {
        eprintln!("warning: {}", printable(&warning));
    }
    Ok(())
}

fn seed(target: &Target, console: &Console) -> Outcome {
    let config = target.load_config()?;
    require_data(&config.data_dir)?;
    let is_watched = stderr().is_terminal();
    let outcome = server::seed(&config, |bytes| {
        if is_watched {
            eprint!("\r\x1b[KCopied {}", size(bytes));
        }
    });
    if is_watched {
        eprint!("\r\x1b[K");
    }
    outcome.map_err(|cause| format!("cannot seed the cluster: {cause}"))?;
    let sentence = "The cluster has this broker's data. Start this node, and the others with empty \
                    data folders.";
    console.report(&json!({ "data_dir": config.data_dir }), sentence)
}

fn leave(data_dir: &Path, console: &Console) -> Outcome {
    require_data(data_dir)?;
    let was_member = cluster::leave(Folder::open(data_dir)?)?;
    let sentence = match was_member {
        true => "The folder has left its cluster. Start divvy on it without a [cluster] table.",
        false => "The folder is in no cluster.",
    };
    console.report(&json!({ "data_dir": data_dir, "left": was_member }), sentence)
}

/// A mistyped path must not found an empty cluster.
fn require_data(data_dir: &Path) -> Outcome {
    let cannot = |error| format!("cannot read the data folder {}: {error}", data_dir.display());
    let mut files = data_dir.read_dir().map_err(cannot)?.flatten();
    match files.any(|file| file.path().extension().is_some_and(|it| it == "log")) {
        true => Ok(()),
        false => Err(format!("{} holds no broker's data", data_dir.display()).into()),
    }
}
