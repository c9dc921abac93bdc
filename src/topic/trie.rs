//! Finds the filters that match a topic.

use smallvec::SmallVec;

use super::{GAP, gapped_pattern, is_reserved, split_level};
use crate::collections::{Keyed, Set, SmallSet};

/// A value for each filter. Its methods recurse once per level, so callers limit the levels.
pub struct Trie<T> {
    root: Node<T>,
    /// The `$match/` filters are apart, so that the others cost what they would without them.
    /// Here the literal child `**` is a gap.
    gapped: Option<Box<Node<T>>>,
}

struct Node<T> {
    level: SmallVec<[u8; 16]>,
    literal: SmallSet<Box<Node<T>>>,
    /// The child for `+`.
    any: Option<Box<Node<T>>>,
    /// The value of the filter that ends here.
    exact: Option<Box<T>>,
    /// The value of the filter that goes on with `#`.
    subtree: Option<Box<T>>,
}

impl<T> Keyed for Box<Node<T>> {
    type Key<'a>
        = &'a [u8]
    where
        T: 'a;

    fn key(&self) -> &[u8] {
        &self.level
    }

    fn has_key(&self, level: &[u8]) -> bool {
        *self.level == *level
    }
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self { root: Node::new(b""), gapped: None }
    }
}

impl<T> Trie<T> {
    pub fn is_empty(&self) -> bool {
        self.root.is_empty() && self.gapped.is_none()
    }

    /// Lets `change` add, alter or remove the value of a valid filter.
    pub fn update<R>(&mut self, filter: &str, change: impl FnOnce(&mut Option<Box<T>>) -> R) -> R {
        match gapped_pattern(filter) {
            None => self.root.update(Some(filter.as_bytes()), change),
            Some(pattern) => {
                Node::update_optional(&mut self.gapped, Some(pattern.as_bytes()), change)
            }
        }
    }

    /// Shows `found` the value of each filter that matches, once, in an order that is fixed.
    #[inline]
    pub fn find<'a>(&'a self, topic: &[u8], mut found: impl FnMut(&'a T)) {
        if let Some(root) = &self.gapped {
            root.find_gapped(topic, &mut found);
        }
        if !is_reserved(topic) {
            return self.root.find(Some(topic), &mut found);
        }
        let (level, rest) = split_level(topic);
        if let Some(child) = self.root.literal.get(level) {
            child.find(rest, &mut found);
        }
    }
}

impl<T> Node<T> {
    fn new(level: &[u8]) -> Self {
        Self {
            level: level.into(),
            literal: SmallSet::Empty,
            any: None,
            exact: None,
            subtree: None,
        }
    }

    fn is_empty(&self) -> bool {
        self.literal.is_empty()
            && self.any.is_none()
            && self.exact.is_none()
            && self.subtree.is_none()
    }

    fn update<R>(
        &mut self,
        filter: Option<&[u8]>,
        change: impl FnOnce(&mut Option<Box<T>>) -> R,
    ) -> R {
        let Some((level, rest)) = filter.map(split_level) else { return change(&mut self.exact) };
        if level == b"#" {
            return change(&mut self.subtree);
        }
        if level == b"+" {
            return Self::update_optional(&mut self.any, rest, change);
        }
        if let Some(child) = self.literal.get_mut(level) {
            let result = child.update(rest, change);
            if child.is_empty() {
                self.literal.remove(level);
            }
            return result;
        }
        let mut child = Box::new(Self::new(level));
        let result = child.update(rest, change);
        if !child.is_empty() {
            self.literal.insert(child);
        }
        result
    }

    /// Updates a node that is there only while it has something in it.
    fn update_optional<R>(
        node: &mut Option<Box<Self>>,
        filter: Option<&[u8]>,
        change: impl FnOnce(&mut Option<Box<T>>) -> R,
    ) -> R {
        let result = node.get_or_insert_with(|| Self::new(b"").into()).update(filter, change);
        node.take_if(|node| node.is_empty());
        result
    }

    #[inline(never)]
    fn find_gapped<'a>(&'a self, topic: &[u8], found: impl FnMut(&'a T)) {
        let mut search = GapSearch { found, opened: Set::default() };
        if !is_reserved(topic) {
            return search.visit(self, Some(topic), false);
        }
        let (level, rest) = split_level(topic);
        if let Some(child) = self.literal.get(level) {
            search.visit(child, rest, false);
        }
    }

    fn find<'a>(mut self: &'a Self, mut topic: Option<&[u8]>, found: &mut impl FnMut(&'a T)) {
        loop {
            self.subtree.as_deref().map(&mut *found);
            let Some((level, rest)) = topic.map(split_level) else {
                self.exact.as_deref().map(found);
                return;
            };
            (self, topic) = match (self.literal.get(level), &self.any) {
                (Some(literal), Some(any)) => {
                    any.find(rest, found);
                    (literal, rest)
                }
                (Some(child), None) | (None, Some(child)) => (child, rest),
                (None, None) => return,
            };
        }
    }
}

/// One topic's way through the `$match/` filters. No node is visited twice at the same level of
/// the topic, so a filter costs at most its length times the topic's.
struct GapSearch<F> {
    found: F,
    /// The addresses of the nodes past a gap whose own `#` and `**` have been followed.
    opened: Set<usize>,
}

impl<F> GapSearch<F> {
    fn visit<'a, T>(&mut self, node: &'a Node<T>, topic: Option<&[u8]>, is_past_gap: bool)
    where
        F: FnMut(&'a T),
    {
        // A node past a gap may be reached again further on. Its `#` and `**` take any number of
        // levels, so the first visit has found all that they lead to.
        let gap = node.literal.get(GAP.as_bytes());
        if (gap.is_some() || node.subtree.is_some())
            && (!is_past_gap || self.opened.insert(std::ptr::from_ref(node).addr()))
        {
            node.subtree.as_deref().map(&mut self.found);
            if let Some(gap) = gap {
                let shorter = |left: &Option<_>| left.map(|left| split_level(left).1);
                for left in std::iter::successors(Some(topic), shorter) {
                    self.visit(gap, left, true);
                }
            }
        }
        let Some((level, rest)) = topic.map(split_level) else {
            node.exact.as_deref().map(&mut self.found);
            return;
        };
        let literal = node.literal.get(level).filter(|_| level != GAP.as_bytes());
        for child in node.any.iter().chain(literal) {
            self.visit(child, rest, is_past_gap);
        }
    }
}
