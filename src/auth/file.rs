//! Reads the line-based files, and says where one is wrong.

use std::path::{Path, PathBuf};
use std::{fs, io};

pub const BYTE_ORDER_MARK: char = '\u{feff}';

/// Causes are fixed text, so no error can quote a secret.
#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}:{line}: {cause}", file.display())]
    Invalid { file: PathBuf, line: usize, cause: &'static str },
    #[error("{}: {cause}", file.display())]
    UnusableKey { file: PathBuf, cause: &'static str },
    #[error(
        "the user {user:?} is in {key}, and was also added with `divvy users`; take it out of one"
    )]
    UserInBoth { user: String, key: &'static str },
}

pub fn read(file: &Path) -> Result<String, AuthError> {
    let bytes =
        fs::read(file).map_err(|cause| AuthError::Unreadable { file: file.into(), cause })?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        AuthError::Invalid {
            file: file.into(),
            line,
            cause: "a byte is not UTF-8; save the file as UTF-8",
        }
    })
}

/// Text without what editors leave around it.
pub fn trim(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK).trim_ascii()
}

/// What a line says. `None` for a blank line or a comment.
pub fn statement(line: &str) -> Option<&str> {
    Some(trim(line)).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// An editor shows a lone carriage return as a line break. So what follows one looks like a rule,
/// but would be read as part of the comment or rule before it.
pub fn check_line_ends(text: &str) -> Result<(), &'static str> {
    match text.lines().any(|line| trim(line).contains('\r')) {
        true => Err("a carriage return has no line feed; save the file with LF or CRLF line ends"),
        false => Ok(()),
    }
}

/// Shows `accept` each statement of `file`, and stops at the first that it refuses.
pub fn for_each_statement(
    file: &Path,
    mut accept: impl FnMut(&str) -> Result<(), &'static str>,
) -> Result<(), AuthError> {
    read(file)?.lines().zip(1..).try_for_each(|(text, line)| {
        let outcome =
            check_line_ends(text).and_then(|()| statement(text).map_or(Ok(()), &mut accept));
        outcome.map_err(|cause| AuthError::Invalid { file: file.into(), line, cause })
    })
}
