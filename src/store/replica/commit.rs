//! A frame as it is shipped: its changes, then each entry followed by its body.
//!
//! A frame on disk is salted and valid only where it was written, so it cannot be shipped as it is.

use bytes::Bytes;

use crate::store::encoding::{Cursor, put_number};
use crate::store::entry::{EntryCoder, Extent, LogEntry};
use crate::store::frame::Frame;

pub struct Encoder {
    out: Vec<u8>,
    coder: EntryCoder,
    last_body: Option<Extent>,
}

impl Encoder {
    pub fn new(changes: &[u8], capacity: usize) -> Self {
        let mut out = Vec::with_capacity(capacity);
        put_number(&mut out, changes.len() as u64);
        out.extend_from_slice(changes);
        Self { out, coder: EntryCoder::default(), last_body: None }
    }

    /// Entries that share a body have to be neighbours. It then follows only the first.
    pub fn push(&mut self, entry: LogEntry<'_>, body: &[u8]) {
        self.coder.encode(entry, &mut self.out);
        if self.last_body.replace(entry.body) != Some(entry.body) {
            self.out.extend_from_slice(body);
        }
    }

    pub fn finish(self) -> Bytes {
        self.out.into()
    }
}

pub fn encode(frame: &Frame) -> Bytes {
    let mut encoder = Encoder::new(&frame.directory.changes, frame.size());
    frame.directory.entries.iter().for_each(|entry| encoder.push(entry, frame.body(entry.body)));
    encoder.finish()
}

/// Adds a commit to `frame`, which then has the effect of both in turn. `None` if it is malformed.
pub fn decode_onto(commit: &[u8], frame: &mut Frame) -> Option<()> {
    let (mut cursor, mut coder) = (Cursor(commit), EntryCoder::default());
    frame.directory.changes.extend_from_slice(cursor.bytes()?);
    let mut copied = None::<(Extent, Extent)>;
    while !cursor.0.is_empty() {
        let entry = coder.decode(&mut cursor)?;
        let is_shared = copied.is_some_and(|(from, _)| from == entry.body);
        let length = if is_shared { 0 } else { usize::try_from(entry.body.length).ok()? };
        frame.copy_entry(entry, cursor.0.split_off(..length)?, &mut copied);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::QueueId;
    use crate::store::entry::Key;

    /// Two entries that share a body, and two with empty bodies of their own.
    fn example() -> Frame {
        let mut frame = Frame::default();
        let mut push = |body: &[u8], queues: &[u64]| {
            let body = frame.push_body(&[body]);
            for key in queues.iter().map(|&id| Key { queue: QueueId(id), seq: 9 }) {
                frame.directory.entries.push(LogEntry { key, body, note: b"note" });
            }
        };
        push(b"shared", &[20, 21]);
        push(b"", &[22]);
        push(b"", &[23]);
        push(b"last", &[24]);
        frame.directory.changes.extend([6, 24]);
        frame
    }

    #[test]
    fn a_shared_body_is_shipped_once_and_stays_shared() {
        let (commit, mut frame) = (encode(&example()), Frame::default());
        assert_eq!(memchr::memmem::find_iter(&commit, "shared").count(), 1);
        decode_onto(&commit, &mut frame).unwrap();
        assert_eq!((encode(&frame), frame.size()), (commit, example().size()));
    }

    #[test]
    fn a_commit_that_ends_within_a_body_is_malformed() {
        let commit = encode(&example());
        assert_eq!(decode_onto(&commit[..commit.len() - 1], &mut Frame::default()), None);
    }
}
