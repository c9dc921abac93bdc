//! The events under `$SYS/events/`.

use divvy_mqtt::group::Listing;
use divvy_mqtt::metrics::Counter;
use serde_json::{Value, json};

use crate::access::Acl;
use crate::support::*;

const CLIENTS: &str = "$SYS/events/client/+";
const DEAD_LETTERS: &str = "$SYS/events/group/dead_letter";
const GROUP: &str = "$share/backend/$SYS/events/#";
const KEPT: &str = "[[group]]\nname = 'backend'\nfilter = '$SYS/events/#'\nkeep = true\n";

fn parse(messages: &[Message]) -> Vec<Value> {
    messages.iter().map(|it| serde_json::from_slice(&it.payload).unwrap()).collect()
}

/// The client, and the cause or else the event.
fn brief(events: &[Value]) -> Vec<String> {
    let what = |it: &Value| it["cause"].as_str().or(it["event"].as_str()).unwrap().to_owned();
    let line = |it: &Value| format!("{} {}", it["client_id"].as_str().unwrap_or("-"), what(it));
    events.iter().map(line).collect()
}

#[test]
fn an_event_says_who_came_or_went_and_from_where() {
    let world = World::new("");
    let mut backend = world.subscriber(&Connect::new("backend"), CLIENTS, 2);
    world.advance(seconds(1));
    let (number, time) = (world.now().0, world.now().0 / 1000);
    let device = world.as_user("ada").connect(&Connect::new("a\"b"));
    world.advance(seconds(2));
    device.disconnect();
    let messages = backend.drain();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|it| (&*it.topic, it.qos, it.retain))),
        [("$SYS/events/client/connected", 1, false), ("$SYS/events/client/disconnected", 1, false)]
    );
    let came = json!({
        "event": "connected", "client_id": "a\"b", "user": "ada", "address": "127.0.0.1:1",
        "connection": number, "time": time, "session_present": false,
    });
    let went = json!({
        "event": "disconnected", "client_id": "a\"b", "user": "ada", "address": "127.0.0.1:1",
        "connection": number, "time": time + 2000, "cause": "disconnect", "detail": null,
    });
    assert_eq!(parse(&messages), [came, went]);
}

#[test]
fn each_way_of_ending_has_its_cause() {
    let mut world = World::new("");
    let watcher = Connect::persistent("backend");
    world.subscriber(&watcher, "$SYS/events/client/disconnected", 1).disconnect();
    world.connect(&Connect::new("lost")).crash();
    let mut silent = world.connect(&Connect { keep_alive: 1, ..Connect::new("silent") });
    world.advance(seconds(2));
    assert!(silent.is_closed());
    world.connect(&Connect::new("rude")).send(&frame(0xF0, &[]));
    let _links = ["twin", "twin", "unwanted"].map(|id| world.connect(&Connect::new(id)));
    world.broker.kick("unwanted", world.now());
    world.broker.shut_down(world.now());
    world.settle();
    world.power_cut(seconds(1));
    assert_eq!(
        brief(&parse(&world.connect(&watcher).drain())),
        [
            "backend disconnect",
            "lost connection_lost",
            "silent keep_alive",
            "rude protocol_error",
            "twin taken_over",
            "unwanted kicked",
            "twin shutdown",
        ]
    );
}

#[test]
fn a_takeover_ends_the_old_connection_before_the_new_one_begins() {
    for connect in [Connect::new("a"), Connect::persistent("a")] {
        let world = World::new("");
        let mut backend = world.subscriber(&Connect::new("backend"), CLIENTS, 1);
        let _both = [world.connect(&connect), world.connect(&connect)];
        let events = parse(&backend.drain());
        assert_eq!(brief(&events), ["a connected", "a taken_over", "a connected"]);
        let [first, ended, second] = [0, 1, 2].map(|it| events[it]["connection"].as_u64().unwrap());
        assert!(first == ended && ended < second);
    }
}

#[test]
fn under_hash_one_member_gets_all_events_of_a_client_in_order() {
    for key in ["topic", "client_id"] {
        let world = World::new(&format!("{KEPT}strategy = 'hash'\nkey = '{key}'"));
        let mut members = ["x", "y"].map(|id| world.subscriber(&Connect::new(id), GROUP, 1));
        members.iter_mut().for_each(|member| drop(member.drain()));
        for number in (0..20).chain(0..20) {
            world.connect(&Connect::new(&number.to_string())).disconnect();
        }
        let mut clients = 0;
        for mut events in members.each_mut().map(|member| parse(&member.drain())) {
            assert!(!events.is_empty());
            events.sort_by_key(|it| it["client_id"].to_string());
            for own in events.chunk_by(|one, next| one["client_id"] == next["client_id"]) {
                let kinds = own.iter().map(|it| &it["event"]);
                assert_eq!(Vec::from_iter(kinds), ["connected", "disconnected"].repeat(2));
                clients += 1;
            }
        }
        assert_eq!(clients, 20);
    }
}

