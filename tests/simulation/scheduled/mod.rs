//! Delayed publishing.

mod crashes;
mod full;

use divvy_mqtt::metrics::Counter;
use divvy_mqtt::scheduled::{Id, MAX_DELAY_SECONDS, inspect};

use crate::access::connack;
use crate::support::*;

const KEPT: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";

fn delayed(seconds: u64, topic: &str, number: usize) -> Message {
    Message::new(&format!("$delayed/{seconds}/{topic}"), number.to_string())
}

/// The id and the number of what is scheduled, from `first` on.
fn listed(world: &World, first: Id) -> Vec<(Id, usize)> {
    world.store().commit().unwrap();
    let mut found = Vec::new();
    inspect::visit(&world.broker.schedule, first, |entry| {
        found.push((entry.id, number(entry.message.content().payload())));
        true
    })
    .unwrap();
    found
}

fn scheduled(world: &World) -> u64 {
    world.broker.schedule.totals().count
}

#[test]
fn a_message_is_published_when_it_is_due_on_every_version_and_at_every_qos() {
    for (version, qos) in VERSIONS.into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
        let world = World::new("");
        let mut reader = world.subscriber(&Connect::new("reader"), "a/b", 2);
        reader.subscribe("$delayed/#", 2);
        world.connect(&Connect::new("a").version(version)).publish([delayed(3, "a/b", 7).qos(qos)]);
        world.advance(millis(2999));
        assert_eq!(reader.arrived(), []);
        world.advance(millis(1));
        let [message] = reader.arrived().try_into().unwrap();
        assert_eq!((&*message.topic, message.qos, number(&message.payload)), ("a/b", qos, 7));
        assert_eq!((scheduled(&world), world.count(Counter::ScheduledPublished)), (0, 1));
    }
}

#[test]
fn messages_come_in_due_order_and_equals_in_the_order_of_arrival() {
    let world = World::new("");
    let mut reader = world.subscriber(&Connect::new("reader"), "t", 1);
    world.publish(
        [(2, 3), (9, 7), (2, 4), (0, 0), (1, 1), (2, 5)].map(|it| delayed(it.0, "t", it.1)),
    );
    world.advance(millis(999));
    world.publish([delayed(1, "t", 2), delayed(2, "t", 6)]);
    world.advance(seconds(9));
    assert_eq!(numbers(&reader.drain()), Vec::from_iter(0..8));
}

#[test]
fn a_bad_delayed_topic_is_refused_in_its_turn() {
    let too_long = format!("{}/t", MAX_DELAY_SECONDS + 1);
    let huge = "99999999999999999999999/t";
    let world = World::new("");
    let mut link = world.connect(&Connect::new("a"));
    for rest in [
        "",
        "5",
        "5/",
        "/t",
        "x/t",
        "-1/t",
        "1.5/t",
        "5s/t",
        "1/$job/a/done",
        "1/$delayed/1/t",
        &too_long,
        huge,
    ] {
        let bad = Message::new(&format!("$delayed/{rest}"), "");
        link.start_publishing([
            delayed(1, "t", 0),
            bad.clone(),
            delayed(MAX_DELAY_SECONDS.into(), "t", 0),
        ]);
        assert_eq!([(); 3].map(|()| link.step(Step::PubAck)), [0, 0x90, 0].map(Some), "{rest}");
        assert_eq!(connack(&world, &Connect::new("b").will(bad.clone())), 0x90);

        let mut old = world.connect(&Connect::new("c").version(Version::V311));
        old.publish([bad]);
    }
    assert_eq!(scheduled(&world), 24);
}

#[test]
fn the_acl_decides_on_the_topic_within() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "topic write open/#\ntopic write $delayed/+/closed").unwrap();
    let world = World::new(&format!("auth.acl_file = '{}'", file.path().display()));
    let mut link = world.connect(&Connect::new("a"));
    link.start_publishing(["open/a", "closed", "open/b"].map(|topic| delayed(1, topic, 0)));
    assert_eq!([(); 3].map(|()| link.step(Step::PubAck)), [0, 0x87, 0].map(Some));
    world.connect(&Connect::new("b").will(delayed(1, "closed", 0))).crash();
    world.connect(&Connect::new("b").will(delayed(1, "open/c", 0))).crash();
    assert_eq!(scheduled(&world), 3);

    let mut link = World::new("").connect(&Connect::new("a"));
    link.start_publishing([delayed(1, "$SYS/broker/uptime", 0)]);
    assert_eq!(link.step(Step::PubAck), Some(0x87));
}

