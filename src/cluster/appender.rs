//! Gets a leader's records into the stream, in order, whatever becomes of each append.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use super::cursor::{Cursor, next_record};
use super::env::Env;
use super::record::{Header, Kind, Record};
use super::{Answer, Halt, Request, RequestId};
use crate::clock::Time;

const MAX_IN_FLIGHT: usize = 8;
/// How many appends are remembered, in case their answers come late.
const MAX_ATTEMPTS: usize = 8 * MAX_IN_FLIGHT;
const READ_BYTES: usize = 4 << 20;
/// Between tries, once one has failed.
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// A record is *confirmed* when the leader's own cursor has passed it, by the engine's answer or by
/// reading it. A refusal or a timeout proves nothing. So then it reads forward, and sends the rest
/// again, unchanged: whichever try lands in the right place counts, and no other does.
pub struct Appender {
    cursor: Cursor,
    epoch: u64,
    /// The unconfirmed records. The first has the cursor's next index.
    slots: VecDeque<Slot>,
    /// How many of them have been sent since the last failure.
    sent: usize,
    /// After a failure, one record is sent at a time until it is confirmed.
    is_probing: bool,
    mode: Mode,
    attempts: VecDeque<Attempt>,
    confirmed: VecDeque<Confirmed>,
    /// When the oldest unconfirmed record became that.
    waiting_since: Time,
}

struct Slot {
    record: Record,
    first_sent_at: Option<Time>,
    /// The highest sequence that the engine has given for it.
    appended_at: u64,
}

struct Attempt {
    id: RequestId,
    index: u64,
    /// Whether it was sent since the last failure.
    is_current: bool,
}

#[derive(Clone, Copy)]
enum Mode {
    /// Since this time it has waited for the answer to the oldest append, if there is one.
    Sending(Time),
    Resting(Time),
    /// With the time at which it was sent.
    Reading(RequestId, Time),
}

pub struct Confirmed {
    pub header: Header,
    /// Just after the record.
    pub cursor: Cursor,
    /// No standby can have read it before this.
    pub sent_at: Time,
}

