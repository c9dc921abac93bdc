//! One seed: its settings, its random steps, and the checks after each.

use std::collections::BTreeSet;
use std::time::Duration;

use divvy_mqtt::metrics::Counter;

use super::ledger::Ledger;
use super::publisher::Publisher;
use super::receiver::Receiver;
use crate::support::*;

const STRATEGIES: [&str; 5] = ["least_loaded", "round_robin", "random", "hash", "sticky"];
const STEPS: usize = 250;
const ACK_TIMEOUT: Duration = seconds(10);

pub struct Run {
    random: fastrand::Rng,
    world: World,
    ledger: Ledger,
    strategy: &'static str,
    prefetch: Option<usize>,
    /// Only then is everything durable, so that the power may fail.
    is_kept: bool,
    has_lost_power: bool,
    /// A member has been away with a QoS 2 job for the ack timeout, so its key may have moved on.
    is_key_order_waived: bool,
    publishers: Vec<Publisher>,
    members: Vec<Receiver>,
    /// Each with the messages that it has seen.
    subscribers: Vec<(Receiver, BTreeSet<usize>)>,
}

fn settings(strategy: &str, prefetch: Option<usize>, is_kept: bool) -> String {
    let prefetch = prefetch.map(|count| format!("prefetch = {count}")).unwrap_or_default();
    format!(
        "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = {is_kept}\nstrategy = '{strategy}'
        ack_timeout = '{}s'\nlinger = '8s'\nmax_attempts = 3\n{prefetch}",
        ACK_TIMEOUT.as_secs()
    )
}

fn random_member(random: &mut fastrand::Rng, name: &str) -> Receiver {
    let mut connect = Connect::new(name);
    connect.clean_start = random.bool();
    if random.u8(..3) == 0 {
        connect.version = Version::V311;
    } else {
        connect
            .properties
            .extend(random.choice([None, Some(5), Some(u32::MAX)]).flatten().map(SessionExpiry));
        connect.properties.extend(random.bool().then(|| ReceiveMaximum(random.u16(1..5))));
    }
    Receiver::new(connect, random.u8(1..=2))
}

