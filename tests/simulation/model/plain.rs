//! What one session's plain subscriptions may and must get, live and retained.

use std::collections::BTreeMap;

use divvy_mqtt::clock::Time;

use super::ledger::{Ledger, NOT_YET, Record, Span, Tick, Topic};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Jobs,
    News,
    /// It overlaps both.
    FirstLeaf,
}

impl Filter {
    pub fn text(self) -> &'static str {
        match self {
            Self::Jobs => "jobs/#",
            Self::News => "news/#",
            Self::FirstLeaf => "+/+/0",
        }
    }

    fn matches(self, topic: Topic) -> bool {
        match self {
            Self::Jobs => topic.is_job,
            Self::News => !topic.is_job,
            Self::FirstLeaf => topic.leaf == 0,
        }
    }
}

/// One SUBSCRIBE, which asks for the retained messages of its moment.
struct Request {
    filter: Filter,
    at: Tick,
    /// Neither an UNSUBSCRIBE nor another SUBSCRIBE for the filter has followed.
    is_in_force: bool,
}

#[derive(Default)]
struct Seen {
    at: Tick,
    /// When each copy was finished. At QoS 1 a copy comes again until it is acknowledged.
    finished: Vec<Tick>,
}

pub struct Plain {
    qos: u8,
    subscriptions: Vec<(Filter, Span)>,
    requests: Vec<Request>,
    /// By number, and whether it came as a retained message.
    seen: BTreeMap<(usize, bool), Seen>,
    /// QoS 0 from before this may have gone with a connection.
    pub online_since: Tick,
    /// The session has overflowed, and collected nothing that was routed after this.
    pub collects_until: Tick,
}

impl Plain {
    pub fn new(qos: u8) -> Self {
        Self {
            qos,
            subscriptions: Vec::new(),
            requests: Vec::new(),
            seen: BTreeMap::new(),
            online_since: NOT_YET,
            collects_until: NOT_YET,
        }
    }

    pub fn subscribe(&mut self, filter: Filter, at: Tick) {
        if !self.subscriptions.iter().any(|(other, span)| *other == filter && span.is_open()) {
            self.subscriptions.push((filter, Span::starting(at)));
        }
        self.requests
            .iter_mut()
            .for_each(|request| request.is_in_force &= request.filter != filter);
        self.requests.push(Request { filter, at, is_in_force: true });
    }

    pub fn unsubscribe(&mut self, filter: Filter, at: Tick) {
        let same = self.subscriptions.iter_mut().filter(|(other, _)| *other == filter);
        same.for_each(|(_, span)| span.end = span.end.min(at));
        self.requests
            .iter_mut()
            .for_each(|request| request.is_in_force &= request.filter != filter);
    }

    fn spans(&self, topic: Topic) -> impl Iterator<Item = Span> {
        self.subscriptions.iter().filter(move |(filter, _)| filter.matches(topic)).map(|it| it.1)
    }

    fn is_reliable(&self, record: &Record) -> bool {
        self.qos.min(record.qos) > 0
    }

