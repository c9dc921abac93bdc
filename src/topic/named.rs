//! `$address/` and `$assert/` filters, whose meaning depends on what a name is declared as.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{GAP, MATCH_PREFIX, TopicError, check_filter, escape_level};

pub const ADDRESS_PREFIX: &str = "$address/";
pub const ASSERT_PREFIX: &str = "$assert/";

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum ExchangeType {
    /// A receiver's subject is a pattern.
    Topic = 1,
    /// A receiver's subject must be the message's, exactly.
    Direct = 2,
    /// A receiver's subject is ignored.
    Fanout = 3,
}

impl ExchangeType {
    pub const ALL: [Self; 3] = [Self::Topic, Self::Direct, Self::Fanout];
}

impl fmt::Display for ExchangeType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Topic => "topic",
            Self::Direct => "direct",
            Self::Fanout => "fanout",
        })
    }
}

/// What a name is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declaration {
    Queue,
    Exchange(ExchangeType),
}

/// The subscription of the group that is the queue with this level as its name.
pub fn queue_subscription(name: &str) -> String {
    format!("$queue/{}", queue_filter(name))
}

/// The filter of that group. A name that would be read as a prefix is literal after `$match/`.
pub fn queue_filter(name: &str) -> String {
    let filter = format!("{name}/#");
    let prefixes = [MATCH_PREFIX, ADDRESS_PREFIX, ASSERT_PREFIX];
    match prefixes.iter().any(|prefix| filter.starts_with(prefix)) {
        true => format!("{MATCH_PREFIX}{filter}"),
        false => filter,
    }
}

/// `NAME` or `NAME/SUBJECT`, where the subject has the wildcards of `$match/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Named<'a> {
    pub name: &'a str,
    subject: Option<&'a str>,
}

impl<'a> Named<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TopicError> {
        let (name, subject) = text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        if name.is_empty() || name == GAP || name.contains(['+', '#']) {
            return Err(TopicError("the name in an address may not be empty or a wildcard"));
        }
        check_filter(&format!("{MATCH_PREFIX}{text}")).map(|()| Self { name, subject })
    }

    /// The filter that this stands for. An undeclared name acts as a topic exchange.
    pub fn filter(self, declaration: Option<Declaration>) -> String {
        let name = self.name;
        match (declaration, self.subject) {
            (Some(Declaration::Queue), _) => queue_subscription(name),
            (Some(Declaration::Exchange(ExchangeType::Fanout)), _) | (_, None) => self.everything(),
            (Some(Declaration::Exchange(ExchangeType::Direct)), Some(subject)) => {
                let levels: Vec<_> = subject.split('/').map(literally).collect();
                format!("{MATCH_PREFIX}{name}/{}", levels.join("/"))
            }
            (_, Some(subject)) => format!("{MATCH_PREFIX}{name}/{subject}"),
        }
    }

    /// The filter for every topic of the name, whatever the subject.
    pub fn everything(self) -> String {
        format!("{MATCH_PREFIX}{}/{GAP}", self.name)
    }

    /// Every filter that this may have stood for.
    pub fn possible_filters(self) -> impl Iterator<Item = String> {
        let declarations = ExchangeType::ALL.map(Declaration::Exchange).into_iter();
        declarations.chain([Declaration::Queue]).map(move |it| self.filter(Some(it)))
    }
}

/// The level that a sender's subject has where a receiver's has this one.
fn literally(level: &str) -> String {
    match level {
        "+" => escape_level("*"),
        "#" | GAP => escape_level("#"),
        _ => level.into(),
    }
}
