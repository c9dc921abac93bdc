//! What it costs and saves when clients come through a standby, beside the same clients on the leader.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::process::setpriority_process;
use rustix::thread::gettid;

use super::machines::Machines;
use crate::brokers::{Rig, Setup, Transport};
use crate::generator::Pace::{Rate, Window};
use crate::generator::{Feature, Load, Shape, Traffic};
use crate::process::Cost;
use crate::reading::{Reading, median, voided_by};
use crate::suites::Workload;
use crate::suites::steady::WARM_UP;
use crate::suites::storage::{Backlog, median_time};

const FLEET: Traffic = Traffic { pace: Rate(20_000), ..Traffic::share(5000, 8) };
const WORK: Feature = Feature::Work(Duration::from_millis(5));
const IDLE_CLIENTS: usize = 10_000;
const LONE_WORKERS_JOBS: usize = 5000;
const LOWEST_PRIORITY: i32 = 19;

pub fn workloads() -> Vec<Workload> {
    let plain = Setup::default();
    let tls = Setup { transport: Transport::Tls, has_small_curves: true, ..plain };
    let paced =
        |name, setup, traffic| Workload::new(name, move |rig, _| fleet(rig, &setup, traffic));
    let unpaced = |name, traffic| Workload::new(name, move |rig, _| saturated(rig, traffic));
    let idle = |name, setup| Workload::new(name, move |rig, _| memory(rig, &setup));
    let large = Traffic { payload_size: 64 << 10, pace: Window(32), ..Traffic::share(4, 4) };
    vec![
        paced("carried-fleet", plain, FLEET),
        paced("carried-fleet-tls", tls, FLEET),
        paced(
            "carried-fleet-jobs",
            plain,
            Traffic { persistent: true, feature: Some(WORK), ..FLEET },
        ),
        paced(
            "carried-fleet-large",
            plain,
            Traffic { publishers: 15_000, pace: Rate(40_000), ..FLEET },
        ),
        paced("carried-fleet-slow", plain, Traffic { pace: Rate(5000), ..FLEET }),
        Workload::new("carried-lone", |rig, _| lone(rig)),
        unpaced("carried-64", Traffic::share(16, 8)),
        unpaced("carried-64k", large),
        unpaced("carried-64k-pairs", Traffic { shape: Shape::Pairs, ..large }),
        idle("carried-memory", plain),
        idle("carried-memory-tls", tls),
        idle("carried-memory-certificates", Setup { has_client_certificates: true, ..tls }),
    ]
}

/// The nodes that a load's clients connect to, counted from the leader.
#[derive(Clone, Copy)]
struct Placement {
    /// Keeps its topics and sessions apart from those of the others.
    root: &'static str,
    publishers: usize,
    subscribers: usize,
}

const DIRECT: Placement = Placement { root: "direct", publishers: 0, subscribers: 0 };
const DEVICES_CARRIED: Placement = Placement { root: "devices", publishers: 1, subscribers: 0 };
const ALL_CARRIED: Placement = Placement { root: "all", publishers: 1, subscribers: 1 };

impl Placement {
    /// Returns the load once it is warm.
    fn start(self, machines: &Machines, traffic: Traffic) -> Result<Load> {
        let (leader, traffic) = (machines.leader()?, Traffic { root: self.root, ..traffic });
        let mut load = machines.load(leader + self.subscribers, traffic)?;
        load.subscribe(0..traffic.subscribers)?;
        machines.turn_devices_to(leader + self.publishers, &mut load);
        load.connect_publishers()?;
        load.drive(WARM_UP).map(|()| load)
    }
}

/// For a generator's thread, for good. A paced one never sleeps, and would keep the standby and NATS
/// waiting for the core that they share.
fn give_way() -> Result<()> {
    Ok(setpriority_process(Some(gettid()), LOWEST_PRIORITY)?)
}

/// What steady traffic in one placement showed.
struct Passage {
    leader: Cost,
    standby: Cost,
    delivered: usize,
    median_latency: Duration,
    faults: Vec<String>,
}

impl Passage {
    fn measure(rig: &Rig, machines: &Machines, traffic: Traffic, at: Placement) -> Result<Self> {
        let drive = || give_way().and_then(|()| Self::drive(rig, machines, traffic, at));
        thread::scope(|scope| scope.spawn(drive).join().expect("the generator has panicked"))
    }

    fn drive(rig: &Rig, machines: &Machines, traffic: Traffic, at: Placement) -> Result<Self> {
        let number = machines.leader()?;
        let (leader, standby) = (machines.process(number)?, machines.process(number + 1)?);
        let mut load = at.start(machines, traffic.scaled(&rig.options))?;
        let (before, standby_before) = (load.delivered(), standby.cpu_time()?);
        let leader = leader.cost_of(|| load.drive_strictly(rig.options.duration))?;
        let standby = Cost { cpu: standby.cpu_time()?.saturating_sub(standby_before), ..leader };
        let delivered = load.delivered() - before;
        let latency = median(load.take_latencies().iter().map(Duration::as_secs_f64));
        let faults = load.settle()?;
        load.disconnect_all()?;
        Ok(Self {
            leader,
            standby,
            delivered,
            median_latency: Duration::from_secs_f64(latency),
            faults,
        })
    }

    fn costs(&self, whose: &str) -> [Reading; 3] {
        [
            Reading::cpu_each(&format!("{whose}: leader's CPU"), self.leader, self.delivered),
            Reading::time(&format!("{whose}: median latency"), self.median_latency),
            Reading::cpu_each(&format!("{whose}: standby's CPU"), self.standby, self.delivered),
        ]
    }

