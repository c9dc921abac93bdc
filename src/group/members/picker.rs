//! Whose turn it is, and under `hash`, whose key.

use std::time::Duration;

use super::member::Member;
use super::roster::Roster;
use super::seats::Seats;
use crate::clock::Time;
use crate::config::Strategy;
use crate::protocol::QoS;

/// The most messages dealt to one member in one turn, where others could take them.
const MAX_RUN: usize = 256;
/// Under load a turn is about this much work for a member. Longer turns mean fewer writes.
const TURN: Duration = Duration::from_millis(10);
/// Or this many rounds of an overloaded broker, in which jobs wait that long anyway.
const TURN_ROUNDS: u32 = 5;

/// Rosters of the members that have room, so that choosing one takes constant time. Overdue
/// members are in none of them but `overdue`.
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
    /// Overdue members that can take a job. They are chosen only when no other member can be.
    overdue: Roster,
    /// Under `hash`: who owns which keys, and each member's seat by its index.
    seats: Seats,
    seat_of: Vec<Option<usize>>,
    turn: usize,
    /// A member whose turn was cut short for lack of messages, and how many more it may get.
    suspended: Option<(usize, usize)>,
    random: fastrand::Rng,
}

impl Picker {
    pub fn new(strategy: &Strategy) -> Self {
        Self {
            strategy: strategy.clone(),
            writable: Roster::default(),
            credited: Roster::default(),
            unacknowledging: Roster::default(),
            serving: Roster::default(),
            overdue: Roster::default(),
            seats: Seats::default(),
            seat_of: Vec::new(),
            turn: 0,
            suspended: None,
            random: fastrand::Rng::with_seed(fastrand::u64(..)),
        }
    }

    /// Called after every change to a member.
    #[inline]
    pub fn update(&mut self, index: usize, member: &Member, now: Time) {
        let (has_credit, is_overdue) =
            (member.is_ready_for(QoS::AtLeastOnce, now), member.is_overdue());
        let takes_jobs = has_credit && !is_overdue;
        let is_writable = member.is_ready_for(QoS::AtMostOnce, now) && !is_overdue;
        self.writable.place(index, is_writable.then_some(0));
        self.overdue.place(index, (has_credit && is_overdue).then_some(0));
        match self.strategy {
            Strategy::LeastLoaded => {
                let acknowledges = member.acknowledges();
                self.credited.place(index, (takes_jobs && acknowledges).then_some(member.load()));
                self.unacknowledging.place(index, (takes_jobs && !acknowledges).then_some(0));
            }
            _ => self.credited.place(index, takes_jobs.then_some(0)),
        }
        match self.strategy {
            Strategy::Sticky => self.serving.place(index, member.is_serving().then_some(0)),
            Strategy::Hash(_) => self.set_seated(index, member.is_serving()),
            _ => {}
        }
    }

    #[inline]
    fn set_seated(&mut self, index: usize, is_seated: bool) {
        self.seat_of.resize(self.seat_of.len().max(index + 1), None);
        match (self.seat_of[index], is_seated) {
            (None, true) => self.seat_of[index] = Some(self.seats.sit(index)),
            (Some(seat), false) => {
                self.seats.vacate(seat);
                self.seat_of[index] = None;
            }
            _ => {}
        }
    }

    #[inline]
    pub fn owner(&self, key: u64) -> Option<usize> {
        self.seats.owner(key)
    }

    /// An overdue member with room, if no other member has any. Under `sticky` the others wait for
    /// the active member instead, if there is one.
    #[inline]
    pub fn last_resort(&self) -> Option<usize> {
        let others = self.credited.len() + self.unacknowledging.len() + self.serving.len();
        self.overdue.first().filter(|_| others == 0)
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
        };
        let index = index.or_else(|| self.last_resort())?;
        if self.strategy != Strategy::Sticky {
            self.overdue.end_turn(index);
        }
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
    /// dealing began and of which `left` still are. `load` gives the whole group's jobs a second,
    /// and how long a round of the broker's threads takes.
    #[inline]
    pub fn run_length(
        &self,
        qos: QoS,
        (batch, left): (usize, usize),
        member: &Member,
        load: impl Fn() -> (f64, Duration),
    ) -> usize {
        // Going by the member's own pace alone would favour whoever had been favoured.
        let pace = || {
            let (rate, round) = load();
            let turn = TURN.max(TURN_ROUNDS * round);
            let usual = rate * turn.as_secs_f64() / self.writable.len().max(1) as f64;
            member.pace(turn).min(usual as usize)
        };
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

    pub fn check_invariants(&self, index: usize, member: &Member) {
        let rosters = [&self.writable, &self.credited, &self.unacknowledging, &self.serving];
        assert!(member.is_serving() || !rosters.iter().any(|roster| roster.contains(index)));
        assert!(!self.overdue.contains(index) || member.is_available() && member.is_overdue());
        let is_seated = self.seat_of.get(index).is_some_and(Option::is_some);
        assert_eq!(is_seated, matches!(self.strategy, Strategy::Hash(_)) && member.is_serving());
    }
}
