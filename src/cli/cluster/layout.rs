//! Where the nodes of a new cluster run, and the text of their files.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use crate::config::{Cluster, NAME_RULE, Url};

const MQTT_PORT: u16 = 1883;
const ADMIN_PORT: u16 = 9883;
const LINK_PORT: u16 = 7883;
const NATS_PORT: u16 = 4222;
const ROUTE_PORT: u16 = 6222;
const MONITOR_PORT: u16 = 8222;

pub struct Node {
    pub name: String,
    pub host: String,
    /// Added to each port, for a host that runs several nodes.
    offset: u16,
}

impl Node {
    fn address(&self, port: u16) -> String {
        let (host, port) = (self.host.clone(), port + self.offset);
        Url { host, port, is_tls: false, websocket_path: None }.authority()
    }

    fn is_loopback(&self) -> bool {
        self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// A host that others reach by a name, or through address translation, listens on all addresses.
    fn bind(&self, port: u16) -> String {
        match (self.is_loopback(), self.host.contains(':')) {
            (true, _) => self.address(port),
            (false, true) => format!("[::]:{}", port + self.offset),
            (false, false) => format!("0.0.0.0:{}", port + self.offset),
        }
    }
}

pub struct Secrets {
    /// For divvy to log in to NATS.
    pub client: String,
    /// For the servers to log in to each other.
    pub route: String,
}

pub struct Layout {
    name: String,
    pub nodes: Vec<Node>,
    /// Where the files are used, for a trial on this machine.
    trial_folder: Option<PathBuf>,
}

impl Layout {
    /// Each of `hosts` is `[NODE=]HOST`. `folder` is absolute.
    pub fn new(name: &str, hosts: &[String], folder: &Path) -> Result<Self, String> {
        if !Cluster::is_name(name) {
            return Err(format!("a cluster's name has {NAME_RULE}"));
        } else if ![3, 5].contains(&hosts.len()) {
            return Err("a cluster needs three hosts, or five".into());
        }
        let mut nodes: Vec<Node> = Vec::new();
        for (text, letter) in hosts.iter().zip(["a", "b", "c", "d", "e"]) {
            let (name, host) = text.split_once('=').unwrap_or((letter, text));
            let host = parse_host(host).ok_or(format!("{host:?} is no host name or address"))?;
            if !Cluster::is_name(name) || nodes.iter().any(|node| node.name == name) {
                return Err(format!("each node needs a name of its own, of {NAME_RULE}"));
            }
            let offset = nodes.iter().filter(|node| node.host == host).count() as u16;
            nodes.push(Node { name: name.into(), host, offset });
        }
        let is_trial = nodes.iter().all(Node::is_loopback);
        if !is_trial && nodes.iter().any(|node| node.is_loopback() || node.offset > 0) {
            return Err("name a different machine for each node, as the others reach it".into());
        }
        Ok(Self { name: name.into(), nodes, trial_folder: is_trial.then(|| folder.into()) })
    }

    /// A trial stays on loopback, so it has neither TLS nor logins for MQTT.
    pub fn is_trial(&self) -> bool {
        self.trial_folder.is_some()
    }

    pub fn divvy_toml(&self, node: &Node) -> String {
        let Self { name, nodes, .. } = self;
        let (replicas, own_name, listener) = (nodes.len(), &node.name, node.bind(MQTT_PORT));
        let urls = |scheme: &str, port: u16| {
            let url = |node: &Node| format!("\"{scheme}://{}\"", node.address(port));
            Vec::from_iter(nodes.iter().map(url)).join(", ")
        };
        let (head, schemes, tls) = if self.is_trial() {
            let admin = node.address(ADMIN_PORT);
            (format!("data_dir = \"data\"\n\n[admin]\nbind = \"{admin}\""), ["nats", "http"], "")
        } else {
            let auth = "[auth]\npassword_file = \"passwd\"".into();
            (auth, ["tls", "https"], "tls = { ca = \"nats-ca.pem\" }\n")
        };
        let (nats, monitors) = (urls(schemes[0], NATS_PORT), urls(schemes[1], MONITOR_PORT));
        let (link, address) = (node.bind(LINK_PORT), node.address(LINK_PORT));
        let advertise =
            if link == address { String::new() } else { format!("advertise = \"{address}\"\n") };
        format!(
            r#"# Node {own_name} of the cluster {name}. Give every node the same groups, limits, logins and bridges.
{head}

[[listener]]
bind = "{listener}"

[cluster]
name = "{name}"
node = "{own_name}"
bind = "{link}"
{advertise}secret_file = "cluster.secret"
nats = [{nats}]
nats_monitor = [{monitors}]
replicas = {replicas}
username = "divvy"
password_file = "nats.secret"
{tls}"#
        )
    }

