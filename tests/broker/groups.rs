//! Shared subscriptions: what a group is, and who gets each message.

use crate::support::*;

#[test]
fn each_message_reaches_one_member_on_every_version_and_qos() {
    let broker = Broker::start();
    for filter in ["$share/g/t", "$queue/t"] {
        for qos in 0..=2 {
            let mut members = VERSIONS.map(|version| {
                let connect = Connect::new(&format!("{version:?}")).version(version);
                broker.subscriber_as(&connect, filter, qos)
            });
            broker.publish_all(numbered("t", 30));
            let shares = work_through(&mut members, 30);
            assert_eq!(sorted(numbers(&shares.concat())), up_to(30), "{filter} at QoS {qos}");
            assert!(shares.iter().all(|share| !share.is_empty()), "{filter} at QoS {qos}");
            members.into_iter().for_each(Client::disconnect);
        }
    }
}

#[test]
fn a_group_is_a_share_name_and_a_filter_together() {
    let broker = Broker::start();
    let mut groups = [
        "$share/teamA/sensors",
        "$share/teamA/+",
        "$share/teamA/sensors/#",
        "$share/teamB/sensors",
        "$queue/sensors",
    ]
    .map(|filter| [broker.subscriber(filter, 1), broker.subscriber(filter, 1)]);
    broker.publish_all(numbered("sensors", 10));
    for members in &mut groups {
        assert_eq!(sorted(numbers(&work_through(members, 10).concat())), up_to(10));
    }
}

#[test]
fn idle_members_take_turns_though_every_publisher_is_new() {
    let broker = Broker::start();
    let mut members = ["$share/red/t", "$share/red/t", "$share/blue/t", "$share/blue/t"]
        .map(|filter| broker.subscriber(filter, 0));
    numbered("t", 24).into_iter().for_each(|message| broker.publish(message));
    let shares = work_through(&mut members, 48);
    assert_eq!(shares.iter().map(Vec::len).collect::<Vec<_>>(), [12; 4]);
}

#[test]
fn the_member_with_the_fewest_unacknowledged_messages_is_chosen() {
    let broker = Broker::start();
    let member = || broker.subscriber_as(&Connect::new("").with(ReceiveMaximum(50)), "$queue/t", 1);
    let mut loaded = member();
    broker.publish(Message::new("t", "slow job"));
    loaded.receive();

    let mut idle = member();
    for message in numbered("t", 5) {
        broker.publish(message);
        idle.take_exactly(1);
    }
    loaded.expect_nothing();
}

/// [MQTT-3.3.4-5]
#[test]
fn a_plain_and_a_shared_subscription_each_get_a_copy() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.subscribe_with(&[("t", 1)], &[SubscriptionId(1)]);
    client.subscribe_with(&[("$share/g/t", 1)], &[SubscriptionId(2)]);
    broker.publish(Message::new("t", "x"));
    let properties = client.take_exactly(2).into_iter().map(|message| message.properties);
    assert_eq!(sorted(properties), [[SubscriptionId(1)], [SubscriptionId(2)]]);
}

/// [MQTT-4.8.2-3], [MQTT-3.3.4-3]
#[test]
fn each_member_gets_its_own_qos_and_subscription_identifier() {
    let broker = Broker::start();
    let choices = [(1, 7), (2, 300)];
    let mut members = choices.map(|(qos, identifier)| {
        let mut member = broker.client();
        member.subscribe_with(&[("$share/g/t", qos)], &[SubscriptionId(identifier)]);
        member
    });
    numbered("t", 6).into_iter().for_each(|message| broker.publish(message.qos(2)));
    for (share, (qos, identifier)) in work_through(&mut members, 6).into_iter().zip(choices) {
        assert!(!share.is_empty());
        for message in share {
            assert_eq!((message.qos, message.properties), (qos, vec![SubscriptionId(identifier)]));
        }
    }
}

