//! From the edge to the remote.

use super::*;

#[test]
fn several_rules_keep_one_order_and_make_one_copy() {
    let hub = Broker::start();
    let rules = "out = [{ filter = 'a/#' }, { filter = '+/x', remote_prefix = 'site/' }]";
    let (edge, mut subscriber) = (edge_of(&hub, rules), hub.subscriber("#", 1));
    edge.publish(Message::new("hub", "a topic named like the bridge"));
    let topic = |number: usize| ["a/x", "b/x", "a/y"][number % 3];
    edge.publish_all((0..3000).map(|it| Message::new(topic(it), it.to_string())).collect());
    let messages = subscriber.take_exactly(3000);
    assert_eq!(numbers(&messages), up_to(3000));
    assert_eq!(topics(&messages[..3]), ["a/x", "site/b/x", "a/y"]);
    await_queue(&edge, |queue| queue.totals.completed.total() == 3000 && queue.dead == 0);
}

#[test]
fn each_message_goes_at_the_lower_of_its_qos_and_its_rules() {
    let hub = Broker::start();
    let rules = "out = [{ filter = '0', qos = 0 }, { filter = '1' }, { filter = '2', qos = 2 }]";
    let (edge, mut subscriber) = (edge_of(&hub, rules), hub.subscriber("#", 2));
    for (rule, qos) in (0..9).map(|pair| (pair / 3, pair % 3)) {
        edge.publish(Message::new(&rule.to_string(), "").qos(qos));
        assert_eq!(subscriber.take().qos, qos.min(rule));
    }
    await_queue(&edge, |queue| queue.totals.completed.total() == 9);
}

#[test]
fn a_cut_link_uses_up_no_attempts_and_no_time() {
    let impatient = "group_defaults = { max_attempts = 1, ack_timeout = '1ms' }";
    let (remote, edge) = Remote::with_edge(impatient, OUT);
    edge.publish_all(numbered("t", 3));
    for _ in 0..3 {
        let messages = receive_many(&mut remote.accept(&[]), 3);
        assert_eq!(numbers(&messages), up_to(3));
        assert!(messages.iter().all(|message| message.properties.is_empty()));
    }
}

#[test]
fn a_message_over_which_the_remote_disconnects_ends_as_a_dead_letter() {
    let (remote, edge) = Remote::with_edge("group_defaults.max_attempts = 1", OUT);
    edge.publish_all(numbered("t", 2));
    let mut link = remote.accept(&[]);
    receive_many(&mut link, 2);
    link.disconnect_with(reason::TOPIC_NAME_INVALID, Vec::new());
    assert_eq!(remote.accept(&[]).receive().text(), "1");
    await_queue(&edge, |queue| queue.dead == 1);
}

#[test]
fn qos_2_goes_on_where_the_last_link_left_off() {
    let (remote, edge) = Remote::with_edge("", "out = [{ filter = 't', qos = 2 }]");
    edge.publish(Message::new("t", "once").qos(2));
    let id = remote.accept(&[]).receive().id;
    let mut link = remote.accept(&[]);
    let again = link.receive();
    assert_eq!((again.id, again.duplicate), (id, true));
    link.send_step(Step::PubRec, id);
    link.expect_step(Step::PubRel, id);
    drop(link);
    let mut link = remote.accept(&[]);
    link.expect_step(Step::PubRel, id);
    link.send_step(Step::PubComp, id);
    await_queue(&edge, |queue| queue.totals.completed.total() == 1);
}

#[test]
fn a_refusal_makes_a_dead_letter_and_the_rest_goes_on() {
    let (remote, edge) = Remote::with_edge("", OUT);
    let mut link = remote.accept(&[ReceiveMaximum(1)]);
    edge.publish_all(numbered("t", 2));
    let first = link.receive();
    refuse(&mut link, &first, 0x87);
    assert_eq!(link.take().text(), "1");
    await_queue(&edge, |queue| (queue.dead, queue.in_flight) == (1, 0));
    await_error(&edge, "not authorized");
}

