//! Which messages the broker has acknowledged, and which have reached a receiver that answered.

use std::collections::BTreeSet;

use crate::support::Message;

pub type Serial = u64;

#[derive(Default)]
pub struct Ledger {
    /// By serial. A message may arrive before its publisher has read the acknowledgement.
    has_arrived: Vec<bool>,
    owed: BTreeSet<Serial>,
    pub acknowledged: u64,
    pub repeated: u64,
}

/// The serial, again and again, so that a damaged payload shows.
fn payload(serial: Serial, words: usize) -> Vec<u8> {
    serial.to_le_bytes().repeat(words)
}

impl Ledger {
    pub fn issue(&mut self, topic: &str, words: usize) -> (Serial, Message) {
        let serial = self.has_arrived.len() as Serial;
        self.has_arrived.push(false);
        (serial, Message::new(topic, payload(serial, words)))
    }

    pub fn note_acknowledged(&mut self, serial: Serial) {
        self.acknowledged += 1;
        if !self.has_arrived[serial as usize] {
            self.owed.insert(serial);
        }
    }

    /// Returns whether it is a payload that was issued.
    pub fn note_arrived(&mut self, bytes: &[u8]) -> bool {
        let serial = bytes.first_chunk().map(|&word| Serial::from_le_bytes(word));
        let is_whole = |&serial: &Serial| {
            serial < self.has_arrived.len() as Serial && bytes == payload(serial, bytes.len() / 8)
        };
        let Some(serial) = serial.filter(is_whole) else { return false };
        self.repeated += u64::from(std::mem::replace(&mut self.has_arrived[serial as usize], true));
        self.owed.remove(&serial);
        true
    }

    /// Its only receiver's session has ended, so the standard lets it go.
    pub fn excuse(&mut self, serial: Serial) {
        self.owed.remove(&serial);
    }

    pub fn is_owed(&self, serial: Serial) -> bool {
        self.owed.contains(&serial)
    }

    pub fn owed(&self) -> usize {
        self.owed.len()
    }
}
