//! What the broker holds when it should hold nothing, and how much of that is tolerated.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use divvy_mqtt::admin::model::Status;
use divvy_mqtt::store::{Folder, Options, Store};
use tokio::time::{Instant, sleep};

use crate::jobs::{STRATEGIES, subscription};
use crate::link::{Link, Outcome, PATIENCE};
use crate::stage::{SEGMENT_BYTES, Stage, millis};
use crate::support::{Connect, Daemon};

const MIB: u64 = 1 << 20;
/// The segment being written, the two segments of garbage that a sweep leaves, and the half
/// segment that has not set one off yet. [`Remains`] shows that none of it is live.
const DISK_TOLERANCE: u64 = SEGMENT_BYTES * 7 / 2;
/// The store keeps the index of the segment being written, and tables keep the size that they have
/// grown to.
const MEMORY_TOLERANCE: u64 = 24 * MIB;
/// For each network thread the allocator keeps partly used pages of many block sizes.
const MEMORY_TOLERANCE_PER_CORE: u64 = 6 * MIB;
/// All of that has its full size after one round, but for the index, which varies.
const GROWTH_TOLERANCE: u64 = 6 * MIB;

/// From the end of the load to the measurement: waiting out silent sockets, and then [`REST`].
pub const USUAL_WAIT: Duration = Duration::from_secs(16);

/// The broker hands free memory back only every five seconds.
const REST: Duration = Duration::from_secs(8);

pub const HEADING: &str = "\
after  connections  acknowledged  repeated  lost  peak MiB  memory MiB  descriptors  disk MiB";

pub struct QuietPoint {
    memory: u64,
    descriptors: usize,
    disk: u64,
}

impl QuietPoint {
    /// Works off the queues, and waits for the broker to let go of all else.
    pub async fn reach(stage: &Rc<Stage>, name: &str, start: &Self) -> Self {
        // A link reports its own failure.
        _ = work_off_queues(stage).await;
        let deadline = Instant::now() + PATIENCE;
        while let Some(what) = leftovers(stage, start.descriptors) {
            if Instant::now() > deadline {
                stage.check(false, || format!("the broker still has {what}"));
                break;
            }
            sleep(millis(250)).await;
        }
        sleep(REST).await;
        Self::measure(stage, name)
    }

    /// Prints a row.
    pub fn measure(stage: &Stage, name: &str) -> Self {
        let (daemon, ledger) = (stage.daemon(), stage.ledger.borrow());
        let point = Self {
            memory: daemon.memory_kib("RssAnon") as u64 * 1024,
            descriptors: descriptors(stage),
            disk: segment_sizes(stage.data_dir()).iter().sum(),
        };
        let lost = ledger.owed();
        stage.check(lost == 0, || format!("{lost} acknowledged messages never arrived"));
        println!(
            "{name:5}  {:11}  {:12}  {:8}  {lost:4}  {:8}  {:10.1}  {:11}  {:8.1}",
            stage.tally.borrow().connections,
            ledger.acknowledged,
            ledger.repeated,
            daemon.peak_memory_mib(),
            mebibytes(point.memory),
            point.descriptors,
            mebibytes(point.disk),
        );
        point
    }
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / MIB as f64
}

fn status(stage: &Stage) -> Status {
    Daemon::status(stage.data_dir())
}

async fn work_off_queues(stage: &Rc<Stage>) -> Outcome {
    let mut link = Link::connect(stage, &Connect::new("last-worker")).await?;
    for strategy in STRATEGIES {
        link.subscribe(&subscription(strategy), 1).await?;
    }
    let has_work = || matches!(status(stage).groups, sums if sums.backlog + sums.in_flight > 0);
    let deadline = Instant::now() + PATIENCE;
    while has_work() && Instant::now() < deadline {
        link.serve_until(sleep(millis(250))).await?;
    }
    link.disconnect().await
}

/// What clients have left behind, by the broker's own account and by that of the kernel.
fn leftovers(stage: &Stage, usual_descriptors: usize) -> Option<String> {
    // First, since asking for the status takes one.
    let descriptors = descriptors(stage);
    let Status { clients, groups, retained, .. } = status(stage);
    let counts = [
        (clients.connected + clients.offline, "sessions"),
        (groups.count.abs_diff(STRATEGIES.len()), "groups other than the kept ones"),
        ((groups.backlog + groups.in_flight + groups.dead) as usize, "messages in groups"),
        (retained, "retained messages"),
        (descriptors.saturating_sub(usual_descriptors), "descriptors more than at the start"),
    ];
    let left = counts.iter().filter(|(count, _)| *count > 0);
    left.map(|(count, what)| format!("{count} {what}")).reduce(|all, one| all + ", " + &one)
}

/// Without one for each segment of the log, whose size is checked instead.
fn descriptors(stage: &Stage) -> usize {
    stage.daemon().open_files() - segment_sizes(stage.data_dir()).len()
}

/// Drafts and damaged files count too. Only the reserve, which is of a fixed size, does not.
fn segment_sizes(data_dir: &Path) -> Vec<u64> {
    let files = fs::read_dir(data_dir).unwrap().map(Result::unwrap);
    let segments = files.filter(|file| file.file_name().as_encoded_bytes()[0].is_ascii_digit());
    segments.filter_map(|file| Some(file.metadata().ok()?.len())).collect()
}

/// `points` are of one process. The first has seen only the end of a round, the others a whole one.
pub fn compare(stage: &Stage, start: &QuietPoint, points: &[QuietPoint]) {
    let within = |what: &str, from: u64, to: u64, tolerance: u64| {
        stage.check(to <= from + tolerance, || {
            let [from, to, tolerance] = [from, to, tolerance].map(mebibytes);
            format!("{what} went from {from:.1} to {to:.1} MiB, and may grow by {tolerance} MiB")
        });
    };
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let memory_tolerance = MEMORY_TOLERANCE + cores * MEMORY_TOLERANCE_PER_CORE;
    for point in points {
        let (from, to) = (start.descriptors, point.descriptors);
        stage.check(from == to, || format!("descriptors went from {from} to {to}"));
        within("the log", start.disk, point.disk, DISK_TOLERANCE);
        within("memory", start.memory, point.memory, memory_tolerance);
    }
    // A leak raises the floor. The lower of two points is little moved by the store's cycle.
    let floor = |points: &[QuietPoint]| points.iter().map(|point| point.memory).min().unwrap();
    let (earlier, later) = points[1..].split_at(points.len() / 2);
    within("memory between calm rounds", floor(earlier), floor(later), GROWTH_TOLERANCE);
}

/// What is live in a stopped broker's log. Sizes could not show a leak of a few records.
#[derive(Debug, PartialEq)]
pub struct Remains {
    queues: usize,
    entries: u64,
    marks: usize,
}

impl Remains {
    pub fn in_folder(data_dir: &Path) -> Self {
        let options = Options { max_size: Some(16 * SEGMENT_BYTES), ..Options::default() };
        let (_, recovered) = Store::open(Folder::open(data_dir).unwrap(), options).unwrap();
        let queues = || recovered.queues.values();
        Self {
            queues: queues().count(),
            entries: queues().map(|queue| queue.live.len()).sum(),
            marks: queues().map(|queue| queue.marks.len()).sum(),
        }
    }
}
