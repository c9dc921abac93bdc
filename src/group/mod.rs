//! Share groups as work queues: members, credit, strategies and dead letters.
//!
//! The backlog belongs to the group. A message is dealt only when an online member has credit,
//! and from then until it is answered it lives in that member's outbox.

mod answers;
mod bridge;
mod credit;
mod dead;
mod deal;
mod deal_by_key;
mod inspect;
mod keys;
mod member;
mod membership;
mod parked;
mod picker;
mod record;
mod roster;
mod seats;
mod settings;
mod table;

use std::sync::{Arc, Weak};

pub use dead::DeadLetter;
pub use inspect::{GroupReport, GroupTotals, MemberReport, WaitingMessage};
use keys::Keys;
use member::Member;
pub use member::MemberSpec;
use parked::Parked;
use parking_lot::Mutex;
use picker::Picker;
pub use record::GroupRecord;
use slab::Slab;
pub use table::{GroupName, Groups};

use crate::clock::Time;
use crate::config::GroupSettings;
use crate::context::Context;
use crate::metrics::Counter;
use crate::outbox::Run;
use crate::protocol::QoS;
use crate::queue::{self, AdmissionState, Consumers, DeliveryOptions, Limit, Queue, Saved};
use crate::timer::{Timer, TimerTask};

pub struct Group {
    pub name: GroupName,
    pub admission: Arc<AdmissionState>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberId(usize);

enum Dealer {
    ByTurn(Box<Picker>),
    ByKey(Box<Keys>),
}

struct State {
    context: Arc<Context>,
    name: GroupName,
    group: Weak<Group>,
    table: Weak<Groups>,
    settings: GroupSettings,
    /// Kept because an operator said so, rather than the configuration.
    is_declared: bool,
    is_paused: bool,
    backlog: Queue,
    parked: Parked,
    /// Members that may now be able to take something that is parked.
    members_to_serve: Vec<usize>,
    /// What members can take has changed since the parked messages were last looked over.
    must_review: bool,
    next_review: Time,
    /// Until then, a message that no member may read waits for a new member. Zero once it is over.
    grace_ends: Time,
    dead: Queue,
    dealer: Dealer,
    members: Slab<Member>,
    /// Members that have not unsubscribed, and the persistent ones among them.
    subscribed: usize,
    persistent: usize,
    /// Members that are online and may be given work.
    serving: usize,
    in_flight: u64,
    /// When to look for members that have gone silent.
    members_due: Time,
    /// Once the last member has gone: when the backlog becomes dead letters.
    linger_until: Time,
    /// Dead letters still to be moved back to the backlog.
    replays_left: u64,
    /// Nothing moves to or from the dead letters before this, since the store had no room.
    moves_resume: Time,
    /// The size of the dead letters that it has stored since the store became full.
    buried_while_full: u64,
    /// It deals nothing, since the disk could not take the jobs as dead letters.
    is_stalled: bool,
    totals: GroupTotals,
    last_burial_logged: Time,
    /// It has left the table, and takes no more members.
    is_retired: bool,
    saved: Saved,
    timer: Timer,
}

impl Group {
    fn new(context: Arc<Context>, table: Weak<Groups>, name: GroupName) -> Arc<Self> {
        let settings = context.config().group_settings(&name.share_name, &name.filter).clone();
        let backlog = Queue::new(context.clone(), settings::backlog_limit(&settings));
        let dealer = Dealer::new(&settings.strategy);
        Arc::new_cyclic(|group| Self {
            name: name.clone(),
            admission: backlog.admission().clone(),
            state: Mutex::new(State {
                dead: Queue::new(context.clone(), Limit::NONE),
                context,
                name,
                group: group.clone(),
                table,
                settings,
                is_declared: false,
                is_paused: false,
                backlog,
                parked: Parked::default(),
                members_to_serve: Vec::new(),
                must_review: false,
                next_review: Time::ZERO,
                grace_ends: Time::ZERO,
                dealer,
                members: Slab::new(),
                subscribed: 0,
                persistent: 0,
                serving: 0,
                in_flight: 0,
                members_due: Time::NEVER,
                linger_until: Time::NEVER,
                replays_left: 0,
                moves_resume: Time::ZERO,
                buried_while_full: 0,
                is_stalled: false,
                totals: GroupTotals::default(),
                last_burial_logged: Time::ZERO,
                is_retired: false,
                saved: Saved::default(),
                timer: Timer::default(),
            }),
        })
    }

    /// Every change ends by dealing what can now be dealt.
    #[inline]
    fn change<R>(&self, now: Time, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        state.deal(now);
        state.settle(now);
        result
    }

    /// Takes a run of messages of one QoS.
    pub fn deliver(&self, run: Run<'_>, qos: QoS, now: Time) {
        self.change(now, |state| {
            let count = run.messages.len();
            state.totals.received.add(count as u64, now);
            let is_direct = qos == QoS::AtMostOnce && state.backlog.is_empty() && !state.is_paused;
            let dealt = if is_direct { state.deal_qos0(run.messages, now) } else { 0 };
            state.backlog.reserve(count - dealt);
            for index in dealt..count {
                state.backlog.push(run.entry(index, DeliveryOptions::new(qos, false, 0)), now);
            }
        });
    }
}

impl TimerTask for Group {
    fn on_timer(&self, now: Time) {
        queue::page_in(&self.state, |state| &mut state.backlog, now);
        queue::page_in(&self.state, |state| &mut state.dead, now);
        self.change(now, |state| {
            state.context.timers.cancel(&mut state.timer);
            state.backlog.expire(now);
            state.dead.expire(now);
            for spot in state.parked.expired(now) {
                state.drop_parked(spot, Counter::Expired);
            }
            state.check_members(now);
            state.look_for_room();
            state.move_dead_letters(now);
        });
    }
}

impl State {
    fn waiting(&self) -> u64 {
        self.backlog.len() + self.parked.len() as u64
    }

    #[inline]
    fn is_dealing(&self) -> bool {
        self.serving > 0 && !self.is_paused && !self.is_stalled
    }

    /// Called after every change to a member.
    #[inline]
    fn refresh(&mut self, index: usize, now: Time) {
        let member = &mut self.members[index];
        member.credit.age(now);
        self.serving =
            self.serving + usize::from(member.is_serving()) - usize::from(member.is_counted);
        member.is_counted = member.is_serving();
        match &mut self.dealer {
            Dealer::ByTurn(picker) => picker.update(index, member, now),
            Dealer::ByKey(keys) => keys.update(index, member),
        }
        if self.parked.len() > 0 && !self.is_paused && member.is_serving() {
            self.members_to_serve.push(index);
        }
    }

    /// Applies the limits and sets the alarm.
    fn settle(&mut self, now: Time) {
        if !self.collects() && self.linger_or_retire(now) {
            return;
        }
        self.settle_parked(now);
        let consumers = |are_any| if are_any { Consumers::Online } else { Consumers::Absent };
        self.backlog.set_consumers(consumers(self.is_dealing() || self.linger_until <= now));
        self.dead.set_consumers(consumers(self.replays_left > 0));
        if self.in_flight > 0 && self.members_due == Time::NEVER {
            self.members_due = self.next_member_check(now);
        }
        if self.backlog.is_about_to_spill() && !self.backlog.admission().is_durable() {
            self.store_taken(now);
        }
        let dead_due = self.dead.settle(now).min(self.tend_dead_letters(now));
        let due = self.backlog.settle(now).min(dead_due).min(self.members_due);
        let due = due.min(self.parked.next_expiry).min(self.review_due());
        self.context.timers.schedule(&mut self.timer, due, &self.group);
    }
}
