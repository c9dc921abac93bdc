//! A disk in memory that misbehaves on request, the same way for the same seed.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::io::Errno;

use super::{Disk, DiskFile, SECTOR_BYTES};

/// A handle to a simulated disk. Clones share it.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

struct State {
    random: fastrand::Rng,
    names: Names,
    durable_names: Names,
    unsynced_names: Vec<NameChange>,
    /// Files opened before the latest power cut no longer work.
    power_cuts: u64,
    operations: u64,
    bytes_read: u64,
    failing_from: u64,
    syncs_fail: bool,
    out_of_descriptors: bool,
    capacity: u64,
    has_greedy_neighbour: bool,
}

type Names = BTreeMap<String, Arc<Mutex<Contents>>>;

/// Creating, removing or renaming: each happens entirely or not at all.
struct NameChange {
    remove: Option<String>,
    add: Option<(String, Arc<Mutex<Contents>>)>,
}

#[derive(Default)]
struct Contents {
    /// The operation that created the file.
    created: u64,
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
    /// Claimed space, which costs no memory.
    allocated: u64,
    bad_sectors: Vec<u64>,
}

enum Edit {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

impl SimulatedDisk {
    /// An empty, healthy disk of 1 TiB.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: fastrand::Rng::with_seed(seed),
            names: Names::new(),
            durable_names: Names::new(),
            unsynced_names: Vec::new(),
            power_cuts: 0,
            operations: 0,
            bytes_read: 0,
            failing_from: u64::MAX,
            syncs_fail: false,
            out_of_descriptors: false,
            capacity: 1 << 40,
            has_greedy_neighbour: false,
        })))
    }

    /// Keeps, loses, tears or zero-fills each unsynced change, breaks every open file, and heals.
    pub fn power_cut(&self) {
        self.heal();
        let state = &mut *self.0.lock();
        state.power_cuts += 1;
        for change in mem::take(&mut state.unsynced_names) {
            if state.random.bool() {
                change.apply(&mut state.durable_names);
            }
        }
        state.names = state.durable_names.clone();
        for (_, contents) in state.files() {
            contents.lock().power_cut(&mut state.random);
        }
    }

    /// Lets `operations` more operations succeed, and fails all that follow.
    pub fn fail_after(&self, operations: u64) {
        let mut state = self.0.lock();
        state.failing_from = state.operations.saturating_add(operations);
    }

    /// Makes syncs fail. As on Linux, what a failed sync covered is not written by a later one.
    pub fn fail_syncs(&self, fail: bool) {
        self.0.lock().syncs_fail = fail;
    }

    /// Makes opening and listing files fail with `EMFILE`.
    pub fn exhaust_descriptors(&self, exhausted: bool) {
        self.0.lock().out_of_descriptors = exhausted;
    }

    /// Ends every requested failure. The capacity stays.
    pub fn heal(&self) {
        let mut state = self.0.lock();
        state.failing_from = u64::MAX;
        state.syncs_fail = false;
        state.out_of_descriptors = false;
    }

    /// Makes writes fail with `ENOSPC` once the files take this much.
    pub fn set_capacity(&self, bytes: u64) {
        self.0.lock().capacity = bytes;
    }

    /// Has another program take all free space now, and again whenever a file is synced.
    pub fn set_greedy_neighbour(&self, is_there: bool) {
        let mut state = self.0.lock();
        state.has_greedy_neighbour = is_there;
        state.feed_neighbour();
    }

    /// Makes every read of the sector that holds `offset` fail with `EIO`, for good.
    pub fn break_sector(&self, name: &str, offset: u64) -> io::Result<()> {
        self.0.lock().find(name)?.lock().bad_sectors.push(offset / SECTOR_BYTES);
        Ok(())
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    /// How many operations were attempted so far.
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.operations += 1;
        if state.operations > state.failing_from { Err(Errno::IO.into()) } else { Ok(state) }
    }

    fn operate_with_descriptor(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.operate()?;
        if state.out_of_descriptors { Err(Errno::MFILE.into()) } else { Ok(state) }
    }
}

impl State {
    /// A segment's name ends in a random part, which must not decide the order. Age does instead,
    /// one way or the other as the power cuts go by.
    fn files(&self) -> Vec<(String, Arc<Mutex<Contents>>)> {
        let mut files = Vec::from_iter(self.names.clone());
        files.sort_by_cached_key(|(name, contents)| {
            let stem = name.rsplit_once('-').map_or(&name[..], |(stem, _)| stem).to_owned();
            let created = contents.lock().created;
            (stem, if self.power_cuts.is_multiple_of(2) { created } else { !created })
        });
        files
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|contents| contents.lock().length()).sum()
    }

    fn available_bytes(&self) -> u64 {
        self.capacity.saturating_sub(self.used_bytes())
    }

    fn feed_neighbour(&mut self) {
        if self.has_greedy_neighbour {
            self.capacity = self.capacity.min(self.used_bytes());
        }
    }

    fn find(&self, name: &str) -> io::Result<Arc<Mutex<Contents>>> {
        self.names.get(name).cloned().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn change_names(&mut self, change: NameChange) {
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

impl NameChange {
    fn apply(&self, names: &mut Names) {
        if let Some(name) = &self.remove {
            names.remove(name);
        }
        names.extend(self.add.clone());
    }
}

impl Contents {
    fn length(&self) -> u64 {
        self.allocated.max(self.bytes.len() as u64)
    }

    fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.bytes);
        self.unsynced.push(edit);
    }

    fn power_cut(&mut self, random: &mut fastrand::Rng) {
        for mut edit in mem::take(&mut self.unsynced) {
            match (random.u8(..6), &mut edit) {
                (0, _) => continue,
                (1, Edit::Write { bytes, .. }) => bytes.truncate(random.usize(..=bytes.len())),
                (2, Edit::Write { offset, bytes }) => read_or_zeros(&self.durable, *offset, bytes),
                (3 | 4, Edit::Write { offset, bytes }) => {
                    // Later parts of the write reached the disk, but not an earlier one.
                    let start = random.usize(..=bytes.len());
                    let end = bytes.len().min(start + (1 << random.u8(..13)));
                    read_or_zeros(&self.durable, *offset + start, &mut bytes[start..end]);
                }
                _ => {}
            }
            edit.apply(&mut self.durable);
        }
        self.bytes.clone_from(&self.durable);
    }
}

