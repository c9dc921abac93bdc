//! Looking into groups and sessions, and changing them.

use serde_json::json;

use super::*;

const ADMINISTRATIVE_ACTION: u8 = 0x98;

#[test]
fn a_group_shows_its_backlog_and_what_each_member_holds() {
    let broker = Broker::with("group_defaults.prefetch = 2");
    let api = Api::of(&broker);
    let mut worker = broker.subscriber_as(&Connect::new("worker"), JOBS, 1);
    broker.publish_all(numbered("jobs/a", 6));
    worker.take();
    worker.ping();

    let group = api.get("group", OF_JOBS);
    assert_eq!(json!([group["backlog"], group["in_flight"], group["completed"]]), json!([3, 2, 1]));
    assert!(group["oldest_age_seconds"].is_u64());
    let member = &api.get("group/members", OF_JOBS)["items"][0];
    assert_eq!(json!([member["client_id"], member["window"]]), json!(["worker", 2]));
    assert!(member["ack_seconds"].is_number());
    assert_eq!(column(&api.get("group/backlog", OF_JOBS), "payload"), ["3", "4", "5"]);
    assert_eq!(api.get("status", &[])["largest_groups"][0]["backlog"], 3);
}

#[test]
fn a_paused_group_collects_and_deals_again_when_resumed() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let mut worker = broker.subscriber(JOBS, 1);
    assert_eq!(api.call("POST", "group/pause", OF_JOBS)["state"], "paused");
    broker.publish_all(numbered("jobs/a", 3));
    worker.expect_nothing();
    api.call("POST", "group/resume", OF_JOBS);
    assert_eq!(numbers(&worker.take_exactly(3)), up_to(3));
}

#[test]
fn a_dead_letter_tells_its_story_and_can_be_replayed_or_purged() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let mut worker = broker.subscriber_as(&Connect::new("worker"), JOBS, 1);
    broker.publish(Message::new("jobs/a", "poison"));
    refuse_one(&mut worker);
    let letter = &api.get("group/dead", OF_JOBS)["items"][0];
    assert_eq!(json!([letter["payload"], letter["dead"]["member"]]), json!(["poison", "worker"]));
    assert_eq!(letter["dead"]["cause"], "refused with reason 0x80");

    assert_eq!(api.call("POST", "group/replay", OF_JOBS)["count"], 1);
    refuse_one(&mut worker);
    assert_eq!(api.call("DELETE", "group/dead", OF_JOBS)["count"], 1);
    assert_eq!(api.call("POST", "group/replay", OF_JOBS)["count"], 0);
}

#[test]
fn a_long_replay_is_answered_when_it_is_complete() {
    let broker = Broker::with("group_defaults.linger = '0s'");
    let api = Api::of(&broker);
    let worker = broker.subscriber(JOBS, 1);
    broker.publish_all(numbered("jobs/a", 5000));
    worker.disconnect();
    eventually("dead letters", || (api.get("group", OF_JOBS)["dead"] == 5000).then_some(()));
    api.call("PUT", "group", OF_JOBS);
    api.call("POST", "group/replay", OF_JOBS);
    assert_eq!(api.get("group", OF_JOBS)["backlog"], 5000);
}

#[test]
fn an_answered_change_survives_being_killed() {
    let folder = tempfile::tempdir().unwrap();
    // Dropping a daemon kills it.
    let in_one_life = |method, path| {
        let daemon = serve_from(folder.path());
        let answer = Api::at(folder.path()).attempt(method, path, OF_JOBS);
        (daemon, answer)
    };
    drop(in_one_life("PUT", "group"));
    drop(in_one_life("POST", "group/pause"));
    let (daemon, (_, group)) = in_one_life("GET", "group");
    assert_eq!(json!([group["kept_by"], group["state"]]), json!(["operator", "paused"]));
    daemon.client("").publish_all(numbered("jobs/a", 3));
    drop(daemon);
    assert_eq!(in_one_life("DELETE", "group/backlog").1, (200, json!({ "count": 3 })));
    assert_eq!(in_one_life("DELETE", "group").1, (200, json!({ "count": 0 })));
    assert_eq!(in_one_life("GET", "group").1.0, 404);
}

#[test]
fn a_group_that_the_configuration_keeps_is_not_removed_and_none_is_added_past_the_limit() {
    let broker = Broker::with(&format!("limits.max_groups = 1\n{KEEP_JOBS}"));
    let api = Api::of(&broker);
    broker.publish(Message::new("jobs/a", "kept"));
    let (status, failure) = api.attempt("DELETE", "group", OF_JOBS);
    assert!(status == 409 && failure["cause"].as_str().unwrap().contains("[[group]]"));
    assert_eq!(api.get("group", OF_JOBS)["backlog"], 1);
    assert_eq!(api.attempt("PUT", "group", &[("subscription", "$queue/more")]).0, 409);
}

#[test]
fn kicking_keeps_a_stored_session_and_forgetting_ends_it() {
    let broker = Broker::start();
    let (api, id) = (Api::of(&broker), &[("id", "../a b&c")]);
    let mut client = broker.subscriber_as(&Connect::persistent(id[0].1), "t", 1);
    assert_eq!(api.call("POST", "client/kick", id)["count"], 1);
    assert_eq!(client.expect_disconnect(), ADMINISTRATIVE_ACTION);
    broker.publish(Message::new("t", "waits"));
    let stored = api.get("client", id);
    assert_eq!(json!([stored["connection"], stored["backlog"]]), json!([null, 1]));
    assert_eq!(column(&api.get("client/subscriptions", id), "filter"), ["t"]);

    api.call("DELETE", "client", id);
    assert!(!broker.connect(&Connect::persistent(id[0].1)).session_present);
}
