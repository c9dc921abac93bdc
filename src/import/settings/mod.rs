//! Turns Mosquitto's settings into divvy.toml and the files that it names.

mod bridges;
mod certificates;
mod files;
mod limits;
mod listeners;
mod logins;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use files::Files;

use super::conf::Conf;
use super::database::Session;
use super::{CONFIG_FILE, ImportError, Report, keys};

/// The new settings, and what the stored data needs to know of the old ones.
#[derive(Default)]
pub(super) struct Carried {
    files: Files,
    /// Each bridge's client id inside Mosquitto, with its new name unless it is left off.
    pub bridge_sessions: BTreeMap<String, Option<String>>,
    /// If some listener admitted anonymous clients, the ports of those that did not.
    ports_without_anonymous: Option<BTreeSet<u16>>,
    /// If some listeners checked user names and some did not, the ports of those that did.
    checking_ports: Option<BTreeSet<u16>>,
    /// Listeners whose clients were not under the ACL that is carried over.
    ports_without_acl: BTreeSet<u16>,
    checks_retained: bool,
}

impl Carried {
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter()
    }

    /// Rewrites a message about the copies in `folder` to name what they were copied from.
    pub fn name_sources(&self, message: &str, folder: &Path) -> String {
        self.files.name_sources(message, folder)
    }

    /// Whose a session is to be. Under a name that its client does not log in with, it would be
    /// closed to that client. An anonymous one is anyone's, as every session was.
    pub fn owner<'a>(&self, session: &'a Session) -> Option<&'a str> {
        let holds = |ports: &Option<BTreeSet<u16>>| {
            ports.as_ref().is_none_or(|it| it.contains(&session.port))
        };
        let is_certain = !session.is_user_doubtful || holds(&self.ports_without_anonymous);
        session.user.as_deref().filter(|_| is_certain && holds(&self.checking_ports))
    }

    /// Whether Mosquitto sent this publisher's retained messages only while it might write them.
    pub fn checks_retained(&self, client_id: &str, port: u16) -> bool {
        let is_client = !client_id.is_empty() && !self.bridge_sessions.contains_key(client_id);
        self.checks_retained && is_client && !self.ports_without_acl.contains(&port)
    }
}

/// `session_ids` are those of the stored sessions, among which the bridges' are looked for.
pub(super) fn carry_over(
    conf: &Conf,
    session_ids: &[&str],
    report: &mut Report,
) -> Result<Carried, ImportError> {
    let checks_retained = conf.broker.flag("check_retain_source")? != Some(false);
    let mut carried = Carried { checks_retained, ..Carried::default() };
    let mut text = String::from(
        "# Imported from Mosquitto. docs/configuration.md lists every key.\n\
         # Relative paths start at this file's folder.\n\ndata_dir = \"data\"\n",
    );
    text += &listeners::carry_over(conf, &mut carried, report)?;
    text += &limits::carry_over(conf, report)?;
    text += &bridges::carry_over(conf, session_ids, &mut carried, report)?;
    for setting in conf.unused() {
        let instead = keys::instead(setting.key()).map(|it| format!(": {it}"));
        report.lack_equivalent(format!("{setting}{}", instead.unwrap_or_default()));
    }
    for (heading, lines) in report.sections() {
        text += &format!("\n# {heading}:\n");
        text.extend(lines.iter().map(|it| format!("# - {}\n", it.replace(char::is_control, " "))));
    }
    carried.files.add(CONFIG_FILE, text.into(), None);
    Ok(carried)
}

/// A TOML table as text, which is empty while it has no keys.
struct Table {
    heading: &'static str,
    lines: String,
}

impl Table {
    fn new(heading: &'static str) -> Self {
        Self { heading, lines: String::new() }
    }

    /// For a string, a number, a boolean or a list of those, all of which TOML writes as JSON does.
    fn set(&mut self, key: &str, value: impl Into<serde_json::Value>) {
        self.lines += &format!("{key} = {}\n", value.into());
    }

    fn set_some(&mut self, key: &str, value: Option<impl Into<serde_json::Value>>) {
        value.into_iter().for_each(|value| self.set(key, value));
    }

    fn text(&self) -> String {
        let Self { heading, lines } = self;
        if lines.is_empty() { String::new() } else { format!("\n{heading}\n{lines}") }
    }
}
