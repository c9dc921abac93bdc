//! Long work is done in turns, between which other clients are served.

use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};

use divvy_mqtt::broker::Broker;
use divvy_mqtt::metrics::Counter;

use crate::access::Acl;
use crate::support::*;

/// Finds out, when a member is dealt a job, whether a publisher could get at the subscriptions.
struct Bystander(Arc<Broker>, mpsc::Sender<bool>);

impl Wake for Bystander {
    fn wake(self: Arc<Self>) {
        let (broker, (done, outcome)) = (self.0.clone(), mpsc::channel());
        std::thread::spawn(move || done.send(broker.router.has_subscribers()));
        self.1.send(outcome.recv_timeout(seconds(10)).is_ok()).unwrap();
    }
}

#[test]
fn a_group_deals_only_once_the_subscriptions_are_unlocked() {
    let settings = |prefetch| format!("[group_defaults]\nstrategy = 'hash'\nprefetch = {prefetch}");
    let mut world = World::new(&settings(1));
    let mut worker = world.worker(&Connect::new("worker"));
    world.publish(numbered("jobs/a", 0..10));
    let (sender, outcomes) = mpsc::channel();
    worker.watch(&Waker::from(Arc::new(Bystander(world.broker.clone(), sender))));
    world.reload(&settings(5));
    assert_eq!(outcomes.try_recv(), Ok(true));
}

const MANY: usize = 5000;
/// No turn makes or ends more subscriptions than this.
const ONE_TURN: usize = 1500;

fn group_count(world: &World) -> usize {
    world.broker.router.groups.count()
}

fn filters() -> Vec<String> {
    (0..MANY).map(|number| format!("$queue/q/{number}")).collect()
}

fn subscribe_to_many(qos: u8) -> Vec<u8> {
    let filters = filters();
    Version::V5.subscribe(1, &Vec::from_iter(filters.iter().map(|it| (&it[..], qos))), &[])
}

fn member_of_many(world: &World, connect: &Connect, qos: u8) -> Link {
    let mut link = world.connect(connect);
    link.send(&subscribe_to_many(qos));
    assert_eq!(link.reply(), Some(Packet::SubAck { id: 1, reasons: vec![qos; MANY] }));
    link
}

/// The groups in which a member is online.
fn served(world: &World) -> usize {
    world.broker.router.groups.all().iter().map(|group| group.report().serving).sum()
}

/// Takes turns until there are no more, and checks that none moves `count` by more than `most`.
#[track_caller]
fn in_turns(most: usize, count: impl Fn() -> usize, mut take_turn: impl FnMut(bool) -> bool) {
    for is_first in [true].into_iter().chain([false; 1000]) {
        let (before, has_more) = (count(), take_turn(is_first));
        assert!(count().abs_diff(before) <= most, "from {before} to {}", count());
        if !has_more {
            return;
        }
    }
    panic!("it never ends");
}

#[track_caller]
fn send_in_turns(link: &mut Link, bytes: &[u8], most: usize, count: impl Fn() -> usize) {
    in_turns(most, count, |is_first| {
        if is_first {
            link.send(bytes)
        }
        is_first || link.take_turn()
    });
}

#[test]
fn subscribing_and_unsubscribing_take_turns_and_no_later_packet_passes() {
    let filters = filters();
    let singly = filters.iter().flat_map(|filter| Version::V5.subscribe(1, &[(filter, 0)], &[]));
    let list = filters.iter().flat_map(|it| [&(it.len() as u16).bytes(), it.as_bytes()].concat());
    let unsubscribe = frame(0xA2, &[0, 1, 0].into_iter().chain(list).collect::<Vec<_>>());
    for subscribe in [subscribe_to_many(0), singly.collect()] {
        let world = World::new("");
        let mut link = world.connect(&Connect::new("a"));
        for (packets, groups) in [(&subscribe, MANY), (&unsubscribe, 0)] {
            let bytes = [&packets[..], &frame(0xC0, &[])].concat();
            // So that the first packet is pieced together from two reads.
            link.send(&bytes[..5]);
            send_in_turns(&mut link, &bytes[5..], ONE_TURN, || group_count(&world));
            assert_eq!(
                (link.packets().pop(), group_count(&world)),
                (Some(Packet::PingResp), groups)
            );
        }
        assert_eq!(world.broker.context.input_memory.used(), 0);
    }
}

#[test]
fn a_long_subscribe_that_ends_in_a_mistake_has_no_effect() {
    let world = World::new("");
    let mut link = world.connect(&Connect::persistent("a"));
    let filters = [vec![("t", 0); 100_000], vec![("#/t", 0)]].concat();
    link.send(&Version::V5.subscribe(1, &filters, &[]));
    assert_eq!(link.disconnected(), Some(0x8F));
    assert_eq!(world.broker.client("a", world.now()).unwrap().subscriptions, 0);
}

#[test]
fn a_session_with_many_subscriptions_ends_in_turns() {
    let world = World::new("");
    let mut link = member_of_many(&world, &Connect::new("a"), 0);
    in_turns(
        ONE_TURN,
        || group_count(&world),
        |is_first| {
            if is_first {
                link.hang_up()
            }
            is_first || world.broker.context.timers.run_due(world.now())
        },
    );
    assert_eq!((group_count(&world), world.broker.session_count()), (0, 0));
}

