//! A scheduled message is in the schedule or with its destinations, whenever the power is cut.

use std::collections::BTreeSet;

use divvy_mqtt::clock::Time;

use super::*;

#[test]
fn a_delayed_message_is_acknowledged_only_once_it_is_synced() {
    let world = World::new("");
    let mut link = world.connect(&Connect::new("a"));
    link.start_publishing([delayed(5, "t", 0)]);
    assert_eq!(link.packets(), []);
    world.store().commit().unwrap();
    assert!(matches!(link.packets()[..], [Packet::Step { reason: 0, .. }]));
}

#[test]
fn a_qos_2_message_that_is_repeated_after_a_crash_is_scheduled_once() {
    for is_synced in [false, true] {
        let mut world = World::new(KEPT);
        let message = delayed(5, "jobs/a", 0).qos(2);
        world.connect(&Connect::persistent("a")).send(&message.encode(Version::V5));
        if is_synced {
            world.store().commit().unwrap();
        }
        world.power_cut(seconds(1));
        let mut link = world.connect(&Connect::persistent("a"));
        link.send(&Message { duplicate: true, ..message }.encode(Version::V5));
        assert_eq!(link.step(Step::PubRec), Some(0));
        world.advance(seconds(5));
        assert_eq!(world.report().backlog, 1);
    }
}

#[test]
fn publishing_to_a_prompt_worker_is_in_the_commit_that_releases_the_message() {
    let mut world = World::new(KEPT);
    let mut worker = world.worker(&Connect::new("a"));
    for number in 0..20 {
        world.publish(numbered("jobs/a", [number]));
        worker.drain();
    }
    worker.start_publishing([delayed(0, "jobs/a", 20)]);
    world.store().commit().unwrap();
    while scheduled(&world) > 0 {
        assert!(world.do_task());
    }
    world.store().commit_undeferred().unwrap();
    world.power_cut(seconds(0));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), [20]);
}

#[test]
fn falling_delays_are_merged_into_fewer_queues_in_order_and_through_crashes() {
    const COUNT: usize = 9000;
    let mut world = World::new(KEPT);
    let mut link = world.connect(&Connect::new("a").version(Version::V311));
    link.start_publishing((0..COUNT).rev().map(|it| delayed(100 + it as u64, "jobs/a", it)));
    while scheduled(&world) < COUNT as u64 {
        link.packets();
    }
    for commits in [4, 7, 12] {
        for _ in 0..commits {
            world.store().commit().unwrap();
            world.do_task();
        }
        world.power_cut(seconds(1));
        assert_eq!(scheduled(&world), COUNT as u64);
    }
    world.settle();
    assert!(world.stored().queues.len() < 8192 + 20);
    world.power_cut(seconds(2 * COUNT as u64));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), Vec::from_iter(0..COUNT));
}

#[test]
fn a_damaged_message_costs_only_itself() {
    use divvy_mqtt::store::Disk;

    let mut world = World::new(KEPT);
    world.publish([
        delayed(5, "jobs/a", 0),
        delayed(5, "jobs/a", 123_456_789),
        delayed(5, "jobs/a", 2),
    ]);
    world.publish([delayed(5, "jobs/a", 3)]);
    for name in world.disk.list().unwrap().iter().filter(|name| name.ends_with(".log")) {
        let file = world.disk.open(name).unwrap();
        let mut bytes = vec![0; file.length().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        let found = bytes.windows(9).position(|window| window == b"123456789");
        found.inspect(|&offset| file.write_at(b"x", offset as u64).unwrap());
    }
    world.advance(seconds(5));
    assert_eq!(world.broker.schedule.totals(), Default::default());
    world.power_cut(seconds(0));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), [0, 2, 3]);
}

/// What two groups are owed. One always has room, and the other is mostly full.
#[derive(Default)]
struct Owed {
    by_group: [BTreeSet<(Time, usize)>; 2],
    last_number: usize,
}

const TOPICS: [&str; 2] = ["jobs/a", "small/a"];

