//! The syntax of one line of an ACL file.

use super::access::Access;
use super::rules::MAX_LEVELS;
use crate::topic::{check_filter, gapped_pattern, is_deeper_than};

pub enum Statement<'a> {
    User(&'a str),
    Topic(Access, &'a str),
    Pattern(Access, &'a str),
    Group(&'a str),
    CloseGroups,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        match split_word(text) {
            ("user", "") => Err("`user` needs a name"),
            ("user", name) => Ok(Self::User(name)),
            ("topic", rule) => parse_rule(rule).map(|(access, filter)| Self::Topic(access, filter)),
            ("pattern", rule) => {
                parse_rule(rule).map(|(access, filter)| Self::Pattern(access, filter))
            }
            ("group", name) if name.is_empty() || name.contains(['/', '+', '#']) => {
                Err("`group` needs a ShareName or $queue, without /, + or #")
            }
            ("group", name) => Ok(Self::Group(name)),
            ("groups", "closed") => Ok(Self::CloseGroups),
            ("groups", _) => Err("the only line that starts with `groups` is `groups closed`"),
            _ => Err("a line starts with `user`, `topic`, `pattern`, `group`, `groups` or #"),
        }
    }
}

/// A lone word is the filter. So a filter with spaces needs its access spelt out.
fn parse_rule(rule: &str) -> Result<(Access, &str), &'static str> {
    let (access, filter) = match split_word(rule) {
        (filter, "") | ("readwrite", filter) => (Access::READ | Access::WRITE, filter),
        ("read", filter) => (Access::READ, filter),
        ("write", filter) => (Access::WRITE, filter),
        ("deny", filter) => (Access::DENY, filter),
        _ => return Err("expected `read`, `write`, `readwrite` or `deny` before the filter"),
    };
    if gapped_pattern(filter).is_some() {
        return Err("a rule takes a plain filter, not one with $match/");
    }
    check_filter(filter).map_err(|error| error.0)?;
    if is_deeper_than(filter.as_bytes(), MAX_LEVELS) {
        return Err("the filter has more than 256 levels");
    }
    Ok((access, filter))
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_ascii_start())
}
