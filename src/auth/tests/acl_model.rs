//! The compiled rules against a model that substitutes names and tries one line at a time.

use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::seeded_cases;
use crate::topic::{Step, step};

/// Each level that a rule can come to spell out, and one that none can. Filters have two levels
/// before any `#`, so three levels show every difference.
static TOPICS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let levels = ["a", "b", "", "$s", "%c", "%u", "%u-%c", "a-a", "a-b", "b-a", "b-b", "other"];
    let pairs = levels.iter().flat_map(|first| levels.map(|second| format!("{first}/{second}")));
    let deeper = pairs.flat_map(|pair| [format!("{pair}/other"), pair]);
    levels.map(String::from).into_iter().chain(deeper).collect()
});

#[derive(Clone, Debug)]
struct Rule {
    kind: &'static str,
    access: &'static str,
    filter: String,
}

fn filter() -> impl Strategy<Value = String> {
    let level = select(&["a", "b", "", "$s", "+", "+", "+", "%c", "%u", "%u-%c"][..]);
    (vec(level, 0..3), any::<bool>()).prop_map(|(mut levels, goes_on)| {
        levels.extend((goes_on || levels.join("/").is_empty()).then_some("#"));
        levels.join("/")
    })
}

fn rule() -> impl Strategy<Value = Rule> {
    let access = select(&["read", "write", "readwrite", "deny"][..]);
    (select(&["topic", "pattern"][..]), access, filter()).prop_map(|(kind, access, filter)| Rule {
        kind,
        access,
        filter,
    })
}

fn matches(filter: &str, topic: &str) -> bool {
    step(filter.as_bytes(), topic.as_bytes()) == Step::Match
}

/// The rules as they stand for one client, with its names filled in.
fn for_client(rules: &[Rule], user: Option<&str>, client_id: &str) -> Vec<Rule> {
    let (topics, mut patterns): (Vec<_>, Vec<_>) =
        rules.iter().cloned().partition(|rule| rule.kind == "topic");
    for (mark, name) in [("%c", Some(client_id)), ("%u", user)] {
        let is_denied = rules.iter().any(|rule| {
            (rule.kind, rule.access) == ("pattern", "deny") && rule.filter.contains(mark)
        });
        match name {
            Some("+") => patterns.clear(),
            Some("a/b") if is_denied => patterns.clear(),
            Some("a/b") | None => patterns.retain(|rule| !rule.filter.contains(mark)),
            Some(name) => {
                patterns.iter_mut().for_each(|rule| rule.filter = rule.filter.replace(mark, name));
            }
        }
    }
    let mut rules = [topics, patterns].concat();
    rules.sort_by_key(|rule| (rule.kind != "topic", rule.access != "deny"));
    rules
}

fn allows(rules: &[Rule], wanted: &str, topic: &str) -> bool {
    let mut relevant =
        rules.iter().filter(|rule| rule.access == "deny" || rule.access.contains(wanted));
    relevant.find(|rule| matches(&rule.filter, topic)).is_some_and(|rule| rule.access != "deny")
}

proptest! {
    #![proptest_config(seeded_cases(400))]

    #[test]
    fn permissions_agree_with_a_naive_model(
        rules in vec(rule(), 0..10),
        user in select(&[None, None, Some("a"), Some("a"), Some("b"), Some("a/b"), Some("+")][..]),
        client_id in select(&["a", "a", "b", "b", "b", "a/b", "+"][..]),
        filters in vec(filter(), 10),
    ) {
        let mut text = user.map_or(String::new(), |user| format!("user {user}\n"));
        text.extend(rules.iter().map(|rule| format!("{} {} {}\n", rule.kind, rule.access, rule.filter)));
        text += "user someone else\ntopic #";
        let permissions = load_acl(&text).unwrap().permissions(user, client_id).unwrap();
        let model = for_client(&rules, user, client_id);

        for topic in TOPICS.iter() {
            let found = (permissions.may_read(topic.as_bytes()), permissions.may_write(topic.as_bytes()));
            let expected = (allows(&model, "read", topic), allows(&model, "write", topic));
            prop_assert_eq!(found, expected, "{}", topic);
        }
        for filter in filters {
            let matched = TOPICS.iter().filter(|topic| matches(&filter, topic));
            let readable: Vec<_> = matched.map(|topic| allows(&model, "read", topic)).collect();
            let expected = match (readable.contains(&true), readable.contains(&false)) {
                (false, _) => AclScope::Nothing,
                (true, true) => AclScope::Some,
                (true, false) => AclScope::Everything,
            };
            prop_assert_eq!(permissions.read_scope(&filter), expected, "{}", filter);

            let last_gap = format!("$match/{}", filter.replace('#', "**"));
            prop_assert_eq!(permissions.read_scope(&last_gap), expected, "{}", last_gap);
            // These match topics too deep to list, so only a definite answer can be checked.
            let gaps = format!("$match/{}", filter.replace('+', "**"));
            let scope = permissions.read_scope(&gaps);
            for topic in TOPICS.iter().filter(|topic| scope != AclScope::Some && matches(&gaps, topic)) {
                prop_assert_eq!(allows(&model, "read", topic), scope == AclScope::Everything, "{}", gaps);
            }
        }
    }
}
