//! How much of what a filter matches may be read.
//!
//! Topics are endless, but rules tell only a few levels apart: those that they spell out, and all
//! the rest. So trying one level of each kind for every wildcard gives the exact answer.

use smallvec::SmallVec;

use super::access::Access;
use super::rules::Node;
use super::template::Names;
use crate::topic::{GAP, gapped_pattern, without_prefix};

/// The comparisons one search may make. Past that the answer is `Some`, which is always safe.
const MAX_STEPS: usize = 4096;

/// Stands for every level that no rule spells out, since none can spell this one.
const OTHER_LEVEL: &[u8] = b"+";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclScope {
    /// The filter matches no readable topic.
    Nothing,
    /// Each message has to be checked.
    Some,
    /// Every topic that the filter matches is readable.
    Everything,
}

pub fn of<'a>(filter: &str, roots: impl Iterator<Item = &'a Node>, names: &'a Names) -> AclScope {
    let has_gaps = gapped_pattern(filter).is_some();
    // A topic has at least one level, so `#` has no parent to match.
    let pattern = match without_prefix(filter) {
        "#" => "+/#",
        GAP if has_gaps => "+/#",
        pattern => pattern,
    };
    // Neighbouring gaps mean the same as one. Without them at least every other level of the filter
    // takes a level of a rule, so the depth of the rules bounds the recursion.
    let mut levels = SmallVec::<[&str; 16]>::from_iter(pattern.split('/'));
    levels.dedup_by(|one, next| has_gaps && *one == GAP && *next == GAP);
    let mut search = Search { names, has_gaps, steps_left: MAX_STEPS, readable: None };
    match search.explore(&Position::new(roots.collect(), Access::NONE), &levels) {
        Err(Undecided) => AclScope::Some,
        Ok(()) if search.readable == Some(true) => AclScope::Everything,
        Ok(()) => AclScope::Nothing,
    }
}

/// Where the first levels of a topic lead.
struct Position<'a> {
    nodes: SmallVec<[&'a Node; 4]>,
    /// From the `#` rules passed so far, which hold whatever follows.
    certain: Access,
}

impl<'a> Position<'a> {
    fn new(nodes: SmallVec<[&'a Node; 4]>, inherited: Access) -> Self {
        let certain = nodes.iter().fold(inherited, |sum, node| sum | node.subtree);
        Self { nodes, certain }
    }

    fn sum(&self, part: fn(&Node) -> Access) -> Access {
        self.nodes.iter().fold(self.certain, |sum, node| sum | part(node))
    }

    /// Whether the topics from here on are readable, if no further rule can make a difference.
    fn settled(&self) -> Option<bool> {
        let at_best = self.sum(|node| node.possible.grants()).allows(Access::READ);
        let at_worst = self.sum(|node| node.possible.denials()).allows(Access::READ);
        (at_best == at_worst).then_some(at_best)
    }
}

/// Topics of both kinds were found, or the search ran too long.
struct Undecided;

struct Search<'a> {
    names: &'a Names,
    /// Whether `**` is a wildcard.
    has_gaps: bool,
    steps_left: usize,
    /// What all topics so far had in common.
    readable: Option<bool>,
}

type Levels<'a> = &'a [&'a str];

impl Search<'_> {
    fn explore(&mut self, position: &Position, levels: Levels) -> Result<(), Undecided> {
        if let Some(readable) = position.settled() {
            return self.note(readable);
        }
        let ending_here = || position.sum(|node| node.exact).allows(Access::READ);
        match levels {
            [] => self.note(ending_here()),
            ["#", ..] => self.note(ending_here()).and_then(|()| self.try_all(position, levels)),
            [GAP, rest @ ..] if self.has_gaps => {
                self.explore(position, rest).and_then(|()| self.try_all(position, levels))
            }
            ["+", rest @ ..] => self.try_all(position, rest),
            [level, rest @ ..] => self.try_level(position, level.as_bytes(), rest),
        }
    }

    fn try_all(&mut self, position: &Position, rest: Levels) -> Result<(), Undecided> {
        self.try_level(position, OTHER_LEVEL, rest)?;
        let names = self.names;
        let mut named = position.nodes.iter().flat_map(|node| node.named_levels(names));
        named.try_for_each(|level| self.try_level(position, &level, rest))
    }

    fn try_level(&mut self, from: &Position, level: &[u8], rest: Levels) -> Result<(), Undecided> {
        let mut children = SmallVec::new();
        for node in &from.nodes {
            self.steps_left = self.steps_left.checked_sub(node.visit_cost()).ok_or(Undecided)?;
            node.visit_children(level, self.names, |child| children.push(child));
        }
        self.explore(&Position::new(children, from.certain), rest)
    }

    fn note(&mut self, readable: bool) -> Result<(), Undecided> {
        if *self.readable.get_or_insert(readable) == readable { Ok(()) } else { Err(Undecided) }
    }
}
