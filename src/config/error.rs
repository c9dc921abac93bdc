//! What is wrong with the configuration, and where.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::Assignment;
use super::values::TABLES;

/// Names less alike than this (Jaro-Winkler, 0 to 1) are not taken for a misspelling.
const MIN_SIMILARITY: f64 = 0.7;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
    #[error("{}:{line}: {message}\n  {line} | {excerpt}", file.display())]
    Invalid { file: PathBuf, line: usize, message: String, excerpt: String },
    #[error(
        "{0} is in Mosquitto's format; make divvy's files from it with \
         `divvy import mosquitto {0} --to DIR`"
    )]
    Mosquitto(String),
    #[error("{name}: {message}")]
    Assignment { name: String, message: String },
    #[error("--listen {address}: {message}")]
    Listen { address: String, message: String },
    #[error("there is no home folder to keep data in; set `data_dir` or pass --data-dir")]
    NoDataDir,
    #[error("the listener on {0} was changed or removed along with [auth]; that needs a restart")]
    StaleListener(SocketAddr),
}

/// A mistake at a byte offset of the file. Each offset past its end stands for an assignment.
pub(super) struct Mistake {
    offset: usize,
    message: String,
}

impl Mistake {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }

    pub fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Self::new(value.span().start, message)
    }

    /// Finds this mistake in `text`, the content of `file`, or among `assignments`.
    pub fn locate(self, text: &str, file: &Path, assignments: &[Assignment]) -> ConfigError {
        let past_end = self.offset.checked_sub(text.len() + 1);
        if let Some(assignment) = past_end.and_then(|index| assignments.get(index)) {
            let message = self.message.replace(TABLES, "a list of tables, each under its number");
            return assignment.error(without_secret(message, assignment.source()).0);
        }
        let earlier_lines = text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count();
        let excerpt = text.lines().nth(earlier_lines).unwrap_or_default();
        let (message, excerpt) = without_secret(self.message, excerpt);
        ConfigError::Invalid {
            file: file.to_owned(),
            line: earlier_lines + 1,
            message,
            excerpt: excerpt.trim().replace(char::is_control, " "),
        }
    }
}

/// Whether each line that says something is a word and a value, with no `=` or quote between them.
pub(super) fn is_mosquitto_conf(text: &str) -> bool {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let is_of_key = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    lines.peek().is_some()
        && lines.all(|line| {
            line.split_once([' ', '\t']).is_some_and(|(key, value)| {
                key.bytes().all(is_of_key)
                    && !value.trim_start().starts_with(['=', '\''])
                    && (key == "topic" || !value.trim_start().starts_with('"'))
            })
        })
}

/// No key takes a secret, but someone may try one, and the error is logged.
fn without_secret(message: String, line: &str) -> (String, &str) {
    const SIGNS: [&str; 7] = ["password", "secret", "token", "url", "key", "jwt", "@"];
    let lower_case = line.to_lowercase();
    if !SIGNS.iter().any(|word| lower_case.contains(word)) {
        return (message, line);
    }
    // serde quotes a string that stands where it expects something else.
    let quoted = message.strip_prefix("invalid type: string ");
    let message = match quoted.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("invalid type: string, expected {expected}"),
        None => message,
    };
    (message, line.split_once('=').map_or(line, |(key, _)| key))
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let message = suggest_name(error.message()).unwrap_or_else(|| error.message().to_owned());
        Self::new(error.span().map_or(0, |span| span.start), message)
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to point at the nearest name.
/// That message is the only place where serde reveals the valid names.
fn suggest_name(message: &str) -> Option<String> {
    let (kind, rest) = match message.strip_prefix("unknown field `") {
        Some(rest) => ("key", rest),
        None => ("value", message.strip_prefix("unknown variant `")?),
    };
    let (unknown, expected) = rest.rsplit_once("`, expected ")?;
    let valid_names = expected.split('`').skip(1).step_by(2);
    let (similarity, nearest) = valid_names
        .map(|name| (strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase()), name))
        .max_by(|left, right| left.0.total_cmp(&right.0))?;
    Some(if similarity >= MIN_SIMILARITY {
        format!("unknown {kind} `{unknown}`; did you mean `{nearest}`?")
    } else {
        format!("unknown {kind} `{unknown}`; expected {expected}")
    })
}
