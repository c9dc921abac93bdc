//! Finding the running broker that a command is meant for.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::admin::contact::{Contact, Token};
use crate::config::{Config, ConfigError, Overrides};

const PACKAGED_CONFIG: &str = "/etc/divvy/divvy.toml";
const USE_SUDO: &str = "run this with sudo, or as the user that divvy runs as";

#[derive(clap::Args)]
#[command(mut_arg("set", |set| set.global(true)))]
pub struct Target {
    /// The broker's TOML file [default: your own running broker, else /etc/divvy/divvy.toml].
    #[arg(short, long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// The broker's data folder, if it was started with --data-dir.
    #[arg(short, long, value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub settings: Settings,
}

pub struct Located {
    pub url: String,
    pub local_url: String,
    pub token: Token,
}

impl Target {
    pub fn locate(&self) -> Result<Located, Box<dyn Error>> {
        let data_dir = self.data_dir()?;
        match Contact::read(&data_dir).map_err(advise)? {
            Some(Contact::Listening { url, local_url }) => {
                Ok(Located { url, local_url, token: Token::read(&data_dir).map_err(advise)? })
            }
            Some(Contact::Off { cause }) => Err(format!(
                "the broker is running without its API ({cause}); set admin.bind to a free port \
                 and restart it"
            )
            .into()),
            None => Err(format!(
                "the broker is not running in {}; start it, or name another with --config or \
                 --data-dir",
                data_dir.display()
            )
            .into()),
        }
    }

    /// For a command that works on a broker which is not running.
    pub fn load_config(&self) -> Result<Config, Box<dyn Error>> {
        let packaged = Some(Path::new(PACKAGED_CONFIG)).filter(|file| file.exists());
        let overrides = Overrides { data_dir: self.data_dir.clone(), ..self.settings.overrides()? };
        Ok(Config::load(self.config.as_deref().or(packaged), &overrides)?)
    }

    pub fn data_dir(&self) -> Result<PathBuf, Box<dyn Error>> {
        if let Some(data_dir) = &self.data_dir {
            return Ok(data_dir.clone());
        }
        let (packaged, overrides) = (Path::new(PACKAGED_CONFIG), self.settings.overrides()?);
        let is_own_running = || data_dir_of(None, &overrides).is_ok_and(|it| is_running(&it));
        // If the check fails, the file is read anyway, which gives the better error.
        let is_installed = || packaged.try_exists().unwrap_or(true);
        match self.config.as_deref() {
            None if !is_own_running() && is_installed() => data_dir_of(Some(packaged), &overrides),
            file => data_dir_of(file, &overrides),
        }
    }
}

fn is_running(data_dir: &Path) -> bool {
    matches!(Contact::read(data_dir), Ok(Some(_)))
}

/// A mistake in the file matters only if no broker is found, since it may be why.
fn data_dir_of(file: Option<&Path>, overrides: &Overrides) -> Result<PathBuf, Box<dyn Error>> {
    if let Some(found) = Config::find_data_dir(file, overrides).ok().filter(|it| is_running(it)) {
        return Ok(found);
    }
    let config = Config::load(file, overrides).map_err(|error| match &error {
        ConfigError::Unreadable { cause, .. } if cause.kind() == ErrorKind::PermissionDenied => {
            format!("{error}; {USE_SUDO}")
        }
        _ => error.to_string(),
    })?;
    Ok(config.data_dir)
}

fn advise(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::PermissionDenied => format!("{error}; {USE_SUDO}"),
        ErrorKind::NotFound => format!("{error}; restart the broker, which makes a new one"),
        _ => error.to_string(),
    }
}
