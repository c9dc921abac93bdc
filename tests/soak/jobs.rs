//! Work queues that last the whole run: steady producers, and workers that are killed on the job.

use std::rc::Rc;

use fastrand::Rng;
use tokio::time::sleep;

use crate::link::{Link, Outcome};
use crate::stage::{Stage, millis};
use crate::support::*;

/// There is one kept group for each.
pub const STRATEGIES: [&str; 5] = ["least_loaded", "round_robin", "random", "hash", "sticky"];

pub fn group_tables() -> String {
    let table = |strategy| {
        format!(
            "[[group]]\nname = 'workers'\nfilter = 'jobs/{strategy}/#'\nkeep = true\n\
             strategy = '{strategy}'\nack_timeout = '3s'\n"
        )
    };
    STRATEGIES.map(table).concat()
}

pub fn subscription(strategy: &str) -> String {
    format!("$share/workers/jobs/{strategy}/#")
}

/// Up to 500 jobs a second, each to a new topic.
pub async fn produce(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let (name, qos) = (stage.new_name(), random.u8(1..=2));
    let connect = Connect::new(&format!("producer-{name}"));
    let mut link = Link::connect(stage, &connect.version(random.choice(VERSIONS).unwrap())).await?;
    for batch in 0..random.u32(1..1000) {
        let jobs = Vec::from_iter((0..20).map(|index| {
            let topic =
                format!("jobs/{}/{name}/{batch}/{index}", random.choice(STRATEGIES).unwrap());
            let (serial, job) = stage.ledger.borrow_mut().issue(&topic, random.usize(1..128));
            (Some(serial), job.qos(qos))
        }));
        link.publish(jobs).await?;
        if !stage.stays_open_for(millis(40)).await {
            break;
        }
    }
    Ok(())
}

/// It dies with jobs in hand, and now and then hangs past `ack_timeout` first.
pub async fn work(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let connect = Connect::new(&format!("worker-{}", stage.new_name()))
        .version(random.choice(VERSIONS).unwrap())
        .with(SessionExpiry(random.u32(..3)));
    let mut link = Link::connect(stage, &connect).await?;
    link.subscribe(&subscription(random.choice(STRATEGIES).unwrap()), 1).await?;
    link.serve_until(stage.stays_open_for(millis(random.u64(..10_000)))).await?;
    link.takes_messages = false;
    match random.u8(..20) {
        0 => _ = link.serve_until(stage.stays_open_for(millis(4000))).await?,
        _ => link.serve_until(sleep(millis(random.u64(..200)))).await?,
    }
    stage.tally.borrow_mut().worker_kills += 1;
    Ok(())
}
