//! Random explicit answers, priorities, ids and operators against a model, through power cuts.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use divvy_mqtt::clock::Time;
use divvy_mqtt::group::Listing;
use divvy_mqtt::queue::JobId;

use crate::support::*;

const WINDOW: Duration = seconds(30);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// No worker has seen it.
    New,
    /// It may be dealt again from this time on.
    Dealt(Time),
    Dead,
    /// Done, deleted, or a repeat.
    Gone,
}

struct Job {
    priority: u8,
    key: u8,
    stage: Stage,
    id: Option<JobId>,
}

struct Run {
    world: World,
    is_hashed: bool,
    workers: Vec<Link>,
    jobs: BTreeMap<usize, Job>,
    /// Every delivery that has not been answered for, also from earlier connections and runs.
    tokens: Vec<Message>,
    /// When a job with each `divvy-id` was last taken.
    ids: HashMap<u32, Time>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let strategy = ["least_loaded", "hash", "round_robin", "sticky"][seed as usize % 4];
        let settings = format!(
            "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\nack = 'explicit'\n\
             strategy = '{strategy}'\nack_timeout = '20s'\nmax_attempts = 1000\n\
             max_retry_delay = '5s'\ndedup_window = '{WINDOW:?}'"
        );
        let (world, is_hashed) = (World::seeded(&settings, seed), strategy == "hash");
        let (workers, jobs, tokens, ids) = Default::default();
        Self { world, is_hashed, workers, jobs, tokens, ids }
    }

    fn step(&mut self) {
        let step = fastrand::u8(..20);
        trace!("step {step} at {:?}: {:?}", self.world.now(), self.world.counts());
        match step {
            0..4 => self.publish(),
            4..13 if !self.tokens.is_empty() => self.answer(),
            13 | 14 if self.workers.len() < 3 => self.add_worker(),
            15 if !self.workers.is_empty() => self.workers.remove(0).crash(),
            16 => self.world.advance(millis(fastrand::u64(..15_000))),
            17 if fastrand::bool() => self.power_cut(),
            18 => self.operate(),
            _ => {}
        }
        self.receive();
    }

    fn add_worker(&mut self) {
        let connect = Connect::new(&fastrand::u64(..).to_string());
        let connect = connect.with(ReceiveMaximum(fastrand::u16(1..5)));
        self.workers.push(self.world.subscriber(&connect, JOBS, fastrand::u8(..2)));
    }

    fn power_cut(&mut self) {
        self.workers.clear();
        self.world.power_cut(millis(fastrand::u64(..3000)));
    }

    /// Jobs that all have ids may be cut off by a crash, and are then sent again.
    fn publish(&mut self) {
        let (qos, all_have_ids, mut messages) = (fastrand::u8(1..3), fastrand::bool(), Vec::new());
        for _ in 0..fastrand::u8(1..6) {
            let (number, priority, key) = (self.jobs.len(), fastrand::u8(3..7), fastrand::u8(..3));
            let mut message = Message::new(&format!("jobs/{key}"), number.to_string()).qos(qos);
            if priority != 4 {
                message = message.with(user_property("divvy-priority", priority));
            }
            let (id, now, mut stage) = (fastrand::u32(..40), self.world.now(), Stage::New);
            if all_have_ids || fastrand::bool() {
                message = message.with(user_property("divvy-id", id));
                match self.ids.get(&id) {
                    Some(&came) if now < came + WINDOW => stage = Stage::Gone,
                    _ => _ = self.ids.insert(id, now),
                }
            }
            self.jobs.insert(number, Job { priority, key, stage, id: None });
            trace!("{number} is {stage:?}, with {:?}", message.properties);
            messages.push(message);
        }
        if all_have_ids && fastrand::u8(..4) == 0 {
            self.world.connect(&Connect::new("publisher")).start_publishing(messages.clone());
            fastrand::bool().then(|| self.world.store().commit());
            self.workers.clear();
            self.world.power_cut(Duration::ZERO);
        }
        self.world.publish(messages);
    }

    fn answer(&mut self) {
        let newest =
            self.tokens.len().saturating_sub(if fastrand::u8(..4) == 0 { 1000 } else { 4 });
        let index = fastrand::usize(newest..self.tokens.len());
        let (delivery, wait) = (self.tokens[index].clone(), fastrand::u64(..10));
        let (now, text) = (self.world.now(), format!("{wait}s"));
        let job = self.jobs.get_mut(&number(&delivery.payload)).unwrap();
        let (verb, payload, stage) = match fastrand::u8(..8) {
            0 => ("retry", &*text, Stage::Dealt(now + seconds(wait))),
            1 => ("retry", "", Stage::Dealt(now)),
            2 => ("fail", "why", Stage::Dead),
            3 => ("working", "", job.stage),
            _ => ("done", "", Stage::Gone),
        };
        let code = self.world.connect(&Connect::new("answerer")).answer(&delivery, verb, payload);
        trace!("{verb} {payload} for {}: {code:#x}", delivery.text());
        if code == 0 {
            assert_ne!(job.stage, Stage::Gone, "{verb} was taken for a job that is gone");
            job.stage = stage;
        }
        if code == 0x90 || code == 0 && verb != "working" {
            self.tokens.remove(index);
        }
    }

    fn operate(&mut self) {
        let listing = if fastrand::bool() { Listing::Backlog } else { Listing::DeadLetters };
        let mut listed = self.world.peek(listing);
        for entry in &listed {
            let job = self.jobs.get_mut(&number(entry.content().payload())).unwrap();
            assert_eq!(job.stage == Stage::Dead, listing == Listing::DeadLetters);
            assert_ne!(job.stage, Stage::Gone);
            assert_eq!(Some(*job.id.get_or_insert(entry.id().unwrap())), entry.id());
        }
        listed.retain(|_| fastrand::u8(..4) == 0);
        let (group, now) = (self.world.group().unwrap(), self.world.now());
        let (count, stage) = match listing == Listing::DeadLetters && fastrand::bool() {
            true => (group.replay(&listed, now), Stage::Dealt(now)),
            false => (group.delete(listing, &listed, now), Stage::Gone),
        };
        assert_eq!(count, listed.len());
        for entry in listed {
            trace!("{} is now {stage:?}", number(entry.content().payload()));
            self.jobs.get_mut(&number(entry.content().payload())).unwrap().stage = stage;
        }
    }

    fn receive(&mut self) {
        let mut fresh = Vec::new();
        while let deliveries = Vec::from_iter(self.workers.iter_mut().flat_map(Link::received))
            && !deliveries.is_empty()
        {
            for delivery in deliveries {
                let (number, now) = (number(&delivery.payload), self.world.now());
                match std::mem::replace(
                    &mut self.jobs.get_mut(&number).unwrap().stage,
                    Stage::Dealt(now),
                ) {
                    Stage::New => fresh.push(number),
                    Stage::Dealt(due) => assert!(due <= now, "{number} came back early"),
                    stage => panic!("{number} was dealt, though it is {stage:?}"),
                }
                trace!("{number} is dealt, attempt {:?}", attempt(&delivery));
                self.tokens.push(delivery);
            }
        }
        for number in fresh {
            let job = &self.jobs[&number];
            let goes_before = |&(&other_number, other): &(&usize, &Job)| match self.is_hashed {
                true => other.key == job.key && other_number < number,
                false => (other.priority, number) > (job.priority, other_number),
            };
            let passed = self.jobs.iter().filter(|it| it.1.stage == Stage::New).find(goes_before);
            assert_eq!(passed.map(|it| it.0), None, "{number} has passed it");
        }
        self.world.settle();
        self.world.group().unwrap().check_invariants(self.world.now());
    }

    /// Every job that is neither dead nor gone can still be done.
    fn finish(mut self) {
        self.power_cut();
        self.add_worker();
        for _ in 0..12 {
            self.tokens.clear();
            self.world.advance(seconds(1));
            self.receive();
            while let Some(delivery) = self.tokens.pop() {
                assert_eq!(self.workers[0].answer(&delivery, "done", ""), 0);
                self.jobs.get_mut(&number(&delivery.payload)).unwrap().stage = Stage::Gone;
                self.receive();
            }
        }
        let left = self.jobs.iter().filter(|(_, job)| job.stage != Stage::Gone);
        let mut dead = Vec::from_iter(self.world.dead().into_iter().map(|(number, _)| number));
        dead.sort_unstable();
        assert_eq!(self.world.counts()[..3], [0; 3]);
        assert_eq!(Vec::from_iter(left.map(|(&number, _)| number)), dead);
    }
}

pub fn play(seed: u64) {
    let mut run = Run::new(seed);
    (0..150).for_each(|_| run.step());
    run.finish();
}
