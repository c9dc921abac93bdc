//! What an operator sees of a group, and can do to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::member::Member;
use super::{Group, State};
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::message::Message;
use crate::metrics::{Histogram, Meter};
use crate::protocol::QoS;
use crate::queue::{self, Entry};

/// Since the broker started.
#[derive(Clone, Debug, Default)]
pub struct GroupTotals {
    pub received: Meter,
    /// Acknowledged by a member, or sent to one at QoS 0.
    pub completed: Meter,
    pub redelivered: u64,
    pub dead_lettered: u64,
    pub ack_times: Histogram,
}

#[derive(Clone, Debug)]
pub struct GroupReport {
    pub settings: GroupSettings,
    /// Declared at run time. `settings.keep` says whether the configuration keeps it.
    pub is_declared: bool,
    pub is_durable: bool,
    pub is_paused: bool,
    /// Subscribed sessions, and those of them that are online and may be given work.
    pub members: usize,
    pub serving: usize,
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub in_flight: u64,
    pub dead: u64,
    pub dead_bytes: u64,
    pub totals: GroupTotals,
}

#[derive(Clone, Debug)]
pub struct MemberReport {
    pub client_id: Arc<str>,
    pub qos: QoS,
    pub is_online: bool,
    /// It has unsubscribed and still holds jobs.
    pub is_leaving: bool,
    pub window: u32,
    pub is_window_adaptive: bool,
    pub in_flight: u32,
    /// Jobs that timed out. While there are any, it gets nothing new.
    pub overdue: u32,
    pub completed: Meter,
    /// A moving average. `None` before its first acknowledgement.
    pub ack_time: Option<Duration>,
}

pub struct WaitingMessage {
    pub message: Message,
    /// The number of its next attempt if it has been dealt before, else 0.
    pub attempt: u16,
}

impl Group {
    pub fn report(&self) -> GroupReport {
        let state = self.state.lock();
        GroupReport {
            settings: state.settings.clone(),
            is_declared: state.is_declared,
            is_durable: self.admission.is_durable(),
            is_paused: state.is_paused,
            members: state.subscribed,
            serving: state.serving,
            backlog: state.waiting(),
            backlog_bytes: state.backlog.bytes(),
            in_flight: state.in_flight,
            dead: state.dead.len(),
            dead_bytes: state.dead.bytes(),
            totals: state.totals.clone(),
        }
    }

    pub fn members(&self, now: Time) -> Vec<MemberReport> {
        let report = |(_, member): (usize, &mut Member)| {
            member.credit.age(now);
            MemberReport {
                client_id: member.spec.outbox.client_id.clone(),
                qos: member.spec.qos,
                is_online: member.is_online,
                is_leaving: member.is_leaving,
                window: member.credit.window(now),
                is_window_adaptive: member.credit.fixed.is_none(),
                in_flight: member.in_flight,
                overdue: member.overdue,
                completed: member.completed,
                ack_time: member.ack_time,
            }
        };
        self.state.lock().members.iter_mut().map(report).collect()
    }

    /// Up to `count` waiting messages after the oldest `skip`. Blocks while it reads the disk.
    pub fn peek(&self, skip: u64, count: usize) -> io::Result<Vec<WaitingMessage>> {
        let state = self.state.lock();
        let parked = state.parked.entries().skip(skip.try_into().unwrap_or(usize::MAX));
        let mut entries: Vec<Entry> = parked.take(count).cloned().collect();
        let skip = skip.saturating_sub(state.parked.len() as u64);
        let rest = state.backlog.snapshot(skip, count - entries.len());
        drop(state);
        entries.extend(rest.read()?);
        let waiting = |entry: Entry| WaitingMessage {
            attempt: entry.options.attempt,
            message: entry.message,
        };
        Ok(entries.into_iter().map(waiting).collect())
    }

    /// A paused group collects and deals nothing. Jobs in flight are still answered.
    pub fn set_paused(&self, is_paused: bool, now: Time) {
        self.change(now, |state| {
            state.is_paused = is_paused;
            state.save_again();
        });
    }

    /// Deletes the messages that are waiting. Returns how many.
    pub fn purge(&self, now: Time) -> u64 {
        self.change(now, State::purge)
    }
}

impl State {
    pub(super) fn purge(&mut self) -> u64 {
        let parked: Vec<_> = std::iter::from_fn(|| self.unpark(self.parked.oldest()?)).collect();
        queue::release(&self.context.store, &parked);
        parked.len() as u64 + self.backlog.purge()
    }
}
