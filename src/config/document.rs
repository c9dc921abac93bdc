//! The file as a whole, and what the command line and the environment add to it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use toml::Spanned;

use super::bridges::{self, BridgeTable};
use super::error::{Mistake, is_mosquitto_conf};
use super::groups::{self, GroupTable};
use super::limits::{LimitsTable, SessionsTable, StorageTable};
use super::listeners::{self, AdminTable, ListenerTable};
use super::values::Tables;
use super::{Auth, Bridge, Config, ConfigError, Limits, Log, memory};

/// Settings from the command line, which win over the file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Unless empty, these addresses replace the file's listeners.
    pub listen: Vec<String>,
    pub data_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    data_dir: Option<PathBuf>,
    listener: Tables<ListenerTable>,
    auth: Auth,
    admin: AdminTable,
    log: Log,
    limits: LimitsTable,
    storage: StorageTable,
    sessions: SessionsTable,
    group_defaults: GroupTable,
    group: Tables<Spanned<GroupTable>>,
    bridge: Tables<BridgeTable>,
}

impl Config {
    /// Reads and checks `file`. Without one, every setting has its default. The default limits
    /// suit the memory that this process may use.
    pub fn load(file: Option<&Path>, overrides: &Overrides) -> Result<Config, ConfigError> {
        let read = |file: &Path| {
            fs::read_to_string(file)
                .map_err(|cause| ConfigError::Unreadable { file: file.to_owned(), cause })
        };
        let text = file.map(read).transpose()?.unwrap_or_default();
        if let Some(file) = file.filter(|_| is_mosquitto_conf(&text)) {
            return Err(ConfigError::Mosquitto(file.display().to_string()));
        }
        Self::parse_for_memory(&text, file.unwrap_or(Path::new("")), overrides, memory::available())
    }

    /// Checks `text` as the content of `file`, whose folder is where relative paths start.
    /// The default limits are those for ample memory, on any machine.
    pub fn parse(text: &str, file: &Path, overrides: &Overrides) -> Result<Config, ConfigError> {
        Self::parse_for_memory(text, file, overrides, usize::MAX)
    }

    pub(super) fn parse_for_memory(
        text: &str,
        file: &Path,
        overrides: &Overrides,
        memory: usize,
    ) -> Result<Config, ConfigError> {
        let locate = |mistake: Mistake| mistake.locate(text, file);
        let document: Document = toml::from_str(text).map_err(|error| locate(error.into()))?;

        let folder = file.parent().unwrap_or(Path::new(""));
        let data_dir = (overrides.data_dir.clone())
            .or_else(|| document.data_dir.map(|path| folder.join(path)))
            .or_else(|| default_data_dir(folder, |name| env::var_os(name), env::home_dir()))
            .ok_or(ConfigError::NoDataDir)?;

        let mut config = Config::new(data_dir);
        config.auth = document.auth;
        let has_logins = config.auth.password_file.is_some() || config.auth.jwt.is_some();
        if !overrides.listen.is_empty() {
            config.listeners = listeners::from_command_line(&overrides.listen, has_logins)?;
        } else if !document.listener.0.is_empty() {
            config.listeners =
                listeners::resolve(&document.listener.0, has_logins).map_err(locate)?;
        } else {
            config.listeners.iter_mut().for_each(|listener| listener.allow_anonymous = !has_logins);
        }
        config.admin = document.admin.resolve(&config.listeners).map_err(locate)?;
        config.bridges = bridges::resolve(&document.bridge.0).map_err(locate)?;
        config.files_mut().for_each(|path| *path = folder.join(&path));
        config.log = document.log;
        config.limits = document.limits.resolve(Limits::for_memory(memory)).map_err(locate)?;
        config.storage = document.storage.resolve();
        config.sessions = document.sessions.resolve();
        config.group_defaults = document.group_defaults.resolve_as_defaults().map_err(locate)?;
        config.groups =
            groups::resolve(&document.group.0, &config.group_defaults).map_err(locate)?;
        config.keep_groups_of_bridges();
        Ok(config)
    }

    /// The other files that the configuration names.
    fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Auth { password_file, acl_file, jwt } = &mut self.auth;
        (self.listeners.iter_mut().filter_map(|listener| listener.tls.as_mut()))
            .chain(&mut self.admin.tls)
            .flat_map(|tls| [&mut tls.cert, &mut tls.key].into_iter().chain(&mut tls.client_ca))
            .chain(password_file)
            .chain(acl_file)
            .chain(self.bridges.iter_mut().flat_map(Bridge::files_mut))
            .chain(jwt.as_mut().map(|jwt| &mut jwt.key_file))
    }
}

pub(super) fn default_data_dir(
    config_folder: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
    home: Option<PathBuf>,
) -> Option<PathBuf> {
    // systemd joins several state folders with colons. XDG says to ignore a relative path.
    let from_systemd = variable("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
    let state_home = variable("XDG_STATE_HOME").map(PathBuf::from);
    from_systemd
        .filter(|path| path.is_absolute())
        // So that a command run by hand with the service's file finds the service's data.
        .or((config_folder == Path::new("/etc/divvy")).then(|| "/var/lib/divvy".into()))
        .or(state_home.filter(|path| path.is_absolute()).map(|path| path.join("divvy")))
        .or(home.map(|path| path.join(".local/state/divvy")))
}
