//! Links to other brokers.
//!
//! A bridge is a client twice: of its own broker, in memory (`local`), and of the remote one. A
//! `splice` joins the two sessions. A PUBLISH keeps its packet id on the way across, and so does
//! its answer on the way back. So a bridge stores no message itself, and neither broker lets go of
//! one before the other has it. `outbound` and `inbound` are the two directions, and `runner` is
//! the thread that makes one connection after another.

mod inbound;
mod local;
mod memo;
mod outbound;
mod plan;
mod rate;
mod retained;
mod rules;
mod runner;
mod splice;
mod status;
mod suspect;

use std::sync::Arc;

use memo::Memo;
pub use plan::{Plan, PlanError};
use runner::Runner;
pub use status::{BridgeReport, LinkState};

use crate::broker::Broker;
use crate::connection::InternalClient;
use crate::lock::Mutex;
use crate::lock::rank::SUPERVISOR;

/// All of a broker's bridges.
pub struct Bridges {
    broker: Arc<Broker>,
    running: Mutex<Vec<Runner>, SUPERVISOR>,
}

impl Bridges {
    pub fn start(broker: Arc<Broker>, plans: Vec<Plan>) -> Arc<Self> {
        Self::adopt_old_files(&broker);
        let bridges = Self { broker, running: Mutex::default() };
        bridges.run(&mut bridges.running.lock(), plans);
        Arc::new(bridges)
    }

    /// Copies into the log what storage format 1 kept of bridges beside it.
    pub(crate) fn adopt_old_files(broker: &Broker) {
        Memo::adopt_files(broker);
    }

    /// Changes over to `plans` if `reconfigure` succeeds. A bridge that changes is down meanwhile,
    /// so that it is not dealt messages for rules that it does not know.
    pub fn reload<E>(
        &self,
        plans: Vec<Plan>,
        reconfigure: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let running = &mut *self.running.lock();
        let earlier_plans = running.iter().map(Runner::plan).collect();
        running.retain(|runner| plans.iter().any(|plan| runner.follows(plan)));
        let outcome = reconfigure();
        self.run(running, if outcome.is_ok() { plans } else { earlier_plans });
        outcome
    }

    pub fn stop(&self) {
        self.running.lock().clear();
    }

    /// By name.
    pub fn reports(&self) -> Vec<BridgeReport> {
        let mut reports: Vec<_> = self.running.lock().iter().map(Runner::report).collect();
        reports.sort_by(|one, other| one.name.cmp(&other.name));
        reports
    }

    fn run(&self, running: &mut Vec<Runner>, plans: Vec<Plan>) {
        self.wind_up_removed(&plans);
        for plan in plans {
            match running.iter().find(|runner| runner.follows(&plan)) {
                Some(runner) => runner.renew_credentials(plan),
                None => running.push(Runner::start(self.broker.clone(), plan)),
            }
        }
    }

    /// Without its member, a queue that is no longer kept ends as every group does.
    fn wind_up_removed(&self, plans: &[Plan]) {
        for name in self.broker.memos.names() {
            if plans.iter().any(|plan| plan.settings.name == name) {
                continue;
            }
            let client = InternalClient::new(&self.broker, &name);
            let had_session = client.end_session();
            match client.queue().map_or(0, |queue| queue.report().backlog) {
                0 if had_session => tracing::info!(bridge = name, "removed a bridge"),
                0 => {}
                unsent => tracing::warn!(
                    bridge = name,
                    unsent,
                    "a bridge was removed; unless it comes back within `linger`, what it has not \
                     sent becomes dead letters"
                ),
            }
            Memo::load(&self.broker, &name).forget_queued_filters();
        }
    }
}
