//! What Linux says a process has used, and which cores it may use.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(Clone, Copy)]
pub struct Process(pub u32);

/// What a piece of work took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub clock: Duration,
    pub cpu: Duration,
}

impl Process {
    pub fn cost_of(self, work: impl FnOnce() -> Result<()>) -> Result<Cost> {
        let (cpu_before, started) = (self.cpu_time()?, Instant::now());
        work()?;
        Ok(Cost { clock: started.elapsed(), cpu: self.cpu_time()?.saturating_sub(cpu_before) })
    }

    /// User and system time of the live threads. `stat` would only give hundredths of a second.
    pub fn cpu_time(self) -> Result<Duration> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0))?;
        let nanoseconds = threads
            .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok())
            .filter_map(|text| text.split(' ').next()?.parse::<u64>().ok());
        Ok(Duration::from_nanos(nanoseconds.sum()))
    }

    pub fn descriptors(self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }

    pub fn resident_bytes(self) -> Result<u64> {
        self.memory_bytes("VmRSS:")
    }

    pub fn peak_resident_bytes(self) -> Result<u64> {
        self.memory_bytes("VmHWM:")
    }

    fn memory_bytes(self, field: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        let kibibytes = line.context("the broker has ended")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<u64>()? * 1024)
    }
}

/// A core for the broker and another for the generator.
#[derive(Clone, Copy)]
pub struct Cores {
    broker: usize,
    generator: usize,
    allowed: CpuSet,
}

impl Cores {
    /// `None` where there is only one.
    pub fn pick() -> Result<Option<Self>> {
        let allowed = sched_getaffinity(None)?;
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        let pair = cores.next().zip(cores.next());
        Ok(pair.map(|(broker, generator)| Self { broker, generator, allowed }))
    }

    /// A child inherits the core, and so sees only that one when it counts its threads.
    pub fn on_broker_core<T>(self, spawn: impl FnOnce() -> T) -> Result<T> {
        move_to(self.broker)?;
        let child = spawn();
        move_to(self.generator).map(|()| child)
    }

    /// Moves all threads of a process that runs already.
    pub fn give_broker_core_to(self, process: Process) -> Result<()> {
        for thread in fs::read_dir(format!("/proc/{}/task", process.0))? {
            let id = thread?.file_name().to_string_lossy().parse()?;
            sched_setaffinity(Pid::from_raw(id), &only(self.broker))?;
        }
        Ok(())
    }

    /// For this thread and its later children.
    pub fn use_generator_core(self) -> Result<()> {
        move_to(self.generator)
    }

    /// Lets this thread and its later children use every core again.
    pub fn unpin(self) -> Result<()> {
        Ok(sched_setaffinity(None, &self.allowed)?)
    }
}

fn move_to(core: usize) -> Result<()> {
    Ok(sched_setaffinity(None, &only(core))?)
}

fn only(core: usize) -> CpuSet {
    let mut cores = CpuSet::new();
    cores.set(core);
    cores
}

/// The brokers inherit the raised limit.
pub fn allow_many_sockets() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
