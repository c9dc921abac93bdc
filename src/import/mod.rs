//! Makes a configuration and a data folder from Mosquitto's, which it only reads.
//!
//! | Part | Its job |
//! |---|---|
//! | `conf` | Reads mosquitto.conf, and gives each line to its listener or bridge. |
//! | `settings` | Turns that into divvy.toml and the files that it names. |
//! | `database` | Checks and indexes mosquitto.db. |
//! | `data` | Writes what that holds to a store. |

mod conf;
mod data;
pub mod database;
mod keys;
mod report;
mod settings;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use conf::Conf;
use database::{Contents, DatabaseError, Messages};
pub use report::Report;

use crate::auth::{Auth, AuthError};
use crate::bridge::Plan;
use crate::config::{Config, Overrides};
use crate::draft::Draft;
use crate::net::Certificates;
use crate::store::OpenError;

pub const CONFIG_FILE: &str = "divvy.toml";

/// Is told what is being done, how much of it is done, and how much there is.
pub type Progress<'a> = &'a mut dyn FnMut(&'static str, u64, u64);

pub struct Request<'a> {
    pub conf: &'a Path,
    pub to: &'a Path,
    /// Where the absolute paths of `conf` start, if not at `/`.
    pub root: Option<&'a Path>,
    /// Takes a database from which something seems to be missing.
    pub accepts_gaps: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}")]
    Refused(String),
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("cannot read Mosquitto's database again: {0}")]
    Database(#[from] DatabaseError),
    #[error(transparent)]
    Auth(#[from] AuthError),
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error("cannot write the new folder: {0}")]
    Io(#[from] io::Error),
}

/// On an error nothing is left behind.
pub fn from_mosquitto(
    request: &Request<'_>,
    progress: Progress<'_>,
) -> Result<Report, ImportError> {
    let conf = Conf::read(request.conf, request.root)?;
    let draft = Draft::begin(request.to).map_err(|cause| {
        ImportError::Refused(format!("cannot import to {}: {cause}", request.to.display()))
    })?;
    let mut report = Report::default();
    let database = read_database(&conf, request.accepts_gaps, &mut report, progress)?;
    let ids = database.iter().flat_map(|(contents, _)| contents.sessions.keys()).map(|id| &**id);
    let carried = settings::carry_over(&conf, &Vec::from_iter(ids), &mut report)?;
    for (name, bytes) in carried.files() {
        draft.write(name, bytes)?;
    }
    let config = check(&draft.path().join(CONFIG_FILE)).map_err(|cause| {
        let cause = carried.name_sources(&cause.to_string(), draft.path());
        ImportError::Refused(format!("divvy cannot run with these settings: {cause}"))
    })?;
    match database {
        Some((contents, messages)) => {
            data::Writer::new(messages, (&config, &carried), &mut report, progress)
                .write(contents)?
        }
        None => drop(crate::store::Folder::open(&config.data_dir)?),
    }
    // Nothing starts from the folder before its configuration is there.
    draft.finish(Some(CONFIG_FILE))?;
    Ok(report)
}

/// Loads all that a start would.
fn check(file: &Path) -> Result<Config, Box<dyn std::error::Error>> {
    let config = Config::load(Some(file), &Overrides::default())?;
    Certificates::load(&config.listeners)?;
    Auth::load(&config.auth)?;
    Plan::load_all(&config)?;
    Ok(config)
}

fn read_database(
    conf: &Conf,
    accepts_gaps: bool,
    report: &mut Report,
    progress: Progress<'_>,
) -> Result<Option<(Contents, Messages<File>)>, ImportError> {
    let Some(path) = conf.database()? else {
        report.note("`persistence` is off, so there are no messages or sessions to import.".into());
        return Ok(None);
    };
    let name = path.display();
    let file = match File::open(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            report.note(format!("There is no {name}, so no messages or sessions are imported."));
            return Ok(None);
        }
        file => file.map_err(|cause| ImportError::Unreadable { file: path.clone(), cause })?,
    };
    let refuse = |cause: String| ImportError::Refused(format!("cannot import {name}: {cause}"));
    let (contents, messages) = database::read(file, |done, size| progress("Reading", done, size))
        .map_err(|cause| refuse(cause.to_string()))?;
    match contents.gap {
        Some(sign) if accepts_gaps => report.note(format!("{name} may not be whole: {sign}.")),
        Some(sign) => {
            return Err(refuse(format!(
                "it seems to be cut short or damaged, as {sign}; if there is no better copy, \
                 --accept-gaps imports what is there"
            )));
        }
        None => {}
    }
    if !contents.is_final || conf.has_pid_file() {
        report.note(format!(
            "Mosquitto is running or did not stop cleanly, and {name} lacks what came after its \
             last save. If it is running, stop it and import again."
        ));
    }
    if !contents.has_users && !contents.sessions.is_empty() {
        report.note(format!(
            "{name} does not say whose each session is. Until its client is back, the ACL takes a \
             session for an anonymous client's."
        ));
    }
    Ok(Some((contents, messages)))
}
