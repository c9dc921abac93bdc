//! Keeps the stream in proportion to the live data.

use std::io;
use std::time::Duration;

use super::appender::{Appender, Confirmed};
use super::env::Env;
use super::record::Kind;
use super::{Request, StreamState};
use crate::clock::Time;
use crate::store::{Base, Replica};

/// The rest of the appends in flight are left to commits.
const MAX_COPIES_IN_FLIGHT: usize = 2;
/// What a record counts for at least. A rebuild would be slow after months of tiny heartbeats.
const MIN_RECORD_BYTES: u64 = 1024;
/// How long a trim waits for standbys that would have to rebuild after it.
const MAX_WAIT: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// A stream with a limit holds twice the live data, a copy of it, and the commits meanwhile.
pub const LIVE_PART_OF_LIMIT: u64 = 4;

/// Writes a base, its copies and its end, and then trims the stream up to that base. So a stream
/// always starts with its first record, or with a base whose end it holds.
pub struct Trimmer {
    stage: Stage,
    /// The sequence of the last base's first record.
    base_at: u64,
    /// By how much the last base exceeded the estimate of the live data.
    excess_bytes: u64,
    retry_at: Time,
}

enum Stage {
    Idle,
    /// A checkpoint has to be of exactly the commits before it, so none is shipped until then.
    Draining,
    Copying {
        base: Box<Base>,
        estimate: u64,
        written: u64,
    },
    /// The end is not confirmed yet.
    Ending,
    /// For standbys to pass the base, since this time.
    Waiting(Time),
    /// Until a description of the stream shows that it is done.
    Trimming,
}

impl Trimmer {
    pub fn new(must_write_base: bool) -> Self {
        let stage = if must_write_base { Stage::Draining } else { Stage::Idle };
        Self { stage, base_at: 0, excess_bytes: 0, retry_at: Time::ZERO }
    }

    pub fn holds_commits(&self) -> bool {
        matches!(self.stage, Stage::Draining) && self.retry_at == Time::ZERO
    }

    pub fn handle_description(&mut self, stream: StreamState, replica: &Replica, env: &mut Env) {
        match self.stage {
            Stage::Trimming if stream.first >= self.base_at => {
                env.counts.trims += 1;
                (self.stage, self.retry_at) = (Stage::Idle, Time::ZERO);
            }
            Stage::Idle if self.is_due(stream, replica, env) => self.stage = Stage::Draining,
            _ => {}
        }
    }

    fn is_due(&self, stream: StreamState, replica: &Replica, env: &Env) -> bool {
        let records = (stream.last + 1).saturating_sub(stream.first);
        let size = stream.bytes.max(records.saturating_mul(MIN_RECORD_BYTES));
        let within_limit = stream.max_bytes.map_or(u64::MAX, |max| max / LIVE_PART_OF_LIMIT);
        let live = replica.live_bytes() + self.excess_bytes;
        let has_gap = env.members.all(env.now).any(|member| member.gap >= Some(stream.first));
        let is_large = size > env.settings.trim_above.min(within_limit).max(2 * live);
        stream.first >= self.base_at && (is_large || has_gap)
    }

    pub fn handle_confirmed(&mut self, confirmed: &Confirmed, now: Time) {
        match confirmed.header.kind {
            Kind::Base if confirmed.header.is_first => self.base_at = confirmed.cursor.sequence(),
            Kind::End => self.stage = Stage::Waiting(now),
            _ => {}
        }
    }

    pub fn poll(&mut self, appender: &mut Appender, replica: &Replica, env: &mut Env) {
        if !env.is_due(self.retry_at) {
            return;
        }
        self.retry_at = Time::ZERO;
        if let Err(error) = self.step(appender, replica, env) {
            env.report(format_args!("cannot copy the live data to the stream: {error}"));
            (self.stage, self.retry_at) = (Stage::Draining, env.now + RETRY_DELAY);
        }
    }

    fn step(
        &mut self,
        appender: &mut Appender,
        replica: &Replica,
        env: &mut Env,
    ) -> io::Result<()> {
        match &mut self.stage {
            Stage::Draining if appender.count_unconfirmed(Kind::Commit) == 0 => {
                let (base, checkpoint) = Base::begin(replica)?;
                appender.push(Kind::Base, &checkpoint, env);
                let (estimate, written) = (replica.live_bytes(), checkpoint.len() as u64);
                self.stage = Stage::Copying { base: Box::new(base), estimate, written };
                env.poll_again();
            }
            Stage::Copying { base, estimate, written }
                if appender.count_unconfirmed(Kind::Copy) < MAX_COPIES_IN_FLIGHT =>
            {
                match base.next_copy(env.settings.record_bytes)? {
                    Some(copy) if copy.is_empty() => {}
                    Some(copy) => {
                        *written += copy.len() as u64;
                        appender.push(Kind::Copy, &copy, env);
                    }
                    None => {
                        self.excess_bytes = written.saturating_sub(*estimate);
                        appender.push(Kind::End, &[], env);
                        self.stage = Stage::Ending;
                    }
                }
                env.poll_again();
            }
            Stage::Waiting(since) if has_waited(*since, self.base_at, env) => {
                self.stage = Stage::Trimming;
                env.poll_again();
            }
            Stage::Trimming => {
                env.request(Request::Trim { before: self.base_at });
                self.retry_at = env.now + RETRY_DELAY;
            }
            _ => {}
        }
        Ok(())
    }
}

fn has_waited(since: Time, base_at: u64, env: &mut Env) -> bool {
    env.is_due(since + MAX_WAIT)
        || env.members.all(env.now).all(|it| it.sequence >= base_at || it.gap.is_some())
}
