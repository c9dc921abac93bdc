//! Reads mosquitto.conf and its `include_dir` as Mosquitto does.

use std::cell::Cell;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::ImportError;
use super::keys::{self, Scope};

/// For mosquitto.conf and each file that it names.
const MAX_FILE_SIZE: u64 = 256 << 20;
const MAX_SETTINGS: usize = 100_000;

pub(super) struct Conf {
    pub broker: Section,
    /// What each file says of a listener before its first `listener` line.
    pub default_listener: Section,
    pub listeners: Vec<Section>,
    pub bridges: Vec<Section>,
    folder: PathBuf,
    root: Option<PathBuf>,
    count: usize,
}

/// The settings of the broker, a listener or a bridge, in their order.
#[derive(Default)]
pub(super) struct Section(Vec<Setting>);

/// It displays as its place and key. The value may be a secret.
pub(super) struct Setting {
    key: String,
    value: String,
    place: (Rc<Path>, usize),
    is_used: Cell<bool>,
}

/// Where a file's next lines belong. Each file starts afresh.
#[derive(Default)]
struct Cursor {
    listener: Option<usize>,
    bridge: Option<usize>,
    /// `port` has followed a `listener`. Only 2.1 takes that to end the listener.
    is_ambiguous: bool,
}

impl Conf {
    pub fn read(file: &Path, root: Option<&Path>) -> Result<Self, ImportError> {
        let (broker, default_listener, listeners, bridges) = Default::default();
        let (folder, root) = (file.with_file_name(""), root.map(Path::to_owned));
        let mut conf =
            Self { broker, default_listener, listeners, bridges, folder, root, count: 0 };
        conf.read_file(file, true)?;
        Ok(conf)
    }

    fn read_file(&mut self, file: &Path, is_main: bool) -> Result<(), ImportError> {
        let (bytes, name, mut cursor) = (read(file)?, Rc::<Path>::from(file), Cursor::default());
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        for (line, number) in bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(1..) {
            // A comment may be in any encoding.
            if line.is_empty() || line.starts_with(b"#") && !line.contains(&b'\r') {
                continue;
            }
            let is_text = |text: &&str| !text.contains(|it: char| it.is_control() && it != '\t');
            let Some(line) = str::from_utf8(line).ok().filter(is_text) else {
                let cause = "this is not a line of UTF-8 text that ends in LF or CRLF";
                return Err(ImportError::Refused(format!("{}:{number}: {cause}", file.display())));
            };
            let (key, value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let (key, value) = (keys::usual_name(key).into(), value.trim_ascii().into());
            let setting =
                Setting { key, value, place: (name.clone(), number), is_used: false.into() };
            self.count += 1;
            match &*setting.key {
                _ if self.count > MAX_SETTINGS => return Err(setting.refuse("too many settings")),
                "include_dir" if is_main => self.include(&setting)?,
                "include_dir" => self.broker.0.push(setting),
                _ => self.place(setting, &mut cursor)?,
            }
        }
        Ok(())
    }

    fn include(&mut self, setting: &Setting) -> Result<(), ImportError> {
        let mut files = list(&self.path(setting)?)?;
        files.retain(|file| file.extension().is_some_and(|it| it == "conf"));
        // Letter by letter, and case decides only between the same two letters.
        files.sort_by_cached_key(|file| {
            let bytes = file.as_os_str().as_encoded_bytes().iter();
            Vec::from_iter(bytes.map(|&byte| (byte.to_ascii_uppercase(), byte)))
        });
        files.iter().try_for_each(|file| self.read_file(file, false))
    }

    fn place(&mut self, setting: Setting, cursor: &mut Cursor) -> Result<(), ImportError> {
        let is_per_listener = self.is_per_listener()?;
        let section = match (&*setting.key, keys::scope(&setting.key)) {
            ("listener", _) => {
                (cursor.listener, cursor.is_ambiguous) = (Some(self.listeners.len()), false);
                self.listeners.push_mut(Section::default())
            }
            ("connection", _) => {
                cursor.bridge = Some(self.bridges.len());
                self.bridges.push_mut(Section::default())
            }
            // It might have kept someone out. The word is not shown, since it might be a secret.
            (_, None) => {
                let (file, line) = (setting.place.0.display(), setting.place.1);
                let cause = "this is not a setting of Mosquitto 1.6 to 2.1";
                return Err(ImportError::Refused(format!("{file}:{line}: {cause}")));
            }
            _ if setting.value.is_empty() => return Err(setting.refuse("it has no value")),
            ("per_listener_settings", _) if setting.flag()? && !is_per_listener => {
                if self.broker.0.iter().any(|it| keys::scope(&it.key) == Some(Scope::Security)) {
                    return Err(setting.refuse("it has to come before the security settings"));
                }
                &mut self.broker
            }
            ("per_listener_settings", _) => return Ok(()),
            ("port" | "bind_address", _) => {
                cursor.is_ambiguous = cursor.listener.is_some();
                &mut self.default_listener
            }
            (_, Some(Scope::Broker)) => &mut self.broker,
            (_, Some(Scope::Security)) if !is_per_listener => &mut self.broker,
            (_, Some(Scope::Bridge)) => match cursor.bridge {
                Some(index) => &mut self.bridges[index],
                None => return Err(setting.refuse("no `connection` comes before it in this file")),
            },
            _ if cursor.is_ambiguous => {
                return Err(setting.refuse(
                    "Mosquitto's versions differ on which listener it is for; write the `port` \
                     before it as a `listener`",
                ));
            }
            _ => cursor.listener.map_or(&mut self.default_listener, |it| &mut self.listeners[it]),
        };
        section.0.push(setting);
        Ok(())
    }

    pub fn is_per_listener(&self) -> Result<bool, ImportError> {
        self.broker.is_on("per_listener_settings")
    }

    /// Mosquitto starts a relative path at its working folder, which is not known here.
    pub fn path(&self, setting: &Setting) -> Result<PathBuf, ImportError> {
        self.resolve(Path::new(&setting.value)).map_err(|cause| setting.refuse(cause))
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf, &'static str> {
        if let Ok(rest) = path.strip_prefix("/") {
            return Ok(self.root.as_ref().map_or(path.into(), |root| root.join(rest)));
        }
        let beside = self.folder.join(path);
        match (path.canonicalize(), beside.canonicalize()) {
            (Ok(one), Ok(other)) if one != other => Err(
                "the path leads to one file from here and to another from mosquitto.conf; make it \
                 absolute",
            ),
            (Ok(_), _) => Ok(path.into()),
            _ => Ok(beside),
        }
    }

    /// `None` if Mosquitto saves nothing.
    pub fn database(&self) -> Result<Option<PathBuf>, ImportError> {
        let location = self.broker.get("persistence_location").map_or("", Setting::text);
        let name = self.broker.get("persistence_file").map_or("mosquitto.db", Setting::text);
        let Some(setting) = self.broker.if_on("persistence")? else { return Ok(None) };
        let resolve = |path: String| self.resolve(path.as_ref()).map_err(|it| setting.refuse(it));
        // 1.6 puts no slash between them.
        let joined = resolve(format!("{location}{name}"))?;
        let apart = if location.is_empty() {
            joined.clone()
        } else {
            resolve(format!("{location}/{name}"))?
        };
        Ok(Some(if joined.exists() && !apart.exists() { joined } else { apart }))
    }

    /// Mosquitto removes it when it stops.
    pub fn has_pid_file(&self) -> bool {
        let mut settings = self.broker.0.iter().filter(|it| it.key == "pid_file");
        settings.any(|it| self.path(it).is_ok_and(|file| file.exists()))
    }

    /// The settings that nothing has asked for.
    pub fn unused(&self) -> impl Iterator<Item = &Setting> {
        let sections = [&self.broker, &self.default_listener].into_iter();
        let sections = sections.chain(&self.listeners).chain(&self.bridges);
        sections.flat_map(|section| &section.0).filter(|setting| !setting.is_used.get())
    }
}

impl Section {
    pub fn first(&self) -> Option<&Setting> {
        self.0.first()
    }

