//! The two files in the data folder by which commands reach the broker: its token and its address.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

const TOKEN_FILE: &str = "admin.token";
const CONTACT_FILE: &str = "admin.json";
pub(super) const TOKEN_BYTES: usize = 32;
/// For a token that the operator wrote.
const MIN_TOKEN_LENGTH: usize = 16;

/// The secret that the API asks for. It has no `Debug`, to keep it out of logs.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn read(data_dir: &Path) -> io::Result<Self> {
        let path = data_dir.join(TOKEN_FILE);
        let text = fs::read_to_string(&path).map_err(about("read", &path))?;
        let text = text.trim();
        // The token68 of RFC 7235, which is also safe in a URL's fragment.
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
        if text.len() < MIN_TOKEN_LENGTH || !text.bytes().all(is_allowed) {
            let problem = format!(
                "{} must hold {MIN_TOKEN_LENGTH} or more letters, digits or -._~+/=; delete it, \
                 and the broker makes a new token when it starts",
                path.display()
            );
            return Err(io::Error::new(ErrorKind::InvalidData, problem));
        }
        Ok(Self(text.into()))
    }

    pub fn read_if_present(data_dir: &Path) -> io::Result<Option<Self>> {
        match Self::read(data_dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) fn read_or_create(data_dir: &Path) -> io::Result<Self> {
        if let Some(token) = Self::read_if_present(data_dir)? {
            return Ok(token);
        }
        let text = random_secret::<TOKEN_BYTES>()?;
        write_private(&data_dir.join(TOKEN_FILE), &text, File::sync_all)?;
        Ok(Self(text))
    }

    pub(super) fn matches(&self, offered: &str) -> bool {
        verify_slices_are_equal(self.0.as_bytes(), offered.as_bytes()).is_ok()
    }

    /// Its name and bytes in a data folder.
    pub fn to_file(&self) -> (String, Vec<u8>) {
        (TOKEN_FILE.into(), format!("{}\n", self.0).into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

/// Text that needs no quoting in a URL, a header or a shell.
pub(super) fn random_secret<const BYTES: usize>() -> io::Result<String> {
    let mut secret = [0; BYTES];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    // A command would take a leading hyphen for an option.
    secret[0] &= 0x7F;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(secret))
}

/// Where the running broker answers.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum Contact {
    Listening {
        /// For browsers.
        url: String,
        /// For commands on this machine. It never has TLS.
        local_url: String,
    },
    Off {
        cause: String,
    },
}

impl Contact {
    /// `None` if no broker is running in `data_dir`.
    pub fn read(data_dir: &Path) -> io::Result<Option<Self>> {
        let path = data_dir.join(CONTACT_FILE);
        let read = || match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(file) => match file.try_lock_shared() {
                // Left by a crash. Whoever has that port now must not be sent the token.
                Ok(()) => Ok(None),
                Err(TryLockError::WouldBlock) => Ok(serde_json::from_reader(file)?),
                Err(TryLockError::Error(error)) => Err(error),
            },
        };
        read().map_err(about("read", &path))
    }
}

/// The file with a [`Contact`]. It is locked for as long as it is true.
pub(super) struct Notice {
    path: PathBuf,
    _locked: File,
}

impl Notice {
    pub fn post(data_dir: &Path, contact: &Contact) -> io::Result<Self> {
        let path = data_dir.join(CONTACT_FILE);
        let locked = write_private(&path, &serde_json::to_string(contact)?, File::lock)?;
        Ok(Self { path, _locked: locked })
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        // If it stays, it is unlocked, which says the same.
        _ = fs::remove_file(&self.path);
    }
}

/// Writes a file for its owner alone. Nobody sees it before it is whole and `finish` has run.
fn write_private(path: &Path, line: &str, finish: fn(&File) -> io::Result<()>) -> io::Result<File> {
    let draft = path.with_added_extension("new");
    let write = || {
        _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        writeln!(file, "{line}")?;
        finish(&file)?;
        fs::rename(&draft, path).map(|()| file)
    };
    write().map_err(about("write", path))
}

fn about(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}
