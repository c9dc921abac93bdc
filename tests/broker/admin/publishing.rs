//! Publishing through the API.

use serde_json::json;

use super::*;

#[test]
fn a_message_is_routed_with_its_properties_or_scheduled() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    let publish = |query: &[_]| api.call("POST", "publish", query)["has_subscribers"].clone();
    let properties = [("user_property", "divvy-priority=7"), ("user_property", "sum=1+1=2")];
    let heading = [("topic", "jobs/a"), ("qos", "2"), ("content_type", "text/plain")];
    assert_eq!(publish(&[&heading[..], &properties].concat()), true);
    let job = &api.get("group/waiting", OF_JOBS)["items"][0];
    let seen = json!([job["qos"], job["priority"], job["content_type"], job["user_properties"][1]]);
    assert_eq!(seen, json!([2, 7, "text/plain", ["sum", "1+1=2"]]));

    assert_eq!(publish(&[("topic", "other")]), false);
    assert_eq!(publish(&[("topic", "$delayed/600/jobs/a")]), Value::Null);
    assert_eq!(column(&api.get("scheduled", &[]), "topic"), ["jobs/a"]);
}

#[test]
fn what_no_client_could_publish_is_refused() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    let deep = "a/".repeat(2000);
    for topic in ["", "a/#", "a\0", "$SYS/x", "$job/x", "$delayed/x/a", "$delayed/1/$SYS/x", &deep]
    {
        assert_eq!(api.attempt("POST", "publish", &[("topic", topic)]).0, 400, "{topic}");
    }
    for mistake in [
        ("qos", "3"),
        ("qos", "4"),
        ("content_type", "\0"),
        ("user_property", "nameless"),
        ("user_property", "divvy-priority=high"),
    ] {
        let (status, _) = api.attempt("POST", "publish", &[("topic", "jobs/a"), mistake]);
        assert_eq!(status, 400, "{mistake:?}");
    }
    assert_eq!(api.get("group", OF_JOBS)["backlog"], 0);
}
