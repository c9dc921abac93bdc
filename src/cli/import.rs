//! `divvy import`

use std::path::PathBuf;

use super::progress::Progress;
use super::text::{counted, printable};
use super::{Outcome, console};
use crate::import::{self, CONFIG_FILE, Report, Request};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Import the settings, logins, retained messages and sessions of a stopped Mosquitto.
    ///
    /// It only reads Mosquitto's files. It lists what it cannot carry over, and leaves off a
    /// listener that would admit more than it did.
    Mosquitto {
        /// Mosquitto's configuration file, such as /etc/mosquitto/mosquitto.conf.
        conf: PathBuf,
        /// A new or empty folder for divvy.toml, the files that it names, and the data.
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
        /// Look for the configuration's absolute paths under this folder, as for a container's.
        #[arg(long, value_name = "DIR")]
        root: Option<PathBuf>,
        /// Import a mosquitto.db from which whole records seem to be missing.
        #[arg(long)]
        accept_gaps: bool,
    },
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Source::Mosquitto { conf, to, root, accept_gaps } = &arguments.source;
    let request = Request { conf, to, root: root.as_deref(), accepts_gaps: *accept_gaps };
    let mut progress = Progress::of("messages and sessions");
    let report =
        import::from_mosquitto(&request, &mut |step, done, all| progress.show(step, done, all));
    drop(progress);
    let mut text = describe(&report?);
    text += &format!("\nStart it with: divvy --config {}\n", to.join(CONFIG_FILE).display());
    console::write(text.as_bytes())
}

fn describe(report: &Report) -> String {
    let counts = [
        counted(report.listeners, "listener"),
        counted(report.bridges, "bridge"),
        counted(report.retained, "retained message"),
        counted(report.sessions, "session"),
        counted(report.subscriptions, "subscription"),
        counted(report.queued, "queued message"),
        counted(report.bridged, "message") + " for bridges",
    ];
    let mut text = String::new();
    for (heading, lines) in [("Imported", counts.into())].into_iter().chain(report.sections()) {
        text += &format!("{}{heading}:\n", if text.is_empty() { "" } else { "\n" });
        text.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
    }
    text
}
