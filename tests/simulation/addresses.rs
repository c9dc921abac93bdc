//! `$match/` and `$address/` subscriptions, as any MQTT client has them.

use divvy_mqtt::group::GroupName;
use divvy_mqtt::topic::ExchangeType;

use crate::support::*;

fn on(topics: &[&str]) -> Vec<Message> {
    topics.iter().map(|topic| Message::new(topic, "x")).collect()
}

fn topics(link: &mut Link) -> Vec<String> {
    link.drain().into_iter().map(|message| message.topic).collect()
}

#[test]
fn a_topic_that_matches_in_several_ways_comes_once_live_or_retained() {
    let world = World::new("");
    let all = ["$app/a/b", "a", "a/a/b/b", "b/a", "x/a/b"];
    let subscriber = |id, filter: &str| world.subscriber(&Connect::new(id), filter, 1);
    let filter = "$match/**/a/**/b/#";
    let mut early = [
        subscriber("plain", filter),
        subscriber("shared", &format!("$share/g/{filter}")),
        subscriber("queue", &format!("$queue/{filter}")),
    ];
    let mut literal = subscriber("literal", "**/a/**/b/#");
    world.publish(on(&all).into_iter().map(Message::retained));
    for link in early.iter_mut().chain([&mut subscriber("late", filter)]) {
        assert_eq!(topics(link), ["a/a/b/b", "x/a/b"]);
    }
    assert!(literal.drain().is_empty());
    assert_eq!(topics(&mut subscriber("reserved", "$match/$app/**/b")), ["$app/a/b"]);
}

#[test]
fn a_kept_group_may_have_a_match_filter() {
    let world = World::new("[[group]]\nname = 'g'\nfilter = '$match/**/news'\nkeep = true");
    world.publish(on(&["usa/news", "usa/sports"]));
    let mut member = world.subscriber(&Connect::new(""), "$share/g/$match/**/news", 1);
    assert_eq!(topics(&mut member), ["usa/news"]);
}

#[test]
fn the_acl_screens_what_a_gap_or_an_address_would_reach() {
    let acl = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&acl, "topic write #\ntopic read n/usa/#").unwrap();
    let world = World::new(&format!("auth.acl_file = {:?}", acl.path()));
    world.broker.exchanges.declare("n", ExchangeType::Fanout).unwrap();
    let mut links = ["$match/**/news", "$queue/$match/**/news", "$address/n/usa/news"]
        .map(|filter| world.subscriber(&Connect::new(filter), filter, 1));
    world.publish(on(&["n/secret/news", "n/usa/news"]));
    links.iter_mut().for_each(|link| assert_eq!(topics(link), ["n/usa/news"]));
}

#[test]
fn an_address_keeps_its_meaning_until_it_is_subscribed_to_again() {
    let mut world = World::new("");
    let (reader, address) = (Connect::persistent("reader"), "$address/n/a");
    world.broker.exchanges.declare("n", ExchangeType::Fanout).unwrap();
    world.subscriber(&reader, address, 1).disconnect();
    world.broker.exchanges.remove("n");
    world.settle();
    world.power_cut(seconds(1));
    assert_eq!(world.broker.exchanges.declaration("n"), None);

    let mut link = world.connect(&reader);
    world.publish(on(&["n/a", "n/b"]));
    assert_eq!(topics(&mut link), ["n/a", "n/b"]);
    link.subscribe(address, 1);
    world.publish(on(&["n/a", "n/b"]));
    assert_eq!(topics(&mut link), ["n/a"]);

    world.broker.router.declare_group(&GroupName::new("$queue", "n/#"), world.now());
    link.unsubscribe(address);
    assert_eq!(world.broker.client("reader", world.now()).unwrap().subscriptions, 0);
}

#[test]
fn leaving_an_address_leaves_the_clients_other_filters_alone() {
    let world = World::new("");
    let mut link = world.subscriber(&Connect::new(""), "$match/n/**", 1);
    link.subscribe("$address/n/a", 1);
    link.unsubscribe("$address/n/a");
    world.publish(on(&["n/a"]));
    assert_eq!(topics(&mut link), ["n/a"]);
}
