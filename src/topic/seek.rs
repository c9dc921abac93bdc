//! Finds the topics that match a filter in a sorted list, without looking at most of the rest.

use super::gaps::levels_match;
use super::{GAP, MATCH_PREFIX, gapped_pattern, is_reserved, split_level, without_prefix};

/// What one topic says about the search. Topics are sorted by their bytes.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Match,
    /// This topic does not match; the next one may.
    Next,
    /// No topic before these bytes matches.
    SkipTo(Vec<u8>),
    /// Neither this topic nor a later one matches.
    Done,
}

/// What every topic that matches starts with.
pub fn fixed_start(filter: &str) -> &str {
    let (pattern, has_gaps) = (without_prefix(filter), gapped_pattern(filter).is_some());
    let is_fixed = |level: &&str| !(matches!(*level, "+" | "#") || has_gaps && *level == GAP);
    let length: usize = pattern.split('/').take_while(is_fixed).map(|level| level.len() + 1).sum();
    &pattern[..length.saturating_sub(1)]
}

/// How many ordinary steps this one may cost. A gap can make it go over the topic many times.
pub fn step_cost(filter: &str, topic: &[u8]) -> usize {
    1 + gapped_pattern(filter).map_or(0, |pattern| pattern.len() * topic.len() / 4096)
}

pub fn step(filter: &[u8], topic: &[u8]) -> Step {
    let gapped = filter.strip_prefix(MATCH_PREFIX.as_bytes());
    let at_gap = |left: &[u8]| gapped.is_some() && split_level(left).0 == GAP.as_bytes();
    let filter = gapped.unwrap_or(filter);
    if is_reserved(topic) && (matches!(filter.first(), Some(b'+' | b'#')) || at_gap(filter)) {
        return Step::SkipTo(vec![b'$' + 1]);
    }
    let (mut filter_left, mut topic_left) = (Some(filter), Some(topic));
    loop {
        if filter_left.is_some_and(at_gap) {
            return if levels_match(filter_left, topic_left) { Step::Match } else { Step::Next };
        }
        let Some(left) = topic_left else {
            return if matches!(filter_left, None | Some(b"#")) { Step::Match } else { Step::Next };
        };
        let matched = &topic[..topic.len() - left.len()];
        let Some((wanted, filter_rest)) = filter_left.map(split_level) else {
            return skip_subtree(matched);
        };
        let (level, topic_rest) = split_level(left);
        if wanted == b"#" {
            return Step::Match;
        }
        if wanted != b"+" && wanted != level {
            return match left.strip_prefix(wanted) {
                // Such as `a.b`, which sorts between `a` and `a/b`.
                Some([..b'/', ..]) => Step::SkipTo([matched, wanted, b"/"].concat()),
                _ if left < wanted => Step::SkipTo([matched, wanted].concat()),
                _ => skip_subtree(matched),
            };
        }
        (filter_left, topic_left) = (filter_rest, topic_rest);
    }
}

/// Goes past every topic that starts with `prefix`, which is empty or ends in a slash.
fn skip_subtree(prefix: &[u8]) -> Step {
    match prefix.split_last() {
        Some((slash, levels)) => Step::SkipTo([levels, &[slash + 1]].concat()),
        None => Step::Done,
    }
}
