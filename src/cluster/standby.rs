//! A node that follows the stream.

use std::time::Duration;

use bytes::Bytes;

use super::copy::LocalCopy;
use super::cursor::{Cursor, next_record};
use super::election::Election;
use super::env::Env;
use super::record::{Kind, Record};
use super::watch::Sighting;
use super::{Answer, Halt, Request, RequestId, StreamState};
use crate::clock::Time;
use crate::store::{Replica, Standing};

const READ_BYTES: usize = 4 << 20;
/// An answer with this many records or a quarter of the bytes is followed by a read at once.
const MANY_RECORDS: usize = 64;
/// The wait for a read doubles this often, so that a slow link is not buried in repeats.
const MAX_DOUBLINGS: u32 = 2;
/// Until then other replicas are asked for a missing record, which may only have been trimmed.
const GAP_ALARM_AFTER: Duration = Duration::from_secs(3);

pub struct Standby {
    copy: LocalCopy,
    place: Place,
    election: Election,
    /// The read under way, and when it is given up.
    read: Option<(RequestId, Time)>,
    next_read_at: Time,
    timeouts: u32,
    /// Whether the last read found nothing. A replica that lags can make that untrue.
    is_caught_up: bool,
    gap: Option<Gap>,
}

#[derive(Clone, Copy)]
enum Place {
    /// It waits for a description of the stream, with the cursor of its copy if it has one.
    Unknown(Option<Cursor>),
    /// It has no copy, and the stream starts with this sequence.
    Start(u64),
    /// It reads its last record again, to see that the stream is the one that it knows.
    Unverified(Cursor),
    Following(Cursor),
}

struct Gap {
    sequence: u64,
    since: Time,
    is_reported: bool,
}

impl Standby {
    /// With `is_thorough` the folder is searched for missing entries.
    pub fn open(is_thorough: bool, env: &mut Env) -> Result<Self, Halt> {
        let (copy, cursor) = LocalCopy::open(is_thorough, env)?;
        Ok(Self::new(copy, cursor, env.now))
    }

    pub fn for_damaged_folder(env: &mut Env) -> Result<Self, Halt> {
        Ok(Self::new(LocalCopy::for_damaged_folder(env)?, None, env.now))
    }

    fn new(copy: LocalCopy, cursor: Option<Cursor>, now: Time) -> Self {
        Self {
            copy,
            place: Place::Unknown(cursor),
            election: Election::new(now),
            read: None,
            next_read_at: now,
            timeouts: 0,
            is_caught_up: false,
            gap: None,
        }
    }

    pub fn cursor(&self) -> Option<Cursor> {
        match self.place {
            Place::Unknown(cursor) => cursor,
            Place::Start(_) => None,
            Place::Unverified(cursor) | Place::Following(cursor) => Some(cursor),
        }
    }

