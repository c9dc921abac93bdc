//! What subscribers last hear of a client is true, after a crash or a backlog too.

use crate::access::Acl;
use crate::support::*;

fn device(name: &str) -> Connect {
    Connect::new(name).will(Message::new(name, "offline").retained().with(WillDelay(60)))
}

fn states(world: &World) -> Vec<String> {
    let messages = world.as_user("panel").subscriber(&Connect::new("panel"), "#", 1).drain();
    messages.iter().map(|it| format!("{} {}", it.topic, it.text())).collect()
}

#[test]
fn the_will_of_a_clean_session_is_published_once_after_a_crash() {
    let acl = Acl::new("topic deny #\nuser ada\ntopic a\ntopic b\nuser panel\ntopic read #");
    let mut world = World::new(&acl.settings());
    let watcher = Connect::persistent("watcher");
    world.as_user("panel").subscriber(&watcher, "#", 1).disconnect();
    let [mut lost, gone, _denied] =
        ["a", "b", "c"].map(|it| world.as_user("ada").connect(&device(it)));
    gone.disconnect();
    lost.publish([Message::new("a", "online").retained()]);
    for _ in 0..2 {
        world.power_cut(seconds(1));
        assert_eq!(states(&world), ["a offline"]);
        world.settle();
    }
    let heard = world.as_user("panel").connect(&watcher).drain();
    assert_eq!(Vec::from_iter(heard.iter().map(Message::text)), ["online", "offline"]);
}

#[test]
fn a_will_that_has_been_published_or_replaced_is_no_longer_stored() {
    let mut world = World::new("");
    world.connect(&device("a")).crash();
    let _taken_over = world.connect(&device("b"));
    world
        .connect(&Connect::new("b"))
        .publish(["a", "b"].map(|it| Message::new(it, "online").retained()));
    world.power_cut(seconds(1));
    assert_eq!(states(&world), ["a online", "b online"]);
}

#[test]
fn connack_does_not_wait_for_the_will_to_be_stored() {
    let mut link = Link::open(&World::new(""), Version::V5);
    link.send(&device("a").encode());
    assert!(matches!(link.packets()[..], [Packet::ConnAck { reason: 0, .. }]));
}

/// Every third is at QoS 0. Together they are more than a queue keeps in memory.
fn mixed() -> impl Iterator<Item = Message> {
    (0..600).map(|it| Message::new("jobs/a", format!("{it:<30000}")).qos((it % 3 != 2).into()))
}

#[test]
fn qos_0_does_not_overtake_a_backlog_on_disk() {
    for connect in [Connect::new("a"), Connect::persistent("a")] {
        for filter in ["jobs/#", JOBS] {
            let world = World::new("");
            let mut slow = world.subscriber(&connect.clone().with(ReceiveMaximum(1)), filter, 1);
            world.publish(mixed());
            assert_eq!(numbers(&slow.drain()), Vec::from_iter(0..600), "{filter}");
            assert_eq!(world.broker.context.output_memory.used() >> 16, 0);
        }
    }
}

#[test]
fn a_client_that_is_back_does_not_overtake_its_will() {
    let world = World::new("");
    let panel = Connect::persistent("panel");
    world.subscriber(&panel, "a", 1).disconnect();
    world.connect(&device("a")).crash();
    let mut back = world.connect(&Connect::new("a"));
    // Nothing is read from the disk until the panel looks for its packets.
    let (connect, mut panel) = (panel.encode(), Link::open(&world, Version::V5));
    panel.send(&connect);
    panel.take_turn();
    back.start_publishing([Message::new("a", "online").qos(0)]);
    assert_eq!(Vec::from_iter(panel.drain().iter().map(Message::text)), ["offline", "online"]);
}

#[test]
fn qos_0_behind_the_disk_expires_and_ends_with_the_connection() {
    let world = World::new("");
    let connect = Connect::persistent("a").with(ReceiveMaximum(1));
    let slow = world.subscriber(&connect, "jobs/#", 1);
    world.publish(mixed().map(|it| if it.qos == 0 { it.with(MessageExpiry(1)) } else { it }));
    world.advance(seconds(3));
    assert_eq!(world.count(divvy_mqtt::metrics::Counter::Expired), 200);
    world.publish([Message::new("jobs/a", "600").qos(0)]);
    slow.crash();
    assert_eq!(world.connect(&connect).drain().len(), 400);
}
