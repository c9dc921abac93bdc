//! Connections, sessions and plain subscriptions that begin and end while messages flow.

use parking_lot::Mutex;

use crate::support::*;

const TAKEN_OVER: u8 = 0x8E;

#[test]
fn a_subscriber_that_is_taken_over_during_publishes_misses_none() {
    repeat(|| {
        let running = Running::new("");
        let connect = Connect::persistent("subscriber").with(ReceiveMaximum(3));
        let (tally, first_attempts) = (Tally::default(), Tally::default());
        let mut first = running.subscriber(&connect, "jobs/#");
        let consume = |link: &mut Link| {
            let mut last = None;
            while let Some(message) = link.take_unless(|| tally.has_all(0..20)) {
                assert!(last.replace(number(&message)) < last, "[MQTT-4.6.0-5]");
                tally.add(&message);
                (!message.duplicate).then(|| first_attempts.add(&message));
            }
        };
        let take_over = || consume(&mut running.connect(&connect));
        race([
            &mut || running.publish(0..20),
            &mut || {
                consume(&mut first);
                assert_eq!(first.disconnected(), TAKEN_OVER);
            },
            &mut { take_over },
            &mut { take_over },
        ]);
        assert!(tally.has_all(0..20));
        assert!(first_attempts.sorted().is_sorted_by(|one, next| one < next), "[MQTT-3.3.1-1]");
        running.assert_ends_empty();
    });
}

/// [MQTT-4.3.3-10]
#[test]
fn qos_2_messages_that_a_takeover_sends_again_are_routed_once() {
    repeat(|| {
        let running = Running::new("");
        let mut subscriber = running.subscriber(&Connect::new("subscriber"), "jobs/#");
        let (connect, jobs) =
            (Connect::persistent("publisher"), || (0..9).map(|it| job(it).qos(2)));
        let mut old = running.connect(&connect);
        race([
            &mut || {
                assert!(old.publish(jobs()).iter().all(|&reason| reason == 0));
                assert_eq!(old.disconnected(), TAKEN_OVER);
            },
            &mut || {
                assert_eq!(running.connect(&connect).publish(jobs()), [0; 9]);
                running.publish(9..10);
            },
            &mut || assert_eq!(subscriber.numbers_before(9), Vec::from_iter(0..9)),
        ]);
        running.assert_ends_empty();
    });
}

/// [MQTT-3.1.4-3]
#[test]
fn of_clients_that_start_clean_under_one_id_one_stays_and_the_rest_leave_their_wills() {
    repeat(|| {
        let running = Running::new("");
        let mut watcher = running.subscriber(&Connect::new("watcher"), "jobs/#");
        let links = Mutex::new(Vec::new());
        let connect = |numbers: [usize; 3]| {
            for number in numbers {
                let link = running.connect(&Connect::new("twin").will(job(number)));
                links.lock().push((number, link));
            }
        };
        race([&mut || connect([0, 1, 2]), &mut || connect([3, 4, 5]), &mut || connect([6, 7, 8])]);
        running.publish(9..10);
        let mut wills = watcher.numbers_before(9);
        for (number, link) in links.lock().iter_mut() {
            match wills.contains(number) {
                true => assert_eq!(link.disconnected(), TAKEN_OVER),
                false => link.ping(),
            }
        }
        wills.sort();
        assert!(wills.len() == 8 && wills.is_sorted_by(|one, next| one < next), "{wills:?}");
        running.assert_ends_empty();
    });
}

#[test]
fn a_session_that_expires_as_it_is_resumed_is_whole_or_gone() {
    repeat(|| {
        let running = Running::new("");
        let mut watcher = running.subscriber(&Connect::new("watcher"), "wills");
        let will = Message::new("wills", "0").with(WillDelay(u32::MAX));
        drop(running.subscriber(&Connect::persistent("sleeper").will(will), "jobs/#"));
        running.publish(0..3);
        let mut resumed = None;
        let mut resume = || resumed = Some(running.connect(&Connect::persistent("sleeper")));
        race([&mut resume, &mut || running.hurry(3600)]);

        let mut sleeper = resumed.unwrap();
        sleeper.subscribe("end");
        let last = [job(3), Message::new("end", "9"), Message::new("wills", "9")];
        running.connect(&Connect::new("")).publish(last);
        let found = (sleeper.numbers_before(9), watcher.numbers_before(9));
        match sleeper.session_present {
            true => assert_eq!(found, (vec![0, 1, 2, 3], vec![])),
            false => assert_eq!(found, (vec![], vec![0])),
        }
        running.assert_ends_empty();
    });
}

#[test]
fn a_subscription_among_retained_publishes_gets_one_value_and_then_each_later_one() {
    repeat(|| {
        let running = Running::new("");
        let value = |number: usize| Message::new("level", number.to_string()).retained();
        let [mut publisher, mut subscriber] = ["", ""].map(|id| running.connect(&Connect::new(id)));
        publisher.publish([value(0)]);
        race([&mut || _ = publisher.publish((1..=20).map(value)), &mut || {
            subscriber.subscribe("level");
            let values = subscriber.numbers_before(20);
            assert_eq!(values, Vec::from_iter(20 - values.len()..20));
        }]);
        subscriber.ping();
        assert_eq!(subscriber.inbox, []);
        running.assert_ends_empty();
    });
}

#[test]
fn a_subscriber_of_two_publishers_ends_on_the_retained_value() {
    repeat(|| {
        let running = Running::new("");
        let mut subscriber = running.subscriber(&Connect::new("subscriber"), "jobs/#");
        let [mut one, mut other] = ["one", "other"].map(|id| running.connect(&Connect::new(id)));
        for _ in 0..10 {
            let publish = |link: &mut Link, number| _ = link.publish([job(number).retained()]);
            race([&mut || publish(&mut one, 3), &mut || publish(&mut other, 6)]);
            let [_, last] = [(); 2].map(|()| subscriber.take_unless(|| false).unwrap());
            let retained = running.broker.router.retained.get("jobs/0", now()).unwrap();
            assert_eq!(last.payload, retained.content().payload());
        }
    });
}
