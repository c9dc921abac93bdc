//! Paging, searching, and messages of every kind.

use serde_json::json;

use super::*;

/// Follows the cursors, and returns one field of each item, page by page.
fn pages(api: &Api, path: &str, query: &[(&str, &str)], field: &str) -> Vec<String> {
    let mut page = api.get(path, query);
    let mut pages = vec![column(&page, field).join(",")];
    while let Some(cursor) = page["next"].as_str() {
        page = api.get(path, &[query, &[("cursor", cursor)]].concat());
        pages.push(column(&page, field).join(","));
    }
    pages
}

fn retain(broker: &Broker, topics: &[&str]) {
    broker.publish_all(topics.iter().map(|topic| Message::new(topic, "x").retained()).collect());
}

#[test]
fn clients_come_sorted_in_pages_and_can_be_searched() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let _clients = ["d", "Pump-1", "a", "pump-2", "c"].map(|id| broker.connect(&Connect::new(id)));
    let by_two = pages(&api, "clients", &[("limit", "2")], "client_id");
    assert_eq!(by_two, ["Pump-1,a", "c,d", "pump-2"]);
    let found = api.get("clients", &[("search", "PUMP"), ("limit", "1")]);
    assert_eq!(json!([found["total"], found["next"]]), json!([2, "pump-2"]));
    let place = |cursor| api.get("clients", &[("limit", "2"), ("cursor", cursor)])["place"].clone();
    assert_eq!(place(""), json!({"offset": 0, "previous": null}));
    assert_eq!(place("d"), json!({"offset": 3, "previous": "a"}));
    assert_eq!(place("z"), json!({"offset": 5, "previous": "d"}));
}

#[test]
fn a_backlog_is_paged_and_searched_by_content() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    broker.publish_all(numbered("jobs/a", 12));
    let list = |more| pages(&api, "group/backlog", &[OF_JOBS[0], more], "payload");
    assert_eq!(list(("limit", "5")), ["0,1,2,3,4", "5,6,7,8,9", "10,11"]);
    assert_eq!(list(("search", "1")), ["1,10,11"]);
    assert_eq!(list(("cursor", &u64::MAX.to_string())), [""]);

    let all = api.get("group/backlog", OF_JOBS);
    let from = |cursor| [OF_JOBS[0], ("id", column(&all, "id")[5]), ("cursor", cursor)];
    let found = |cursor| pages(&api, "group/backlog", &from(cursor), "payload");
    assert_eq!([found("5"), found("6")], [["5"], [""]]);
}

#[test]
fn retained_messages_are_listed_by_filter_and_deleted() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    retain(&broker, &["a/1/t", "a/2/t", "a/2/u", "a/3/t", "b"]);
    let query = &[("filter", "a/+/t"), ("limit", "2")];
    assert_eq!(pages(&api, "retained", query, "topic"), ["a/1/t,a/2/t", "a/3/t"]);
    assert_eq!(pages(&api, "retained", &[("search", "/2/")], "topic"), ["a/2/t,a/2/u"]);

    api.call("DELETE", "retained/message", &[("topic", "b")]);
    broker.subscriber("b", 1).expect_nothing();
    assert_eq!(api.get("status", &[])["retained"], 4);
}

#[test]
fn the_tree_has_one_entry_for_each_message_or_branch_of_a_level() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    retain(&broker, &["/x", "a", "a.b", "a/", "a//x", "a/b/c", "a/b/d", "a/é", "a0"]);
    let level = |path| pages(&api, "retained/tree", &[("path", path), ("limit", "3")], "path");
    assert_eq!(level(""), ["$SYS/,/,a", "a.b,a/,a0"]);
    assert_eq!(level("a/"), ["a/,a//,a/b/", "a/é"]);
    assert_eq!(level("/"), ["/x"]);
    assert_eq!(level("none/"), [""]);
}

#[test]
fn retained_messages_are_counted_across_slices_and_a_prefix_finds_dollar_topics() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let many: Vec<_> = (100..300).map(|number| format!("a/{number}/t")).collect();
    retain(&broker, &Vec::from_iter(many.iter().map(String::as_str).chain(["$aws/t", "a", "a0"])));
    let query = [("filter", "+/+/t"), ("count", "true"), ("limit", "50"), ("cursor", "a/220")];
    let page = api.get("retained", &query);
    assert_eq!(page["total"], 200);
    assert_eq!(page["place"], json!({"offset": 120, "previous": "a/170/t"}));
    let tree = api.get("retained/tree", &[("count", "true"), ("cursor", "a/")]);
    assert_eq!(tree["items"][0]["count"], 200);
    assert_eq!(pages(&api, "retained", &[("search", "aws")], "topic"), [""]);
    assert_eq!(pages(&api, "retained", &[("search", "aws"), ("prefix", "")], "topic"), ["$aws/t"]);
}

#[test]
fn groups_are_sorted_and_filtered_over_all_pages() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    for (name, backlog) in [("a", 1), ("b", 0), ("c", 3), ("d", 1)] {
        api.call("PUT", "group", &[("subscription", &format!("$queue/{name}"))]);
        broker.publish_all(numbered(name, backlog));
    }
    let list = |query: &[_]| pages(&api, "groups", &[query, &[("limit", "2")]].concat(), "filter");
    assert_eq!(list(&[("sort", "backlog")]), ["c,a", "d,b"]);
    assert_eq!(list(&[("only", "backlog")]), ["a,c", "d"]);
    assert_eq!(list(&[("only", "backlog"), ("above", "1"), ("sort", "age")]), ["c"]);
    assert_eq!(list(&[("only", "dead")]), [""]);
    assert_eq!(api.attempt("GET", "groups", &[("sort", "colour")]).0, 400);
}

#[test]
fn binary_and_huge_payloads_keep_answers_valid_and_small() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    broker.publish(Message::new("binary", [0xFF, 0, 1]).retained());
    for topic in ["huge/1", "huge/2"] {
        broker.publish(Message::new(topic, vec![b'x'; 5 << 20]).retained());
    }
    let [binary, huge] =
        ["binary", "huge/1"].map(|it| api.get("retained/message", &[("topic", it)]));
    assert_eq!(json!([binary["encoding"], binary["payload"]]), json!(["base64", "/wAB"]));
    assert_eq!(json!([huge["size"], huge["truncated"]]), json!([5 << 20, true]));
    assert_eq!(huge["payload"].as_str().unwrap().len(), 4096);
    let whole = &[("filter", "huge/#"), ("payload_limit", "99999999")];
    assert_eq!(pages(&api, "retained", whole, "topic"), ["huge/1", "huge/2"]);
}
