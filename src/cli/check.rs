//! `divvy check`

use std::path::PathBuf;

use super::Outcome;
use crate::config::{Config, Overrides};

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML file to check.
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    Config::load(arguments.config.as_deref(), &Overrides::default())?;
    println!("The configuration is valid.");
    Ok(())
}
