//! Finds the filters that match a topic.

use smallvec::SmallVec;

use super::{is_reserved, split_level};
use crate::collections::{Keyed, SmallSet};

/// A value for each filter. Its methods recurse once per level, so callers limit the levels.
pub struct Trie<T> {
    root: Node<T>,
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
        Self { root: Node::new(b"") }
    }
}

impl<T> Trie<T> {
    pub fn is_empty(&self) -> bool {
        self.root.is_empty()
    }

    /// Lets `change` add, alter or remove the value of a valid filter.
    pub fn update<R>(&mut self, filter: &str, change: impl FnOnce(&mut Option<Box<T>>) -> R) -> R {
        self.root.update(Some(filter.as_bytes()), change)
    }

    /// Shows `found` the value of each filter that matches, once, in an order that is fixed.
    #[inline]
    pub fn find<'a>(&'a self, topic: &[u8], mut found: impl FnMut(&'a T)) {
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
            let result = self.any.get_or_insert_with(|| Self::new(b"").into()).update(rest, change);
            self.any.take_if(|child| child.is_empty());
            return result;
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