#[test]
fn what_is_over_the_remotes_quota_is_sent_again_before_anything_new() {
    let (remote, edge) = Remote::with_edge("", OUT);
    let mut link = remote.accept(&[ReceiveMaximum(3)]);
    edge.publish_all(numbered("t", 6));
    for message in receive_many(&mut link, 3) {
        refuse(&mut link, &message, reason::QUOTA_EXCEEDED);
    }
    let probe = link.receive();
    refuse(&mut link, &probe, reason::QUOTA_EXCEEDED);
    assert_eq!(numbers(&Vec::from_iter((0..6).map(|_| link.take()))), up_to(6));
    await_queue(&edge, |queue| (queue.dead, queue.totals.completed.total()) == (0, 6));
}

#[test]
fn the_remotes_limits_are_obeyed() {
    let (remote, edge) = Remote::with_edge("", "out = [{ filter = 't', qos = 2 }]");
    edge.publish(Message::new("t", vec![0; 100]));
    (0..3).for_each(|it| edge.publish(Message::new("t", it.to_string()).qos(2).retained()));
    let mut link = remote.accept(&[
        ReceiveMaximum(2),
        MaximumQos(1),
        MaximumPacketSize(100),
        RetainAvailable(0),
    ]);
    let messages = receive_many(&mut link, 2);
    assert_eq!(numbers(&messages), [0, 1]);
    assert!(messages.iter().all(|message| (message.qos, message.retain) == (1, false)));
    await_queue(&edge, |queue| (queue.dead, queue.backlog) == (1, 1));
}

#[test]
fn a_silent_remote_is_pinged_at_its_own_keep_alive_and_then_given_up() {
    let (remote, edge) = Remote::with_edge("", &format!("{OUT}\nkeep_alive = '1h'"));
    let mut link = remote.accept(&[ServerKeepAlive(1)]);
    link.expect_frame(0xC0);
    await_error(&edge, "does not answer");
}

#[test]
fn a_full_queue_refuses_publishers() {
    let limit = "limits.hold_timeout = '1ms'\n[[group]]\nname = '$bridge'\nmax_backlog = 100";
    let (_remote, edge) = Remote::with_edge(limit, OUT);
    edge.publish(Message::new("t", vec![0; 200]));
    assert_eq!(edge.client().try_publish(Message::new("t", "")), reason::QUOTA_EXCEEDED);
}

#[test]
fn a_shared_filter_makes_the_bridge_one_member_of_the_group() {
    let (remote, edge) = Remote::with_edge("", "out = [{ filter = '$share/g/t' }]");
    edge.publish_all(numbered("t", 2));
    let mut link = remote.accept(&[ReceiveMaximum(1)]);
    assert_eq!(link.receive().text(), "0");
    assert_eq!(edge.subscriber("$share/g/t", 1).take().text(), "1");
}

#[test]
fn a_message_that_the_remote_always_hangs_up_on_ends_as_a_dead_letter() {
    for qos in [1, 2] {
        let keys = "protocol = '3.1.1'\nout = [{ filter = 't', qos = 2 }]";
        let (remote, edge) = Remote::with_edge("group_defaults.max_attempts = 4", keys);
        ["bad", "good"].into_iter().for_each(|it| edge.publish(Message::new("t", it).qos(qos)));
        let accept = || {
            let (mut link, _) = remote.answer(V311);
            link.send(&frame(0x20, &[1, 0]));
            link
        };
        // The first connection only clears the way.
        accept().expect_frame(0xE0);
        for _ in 0..3 {
            assert_eq!(receive_many(&mut accept(), 2)[0].text(), "bad");
        }
        assert_eq!(accept().receive().text(), "bad");
        await_queue(&edge, |queue| queue.dead == 1);
        assert_eq!(accept().take().text(), "good");
    }
}