    fn rates(&self) -> [Reading; 3] {
        let count = self.delivered as f64;
        [
            Reading::rate("messages", count, self.leader.clock),
            Reading::cpu_rate("leader: messages", count, self.leader),
            Reading::cpu_rate("standby: messages", count, self.standby),
        ]
    }
}

/// The last of each is the standby's, which direct clients do not use.
fn beside_direct([first, second, standby]: [Reading; 3], direct: [Reading; 3]) -> [Reading; 3] {
    [first.beside("direct", &direct[0]), second.beside("direct", &direct[1]), standby]
}

fn fleet(rig: &Rig, setup: &Setup, traffic: Traffic) -> Result<Vec<Reading>> {
    let machines = Machines::with_leader_apart(rig, setup)?;
    let direct = Passage::measure(rig, &machines, traffic, DIRECT)?;
    let mut readings = Vec::new();
    for (whose, placement) in [("devices carried", DEVICES_CARRIED), ("all carried", ALL_CARRIED)] {
        let carried = Passage::measure(rig, &machines, traffic, placement)?;
        let costs = beside_direct(carried.costs(whose), direct.costs(whose));
        readings.extend(voided_by(&carried.faults, costs));
    }
    Ok(voided_by(&direct.faults, readings))
}

fn saturated(rig: &Rig, traffic: Traffic) -> Result<Vec<Reading>> {
    let machines = Machines::with_leader_apart(rig, &Setup::default())?;
    let direct = Passage::measure(rig, &machines, traffic, DIRECT)?;
    let carried = Passage::measure(rig, &machines, traffic, ALL_CARRIED)?;
    let rates = beside_direct(carried.rates(), direct.rates());
    Ok(voided_by(&[direct.faults, carried.faults].concat(), rates))
}

/// Clients that wait for each answer, on a standby that also carries a fleet.
fn lone(rig: &Rig) -> Result<Vec<Reading>> {
    let measure = |keys| {
        let machines = Machines::with_leader_apart(rig, &Setup { keys, ..Setup::default() })?;
        let standby = machines.leader()? + 1;
        beside_a_fleet(rig, &machines, || {
            Ok([lone_request(rig, &machines, standby)?, lone_worker(rig, &machines, standby)?])
        })
    };
    let pairs = measure("")?.into_iter().zip(measure("limits.max_batch_delay = '0s'")?);
    let compare = |(ours, unbatched): (Reading, Reading)| {
        ours.beside("no batching", &unbatched).voided_by(&unbatched.faults)
    };
    Ok(pairs.map(compare).collect())
}

fn beside_a_fleet(
    rig: &Rig,
    machines: &Machines,
    measure: impl FnOnce() -> Result<[Reading; 2]>,
) -> Result<Vec<Reading>> {
    let is_done = AtomicBool::new(false);
    let (traffic, (warm, is_warm)) = (FLEET.scaled(&rig.options), mpsc::channel());
    thread::scope(|scope| {
        let fleet = scope.spawn(|| {
            give_way()?;
            let (mut load, warm) = (ALL_CARRIED.start(machines, traffic)?, warm);
            warm.send(())?;
            while !is_done.load(Relaxed) {
                load.drive_strictly(WARM_UP)?;
            }
            load.settle()
        });
        let readings = is_warm.recv().map_err(Into::into).and_then(|()| measure());
        is_done.store(true, Relaxed);
        Ok(voided_by(&fleet.join().expect("the fleet has panicked")?, readings?))
    })
}

fn lone_request(rig: &Rig, machines: &Machines, node: usize) -> Result<Reading> {
    let traffic = Traffic { root: "lone", pace: Window(1), ..Traffic::new(Shape::Pairs, 1, 1) };
    let mut load = machines.load(node, traffic)?;
    load.subscribe(0..1)?;
    load.connect_publishers()?;
    let round_trip = || load.publish_each(1).and_then(|()| load.receive(load.published()));
    let time = median_time(rig.options.duration, round_trip)?;
    Ok(Reading::time("median request", time).voided_by(&load.settle()?))
}

fn lone_worker(rig: &Rig, machines: &Machines, node: usize) -> Result<Reading> {
    let feature = Some(Feature::OneAtATime);
    let traffic = Traffic { root: "jobs", feature, ..Traffic::share(1, 1) };
    let mut backlog = Backlog::prepare_with(|it| machines.load(node, it), traffic)?;
    backlog.fill(rig.options.scaled(LONE_WORKERS_JOBS))?;
    let each = backlog.drain()? / backlog.load.published() as u32;
    Ok(Reading::time("a job with a window of 1", each).voided_by(&backlog.load.settle()?))
}

/// How much the nodes grow for each idle client. Each placement has a fresh cluster.
fn memory(rig: &Rig, setup: &Setup) -> Result<Vec<Reading>> {
    let clients = rig.options.scaled(IDLE_CLIENTS);
    let measure = |step: usize| -> Result<[Reading; 3]> {
        let machines = Machines::with_leader_apart(rig, setup)?;
        let number = machines.leader()?;
        let (leader, standby) = (machines.process(number)?, machines.process(number + 1)?);
        let used = || -> Result<[u64; 3]> {
            Ok([leader.resident_bytes()?, standby.resident_bytes()?, leader.descriptors()? as u64])
        };
        let mut load = machines.load(number, Traffic::new(Shape::Pairs, clients, 0))?;
        machines.turn_devices_to(number + step, &mut load);
        let before = used()?;
        load.connect_publishers()?;
        let after = used()?;
        let growth = |index: usize| after[index].saturating_sub(before[index]) as f64;
        Ok([
            Reading::amount("leader's memory for each, B", growth(0) / clients as f64),
            Reading::amount("leader's descriptors for all", growth(2)),
            Reading::amount("standby's memory for each, B", growth(1) / clients as f64),
        ])
    };
    Ok(beside_direct(measure(1)?, measure(0)?).into())
}