#[test]
fn a_connect_waits_in_turns_for_its_session_to_be_ready() {
    for clean_start in [false, true] {
        let mut world = World::new("");
        let mut old = member_of_many(&world, &Connect::persistent("a"), 0);
        let mut new = Link::open(&world, Version::V5);
        let connect = Connect { clean_start, ..Connect::persistent("a") };
        send_in_turns(&mut new, &connect.encode(), 3 * ONE_TURN, || served(&world));
        let Some(Packet::ConnAck { session_present, .. }) = new.reply() else { panic!("refused") };
        assert_eq!((session_present, old.disconnected()), (!clean_start, Some(0x8E)));
        let left = if clean_start { 0 } else { MANY };
        assert_eq!((served(&world), group_count(&world)), (left, left));
        world.power_cut(seconds(1));
        assert_eq!(world.broker.client("a", world.now()).unwrap().subscriptions, left);
    }
}

#[test]
fn jobs_of_many_groups_go_back_in_turns() {
    let world = World::new("");
    let mut link = member_of_many(&world, &Connect::new("a").with(ReceiveMaximum(60_000)), 1);
    world.publish((0..MANY).map(|number| Message::new(&format!("q/{number}"), "")));
    assert_eq!(link.arrived().len(), MANY);
    let groups = world.broker.router.groups.all();
    let waiting = || groups.iter().map(|group| group.report().backlog as usize).sum();
    in_turns(2 * ONE_TURN, waiting, |is_first| {
        if is_first {
            link.hang_up()
        }
        waiting() < MANY && (is_first || world.broker.context.timers.run_due(world.now()))
    });
    assert_eq!(waiting(), MANY);
}

#[test]
fn a_new_acl_reaches_many_subscriptions_in_turns() {
    let (mut world, acl) = (World::new(""), Acl::new(""));
    let _link = member_of_many(&world, &Connect::new("a"), 0);
    world.reload(&acl.settings());
    assert!(served(&world) >= MANY - ONE_TURN);
    world.settle();
    assert_eq!(served(&world), 0);
}

#[test]
fn publishes_before_the_end_of_a_connection_take_turns_and_all_arrive() {
    for says_goodbye in [true, false] {
        let world = World::new("");
        let reader = |id: usize| world.subscriber(&Connect::new(&id.to_string()), "t", 0);
        let mut readers = Vec::from_iter((0..1000).map(reader));
        let mut publisher = world.connect(&Connect::new("publisher"));
        let messages = numbered("t", 0..600).into_iter();
        let mut bytes = Vec::from_iter(messages.flat_map(|it| it.qos(0).encode(Version::V5)));
        bytes.extend(frame(0xE0, &[]).into_iter().filter(|_| says_goodbye));
        publisher.send(&bytes);
        publisher.hang_up();
        let mut arrived = readers[0].arrived();
        assert!(arrived.len() < 200);
        while !publisher.has_closed() {
            publisher.take_turn();
            let more = readers[0].arrived();
            assert!(more.len() < 200);
            arrived.extend(more);
        }
        assert_eq!(numbers(&arrived), Vec::from_iter(0..600));
    }
}

#[test]
fn matching_topics_against_many_near_misses_takes_turns() {
    for (prefix, delay) in [("", ""), ("$match/", ""), ("", "$delayed/1/")] {
        let world = World::new("");
        let mut link = world.connect(&Connect::new("a"));
        for bits in 0..1024 {
            let levels = String::from_iter((0..10).map(|bit| ["a/", "+/"][bits >> bit & 1]));
            link.subscribe(&format!("{prefix}{levels}x"), 0);
        }
        let mut reader = world.subscriber(&Connect::new("reader"), "a/#", 0);
        let topic = |number: usize| format!("{delay}{}{}", "a/".repeat(10), number % 2);
        let messages = (0..250).map(|it| Message::new(&topic(it), it.to_string()).qos(0));
        link.start_publishing(messages);
        if !delay.is_empty() {
            world.settle();
            world.skip(seconds(2));
        }
        let mut arrived = 0;
        for _ in 0..1000 {
            let more = reader.packets().len();
            assert!(more < 100, "{prefix}{delay}: {more}");
            arrived += more;
            link.take_turn();
            world.store().commit().unwrap();
            world.do_task();
        }
        assert_eq!(arrived, 250);
    }
}

#[test]
fn refusing_held_publishes_takes_turns() {
    let world = World::new("group_defaults.max_backlog = '1kB'");
    world.worker(&Connect::persistent("away")).disconnect();
    world.publish([Message::new("jobs/a", [0; 2000])]);
    let mut link = world.connect(&Connect::new("a").version(Version::V311));
    link.start_publishing(numbered("jobs/a", 0..3000));
    assert_eq!(link.packets(), []);
    let refused = || world.count(Counter::PublishesRefused) as usize;
    in_turns(500, refused, |is_first| {
        if is_first {
            link.hang_up()
        }
        is_first || link.take_turn() && !link.has_closed()
    });
    assert_eq!(refused(), 3000);
}
