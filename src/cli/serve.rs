//! `divvy serve`

use std::net::TcpListener;
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::log::{self, Logger};
use super::settings::Settings;
use super::{Outcome, systemd};
use crate::config::{Config, ConfigError, Overrides};
use crate::net;
use crate::server::{ReloadOutcome, Server};

const SIGNALS: &str = "SIGHUP reloads the configuration and the files that it names, as `divvy \
                       reload` does. SIGTERM and SIGINT stop the broker. The service reads \
                       /etc/divvy/divvy.toml.";

#[derive(clap::Args)]
#[command(after_long_help = SIGNALS)]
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
    #[command(flatten)]
    settings: Settings,
}

pub fn run(Arguments { config: file, listen, data_dir, settings }: Arguments) -> Outcome {
    let overrides = Overrides { listen, data_dir, ..settings.overrides()? };
    // First, as this changes the environment, which is sound only with no other thread.
    let inherited = systemd::inherited_sockets()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    serve(&runtime, || Config::load(file.as_deref(), &overrides), inherited)
}

/// Starts outside `block_on`: a start that fails drops runtimes, which would panic in there.
fn serve(
    runtime: &Runtime,
    load: impl Fn() -> Result<Config, ConfigError>,
    inherited: Vec<TcpListener>,
) -> Outcome {
    let _inside = runtime.enter();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // Once this is caught, a write past `ulimit -f` is an error to report and not a core dump.
    let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let config = load()?;
    let raised = raise_open_file_limit();
    let logger = Logger::start(config.log)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), data_dir = ?config.data_dir, "starting");
    if let Err(error) = raised {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
    let listeners = net::bind_or_inherit(&config, inherited)?;
    let server = Server::start(config, listeners)?;
    let mut requests = server.reload_requests();
    // Whoever hears that the broker is ready may look in the log for its addresses.
    log::flush();
    systemd::ready("Serving");

    let reload_when_asked = async {
        loop {
            let request = tokio::select! {
                Some(()) = hangup.recv() => None,
                Some(request) = requests.recv() => Some(request),
                else => return,
            };
            let outcome = reload(&server, &logger, &load);
            // Whoever asked may have given up.
            _ = request.map(|request| request.send(outcome));
        }
    };
    runtime.block_on(async {
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            () = reload_when_asked => Ok(()),
            () = systemd::feed_watchdog(|| server.respond()) => Ok(()),
            cause = server.failure() => Err(cause.to_owned()),
        }
    })?;
    systemd::stopping();
    tracing::info!("stopping");
    Ok(server.stop()?)
}

fn reload(
    server: &Server,
    logger: &Logger,
    load: impl Fn() -> Result<Config, ConfigError>,
) -> ReloadOutcome {
    systemd::reloading();
    let outcome = load().map_err(|error| error.to_string()).and_then(|config| {
        let level = config.log.level;
        let postponed = server.reload(config).map_err(|error| error.to_string())?;
        logger.set_level(level);
        Ok(postponed)
    });
    server.record_reload(outcome.is_ok());
    match &outcome {
        Ok(postponed) => {
            postponed.iter().for_each(|key| tracing::warn!(key, "this change needs a restart"));
            tracing::info!("reloaded");
            systemd::ready("Serving");
        }
        Err(cause) => {
            tracing::error!(%cause, "cannot reload; the old settings stay in force");
            systemd::ready("Serving with the old settings: the last reload failed");
        }
    }
    outcome
}

/// Every client takes a descriptor, and the soft limit is often only 1024.
fn raise_open_file_limit() -> rustix::io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    // Once there are other threads, each doubling of the descriptor table blocks `accept` for
    // milliseconds. Using one high number now has the kernel grow the table in one step.
    let highest = maximum.unwrap_or(u64::MAX).min(1 << 17).saturating_sub(1);
    _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), highest as i32);
    Ok(())
}
