//! Each line is tried as a filter, a name, a word and a topic. The trie and the walk through sorted
//! topics have to find what a naive matcher finds.

#![no_main]

use std::collections::BTreeSet;

use divvy_fuzz::naive;
use divvy_mqtt::group::GroupName;
use divvy_mqtt::topic::*;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines = Vec::from_iter(text.split('\n').take(16));
    let mut patterns = BTreeSet::new();
    for line in &lines {
        check_escaping(line);
        let filters = filters_of_name(line).into_iter().chain([line.to_string()]);
        patterns.extend(filters.filter_map(|filter| pattern_of(&filter)));
    }
    let topics = BTreeSet::from_iter(lines.into_iter().filter(|line| naive::is_topic_name(line)));
    patterns.iter().for_each(|pattern| check_seeking(pattern, &topics));
    check_trie(patterns, &topics);
});

fn check_escaping(word: &str) {
    let level = escape_level(word);
    assert!(!level.contains(['/', '+', '#']) && !level.contains(char::is_control) && level != GAP);
    assert_eq!(unescape_level(&level), word);
}

fn pattern_of(text: &str) -> Option<String> {
    let naive_pattern = match text.splitn(3, '/').collect::<Vec<_>>()[..] {
        ["$share", name, pattern] if !name.is_empty() && !name.contains(['+', '#']) => pattern,
        ["$share", _, ..] => "",
        _ => text.strip_prefix("$queue/").unwrap_or(text),
    };
    let filter = Filter::parse(text).ok();
    let expected = Some(naive_pattern).filter(|pattern| naive::is_pattern(pattern));
    assert_eq!(filter.map(|filter| filter.pattern), expected);
    let filter = filter?;
    if let Some(name) = filter.share_name {
        assert_eq!(Filter::parse(&GroupName::new(name, filter.pattern).to_string()), Ok(filter));
    }
    Some(filter.pattern.into())
}

/// However a name is declared, it stands for a valid filter that stays within the name.
fn filters_of_name(text: &str) -> Vec<String> {
    let Some(Ok(named)) = text.strip_prefix(ADDRESS_PREFIX).map(Named::parse) else {
        return Vec::new();
    };
    let check = |filter: &String| {
        let pattern = Filter::parse(filter).unwrap().pattern;
        assert_eq!(fixed_start(pattern).split('/').next(), Some(named.name));
    };
    named.possible_filters().inspect(check).collect()
}

fn check_seeking(pattern: &str, topics: &BTreeSet<&str>) {
    let matching = Vec::from_iter(topics.iter().filter(|topic| naive::matches(pattern, topic)));
    assert!(matching.iter().all(|topic| topic.starts_with(fixed_start(pattern))));
    for topic in topics {
        let next_match = matching.iter().find(|other| **other >= topic).map(|it| it.as_bytes());
        match step(pattern.as_bytes(), topic.as_bytes()) {
            Step::Match => assert_eq!(next_match, Some(topic.as_bytes())),
            Step::Next => assert_ne!(next_match, Some(topic.as_bytes())),
            Step::Done => assert_eq!(next_match, None),
            Step::SkipTo(next) => {
                assert!(topic.as_bytes() < &next[..], "the walk would never end");
                assert!(next_match.is_none_or(|found| found >= &next[..]));
            }
        }
    }
}

/// Looks at the trie when it is full, and after each removal.
fn check_trie(mut patterns: BTreeSet<String>, topics: &BTreeSet<&str>) {
    let mut trie = Trie::default();
    for pattern in &patterns {
        assert_eq!(trie.update(pattern, |value| value.replace(Box::new(pattern.clone()))), None);
    }
    while !patterns.is_empty() {
        for topic in topics {
            let mut found = Vec::new();
            trie.find(topic.as_bytes(), |pattern| found.push(pattern));
            found.sort();
            assert_eq!(
                found,
                Vec::from_iter(patterns.iter().filter(|it| naive::matches(it, topic)))
            );
        }
        let pattern = patterns.pop_first().unwrap();
        assert_eq!(trie.update(&pattern, Option::take).as_deref(), Some(&pattern));
    }
    assert!(trie.is_empty());
}