    pub fn replica(&self) -> Option<&Replica> {
        self.copy.replica()
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.place, Place::Following(_))
            && self.gap().is_none()
            && self.replica().is_some_and(|replica| !replica.store().waits_for_space())
    }

    /// The sequence of a record that no replica seems to have.
    pub fn gap(&self) -> Option<u64> {
        self.gap.as_ref().filter(|gap| gap.is_reported).map(|gap| gap.sequence)
    }

    pub fn needs_description(&self) -> bool {
        matches!(self.place, Place::Unknown(_))
            || self.gap.as_ref().is_some_and(|it| !it.is_reported)
    }

    /// The cursor after its claim, once it has read that.
    pub fn victory(&self) -> Option<Cursor> {
        self.cursor().filter(|_| self.election.has_won() && self.is_ready())
    }

    pub fn poll(&mut self, env: &mut Env) -> Result<(), Halt> {
        self.replica().map(Replica::check).transpose()?;
        if self.copy.is_damaged() {
            *self = Self::for_damaged_folder(env)?;
        }
        self.poll_read(env);
        if env.may_lead && (self.is_caught_up || self.election.is_invited()) {
            self.poll_election(env);
        }
        Ok(())
    }

    /// The sequence that it has to read next.
    fn wanted(&self) -> Option<u64> {
        match self.place {
            Place::Unknown(_) => None,
            Place::Start(first) => Some(first),
            Place::Unverified(cursor) => Some(cursor.sequence()),
            Place::Following(cursor) => Some(cursor.sequence() + 1),
        }
    }

    fn poll_read(&mut self, env: &mut Env) {
        if self.read.take_if(|(_, deadline)| env.is_due(*deadline)).is_some() {
            self.timeouts = MAX_DOUBLINGS.min(self.timeouts + 1);
            env.report("a read of the stream got no answer");
        }
        let Some(from) = self.wanted().filter(|_| self.read.is_none()) else { return };
        if !env.is_due(self.next_read_at) {
            return;
        }
        if self.replica().is_some_and(Replica::is_behind) {
            (self.is_caught_up, self.next_read_at) = (false, env.now + env.settings.poll);
            env.is_due(self.next_read_at);
            return;
        }
        let deadline = env.now + env.settings.append_timeout() * (1 << self.timeouts);
        self.read = Some((env.request(Request::Read { from, max_bytes: READ_BYTES }), deadline));
    }

    fn poll_election(&mut self, env: &mut Env) {
        let standing = env.folder.membership().map(|it| it.standing);
        let cursor = match self.place {
            Place::Start(1) if standing.is_none() => Cursor::start(env.settings.incarnation),
            Place::Following(cursor) if self.is_ready() => cursor,
            Place::Following(cursor) if self.replica().is_none() => {
                // Any later base follows a whole one, which this node would have started from.
                if self.election.due(cursor, env).is_some() {
                    env.report("the node that seeds the cluster has not finished; start it again");
                }
                return;
            }
            _ => return,
        };
        let Some(kind) = self.election.due(cursor, env) else { return };
        // The broker is opened on what is in the folder.
        if let Some(Err(error)) = self.replica().map(|replica| replica.store().write_confirmed()) {
            return env.report(format_args!("cannot write to the data folder: {error}"));
        }
        let is_seed = cursor.sequence() == 0 && standing == Some(Standing::Seeding);
        self.election.append(if is_seed { Kind::Seed } else { kind }, cursor, env);
    }

    pub fn handle_sighting(&mut self, sighting: Sighting, env: &mut Env) -> Result<(), Halt> {
        let Sighting::Sound(StreamState { first, last, .. }) = sighting else {
            self.place = Place::Unknown(self.cursor());
            return Ok(());
        };
        if self.copy.is_candidate() {
            if last > 0 {
                return Err(Halt::StreamInUse);
            }
            self.place = Place::Unknown(self.copy.adopt(env)?);
        }
        let first = first.max(1);
        match (self.place, self.cursor()) {
            (Place::Start(known), _) if known >= first => return Ok(()),
            (_, None) => self.place = Place::Start(first),
            (_, Some(cursor)) if cursor.sequence() + 1 < first => {
                tracing::info!("the stream has been trimmed past this node");
                *self = Self::new(LocalCopy::default(), None, env.now);
                self.place = Place::Start(first);
            }
            (_, Some(cursor)) if cursor.sequence() < first => self.place = Place::Following(cursor),
            (Place::Unknown(_), Some(cursor)) => self.place = Place::Unverified(cursor),
            _ => {}
        }
        self.gap.take_if(|gap| gap.sequence < first);
        Ok(())
    }

    pub fn handle_answer(
        &mut self,
        id: RequestId,
        answer: Answer,
        env: &mut Env,
    ) -> Result<(), Halt> {
        if self.election.is_waiting_for(id) {
            match self.election.handle_answer(&answer, env.now) {
                Some((sequence, record)) => _ = self.take(vec![(sequence, record.bytes())], env)?,
                None => (self.is_caught_up, self.next_read_at) = (false, env.now),
            }
            return Ok(());
        }
        let is_awaited = self.read.take_if(|(awaited, _)| *awaited == id).is_some();
        if is_awaited {
            (self.timeouts, self.next_read_at) = (0, env.now + env.settings.poll);
        }
        // A late answer is as good as any, but says nothing about the end of the stream.
        let Answer::Records(records) = answer else { return Ok(()) };
        let (count, last) = (records.len(), records.last().map(|(sequence, _)| *sequence));
        let bytes: usize = records.iter().map(|(_, record)| record.len()).sum();
        let has_taken = self.take(records, env)?;
        if is_awaited || has_taken {
            self.is_caught_up = count == 0;
        }
        if has_taken && (count >= MANY_RECORDS || bytes >= READ_BYTES / 4) {
            self.next_read_at = env.now;
        }
        if let Some(wanted) = self.wanted().filter(|&wanted| last >= Some(wanted)) {
            self.note_gap(wanted, env);
        }
        Ok(())
    }

    /// Goes as far as the records follow on. Returns whether any did.
    fn take(&mut self, records: Vec<(u64, Bytes)>, env: &mut Env) -> Result<bool, Halt> {
        let (mut records, mut has_taken) = (records.into_iter(), false);
        while let Some(wanted) = self.wanted()
            && let Some(record) = next_record(&mut records, wanted)?
            && let Some(cursor) = self.take_one(&record, env)?
        {
            (self.place, self.gap, has_taken) = (Place::Following(cursor), None, true);
        }
        self.copy.end_batch()?;
        Ok(has_taken)
    }

    /// Returns the cursor after the wanted record, unless it is of no use.
    fn take_one(&mut self, record: &Record, env: &mut Env) -> Result<Option<Cursor>, Halt> {
        let header = record.header;
        if let Some(own) = env.folder.membership().filter(|it| it.cluster != header.cluster) {
            let is_seed = own.standing == Standing::Seeding;
            return Err(if is_seed { Halt::StreamInUse } else { Halt::OtherCluster });
        }
        let mut cursor = match self.place {
            Place::Following(cursor) => cursor,
            Place::Unverified(cursor) => {
                cursor.verify(record)?;
                self.election.recall(record);
                return Ok(Some(cursor));
            }
            Place::Start(1) => Cursor::start(header.cluster),
            // A leader trims only up to a base that counts and has its end.
            Place::Start(first) if header.kind == Kind::Base && header.is_first => {
                Cursor::before(first, header)
            }
            Place::Start(_) | Place::Unknown(_) => return Ok(None),
        };
        if cursor.advance(record)? {
            self.copy.apply(record, cursor, env)?;
            self.election.hear(record, env);
        }
        Ok(Some(cursor))
    }

    fn note_gap(&mut self, sequence: u64, env: &mut Env) {
        self.gap.take_if(|gap| gap.sequence != sequence);
        let gap = self.gap.get_or_insert(Gap { sequence, since: env.now, is_reported: false });
        if env.now >= gap.since + GAP_ALARM_AFTER {
            if !std::mem::replace(&mut gap.is_reported, true) {
                tracing::error!(sequence, "no replica of the stream has given a record");
                env.counts.gaps += 1;
            }
            env.report(format_args!(
                "record {sequence} of the stream is missing or damaged, so this node waits for \
                 the leader to write a new base"
            ));
        }
    }
}
