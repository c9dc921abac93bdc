//! Each job control, beside the same traffic without it.

use anyhow::Result;

use super::Workload;
use super::steady::Steady;
use crate::brokers::{Kind, Rig, Setup};
use crate::generator::{Feature, Traffic};
use crate::reading::Reading;

pub fn workloads() -> Vec<Workload> {
    let workload =
        |(name, feature)| Workload::new(name, move |rig, kind| compare(rig, kind, feature));
    let features = [
        ("explicit-answers", Feature::ExplicitAnswers),
        ("priorities", Feature::Priorities),
        ("job-ids", Feature::Ids),
    ];
    features.map(workload).into()
}

fn compare(rig: &Rig, kind: Kind, feature: Feature) -> Result<Vec<Reading>> {
    let measure = |feature| -> Result<Reading> {
        let traffic = Traffic { feature, ..Traffic::share(16, 8) };
        let steady = Steady::run(rig, kind, &Setup::default(), traffic)?;
        Ok(steady.per_cpu_second().voided_by(&steady.faults))
    };
    let plain = measure(None)?;
    Ok(vec![measure(Some(feature))?.beside("plain", &plain).voided_by(&plain.faults)])
}
