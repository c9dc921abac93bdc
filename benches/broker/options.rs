//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::brokers::Kind;

/// Measures divvy beside the brokers on PATH. $DIVVY, $FLASHMQ and $MOSQUITTO name other builds.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench broker --")]
pub struct Options {
    /// Workloads, or the suites core, shapes, strategies, controls, storage, features, access, commands and cluster [default: all]
    #[arg(value_name = "WORKLOAD or SUITE")]
    pub names: Vec<String>,
    /// Print the names of the workloads and stop
    #[arg(long)]
    pub list: bool,
    /// The brokers to compare [default: all that are found]
    #[arg(long, value_delimiter = ',')]
    pub brokers: Vec<Kind>,
    /// Runs of each workload; a cell is their median
    #[arg(long, default_value = "3")]
    pub runs: NonZero<usize>,
    /// How long steady traffic is measured
    #[arg(long = "seconds", value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    pub duration: Duration,
    /// When one run is given up
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    pub timeout: Duration,
    /// Multiplies the numbers of clients, topics and stored messages, and fixed rates
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
    /// Text to add to divvy's configuration
    #[arg(long, default_value = "", hide_default_value = true)]
    pub toml: String,
    /// Let the broker and the generator use every core, instead of one each
    #[arg(long)]
    pub unpinned: bool,
    /// Where the brokers' temporary folders go. Not /tmp by default, which is often memory
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    pub folder: PathBuf,
    /// Passed by `cargo bench`.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    /// Small counts give a workload its shape, so scaling down stops at them.
    pub fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale) as usize).max(count.min(16))
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!duration.is_zero(), "it must be above zero");
    Ok(duration)
}
