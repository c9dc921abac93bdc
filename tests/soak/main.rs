//! The real binary under churn and kills, until a lost message or a leak shows.
//!
//!     cargo test --release --test soak -- --ignored --nocapture
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `SOAK_DURATION` | `20m` | Quiet points included. |
//! | `SOAK_SEED` | `1` | Fixes what each client does, though not how the clients interleave. |
//! | `SOAK_DEVICES` | `10000` | Each takes a descriptor here and one in the broker. |
//! | `DIVVY` | this build | The binary. |
//!
//! The first round kills the broker again and again. The others share one process, so that no
//! restart hides a leak. Each round ends at a quiet point: all clients have left, all sessions have
//! expired, and the broker is measured. `quiet.rs` has the tolerances. A round takes at least 16
//! seconds, whatever the duration.

#![cfg(target_os = "linux")]

#[allow(dead_code, unused_imports, unused_macros, reason = "the socket tests use the rest")]
#[path = "../broker/support/mod.rs"]
mod support;

mod broadcasts;
mod device;
mod forgotten;
mod jobs;
mod ledger;
mod link;
mod nuisances;
mod quiet;
mod stage;

use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep};

use quiet::{QuietPoint, Remains};
use stage::{Stage, millis};

const CALM_ROUNDS: u32 = 4;
/// The round with kills is as long as this many of the others.
const KILLING_SHARES: u32 = 2;

fn option<T: FromStr>(name: &str, default: &str) -> T {
    let text = std::env::var(name).unwrap_or_else(|_| default.into());
    text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, but must be like {default:?}"))
}

#[tokio::test]
#[ignore = "takes 20 minutes"]
async fn nothing_acknowledged_is_lost_and_nothing_leaks() {
    let duration = option::<humantime::Duration>("SOAK_DURATION", "20m");
    let (seed, devices) = (option("SOAK_SEED", "1"), option("SOAK_DEVICES", "10000"));
    support::allow_open_files(devices + 2000);
    println!("\n{duration}, seed {seed}, {devices} devices");
    let faults = LocalSet::new().run_until(soak(*duration, Rng::with_seed(seed), devices)).await;
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Returns the faults.
async fn soak(duration: Duration, mut random: Rng, devices: usize) -> Vec<String> {
    let stage = Stage::new();
    let remains_at_start = stage.while_down(Remains::in_folder);
    println!("{}", quiet::HEADING);
    let start = QuietPoint::measure(&stage, "start");

    let (share, mut ends_at) = (duration / (KILLING_SHARES + CALM_ROUNDS), Instant::now());
    let mut points = Vec::new();
    for round in 0..=CALM_ROUNDS {
        let (name, shares) = if round == 0 { ("kills", KILLING_SHARES) } else { ("calm", 1) };
        ends_at += share * shares;
        let load_ends_at = (ends_at - quiet::USUAL_WAIT).max(Instant::now() + share / 2);
        let clients = let_clients_in(&stage, &mut random, devices);
        if round == 0 {
            kill_now_and_then(&stage, random.fork(), load_ends_at).await;
        }
        stage.stays_open_for(load_ends_at - Instant::now()).await;
        stage.set_open(false);
        clients.join_all().await;
        points.push(QuietPoint::reach(&stage, name, &start).await);
        if stage.has_faults() {
            return stage.faults();
        }
    }
    quiet::compare(&stage, &start, &points);
    let remains = stage.while_down(Remains::in_folder);
    println!("{}", stage.summary());
    println!("live in the log: {remains_at_start:?} at the start, {remains:?} at the end");
    stage.check(remains == remains_at_start, || "the log has records that nothing owns".into());
    stage.faults()
}

fn let_clients_in(stage: &Rc<Stage>, random: &mut Rng, devices: usize) -> JoinSet<()> {
    let mut clients = JoinSet::new();
    stage.set_open(true);
    macro_rules! cast {
        ($count:expr, $life:path) => {
            for _ in 0..$count {
                let (stage, mut random) = (stage.clone(), random.fork());
                clients.spawn_local(async move {
                    // The pause spreads the crowd that comes back after a kill.
                    while stage.stays_open_for(millis(random.u64(..500))).await {
                        // A link reports its own failure, unless a kill explains it.
                        _ = $life(&stage, random.fork()).await;
                    }
                });
            }
        };
    }
    cast!(devices, device::live);
    cast!(8, jobs::produce);
    cast!(60, jobs::work);
    cast!(4, forgotten::leave_session);
    cast!(1, forgotten::leave_group);
    cast!(1, broadcasts::send);
    cast!(300, broadcasts::listen);
    cast!(1, nuisances::flood);
    cast!(20, nuisances::stall);
    cast!(300, nuisances::fall_silent);
    clients
}

/// Some kills find the broker under full load, and some while its clients are still coming back.
async fn kill_now_and_then(stage: &Rc<Stage>, mut random: Rng, until: Instant) {
    while Instant::now() < until && !stage.has_faults() {
        let longest = if random.bool() { 1000 } else { 15_000 };
        sleep(millis(random.u64(..longest)).min(until - Instant::now())).await;
        match random.bool() {
            true => device::kill_broker(stage, random.fork()).await,
            false => stage.kill_broker(),
        }
    }
}
