//! Messages that are due while a destination, or the store, has no room.

use divvy_mqtt::store::Pressure;

use super::*;

const SMALL: &str =
    "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\nmax_backlog = 2000\n";

fn waiting(world: &World) -> u64 {
    world.broker.schedule.totals().waiting
}

/// Takes jobs for as long as more come within a second.
fn work_off(world: &World, worker: &mut Link) -> Vec<usize> {
    let rounds = std::iter::from_fn(|| {
        world.advance(seconds(1));
        Some(numbers(&worker.drain())).filter(|jobs| !jobs.is_empty())
    });
    rounds.flatten().collect()
}

#[test]
fn a_full_group_makes_its_messages_wait_in_order_and_holds_up_no_others() {
    let mut world = World::new(SMALL);
    let mut reader = world.subscriber(&Connect::persistent("reader"), "news", 1);
    for second in 1..=4 {
        let numbers = (second as usize - 1) * 200..second as usize * 200;
        let pair = |it| [delayed(second, &format!("jobs/{it}"), it), delayed(second, "news", it)];
        world.publish(numbers.flat_map(pair));
    }
    for second in 0..4 {
        world.advance(seconds(1));
        assert_eq!(numbers(&reader.drain()), Vec::from_iter(second * 200..second * 200 + 200));
        assert_eq!(waiting(&world) + world.report().backlog, second as u64 * 200 + 200);
        assert!(waiting(&world) > 0);
        if second == 1 {
            world.power_cut(seconds(0));
            reader = world.connect(&Connect::persistent("reader"));
        }
    }
    // It is due after the group has room again, and must still not pass those that wait.
    world.publish([delayed(0, "jobs/last", 800)]);
    let mut worker = world.worker(&Connect::new("a"));
    let mut done = numbers(&worker.drain());
    worker.publish([delayed(0, "jobs/last", 801)]);
    done.extend(work_off(&world, &mut worker));
    assert_eq!(done, Vec::from_iter(0..802));
    assert_eq!(world.broker.schedule.totals(), Default::default());
}

#[test]
fn one_full_group_does_not_hold_up_another_that_was_full() {
    let world = World::new(&format!("{SMALL}{}", SMALL.replace("jobs", "mail")));
    world.publish((0..300).flat_map(|it| [delayed(1, "jobs/a", it), delayed(1, "mail/a", it)]));
    world.advance(seconds(1));
    let mut worker = world.subscriber(&Connect::new("a"), "$share/workers/mail/#", 1);
    assert_eq!(work_off(&world, &mut worker), Vec::from_iter(0..300));
    assert!(waiting(&world) > 0);
}

#[test]
fn scheduled_messages_take_at_most_half_of_the_store_and_leave_one_that_is_full() {
    let mut world = World::new(&format!("storage.max_size = '4MiB'\n{KEPT}"));
    let mut link = world.connect(&Connect::new("publisher"));
    let is_taken = |number: &usize| {
        link.start_publishing([Message::new("$delayed/3600/jobs/a", format!("{number:<10000}"))]);
        link.step(Step::PubAck) == Some(0)
    };
    let count = (0..1000).take_while(is_taken).count();
    world.advance(seconds(5));
    assert_eq!(link.step(Step::PubAck), Some(0x97));
    assert!((200..=210).contains(&count), "{count}");
    world.reload(&format!("storage.max_size = '2MiB'\n{KEPT}"));
    assert_eq!(world.store().pressure(), Pressure::Full);

    world.advance(seconds(3600));
    assert_eq!(work_off(&world, &mut world.worker(&Connect::new("a"))), Vec::from_iter(0..count));
}

#[test]
fn a_subscriber_that_stalls_qos_0_holds_up_no_other() {
    let world = World::new("limits.max_qos0_backlog = '64KiB'");
    let _slow = world.subscriber(&Connect::new("slow"), "bulk", 0);
    let mut reader = world.subscriber(&Connect::new("reader"), "news", 0);
    for _ in 0..100 {
        world.publish([Message::new("$delayed/1/bulk", vec![0; 60_000]).qos(0)]);
        world.settle();
    }
    world.publish([delayed(1, "news", 1).qos(0)]);
    world.advance(seconds(1));
    assert_eq!(numbers(&reader.arrived()), [1]);
    assert!(waiting(&world) > 0);
}

#[test]
fn scheduled_messages_leave_the_last_part_of_the_store_to_small_queues() {
    let world = World::new(&format!("storage.max_size = '4MiB'\n{KEPT}"));
    let large = |topic| Message::new(topic, vec![0; 10_000]);
    (0..250).for_each(|_| world.publish([large("jobs/a")]));
    let mut link = world.connect(&Connect::new("a"));
    for _ in 0..200 {
        link.start_publishing([large("$delayed/60/t")]);
        if link.step(Step::PubAck).is_none() {
            break;
        }
    }
    assert!((100..200).contains(&scheduled(&world)) && world.store().room() > 400_000);
}

#[test]
fn a_full_group_that_lingers_makes_them_wait_too() {
    let world = World::new("[group_defaults]\nmax_backlog = 200");
    world.worker(&Connect::new("a")).disconnect();
    for second in 1..=20 {
        world.publish([delayed(second, "jobs/a", second as usize)]);
    }
    world.advance(seconds(30));
    let mut worker = world.worker(&Connect::new("a"));
    let done = [numbers(&worker.drain()), work_off(&world, &mut worker)].concat();
    assert_eq!(done, Vec::from_iter(1..=20));
}
