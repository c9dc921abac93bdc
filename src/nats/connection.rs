//! Logging in to the NATS servers.

use std::fs;
use std::path::Path;
use std::time::Duration;

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions};

use crate::config::{Cluster, NatsLogin, read_password};
use crate::net::tls::{Connector, TlsError};

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// How an NKey's seed for a user begins.
const SEED_PREFIX: &str = "SU";

#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    #[error("cluster.tls: {0}")]
    Tls(#[from] TlsError),
    #[error("the login for NATS: {0}")]
    Login(String),
}

/// The `[cluster]` table together with the files that it names. Not `Debug`, as it holds a secret.
#[derive(Clone)]
pub struct Access {
    pub(super) settings: Cluster,
    login: ConnectOptions,
    /// For the monitoring ports, if any of them has TLS.
    pub(super) connector: Option<Connector>,
}

impl Access {
    pub fn load(settings: &Cluster) -> Result<Self, AccessError> {
        // The client reads these files only as it connects, which is too late for a clear error.
        let has_tls = settings.nats.iter().chain(&settings.nats_monitor).any(|url| url.is_tls);
        Ok(Self {
            connector: has_tls.then(|| Connector::load(&settings.tls)).transpose()?,
            login: log_in(&settings.login).map_err(AccessError::Login)?,
            settings: settings.clone(),
        })
    }

    /// Tries each server once. The client that it returns reconnects by itself.
    pub(super) async fn connect(&self) -> Result<Client, String> {
        let Cluster { name, node, nats, tls, election_timeout, .. } = &self.settings;
        let mut options = (self.login.clone())
            .name(format!("divvy {name} {node}"))
            .require_tls(nats.iter().any(|url| url.is_tls))
            // A server that is frozen or cut off is left after three of these.
            .ping_interval(*election_timeout)
            .connection_timeout((*election_timeout * 2).max(Duration::from_secs(1)))
            .reconnect_delay_callback(|attempt| {
                RECONNECT_PAUSE * attempt.saturating_sub(1).min(5) as u32
            });
        // Those that the servers tell of may be on a network that only they can reach.
        if nats.len() > 1 {
            options = options.ignore_discovered_servers();
        }
        if let Some(ca) = &tls.ca {
            options = options.add_root_certificates(ca.clone());
        }
        if let Some((cert, key)) = &tls.identity {
            options = options.add_client_certificate(cert.clone(), key.clone());
        }
        let urls = Vec::from_iter(nats.iter().map(|url| format!("nats://{}", url.authority())));
        options.connect(urls).await.map_err(|error| explain(&error))
    }
}

fn explain(error: &ConnectError) -> String {
    let cure = match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            "check the login in [cluster] against the servers' own, and restart this node"
        }
        ConnectErrorKind::Tls => "check cluster.tls against the servers' `tls`",
        _ => "check that the servers in cluster.nats are running, and cluster.tls if they use TLS",
    };
    format!("cannot connect to NATS ({error}); {cure}")
}

fn log_in(login: &NatsLogin) -> Result<ConnectOptions, String> {
    let secret = |file: &Path| {
        let text = String::from_utf8(read_password(file)?.to_vec());
        text.map_err(|_| format!("{} is not UTF-8", file.display()))
    };
    let options = ConnectOptions::new();
    match login {
        NatsLogin::Anonymous => Ok(options),
        NatsLogin::Password { username, file } => {
            Ok(options.user_and_password(username.clone(), secret(file)?))
        }
        NatsLogin::Token(file) => Ok(options.token(secret(file)?)),
        NatsLogin::Credentials(file) => {
            let name = file.display();
            let text =
                fs::read_to_string(file).map_err(|it| format!("cannot read {name}: {it}"))?;
            let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
            if text.starts_with(SEED_PREFIX) {
                return Ok(options.nkey(text));
            }
            let foreign = |_| format!("{name} is neither a .creds file nor the seed of an NKey");
            options.credentials(&(text + "\n")).map_err(foreign)
        }
    }
}
