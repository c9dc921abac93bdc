use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::seeded_cases;

/// The rules of section 4.7 and of `$match/`, with no thought for speed.
fn naive_match(filter: &str, topic: &str) -> bool {
    fn levels(filter: &[&str], topic: &[&str]) -> bool {
        match (filter, topic) {
            ([], []) => true,
            (["#", rest @ ..], _) => (0..=topic.len()).any(|skip| levels(rest, &topic[skip..])),
            ([wanted, filter @ ..], [level, topic @ ..]) => {
                (*wanted == "+" || wanted == level) && levels(filter, topic)
            }
            _ => false,
        }
    }
    let filter = filter.strip_prefix("$match/").map_or(filter.into(), |it| it.replace("**", "#"));
    let (wanted, given): (Vec<_>, Vec<_>) =
        (filter.split('/').collect(), topic.split('/').collect());
    !(topic.starts_with('$') && filter.starts_with(['+', '#'])) && levels(&wanted, &given)
}

/// Chosen to sort on both sides of the slash.
const LEVELS: &[&str] =
    &["a", "a.", "a0", "b", "", "$s", "**", "é", "a-level-too-long-to-be-inline"];

fn topic() -> impl Strategy<Value = String> {
    // Few kinds of level make topics that match in several ways.
    prop_oneof![vec(select(LEVELS), 1..5), vec(select(&["a", "b"][..]), 1..8)]
        .prop_map(|levels| levels.join("/"))
}

fn filter() -> impl Strategy<Value = String> {
    let level = prop_oneof![2 => select(LEVELS), 1 => Just("+")];
    let levels = prop_oneof![vec(level, 0..4), vec(select(&["a", "b", "+", "**", "**"][..]), 0..6)];
    (select(&["", "$match/"][..]), levels, select(&["#", "+", "a", "a.", "**"][..])).prop_map(
        |(prefix, levels, last)| prefix.to_owned() + &[levels, vec![last]].concat().join("/"),
    )
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    #[test]
    fn the_trie_agrees_with_a_naive_matcher(
        added in btree_set(filter(), 0..60),
        removed in btree_set(filter(), 0..30),
        topics in vec(topic(), 30),
    ) {
        let mut trie = Trie::default();
        added.iter().for_each(|filter| trie.update(filter, |value| *value = Some(filter.into())));
        removed.iter().for_each(|filter| trie.update(filter, |value| *value = None));
        for topic in topics {
            let mut found: Vec<&String> = Vec::new();
            trie.find(topic.as_bytes(), |filter: &&String| found.push(filter));
            found.sort();
            let expected = added.difference(&removed).filter(|filter| naive_match(filter, &topic));
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
        added.iter().for_each(|filter| trie.update(filter, |value| *value = None));
        prop_assert!(trie.is_empty());
    }

    #[test]
    fn any_word_is_one_literal_level_and_comes_back(word in "[%2Ff/+#*é\\x00\\x85]{0,6}") {
        let level = escape_level(&word);
        prop_assert!(level != GAP && !level.contains(['/', '+', '#']));
        prop_assert!(!level.contains(char::is_control));
        prop_assert_eq!(unescape_level(&level), word);
    }

    #[test]
    fn seeking_skips_no_matching_topic(filter in filter(), topics in btree_set(topic(), 0..200)) {
        let sorted: BTreeSet<Vec<u8>> = topics.iter().map(|topic| topic.clone().into()).collect();
        let (mut found, mut from) = (Vec::new(), Vec::from(fixed_start(&filter)));
        while let Some(topic) = sorted.range(from..).next() {
            from = [topic, &b"\0"[..]].concat();
            match step(filter.as_bytes(), topic) {
                Step::Match => found.push(str::from_utf8(topic).unwrap()),
                Step::Next => {}
                Step::SkipTo(later) => {
                    prop_assert!(later > *topic);
                    from = later;
                }
                Step::Done => break,
            }
        }
        let expected = topics.iter().filter(|topic| naive_match(&filter, topic));
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn shared_filters_split_into_name_and_pattern() {
    let parts = |text| Filter::parse(text).map(|filter| (filter.share_name, filter.pattern));
    assert_eq!(parts("$share/team/a/+"), Ok((Some("team"), "a/+")));
    assert_eq!(parts("$queue/a/#"), Ok((Some("$queue"), "a/#")));
    assert_eq!(parts("$shared/a"), Ok((None, "$shared/a")));
}

#[test]
fn misplaced_wildcards_and_incomplete_shares_are_refused() {
    let plain = ["", "a#", "#/a", "a/+b", "++", "$match/", "$match/#/a"];
    let shared = ["$share/t", "$share//t", "$share/g/", "$share/+/t", "$share/a#/t", "$queue/"];
    let named = ["$queue/$match/", "$share/g/$address/a"];
    for text in plain.into_iter().chain(shared).chain(named) {
        assert!(Filter::parse(text).is_err(), "{text:?} was accepted");
    }
}

#[test]
fn depth_counts_empty_levels() {
    assert!(!is_deeper_than(b"//", 3));
    assert!(is_deeper_than(b"///", 3));
}

/// Trying every way to fill these gaps would never end.
#[test]
fn many_gaps_do_not_multiply_the_work() {
    let topic = ["a"; 120].join("/");
    for (last, matches) in [("a", 1), ("b", 0)] {
        let filter = format!("$match/{}{last}", "**/a/".repeat(60));
        let (mut trie, mut found) = (Trie::default(), 0);
        trie.update(&filter, |value| *value = Some(Box::new(())));
        trie.find(topic.as_bytes(), |()| found += 1);
        assert_eq!(found, matches);
        assert_eq!(step(filter.as_bytes(), topic.as_bytes()) == Step::Match, matches == 1);
    }
}
