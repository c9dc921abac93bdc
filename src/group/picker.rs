//! Whose turn it is, for every strategy but `hash`.

use std::time::Duration;

use super::member::Member;
use super::roster::Roster;
use crate::clock::Time;
use crate::config::Strategy;
use crate::metrics::Meter;
use crate::protocol::QoS;

/// The most messages dealt to one member in one turn, where others could take them.
const MAX_RUN: usize = 64;
/// Under load a turn is about this much work for a member. Longer turns mean fewer writes.
const TURN: Duration = Duration::from_millis(10);

pub(super) struct Picker {
    strategy: Strategy,
    /// Members whose sockets take bytes. QoS 0 messages need no more than that.
    writable: Roster,
    /// Members that can take a job, ranked by load under `least_loaded`.
    credited: Roster,
    /// Under `least_loaded`, the QoS 0 members. They have no load, and only take their turns.
    unacknowledging: Roster,
    /// Under `sticky`, the members by seniority. The first is the active one.
    serving: Roster,
    turn: usize,
    /// A member whose turn was cut short for lack of messages, and how many more it may get.
    suspended: Option<(usize, usize)>,
    random: fastrand::Rng,
}

impl Picker {
    pub fn new(strategy: Strategy, seed: u64) -> Self {
        Self {
            strategy,
            writable: Roster::default(),
            credited: Roster::default(),
            unacknowledging: Roster::default(),
            serving: Roster::default(),
            turn: 0,
            suspended: None,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Called after every change to a member.
    #[inline]
    pub fn update(&mut self, index: usize, member: &Member, now: Time) {
        let takes_jobs = member.is_ready_for(QoS::AtLeastOnce, now);
        self.writable.place(index, member.is_ready_for(QoS::AtMostOnce, now).then_some(0));
        match self.strategy {
            Strategy::LeastLoaded => {
                let acknowledges = member.spec.qos != QoS::AtMostOnce;
                self.credited
                    .place(index, (takes_jobs && acknowledges).then_some(member.in_flight));
                self.unacknowledging.place(index, (takes_jobs && !acknowledges).then_some(0));
            }
            _ => self.credited.place(index, takes_jobs.then_some(0)),
        }
        if matches!(self.strategy, Strategy::Sticky) {
            self.serving.place(index, member.is_serving().then_some(0));
        }
    }

    /// The member to get the next message of this QoS. Its turn is then used.
    #[inline]
    pub fn pick(&mut self, qos: QoS) -> Option<usize> {
        let ready = if qos == QoS::AtMostOnce { &self.writable } else { &self.credited };
        let index = match self.strategy {
            Strategy::Sticky => self.serving.first().filter(|&active| ready.contains(active)),
            Strategy::Random => ready.random(&mut self.random),
            _ if qos != QoS::AtMostOnce && self.unacknowledging.len() > 0 => {
                self.turn = (self.turn + 1) % (self.unacknowledging.len() + ready.len());
                if self.turn < ready.len() { ready.first() } else { self.unacknowledging.first() }
            }
            _ => ready.first(),
        }?;
        self.writable.end_turn(index);
        self.credited.end_turn(index);
        self.unacknowledging.end_turn(index);
        Some(index)
    }

    /// Like `pick`, but first offers a suspended turn, with the number of messages left in it.
    #[inline]
    pub fn resume_or_pick(&mut self, qos: QoS) -> Option<(usize, Option<usize>)> {
        match self.suspended.take() {
            Some((index, left)) if self.credited.contains(index) => Some((index, Some(left))),
            _ => self.pick(qos).map(|index| (index, None)),
        }
    }

    pub fn suspend_turn(&mut self, index: usize, left: usize) {
        self.suspended = (self.strategy != Strategy::Sticky).then_some((index, left));
    }

    /// How many messages the picked member gets in its turn, of a `batch` that was waiting when
    /// dealing began and of which `left` still are. `completed` is the whole group's.
    #[inline]
    pub fn run_length(
        &self,
        qos: QoS,
        (batch, left): (usize, usize),
        member: &Member,
        (completed, now): (&Meter, Time),
    ) -> usize {
        // Going by the member's own pace alone would favour whoever had been favoured.
        let usual =
            || completed.per_second(now) * TURN.as_secs_f64() / self.writable.len().max(1) as f64;
        let pace = || member.credit.pace().min(usual() as usize);
        let run = match self.strategy {
            Strategy::Sticky => return left,
            // Without a load to go by, turns are only fair if they are equally long.
            Strategy::LeastLoaded if qos == QoS::AtMostOnce || self.unacknowledging.len() > 0 => {
                batch / self.writable.len().max(1)
            }
            Strategy::LeastLoaded => (left / self.credited.len().max(1)).max(pace()),
            Strategy::Random => pace(),
            _ => 1,
        };
        run.clamp(1, MAX_RUN)
    }
}