    /// Counts each as used.
    pub fn all(&self, key: &'static str) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(move |it| it.key == key).inspect(|it| it.is_used.set(true))
    }

    /// The last one holds.
    pub fn get(&self, key: &'static str) -> Option<&Setting> {
        self.all(key).last()
    }

    pub fn flag(&self, key: &'static str) -> Result<Option<bool>, ImportError> {
        self.get(key).map(Setting::flag).transpose()
    }

    pub fn is_on(&self, key: &'static str) -> Result<bool, ImportError> {
        Ok(self.flag(key)? == Some(true))
    }

    pub fn if_on(&self, key: &'static str) -> Result<Option<&Setting>, ImportError> {
        Ok(if self.is_on(key)? { self.get(key) } else { None })
    }

    /// `None` also for 0 or less, which is how Mosquitto says "no limit".
    pub fn limit(&self, key: &'static str) -> Result<Option<u64>, ImportError> {
        let Some(setting) = self.get(key) else { return Ok(None) };
        let number: i64 =
            setting.word().parse().map_err(|_| setting.refuse("expected a number"))?;
        Ok(u64::try_from(number).ok().filter(|&number| number > 0))
    }

    /// For a listener or bridge that is left off, whose other settings are of no interest.
    pub fn dismiss(&self) {
        self.0.iter().for_each(|setting| setting.is_used.set(true));
    }
}

impl Setting {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn text(&self) -> &str {
        &self.value
    }

    /// Up to a comment, for the settings that may have one.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.value.split_ascii_whitespace().take_while(|word| !word.starts_with('#'))
    }

    pub fn word(&self) -> &str {
        self.words().next().unwrap_or_default()
    }

    fn flag(&self) -> Result<bool, ImportError> {
        match self.word() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(self.refuse("expected true or false")),
        }
    }

    /// Has it listed as a setting with no equivalent after all.
    pub fn leave_unused(&self) {
        self.is_used.set(false);
    }

    pub fn refuse(&self, cause: &str) -> ImportError {
        ImportError::Refused(format!("{self}: {cause}"))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.place.0.display(), self.place.1, self.key)
    }
}

fn unreadable(file: &Path) -> impl Fn(io::Error) -> ImportError {
    move |cause| ImportError::Unreadable { file: file.into(), cause }
}

pub(super) fn read(file: &Path) -> Result<Vec<u8>, ImportError> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|it| it.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes));
    match read.map_err(unreadable(file))? as u64 {
        ..=MAX_FILE_SIZE => Ok(bytes),
        _ => Err(unreadable(file)(io::ErrorKind::FileTooLarge.into())),
    }
}

pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>, ImportError> {
    let entries = fs::read_dir(folder).map_err(unreadable(folder))?;
    entries.map(|entry| entry.map(|it| it.path()).map_err(unreadable(folder))).collect()
}
