//! Finds the filters that match a topic.

use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::{GAP, gapped_pattern, is_reserved, split_level};
use crate::collections::{Keyed, SmallSet};

/// A value for each filter. Its methods recurse once per level, so callers limit the levels.
pub struct Trie<T> {
    root: Node<T, 0>,
    /// The `$match/` filters are apart, so that the others cost what they would without them.
    gapped: Option<Box<GappedNode<T>>>,
}

type GappedNode<T> = Node<T, 1>;

/// `GAPS` is 0 where `**` is an ordinary level, which keeps those nodes at one cache line.
struct Node<T, const GAPS: usize> {
    level: SmallVec<[u8; 16]>,
    literal: SmallSet<Box<Self>>,
    /// The child for `+`.
    any: Option<Box<Self>>,
    /// The child for `**`.
    gap: [Option<Box<Self>>; GAPS],
    /// The value of the filter that ends here.
    exact: Option<Box<T>>,
    /// The value of the filter that goes on with `#`.
    subtree: Option<Box<T>>,
}

impl<T, const GAPS: usize> Keyed for Box<Node<T, GAPS>> {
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
    /// Returns how many steps that took. Filters that nearly match can make them many.
    #[inline]
    pub fn find<'a>(&'a self, topic: &[u8], mut found: impl FnMut(&'a T)) -> usize {
        let steps = self.gapped.as_ref().map_or(0, |root| root.find_gapped(topic, &mut found));
        if !is_reserved(topic) {
            return steps + self.root.find(Some(topic), &mut found);
        }
        let (level, rest) = split_level(topic);
        steps + self.root.literal.get(level).map_or(0, |child| child.find(rest, &mut found))
    }

    /// Brings into the cache most of what `find` will look at for these topics.
    ///
    /// In a large trie `find` waits for memory at nearly every level. This takes all topics down
    /// one level at a time, so that they wait together.
    pub fn prefetch<'t>(&self, topics: impl Iterator<Item = &'t [u8]>) {
        // No one is charged for this work, so it is bounded.
        let topics = topics.filter(|topic| topic.len() <= 256);
        let mut nodes = Vec::from_iter(topics.map(|topic| (&self.root, Some(topic))));
        let most = 4 * nodes.len();
        let mut children = Vec::with_capacity(2 * most);
        while !nodes.is_empty() {
            for (node, topic) in nodes.drain(..).take(most) {
                node.subtree.as_deref().inspect(|value| prefetch(*value));
                let Some((level, rest)) = topic.map(split_level) else {
                    node.exact.as_deref().inspect(|value| prefetch(*value));
                    continue;
                };
                for child in [node.literal.guess(level), node.any.as_ref()].into_iter().flatten() {
                    prefetch(&**child);
                    children.push((&**child, rest));
                }
            }
            std::mem::swap(&mut nodes, &mut children);
        }
    }
}

#[inline]
fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}

/// For looking up one level at one node.
#[inline]
fn steps_for(level: &[u8]) -> usize {
    1 + level.len() / 64
}

impl<T, const GAPS: usize> Node<T, GAPS> {
    fn new(level: &[u8]) -> Self {
        Self {
            level: level.into(),
            literal: SmallSet::Empty,
            any: None,
            gap: [const { None }; GAPS],
            exact: None,
            subtree: None,
        }
    }

    fn is_empty(&self) -> bool {
        self.literal.is_empty()
            && self.any.is_none()
            && self.gap.iter().all(Option::is_none)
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
        if let Some(gap) = self.gap.first_mut().filter(|_| level == GAP.as_bytes()) {
            return Self::update_optional(gap, rest, change);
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

    fn find<'a>(
        mut self: &'a Self,
        mut topic: Option<&[u8]>,
        found: &mut impl FnMut(&'a T),
    ) -> usize {
        let mut steps = 0;
        loop {
            self.subtree.as_deref().map(&mut *found);
            let Some((level, rest)) = topic.map(split_level) else {
                self.exact.as_deref().map(found);
                return steps;
            };
            steps += steps_for(level);
            (self, topic) = match (self.literal.get(level), &self.any) {
                (Some(literal), Some(any)) => {
                    steps += any.find(rest, found);
                    (literal, rest)
                }
                (Some(child), None) | (None, Some(child)) => (child, rest),
                (None, None) => return steps,
            };
        }
    }
}

impl<T> GappedNode<T> {
    #[inline(never)]
    fn find_gapped<'a>(&'a self, topic: &[u8], found: impl FnMut(&'a T)) -> usize {
        let levels: SmallVec<[_; 16]> = topic.split(|&byte| byte == b'/').collect();
        let mut search = GapSearch { found, opened: SmallSet::Empty, steps: 0 };
        if !is_reserved(topic) {
            search.visit(self, &levels, false);
        } else if let Some(child) = self.literal.get(levels[0]) {
            search.visit(child, &levels[1..], false);
        }
        search.steps
    }
}

/// One topic's way through the `$match/` filters. No node is visited twice at the same level of
/// the topic, so a filter costs at most its length times the topic's.
struct GapSearch<'a, T, F> {
    found: F,
    /// The nodes past a gap whose own `#` and `**` have been followed.
    opened: SmallSet<&'a GappedNode<T>>,
    steps: usize,
}

/// By identity.
impl<T> Keyed for &GappedNode<T> {
    type Key<'a>
        = *const GappedNode<T>
    where
        Self: 'a;

    fn key(&self) -> *const GappedNode<T> {
        *self
    }

    fn has_key(&self, node: *const GappedNode<T>) -> bool {
        std::ptr::eq(*self, node)
    }
}

impl<'a, T, F: FnMut(&'a T)> GapSearch<'a, T, F> {
    fn visit(&mut self, node: &'a GappedNode<T>, levels: &[&[u8]], is_past_gap: bool) {
        // `#` and `**` take any number of levels, so if a node is reached again further on, the
        // first time has found all that they lead to.
        let is_open_ended = node.gap[0].is_some() || node.subtree.is_some();
        if is_open_ended && (!is_past_gap || self.opened.insert(node).is_none()) {
            self.open(node, levels);
        }
        self.descend(node, levels, is_past_gap);
    }

    /// Follows the node's `#` and `**`.
    fn open(&mut self, node: &'a GappedNode<T>, levels: &[&[u8]]) {
        node.subtree.as_deref().map(&mut self.found);
        if let [Some(gap)] = &node.gap {
            self.open(gap, levels);
            for swallowed in 0..=levels.len() {
                self.descend(gap, &levels[swallowed..], true);
            }
        }
    }

    /// Follows the children that take exactly the next level.
    fn descend(&mut self, node: &'a GappedNode<T>, levels: &[&[u8]], is_past_gap: bool) {
        let [level, rest @ ..] = levels else {
            node.exact.as_deref().map(&mut self.found);
            return;
        };
        self.steps += steps_for(level);
        if let Some(any) = &node.any {
            self.visit(any, rest, is_past_gap);
        }
        if let Some(literal) = node.literal.get(level) {
            self.visit(literal, rest, is_past_gap);
        }
    }
}
