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

/// The name and the subject of the address that sends to `topic`.
pub fn name_and_subject(topic: &str) -> (String, Option<String>) {
    match topic.split_once('/') {
        None => (unescape_level(topic), None),
        Some((name, levels)) => {
            (unescape_level(name), Some(unescape_level(&levels.replace('/', "."))))
        }
    }
}

#[cfg(test)]
mod tests;
