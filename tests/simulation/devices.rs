//! What the software of homes and devices relies on.

use divvy_mqtt::metrics::Counter;
use tempfile::NamedTempFile;

use crate::access::{Acl, connack, one_each};
use crate::support::*;

const PASSWORDS: &str = include_str!("../data/auth/mosquitto.passwd");
const CERTIFICATES: &str = "[[listener]]\nbind = '127.0.0.1:0'\nallow_anonymous = true\n\
    tls = { cert = 'cert', key = 'key', client_ca = 'ca' }";

#[test]
fn a_denied_publish_in_mqtt_3_is_acknowledged_counted_and_dropped() {
    let acl = Acl::new("topic deny shut\nuser bob\ntopic read #");
    let world = World::new(&acl.settings());
    let mut reader = world.as_user("bob").subscriber(&Connect::new("reader"), "#", 1);
    for (version, qos) in [(Version::V31, 1), (Version::V311, 1), (Version::V311, 2)] {
        let mut device = world.connect(&Connect::persistent("device").version(version));
        let messages = one_each(&["shut", "$SYS/a", "$delayed/1/shut", "$delayed/soon/a", "open"]);
        device.publish(messages.into_iter().map(|it| it.qos(qos)));
        assert_eq!(numbers(&reader.drain()), [4]);
    }
    assert_eq!(world.count(Counter::PublishesDenied), 9);
}

#[test]
fn a_denied_will_costs_only_itself() {
    let acl = Acl::new("topic deny shut\nuser bob\ntopic read #");
    let world = World::new(&acl.settings());
    let mut reader = world.as_user("bob").subscriber(&Connect::new("reader"), "#", 1);
    for version in VERSIONS {
        world.connect(&Connect::new("a").version(version).will(Message::new("shut", ""))).crash();
    }
    assert_eq!((reader.drain(), world.count(Counter::PublishesDenied)), (vec![], 3));
}

#[test]
fn no_acl_opens_what_starts_with_share_or_sys() {
    let acl = Acl::new("topic $share/#\ntopic $shared\ntopic $SYSTEM");
    let mut link = World::new(&acl.settings()).connect(&Connect::new("a"));
    for topic in ["$share/g/t", "$share", "$shared", "$SYSTEM", "$delayed/1/$share/g/t"] {
        assert_eq!(link.try_publish(Message::new(topic, "")).0, 0x87, "{topic}");
    }
}

#[test]
fn without_logins_the_acl_goes_by_the_name_that_a_client_gives() {
    let acl = Acl::new("user ada\ntopic write ada");
    let mut world = World::new(&acl.settings());
    let named = |name| Connect::new("a").login(name, "");
    for (name, answers) in [("ada", [0x10, 0x87]), ("bob", [0x87; 2]), ("", [0x10; 2])] {
        let mut link = world.connect(&named(name));
        assert_eq!(["ada", "other"].map(|it| link.try_publish(Message::new(it, "")).0), answers);
    }
    let (mut link, passwords) = (world.connect(&named("ada")), NamedTempFile::new().unwrap());
    world.reload(&format!("{}auth.password_file = {:?}", acl.settings(), passwords.path()));
    assert_eq!(link.disconnected(), Some(0x87));

    let world = World::new(&format!("{}{CERTIFICATES}", acl.settings()));
    assert_eq!(connack(&world, &named("ada")), 0x87, "she may have a certificate");
}

#[test]
fn a_deleted_users_session_is_replaced_and_never_inherited() {
    let passwords = NamedTempFile::new().unwrap();
    std::fs::write(&passwords, PASSWORDS).unwrap();
    let settings = format!("auth.password_file = {:?}\n{CERTIFICATES}", passwords.path());
    let mut world = World::new(&settings);
    let mut owner = Link::open(&world, Version::V5);
    let will = Message::new("t", "").retained().with(WillDelay(60));
    owner.send(&Connect::persistent("a").will(will).login("ada", "ada password").encode());
    // Hashing has real threads.
    while owner.reply().is_none() {
        std::thread::sleep(millis(1));
    }
    owner.subscribe("t", 1);
    owner.crash();
    world.as_user("carol").connect(&Connect::persistent("certified")).disconnect();
    world.publish(numbered("t", 0..3));
    assert_eq!(connack(&world.as_user("bob"), &Connect::persistent("a")), 0x87);

    std::fs::write(&passwords, PASSWORDS.replacen("ada:", "eve:", 1)).unwrap();
    world.power_cut(seconds(1));
    let mut heir = world.as_user("bob").subscriber(&Connect::persistent("a"), "t", 1);
    assert_eq!((heir.session_present, heir.drain()), (false, vec![]));
    assert_eq!(connack(&world.as_user("bob"), &Connect::new("certified")), 0x87);
}

#[test]
fn each_subscription_identifier_gets_its_own_copy_in_order_also_from_disk() {
    let mut world = World::new("");
    let mut flows = world.connect(&Connect::persistent("flows"));
    for (filter, id) in [("a/b", 1), ("a/#", 2), ("a/+", 2)] {
        flows.subscribe_with(filter, 1, &[SubscriptionId(id)]);
    }
    let check = |flows: &mut Link| {
        let copies = flows.drain();
        assert_eq!(numbers(&copies), [0, 0, 1, 1, 2, 2]);
        for id in [1, 2] {
            assert_eq!(copies.iter().filter(|it| it.properties == [SubscriptionId(id)]).count(), 3);
        }
    };
    world.publish(numbered("a/b", 0..3));
    check(&mut flows);
    flows.disconnect();
    world.publish(numbered("a/b", 0..3));
    world.power_cut(seconds(1));
    check(&mut world.connect(&Connect::persistent("flows")));
}

#[test]
fn mqtt_3_may_pad_its_lengths() {
    let pad = |packet: Vec<u8>| [&[packet[0], packet[1] | 0x80, 0x80, 0], &packet[2..]].concat();
    for (version, piece) in [(Version::V31, 1), (Version::V311, 1), (Version::V311, 99)] {
        let mut link = Link::open(&World::new(""), version);
        let packets = [
            Connect::new("a").version(version).encode(),
            version.subscribe(1, &[("t", 1)], &[]),
            Message::new("t", "7").encode(version),
        ];
        packets.map(pad).concat().chunks(piece).for_each(|piece| link.send(piece));
        assert_eq!(numbers(&link.drain()), [7]);
    }
    let mut link = Link::open(&World::new(""), Version::V5);
    link.send(&pad(Connect::new("a").encode()));
    assert!(matches!(link.reply(), Some(Packet::ConnAck { reason: 0x81, .. })));
}

#[test]
fn publishes_past_the_receive_maximum_are_served_until_input_memory_is_spent() {
    let world = World::new("limits.max_packet_size = '16KiB'\nlimits.max_buffer_memory = '64KiB'");
    let burst = |count| numbered("t", 0..count).into_iter().map(|it| it.qos(2));
    let mut link = world.connect(&Connect::new("a"));
    link.publish(burst(5000));
    link.publish(burst(5000));
    link.start_publishing(burst(9000));
    assert!(matches!(link.packets().pop(), Some(Packet::Disconnect { reason: 0x93, .. })));
    assert_eq!(world.broker.context.input_memory.used(), 0);
}
