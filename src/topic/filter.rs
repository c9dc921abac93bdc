//! The syntax of topic filters, plain and shared.

use super::{ADDRESS_PREFIX, ASSERT_PREFIX, without_prefix};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TopicError(pub &'static str);

/// What a client subscribes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter<'a> {
    /// The ShareName of `$share/NAME/…`, or `$queue` for `$queue/…`.
    pub share_name: Option<&'a str>,
    /// What topics are matched against, with its `$match/` if it has one.
    pub pattern: &'a str,
}

impl<'a> Filter<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TopicError> {
        let (share_name, pattern) = match text.split_once('/') {
            Some(("$share", rest)) => match rest.split_once('/') {
                None => return Err(TopicError("a shared filter is $share/NAME/FILTER")),
                Some((name, _)) if name.is_empty() || name.contains(['+', '#']) => {
                    return Err(TopicError("a ShareName may not be empty or hold + or #"));
                }
                Some((name, pattern)) => (Some(name), pattern),
            },
            Some((name @ "$queue", pattern)) => (Some(name), pattern),
            _ => (None, text),
        };
        check_filter(pattern).map(|()| Self { share_name, pattern })
    }
}

/// Checks where a filter has its wildcards [MQTT-4.7.1-1, -2].
pub fn check_filter(filter: &str) -> Result<(), TopicError> {
    if filter.starts_with(ADDRESS_PREFIX) || filter.starts_with(ASSERT_PREFIX) {
        return Err(TopicError("$address/ and $assert/ work only at the start of a subscription"));
    }
    let filter = without_prefix(filter);
    if filter.is_empty() {
        return Err(TopicError("the topic filter is empty"));
    }
    let mut levels = filter.split('/').peekable();
    while let Some(level) = levels.next() {
        if level == "#" && levels.peek().is_some() {
            return Err(TopicError("# must be the last level of a filter"));
        }
        if level.len() > 1 && level.contains(['+', '#']) {
            return Err(TopicError("+ and # must each take a whole level of a filter"));
        }
    }
    Ok(())
}
