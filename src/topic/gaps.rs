//! `$match/` filters, in which a `**` level is a gap that any number of levels may fill.

use super::split_level;

pub const MATCH_PREFIX: &str = "$match/";
pub const GAP: &str = "**";

/// What follows `$match/`, if the filter starts with that.
#[inline]
pub fn gapped_pattern(filter: &str) -> Option<&str> {
    filter.strip_prefix(MATCH_PREFIX)
}

/// The part of a filter that is compared with topics.
pub fn without_prefix(filter: &str) -> &str {
    gapped_pattern(filter).unwrap_or(filter)
}

/// Whether the levels of a pattern match those of a topic. `None` is no levels at all.
///
/// Only the latest gap ever grows: whatever an earlier one could swallow, it can too. So each
/// level of the topic starts at most one pass over the pattern.
pub(super) fn levels_match(mut pattern: Option<&[u8]>, mut topic: Option<&[u8]>) -> bool {
    let mut after_gap = None;
    loop {
        match (pattern.map(split_level), topic.map(split_level)) {
            (None, None) | (Some((b"#", _)), _) => return true,
            (Some((wanted, rest)), _) if wanted == GAP.as_bytes() => {
                (pattern, after_gap) = (rest, Some((rest, topic)));
            }
            (Some((wanted, pattern_rest)), Some((level, topic_rest)))
                if wanted == b"+" || wanted == level =>
            {
                (pattern, topic) = (pattern_rest, topic_rest);
            }
            _ => {
                let Some((rest, Some(unswallowed))) = after_gap else { return false };
                (pattern, topic) = (rest, split_level(unswallowed).1);
                after_gap = Some((pattern, topic));
            }
        }
    }
}
