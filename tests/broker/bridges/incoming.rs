//! From the remote to the edge.

use super::*;

/// A group that is full with one message.
const SMALL_GROUP: &str = "limits.hold_timeout = '1ms'\n\
    [[group]]\nname = 'g'\nfilter = 't'\nkeep = true\nmax_backlog = 1";

#[test]
fn prefixes_are_swapped_at_every_qos() {
    let hub = Broker::start();
    let rule = "in = [{ filter = 'do/#', qos = 2, remote_prefix = 'site/', local_prefix = 'up/' }]";
    let edge = edge_of(&hub, rule);
    let mut subscriber = edge.subscriber("#", 2);
    for qos in 0..3 {
        hub.publish(Message::new("site/do/it", "").qos(qos));
        let message = subscriber.take();
        assert_eq!((&*message.topic, message.qos), ("up/do/it", qos));
    }
}

#[test]
fn two_edges_split_a_shared_filter() {
    let hub = Broker::start();
    let edges = [(); 2].map(|()| edge_of(&hub, "in = [{ filter = '$share/sites/t' }]"));
    let mut subscribers = edges.each_ref().map(|edge| edge.subscriber("t", 1));
    numbered("t", 40).into_iter().for_each(|message| hub.publish(message));
    let shares = work_through(&mut subscribers, 40);
    assert!(shares.iter().all(|share| !share.is_empty()));
    assert_eq!(sorted(numbers(&shares.concat())), up_to(40));
}

#[test]
fn a_message_with_no_room_is_neither_acknowledged_nor_refused() {
    let (remote, edge) = Remote::with_edge(SMALL_GROUP, &format!("{IN}\n{OUT}"));
    let mut link = remote.accept_subscriber();
    link.publish(Message::new("t", "0"));
    let id = link.start_publish(Message::new("t", "1"));
    // An ordinary client that comes later has been refused by now.
    assert_eq!(edge.client().try_publish(Message::new("t", "")), reason::QUOTA_EXCEEDED);
    edge.publish(Message::new("other", "overtakes"));
    assert_eq!(link.receive().text(), "overtakes");
    assert_eq!(numbers(&edge.subscriber("$share/g/t", 1).take_exactly(2)), [0, 1]);
    assert_eq!(link.expect_step(Step::PubAck, id), reason::SUCCESS);
}

#[test]
fn a_flood_with_no_room_blocks_no_acknowledgement_and_is_asked_for_again() {
    let (remote, edge) = Remote::with_edge(SMALL_GROUP, &format!("{IN}\n{OUT}"));
    let mut link = remote.accept_subscriber();
    edge.publish(Message::new("other", ""));
    let outgoing = link.receive();
    (0..12).for_each(|_| _ = link.start_publish(Message::new("t", vec![0; 1 << 20])));
    link.acknowledge(&outgoing);
    await_queue(&edge, |queue| queue.totals.completed.total() == 1);
    // Without the group there is room.
    reload(&edge, &bridge(remote.0.local_addr().unwrap(), &format!("{IN}\n{OUT}")));
    let acknowledged = std::iter::from_fn(|| link.read()).count();
    assert!(acknowledged < 12, "{acknowledged}");
    remote.accept_subscriber();
}

#[test]
fn a_message_that_divvy_cannot_take_is_refused_in_its_turn() {
    let (remote, edge) = Remote::with_edge("limits.max_topic_levels = 3", IN);
    let (mut link, mut subscriber) = (remote.accept_subscriber(), edge.subscriber("#", 1));
    let messages = [
        Message::new("good", "0").retained(),
        Message::new("bell\x07", ""),
        Message::new("a/b/c/d", ""),
        Message::new("$no-rule", ""),
        Message::new("t", "").with(ResponseTopic("#".into())),
        Message::new("good", "1"),
    ];
    let ids = messages.map(|message| link.start_publish(message));
    assert_eq!(ids.map(|id| link.expect_step(Step::PubAck, id)), [0, 0x87, 0x87, 0x87, 0x87, 0]);
    assert_eq!(numbers(&subscriber.take_exactly(2)), [0, 1]);
}

#[test]
fn a_refused_subscription_is_the_last_error() {
    let (remote, edge) = Remote::with_edge("", IN);
    let mut link = remote.accept(&[]);
    link.expect_frame(0x82);
    link.send(&frame(0x90, &[0, 1, 0, 0x87]));
    await_error(&edge, "cannot subscribe to #: not authorized");
}

#[test]
fn an_oversized_message_from_mqtt_3_is_skipped_and_the_link_stays() {
    for (scheme, keys) in [("mqtt", ""), ("ws", "websocket = true")] {
        let hub = Broker::listening(&format!("{keys}\n[[listener]]\nbind = '127.0.0.1:0'"), "");
        let rules = "protocol = '3.1.1'\nclient_id = 'edge'\nin = [{ filter = '#', qos = 2 }]";
        let table = bridge(hub.address(), rules).replace("mqtt:", &format!("{scheme}:"));
        let edge = Broker::with(&format!("limits.max_packet_size = '1kB'\n{table}"));
        await_link(&edge);
        let mut subscriber = edge.subscriber("#", 1);
        let mut publisher =
            Client::connect(hub.server().addresses()[1], &Connect::new("")).unwrap();
        for (size, qos) in [1000, 3 << 20].into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
            publisher.publish(Message::new("large", vec![0; size]).qos(qos));
            publisher.publish(Message::new("small", "").qos(qos));
            assert_eq!(subscriber.take().topic, "small");
        }
        await_error(&edge, "\"large\": it is over limits.max_packet_size");
        eventually("the acknowledgements", || (hub.report("edge").in_flight == 0).then_some(()));
        assert_eq!(report(&edge).connections, 1);
    }
}

#[test]
fn a_rule_asks_for_no_more_than_the_remotes_maximum_qos() {
    let (remote, _edge) = Remote::with_edge("", "in = [{ filter = 't', qos = 2 }]");
    let subscribe = remote.accept(&[MaximumQos(1)]).expect_frame(0x82);
    assert_eq!(subscribe.last().unwrap() & 3, 1);
}