impl Owed {
    fn publish(&mut self, world: &World, random: &mut fastrand::Rng) {
        let longest = [0, 3, 30, 3000][random.usize(..4)];
        world.publish(Vec::from_iter((0..random.usize(1..60)).map(|_| {
            let (group, delay) = (random.usize(..2), random.u64(..=longest));
            self.last_number += 1;
            self.by_group[group].insert((world.now() + seconds(delay), self.last_number));
            delayed(delay, TOPICS[group], self.last_number).qos(1 + u8::from(longest == 3))
        })));
    }

    /// Insists that the group's jobs are the next that it is owed, and that none is early.
    fn take(&mut self, group: usize, world: &World) {
        let filter = format!("$share/workers/{}", TOPICS[group].replace("/a", "/#"));
        let mut worker = world.subscriber(&Connect::new("worker"), &filter, 1);
        for number in numbers(&worker.drain()) {
            let (due, expected) = self.by_group[group].pop_first().expect("a job came twice");
            assert_eq!(number, expected);
            assert!(due <= world.now());
        }
        worker.disconnect();
        world.settle();
    }

    fn delete_one(&mut self, world: &World, random: &mut fastrand::Rng) {
        if let Some((id, number)) = random.choice(listed(world, Id::MIN)) {
            assert!(inspect::delete(&world.broker.schedule, id).unwrap());
            assert!(self.by_group.iter_mut().any(|owed| owed.remove(&(id.due(), number))));
            world.store().commit().unwrap();
        }
    }
}

#[test]
fn random_delays_come_once_in_order_and_on_time_through_random_crashes() {
    for seed in 0..24 {
        println!("seed {seed}");
        let small = KEPT.replace("jobs", "small") + "max_backlog = 500\n";
        let mut world = World::seeded(&format!("{KEPT}{small}"), seed);
        let (random, mut owed) = (&mut fastrand::Rng::with_seed(seed), Owed::default());
        for _ in 0..80 {
            match random.u8(..12) {
                0..4 => owed.publish(&world, random),
                4..6 => world.advance(millis(random.u64(..3000))),
                6 => owed.take(1, &world),
                7 => owed.delete_one(&world, random),
                8 => world.store().maintain().unwrap(),
                9 => {
                    world.advance(millis(20));
                    owed.take(0, &world);
                    let next = owed.by_group[0].first();
                    assert!(next.is_none_or(|&(due, _)| due + millis(10) > world.now()));
                }
                // The second cut falls among the turns that catch up after the first.
                _ => {
                    world.power_cut(millis(random.u64(..8000)));
                    for _ in 0..random.u8(..12) {
                        world.do_task();
                        if random.bool() {
                            world.store().commit_undeferred().unwrap();
                        }
                    }
                    world.power_cut(seconds(0));
                }
            }
        }
        world.power_cut(seconds(3000));
        for _ in 0..1000 {
            if scheduled(&world) > 0 || owed.by_group.iter().any(|it| !it.is_empty()) {
                world.advance(seconds(1));
                (0..2).for_each(|group| owed.take(group, &world));
            }
        }
        assert!(owed.by_group.iter().all(BTreeSet::is_empty));
        assert_eq!(world.broker.schedule.totals(), Default::default());
    }
}

#[test]
fn priorities_and_ids_take_effect_when_a_message_is_due() {
    let mut world = World::new(KEPT);
    let job = |number, name: &str, value: &str| {
        delayed(5, "jobs/a", number).with(UserProperty((name.into(), value.into())))
    };
    let mut link = world.connect(&Connect::new("a"));
    let [first, repeat] = [1, 2].map(|number| job(number, "divvy-id", "x"));
    link.start_publishing([
        first,
        job(3, "divvy-priority", "10"),
        repeat,
        job(0, "divvy-priority", "9"),
    ]);
    assert_eq!([(); 4].map(|()| link.step(Step::PubAck) == Some(0)), [true, false, true, true]);
    world.power_cut(seconds(5));
    world.settle();
    world.power_cut(seconds(0));
    assert_eq!(numbers(&world.worker(&Connect::new("a")).drain()), [0, 1]);
}
