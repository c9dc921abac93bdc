//! A stream, and a network to it that delays, loses and repeats.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use divvy_mqtt::cluster::{Answer, Request, RequestId, StreamState};
use fastrand::Rng;

use crate::*;

/// Where a record has its kind, and the kinds that start an epoch.
const KIND_OFFSET: usize = 9;
const CLAIMS: [u8; 2] = [1, 2];

/// One run of one machine's node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub machine: usize,
    pub run: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Weather {
    #[default]
    Calm,
    /// Each kind of trouble hits this many in a thousand.
    Rough(u32),
    /// Requests fail, are lost, or wait until it is over.
    NoMajority,
    /// Appends are turned down.
    Full,
}

pub enum Message {
    Request(RequestId, Request),
    Answer(RequestId, Answer),
    Announcement(Bytes),
}

pub struct Engine {
    /// From `first` on. `None` is a hole in every replica.
    records: VecDeque<Option<Bytes>>,
    first: u64,
    /// The sequence of the last claim.
    epoch: u64,
    pub weather: Weather,
    pub exists: bool,
    pub max_bytes: Option<u64>,
    /// By when it arrives. A request has its sender's address, and the rest their receiver's.
    in_transit: BTreeMap<(Time, u64), (Address, Message)>,
    /// Appends that wait for the worst moment: when the stream's last sequence is the one they name.
    lurking: Vec<(Address, RequestId, u64, Bytes)>,
    sent: u64,
    random: Rng,
}