impl Appender {
    /// `cursor` has just passed the claim.
    pub fn new(cursor: Cursor, now: Time) -> Self {
        Self {
            cursor,
            epoch: cursor.epoch(),
            slots: VecDeque::new(),
            sent: 0,
            is_probing: false,
            mode: Mode::Sending(now),
            attempts: VecDeque::new(),
            confirmed: VecDeque::new(),
            waiting_since: now,
        }
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    pub fn is_deposed(&self) -> bool {
        self.cursor.epoch() != self.epoch
    }

    /// Since when the oldest unconfirmed record has been that.
    pub fn waiting_since(&self) -> Option<Time> {
        self.slots.front().map(|_| self.waiting_since)
    }

    pub fn count_unconfirmed(&self, kind: Kind) -> usize {
        self.slots.iter().filter(|slot| slot.record.header.kind == kind).count()
    }

    /// Splits the payload among as many records as it takes.
    pub fn push(&mut self, kind: Kind, payload: &[u8], env: &Env) {
        if self.slots.is_empty() {
            self.waiting_since = env.now;
        }
        let (size, election_timeout) = (env.settings.record_bytes, env.settings.election_timeout);
        let count = payload.len().div_ceil(size).max(1);
        for part in 0..count {
            let index = self.cursor.next_index() + self.slots.len() as u64;
            let whole = Header::new(kind, self.cursor.cluster(), self.epoch, index);
            let (is_first, is_last) = (part == 0, part + 1 == count);
            let header = Header { is_first, is_last, election_timeout, ..whole };
            let bytes = &payload[part * size..payload.len().min((part + 1) * size)];
            let record = Record::new(header, bytes);
            self.slots.push_back(Slot { record, first_sent_at: None, appended_at: 0 });
        }
    }

    pub fn next_confirmed(&mut self) -> Option<Confirmed> {
        self.confirmed.pop_front()
    }

    pub fn poll(&mut self, env: &mut Env) {
        let timeout = env.settings.append_timeout();
        match self.mode {
            Mode::Sending(since) if self.sent > 0 && env.is_due(since + timeout) => {
                env.report("an append to the stream got no answer");
                self.fail(env.now);
            }
            Mode::Reading(_, since) if env.is_due(since + timeout) => {
                self.mode = Mode::Sending(env.now);
            }
            _ => {}
        }
        match self.mode {
            Mode::Sending(_) => self.send(env),
            Mode::Resting(until) if env.is_due(until) => {
                let (from, max_bytes) = (self.cursor.sequence() + 1, READ_BYTES);
                self.mode = Mode::Reading(env.request(Request::Read { from, max_bytes }), env.now);
            }
            _ => {}
        }
    }

    fn send(&mut self, env: &mut Env) {
        let window = if self.is_probing { 1 } else { MAX_IN_FLIGHT };
        while self.sent < window
            && let Some(slot) = self.slots.get_mut(self.sent)
        {
            if self.sent == 0 {
                self.mode = Mode::Sending(env.now);
            }
            env.counts.resends += u64::from(slot.first_sent_at.is_some());
            slot.first_sent_at.get_or_insert(env.now);
            let after = self.cursor.sequence() + self.sent as u64;
            let id = env.request(Request::Append { after, record: slot.record.bytes() });
            if self.attempts.len() == MAX_ATTEMPTS {
                self.attempts.pop_front();
            }
            let index = slot.record.header.index;
            self.attempts.push_back(Attempt { id, index, is_current: true });
            self.sent += 1;
        }
    }

    fn fail(&mut self, now: Time) {
        self.mode = Mode::Resting(if self.is_probing { now + RETRY_DELAY } else { now });
        (self.sent, self.is_probing) = (0, true);
        self.attempts.iter_mut().for_each(|attempt| attempt.is_current = false);
    }

    pub fn handle_answer(&mut self, id: RequestId, answer: Answer, now: Time) -> Result<(), Halt> {
        let position = self.attempts.iter().position(|attempt| attempt.id == id);
        if let Some(attempt) = position.and_then(|position| self.attempts.remove(position)) {
            return self.handle_append(&attempt, &answer, now);
        }
        let before = self.cursor.sequence();
        if let Answer::Records(records) = answer {
            self.read_forward(records, now)?;
        }
        if matches!(self.mode, Mode::Reading(awaited, _) if awaited == id) {
            let may_have_more = self.cursor.sequence() > before;
            self.mode = if may_have_more { Mode::Resting(now) } else { Mode::Sending(now) };
        }
        Ok(())
    }

    fn handle_append(&mut self, attempt: &Attempt, answer: &Answer, now: Time) -> Result<(), Halt> {
        let offset = attempt.index.checked_sub(self.cursor.next_index());
        let Some(slot) = offset.and_then(|it| self.slots.get_mut(it as usize)) else {
            return Ok(());
        };
        match *answer {
            Answer::Appended { sequence } => slot.appended_at = slot.appended_at.max(sequence),
            _ if attempt.is_current => self.fail(now),
            _ => {}
        }
        // Only an unbroken run is known to count.
        while let Some(slot) = self.slots.front()
            && slot.appended_at == self.cursor.sequence() + 1
        {
            self.pass(&slot.record.clone(), now)?;
        }
        Ok(())
    }

    fn read_forward(&mut self, records: Vec<(u64, Bytes)>, now: Time) -> Result<(), Halt> {
        let mut records = records.into_iter();
        while !self.is_deposed()
            && let Some(record) = next_record(&mut records, self.cursor.sequence() + 1)?
        {
            self.pass(&record, now)?;
        }
        Ok(())
    }

    /// Moves the cursor past the stream's next record.
    fn pass(&mut self, record: &Record, now: Time) -> Result<(), Halt> {
        if !self.cursor.advance(record)? {
            return Ok(());
        }
        if self.is_deposed() {
            self.slots.clear();
        }
        let Some(slot) = self.slots.pop_front() else { return Ok(()) };
        let sent_at = slot.first_sent_at.unwrap_or(Time::ZERO);
        self.confirmed.push_back(Confirmed { header: record.header, cursor: self.cursor, sent_at });
        (self.sent, self.is_probing) = (self.sent.saturating_sub(1), false);
        self.waiting_since = now;
        if let Mode::Sending(since) = &mut self.mode {
            *since = now;
        }
        Ok(())
    }
}
