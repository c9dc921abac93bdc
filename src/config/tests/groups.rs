use super::*;

#[test]
fn a_group_inherits_from_its_name_and_then_from_the_defaults() {
    let config = parse(
        r#"
        [group_defaults]
        linger = "0s"
        prefetch = 1
        durable = false
        retry_delay = "10m"
        dead_letter_expiry = "1h"
        [[group]]
        name = "workers"
        filter = "orders/#"
        keep = true
        key = "user_property:customer"
        max_attempts = 3
        [[group]]
        name = "workers"
        strategy = "hash"
        prefetch = 2
        ack_timeout = "4s"
        max_backlog = 5
        max_retry_delay = "2m"
        on_refusal = "retry"
        ack = "explicit"
        dedup_window = "1h"
        overflow = "drop_oldest"
        "#,
    );
    let orders = GroupSettings {
        keep: true,
        durable: false,
        retry_delay: Duration::from_mins(2),
        max_retry_delay: Duration::from_mins(2),
        on_refusal: OnRefusal::Retry,
        ack: AckMode::Explicit,
        dedup_window: Duration::from_secs(3600),
        strategy: Strategy::Hash(HashKey::UserProperty("customer".into())),
        prefetch: Some(2),
        ack_timeout: Duration::from_secs(4),
        max_attempts: 3,
        linger: Duration::ZERO,
        dead_letter_expiry: Some(Duration::from_hours(1)),
        max_backlog: Some(5),
        overflow: Overflow::DropOldest,
    };
    assert_eq!(config.group_settings("workers", "orders/#"), &orders);
    assert_eq!(config.group_settings("workers", "other").strategy, Strategy::Hash(HashKey::Topic));
    assert_eq!(config.group_settings("others", "orders/#").prefetch, Some(1));
    assert_eq!(config.group_settings("others", "t").max_retry_delay, Duration::from_mins(10));
}

#[test]
fn a_hash_key_is_inherited_only_by_groups_that_hash() {
    let config = parse(
        "group_defaults = { strategy = 'hash', key = 'payload' }
         group = [{ name = 'a', strategy = 'hash' }, { name = '$queue', strategy = 'sticky' }]",
    );
    assert_eq!(config.group_settings("a", "t").strategy, Strategy::Hash(HashKey::Payload));
    assert_eq!(config.group_settings("$queue", "t").strategy, Strategy::Sticky);
}

#[test]
fn contradictory_group_settings_are_refused() {
    for (setting, cause) in [
        ("key = 'topic'", "`strategy = \"hash\"`"),
        ("keep = true", "needs a `filter`"),
        ("overflow = 'end_session'", "no session to end"),
        ("max_retry_delay = '1s'\nretry_delay = '2s'", "shorter than `retry_delay`"),
        ("dedup_window = '31d'", "at most 30 days"),
        ("on_refusal = 'drop'", "`dead_letter` or `retry`"),
        ("filter = 'a/#/b'", "invalid topic filter"),
        ("filter = '$share/g/t'", "only the FILTER"),
        ("[[group]]\nname = 'g'", "same `name` and `filter`"),
        ("[[group]]\nprefetch = 1", "needs a `name`"),
    ] {
        assert_refused(&format!("[[group]]\nname = 'g'\n{setting}"), 3, cause);
    }
    assert_refused("[group_defaults]\nkeep = true", 2, "belongs in a [[group]]");
    for name in ["", "a/b", "+", "a#"] {
        assert_refused(&format!("[[group]]\nname = '{name}'"), 2, "without / + #");
    }
}
