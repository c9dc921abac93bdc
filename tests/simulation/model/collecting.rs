//! When a group must collect messages, and when it may.

use divvy_mqtt::clock::Time;

use super::ledger::{Span, Tick};
use super::settings::LINGER;

#[derive(Default)]
pub struct Collecting {
    must: Window,
    /// Wider, since a crash may undo the group's end, and returned jobs put it off.
    may: Window,
    /// When it got the member at QoS 1 or 2 for which it must linger.
    reliable_since: Option<Tick>,
    may_be_reliable: bool,
    /// While it had no subscriber and was not kept.
    lingering: Window,
}

#[derive(Default)]
struct Window {
    spans: Vec<Span>,
    until: Time,
}

impl Window {
    fn is_open(&self) -> bool {
        self.spans.last().is_some_and(|span| span.is_open())
    }

    /// `lingers` says whether it goes on for a while once it is no longer active.
    fn follow(&mut self, (is_active, lingers): (bool, bool), tick: Tick, now: Time) {
        if is_active {
            self.until = Time::NEVER;
        } else if self.until == Time::NEVER {
            self.until = if lingers { now + LINGER } else { now };
        }
        match self.spans.last_mut().filter(|span| span.is_open()) {
            None if now < self.until => self.spans.push(Span::starting(tick)),
            Some(span) if self.until <= now => span.end = tick,
            _ => {}
        }
    }
}

impl Collecting {
    pub fn follow(
        &mut self,
        (is_active, has_reliable): (bool, bool),
        may_overflow: bool,
        tick: Tick,
        now: Time,
    ) {
        if has_reliable {
            self.reliable_since.get_or_insert(tick);
            self.may_be_reliable = true;
        }
        self.must.follow((is_active, self.reliable_since.is_some() && !may_overflow), tick, now);
        self.may.follow((is_active, self.may_be_reliable), tick, now);
        self.lingering.follow((!is_active, false), tick, now);
        self.reliable_since.take_if(|_| !self.must.is_open());
        self.may_be_reliable &= self.may.is_open();
    }

    pub fn allow_lingering_from(&mut self, now: Time) {
        if self.may.is_open() {
            self.may.until = self.may.until.max(now + LINGER);
        }
    }

    /// `linger` counts from the restart. What happened after the last sync may be forgotten.
    pub fn restart(&mut self, (synced, tick): (Tick, Tick), (stopped, started): (Time, Time)) {
        self.reliable_since.take_if(|since| *since > synced);
        if self.must.is_open() && self.must.until != Time::NEVER {
            self.must.until =
                if self.reliable_since.is_some() { started + LINGER } else { stopped };
        }
        if self.may.spans.last().is_some_and(|span| span.end > synced) {
            self.may_be_reliable = true;
            self.may.until = self.may.until.max(started + LINGER);
            self.may.follow((self.may.until == Time::NEVER, true), tick, started);
        }
    }

    pub fn must_have(&self, routed: Span) -> bool {
        self.must.spans.iter().any(|span| span.covers(routed))
    }

    pub fn may_have(&self, routed: Span) -> bool {
        self.may.spans.iter().any(|span| span.overlaps(routed))
    }

    pub fn was_lingering(&self, routed: Span) -> bool {
        self.must_have(routed) && self.lingering.spans.iter().any(|span| span.covers(routed))
    }

    pub fn has_gone_on_since(&self, tick: Tick) -> bool {
        self.must.spans.last().is_some_and(|span| span.is_open() && span.start < tick)
    }

    pub fn check(&self, collects: bool) {
        assert!(collects || !self.must.is_open(), "the group has stopped collecting");
        assert!(!collects || self.may.is_open(), "the group still collects");
    }
}