    pub fn nats_conf(&self, node: &Node, Secrets { client, route }: &Secrets) -> String {
        let (name, own_name) = (&self.name, &node.name);
        let [listen, monitor, routing] =
            [NATS_PORT, MONITOR_PORT, ROUTE_PORT].map(|it| node.bind(it));
        let advertise = node.address(ROUTE_PORT);
        let url =
            |node: &Node| format!("    \"nats://route:{route}@{}\"\n", node.address(ROUTE_PORT));
        let routes =
            String::from_iter(self.nodes.iter().filter(|it| it.name != node.name).map(url));
        let store = match &self.trial_folder {
            Some(folder) => folder.join(own_name).join("nats").display().to_string(),
            None => "/var/lib/divvy-nats".into(),
        };
        let store = store.replace('\\', "\\\\").replace('"', "\\\"");
        let (http, tls) = if self.is_trial() { ("http", "") } else { ("https", NATS_TLS) };
        let route_tls = String::from_iter(tls.lines().map(|line| format!("  {line}\n")));
        format!(
            r#"# The NATS server beside node {own_name} of the divvy cluster {name}.
server_name: "{own_name}"
listen: "{listen}"
# divvy looks here to see that the server syncs. It asks for no login.
{http}: "{monitor}"
# One of divvy's records has up to 1 MiB, and headers.
max_payload: 2MB
authorization {{ user: "divvy", password: "{client}" }}
{tls}
jetstream {{
  store_dir: "{store}"
  # Otherwise NATS answers before a record is on the disk.
  sync_interval: always
}}

cluster {{
  name: "{name}"
  listen: "{routing}"
  advertise: "{advertise}"
  # A server that is frozen or cut off is dropped within seconds, and not minutes.
  ping_interval: "2s"
  authorization {{ user: "route", password: "{route}" }}
  routes: [
{routes}  ]
{route_tls}}}
"#
        )
    }
}

const NATS_TLS: &str = r#"tls {
  cert_file: "/etc/divvy/nats.pem"
  key_file: "/etc/divvy/nats.key"
  ca_file: "/etc/divvy/nats-ca.pem"
}
"#;

fn parse_host(text: &str) -> Option<String> {
    match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => (!address.is_unspecified()).then(|| address.to_string()),
        Err(_) if text == "localhost" => Some("127.0.0.1".into()),
        Err(_) if text.contains(':') => None,
        Err(_) => Url::of_server(text, false, NATS_PORT).ok().map(|url| url.host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Overrides};

    fn layout(hosts: &str) -> Result<Layout, String> {
        let hosts = Vec::from_iter(hosts.split(' ').map(String::from));
        Layout::new("plant", &hosts, Path::new("/trial"))
    }

    #[test]
    fn every_node_gets_a_valid_file_that_agrees_with_the_others() {
        for hosts in ["localhost localhost 127.0.0.1", "x=one.example 2001:db8::2 192.0.2.3 p q"] {
            let layout = layout(hosts).unwrap();
            let configs = Vec::from_iter(layout.nodes.iter().map(|node| {
                let file = Path::new("/etc/divvy/divvy.toml");
                Config::parse(&layout.divvy_toml(node), file, &Overrides::default()).unwrap()
            }));
            assert!(configs.iter().all(|config| config.digests == configs[0].digests));
            let cluster = configs[1].cluster.as_ref().unwrap();
            assert_eq!((&*cluster.node, cluster.replicas), ("b", configs.len()));
            assert_ne!(cluster.nats[0], cluster.nats[1]);
            assert_eq!(cluster.nats[0].is_tls, !layout.is_trial());
            let link = cluster.link.as_ref().unwrap();
            let expected = match layout.is_trial() {
                true => ("127.0.0.1:7884", "127.0.0.1:7884"),
                false => ("[::]:7883", "[2001:db8::2]:7883"),
            };
            assert_eq!((&*link.bind.to_string(), &*link.advertise), expected);
            assert_eq!(configs[0].listeners[0].allow_anonymous, layout.is_trial());
        }
    }

    #[test]
    fn hosts_that_cannot_form_a_cluster_are_refused() {
        for (hosts, cause) in [
            ("p q", "three hosts"),
            ("p q localhost", "a different machine"),
            ("p q p", "a different machine"),
            ("p q r:4222", "no host name"),
            ("p q 0.0.0.0", "no host name"),
            ("p q a=r", "a name of its own"),
            ("p q ../x=r", "a name of its own"),
        ] {
            assert!(layout(hosts).err().unwrap().contains(cause), "{hosts}");
        }
    }
}
