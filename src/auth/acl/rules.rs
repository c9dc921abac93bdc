//! Rules as a trie. Unlike the trie of subscriptions, it has levels that depend on who asks, and
//! each node knows what lies below it.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::access::Access;
use super::template::{Names, Template};
use crate::collections::{Keyed, SmallSet};

/// Searches recurse once per level of a rule.
pub const MAX_LEVELS: usize = 256;

#[derive(Default)]
pub struct Rules {
    ordinary: Node,
    /// Only a rule that starts with `$` matches a topic that does [MQTT-4.7.2-1].
    reserved: Option<Box<Node>>,
}

#[derive(Default)]
pub struct Node {
    level: SmallVec<[u8; 16]>,
    literal: SmallSet<Box<Node>>,
    templated: Vec<(Template, Node)>,
    /// The child for `+`.
    any: Option<Box<Node>>,
    /// From the rules that end here.
    pub exact: Access,
    /// From the rules that go on with `#`.
    pub subtree: Access,
    /// From every rule that comes this way.
    pub possible: Access,
}

impl Keyed for Box<Node> {
    type Key<'a> = &'a [u8];

    fn key(&self) -> &[u8] {
        &self.level
    }

    fn has_key(&self, level: &[u8]) -> bool {
        *self.level == *level
    }
}

impl Rules {
    pub fn add_topic(&mut self, filter: &str, access: Access) {
        self.add(filter, access, |_| None);
    }

    pub fn add_pattern(&mut self, filter: &str, access: Access) {
        self.add(filter, access.by_pattern(), Template::parse);
    }

    fn add(&mut self, filter: &str, access: Access, template: fn(&str) -> Option<Template>) {
        let root = match filter.starts_with('$') {
            true => self.reserved.get_or_insert_default(),
            false => &mut self.ordinary,
        };
        root.add(filter.split('/'), access, template);
    }

    /// Where the search for a topic or a filter starts.
    #[inline]
    pub fn root(&self, topic: &[u8]) -> Option<&Node> {
        if topic.starts_with(b"$") { self.reserved.as_deref() } else { Some(&self.ordinary) }
    }
}

impl Node {
    fn add<'a>(
        &mut self,
        mut levels: impl Iterator<Item = &'a str>,
        access: Access,
        template: fn(&str) -> Option<Template>,
    ) {
        self.possible |= access;
        match levels.next() {
            None => self.exact |= access,
            Some("#") => self.subtree |= access,
            Some("+") => self.any.get_or_insert_default().add(levels, access, template),
            Some(level) => match template(level) {
                Some(found) => self.templated_child(found).add(levels, access, template),
                None => {
                    let new =
                        || Box::new(Self { level: level.as_bytes().into(), ..Self::default() });
                    let mut child = self.literal.remove(level.as_bytes()).unwrap_or_else(new);
                    child.add(levels, access, template);
                    self.literal.insert(child);
                }
            },
        }
    }

    fn templated_child(&mut self, template: Template) -> &mut Self {
        let known = self.templated.iter().position(|(other, _)| *other == template);
        let position = known.unwrap_or_else(|| {
            self.templated.push((template, Self::default()));
            self.templated.len() - 1
        });
        &mut self.templated[position].1
    }

    /// The sum of the rules that match the remaining levels of a topic.
    pub fn access<'a>(
        &self,
        mut levels: impl Iterator<Item = &'a [u8]> + Clone,
        names: &Names,
    ) -> Access {
        let mut sum = self.subtree;
        if sum == self.possible {
            return sum;
        }
        let Some(level) = levels.next() else { return sum | self.exact };
        self.visit_children(level, names, |child| sum |= child.access(levels.clone(), names));
        sum
    }

    /// Shows `visit` each child that matches `level`.
    #[inline]
    pub fn visit_children<'a>(
        &'a self,
        level: &[u8],
        names: &Names,
        mut visit: impl FnMut(&'a Self),
    ) {
        if let Some(child) = self.literal.get(level) {
            visit(child);
        }
        if let Some(child) = &self.any {
            visit(child);
        }
        for (template, child) in &self.templated {
            if template.matches(level, names) {
                visit(child);
            }
        }
    }

    /// The comparisons that `visit_children` makes.
    pub fn visit_cost(&self) -> usize {
        1 + self.templated.len()
    }

    /// The next levels that some rule spells out.
    pub fn named_levels(&self, names: &Names) -> impl Iterator<Item = Cow<'_, [u8]>> {
        let literal = self.literal.iter().map(|child| Cow::Borrowed(child.key()));
        let filled = self.templated.iter().filter_map(|(template, _)| template.fill(names));
        literal.chain(filled.map(Cow::Owned))
    }
}
