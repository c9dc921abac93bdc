//! `divvy check`

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::Outcome;
use super::settings::Settings;
use crate::auth::Auth;
use crate::bridge::Plan;
use crate::config::Config;
use crate::net::{self, Certificates};
use crate::{admin, nats};

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file to check.
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

/// Takes no port and no lock, since the broker may be running.
pub fn run(arguments: &Arguments) -> Outcome {
    let config = Config::load(arguments.config.as_deref(), &arguments.settings.overrides()?)?;
    Certificates::load(&config.listeners)?;
    Auth::load(&config.auth)?;
    admin::Certificate::load(&config.admin)?;
    Plan::load_all(&config)?;
    config.cluster.as_ref().map(nats::Access::load).transpose()?;
    let link = config.cluster.as_ref().and_then(|cluster| cluster.link.as_ref());
    link.map(|link| net::link::Credentials::load(&link.proof)).transpose()?;
    net::check_addresses(&config)?;
    check_writable(&config.data_dir)
        .map_err(|cause| format!("cannot keep data in {}: {cause}", config.data_dir.display()))?;
    admin::contact::Token::read_if_present(&config.data_dir)?;
    println!("The configuration is valid.");
    Ok(())
}

/// Whether `folder` could be written to, once created.
fn check_writable(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    match folder.ancestors().find(|path| path.exists()) {
        Some(nearest) if nearest.is_dir() => Ok(access(nearest, Access::WRITE_OK)?),
        _ => Err(io::ErrorKind::NotADirectory.into()),
    }
}
