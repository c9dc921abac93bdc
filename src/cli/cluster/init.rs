//! `divvy cluster init`

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::certificates::Authority;
use super::layout::{Layout, Secrets};
use crate::auth::Hash;
use crate::cli::Outcome;
use crate::cli::console::Console;
use crate::draft::Draft;

const NATS_UNIT: &str = include_str!("divvy-nats.service");
const FIRST_USER: &str = "app";

#[derive(clap::Args)]
pub struct Arguments {
    /// Three machines, or five, as they reach each other [default: a trial on this machine].
    #[arg(value_name = "[NODE=]HOST")]
    hosts: Vec<String>,
    /// A new or empty folder. It gets a folder for each node.
    #[arg(long, value_name = "DIR", default_value = "divvy-cluster")]
    to: PathBuf,
    /// The name of the cluster, and of its stream.
    #[arg(long, default_value = "divvy")]
    name: String,
}

pub fn run(Arguments { hosts, to, name }: &Arguments, console: &Console) -> Outcome {
    let hosts = if hosts.is_empty() { &vec!["localhost".into(); 3] } else { hosts };
    let layout = Layout::new(name, hosts, &std::path::absolute(to)?)?;
    write(&layout, to).map_err(|cause| format!("cannot write to {}: {cause}", to.display()))?;
    let nodes = layout.nodes.iter();
    let nodes =
        nodes.map(|it| json!({ "node": it.name, "host": it.host, "folder": to.join(&it.name) }));
    console.show(&Vec::from_iter(nodes), |_| next_steps(&layout, to))
}

fn write(layout: &Layout, to: &Path) -> Result<(), Box<dyn Error>> {
    let draft = Draft::begin(to)?;
    let put = |name: String, bytes: &[u8]| {
        let mut file = draft.create(&name)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    };
    let secrets = Secrets { client: secret()?, route: secret()? };
    let link_secret = secret()?;
    for node in &layout.nodes {
        let name = &node.name;
        put(format!("{name}/divvy.toml"), layout.divvy_toml(node).as_bytes())?;
        put(format!("{name}/nats.conf"), layout.nats_conf(node, &secrets).as_bytes())?;
        put(format!("{name}/nats.secret"), format!("{}\n", secrets.client).as_bytes())?;
        put(format!("{name}/cluster.secret"), format!("{link_secret}\n").as_bytes())?;
    }
    if !layout.is_trial() {
        let (authority, password) = (Authority::new()?, secret()?);
        let login = format!("{FIRST_USER}:{}\n", Hash::of_password(password.as_bytes(), None)?);
        put(format!("{FIRST_USER}.password"), format!("{password}\n").as_bytes())?;
        for node in &layout.nodes {
            let (name, (certificate, key)) = (&node.name, authority.issue(&node.name, &node.host)?);
            put(format!("{name}/nats-ca.pem"), &authority.pem()?)?;
            put(format!("{name}/nats.pem"), &certificate)?;
            put(format!("{name}/nats.key"), &key)?;
            put(format!("{name}/passwd"), login.as_bytes())?;
            put(format!("{name}/divvy-nats.service"), NATS_UNIT.as_bytes())?;
        }
    }
    Ok(draft.finish(None)?)
}

/// In hex, which needs no escaping in a URL or in NATS's file.
fn secret() -> io::Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes.map(|byte| format!("{byte:02x}")).concat())
}

fn next_steps(layout: &Layout, to: &Path) -> String {
    let (folder, first) = (to.display(), &layout.nodes[0].name);
    let lines = |line: &dyn Fn(&str, &str) -> String| {
        String::from_iter(layout.nodes.iter().map(|node| line(&node.name, &node.host)))
    };
    if layout.is_trial() {
        let servers =
            lines(&|name, _| format!("  nats-server --config {folder}/{name}/nats.conf &\n"));
        let nodes = lines(&|name, _| format!("  divvy --config {folder}/{name}/divvy.toml &\n"));
        return format!(
            "Wrote a cluster for this machine. Start it with:\n{servers}{nodes}\
             Then see who leads:\n  divvy cluster --config {folder}/{first}/divvy.toml"
        );
    }
    let copies = lines(&|name, host| format!("  {folder}/{name}/* to {host}:/etc/divvy/\n"));
    format!(
        "Wrote a folder for each node. They hold secrets. Copy\n{copies}\
         Then on each host, with divvy and nats-server installed:\n  \
         sudo chown -R divvy: /etc/divvy\n  \
         sudo cp /etc/divvy/divvy-nats.service /etc/systemd/system/\n  \
         sudo systemctl enable --now divvy-nats\n  \
         sudo systemctl restart divvy\n\
         A host where divvy has run alone needs `divvy cluster seed` first, or an empty data folder.\n\
         MQTT clients log in as {FIRST_USER}, with the password in {folder}/{FIRST_USER}.password."
    )
}
