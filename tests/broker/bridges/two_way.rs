//! Topics that cross in both directions.

use super::*;

/// A message from each side reaches both once. An echo would come before the second round.
fn assert_no_echo(keys: &str) {
    let hub = Broker::start();
    let edge = edge_of(&hub, keys);
    let mut subscribers = [hub.subscriber("#", 1), edge.subscriber("#", 1)];
    for (number, side) in [&hub, &edge, &hub, &edge].into_iter().enumerate() {
        side.publish(Message::new("t", number.to_string()));
        subscribers.iter_mut().for_each(|it| assert_eq!(numbers(&[it.take()]), [number], "{keys}"));
    }
    subscribers.iter_mut().for_each(Client::expect_nothing);
}

#[test]
fn nothing_comes_back() {
    assert_no_echo(&format!("{IN}\n{OUT}"));
    assert_no_echo(&format!("{IN}\n{OUT}\nprotocol = '3.1.1'"));
    assert_no_echo(&format!("{IN}\nout = [{{ filter = '$share/g/#' }}]"));
}

#[test]
fn the_echo_of_a_plain_mqtt_3_broker_does_not_go_out_again() {
    let (remote, edge) = Remote::with_edge("", &format!("{IN}\n{OUT}\nprotocol = '3.1.1'"));
    let (mut link, connect) = remote.answer(V311);
    assert_eq!(connect[6], 0x84);
    link.send(&frame(0x20, &[0, 1]));
    let (mut link, connect) = remote.answer(V311);
    assert_eq!(connect[6], 4);
    link.send(&frame(0x20, &[0, 0]));
    link.expect_frame(0x82);
    link.send(&frame(0x90, &[0, 1, 1]));
    for text in ["first", "second"] {
        edge.publish(Message::new("t", text));
        let message = link.take();
        assert_eq!(message.text(), text);
        link.publish(message);
    }
}

#[test]
fn retain_flags_and_properties_carry_over() {
    let hub = Broker::start();
    let edge = edge_of(&hub, &format!("{IN}\n{OUT}"));
    for (topic, source, target) in [("up", &edge, &hub), ("down", &hub, &edge)] {
        let mut subscriber = target.subscriber(topic, 1 | option::RETAIN_AS_PUBLISHED);
        let sent = (Message::new(topic, "").retained())
            .with(ContentType("text/plain".into()))
            .with(ResponseTopic("answers".into()));
        source.publish(sent.clone().with(MessageExpiry(1000)));
        let mut message = subscriber.take();
        assert!(matches!(message.properties.pop(), Some(MessageExpiry(900..=1000))));
        assert_eq!((message.retain, message.properties), (true, sent.properties));
    }
}

#[test]
fn an_mqtt_3_bridge_gets_no_local_and_retain_as_published() {
    for (version, level_offset) in [(V31, 10), (V311, 8)] {
        let broker = Broker::start();
        let mut connect = Connect::new("bridge").version(version).encode();
        connect[level_offset] |= 0x80;
        let mut bridge = broker.open(version);
        bridge.send(&connect);
        assert_eq!(bridge.expect_connack(), reason::SUCCESS);
        bridge.subscribe("t", 1);
        bridge.subscribe("$share/g/other", 1);
        bridge.publish(Message::new("t", "its own"));
        broker.publish(Message::new("t", "another's").retained());
        let message = bridge.take_exactly(1).remove(0);
        assert_eq!((message.text(), message.retain), ("another's", true));
    }
}

#[test]
fn a_job_that_came_over_the_bridge_goes_to_another_member_of_its_group() {
    for strategy in ["least_loaded", "round_robin", "random", "sticky", "hash"] {
        let settings = format!("group_defaults.strategy = '{strategy}'");
        let keys = format!("{IN}\nout = [{{ filter = '$share/g/#' }}]");
        let (remote, edge) = Remote::with_edge(&settings, &keys);
        let mut link = remote.accept_subscriber();
        let job = |it: usize| Message::new(&format!("t/{it}"), it.to_string()).qos(it as u8 % 3);
        // These find the bridge alone in the group, and hold up nothing that is to go out.
        (0..10).for_each(|it| link.publish(job(it)));
        edge.publish(Message::new("local", ""));
        assert_eq!(link.take().topic, "local");

        let mut worker = edge.subscriber("$share/g/#", 1);
        (10..20).for_each(|it| link.publish(job(it)));
        let jobs = worker.take_exactly(20);
        assert_eq!(sorted(numbers(&jobs)), up_to(20), "{strategy}");
        assert!(jobs.iter().all(|job| job.properties.is_empty()));
    }
}

#[test]
fn a_job_that_only_its_own_bridge_could_take_ends_as_a_dead_letter() {
    let keys = format!("{IN}\nout = [{{ filter = '$share/g/t' }}]");
    let (remote, edge) = Remote::with_edge("group_defaults.linger = '0s'", &keys);
    let mut link = remote.accept_subscriber();
    link.publish(Message::new("t", ""));
    let group = edge.server().broker().router.groups.get(&GroupName::new("g", "t")).unwrap();
    eventually("the dead letter", || (group.report().dead == 1).then_some(()));
}
