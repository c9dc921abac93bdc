//! `auth.client_id`: which client ids a user may take.

use serde::Deserialize;
use toml::Value;

const MAX_PATTERNS: usize = 16;
/// Bounds the names that are looked up for one id. No stored user has a longer one.
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct ClientIds(Vec<Pattern>);

#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    start: String,
    /// The text after `%u`, if there is a `%u`.
    after_user: Option<String>,
    /// Whether it ends in `*`.
    is_open: bool,
}

impl ClientIds {
    /// Under `%u*`, `pump-10` fits the user `pump-1` too. So an id belongs to the longest name that
    /// it fits, among the client's own and those that are `listed`.
    pub fn allow(&self, id: &str, user: Option<&str>, is_listed: impl Fn(&str) -> bool) -> bool {
        let own_length = |pattern: &Pattern| match pattern.after_user {
            Some(_) => user.filter(|user| pattern.fits(id, user)).map(str::len),
            None => pattern.fits(id, "").then_some(0),
        };
        let Some(length) = self.0.iter().filter_map(own_length).max() else { return is_random(id) };
        !self.0.iter().any(|pattern| pattern.names(id, length + 1).any(&is_listed))
    }
}

/// As the broker assigns them and its commands choose them. No device depends on such an id.
fn is_random(id: &str) -> bool {
    id.strip_prefix("divvy-").is_some_and(|digits| {
        matches!(digits.len(), 16 | 32) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let fixed = text.strip_suffix('*').unwrap_or(text);
        let (start, after) = fixed.split_once("%u").map_or((fixed, None), |it| (it.0, Some(it.1)));
        if text.is_empty() || [start].into_iter().chain(after).any(|it| it.contains(['*', '%'])) {
            return Err("a pattern is text with at most one %u, and may end in *");
        }
        Ok(Self { start: start.into(), after_user: after.map(Into::into), is_open: fixed != text })
    }

    fn fits(&self, id: &str, user: &str) -> bool {
        let mut parts = [&*self.start, user].into_iter().chain(self.after_user.as_deref());
        parts.try_fold(id, str::strip_prefix).is_some_and(|rest| self.is_open || rest.is_empty())
    }

    /// The names of `shortest` bytes or more that `id` would fit.
    fn names<'a>(&'a self, id: &'a str, shortest: usize) -> impl Iterator<Item = &'a str> {
        let rest = id.strip_prefix(&self.start).filter(|_| self.after_user.is_some()).unwrap_or("");
        let starts = (shortest..=rest.len().min(MAX_NAME_BYTES)).filter_map(|end| rest.get(..end));
        starts.filter(move |name| self.fits(id, name))
    }
}

impl TryFrom<Value> for ClientIds {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a pattern such as \"%u:*\", or a list of 1 to 16";
        let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if !(1..=MAX_PATTERNS).contains(&values.len()) {
            return Err(EXPECTED);
        }
        let parse = |value: &Value| Pattern::parse(value.as_str().ok_or(EXPECTED)?);
        values.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(patterns: &[&str], id: &str, user: Option<&str>) -> bool {
        let ids = ClientIds::try_from(Value::from(patterns.to_vec())).unwrap();
        ids.allow(id, user, |name| ["pump-1", "pump-10", "guest-book"].contains(&name))
    }

    #[test]
    fn an_id_has_to_fit_some_pattern() {
        let patterns = ["%u", "app/%u:*", "guest-*"];
        for (id, user, expected) in [
            ("ada", Some("ada"), true),
            ("ada2", Some("ada"), false),
            ("app/ada:", Some("ada"), true),
            ("app/ada:é", Some("ada"), true),
            ("app/bo:1", Some("ada"), false),
            ("ada", Some("a*"), false),
            ("ada", None, false),
            ("app/:1", None, false),
            ("guest-7", None, true),
            ("divvy-0123456789abcdef", None, true),
            ("divvy-pump", Some("ada"), false),
        ] {
            assert_eq!(allows(&patterns, id, user), expected, "{id} {user:?}");
        }
    }

    #[test]
    fn an_id_belongs_to_the_longest_listed_name_that_fits() {
        assert!(allows(&["%u*"], "pump-1-a", Some("pump-1")));
        assert!(allows(&["%u*"], "pump-10-a", Some("pump-10")));
        assert!(!allows(&["%u*"], "pump-10-a", Some("pump-1")));
        assert!(!allows(&["%u", "guest-*"], "guest-book", None));
    }

    #[test]
    fn a_pattern_that_would_not_mean_what_it_seems_to_is_refused() {
        for text in ["", "*%u", "%u%u", "%c", "%u**"] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }
}
