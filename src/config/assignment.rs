//! Keys that are set from outside the file: `--set KEY=VALUE`, and `DIVVY__…` variables.
//!
//! They are put into the parsed file before it is checked, so they meet the same checks.

use std::ffi::OsString;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::ConfigError;

/// Two underscores, because Kubernetes sets `DIVVY_PORT` and more for a service of that name.
const PREFIX: &str = "DIVVY__";
/// More than any key has.
const MAX_KEY_PARTS: usize = 8;

#[derive(Clone, Debug)]
pub struct Assignment {
    /// What errors call it. It leaves out the value, which may be a secret.
    source: String,
    key: Vec<String>,
    value: String,
}

impl Assignment {
    /// Those among `variables` and then `arguments`, in the order in which they take effect.
    pub fn gather(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        arguments: &[String],
    ) -> Result<Vec<Self>, ConfigError> {
        let variables = variables.into_iter().filter_map(Self::from_variable);
        let mut all = variables.collect::<Result<Vec<_>, _>>()?;
        // The environment has no order. This puts a table before its keys, and item 2 before 10.
        all.sort_by_cached_key(|it| {
            Vec::from_iter(it.key.iter().map(|part| (position(part), part.clone())))
        });
        for argument in arguments {
            let (key, value) = argument.split_once('=').unwrap_or((argument, ""));
            all.push(Self::new(format!("--set {}", key.trim()), key.trim().split('.'), value)?);
        }
        Ok(all)
    }

    fn from_variable((name, value): (OsString, OsString)) -> Option<Result<Self, ConfigError>> {
        let source = name.to_string_lossy().into_owned();
        let Some(key) = source.strip_prefix(PREFIX).map(str::to_ascii_lowercase) else {
            let message = format!("this sets nothing; did you mean {}?", respell(&source)?);
            return Some(Err(ConfigError::Assignment { name: source, message }));
        };
        Some(match value.to_str() {
            Some(value) => Self::new(source, key.split("__"), value),
            None => Err(ConfigError::Assignment { name: source, message: "is not UTF-8".into() }),
        })
    }

    fn new<'a>(
        source: String,
        key: impl Iterator<Item = &'a str>,
        value: &str,
    ) -> Result<Self, ConfigError> {
        let new = Self { source, key: key.map(Into::into).collect(), value: value.trim().into() };
        if new.key.len() > MAX_KEY_PARTS || new.key.iter().any(String::is_empty) {
            return Err(new.error("this is not the name of a key"));
        } else if new.value.is_empty() {
            return Err(new.error("it has no value; expected KEY=VALUE"));
        }
        Ok(new)
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    pub(super) fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::Assignment { name: self.source.clone(), message: message.into() }
    }

    /// All that it adds to `document` stands at `offset`, by which a mistake is traced back to it.
    pub(super) fn apply<'a>(
        &'a self,
        document: &mut DeValue<'a>,
        offset: usize,
    ) -> Result<(), ConfigError> {
        let span = offset..offset;
        let mut place = document;
        for (depth, part) in self.key.iter().enumerate() {
            let holder = || self.key[..depth].join(".");
            let blank = match self.key.get(depth + 1).and_then(|next| position(next)) {
                Some(_) => DeValue::Array(DeArray::new()),
                None => DeValue::Table(DeTable::new()),
            };
            let blank = Spanned::new(span.clone(), blank);
            let inner = match place {
                DeValue::Table(table) => {
                    table.entry(Spanned::new(span.clone(), part.as_str().into())).or_insert(blank)
                }
                DeValue::Array(list) => {
                    let count = list.len();
                    if position(part) == Some(count) {
                        list.push(blank);
                    }
                    position(part).and_then(|at| list.get_mut(at)).ok_or_else(|| {
                        self.error(format!(
                            "`{0}` is a list, counted from 0; `{0}.{count}` adds to it",
                            holder()
                        ))
                    })?
                }
                _ => return Err(self.error(format!("`{}` is not a table", holder()))),
            };
            if depth + 1 == self.key.len() {
                *inner = moved_to(&span, self.parse_value()?);
            }
            place = inner.get_mut();
        }
        Ok(())
    }

    /// What is not TOML is a string, so that `32MiB` and `[::]:1883` need no quotes.
    fn parse_value(&self) -> Result<DeValue<'_>, ConfigError> {
        let text = self.value.as_str();
        let is_meant_as_toml =
            text.trim_start_matches(['[', ' ', '\n']).starts_with(['{', '"', '\'']);
        let parsed = match DeValue::parse(text) {
            Err(error) if is_meant_as_toml => return Err(self.error(error.message())),
            parsed => parsed.ok().filter(|value| value.span().end == text.len()),
        };
        Ok(match parsed.map(Spanned::into_inner) {
            // No key takes these, but a folder may be named like one.
            None | Some(DeValue::Float(_) | DeValue::Datetime(_)) => DeValue::String(text.into()),
            Some(value) => value,
        })
    }
}

/// The right spelling of a name such as `DIVVY_LOG__LEVEL`, which can only be meant to set a key.
fn respell(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let key = name.strip_prefix("DIVVY_")?;
    // `divvy work` passes on a job's properties under names that their publisher has chosen.
    let is_meant = (key.starts_with('_') || key.contains("__")) && !key.starts_with("PROPERTY_");
    is_meant.then(|| format!("{PREFIX}{}", key.trim_start_matches('_')))
}

fn position(part: &str) -> Option<usize> {
    part.parse().ok()
}

/// The parser limits how deep this goes.
fn moved_to<'a>(span: &Range<usize>, value: DeValue<'a>) -> Spanned<DeValue<'a>> {
    let inner = |value: Spanned<DeValue<'a>>| moved_to(span, value.into_inner());
    let value = match value {
        DeValue::Array(list) => DeValue::Array(list.into_iter().map(inner).collect()),
        DeValue::Table(table) => DeValue::Table(
            (table.into_iter())
                .map(|(key, value)| (Spanned::new(span.clone(), key.into_inner()), inner(value)))
                .collect(),
        ),
        other => other,
    };
    Spanned::new(span.clone(), value)
}
