//! A bridge's settings together with the files that they name.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::client::Dialer;
use crate::config::{Bridge, Config};

#[derive(Debug, thiserror::Error)]
#[error("bridge {name}: {cause}")]
pub struct PlanError {
    name: String,
    cause: String,
}

/// Not `Debug`, so that the password cannot end up in a log.
#[derive(Clone)]
pub struct Plan {
    pub(super) settings: Arc<Bridge>,
    pub(super) dialer: Dialer,
    pub(super) password: Option<Arc<[u8]>>,
}

impl Plan {
    pub fn load_all(config: &Config) -> Result<Vec<Self>, PlanError> {
        let load = |bridge: &Bridge| {
            Self::load(bridge).map_err(|cause| PlanError { name: bridge.name.clone(), cause })
        };
        config.bridges.iter().map(load).collect()
    }

    fn load(settings: &Bridge) -> Result<Self, String> {
        let dialer = Dialer::new(settings.url.clone(), &settings.tls);
        Ok(Self {
            dialer: dialer.map_err(|error| error.to_string())?,
            password: settings.password_file.as_deref().map(read_password).transpose()?,
            settings: Arc::new(settings.clone()),
        })
    }
}

fn read_password(file: &Path) -> Result<Arc<[u8]>, String> {
    let name = file.display();
    let bytes = fs::read(file).map_err(|cause| format!("cannot read {name}: {cause}"))?;
    password_in(&bytes).map(Arc::from).map_err(|cause| format!("{name}: {cause}"))
}

/// The file without what editors put around a line. Spaces on the password's own line are kept.
fn password_in(file: &[u8]) -> Result<&[u8], &'static str> {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let (first, last) = (text.len() - text.trim_ascii_start().len(), text.trim_ascii_end().len());
    let start = text[..first].iter().rposition(is_break).map_or(0, |index| index + 1);
    let end = text[last..].iter().position(is_break).map_or(text.len(), |index| last + index);
    if last == 0 {
        Err("it holds no password")
    } else if text.starts_with(b"\xFF\xFE") || text.starts_with(b"\xFE\xFF") {
        Err("it is UTF-16; save it as UTF-8")
    } else if end - start > u16::MAX.into() {
        Err("a password has at most 65,535 bytes")
    } else {
        Ok(&text[start..end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_loses_only_what_editors_add() {
        for file in [" a b ", " a b \n", "\u{feff} a b \r\n\r\n", "\n a b \n \t\n"] {
            assert_eq!(password_in(file.as_bytes()), Ok(&b" a b "[..]), "{file:?}");
        }
    }

    #[test]
    fn a_file_without_a_usable_password_is_refused() {
        for file in [&b""[..], b" \r\n", b"\xEF\xBB\xBF\n", b"\xFF\xFEa\0", &[b'a'; 1 << 16]] {
            assert!(password_in(file).is_err());
        }
    }
}
