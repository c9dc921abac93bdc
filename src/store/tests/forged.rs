//! Frames with the right checksum, and numbers that no broker writes.

use super::*;
use crate::store::entry::{Entry, Extent, Key};

#[test]
fn an_entry_that_points_past_its_file_is_damage() {
    let disk = SimulatedDisk::new(0);
    let (store, _) = open(&disk, 4096);
    let body = Extent { offset: 1 << 40, length: 5 };
    let entries = [Entry { key: Key::MIN, body, note: &[] }].into_iter();
    store.segments()[0].visit_bodies(entries, |_, _| panic!("it has no body")).unwrap();
    assert_eq!(files_ending(&disk, ".damaged.log").len(), 1);
}
