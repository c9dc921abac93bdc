//! An ACL file is refused at the right line, or else decides as its lines do when tried one by one.
//! What it says of a whole filter has to hold for each topic.

#![no_main]

use std::collections::BTreeSet;

use divvy_fuzz::{files, naive};
use divvy_mqtt::auth::{AclScope, Auth};
use divvy_mqtt::config;

// The first line has a user, a client id, then topics and filters, with commas between.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((first_line, text)) = input.split_once('\n') else { return };
    let [user, client_id, ref probes @ ..] = Vec::from_iter(first_line.split(',').take(18))[..]
    else {
        return;
    };
    let auth = files::load(text, |file| {
        Auth::load(&config::Auth { acl_file: Some(file.into()), ..Default::default() })
    });
    let (Some(auth), user) = (auth, Some(user).filter(|user| !user.is_empty())) else { return };
    let permissions = auth.permissions(user, client_id).unwrap();
    let model = Model::new(text, user, client_id);

    // Topics that are made from the filters lie on the borders between rules.
    let filters =
        probes.iter().copied().chain(model.rules.iter().take(16).map(|rule| &*rule.filter));
    let topics = filters.map(|it| it.replace("$match/", "").replace(['+', '#'], "x"));
    let topics = BTreeSet::from_iter(topics.filter(|topic| naive::is_topic_name(topic)));
    for topic in &topics {
        assert_eq!(permissions.may_read(topic.as_bytes()), model.allows("read", topic), "{topic}");
        assert_eq!(
            permissions.may_write(topic.as_bytes()),
            model.allows("write", topic),
            "{topic}"
        );
    }
    for filter in probes.iter().filter(|filter| naive::is_pattern(filter)) {
        let reach = permissions.read_scope(filter);
        for topic in
            topics.iter().filter(|it| reach != AclScope::Some && naive::matches(filter, it))
        {
            assert_eq!(
                model.allows("read", topic),
                reach == AclScope::Everything,
                "{filter} {topic}"
            );
        }
    }
    for name in probes {
        let members = || model.groups.iter().filter(|(group, _)| group == name);
        let may_join = members().next().is_none() || members().any(|&(_, owner)| owner == user);
        assert_eq!(permissions.may_join(name), may_join);
    }
});

/// The file as it stands for one client.
struct Model<'a> {
    /// In the order in which they count.
    rules: Vec<Rule<'a>>,
    /// Each ShareName with a user who may join it.
    groups: Vec<(&'a str, Option<&'a str>)>,
}

struct Rule<'a> {
    is_pattern: bool,
    access: &'a str,
    filter: String,
    starts_with_dollar: bool,
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find([' ', '\t']).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

impl<'a> Model<'a> {
    fn new(text: &'a str, user: Option<&str>, client_id: &str) -> Self {
        let (mut rules, mut groups, mut section) = (Vec::new(), Vec::new(), None);
        let mut forfeits_patterns = [client_id, user.unwrap_or("")].concat().contains(['+', '#']);
        for line in text.lines() {
            let (kind, rest) = split_word(line.trim_start_matches('\u{feff}').trim_ascii());
            let (access, written) = match split_word(rest) {
                (filter, "") => ("readwrite", filter),
                both => both,
            };
            let mut filter = Some(written.to_string());
            match kind {
                "user" => section = Some(rest),
                "group" => groups.push((rest, section)),
                "topic" => filter = filter.filter(|_| section == user),
                _ => {}
            }
            if kind == "pattern" {
                for (mark, name) in [("%c", Some(client_id)), ("%u", user)] {
                    let has_slash = name.is_some_and(|name| name.contains('/'));
                    forfeits_patterns |= access == "deny" && written.contains(mark) && has_slash;
                }
                filter = fill(written, user, client_id);
            }
            if let ("topic" | "pattern", Some(filter)) = (kind, filter) {
                let starts_with_dollar = written.starts_with('$');
                rules.push(Rule {
                    is_pattern: kind == "pattern",
                    access,
                    filter,
                    starts_with_dollar,
                });
            }
        }
        rules.retain(|rule| !(rule.is_pattern && forfeits_patterns));
        rules.sort_by_key(|rule| (rule.is_pattern, rule.access != "deny"));
        Self { rules, groups }
    }

    fn allows(&self, wanted: &str, topic: &str) -> bool {
        let applies = |rule: &&Rule| {
            (rule.access == "deny" || rule.access.contains(wanted))
                && rule.starts_with_dollar == topic.starts_with('$')
                // Under a first level, a name that starts with `$` has no special meaning.
                && naive::matches(&format!("/{}", rule.filter), &format!("/{topic}"))
        };
        self.rules.iter().find(applies).is_some_and(|rule| rule.access != "deny")
    }
}

/// `None` if a name that the pattern needs is missing, or is not one level.
fn fill(pattern: &str, user: Option<&str>, client_id: &str) -> Option<String> {
    let mut pieces = pattern.split('%');
    let start = pieces.next()?.to_string();
    pieces.try_fold(start, |filled, piece| {
        let (name, rest) = match piece.split_at_checked(1) {
            Some(("c", rest)) => (client_id, rest),
            Some(("u", rest)) => (user?, rest),
            _ => ("%", piece),
        };
        (!name.contains('/')).then(|| filled + name + rest)
    })
}
