//! A change to what has been counted, and to nothing that came later.

use super::*;

/// Returns its id.
fn select(api: &Api, path: &str, query: &[(&str, &str)], count: u64) -> String {
    let selected = api.call("POST", &format!("{path}/selection"), query);
    assert_eq!(selected["count"], count);
    selected["selection"].as_str().unwrap().into()
}

#[test]
fn jobs_that_arrive_or_come_back_after_the_count_are_not_purged() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    let mut worker = broker.subscriber(JOBS, 1);
    broker.publish(Message::new("jobs/a", "held"));
    worker.receive();
    api.call("POST", "group/pause", OF_JOBS);
    broker.publish_all(numbered("jobs/a", 5));

    let id = select(&api, "group/waiting", OF_JOBS, 5);
    drop(worker);
    broker.publish(Message::new("jobs/a", "late"));
    eventually("the job's return", || (api.get("group", OF_JOBS)["backlog"] == 7).then_some(()));
    let selection = &[OF_JOBS[0], ("selection", &id)];
    assert_eq!(api.call("DELETE", "group/waiting", selection)["count"], 5);
    assert_eq!(api.attempt("DELETE", "group/waiting", selection).0, 409);
    assert_eq!(column(&api.get("group/waiting", OF_JOBS), "payload"), ["held", "late"]);
}

#[test]
fn a_selection_keeps_its_search_and_serves_only_its_own_list() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    broker.publish_all(numbered("jobs/a", 12));
    let ones = || select(&api, "group/waiting", &[OF_JOBS[0], ("search", "1")], 3);
    let status = |path, id: &str| api.attempt("DELETE", path, &[OF_JOBS[0], ("selection", id)]).0;
    assert_eq!(["group/dead", "retained"].map(|it| status(it, &ones())), [409; 2]);
    assert_eq!(api.attempt("DELETE", "scheduled", &[("selection", &ones())]).0, 409);
    assert_eq!([status("group/waiting", ""), status("group/waiting", &ones())], [409, 200]);
    assert_eq!(api.get("group", OF_JOBS)["backlog"], 9);
}

#[test]
fn retained_values_that_are_newer_than_the_count_stay_and_so_do_the_brokers_own() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    let retain = |topic| broker.publish(Message::new(topic, "x").retained());
    ["$aws/a", "a", "b"].into_iter().for_each(retain);
    let id = select(&api, "retained", &[("prefix", "")], 3);
    ["b", "c"].into_iter().for_each(retain);
    assert_eq!(api.attempt("DELETE", "retained", &[("filter", "#")]).0, 400);
    assert_eq!(api.call("DELETE", "retained", &[("selection", &id)])["count"], 2);
    assert_eq!(column(&api.get("retained", &[]), "topic"), ["b", "c"]);
    api.get("retained/message", &[("topic", "$SYS/broker/version")]);
}

#[test]
fn messages_that_are_scheduled_after_the_count_stay() {
    let broker = Broker::start();
    let api = Api::of(&broker);
    broker.publish_all(numbered("$delayed/900/a", 2));
    let id = select(&api, "scheduled", &[("filter", "a")], 2);
    broker.publish(Message::new("$delayed/600/a", "late"));
    assert_eq!(api.call("DELETE", "scheduled", &[("selection", &id)])["count"], 2);
    assert_eq!(column(&api.get("scheduled", &[]), "payload"), ["late"]);
}

#[test]
fn an_empty_search_or_a_misspelt_parameter_does_not_mean_all() {
    let broker = Broker::with(KEEP_JOBS);
    let api = Api::of(&broker);
    broker.publish_all(numbered("jobs/a", 2));
    broker.publish_all(numbered("$delayed/900/a", 2));
    for mistake in [("search", ""), ("ids", "0000000000000001"), ("id", "")] {
        assert_eq!(api.attempt("DELETE", "scheduled", &[mistake]).0, 400);
        assert_eq!(api.attempt("DELETE", "group/backlog", &[OF_JOBS[0], mistake]).0, 400);
        assert_eq!(api.attempt("POST", "group/replay", &[OF_JOBS[0], mistake]).0, 400);
    }
    assert_eq!(api.get("scheduled", &[])["total"], 2);
    assert_eq!(api.get("group", OF_JOBS)["backlog"], 2);
}
