//! `--set`, which every command that reads the configuration takes.

use std::env;

use crate::config::{Assignment, ConfigError, Overrides};

#[derive(Clone, clap::Args)]
pub struct Settings {
    /// Set a key, whatever the file says, as a variable such as DIVVY__LOG__LEVEL also does. May be
    /// repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Settings {
    /// The first `--set` of a key other than `data_dir`, which is all that finds a broker.
    pub fn beyond_data_dir(&self) -> Option<&String> {
        self.set.iter().find(|it| it.split('=').next().map(str::trim) != Some("data_dir"))
    }

    /// With those of the environment.
    pub fn overrides(&self) -> Result<Overrides, ConfigError> {
        Ok(Overrides {
            set: Assignment::gather(env::vars_os(), &self.set)?,
            ..Overrides::default()
        })
    }
}
