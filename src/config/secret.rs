//! A file that holds one password.

use std::fs;
use std::path::Path;
use std::sync::Arc;

pub(crate) fn read_password(file: &Path) -> Result<Arc<[u8]>, String> {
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
