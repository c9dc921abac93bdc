//! A standby's copy of the log, and what each record does to it.

use std::io;
use std::mem;

use bytes::Bytes;

use super::Halt;
use super::cursor::Cursor;
use super::env::Env;
use super::record::{Kind, Record};
use crate::store::{Membership, Rebuild, Replica, Standing, Threads};

/// Takes the records that count, in order, and applies each payload once it is whole.
#[derive(Default)]
pub struct LocalCopy {
    state: State,
    /// The parts so far of a payload that is split.
    parts: Vec<u8>,
}

#[derive(Default)]
enum State {
    /// The folder has nothing to go on from. It is left as it is until a base has been read.
    #[default]
    Missing,
    /// A single broker's data, until it is known whether the stream is free for it.
    Candidate(Replica),
    Building(Box<Rebuild>),
    /// It was damaged before it was whole.
    Spoiled,
    Whole {
        replica: Replica,
        _threads: Option<Threads>,
    },
}

impl LocalCopy {
    /// Returns the cursor too, if there is a copy. With `is_thorough` it reads every index.
    pub fn open(is_thorough: bool, env: &mut Env) -> Result<(Self, Option<Cursor>), Halt> {
        let mut copy = Self::default();
        let membership = env.folder.membership();
        let standing = membership.map(|it| it.standing);
        if standing == Some(Standing::Rebuilding) || !env.folder.has_log()? {
            return Ok((copy, None));
        }
        let (replica, _) = env.folder.open()?;
        let is_whole = if is_thorough { replica.is_whole()? } else { !replica.is_damaged() };
        let cursor = membership.zip(replica.position()).map(|(it, at)| Cursor::at(it.cluster, at));
        match standing {
            None if is_whole && !replica.has_entries() => {}
            None if !env.settings.seed => return Err(Halt::NotAMember),
            None if is_whole => copy.state = State::Candidate(replica),
            Some(_) if is_whole && cursor.is_some() => {
                copy.follow(replica, env)?;
                return Ok((copy, cursor));
            }
            _ => copy = Self::for_damaged_folder(env)?,
        }
        Ok((copy, None))
    }

    fn follow(&mut self, replica: Replica, env: &Env) -> io::Result<()> {
        // A failure shows in `check`.
        let _threads = env.settings.threads.then(|| replica.store().start(|_| {})).transpose()?;
        self.state = State::Whole { replica, _threads };
        Ok(())
    }

    /// `None` unless it is whole.
    pub fn replica(&self) -> Option<&Replica> {
        if let State::Whole { replica, .. } = &self.state { Some(replica) } else { None }
    }

    pub fn is_damaged(&self) -> bool {
        matches!(self.state, State::Spoiled) || self.replica().is_some_and(Replica::is_damaged)
    }

    pub fn is_candidate(&self) -> bool {
        matches!(self.state, State::Candidate(_))
    }

    /// Makes a single broker's data the start of a new cluster.
    pub fn adopt(&mut self, env: &mut Env) -> Result<Option<Cursor>, Halt> {
        let State::Candidate(replica) = mem::take(&mut self.state) else { return Ok(None) };
        let (cluster, standing) = (env.settings.incarnation, Standing::Seeding);
        // First, since the log may still have its position in an earlier cluster.
        replica.pass(Cursor::start(cluster).position());
        replica.store().write_confirmed()?;
        env.folder.set_membership(Some(Membership { cluster, standing }))?;
        self.follow(replica, env)?;
        Ok(Some(Cursor::start(cluster)))
    }

    /// Fails if the folder is a seed, which may be the only one of its data.
    pub fn for_damaged_folder(env: &mut Env) -> Result<Self, Halt> {
        if env.folder.membership().is_none_or(|it| it.standing == Standing::Seeding) {
            return Err(Halt::DamagedSeed);
        }
        env.report("the data folder is damaged, and is rebuilt from the stream");
        Ok(Self::default())
    }

    /// `cursor` has just passed the record.
    pub fn apply(&mut self, record: &Record, cursor: Cursor, env: &mut Env) -> Result<(), Halt> {
        let Some(payload) = self.assemble(record) else { return Ok(()) };
        let (kind, position) = (record.header.kind, cursor.position());
        match (&mut self.state, kind) {
            (State::Whole { replica, .. }, Kind::Commit) => replica.follow(payload, position),
            (State::Whole { replica, .. }, _) => {
                if cursor.is_worth_noting(kind) {
                    replica.pass(position);
                }
                if kind == Kind::End {
                    env.folder.set_standing(Standing::Whole)?;
                }
            }
            (State::Missing, Kind::Claim) if cursor.sequence() == 1 => {
                self.begin(&[], cursor, env)?;
                self.finish(cursor, env)?;
            }
            (_, Kind::Base) => {
                tracing::info!(base = cursor.sequence(), "rebuilding the data folder");
                env.counts.rebuilds += 1;
                self.begin(&payload, cursor, env)?;
            }
            (State::Building(rebuild), Kind::Commit) => rebuild.tail().follow(payload, position),
            (State::Building(rebuild), Kind::Copy) => rebuild.add_copy(&payload)?,
            (State::Building(_), Kind::End) => self.finish(cursor, env)?,
            // No leader finishes the base of another.
            (State::Building(_), Kind::Claim) => self.state = State::Missing,
            _ => {}
        }
        Ok(())
    }

    /// A claim ends up here too, and so drops the parts of a payload that will never be whole.
    fn assemble(&mut self, record: &Record) -> Option<Bytes> {
        if record.header.is_first {
            self.parts = Vec::new();
            if record.header.is_last {
                return Some(record.payload());
            }
        }
        self.parts.extend_from_slice(&record.payload());
        record.header.is_last.then(|| mem::take(&mut self.parts).into())
    }

    fn begin(&mut self, checkpoint: &[u8], cursor: Cursor, env: &mut Env) -> Result<(), Halt> {
        self.state = State::Missing;
        let rebuild = Rebuild::begin(&mut env.folder, cursor.cluster(), checkpoint)?;
        self.state = State::Building(Box::new(rebuild));
        Ok(())
    }

    fn finish(&mut self, cursor: Cursor, env: &mut Env) -> Result<(), Halt> {
        if let State::Building(rebuild) = mem::take(&mut self.state) {
            match rebuild.finish(&mut env.folder, cursor.position())? {
                Some(replica) => self.follow(replica, env)?,
                None => self.state = State::Spoiled,
            }
        }
        Ok(())
    }

    /// After each batch of records. A log that is being built has no thread to write it.
    pub fn end_batch(&self) -> io::Result<()> {
        let State::Building(rebuild) = &self.state else { return Ok(()) };
        rebuild.tail().store().write_confirmed()
    }
}
