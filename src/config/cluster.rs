//! The `[cluster]` table.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::{Spanned, Table, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::error::Mistake;
use super::values::{Count, Size, Timeout};
use super::{TlsOptions, Url};

pub const NAME_RULE: &str = "1 to 64 letters, digits, - or _";

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// That of the stream too.
    pub name: String,
    pub node: String,
    pub nats: Vec<Url>,
    /// Empty if the servers are assumed to sync.
    pub nats_monitor: Vec<Url>,
    pub login: NatsLogin,
    pub tls: TlsOptions,
    pub replicas: usize,
    /// The silence after which the leader is challenged, and the time that it has to answer.
    pub election_timeout: Duration,
    /// For how long a leader that cannot commit keeps its clients.
    pub commit_timeout: Duration,
    /// The stream is not trimmed while it is smaller than this.
    pub trim_size: u64,
    /// Without it, this node takes clients only while it leads, and only its own.
    pub link: Option<Link>,
}

/// How the nodes reach each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub bind: SocketAddr,
    /// `HOST:PORT`.
    pub advertise: String,
    pub proof: Proof,
}

/// What makes the other end of a link a node of this cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Secret(PathBuf),
    Certificate { ca: PathBuf, cert: PathBuf, key: PathBuf },
}

/// How a node logs in to NATS.
#[derive(Clone, Debug, PartialEq)]
pub enum NatsLogin {
    Anonymous,
    Password {
        username: String,
        file: PathBuf,
    },
    Token(PathBuf),
    /// A `.creds` file, or the seed of an NKey.
    Credentials(PathBuf),
}

impl Cluster {
    pub fn is_name(name: &str) -> bool {
        let is_of_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        (1..=64).contains(&name.len()) && name.bytes().all(is_of_name)
    }

    /// A node may have the name of its host, which may have dots.
    pub fn is_node_name(name: &str) -> bool {
        Self::is_name(&name.replace('.', "-"))
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let secret = match &mut self.login {
            NatsLogin::Anonymous => None,
            NatsLogin::Password { file, .. }
            | NatsLogin::Token(file)
            | NatsLogin::Credentials(file) => Some(file),
        };
        let identity = self.tls.identity.iter_mut().flat_map(|(cert, key)| [cert, key]);
        let proof = self.link.iter_mut().flat_map(|link| match &mut link.proof {
            Proof::Secret(file) => vec![file],
            Proof::Certificate { ca, cert, key } => vec![ca, cert, key],
        });
        identity.chain(&mut self.tls.ca).chain(secret).chain(proof)
    }
}

/// A hash of each table that all nodes should agree on, by its name.
pub type Digests = BTreeMap<String, u64>;