#[test]
fn a_remote_that_hangs_up_on_everyone_makes_no_dead_letter() {
    let (remote, edge) = Remote::with_edge("group_defaults.max_attempts = 1", OUT);
    edge.publish(Message::new("t", "innocent"));
    (0..3).for_each(|_| _ = remote.accept(&[]).receive());
    remote.accept(&[]).crash();
    assert_eq!(remote.accept(&[]).take().text(), "innocent");
}

#[test]
fn messages_over_the_quota_do_not_overtake_each_other() {
    let (remote, edge) = Remote::with_edge("", OUT);
    edge.publish_all(numbered("t", 4));
    let mut link = remote.accept(&[]);
    let messages = receive_many(&mut link, 4);
    messages[..3].iter().for_each(|it| refuse(&mut link, it, reason::QUOTA_EXCEEDED));
    link.acknowledge(&messages[3]);
    for text in ["0", "1", "2"] {
        let again = link.receive();
        assert_eq!(again.text(), text);
        refuse(&mut link, &again, reason::QUOTA_EXCEEDED);
        assert_eq!(link.take().text(), text);
    }
}

#[test]
fn a_qos_2_packet_id_that_is_in_use_does_not_block_the_queue() {
    let (remote, edge) = Remote::with_edge("", "out = [{ filter = 't', qos = 2 }]");
    let in_use = |id: u16| frame(0x50, &[id.bytes(), vec![0x91]].concat());
    edge.publish(Message::new("t", "has arrived").qos(2));
    remote.accept(&[]).receive();
    let mut link = remote.accept(&[]);
    let id = link.receive().id;
    link.send(&in_use(id));
    link.expect_step(Step::PubRel, id);
    link.send_step(Step::PubComp, id);
    edge.publish(Message::new("t", "has not").qos(2));
    let id = link.receive().id;
    link.send(&in_use(id));
    await_queue(&edge, |queue| (queue.dead, queue.totals.completed.total()) == (1, 1));
}

#[test]
fn a_message_passes_between_two_bridges_that_have_one_client_id() {
    let (one, other) = (Broker::start(), Broker::start());
    let mut subscriber = other.subscriber("t", 1);
    let first = format!("client_id = 'site'\n{IN}\nout = [{{ filter = '$share/g/t' }}]");
    let second = bridge(other.address(), &format!("client_id = 'site'\n{OUT}"));
    let _edge = edge_of(&one, &format!("{first}\n{}", second.replace("'hub'", "'other'")));
    one.publish(Message::new("t", "passes"));
    assert_eq!(subscriber.take().text(), "passes");
}

#[test]
fn with_one_in_flight_nothing_overtakes_a_message_over_the_quota() {
    let (remote, edge) = Remote::with_edge("", &format!("{OUT}\nmax_in_flight = 1"));
    edge.publish_all(numbered("t", 3));
    let mut link = remote.accept(&[]);
    for text in ["0", "1", "2"] {
        let first_try = link.receive();
        refuse(&mut link, &first_try, reason::QUOTA_EXCEEDED);
        assert_eq!((first_try.text(), link.take().text()), (text, text));
    }
}

#[test]
fn max_rate_spaces_messages_of_every_qos_and_keeps_their_order() {
    let (remote, edge) = Remote::with_edge("", &format!("{OUT}\nmax_rate = 100"));
    let (mut link, start) = (remote.accept(&[]), std::time::Instant::now());
    let mixed = numbered("t", 40).into_iter().zip([0, 1].into_iter().cycle());
    let mut publisher = edge.client();
    mixed.for_each(|(message, qos)| _ = publisher.start_publish(message.qos(qos)));
    assert_eq!(numbers(&receive_many(&mut link, 40)), up_to(40));
    assert!(start.elapsed().as_millis() >= 390, "a slow machine can only make this longer");
}