#[test]
fn a_start_tells_a_group_which_connections_a_crash_has_ended() {
    let mut world = World::new(KEPT);
    // In one microsecond, so their numbers run ahead of the clock, as if that had been set back.
    let _links = ["a", "b"].map(|id| world.connect(&Connect::new(id)));
    world.settle();
    world.power_cut(seconds(0));
    let events = parse(&world.subscriber(&Connect::new("c"), GROUP, 1).drain());
    assert_eq!(
        brief(&events),
        ["- started", "a connected", "b connected", "- started", "c connected"]
    );
    assert!(events.iter().map(|it| it["connection"].as_u64()).is_sorted_by(|one, next| one < next));
}

#[test]
fn without_a_subscriber_events_store_nothing() {
    let world = World::new("");
    let mut all = world.subscriber(&Connect::new("all"), "#", 1);
    world.connect(&Connect::new("a")).disconnect();
    assert_eq!(world.store().commit_delay(), None);
    assert_eq!(all.drain(), []);

    let mut watcher = world.subscriber(&Connect::new("watcher"), "$SYS/#", 1);
    assert!(world.broker.context.dead_letter_events.is_wanted());
    watcher.unsubscribe("$SYS/#");
    assert!(!world.broker.context.dead_letter_events.is_wanted());
}

#[test]
fn the_acl_says_who_reads_events_and_no_one_can_forge_one() {
    let acl = Acl::new("user ada\ntopic #\nuser backend\ntopic $SYS/events/#");
    let world = World::new(&acl.settings());
    let mut backend = world.as_user("backend").subscriber(&Connect::new("backend"), GROUP, 1);
    let mut ada = world.as_user("ada").connect(&Connect::new("a"));
    assert_eq!([CLIENTS, GROUP].map(|it| ada.try_subscribe(it, 1)), [0x87; 2]);
    assert_eq!(backend.try_publish(Message::new("$SYS/events/client/connected", "{}")).0, 0x87);
    assert_eq!(brief(&parse(&backend.drain())), ["a connected"]);
}

#[test]
fn a_full_group_keeps_no_client_out_and_alone_is_told_what_it_missed_once_it_has_room() {
    let world = World::new(&format!("{KEPT}max_backlog = '1KiB'"));
    let mut other = world.subscriber(&Connect::new("other").keep_alive(0), "$SYS/events/#", 1);
    (0..20).for_each(|_| world.connect(&Connect::new("a")).disconnect());
    world.advance(seconds(10));
    let mut backend = world.subscriber(&Connect::new("backend"), GROUP, 1);
    let (taken, missed) = (backend.drain().len(), world.count(Counter::DroppedOverflow));
    assert_eq!(taken as u64 + missed, 1 + 1 + 40 + 1);
    world.advance(seconds(1));
    let told = parse(&backend.drain());
    assert_eq!(brief(&told), ["- missed"]);
    assert_eq!(told[0]["count"], missed);
    world.advance(seconds(10));
    assert_eq!(backend.drain(), []);
    assert_eq!(other.drain().len(), 40 + 1);
}

#[test]
fn events_leave_what_a_full_store_spares_to_new_consumers() {
    let world = World::new(&format!("storage.max_size = '1MiB'\n{KEPT}"));
    world.worker(&Connect::persistent("worker")).disconnect();
    world.publish([Message::new("jobs/1", "x".repeat(100_000))]);
    world.store().set_max_size(Some(64 << 10));
    (0..100).for_each(|_| world.connect(&Connect::new("a")).disconnect());
    assert!(world.try_connect(&Connect::persistent(&"c".repeat(1000))).is_ok());
}

#[test]
fn a_dead_letter_is_announced_with_the_id_that_replays_it() {
    let world = World::new("");
    let mut watcher = world.subscriber(&Connect::new("watcher"), DEAD_LETTERS, 1);
    let mut worker = world.explicit_worker(&Connect::new("worker"), 1);
    world.publish(numbered("jobs/a", [1]));
    let job = worker.received().remove(0);
    worker.answer(&job, "fail", "no such order");
    let id = world.peek(Listing::DeadLetters)[0].id().unwrap().to_string();
    let event = json!({
        "event": "dead_letter", "group": JOBS, "id": id, "topic": "jobs/a", "cause": "failed",
        "reason": "no such order", "member": "worker", "time": world.now().0 / 1000,
    });
    assert_eq!(parse(&watcher.drain()), [event]);
}

#[test]
fn every_job_of_a_group_that_ends_is_announced() {
    let world = World::new("group_defaults.linger = '1s'");
    let mut watcher = world.subscriber(&Connect::new("watcher"), DEAD_LETTERS, 1);
    world.worker(&Connect::new("worker")).disconnect();
    world.publish(numbered("jobs/a", 0..5000));
    world.advance(seconds(2));
    assert_eq!(brief(&parse(&watcher.drain())), ["- group_ended"; 5000]);
}

#[test]
fn a_dead_letter_event_that_dies_is_not_announced_again() {
    let world = World::new("");
    let mut worker = world.worker(&Connect::new("worker"));
    worker.subscribe(&format!("$share/alerts/{DEAD_LETTERS}"), 1);
    world.publish(numbered("jobs/a", [1]));
    for topic in ["jobs/a", DEAD_LETTERS] {
        let job = worker.arrived().remove(0);
        assert_eq!(job.topic, topic);
        worker.send_step(Step::PubAck, job.id, 0x80);
    }
    assert_eq!(worker.arrived(), []);
}
