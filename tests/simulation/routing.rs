//! The short cuts in matching and encoding change nothing of what a subscriber gets.

use crate::support::*;

/// A publisher's bytes are copied as they are if the gap between topic and payload is of the right
/// size, whatever was in it.
#[test]
fn a_message_arrives_intact_between_any_versions_and_qos() {
    let world = World::new("");
    let kinds =
        Vec::from_iter(VERSIONS.iter().flat_map(|&version| [0, 1, 2].map(|it| (version, it))));
    let mut subscribers = Vec::from_iter(kinds.iter().enumerate().map(|(id, &(version, qos))| {
        let connect = Connect::new(&id.to_string()).version(version);
        (world.subscriber(&connect, "t", qos), (version, qos))
    }));
    for (version, qos) in kinds {
        let mut publisher = world.connect(&Connect::new("p").version(version));
        // Around where the remaining length takes a second byte, and where a payload is shared.
        let sizes = [0, 1].into_iter().chain(120..128).chain([4095, 4096]);
        let payload = |size| Vec::from_iter((0..size).map(|index| index as u8 | 1));
        let mut messages = Vec::from_iter(sizes.map(|size| Message::new("t", payload(size))));
        if version == Version::V5 {
            // These two bytes of properties are as long as a packet id.
            messages.push(Message::new("t", "text").with(PayloadFormat(1)));
            // Around where the length of the properties takes a second byte.
            let property = |size| UserProperty(("name".into(), "x".repeat(size)));
            messages.extend((116..122).map(|size| Message::new("t", "text").with(property(size))));
        }
        for sent in messages {
            publisher.publish([sent.clone().qos(qos)]);
            for (subscriber, (version, granted)) in &mut subscribers {
                let [message] = subscriber.drain().try_into().unwrap();
                let mut expected = sent.clone().qos(qos.min(*granted));
                expected.properties.retain(|_| *version == Version::V5);
                assert_eq!(message, Message { id: message.id, ..expected });
            }
        }
    }
    // Acknowledging a wrong packet id would have ended nothing.
    for id in 0..subscribers.len() {
        assert_eq!(world.broker.client(&id.to_string(), world.now()).unwrap().in_flight, 0);
    }
}

/// From 10,000 filters on, the trie is prefetched for the topics of a batch.
#[test]
fn a_batch_of_varied_topics_is_routed_among_many_filters() {
    let world = World::new("");
    let mut links = Vec::from_iter((0..12).map(|id| world.connect(&Connect::new(&id.to_string()))));
    for number in 0..12_000 {
        let filter = format!("t/{number}/{}", ["x", "+", "#"][number / 12 % 3]);
        links[number % 12].subscribe(&filter, 0);
    }
    let mut random = fastrand::Rng::with_seed(1);
    for count in [1, 2, 3, 4, 65, 66, 67, 256, 600] {
        let sent = Vec::from_iter((0..count).map(|_| random.usize(..13_000)));
        world.publish(sent.iter().map(|it| Message::new(&format!("t/{it}/x"), it.to_string())));
        for (id, link) in links.iter_mut().enumerate() {
            let wanted = sent.iter().copied().filter(|&it| it < 12_000 && it % 12 == id);
            assert_eq!(numbers(&link.arrived()), Vec::from_iter(wanted));
        }
    }
}
