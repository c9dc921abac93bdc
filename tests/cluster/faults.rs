//! Random faults under load.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use divvy_mqtt::cluster::Halt;
use divvy_mqtt::store::Disk;
use fastrand::Rng;

use crate::cluster::Cluster;
use crate::engine::Weather;
use crate::ledger::Destination;
use crate::*;

const QUICK_SET: Range<u64> = 0..200;
const MAX_FAILURES: usize = 10;
const FAULTS_PER_SEED: usize = 14;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Crash,
    CrashOfAll,
    /// The disk fails some operations from now, and the power with it.
    DyingDisk,
    FullDisk,
    Freeze,
    Partition,
    Wipe,
    FlippedBit,
    LostFile,
    Handover,
    Stop,
    RoughWeather,
    NoMajority,
    FullEngine,
    ClientAway,
}

/// How often each thing has happened.
type Tally = BTreeMap<String, u64>;

struct Run {
    cluster: Cluster,
    /// When each machine that is down comes back.
    restart_at: Vec<Time>,
    has_dying_disk: Vec<bool>,
    disk_full_until: Vec<Time>,
    /// Damage that its node may never come across.
    has_bad_bit: Vec<bool>,
    usual_weather: Weather,
    weather_ends: Time,
    tally: Tally,
    random: Rng,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(!seed);
        let size = [1, 2, 3, 3, 3, 4][random.usize(..6)];
        let trim_above = [20 << 10, 100 << 10, 1 << 30][random.usize(..3)];
        let record_bytes = [150, 1000, 1 << 20][random.usize(..3)];
        let give_up = seconds([4, 15][random.usize(..2)]);
        let mut cluster = Cluster::new(size, seed, |settings| {
            (settings.trim_above, settings.record_bytes) = (trim_above, record_bytes);
            settings.give_up = give_up;
            if seed.is_multiple_of(5) && settings.profile.node == "0" {
                settings.election_timeout = seconds(2);
            }
        });
        cluster.load = [10, 40, 100][random.usize(..3)];
        Self {
            cluster,
            restart_at: vec![Time::ZERO; size],
            has_dying_disk: vec![false; size],
            disk_full_until: vec![Time::ZERO; size],
            has_bad_bit: vec![false; size],
            usual_weather: [Weather::Calm, Weather::Rough(3), Weather::Rough(15)]
                [random.usize(..3)],
            weather_ends: Time::ZERO,
            tally: Tally::new(),
            random,
        }
    }

    fn play(mut self) -> Tally {
        if self.random.u8(..4) == 0 {
            self.begin_alone();
        }
        for _ in 0..FAULTS_PER_SEED {
            let longest = [300, 2000, 6000][self.random.usize(..3)];
            let end = self.cluster.now + millis(self.random.u64(..longest));
            while self.cluster.now < end {
                self.tend();
                self.cluster.step();
            }
            self.strike();
        }
        self.recover();
        (0..self.cluster.machines.len()).for_each(|index| self.count_run(index));
        self.cluster.finish();
        self.count("acknowledged", self.cluster.ledger.acknowledged() as u64);
        self.tally
    }

    fn count(&mut self, what: &str, count: u64) {
        *self.tally.entry(what.into()).or_default() += count;
    }

    /// Before its node ends.
    fn count_run(&mut self, index: usize) {
        let counts = self.cluster.status(index).unwrap_or_default().counts;
        self.count("elections", counts.elections);
        self.count("resends", counts.resends);
        self.count("trims", counts.trims);
        self.count("rebuilds", counts.rebuilds);
    }

    /// A single broker collects data, and then seeds the cluster.
    fn begin_alone(&mut self) {
        self.count("seeded", 1);
        self.cluster.machines[0].start_alone(START).unwrap();
        self.cluster.run_until_acknowledged(self.random.usize(1..40));
        self.cluster.machines[0].crash();
        self.cluster.machines[0].settings.seed = true;
    }

    /// Restarts machines, and ends bad weather.
    fn tend(&mut self) {
        let Cluster { now, engine, machines, .. } = &mut self.cluster;
        if *now >= self.weather_ends {
            engine.weather = self.usual_weather;
        }
        let must_wait_for_seed = machines[0].settings.seed && engine.last() == 0;
        for (index, machine) in machines.iter_mut().enumerate() {
            if let Some(halt) = machine.halt.take() {
                let is_disk = matches!(halt, Halt::Disk(_) | Halt::Open(_));
                let has_cause = self.has_dying_disk[index] || self.disk_full_until[index] > START;
                assert!(is_disk && has_cause, "node {index} has halted: {halt}");
                machine.crash();
                self.has_dying_disk[index] = false;
                self.restart_at[index] = self.disk_full_until[index];
            }
            if (START..=*now).contains(&self.disk_full_until[index]) {
                machine.disk.set_capacity(1 << 40);
                self.disk_full_until[index] = Time::ZERO;
            }
            if !machine.is_up()
                && *now >= self.restart_at[index]
                && !(must_wait_for_seed && index > 0)
            {
                machine.start(*now);
            }
        }
    }

    fn strike(&mut self) {
        use Fault::*;
        let faults = [
            [Crash, Crash, CrashOfAll, DyingDisk, FullDisk, Freeze, Freeze, Partition, Partition],
            [
                Wipe,
                FlippedBit,
                LostFile,
                Handover,
                Stop,
                RoughWeather,
                NoMajority,
                FullEngine,
                ClientAway,
            ],
        ];
        let fault = *self.random.choice(faults.as_flattened()).unwrap();
        let (size, now) = (self.cluster.machines.len(), self.cluster.now);
        let leader = self.cluster.leader().filter(|_| self.random.u8(..3) > 0);
        let index = leader.unwrap_or(self.random.usize(..size));
        let longest = [500, 4000, 9000][self.random.usize(..3)];
        let until = now + millis(self.random.u64(..longest));
        // Until the stream has a seed, its folder is the only one.
        let first = &self.cluster.machines[0];
        let is_seeding = first.settings.seed
            && (self.cluster.engine.last() == 0
                || first.has_file_ending(".seeding")
                || self.has_dying_disk[0]);
        if is_seeding && matches!(fault, Wipe | FlippedBit | LostFile) {
            return;
        }
        trace!(now, "FAULT {fault:?} of {index} for {:?}", until - now);
        self.count(&format!("{fault:?}"), 1);
        // So that several records are under way when it hits.
        if self.random.bool() {
            self.cluster.burst_until = now + millis(160);
            self.cluster.run(millis(self.random.u64(..100)));
        }
        let now = self.cluster.now;
        match fault {
            Crash => self.crash(index, until),
            CrashOfAll => (0..size).for_each(|index| self.crash(index, until)),
            DyingDisk => {
                self.cluster.machines[index].disk.fail_after(self.random.u64(..60));
                self.has_dying_disk[index] = true;
            }
            FullDisk => {
                // The reserve would hide it.
                let disk = &self.cluster.machines[index].disk;
                disk.set_capacity(disk.used_bytes().saturating_sub(self.random.u64(..6 << 20)));
                self.disk_full_until[index] = until;
            }
            Freeze => self.cluster.machines[index].frozen_until = until,
            Partition => self.cluster.machines[index].cut_off_until = until,
            Wipe => {
                self.crash(index, until);
                self.cluster.machines[index].wipe();
            }
            FlippedBit => _ = self.flip_bit(index),
            LostFile => {
                self.crash(index, until);
                let machine = &self.cluster.machines[index];
                self.random.choice(machine.log_files()).map(|name| machine.disk.remove(&name));
            }
            Handover => {
                let to = self.random.bool().then(|| self.random.usize(..size).to_string());
                self.cluster.machines[index]
                    .tell(now, |node, now| node.hand_over(to.as_deref(), now));
            }
            Stop => {
                self.count_run(index);
                self.cluster.machines[index].tell(now, |node, now| node.stop(now));
                self.restart_at[index] = until;
            }
            RoughWeather => self.set_weather(Weather::Rough(120), until),
            NoMajority => self.set_weather(Weather::NoMajority, until),
            FullEngine => self.set_weather(Weather::Full, until),
            ClientAway => {
                let clients = self.cluster.clients.iter_mut();
                let online = clients.filter(|it| it.destination != Some(Destination::Archive));
                online.filter(|_| self.random.bool()).for_each(|it| it.go_offline(until, now));
            }
        }
    }

    fn crash(&mut self, index: usize, until: Time) {
        self.count_run(index);
        self.cluster.machines[index].crash();
        self.restart_at[index] = until;
    }

    fn set_weather(&mut self, weather: Weather, until: Time) {
        (self.cluster.engine.weather, self.weather_ends) = (weather, until);
    }

    fn flip_bit(&mut self, index: usize) -> Option<()> {
        let machine = &self.cluster.machines[index];
        let file = machine.disk.open(&self.random.choice(machine.log_files())?).ok()?;
        let (offset, mut byte) = (self.random.u64(..file.length().ok()?.max(1)), [0]);
        file.read_at(&mut byte, offset).ok()?;
        self.has_bad_bit[index] = true;
        file.write_at(&[byte[0] ^ 4], offset).and_then(|()| file.sync()).ok()
    }

    /// Ends every fault, and waits until all machines are up and stay so.
    fn recover(&mut self) {
        trace!(self.cluster.now, "RECOVERY");
        (self.usual_weather, self.weather_ends) = (Weather::Calm, Time::ZERO);
        self.restart_at.fill(Time::ZERO);
        for index in 0..self.cluster.machines.len() {
            let machine = &mut self.cluster.machines[index];
            (machine.frozen_until, machine.cut_off_until) = (Time::ZERO, Time::ZERO);
            self.disk_full_until[index] = self.disk_full_until[index].min(self.cluster.now);
            if self.has_dying_disk[index] {
                machine.crash();
            }
        }
        // Late requests arrive, and a node that was told to stop does.
        let end = self.cluster.now + seconds(7);
        while self.cluster.now < end {
            self.tend();
            self.cluster.step();
            self.cluster.load = self.cluster.load.min(10);
        }
        self.cluster.drain();
        for index in (0..self.cluster.machines.len()).filter(|&index| self.has_bad_bit[index]) {
            self.cluster.machines[index].wipe();
        }
        self.cluster.start_all();
    }
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("DIVVY_SEEDS") else { return QUICK_SET };
    let (start, end) = range.split_once("..").expect("DIVVY_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// `None` if it panics.
fn play(seed: u64) -> Option<Tally> {
    catch_unwind(|| Run::new(seed).play()).inspect_err(|_| println!("that was seed {seed}")).ok()
}

#[test]
fn no_fault_loses_a_job_or_completes_one_twice() {
    let (mut total, mut failed) = (Tally::new(), Vec::new());
    for seed in seeds() {
        match play(seed) {
            Some(tally) => tally.into_iter().for_each(|it| *total.entry(it.0).or_default() += it.1),
            None => failed.push(seed),
        }
        if failed.len() == MAX_FAILURES {
            break;
        }
    }
    println!("{total:?}");
    assert_eq!(failed, [0; 0], "these seeds fail; DIVVY_SEEDS=7..8 DIVVY_TRACE=1 replays seed 7");
    if seeds().count() >= QUICK_SET.count() {
        assert!(total.values().all(|&count| count > 0), "something never happened");
    }
}

/// A flipped bit takes a winner's folder back, and a full disk keeps it from catching up again.
#[test]
fn a_node_that_cannot_write_its_last_commits_does_not_lead() {
    assert!(play(9772).is_some());
}

#[test]
fn a_seed_plays_the_same_way_each_time() {
    for seed in seeds().take(5) {
        assert_eq!(play(seed), play(seed), "seed {seed} does not replay");
    }
}
