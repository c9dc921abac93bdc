//! How the cluster is doing, for operators.

use std::collections::BTreeMap;
use std::time::Duration;

use super::differences;
use super::inspector::{Finding, Replicas};
use crate::clock::Time;
use crate::cluster::{Profile, Status};

/// A problem that is over sooner, as most are at a start, is not logged.
const LOG_PROBLEM_AFTER: Duration = Duration::from_secs(3);

/// The cluster as this node sees it.
#[derive(Clone)]
pub struct Report {
    pub cluster: String,
    pub own: Profile,
    pub status: Status,
    /// Why this node cannot use NATS, or may not lead.
    pub problem: Option<String>,
    pub replicas: Option<Replicas>,
}

/// Logs each trouble once. The node logs its own.
#[derive(Default)]
pub(super) struct Warnings {
    troubled_since: Option<Time>,
    logged: Option<String>,
    differences: BTreeMap<String, Vec<String>>,
}

impl Warnings {
    pub fn review(&mut self, report: &Report, finding: &Finding, now: Time) {
        self.review_finding(finding, now);
        let mut earlier = std::mem::take(&mut self.differences);
        for profile in report.status.members.iter().map(|member| &member.profile) {
            let (node, keys) = (&profile.node, differences(&report.own, profile));
            if earlier.remove(node).unwrap_or_default() != keys && !keys.is_empty() {
                let keys = keys.join(", ");
                tracing::warn!(node, keys, "another node's configuration differs from this one's");
            }
            self.differences.insert(node.clone(), keys);
        }
    }

    fn review_finding(&mut self, finding: &Finding, now: Time) {
        let since = self.troubled_since.take().unwrap_or(now);
        match finding {
            Finding::Fit(_) if self.logged.take().is_some() => tracing::info!("NATS is in order"),
            Finding::Fit(_) | Finding::Missing => {}
            Finding::Unfit(cause) if self.is_new(cause) => {
                tracing::error!(cause, "this node refuses to lead");
            }
            Finding::Unfit(_) => {}
            Finding::Unknown(cause) => {
                self.troubled_since = Some(since);
                if now - since >= LOG_PROBLEM_AFTER && self.is_new(cause) {
                    tracing::warn!(cause, "NATS is not in order");
                }
            }
        }
    }

    fn is_new(&mut self, cause: &str) -> bool {
        self.logged.replace(cause.into()).is_none_or(|last| last != cause)
    }
}
