//! Who may use a listener, and whether divvy's one password file and one ACL can keep to that.

use std::path::PathBuf;

use crate::import::ImportError;
use crate::import::conf::{self, Conf, Section, Setting};

pub(super) struct Logins {
    pub passwords: Option<Source>,
    pub acl: Option<Source>,
    pub allows_anonymous: bool,
    pub certificate: Certificate,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certificate {
    Unasked,
    /// The client has to log in as well.
    Required,
    NamesUser,
}

/// Two files with the same content are the same.
pub(super) struct Source {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// To divvy a tab parts two words, so it would grant what Mosquitto reads as some other topic.
fn refuse_tabs(acl: &Source) -> Result<(), ImportError> {
    let mut lines = acl.bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    match lines.position(|line| !line.starts_with(b"#") && line.contains(&b'\t')) {
        None => Ok(()),
        Some(index) => Err(ImportError::Refused(format!(
            "{}:{}: Mosquitto does not take a tab for a space. Put a space there, or delete the line",
            acl.path.display(),
            index + 1
        ))),
    }
}

/// The section that has a listener's security settings.
fn security<'a>(conf: &'a Conf, listener: &'a Section) -> Result<&'a Section, ImportError> {
    Ok(if conf.is_per_listener()? { listener } else { &conf.broker })
}

/// A setting that keeps clients out or holds them in, and that divvy lacks.
pub(super) fn unmatched_restriction<'a>(
    conf: &'a Conf,
    listener: &'a Section,
) -> Result<Option<&'a Setting>, ImportError> {
    let names_by_subject = !listener.is_on("use_identity_as_username")?;
    let restrictions = [
        conf.broker.get("global_plugin"),
        security(conf, listener)?.get("plugin"),
        listener.get("plugin_use"),
        conf.broker.get("clientid_prefixes"),
        listener.get("mount_point"),
        listener.get("bind_interface"),
        listener.get("psk_hint"),
        listener.if_on("use_subject_as_username")?.filter(|_| names_by_subject),
        listener.if_on("use_username_as_clientid")?,
        listener.if_on("proxy_protocol_v2_require_tls")?,
    ];
    Ok(restrictions.into_iter().flatten().next())
}

impl Logins {
    /// Where `allow_anonymous` is not set, 1.6 admits anonymous clients unless there are passwords,
    /// and 2.0 only if no listener is named. They are admitted here if both would.
    pub fn read(conf: &Conf, listener: &Section, is_unnamed: bool) -> Result<Self, ImportError> {
        let security = security(conf, listener)?;
        let source = |key| {
            let path = security.get(key).map(|setting| conf.path(setting)).transpose()?;
            path.map(|path| conf::read(&path).map(|bytes| Source { path, bytes })).transpose()
        };
        let (passwords, acl) = (source("password_file")?, source("acl_file")?);
        acl.iter().try_for_each(refuse_tabs)?;
        let shared = security.flag("allow_anonymous")?;
        let stated = match listener.flag("listener_allow_anonymous")? {
            // There the two are one setting.
            Some(true) if conf.is_per_listener()? => shared.or(Some(true)),
            own => own.or(shared),
        };
        let certificate = match listener.is_on("use_identity_as_username")? {
            true => Certificate::NamesUser,
            false if listener.is_on("require_certificate")? => Certificate::Required,
            false => Certificate::Unasked,
        };
        let allows_anonymous = certificate != Certificate::NamesUser
            && stated.unwrap_or(is_unnamed && passwords.is_none());
        let passwords = passwords.filter(|_| certificate != Certificate::NamesUser);
        Ok(Self { passwords, acl, allows_anonymous, certificate })
    }

    pub fn admits_no_one(&self) -> bool {
        !self.allows_anonymous && !self.checks_names()
    }

    pub fn checks_names(&self) -> bool {
        self.passwords.is_some() || self.certificate == Certificate::NamesUser
    }

    /// Which of its files differs from the one that is to hold for all listeners.
    pub fn conflict(
        &self,
        passwords: Option<&Source>,
        acl: Option<&Source>,
    ) -> Option<&'static str> {
        let differs = |own: &Option<Source>, shared| own.is_some() && own.as_ref() != shared;
        match (differs(&self.passwords, passwords), differs(&self.acl, acl)) {
            (true, _) => Some("password_file"),
            (_, true) => Some("acl_file"),
            _ => None,
        }
    }
}