/// Hashes what the file says and not the settings, whose defaults depend on the machine.
pub(super) fn digests(mut document: Table) -> Digests {
    document.retain(|key, _| !["data_dir", "admin", "log", "cluster"].contains(&key));
    let listeners = document.get_mut("listener").and_then(Value::as_array_mut);
    for listener in listeners.into_iter().flatten().filter_map(Value::as_table_mut) {
        listener.remove("bind");
        // Each host has a certificate of its own.
        if let Some(tls) = listener.get_mut("tls").and_then(Value::as_table_mut) {
            tls.retain(|key, _| !["cert", "key"].contains(&key));
        }
    }
    let digest = |value: &Value| xxh3_64(&serde_json::to_vec(value).unwrap_or_default());
    document.iter().map(|(key, value)| (key.clone(), digest(value))).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [cluster] table")]
pub(super) struct ClusterTable {
    name: Spanned<String>,
    node: Option<Spanned<String>>,
    nats: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    nats_monitor: Vec<Spanned<String>>,
    assume_synced: Option<Spanned<bool>>,
    username: Option<Spanned<String>>,
    password_file: Option<Spanned<PathBuf>>,
    token_file: Option<Spanned<PathBuf>>,
    credentials_file: Option<Spanned<PathBuf>>,
    tls: Option<Spanned<TlsTable>>,
    replicas: Option<Count<usize, 3, 5>>,
    election_timeout: Option<Spanned<Timeout>>,
    commit_timeout: Option<Spanned<Timeout>>,
    trim_size: Option<Size<u64>>,
    bind: Option<Spanned<String>>,
    advertise: Option<Spanned<String>>,
    secret_file: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `ca`, `cert` or `key`")]
struct TlsTable {
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl ClusterTable {
    pub fn resolve(&self) -> Result<Cluster, Mistake> {
        if !Cluster::is_name(self.name.get_ref()) {
            return Err(Mistake::at(&self.name, format!("expected {NAME_RULE}")));
        }
        let mut nats = urls(self.nats.get_ref(), ["nats", "tls"], 4222)?;
        if nats.is_empty() {
            return Err(Mistake::at(&self.nats, "expected the URL of at least one NATS server"));
        }
        // A server that is named without TLS must not be a way around it.
        let has_tls = self.tls.is_some() || nats.iter().any(|url| url.is_tls);
        nats.iter_mut().for_each(|url| url.is_tls = has_tls);
        let (election_timeout, commit_timeout) = self.timeouts()?;
        Ok(Cluster {
            name: self.name.get_ref().clone(),
            node: self.node()?,
            nats,
            nats_monitor: self.monitors()?,
            login: self.login()?,
            tls: self.tls()?,
            replicas: self.replicas.map_or(3, |count| count.0),
            election_timeout,
            commit_timeout,
            trim_size: self.trim_size.map_or(1 << 30, |size| size.0),
            link: self.link()?,
        })
    }

    fn link(&self) -> Result<Option<Link>, Mistake> {
        let Some(text) = &self.bind else {
            return match (&self.advertise, &self.secret_file) {
                (Some(key), _) => Err(Mistake::at(key, "`advertise` needs `bind`")),
                (_, Some(key)) => Err(Mistake::at(key, "`secret_file` needs `bind`")),
                (None, None) => Ok(None),
            };
        };
        let bind = text.get_ref().parse().ok().filter(|it: &SocketAddr| it.port() != 0);
        let expected = "expected an IP address and a port, such as \"10.0.0.1:7883\"";
        let bind = bind.ok_or_else(|| Mistake::at(text, expected))?;
        let advertise = match &self.advertise {
            Some(key) => Url::of_server(key.get_ref(), false, bind.port())
                .map_err(|cause| Mistake::at(key, cause))?
                .authority(),
            None => bind.to_string(),
        };
        if advertise.parse().is_ok_and(|it: SocketAddr| it.ip().is_unspecified()) {
            let message = "other nodes cannot connect to this; set `advertise` to the address or \
                           name by which they reach this machine";
            return Err(Mistake::at(self.advertise.as_ref().unwrap_or(text), message));
        }
        let proof = match (&self.secret_file, self.tls()?) {
            (Some(file), _) => Proof::Secret(file.get_ref().clone()),
            (None, TlsOptions { ca: Some(ca), identity: Some((cert, key)), .. }) => {
                Proof::Certificate { ca, cert, key }
            }
            (None, _) => {
                let message = "`bind` needs `secret_file`, or `tls` with `ca`, `cert` and `key`";
                return Err(Mistake::at(text, message));
            }
        };
        Ok(Some(Link { bind, advertise, proof }))
    }

    fn node(&self) -> Result<String, Mistake> {
        let host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let name = self.node.as_ref().map_or_else(host, |name| name.get_ref().clone());
        match &self.node {
            _ if Cluster::is_node_name(&name) => Ok(name),
            Some(node) => Err(Mistake::at(node, format!("expected {NAME_RULE}, or dots"))),
            None => Err(Mistake::at(&self.name, "the host's name will not do; set `node`")),
        }
    }

    fn monitors(&self) -> Result<Vec<Url>, Mistake> {
        match (self.assume_synced.as_ref().filter(|it| *it.get_ref()), &self.nats_monitor[..]) {
            (Some(assumption), [_, ..]) => {
                Err(Mistake::at(assumption, "set either `assume_synced` or `nats_monitor`"))
            }
            (None, []) => Err(Mistake::at(
                &self.nats,
                "only its monitoring port shows that a NATS server syncs before it answers; list \
                 those in `nats_monitor`, or for a hosted service set `assume_synced = true`",
            )),
            (_, monitors) => urls(monitors, ["http", "https"], 8222),
        }
    }

    fn login(&self) -> Result<NatsLogin, Mistake> {
        let files = [&self.password_file, &self.token_file, &self.credentials_file];
        if let Some(second) = files.into_iter().flatten().nth(1) {
            let message = "set only one of `password_file`, `token_file` and `credentials_file`";
            return Err(Mistake::at(second, message));
        }
        const PAIR: &str = "`username` and `password_file` go together";
        let path = |file: &Spanned<PathBuf>| file.get_ref().clone();
        Ok(match (&self.username, files) {
            (Some(name), [Some(file), ..]) => {
                NatsLogin::Password { username: name.get_ref().clone(), file: path(file) }
            }
            (Some(name), _) => return Err(Mistake::at(name, PAIR)),
            (None, [Some(file), ..]) => return Err(Mistake::at(file, PAIR)),
            (None, [_, Some(file), _]) => NatsLogin::Token(path(file)),
            (None, [.., Some(file)]) => NatsLogin::Credentials(path(file)),
            (None, _) => NatsLogin::Anonymous,
        })
    }

    fn tls(&self) -> Result<TlsOptions, Mistake> {
        let Some(table) = &self.tls else { return Ok(TlsOptions::default()) };
        let TlsTable { ca, cert, key } = table.get_ref();
        if cert.is_some() != key.is_some() {
            return Err(Mistake::at(table, "`cert` and `key` go together"));
        }
        Ok(TlsOptions { ca: ca.clone(), identity: cert.clone().zip(key.clone()), alpn: Vec::new() })
    }

    fn timeouts(&self) -> Result<(Duration, Duration), Mistake> {
        let (election, commit) = (self.election_timeout.as_ref(), self.commit_timeout.as_ref());
        let election_timeout = election.map_or(Duration::from_secs(1), |it| it.get_ref().0);
        let commit_timeout = commit.map_or(Duration::from_secs(15), |it| it.get_ref().0);
        match (election, commit.or(election)) {
            (Some(key), _) if election_timeout < Duration::from_millis(100) => {
                Err(Mistake::at(key, "must be at least 100 ms"))
            }
            (_, Some(key)) if commit_timeout < election_timeout * 2 => {
                Err(Mistake::at(key, "`commit_timeout` must be at least twice `election_timeout`"))
            }
            _ => Ok((election_timeout, commit_timeout)),
        }
    }
}

/// `schemes` are the plain one, then the one with TLS.
fn urls(texts: &[Spanned<String>], schemes: [&str; 2], port: u16) -> Result<Vec<Url>, Mistake> {
    let parse = |text: &Spanned<String>| {
        let [plain, secure] = schemes;
        let (scheme, rest) = text.get_ref().split_once("://").unwrap_or((plain, text.get_ref()));
        if !schemes.contains(&&*scheme.to_ascii_lowercase()) {
            let message = format!("expected a URL that starts with {plain}:// or {secure}://");
            return Err(Mistake::at(text, message));
        }
        Url::of_server(rest.trim_end_matches('/'), scheme.eq_ignore_ascii_case(secure), port)
            .map_err(|cause| Mistake::at(text, cause))
    };
    texts.iter().map(parse).collect()
}
