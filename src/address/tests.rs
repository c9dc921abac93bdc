use proptest::prelude::*;

use super::*;
use crate::protocol::QoS;
use crate::seeded_cases;
use crate::topic::{Named, Step, Trie, step};

#[track_caller]
fn address(text: &str) -> Address {
    text.parse().unwrap()
}

/// Asks both the trie and the search for retained messages.
fn receives(wanted: &str, subject: &str) -> bool {
    let filter = Named::parse(&address(&format!("n/{wanted}")).pattern()).unwrap().filter(None);
    let topic = address(&format!("n/{subject}")).topic();
    let (mut trie, mut is_found) = (Trie::default(), false);
    trie.update(&filter, |value| *value = Some(Box::new(())));
    trie.find(topic.as_bytes(), |()| is_found = true);
    assert_eq!(step(filter.as_bytes(), topic.as_bytes()) == Step::Match, is_found);
    is_found
}

#[test]
fn a_star_is_one_word_and_a_hash_is_any_number() {
    assert!(receives("a.#.b", "a.b") && receives("a.#.b", "a..x.y.b"));
    assert!(!receives("a.#.b", "a.b."));
    assert!(receives("*.x", ".x") && !receives("*.x", "x"));
    assert!(receives("a.#.b.#.c", "a.b.c"));
    assert!(receives("*.*.*.#", "x.y.z") && !receives("*.*.*.#", "x.y"));
}

#[test]
fn what_is_special_only_to_mqtt_is_literal_in_a_word() {
    assert_eq!(address("news/usa.a/b.c++.100%").topic(), "news/usa/a%2Fb/c%2B%2B/100%");
    assert!(receives("*", "a/b") && !receives("a.b", "a/b"));
    assert!(receives("+", "+") && !receives("+", "a"));
    assert!(receives("**", "**") && !receives("**", "a"));
    assert_eq!(address_of("a%2Fb/c%2B/d"), r#""a/b"/c+.d"#);
}

#[test]
fn the_name_ends_at_the_first_unquoted_slash_or_semicolon() {
    for (text, name, subject) in [
        ("amq.topic", "amq.topic", None),
        (" a b / c/d ; {} ", "a b", Some("c/d")),
        (r#""a/b"';'/'x; '"#, "a/b;", Some("x; ")),
        (r"a\/\x41\u00e9\;/", "a/Aé;", None),
    ] {
        let parsed = address(text);
        assert_eq!((&*parsed.name, parsed.subject.as_deref()), (name, subject));
    }
}

#[test]
fn options_nest_and_take_quotes_and_trailing_commas() {
    let parsed = address(
        r#"q; {create: sender, 'assert': "always", delete: never, mode: browse,
               node: {type: queue, durable: True,},
               link: {name: -1.5, durable: true, reliability: at-most-once}, }"#,
    );
    let expected = Options {
        create: Policy::Only(Role::Sender),
        assert: Policy::Always,
        delete: Policy::Never,
        browses: true,
        node_type: Some(NodeType::Queue),
        link: Link { name: Some("-1.5".into()), is_durable: true, qos: QoS::AtMostOnce },
    };
    assert_eq!(parsed.options, expected);
}

#[test]
fn a_mistake_is_told_with_its_column() {
    for (text, message) in [
        ("/a", "column 1: expected a name, found '/'"),
        ("é; {create always}", "column 12: expected ':', found 'a'"),
        ("q; {create: always", "column 19: expected ',' or '}', found the end"),
        ("q; {create: }", "column 13: expected a value"),
        ("q; create", "column 4: expected '{'"),
        ("q; {} x", "column 7: expected the end"),
        ("q/'a", "column 3: this quote is never closed"),
        (r"q\ud800", "column 2: this escape needs 4"),
        ("q; {mode: [1, 2]}", "column 11: `mode` must be one of consume, browse"),
        ("q; {link: {durable: true}}", "column 11: `link` must be given a name"),
        ("q; {node: {durable: false}}", "column 21: `durable` must be true, since every queue"),
        (
            "q; {node: {x-bindings: [{a: 1}, [],]}}",
            "column 12: the option `node.x-bindings` is not",
        ),
        (&format!("q; {{a: {}", "[".repeat(100_000)), "column 39: expected less nesting"),
    ] {
        let error = text.parse::<Address>().unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded_cases(2000))]

    #[test]
    fn any_text_is_a_valid_subscription_or_a_mistake_within_it(
        text in r#"[aux0é$*#+./;:,{}\[\]'"\\ ]{0,12}"#,
    ) {
        match text.parse::<Address>() {
            Ok(parsed) => {
                prop_assert!(Named::parse(&parsed.pattern()).is_ok());
                prop_assert_eq!(address(&address_of(&parsed.topic())).topic(), parsed.topic());
            }
            Err(error) => prop_assert!((1..=text.chars().count() + 1).contains(&error.column)),
        }
    }
}
