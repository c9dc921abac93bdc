//! What the parts of a node share, whichever its role.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::members::Members;
use super::{Counts, Halt, Request, RequestId, Settings};
use crate::clock::Time;
use crate::store::{MemberFolder, Recovered, Store};

/// A problem is shown for this long, and a run of them is logged once.
const PROBLEM_LASTS: Duration = Duration::from_secs(5);

/// What a node has its driver do.
pub enum Action {
    Request(RequestId, Request),
    /// For all other nodes, outside the stream. It may be lost.
    Announce(Bytes),
    /// Open a broker on this store, and go on driving the node meanwhile.
    Lead(Arc<Store>, Recovered),
    /// Stop the broker and the store's threads, and go on driving the node meanwhile.
    StepDown,
    /// The last action. Stop the broker, if there is one.
    Halt(Halt),
    /// The last action, after [`Node::stop`](super::Node::stop).
    Stopped,
}

pub struct Env {
    pub settings: Settings,
    pub folder: MemberFolder,
    pub members: Members,
    pub counts: Counts,
    pub may_lead: bool,
    /// The last that this incarnation has led. It never leads one twice.
    pub led_epoch: u64,
    pub now: Time,
    actions: VecDeque<Action>,
    last_request: RequestId,
    deadline: Time,
    problem: Option<(String, Time)>,
}

impl Env {
    pub fn new(settings: Settings, folder: MemberFolder, now: Time) -> Self {
        Self {
            settings,
            folder,
            members: Members::default(),
            counts: Counts::default(),
            may_lead: true,
            led_epoch: 0,
            now,
            actions: VecDeque::new(),
            last_request: RequestId::default(),
            deadline: Time::ZERO,
            problem: None,
        }
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Ids rise.
    pub fn request(&mut self, request: Request) -> RequestId {
        self.last_request.0 += 1;
        self.act(Action::Request(self.last_request, request));
        self.last_request
    }

    /// Whether `time` has come. If not, the node is polled again by then.
    pub fn is_due(&mut self, time: Time) -> bool {
        if time > self.now {
            self.deadline = self.deadline.min(time);
        }
        time <= self.now
    }

    /// Has the node polled again as soon as the driver has passed on what has come meanwhile.
    pub fn poll_again(&mut self) {
        self.deadline = self.now;
    }

    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// Each part then states its own again.
    pub fn clear_deadline(&mut self) {
        self.deadline = Time::NEVER;
    }

    pub fn report(&mut self, problem: impl Display) {
        let problem = problem.to_string();
        if self.problem(self.now).is_none() {
            tracing::warn!(problem, "the cluster has a problem");
        }
        self.problem = Some((problem, self.now));
    }

    pub fn problem(&self, now: Time) -> Option<&str> {
        self.problem.as_ref().filter(|(_, time)| now < *time + PROBLEM_LASTS).map(|it| &*it.0)
    }
}
