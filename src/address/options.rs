//! The options that an address may have.

use super::AddressError;
use super::syntax::{Pair, Value};
use crate::protocol::QoS;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub create: Policy,
    pub assert: Policy,
    pub delete: Policy,
    pub browses: bool,
    pub node_type: Option<NodeType>,
    pub link: Link,
}

/// Who an option applies to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    Never,
    Only(Role),
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Sender,
    Receiver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeType {
    Queue,
    /// An exchange of any type.
    Topic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// A durable link has one.
    pub name: Option<String>,
    pub is_durable: bool,
    pub qos: QoS,
}

impl Default for Link {
    fn default() -> Self {
        Self { name: None, is_durable: false, qos: QoS::AtLeastOnce }
    }
}

impl Policy {
    pub fn covers(self, role: Role) -> bool {
        self == Self::Always || self == Self::Only(role)
    }
}

type Choices<T> = &'static [(&'static str, T)];

const POLICIES: Choices<Policy> = &[
    ("always", Policy::Always),
    ("sender", Policy::Only(Role::Sender)),
    ("receiver", Policy::Only(Role::Receiver)),
    ("never", Policy::Never),
];
const MODES: Choices<bool> = &[("consume", false), ("browse", true)];
const NODE_TYPES: Choices<NodeType> = &[("queue", NodeType::Queue), ("topic", NodeType::Topic)];
const TRUTHS: Choices<bool> = &[("true", true), ("false", false)];
const RELIABILITIES: Choices<QoS> = &[
    ("unreliable", QoS::AtMostOnce),
    ("at-most-once", QoS::AtMostOnce),
    ("at-least-once", QoS::AtLeastOnce),
    ("exactly-once", QoS::ExactlyOnce),
];

impl Options {
    pub(super) fn read(pairs: &[Pair]) -> Result<Self, AddressError> {
        let mut options = Self::default();
        for pair in pairs {
            match pair.key.item.as_str() {
                "create" => options.create = pair.choice(POLICIES)?,
                "assert" => options.assert = pair.choice(POLICIES)?,
                "delete" => options.delete = pair.choice(POLICIES)?,
                "mode" => options.browses = pair.choice(MODES)?,
                "node" => options.node_type = read_node(pair)?,
                "link" => options.link = read_link(pair)?,
                _ => return Err(pair.unsupported("")),
            }
        }
        Ok(options)
    }
}

fn read_node(node: &Pair) -> Result<Option<NodeType>, AddressError> {
    let mut node_type = None;
    for pair in node.map()? {
        match pair.key.item.as_str() {
            "type" => node_type = Some(pair.choice(NODE_TYPES)?),
            "durable" if pair.choice(TRUTHS)? => {}
            "durable" => return Err(pair.must_be("true, since every queue and exchange is stored")),
            _ => return Err(pair.unsupported("node.")),
        }
    }
    Ok(node_type)
}

fn read_link(whole: &Pair) -> Result<Link, AddressError> {
    let mut link = Link::default();
    for pair in whole.map()? {
        match (pair.key.item.as_str(), &pair.value.item) {
            ("name", Value::Text(name)) if !name.is_empty() => link.name = Some(name.clone()),
            ("name", _) => return Err(pair.must_be("a word or a string")),
            ("durable", _) => link.is_durable = pair.choice(TRUTHS)?,
            ("reliability", _) => link.qos = pair.choice(RELIABILITIES)?,
            _ => return Err(pair.unsupported("link.")),
        }
    }
    if link.is_durable && link.name.is_none() {
        return Err(whole.must_be("given a name, by which a durable one is found again"));
    }
    Ok(link)
}

impl Pair {
    fn choice<T: Copy>(&self, choices: Choices<T>) -> Result<T, AddressError> {
        let is_given = |word: &str| matches!(&self.value.item, Value::Text(given) if given.eq_ignore_ascii_case(word));
        choices.iter().find(|(word, _)| is_given(word)).map(|&(_, choice)| choice).ok_or_else(
            || {
                let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
                self.must_be(&format!("one of {}", words.join(", ")))
            },
        )
    }

    fn map(&self) -> Result<&[Pair], AddressError> {
        match &self.value.item {
            Value::Map(pairs) => Ok(pairs),
            _ => Err(self.must_be("a map")),
        }
    }

    fn must_be(&self, what: &str) -> AddressError {
        let problem = format!("`{}` must be {what}", self.key.item);
        AddressError { column: self.value.column, problem }
    }

    fn unsupported(&self, path: &str) -> AddressError {
        let problem =
            format!("the option `{path}{}` is not supported", self.key.item.escape_debug());
        AddressError { column: self.key.column, problem }
    }
}
