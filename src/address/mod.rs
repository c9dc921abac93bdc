//! Addresses as Apache Qpid writes them, `name[/subject][; {options}]`, and their MQTT topics.

mod options;
mod syntax;

use std::str::FromStr;

pub use options::{Link, NodeType, Options, Policy, Role};

use crate::topic::{ADDRESS_PREFIX, GAP, escape_level, unescape_level};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {column}: {problem}")]
pub struct AddressError {
    /// In characters, from 1.
    pub column: usize,
    pub problem: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub name: String,
    /// Words joined by dots.
    pub subject: Option<String>,
    pub options: Options,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let syntax::Parts { name, subject, options } = syntax::parse(text)?;
        Ok(Self { name, subject, options: Options::read(&options)? })
    }
}

impl Address {
    /// Where a sender publishes.
    pub fn topic(&self) -> String {
        self.levels(escape_level)
    }

    /// The name and subject as a receiver means them, with the wildcards of `$match/`.
    pub fn pattern(&self) -> String {
        self.levels(|word| match word {
            "*" => "+".into(),
            "#" => GAP.into(),
            _ => escape_level(word),
        })
    }

    /// What a receiver subscribes to. The broker applies the name's declaration.
    pub fn subscription(&self) -> String {
        format!("{ADDRESS_PREFIX}{}", self.pattern())
    }

    fn levels(&self, level: fn(&str) -> String) -> String {
        let words = self.subject.iter().flat_map(|subject| subject.split('.'));
        words.fold(escape_level(&self.name), |levels, word| levels + "/" + &level(word))
    }
}

/// The subject of the messages on `topic`.
pub fn subject_of(topic: &str) -> Option<String> {
    topic.split_once('/').map(|(_, levels)| unescape_level(&levels.replace('/', ".")))
}

/// The address that sends to `topic`, provided that no level after the first has a dot.
pub fn address_of(topic: &str) -> String {
    let name = unescape_level(topic.split_once('/').map_or(topic, |(name, _)| name));
    let parts = [name].into_iter().chain(subject_of(topic));
    parts.map(|part| syntax::quote(&part)).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests;