    /// The live messages that it must get and has not.
    fn missing<'a>(
        &'a self,
        ledger: &'a Ledger,
        now: Time,
    ) -> impl Iterator<Item = (usize, &'a Record)> {
        ledger.all().filter(move |&(number, record)| {
            record.is_promised(now)
                && !record.is_deletion
                && (self.is_reliable(record) || self.online_since < record.routed.start)
                && record.routed.end < self.collects_until
                && self.spans(record.topic).any(|span| span.covers(record.routed))
                && !self.seen.contains_key(&(number, false))
        })
    }

    /// The retained messages that it must get and has not, each with when it asked for it.
    pub fn missing_retained(&self, ledger: &Ledger, now: Time) -> Vec<(usize, Tick)> {
        let mut missing = Vec::new();
        for request in self.requests.iter().filter(|it| it.is_in_force && it.filter != Filter::Jobs)
        {
            let retained = ledger.all().filter(|(_, record)| record.retain);
            for (number, record) in retained.filter(|(_, it)| request.filter.matches(it.topic)) {
                let is_missing = record.is_promised(now)
                    && record.qos > 0
                    && !record.is_deletion
                    && record.routed.end < request.at
                    && (self.qos > 0 || self.online_since < request.at)
                    && self.seen.get(&(number, true)).is_none_or(|seen| seen.at < request.at)
                    && !rivals(ledger, number).any(|rival| rival.routed.end > record.routed.start);
                missing.extend(is_missing.then_some((number, request.at)));
            }
        }
        missing
    }

    pub fn check_delivery(
        &mut self,
        number: usize,
        message: &Message,
        ledger: &mut Ledger,
        now: Time,
    ) {
        let (at, record) = (ledger.tick(), &ledger[number]);
        let most_copies = match message.retain {
            true => self.requests_that_may_find(number, ledger),
            false => self.spans(record.topic).any(|span| span.overlaps(record.routed)).into(),
        };
        assert!(most_copies > 0, "{number} was not asked for, or is outdated");
        self.check_order(number, message.retain, ledger, now);
        let seen = self.seen.entry((number, message.retain)).or_default();
        assert!(seen.finished.len() < most_copies, "{number} came again");
        seen.at = at;
        seen.finished.extend((message.qos != 1).then_some(at));
    }

    fn requests_that_may_find(&self, number: usize, ledger: &Ledger) -> usize {
        let record = &ledger[number];
        let is_replaced_by = |at: Tick| {
            rivals(ledger, number).any(|rival| {
                // One that expires while it is held is acknowledged, and replaces nothing.
                let is_stored = rival.is_promised(Time::NEVER) && rival.qos > 0;
                is_stored && record.routed.end < rival.routed.start && rival.routed.end < at
            })
        };
        let matching = self.requests.iter().filter(|it| it.filter.matches(record.topic));
        matching
            .filter(|it| record.retain && record.routed.start < it.at && !is_replaced_by(it.at))
            .count()
    }

    /// Nothing overtakes QoS 1 or 2. A missing QoS 0 message may have been dropped.
    fn check_order(&self, number: usize, is_retained: bool, ledger: &Ledger, now: Time) {
        let record = &ledger[number];
        for (earlier, other) in self.missing(ledger, now).filter(|(_, it)| self.is_reliable(it)) {
            let is_ahead = earlier < number && other.precedes(record);
            assert!(!is_ahead, "{number} overtook {earlier} [MQTT-4.6.0-5]");
            let is_older = is_retained && other.routed.end < record.routed.start;
            assert!(!is_older, "retained {number} overtook the older {earlier}");
        }
        if !is_retained {
            let owed = self.missing_retained(ledger, now);
            let overtaken = owed.iter().find(|(_, asked)| *asked < record.routed.start);
            assert_eq!(overtaken, None, "{number} overtook a retained message");
        }
    }

    pub fn acknowledge(&mut self, number: usize, is_retained: bool, at: Tick) {
        self.seen.entry((number, is_retained)).and_modify(|seen| seen.finished.push(at));
    }

    /// Below QoS 2, what was finished since the last sync may come again.
    pub fn lose_power(&mut self, ledger: &Ledger) {
        for (&(number, _), seen) in &mut self.seen {
            if self.qos.min(ledger[number].qos) < 2 {
                seen.finished.retain(|&at| at < ledger.synced);
            }
        }
    }

    /// For a session that is online and has answered everything.
    pub fn check_caught_up(&self, ledger: &Ledger, now: Time) {
        let missing = self.missing(ledger, now).next();
        assert!(missing.is_none(), "lost: {missing:?}");
        if self.collects_until == NOT_YET {
            assert_eq!(self.missing_retained(ledger, now), [], "retained messages were not sent");
        }
    }
}

/// The other messages that may have been retained on its topic.
fn rivals(ledger: &Ledger, number: usize) -> impl Iterator<Item = &Record> {
    let is_rival = move |(other, record): &(usize, &Record)| {
        *other != number
            && record.retain
            && record.topic == ledger[number].topic
            && record.may_exist()
    };
    ledger.all().filter(is_rival).map(|(_, record)| record)
}
