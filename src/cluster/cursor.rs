//! A reader's place in the stream, and the rule by which a record counts.

use bytes::Bytes;

use super::Halt;
use super::record::{Header, Kind, Record, Unreadable};
use crate::store::Position;

/// While only heartbeats come, a folder's position is written after this many.
const RECORDS_PER_POSITION: u64 = 1024;

/// A record counts if it is a claim, or has the last claim's epoch and the next index.
///
/// The engine's check of the last sequence is not enough. A deposed leader that has several appends
/// under way gets the first refused, because of the claim, and the next ones accepted. Every node
/// goes through the same records with this rule, the leader too, so all agree on which count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    cluster: u64,
    /// These two are of the last record that it has passed, whether that counted or not.
    sequence: u64,
    checksum: u64,
    epoch: u64,
    next_index: u64,
}

impl Cursor {
    /// Before the first record.
    pub fn start(cluster: u64) -> Self {
        Self { cluster, ..Self::default() }
    }

    /// Before a record that is known to count.
    pub fn before(sequence: u64, header: Header) -> Self {
        let Header { cluster, epoch, index, .. } = header;
        Self { cluster, sequence: sequence - 1, checksum: 0, epoch, next_index: index }
    }

    pub fn at(cluster: u64, Position([last, next]): Position) -> Self {
        let halves = |both: u128| (both as u64, (both >> 64) as u64);
        let ((sequence, checksum), (epoch, next_index)) = (halves(last), halves(next));
        Self { cluster, sequence, checksum, epoch, next_index }
    }

    pub fn position(self) -> Position {
        let join = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
        Position([join(self.sequence, self.checksum), join(self.epoch, self.next_index)])
    }

    pub fn cluster(self) -> u64 {
        self.cluster
    }

    pub fn sequence(self) -> u64 {
        self.sequence
    }

    pub fn epoch(self) -> u64 {
        self.epoch
    }

    pub fn next_index(self) -> u64 {
        self.next_index
    }

    /// Whether a folder should note this position, though a whole payload of `kind` has changed
    /// nothing in it. One that is left before a base would be rebuilt for nothing.
    pub fn is_worth_noting(self, kind: Kind) -> bool {
        kind == Kind::End || self.next_index.is_multiple_of(RECORDS_PER_POSITION)
    }

    /// Passes the record at the next sequence, and returns whether it counts.
    pub fn advance(&mut self, record: &Record) -> Result<bool, Halt> {
        let Header { kind, cluster, epoch, index, .. } = record.header;
        if cluster != self.cluster {
            return Err(Halt::OtherCluster);
        }
        let counts = match kind {
            Kind::Claim | Kind::Seed => epoch == self.sequence + 1,
            Kind::Challenge => false,
            // Its claim would have come before it, so this is not the stream that was read so far.
            _ if epoch > self.epoch => return Err(Halt::AheadOfStream { sequence: self.sequence }),
            _ => epoch == self.epoch && index == self.next_index,
        };
        (self.sequence, self.checksum) = (self.sequence + 1, record.checksum);
        if counts {
            (self.epoch, self.next_index) = (epoch, index.wrapping_add(1));
        }
        Ok(counts)
    }

    /// Fails unless `record` is the last one that it passed.
    pub fn verify(self, record: &Record) -> Result<(), Halt> {
        match record.checksum == self.checksum {
            _ if record.header.cluster != self.cluster => Err(Halt::OtherCluster),
            true => Ok(()),
            false => Err(Halt::AheadOfStream { sequence: self.sequence }),
        }
    }
}

/// The record with the `wanted` sequence, out of the rest of an answer. `None` if it is missing or
/// damaged: no reader ever steps over a gap.
pub fn next_record(
    records: &mut impl Iterator<Item = (u64, Bytes)>,
    wanted: u64,
) -> Result<Option<Record>, Halt> {
    let next = records.find(|(sequence, _)| *sequence >= wanted);
    match next.filter(|(sequence, _)| *sequence == wanted).map(|(_, bytes)| Record::decode(bytes)) {
        Some(Err(Unreadable::NewerVersion)) => Err(Halt::NewerVersion { sequence: wanted }),
        decoded => Ok(decoded.and_then(Result::ok)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(records: &[(Kind, u64, u64)]) -> Vec<bool> {
        let mut cursor = Cursor::start(7);
        let record = |&(kind, epoch, index)| Record::new(Header::new(kind, 7, epoch, index), &[]);
        records.iter().map(|it| cursor.advance(&record(it)).unwrap()).collect()
    }

    #[test]
    fn what_a_deposed_leader_gets_in_after_a_claim_does_not_count() {
        use Kind::*;
        let records = [(Claim, 1, 0), (Claim, 2, 0), (Commit, 1, 1), (Commit, 2, 1)];
        assert_eq!(counted(&records), [true, true, false, true]);
    }

    #[test]
    fn what_gets_in_behind_a_refused_record_counts_only_when_it_is_sent_again() {
        use Kind::*;
        let records =
            [(Claim, 1, 0), (Challenge, 1, 0), (Commit, 1, 2), (Commit, 1, 1), (Commit, 1, 2)];
        assert_eq!(counted(&records), [true, false, false, true, true]);
    }
}
