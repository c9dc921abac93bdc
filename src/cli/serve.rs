//! `divvy serve`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::Outcome;
use crate::config::{Config, Overrides};
use crate::net;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file. Without one, divvy listens on port 1883 of this machine only.
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Listen here, in place of the file's listeners. May be repeated.
    #[arg(short, long, value_name = "ADDR")]
    listen: Vec<String>,
    /// Where sessions, queues and retained messages are stored.
    #[arg(short, long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub fn run(Arguments { config, listen, data_dir }: Arguments) -> Outcome {
    let config = Config::load(config.as_deref(), &Overrides { listen, data_dir })?;
    start_logging();
    raise_open_file_limit();
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(serve(config))
}

async fn serve(config: Config) -> Outcome {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), data_dir = ?config.data_dir, "starting");
    let listeners = net::bind(&config)?;
    let server = Server::start(config, listeners)?;
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        cause = server.failure() => return Err(format!("the disk has failed: {cause}").into()),
    }
    tracing::info!("stopping");
    server.stop();
    Ok(())
}

fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter.with_env_var("DIVVY_LOG").from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .init();
}

/// Every client takes a descriptor, and the soft limit is often only 1024.
fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