#[test]
fn a_message_is_retained_only_once_it_is_due() {
    let world = World::new("");
    let retained = || numbers(&world.subscriber(&Connect::new("reader"), "t", 1).drain());
    let deletion = Message::new("$delayed/4/t", "").retained();
    world.publish([Message::new("t", "1").retained(), delayed(2, "t", 2).retained(), deletion]);
    for expected in [&[1][..], &[2], &[]] {
        assert_eq!(retained(), expected);
        world.advance(seconds(2));
    }
}

#[test]
fn properties_are_kept_and_expiry_counts_from_arrival() {
    let world = World::new("");
    let mut reader = world.subscriber(&Connect::new("reader"), "t", 1);
    let property = UserProperty(("name".into(), "value".into()));
    let lasting = delayed(10, "t", 1).with(MessageExpiry(60)).with(property.clone());
    world.publish([delayed(10, "t", 0).with(MessageExpiry(9)), lasting]);
    world.advance(seconds(10));
    let [message] = reader.arrived().try_into().unwrap();
    assert!(
        message.properties.contains(&MessageExpiry(50)) && message.properties.contains(&property)
    );
    assert_eq!((world.count(Counter::Expired), scheduled(&world)), (1, 0));
}

#[test]
fn a_will_is_scheduled_when_it_is_published() {
    let world = World::new("");
    let mut reader = world.subscriber(&Connect::new("reader"), "t", 1);
    let link = world.connect(&Connect::new("a").will(delayed(5, "t", 1)));
    world.advance(seconds(60));
    link.crash();
    world.advance(seconds(4));
    assert_eq!(reader.arrived(), []);
    world.advance(seconds(1));
    assert_eq!(numbers(&reader.arrived()), [1]);
}

#[test]
fn no_local_holds_for_a_delayed_message() {
    let world = World::new("");
    let mut link = world.subscriber(&Connect::new("a"), "t", 1 | 0x04);
    link.publish([delayed(1, "t", 0)]);
    world.publish([delayed(1, "t", 1)]);
    world.advance(seconds(1));
    assert_eq!(numbers(&link.arrived()), [1]);
}

#[test]
fn an_operator_lists_from_any_id_and_what_is_deleted_never_comes() {
    let mut world = World::new(KEPT);
    let delay = |number: usize| 10 + (number * 37 % 101) as u64;
    world.publish((0..300).map(|number| delayed(delay(number), "jobs/a", number)));
    let mut expected = Vec::from_iter(0..300);
    expected.sort_by_key(|&number| delay(number));
    let all = listed(&world, Id::MIN);
    assert_eq!(Vec::from_iter(all.iter().map(|it| it.1)), expected);
    world.power_cut(seconds(1));
    for start in [0, 1, 150, 299] {
        assert_eq!(listed(&world, all[start].0), all[start..]);
    }

    let schedule = &world.broker.schedule;
    assert_eq!([(); 2].map(|()| inspect::delete(schedule, all[200].0).unwrap()), [true, false]);
    expected.remove(200);
    expected.retain(|number| number % 3 != 0);
    let count = inspect::delete_where(schedule, |it| {
        number(it.message.content().payload()).is_multiple_of(3)
    });
    assert_eq!(count.unwrap() as usize, 299 - expected.len());
    world.settle();
    world.power_cut(seconds(200));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), expected);
}

#[test]
fn deleting_every_other_message_leaves_no_holes_to_remember() {
    let world = World::new(KEPT);
    world.publish((0..400).map(|number| delayed(60, "jobs/a", number)));
    let is_odd = |number: usize| number % 2 == 1;
    let kept = Vec::from_iter(listed(&world, Id::MIN).into_iter().filter(|it| !is_odd(it.1)));
    let schedule = &world.broker.schedule;
    inspect::delete_where(schedule, |it| is_odd(number(it.message.content().payload()))).unwrap();
    world.settle();
    assert!(world.stored().queues.values().all(|queue| queue.live.ranges().count() < 3));
    assert_eq!(listed(&world, Id::MIN), kept);
}
