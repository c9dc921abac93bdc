//! Recovery from segments that are damaged, or forged with the right checksums. A store that opens
//! keeps what it is given next. After mere damage it does open, and reads only what was written.

#![no_main]

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use divvy_fuzz::folder::{self, Files, SEGMENTS, Splice};
use divvy_mqtt::store::{OpenError, Placement, SimulatedDisk};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const HEADER_SIZE: usize = 40;

#[derive(Arbitrary, Debug)]
enum Input {
    Damaged(Vec<(u8, Damage)>),
    Forged(Vec<(u8, u8, Forgery)>),
}

/// To one segment.
#[derive(Arbitrary, Debug)]
enum Damage {
    Bytes(Splice),
    CutAt(u16),
    Missing,
    Renamed { is_draft: bool },
}

/// To one frame of one segment.
#[derive(Arbitrary, Debug)]
enum Forgery {
    Directory(Splice),
    /// As one record, which is what an index has.
    Records(Splice),
    Kind(u8),
    Repeated,
    Added {
        directory: Vec<u8>,
    },
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let mut files = SEGMENTS.clone();
    match &input {
        Input::Damaged(edits) => edits.iter().take(8).for_each(|edit| damage(&mut files, edit)),
        Input::Forged(edits) => edits.iter().take(8).for_each(|edit| forge(&mut files, edit)),
    }
    let is_forged = matches!(input, Input::Forged(_));
    check_store(&folder::disk_with(&files), is_forged);
    if !is_forged {
        folder::serve(&folder::disk_with(&files), &folder::disk_with(&files));
    }
});

fn check_store(disk: &SimulatedDisk, is_forged: bool) {
    /// Each body follows its checksum. Released ones count too, since damage may bring them back.
    static WRITTEN: LazyLock<Vec<u8>> =
        LazyLock::new(|| SEGMENTS.iter().flat_map(|(_, bytes)| bytes.clone()).collect());
    let open = || match folder::try_open(disk) {
        Err(OpenError::Io(error)) if is_forged && error.kind() == ErrorKind::InvalidData => None,
        opened => Some(opened.unwrap()),
    };
    let Some((store, recovered)) = open() else { return };
    let before = folder::live_entries(&store, &recovered);
    let bodies = BTreeSet::from_iter(before.values().map(|(_, body)| record(body)));
    assert!(is_forged || bodies.iter().all(|it| memchr::memmem::find(&WRITTEN, it).is_some()));

    let mut journal = store.journal();
    let mut new = [Placement { queue: journal.create_queue(), note: b"note", seq: 0 }];
    journal.append(&mut new, &[b"body"]);
    drop(journal);
    store.commit().unwrap();
    store.maintain().unwrap();
    drop(store);

    let Some((store, recovered)) = open() else { return };
    let mut after = folder::live_entries(&store, &recovered);
    assert_eq!(after.remove(&(new[0].queue, new[0].seq)), Some((b"note".into(), b"body".into())));
    assert!(is_forged || after == before, "maintenance or a restart has changed the entries");
}

fn record(body: &[u8]) -> Vec<u8> {
    [&xxh3_64(body).to_le_bytes()[..4], body].concat()
}

fn damage(files: &mut Files, (file, damage): &(u8, Damage)) {
    let (name, bytes) = &mut files[usize::from(*file) % SEGMENTS.len()];
    match damage {
        Damage::Bytes(splice) => splice.apply(bytes),
        Damage::CutAt(length) => bytes.truncate(usize::from(*length)),
        Damage::Missing => name.push('~'),
        Damage::Renamed { is_draft } => {
            *name = name.replace(".log", if *is_draft { ".draft" } else { ".damaged.log" });
        }
    }
}

/// docs/storage.md describes these.
#[derive(Clone)]
struct Frame {
    kind: u64,
    records: Vec<u8>,
    directory: Vec<u8>,
}

fn forge(files: &mut Files, (file, frame, forgery): &(u8, u8, Forgery)) {
    let (_, bytes) = &mut files[usize::from(*file) % SEGMENTS.len()];
    let mut frames = take_apart(bytes);
    // From the end, where the index is.
    let index = frames.len() - 1 - usize::from(*frame) % frames.len();
    let mut frame = frames[index].clone();
    match forgery {
        Forgery::Directory(splice) => splice.apply(&mut frame.directory),
        Forgery::Records(splice) => {
            let mut body = frame.records.get(4..).unwrap_or_default().to_vec();
            splice.apply(&mut body);
            frame.records = record(&body);
        }
        Forgery::Kind(kind) => frame.kind = u64::from(kind % 3 + 1),
        Forgery::Repeated => frames.push(frame.clone()),
        Forgery::Added { directory } => {
            frames.push(Frame { kind: 1, directory: directory.clone(), ..frame.clone() });
        }
    }
    frames[index] = frame;
    *bytes = put_together(&bytes[..8], &frames);
}

fn take_apart(mut bytes: &[u8]) -> Vec<Frame> {
    let salt = &bytes[..8];
    let take_frame = || {
        let header = bytes.split_off(..HEADER_SIZE).filter(|header| header.starts_with(salt))?;
        let field = |index: usize| u64::from_le_bytes(header.as_chunks().0[index]);
        let [records, directory] =
            [2, 3].map(|index| bytes.split_off(..field(index) as usize).unwrap().to_vec());
        Some(Frame { kind: field(1), records, directory })
    };
    std::iter::from_fn(take_frame).collect()
}

fn put_together(salt: &[u8], frames: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Frame { kind, records, directory } in frames {
        let fields = [*kind, records.len() as u64, directory.len() as u64].map(u64::to_le_bytes);
        let header = [salt, fields.as_flattened()].concat();
        let checksum = xxh3_64_with_seed(directory, xxh3_64_with_seed(&header, bytes.len() as u64));
        bytes.extend([&header, &checksum.to_le_bytes()[..], records, directory].concat());
    }
    bytes
}