impl Run {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let strategy = STRATEGIES[seed as usize % STRATEGIES.len()];
        let (prefetch, is_kept) = (random.bool().then(|| random.usize(1..6)), random.bool());
        let world = World::seeded(&settings(strategy, prefetch, is_kept), seed);
        let subscriber = |qos: u8| {
            let connect = Connect::persistent(&format!("plain-{qos}")).with(ReceiveMaximum(3));
            world.subscriber(&connect, "jobs/#", qos).disconnect();
            (Receiver::new(connect, qos), BTreeSet::new())
        };
        let old_version = if random.bool() { Version::V31 } else { Version::V311 };
        Self {
            publishers: vec![
                Publisher::new(&world, "new", Version::V5),
                Publisher::new(&world, "old", old_version),
            ],
            members: ["a", "b", "c", "d"].map(|name| random_member(&mut random, name)).into(),
            subscribers: vec![subscriber(1), subscriber(2)],
            ledger: Ledger::default(),
            has_lost_power: false,
            is_key_order_waived: false,
            random,
            world,
            strategy,
            prefetch,
            is_kept,
        }
    }

    pub fn play(mut self) {
        for _ in 0..STEPS {
            self.step();
            self.read();
        }
        self.finish();
    }

    fn step(&mut self) {
        let (random, world, ledger) = (&mut self.random, &self.world, &mut self.ledger);
        let publisher = &mut self.publishers[random.usize(..2)];
        let (chosen, span) = (random.usize(..4), seconds(random.u64(1..5)));
        let member = &mut self.members[chosen];
        let (subscriber, _) = &mut self.subscribers[random.usize(..2)];
        match random.u8(..100) {
            0..14 => {
                let collects =
                    self.is_kept || world.group().is_some_and(|it| it.report().members > 0);
                publisher.publish(ledger, random, collects);
            }
            14..48 => {
                for _ in 0..random.u8(1..4) {
                    let index = if random.u8(..4) == 0 { random.usize(..4) } else { 0 };
                    let answered = member.answer(index, random.u8(..20) == 0);
                    answered.inspect(|&number| ledger.jobs[number].is_answered = true);
                }
            }
            48..60 => (0..3).for_each(|index| _ = subscriber.answer(index % 2, false)),
            60..70 => self.join(chosen),
            70..72 => member.connect(world, ledger),
            72..74 => {
                member.link.iter_mut().for_each(|link| link.unsubscribe(JOBS));
                member.is_subscribed &= member.link.is_none();
            }
            74..78 => {
                member.lose_connection(world).map(if random.bool() {
                    Link::crash
                } else {
                    Link::disconnect
                });
                member.notice_end_of_session(world);
            }
            78..81 => subscriber.connect(world, ledger),
            81 => _ = subscriber.lose_connection(world).map(Link::crash),
            82 => publisher.reconnect(world),
            83..88 => self.advance(span),
            88 => self.replay(),
            89 => {
                self.prefetch = random.bool().then(|| random.usize(1..6));
                self.world.reload(&settings(self.strategy, self.prefetch, self.is_kept));
            }
            90..92 => world.store().maintain().unwrap(),
            92..95 if self.is_kept => self.cut_power(),
            _ => self.settle(),
        }
    }

    fn join(&mut self, index: usize) {
        let member = &mut self.members[index];
        if member.link.is_none() {
            member.connect(&self.world, &mut self.ledger);
        }
        member.link.iter_mut().for_each(|link| link.subscribe(JOBS, member.qos));
        member.is_subscribed = true;
    }

    /// Returns whether anything had come.
    fn read(&mut self) -> bool {
        let (mut has_read, now) = (false, self.world.now());
        self.publishers
            .iter_mut()
            .for_each(|publisher| has_read |= publisher.read(&mut self.ledger));
        for index in 0..self.members.len() {
            for packet in self.members[index].link.as_mut().map(Link::packets).unwrap_or_default() {
                has_read = true;
                if let Some(job) = self.members[index].receive(packet, now) {
                    self.check_job(index, &job);
                }
            }
        }
        for (subscriber, seen) in &mut self.subscribers {
            for packet in subscriber.link.as_mut().map(Link::packets).unwrap_or_default() {
                has_read = true;
                let Some(message) = subscriber.receive(packet, now) else { continue };
                let number = number(&message.payload);
                assert_eq!(message.qos, subscriber.qos.min(self.ledger.jobs[number].qos));
                assert!(
                    seen.insert(number) || message.qos == 1,
                    "QoS 2 message {number} came twice"
                );
                assert!(
                    self.ledger.predecessors(number).all(|(it, _)| seen.contains(&it)),
                    "[MQTT-4.6.0-5]"
                );
            }
        }
        has_read
    }

    fn check_job(&mut self, index: usize, message: &Message) {
        self.note_dead_letters();
        let (number, member) = (number(&message.payload), &self.members[index]);
        let others = || self.members.iter().filter(|other| !std::ptr::eq(*other, member));
        let job = &self.ledger.jobs[number];
        assert!(job.is_for_group && (!job.is_answered || job.may_repeat), "{number} came again");
        assert!(!others().any(|other| other.has(number)), "{number} is in flight twice");
        assert!(
            job.bound_to.is_none_or(|session| session == member.session),
            "[MQTT-4.8.2-5] {number}"
        );
        if self.strategy == "hash" && !job.was_dead && !self.is_key_order_waived {
            let held = others().flat_map(|other| &other.held).filter(|held| !held.is_overdue);
            let mut topics = held.map(|held| &self.ledger.jobs[held.number].topic);
            assert!(
                !topics.any(|topic| *topic == job.topic),
                "the key of {number} is with two members"
            );
            for (earlier, job) in
                self.ledger.predecessors(number).filter(|(_, job)| job.is_for_group)
            {
                assert!(
                    job.is_answered || job.was_dead || member.has(earlier),
                    "{number} overtook {earlier}"
                );
            }
        }
        self.ledger.jobs[number].bound_to = (message.qos == 2).then_some(member.session);
    }

    fn note_dead_letters(&mut self) {
        self.world.dead().iter().for_each(|&(number, _)| self.ledger.jobs[number].was_dead = true);
    }

    /// Lets everything happen that can, and checks that no member idles beside waiting work.
    fn settle(&mut self) {
        while {
            self.world.settle();
            self.read()
        } {}
        self.world.settle();
        self.read();
        if self.world.group().is_none_or(|group| group.report().backlog == 0) {
            return;
        }
        let mut serving =
            self.members.iter().filter(|it| it.link.is_some() && it.is_subscribed).peekable();
        if matches!(self.strategy, "hash" | "sticky") {
            let is_anyone_busy = self.members.iter().any(|member| !member.held.is_empty());
            let is_anyone_away = self.world.report().in_flight > 0;
            return assert!(
                serving.peek().is_none() || is_anyone_busy || is_anyone_away,
                "all idle"
            );
        }
        for member in serving {
            let window =
                member.receive_maximum().into_iter().chain(self.prefetch).min().unwrap_or(2);
            let is_held_back = member.held.iter().any(|held| held.is_overdue || held.is_redelivery);
            assert!(member.held.len() >= window || is_held_back, "a member with credit idles");
        }
    }

    fn advance(&mut self, span: Duration) {
        for _ in 0..span.as_secs() {
            self.settle();
            self.world.advance(seconds(1));
            for member in self.world.group().iter().flat_map(|it| it.members(self.world.now())) {
                let client = self.world.broker.client(&member.client_id, self.world.now());
                let is_long_gone = |since| since + ACK_TIMEOUT <= self.world.now();
                self.is_key_order_waived |=
                    member.in_flight > 0 && client.unwrap().offline_since.is_some_and(is_long_gone);
            }
            for member in &mut self.members {
                member.notice_end_of_session(&self.world);
                let mut overdue_keys = BTreeSet::new();
                for held in member.held.iter_mut().filter(|held| held.qos == 1 && !held.is_overdue)
                {
                    let key =
                        (self.strategy == "hash").then_some(&self.ledger.jobs[held.number].topic);
                    held.is_overdue =
                        held.since + ACK_TIMEOUT <= self.world.now() || overdue_keys.contains(&key);
                    overdue_keys.extend(key.filter(|_| held.is_overdue).map(Some));
                }
            }
        }
    }

    fn replay(&mut self) {
        self.settle();
        for (number, _) in self.world.dead() {
            let job = &mut self.ledger.jobs[number];
            (job.was_dead, job.may_repeat, job.bound_to) = (true, true, None);
        }
        self.world.group().map(|group| group.replay_dead_letters(self.world.now()));
        self.settle();
    }

    /// The power fails before, during or after a commit.
    fn cut_power(&mut self) {
        self.world.disk.fail_after(self.random.u64(..4));
        if self.world.store().commit().is_ok() && self.random.bool() {
            _ = self.world.store().maintain();
        }
        self.world.power_cut(seconds(self.random.u64(..3)));
        self.has_lost_power = true;
        self.ledger.jobs.iter_mut().for_each(|job| job.may_repeat |= job.bound_to.is_none());
        let subscribers = self.subscribers.iter_mut().map(|(subscriber, _)| subscriber);
        self.members
            .iter_mut()
            .chain(subscribers)
            .for_each(|it| _ = it.lose_connection(&self.world));
        self.publishers.iter_mut().for_each(|publisher| publisher.reconnect(&self.world));
    }

    /// Everyone comes back and answers everything. Then every message has to be accounted for.
    fn finish(mut self) {
        self.subscribers.iter_mut().for_each(|(it, _)| it.connect(&self.world, &mut self.ledger));
        for index in 0..self.members.len() {
            self.join(index);
            self.read();
        }
        self.settle();
        while self
            .members
            .iter()
            .chain(self.subscribers.iter().map(|(it, _)| it))
            .any(|it| !it.held.is_empty())
        {
            for index in 0..self.members.len() {
                self.members[index]
                    .answer(0, false)
                    .inspect(|&it| self.ledger.jobs[it].is_answered = true);
                self.read();
            }
            self.subscribers.iter_mut().for_each(|(it, _)| _ = it.answer(0, false));
            self.settle();
        }
        let report = self.world.report();
        assert_eq!((report.backlog, report.in_flight), (0, 0));
        assert!(self.publishers.iter().all(Publisher::is_finished));

        let dead = BTreeSet::from_iter(self.world.dead().into_iter().map(|(number, _)| number));
        let mut expired = 0;
        for (number, job) in self.ledger.jobs.iter().enumerate().filter(|(_, job)| job.is_accepted)
        {
            let is_missing_from_group =
                job.is_for_group && !job.is_answered && !dead.contains(&number);
            let missing =
                self.subscribers.iter().filter(|(_, seen)| !seen.contains(&number)).count();
            let missing = missing + usize::from(is_missing_from_group);
            assert!(missing == 0 || job.can_expire, "message {number} was lost");
            expired += missing as u64;
        }
        assert!(self.has_lost_power || expired <= self.world.count(Counter::Expired));
    }
}
