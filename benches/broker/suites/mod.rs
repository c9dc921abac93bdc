//! The workloads. Each run starts a fresh broker.

mod access;
mod cluster;
mod commands;
mod controls;
mod core;
mod devices;
mod features;
mod shapes;
mod steady;
mod storage;
mod strategies;

use anyhow::Result;

use crate::brokers::{Kind, Rig};
use crate::reading::Reading;

pub struct Suite {
    pub name: &'static str,
    /// Without peers, only divvy runs, and its readings bring their own baselines.
    pub has_peers: bool,
    pub workloads: Vec<Workload>,
}

type Run = dyn Fn(&Rig, Kind) -> Result<Vec<Reading>>;

pub struct Workload {
    pub name: String,
    pub run: Box<Run>,
}

impl Workload {
    fn new(
        name: impl Into<String>,
        run: impl Fn(&Rig, Kind) -> Result<Vec<Reading>> + 'static,
    ) -> Self {
        Self { name: name.into(), run: Box::new(run) }
    }
}

pub fn all() -> Vec<Suite> {
    vec![
        Suite { name: "core", has_peers: true, workloads: core::workloads() },
        Suite { name: "shapes", has_peers: true, workloads: shapes::workloads() },
        Suite { name: "strategies", has_peers: false, workloads: strategies::workloads() },
        Suite { name: "controls", has_peers: false, workloads: controls::workloads() },
        Suite { name: "storage", has_peers: false, workloads: storage::workloads() },
        Suite { name: "features", has_peers: true, workloads: features::workloads() },
        Suite { name: "access", has_peers: false, workloads: access::workloads() },
        Suite { name: "devices", has_peers: false, workloads: devices::workloads() },
        Suite { name: "commands", has_peers: false, workloads: commands::workloads() },
        Suite { name: "cluster", has_peers: false, workloads: cluster::workloads() },
    ]
}
