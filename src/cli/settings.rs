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
    /// With those of the environment.
    pub fn overrides(&self) -> Result<Overrides, ConfigError> {
        Ok(Overrides {
            set: Assignment::gather(env::vars_os(), &self.set)?,
            ..Overrides::default()
        })
    }
}
