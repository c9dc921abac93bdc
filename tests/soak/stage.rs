//! The broker, and what all clients share. They run on one thread.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::jobs;
use crate::ledger::Ledger;
use crate::support::Daemon;

/// A sixteenth of `storage.max_size`.
pub const SEGMENT_BYTES: u64 = 16 << 20;
/// The times are short so that all that clients leave behind has expired at a quiet point. The
/// store is small so that it seals and sweeps segments many times a round.
const SETTINGS: &str = "
    limits.connect_timeout = '5s'
    storage.max_size = '256MiB'
    group_defaults = { linger = '1s', dead_letter_expiry = '1s' }
";
const MAX_ABANDONED: usize = 500;
const MAX_FAULTS: usize = 20;

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[derive(Default)]
pub struct Tally {
    pub connections: u64,
    pub connected: u64,
    pub most_connected: u64,
    pub client_ids: u64,
    pub worker_kills: u64,
    pub broker_kills: u64,
    pub stalls: u64,
    pub silences: u64,
    pub forgotten: u64,
    pub broadcasts: u64,
    pub refusals: u64,
    /// Lines in the log about a queue that is past its share of the store.
    pub shortages: u64,
}

pub struct Stage {
    // Declared first, so that it ends before its folder is removed.
    daemon: RefCell<Daemon>,
    data: TempDir,
    address: Cell<SocketAddr>,
    is_open: watch::Sender<bool>,
    abandoned: RefCell<VecDeque<TcpStream>>,
    faults: RefCell<Vec<String>>,
    pub ledger: RefCell<Ledger>,
    pub tally: RefCell<Tally>,
}

fn serve(data: &Path) -> Daemon {
    Daemon::serve(&format!("data_dir = {data:?}\n{SETTINGS}\n{}", jobs::group_tables()))
}

impl Stage {
    pub fn new() -> Rc<Self> {
        // Not in /tmp, which may be memory.
        let data = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let daemon = serve(data.path());
        Rc::new(Self {
            address: daemon.address().into(),
            daemon: daemon.into(),
            data,
            is_open: watch::Sender::new(false),
            abandoned: RefCell::default(),
            faults: RefCell::default(),
            ledger: RefCell::default(),
            tally: RefCell::default(),
        })
    }

    pub fn daemon(&self) -> Ref<'_, Daemon> {
        self.daemon.borrow()
    }

    pub fn data_dir(&self) -> &Path {
        self.data.path()
    }

    pub fn address(&self) -> SocketAddr {
        self.address.get()
    }

    pub fn kill_broker(&self) {
        self.tally.borrow_mut().broker_kills += 1;
        self.restart(Signal::KILL, |_| {});
    }

    /// Stops the broker in good order for a look at its folder.
    pub fn while_down<T>(&self, look: impl FnOnce(&Path) -> T) -> T {
        self.restart(Signal::TERM, look)
    }

    /// This blocks every client, so none dials a port that the broker has given up.
    fn restart<T>(&self, signal: Signal, meanwhile: impl FnOnce(&Path) -> T) -> T {
        let mut daemon = self.daemon.borrow_mut();
        daemon.signal(signal);
        let ending = daemon.wait();
        let is_ours = ending.success() || ending.signal() == Some(signal.as_raw());
        assert!(is_ours, "the broker has ended by itself: {ending}");
        self.check_log(&daemon);
        let result = meanwhile(self.data_dir());
        *daemon = serve(self.data_dir());
        self.address.set(daemon.address());
        result
    }

    fn check_log(&self, daemon: &Daemon) {
        for line in daemon.log().lines() {
            self.tally.borrow_mut().shortages += u64::from(line.contains("storage.max_size"));
            let is_bad = line.contains("ERROR") || line.contains("panicked");
            self.check(!is_bad, || format!("the broker logged: {line}"));
        }
    }

    /// Whether clients go on. Once it is not, each finishes what it has begun.
    pub fn set_open(&self, is_open: bool) {
        self.is_open.send_replace(is_open);
    }

    /// Waits for `span`, or until the round ends.
    pub async fn stays_open_for(&self, span: Duration) -> bool {
        timeout(span, self.is_open.subscribe().wait_for(|is_open| !is_open)).await.is_err()
    }

    /// A number for a client id, and for the topics and groups that go with it.
    pub fn new_name(&self) -> u64 {
        let mut tally = self.tally.borrow_mut();
        tally.client_ids += 1;
        tally.client_ids
    }

    /// Keeps this end open through the quiet point, where the broker must have let go of its own.
    pub fn abandon(&self, socket: TcpStream) {
        let mut abandoned = self.abandoned.borrow_mut();
        abandoned.push_front(socket);
        abandoned.truncate(MAX_ABANDONED);
    }

    /// A fault ends the round.
    pub fn check(&self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds && self.faults.borrow().len() < MAX_FAULTS {
            self.faults.borrow_mut().push(fault());
            self.set_open(false);
        }
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.borrow().is_empty()
    }

    pub fn faults(&self) -> Vec<String> {
        self.faults.take()
    }

    pub fn summary(&self) -> String {
        let Tally {
            most_connected,
            client_ids,
            worker_kills,
            broker_kills,
            stalls,
            silences,
            forgotten,
            broadcasts,
            refusals,
            shortages,
            ..
        } = *self.tally.borrow();
        format!(
            "{client_ids} client ids, {most_connected} sockets at once, {broker_kills} broker kills, \
             {worker_kills} worker kills, {stalls} stalled readers, {silences} half-open sockets, \
             {forgotten} forgotten sessions, {broadcasts} broadcasts, {shortages} shortages, {refusals} refusals"
        )
    }
}
