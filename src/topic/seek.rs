//! Finds the topics that match a filter in a sorted list, without looking at most of the rest.

use super::{is_reserved, split_level};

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

pub fn step(filter: &[u8], topic: &[u8]) -> Step {
    if is_reserved(topic) && matches!(filter.first(), Some(b'+' | b'#')) {
        return Step::SkipTo(vec![b'$' + 1]);
    }
    let (mut filter_left, mut topic_left) = (Some(filter), Some(topic));
    loop {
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
