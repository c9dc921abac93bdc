//! The file as a whole, and what the command line and the environment add to it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::bridges::{self, BridgeTable};
use super::cluster::{self, ClusterTable};
use super::error::{Mistake, is_mosquitto_conf};
use super::groups::{self, GroupTable};
use super::limits::{LimitsTable, SessionsTable, StorageTable};
use super::listeners::{self, AdminTable, ListenerTable};
use super::quotas::{self, QuotaTable};
use super::values::Tables;
use super::{Assignment, Auth, Bridge, Cluster, Config, ConfigError, Limits, Log, memory};

/// Settings from the command line and the environment, which win over the file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Unless empty, these addresses replace the file's listeners.
    pub listen: Vec<String>,
    pub data_dir: Option<PathBuf>,
    /// Later ones win, and the two fields above win over all.
    pub set: Vec<Assignment>,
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
    quota_defaults: QuotaTable,
    quota: Tables<Spanned<QuotaTable>>,
    storage: StorageTable,
    sessions: SessionsTable,
    group_defaults: GroupTable,
    group: Tables<Spanned<GroupTable>>,
    bridge: Tables<BridgeTable>,
    cluster: Option<ClusterTable>,
}

impl Config {
    /// Reads and checks `file`. Without one, every setting has its default. The default limits
    /// suit the memory that this process may use.
    pub fn load(file: Option<&Path>, overrides: &Overrides) -> Result<Config, ConfigError> {
        let text = read(file)?;
        if let Some(file) = file.filter(|_| is_mosquitto_conf(&text)) {
            return Err(ConfigError::Mosquitto(file.display().to_string()));
        }
        Self::parse_for_memory(&text, file.unwrap_or(Path::new("")), overrides, memory::available())
    }

    /// The `data_dir` that [`Config::load`] would give, whatever is wrong with the other keys. A
    /// running broker has to be found while its file is being edited, too.
    pub fn find_data_dir(
        file: Option<&Path>,
        overrides: &Overrides,
    ) -> Result<PathBuf, ConfigError> {
        let text = read(file)?;
        let document = assign(DeTable::parse_recoverable(&text).0, &text, overrides)?;
        let stated = document.get_ref().get("data_dir").and_then(|it| it.get_ref().as_str());
        let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
        choose_data_dir(stated.map(Into::into), folder, overrides)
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
        let locate = |mistake: Mistake| mistake.locate(text, file, &overrides.set);
        let table = DeTable::parse(text).map_err(|error| locate(error.into()))?;
        let table = assign(table, text, overrides)?;
        let document = Document::deserialize(ValueDeserializer::from(table.clone()));
        let document = document.map_err(|error| locate(error.into()))?;

        let folder = file.parent().unwrap_or(Path::new(""));
        let mut config = Config::new(choose_data_dir(document.data_dir, folder, overrides)?);
        config.auth = document.auth;
        let has_logins = config.auth.has_logins();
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
        if let Some(cluster) = document.cluster {
            config.cluster = Some(cluster.resolve().map_err(locate)?);
            let table = toml::Table::deserialize(ValueDeserializer::from(table));
            config.digests = cluster::digests(table.map_err(|error| locate(error.into()))?);
        }
        config.files_mut().for_each(|path| *path = folder.join(&path));
        config.log = document.log;
        let publish_rate = document.limits.publish_rate();
        config.limits = document.limits.resolve(Limits::for_memory(memory)).map_err(locate)?;
        config.limits.quotas =
            quotas::resolve(&document.quota_defaults, &document.quota.0, publish_rate)
                .map_err(locate)?;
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
        (self.listeners.iter_mut().filter_map(|listener| listener.tls.as_mut()))
            .chain(&mut self.admin.tls)
            .flat_map(|tls| {
                [&mut tls.cert, &mut tls.key]
                    .into_iter()
                    .chain(&mut tls.client_ca)
                    .chain(&mut tls.crl)
            })
            .chain(self.auth.files_mut())
            .chain(self.bridges.iter_mut().flat_map(Bridge::files_mut))
            .chain(self.cluster.iter_mut().flat_map(Cluster::files_mut))
    }
}

fn read(file: Option<&Path>) -> Result<String, ConfigError> {
    let Some(file) = file else { return Ok(String::new()) };
    fs::read_to_string(file).map_err(|cause| ConfigError::Unreadable { file: file.into(), cause })
}

/// Makes the assignments in `table`, which was parsed from `text`.
fn assign<'a>(
    table: Spanned<DeTable<'a>>,
    text: &str,
    overrides: &'a Overrides,
) -> Result<Spanned<DeValue<'a>>, ConfigError> {
    let mut document = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    for (index, assignment) in overrides.set.iter().enumerate() {
        assignment.apply(document.get_mut(), text.len() + 1 + index)?;
    }
    Ok(document)
}

fn choose_data_dir(
    stated: Option<PathBuf>,
    folder: &Path,
    overrides: &Overrides,
) -> Result<PathBuf, ConfigError> {
    (overrides.data_dir.clone())
        .or_else(|| stated.map(|path| folder.join(path)))
        .or_else(|| default_data_dir(folder, |name| env::var_os(name), env::home_dir()))
        .ok_or(ConfigError::NoDataDir)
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