impl Engine {
    pub fn new(seed: u64) -> Self {
        Self {
            records: VecDeque::new(),
            first: 1,
            epoch: 0,
            weather: Weather::Calm,
            exists: true,
            max_bytes: None,
            in_transit: BTreeMap::new(),
            lurking: Vec::new(),
            sent: 0,
            random: Rng::with_seed(seed),
        }
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn state(&self) -> StreamState {
        let bytes = self.records.iter().flatten().map(|record| record.len() as u64).sum();
        StreamState { first: self.first, last: self.last(), bytes, max_bytes: self.max_bytes }
    }

    pub fn last(&self) -> u64 {
        self.first + self.records.len() as u64 - 1
    }

    pub fn record(&mut self, sequence: u64) -> &mut Option<Bytes> {
        &mut self.records[(sequence - self.first) as usize]
    }

    /// Loses the records after `last`, as no engine should.
    pub fn roll_back(&mut self, last: u64) {
        self.records.truncate((last + 1 - self.first) as usize);
        self.in_transit.clear();
        self.lurking.clear();
    }

    fn has_trouble(&mut self) -> bool {
        matches!(self.weather, Weather::Rough(rate) if self.random.u32(..1000) < rate)
    }

    pub fn send(&mut self, address: Address, message: Message, now: Time) {
        if let Message::Request(id, request) = &message
            && self.has_trouble()
        {
            self.enqueue(address, Message::Request(*id, request.clone()), now);
        }
        if !self.has_trouble() {
            self.enqueue(address, message, now);
        }
    }

    /// For a request that cannot get through for now. Only an append ever does.
    pub fn hold(&mut self, address: Address, id: RequestId, request: Request) {
        if let Request::Append { after, record } = request
            && after > self.last()
        {
            self.lurking.push((address, id, after, record));
        }
    }

    fn release_lurking(&mut self, now: Time) {
        let last = self.last();
        self.lurking.retain(|(_, _, after, _)| *after >= last);
        if let Some(position) = self.lurking.iter().position(|(_, _, after, _)| *after == last)
            && self.random.u8(..4) > 0
        {
            let (address, id, after, record) = self.lurking.swap_remove(position);
            self.deliver_at(
                Time::ZERO,
                address,
                Message::Request(id, Request::Append { after, record }),
            );
            trace!(now, "engine: an old append of {} arrives", address.machine);
        }
    }

    fn enqueue(&mut self, address: Address, message: Message, now: Time) {
        let longest = [50, 600, 6000][self.random.usize(..3)];
        let delay = if self.has_trouble() { self.random.u64(..longest) } else { 0 };
        self.deliver_at(now + millis(delay), address, message);
    }

    pub fn deliver_at(&mut self, time: Time, address: Address, message: Message) {
        self.sent += 1;
        self.in_transit.insert((time, self.sent), (address, message));
    }

    /// Serves the requests that have arrived, up to the next thing that arrives at a node.
    pub fn next_arrival(&mut self, now: Time) -> Option<(Address, Message)> {
        loop {
            let entry = self.in_transit.first_entry().filter(|entry| entry.key().0 <= now)?;
            let (address, message) = entry.remove();
            let Message::Request(id, request) = message else { return Some((address, message)) };
            let failed = || Answer::Failed("no responders".into());
            let answer = match (self.weather, self.random.u8(..4)) {
                (Weather::NoMajority, 0) => {
                    self.hold(address, id, request);
                    continue;
                }
                (Weather::NoMajority, 1) => {
                    self.deliver_at(now + millis(900), address, Message::Request(id, request));
                    continue;
                }
                (Weather::NoMajority, 2) if matches!(request, Request::Read { .. }) => {
                    self.serve(request, address, now)
                }
                (Weather::NoMajority, _) => failed(),
                _ if self.has_trouble() => failed(),
                _ => self.serve(request, address, now),
            };
            // It was done, and the answer says otherwise.
            let answer = match answer {
                Answer::Appended { .. } if self.has_trouble() => Answer::Refused,
                _ if self.has_trouble() => failed(),
                answer => answer,
            };
            self.send(address, Message::Answer(id, answer), now);
        }
    }

    fn serve(&mut self, request: Request, from: Address, now: Time) -> Answer {
        match request {
            _ if !self.exists => Answer::Missing,
            Request::Append { after, record } => {
                let answer = self.append(after, &record);
                let (kind, machine) = (record[KIND_OFFSET], from.machine);
                trace!(now, "engine: kind {kind} of {machine} after {after}: {answer:?}");
                self.release_lurking(now);
                answer
            }
            Request::Read { from, max_bytes } => Answer::Records(self.read(from, max_bytes)),
            Request::Trim { before } => {
                trace!(now, "engine: trims to {before}");
                let count = before.saturating_sub(self.first);
                self.records.drain(..count as usize);
                self.first += count;
                Answer::Trimmed
            }
            Request::Describe => {
                let mut state = self.state();
                // From a server that has only just been elected.
                if self.has_trouble() && self.has_trouble() {
                    state.last = state.last.saturating_sub(3);
                }
                Answer::Described(state)
            }
        }
    }

    fn append(&mut self, after: u64, record: &Bytes) -> Answer {
        let exceeds = |max| self.state().bytes + record.len() as u64 > max;
        if self.weather == Weather::Full || self.max_bytes.is_some_and(exceeds) {
            return Answer::Failed("maximum bytes exceeded".into());
        }
        if after != self.last() {
            return Answer::Refused;
        }
        self.records.push_back(Some(record.clone()));
        if CLAIMS.contains(&record[KIND_OFFSET]) {
            self.epoch = self.last();
        }
        Answer::Appended { sequence: self.last() }
    }

    /// As one replica has it, which may lag or be damaged. It steps over what it lacks.
    fn read(&mut self, from: u64, max_bytes: usize) -> Vec<(u64, Bytes)> {
        let lag = if self.has_trouble() { self.random.u64(..20) } else { 0 };
        let limit = if self.has_trouble() { self.random.usize(1..5) } else { 100 };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for sequence in (from.max(self.first)..=self.last().saturating_sub(lag)).take(limit) {
            let Some(mut record) = self.record(sequence).clone().filter(|_| bytes < max_bytes)
            else {
                continue;
            };
            if self.has_trouble() && self.random.u8(..4) == 0 {
                let mut flipped = record.to_vec();
                flipped[self.random.usize(..record.len())] ^= 1;
                record = flipped.into();
                if self.random.bool() {
                    continue;
                }
            }
            bytes += record.len();
            batch.push((sequence, record));
        }
        batch
    }
}