/// What is on the disk where a write did not arrive.
fn read_or_zeros(file: &[u8], offset: usize, buffer: &mut [u8]) {
    buffer.fill(0);
    buffer.iter_mut().zip(file.iter().skip(offset)).for_each(|(to, from)| *to = *from);
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Truncate(length) => file.resize(*length, 0),
            Self::Write { offset, bytes } => {
                file.resize(file.len().max(*offset), 0);
                let (overwriting, extending) = bytes.split_at(bytes.len().min(file.len() - offset));
                file[*offset..][..overwriting.len()].copy_from_slice(overwriting);
                file.extend_from_slice(extending);
            }
        }
    }
}

impl Disk for SimulatedDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.operate_with_descriptor()?.files().into_iter().map(|(name, _)| name).collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.operate_with_descriptor()?;
        if !state.names.contains_key(name) {
            let contents = Contents { created: state.operations, ..Contents::default() };
            let add = Some((name.into(), Arc::new(contents.into())));
            state.change_names(NameChange { remove: None, add });
        }
        let (contents, power_cuts) = (state.find(name)?, state.power_cuts);
        Ok(Box::new(SimulatedFile { disk: self.clone(), contents, power_cuts }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.operate()?;
        let add = Some((to.into(), state.find(from)?));
        state.change_names(NameChange { remove: Some(from.into()), add });
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.operate()?;
        state.find(name)?;
        state.change_names(NameChange { remove: Some(name.into()), add: None });
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.operate()?;
        if state.syncs_fail {
            return Err(Errno::IO.into());
        }
        state.unsynced_names.clear();
        state.durable_names = state.names.clone();
        Ok(())
    }

    fn available_bytes(&self) -> io::Result<u64> {
        Ok(self.operate()?.available_bytes())
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    contents: Arc<Mutex<Contents>>,
    power_cuts: u64,
}

impl SimulatedFile {
    fn operate(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.disk.operate()?;
        if state.power_cuts == self.power_cuts { Ok(state) } else { Err(Errno::IO.into()) }
    }
}

impl DiskFile for SimulatedFile {
    fn length(&self) -> io::Result<u64> {
        let _state = self.operate()?;
        Ok(self.contents.lock().length())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut state = self.operate()?;
        state.bytes_read += buffer.len() as u64;
        let contents = self.contents.lock();
        let sectors = offset / SECTOR_BYTES..(offset + buffer.len() as u64).div_ceil(SECTOR_BYTES);
        if contents.bad_sectors.iter().any(|bad| sectors.contains(bad)) {
            return Err(Errno::IO.into());
        }
        let bytes = contents.bytes.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let state = self.operate()?;
        let available = state.available_bytes();
        let mut contents = self.contents.lock();
        let room = contents.length().saturating_add(available).saturating_sub(offset);
        let fitting = &bytes[..room.min(bytes.len() as u64) as usize];
        contents.edit(Edit::Write { offset: offset as usize, bytes: fitting.to_vec() });
        if fitting.len() == bytes.len() { Ok(()) } else { Err(Errno::NOSPC.into()) }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let _state = self.operate()?;
        let mut contents = self.contents.lock();
        let is_only_claimed = (contents.bytes.len() as u64..=contents.allocated).contains(&length);
        contents.allocated = contents.allocated.min(length);
        if !is_only_claimed {
            contents.edit(Edit::Truncate(length as usize));
        }
        Ok(())
    }

    fn allocate(&self, Range { end: length, .. }: Range<u64>) -> io::Result<()> {
        let state = self.operate()?;
        let available = state.available_bytes();
        let mut contents = self.contents.lock();
        if length.saturating_sub(contents.length()) > available {
            return Err(Errno::NOSPC.into());
        }
        contents.allocated = contents.allocated.max(length);
        Ok(())
    }

    fn is_sparse(&self) -> io::Result<bool> {
        self.operate().map(|_| false)
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.operate()?;
        state.feed_neighbour();
        let mut contents = self.contents.lock();
        let edits = mem::take(&mut contents.unsynced);
        if state.syncs_fail {
            return Err(Errno::IO.into());
        }
        edits.iter().for_each(|edit| edit.apply(&mut contents.durable));
        Ok(())
    }
}
