//! What `spout`, `drain` and `work` share: how they reach a broker, and how they read an address.

use std::error::Error;
use std::path::PathBuf;

use super::Outcome;
use super::locate::Target;
use super::settings::Settings;
use super::text::printable;
use crate::address::Address;
use crate::client::{Connection, Dialer, TlsOptions, Url};
use crate::protocol::request::ConnectOptions;
use crate::protocol::{QoS, RetainHandling, SubscriptionOptions, Version};

/// The strings of MQTT end at 64 KiB. This leaves room for any prefix.
pub const MAX_PATTERN_BYTES: usize = 65_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Endpoint {
    /// HOST[:PORT], or a URL that starts with mqtt://, mqtts://, ws:// or wss://.
    #[arg(short, long, value_name = "HOST:PORT", default_value = "127.0.0.1:1883")]
    broker: Url,
    /// Log in as this user.
    #[arg(short, long, value_name = "NAME")]
    user: Option<String>,
    /// The password or token. In the environment, other users cannot see it.
    #[arg(long, env = "DIVVY_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// The MQTT client id [default: made from the link's name, else at random].
    #[arg(short = 'i', long, value_name = "ID")]
    pub client_id: Option<String>,
    /// For TLS: trust the certificates in this PEM file, and not the system's.
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// For TLS: present the certificate in this PEM file.
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The private key of --cert.
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The broker's TOML file. Only create, delete and browse need it, for the admin token.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The broker's data folder, in place of --config.
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Endpoint {
    /// The CONNECT of a clean session, with the login.
    pub fn connect_options<'a>(&'a self, client_id: &'a str) -> ConnectOptions<'a> {
        let (user_name, password) = (self.user.as_deref(), self.password.as_deref());
        let password = password.map(str::as_bytes);
        ConnectOptions { user_name, password, ..ConnectOptions::new(Version::V5, client_id) }
    }

    pub async fn connect(
        &self,
        connect_options: &ConnectOptions<'_>,
    ) -> Result<Connection, Box<dyn Error>> {
        if !self.broker.is_tls && (self.ca.is_some() || self.cert.is_some()) {
            return Err("--ca and --cert need a broker that starts with mqtts:// or wss://".into());
        }
        let identity = self.cert.clone().zip(self.key.clone());
        let tls = TlsOptions { ca: self.ca.clone(), identity, ..TlsOptions::default() };
        let connected = Dialer::new(self.broker.clone(), &tls)?.connect(connect_options).await;
        Ok(connected.map_err(|error| format!("cannot connect to {}: {error}", self.broker))?)
    }

    pub fn target(&self) -> Target {
        Target {
            config: self.config.clone(),
            data_dir: self.data_dir.clone(),
            settings: self.settings.clone(),
        }
    }
}

pub fn random_client_id() -> String {
    format!("divvy-{:016x}", fastrand::u64(..))
}

pub fn subscription_options(qos: QoS) -> SubscriptionOptions {
    let retain_handling = RetainHandling::Always;
    SubscriptionOptions {
        qos,
        no_local: false,
        retain_as_published: false,
        retain_handling,
        explicit_answers: false,
    }
}

/// A mistake is shown with a mark under it.
pub fn parse_address(text: &str) -> Result<Address, String> {
    let address = text.parse::<Address>().map_err(|error| {
        let before: String = text.chars().take(error.column - 1).collect();
        let indent = " ".repeat(unicode_width::UnicodeWidthStr::width(&*printable(&before)));
        format!("invalid address: {error}\n  {}\n  {indent}^", printable(text))
    })?;
    match address.topic().len().max(address.pattern().len()) {
        ..=MAX_PATTERN_BYTES => Ok(address),
        _ => Err("the address is too long for an MQTT topic".into()),
    }
}

pub fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A write to a pipe that no one reads would never end.
    runtime.shutdown_background();
    outcome
}
