use super::*;

fn permissions(text: &str, user: Option<&str>, client_id: &str) -> Arc<Permissions> {
    load_acl(text).unwrap().permissions(user, client_id).unwrap()
}

/// `r` and `w` for each topic, as `ls` shows them.
fn modes(permissions: &Permissions, topics: &[&str]) -> String {
    let mode = |topic: &&str| {
        let read = if permissions.may_read(topic.as_bytes()) { 'r' } else { '-' };
        let write = if permissions.may_write(topic.as_bytes()) { 'w' } else { '-' };
        format!("{read}{write}")
    };
    topics.iter().map(mode).collect::<Vec<_>>().join(" ")
}

#[test]
fn sections_are_for_their_user_and_patterns_for_all() {
    let text = "topic read lobby\nuser zoë 李\ntopic write  two words/é\npattern id/%c\n\
                user bo\ntopic bo\nuser zoë 李\ntopic read\n";
    let topics = ["lobby", "two words/é", "id/7", "bo", "read"];
    for text in [text, &untidy(text)] {
        assert_eq!(modes(&permissions(text, None, "7"), &topics), "r- -- rw -- --");
        assert_eq!(modes(&permissions(text, Some("zoë 李"), "7"), &topics), "-- -w rw -- rw");
        assert_eq!(modes(&permissions(text, Some("eve"), "8"), &topics), "-- -- -- -- --");
    }
}

#[test]
fn denials_win_but_topic_lines_outrank_patterns() {
    let text = "topic a/#\ntopic deny a/x\npattern a/x\ntopic read b\npattern deny b\npattern #";
    assert_eq!(modes(&permissions(text, None, "7"), &["a", "a/x", "b", "c"]), "rw -- r- rw");
}

#[test]
fn a_lone_carriage_return_is_refused_so_that_it_cannot_hide_a_denial() {
    for hidden in ["# no payroll\rtopic deny payroll", "topic a\rtopic deny payroll"] {
        let error = load_acl(&format!("topic #\n{hidden}\n")).err().expect(hidden).to_string();
        assert!(error.contains(":2: a carriage return"), "{error}");
    }
}

#[test]
fn only_a_rule_that_starts_with_a_dollar_reaches_such_topics() {
    let text = "topic #\npattern %c/#\ntopic read $SYS/load";
    assert_eq!(modes(&permissions(text, None, "$SYS"), &["$SYS/x", "$SYS/load"]), "-- r-");
}

#[test]
fn a_name_cannot_widen_a_pattern_or_dodge_a_denial() {
    let (text, topics) = ("pattern id/%c\npattern read all/#", ["id/a/b", "id/a", "all/a/b"]);
    assert_eq!(modes(&permissions(text, None, "a/b"), &topics), "-- -- r-");
    assert_eq!(modes(&permissions(text, None, "+"), &topics), "-- -- --");
    assert_eq!(modes(&permissions(text, Some("#"), "a"), &topics), "-- -- --");
    let text = format!("{text}\npattern deny all/%c");
    assert_eq!(modes(&permissions(&text, None, "a/b"), &topics), "-- -- --");
}

#[test]
fn a_group_line_closes_a_share_name_to_everyone_else() {
    let text = "group lobby\nuser ada\ngroup billing\ngroup $queue\nuser bo\ngroup billing";
    let joins = |user| {
        let permissions = permissions(text, user, "7");
        ["lobby", "billing", "$queue", "open"].map(|name| permissions.may_join(name))
    };
    assert_eq!(joins(None), [true, false, false, true]);
    assert_eq!(joins(Some("ada")), [false, true, true, true]);
    assert_eq!(joins(Some("bo")), [false, true, false, true]);
    assert_eq!(joins(Some("eve")), [false, false, false, true]);
}

#[test]
fn reach_stays_exact_among_many_rules_and_is_safe_where_it_gives_up() {
    let mut text: String = (0..10_000).map(|site| format!("topic read a/{site}/x\n")).collect();
    text += "topic read b/#\ntopic write c/#";
    let permissions = permissions(&text, None, "7");
    let scope =
        ["#", "a/+/x", "a/77/x", "a/77/y", "b/#", "c/#"].map(|text| permissions.read_scope(text));
    use AclScope::*;
    assert_eq!(scope, [Some, Some, Everything, Nothing, Everything, Nothing]);
    assert_eq!(permissions.read_scope("a/+/y"), Some);
}

#[test]
fn a_bad_line_is_located() {
    let deep = format!("topic {}", "a/".repeat(256));
    let lines = ["topics a", "topic", "topic raed a", "topic read a # note", "pattern a/#/b"];
    for line in lines.into_iter().chain(["user", "group", "group $share/a", &deep]) {
        let error = load_acl(&format!("# first\n\n{line}")).err();
        assert!(matches!(error, Some(AuthError::Invalid { line: 3, .. })), "{line}");
    }
}

#[test]
fn the_deepest_rule_and_the_longest_filters_fit_a_threads_stack() {
    let deepest = format!("topic read {}a", "+/".repeat(255));
    let permissions = permissions(&deepest, None, "7");
    for (levels, scope) in [("**/", AclScope::Some), ("+/", AclScope::Nothing)] {
        let filter = format!("$match/{}a", levels.repeat(65_000 / levels.len()));
        assert_eq!(permissions.read_scope(&filter), scope, "{levels}");
    }
    assert_ne!(
        permissions.read_scope(&format!("$match/{}a", "**/+/".repeat(13_000))),
        AclScope::Everything
    );
}