/// Section 4.8.2
#[test]
fn joining_a_group_brings_no_retained_messages() {
    let broker = Broker::start();
    broker.publish(Message::new("t", "stored").retained());
    let mut member = broker.subscriber("$share/g/t", 1);
    broker.publish(Message::new("t", "live"));
    assert_eq!(member.take_exactly(1)[0].text(), "live");
}

/// [MQTT-4.7.2-1]
#[test]
fn a_groups_wildcard_does_not_match_dollar_topics() {
    let broker = Broker::start();
    let mut member = broker.subscriber("$share/g/#", 1);
    broker.publish_all(vec![Message::new("$app/t", "x"), Message::new("t", "x")]);
    assert_eq!(topics(&member.take_exactly(1)), ["t"]);
}

#[test]
fn unsubscribe_leaves_only_the_group_that_it_names() {
    let broker = Broker::start();
    let mut member = broker.client();
    member.subscribe_with(&[("$share/g/x", 1), ("$share/g/y", 1), ("$share/h/x", 1)], &[]);
    assert_eq!(member.unsubscribe("$share/g/x"), reason::SUCCESS);
    assert_eq!(member.unsubscribe("y"), reason::NO_SUBSCRIPTION_EXISTED);
    broker.publish_all(vec![Message::new("x", "1"), Message::new("y", "2")]);
    assert_eq!(sorted(topics(&member.take_exactly(2))), ["x", "y"]);
}

#[test]
fn a_group_that_does_not_linger_stops_collecting_when_its_last_member_is_gone() {
    let broker = Broker::with("group_defaults.linger = '0s'");
    broker.subscriber("$share/g/t", 1).disconnect();
    let reason = broker.client().try_publish(Message::new("t", "x"));
    assert_eq!(reason, reason::NO_MATCHING_SUBSCRIBERS);
    broker.subscriber("$share/g/t", 1).expect_nothing();
}

/// [MQTT-3.8.3-4]
#[test]
fn no_local_on_a_shared_subscription_is_a_protocol_error() {
    let broker = Broker::start();
    for filter in ["$share/g/t", "$queue/t"] {
        let mut client = broker.client();
        client.send(&V5.subscribe(1, &[(filter, 1 | option::NO_LOCAL)], &[]));
        assert_eq!(client.expect_disconnect(), reason::PROTOCOL_ERROR, "{filter}");
    }
}

/// [MQTT-4.8.2-6]
#[test]
fn a_message_that_a_member_refuses_goes_to_nobody_else() {
    let broker = Broker::start();
    for qos in [1, 2] {
        let mut refuser = broker.subscriber("$share/g/t", qos);
        broker.publish(Message::new("t", "unwanted").qos(qos));
        let unwanted = refuser.receive();
        let mut other = broker.subscriber("$share/g/t", qos);
        refuser.refuse(&unwanted);
        refuser.expect_nothing();
        refuser.disconnect();
        other.expect_nothing();
        other.disconnect();
    }
}

/// [MQTT-4.8.2-4], [MQTT-4.8.2-5]
#[test]
fn a_qos_2_message_in_flight_stays_with_its_session() {
    let broker = Broker::start();
    let mut member = broker.subscriber_as(&Connect::persistent("a"), "$share/g/t", 2);
    broker.publish(Message::new("t", "x").qos(2));
    let message = member.receive();
    let mut other = broker.subscriber("$share/g/t", 2);
    member.crash();
    other.expect_nothing();

    let mut member = broker.connect(&Connect::persistent("a"));
    assert_eq!(member.receive(), Message { duplicate: true, ..message });
    member.disconnect_with(reason::SUCCESS, vec![SessionExpiry(0)]);
    other.expect_nothing();
}

#[test]
fn a_message_too_large_for_one_member_goes_to_another() {
    let broker = Broker::start();
    let connect = Connect::new("small").with(MaximumPacketSize(100));
    let mut small = broker.subscriber_as(&connect, "$share/g/t", 1);
    let mut large = broker.subscriber("$share/g/t", 1);
    broker.publish_all(vec![Message::new("t", [0; 200]); 6]);
    large.take_exactly(6);
    small.expect_nothing();
}
