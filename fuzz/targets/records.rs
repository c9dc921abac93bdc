//! What lies behind the checksums: sessions, subscriptions, groups, messages and marks are changed
//! and written through the journal, and a broker starts on the result.

#![no_main]

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use divvy_fuzz::folder::{self, Entries, SEGMENTS, Splice};
use divvy_mqtt::store::{Placement, QueueId, Recovered, SimulatedDisk};

static ORIGINAL: LazyLock<(Entries, Recovered)> = LazyLock::new(|| {
    let (store, recovered) = folder::open(&folder::disk_with(&SEGMENTS));
    let mut entries = folder::live_entries(&store, &recovered);
    // One long backlog would take up most of the choices.
    entries.retain(|_, (_, body)| body.len() < 1000);
    (entries, recovered)
});

/// `entry` counts through the live entries.
#[derive(Arbitrary, Debug)]
enum Edit {
    Body {
        entry: u8,
        keeps_old: bool,
        splice: Splice,
    },
    Note {
        entry: u8,
        splice: Splice,
    },
    Release {
        entry: u8,
    },
    DeleteQueue {
        entry: u8,
    },
    /// Session queues are numbered from 16, so a byte can name them all.
    Progress {
        entry: u8,
        low_half: u64,
        session: u8,
    },
    Mark {
        entry: u8,
        key: u64,
        value: u128,
    },
}

libfuzzer_sys::fuzz_target!(|edits: Vec<Edit>| folder::serve(&edited(&edits), &edited(&edits)));

fn edited(edits: &[Edit]) -> SimulatedDisk {
    let (disk, (entries, recovered)) = (folder::disk_with(&SEGMENTS), &*ORIGINAL);
    let (store, _) = folder::open(&disk);
    let mut journal = store.journal();
    for edit in edits.iter().take(8) {
        let (Edit::Body { entry, .. }
        | Edit::Note { entry, .. }
        | Edit::Release { entry }
        | Edit::DeleteQueue { entry }
        | Edit::Progress { entry, .. }
        | Edit::Mark { entry, .. }) = edit;
        let (&(queue, seq), original) = entries.iter().cycle().nth(usize::from(*entry)).unwrap();
        let (mut note, mut body) = original.clone();
        match edit {
            Edit::Body { splice, .. } => splice.apply(&mut body),
            Edit::Note { splice, .. } => splice.apply(&mut note),
            Edit::Release { .. } => {}
            Edit::DeleteQueue { .. } => journal.delete_queue(queue),
            Edit::Progress { low_half, session, .. } => {
                journal.set_mark(queue, seq, u128::from(*session) << 64 | u128::from(*low_half));
            }
            Edit::Mark { key, value, .. } => journal.set_mark(queue, *key, *value),
        }
        if matches!(edit, Edit::Body { .. } | Edit::Note { .. }) {
            let mut copy = [Placement { queue, note: &note, seq: 0 }];
            journal.append(&mut copy, &[&body]);
            mark_of(recovered, queue, seq).inspect(|&it| journal.set_mark(queue, copy[0].seq, it));
        }
        if let Edit::Body { keeps_old: false, .. } | Edit::Note { .. } | Edit::Release { .. } = edit
        {
            journal.release(queue, seq, original.1.len());
        }
    }
    drop(journal);
    store.commit().unwrap();
    disk
}

fn mark_of(recovered: &Recovered, queue: QueueId, seq: u64) -> Option<u128> {
    recovered.queues[&queue].marks.iter().find(|(key, _)| *key == seq).map(|&(_, value)| value)
}
