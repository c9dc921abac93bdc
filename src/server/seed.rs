//! Copying a single broker's data into the stream of a new cluster.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use crate::bridge::Bridges;
use crate::broker::{Broker, StoredClock};
use crate::config::Config;
use crate::nats::{Access, Driver, Order, Report};
use crate::store::{Recovered, Store};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Without progress. It lets servers that have just been started hold their election.
const PATIENCE: Duration = Duration::from_secs(20);

/// Leads the cluster just once, with no listeners. `show` is given the bytes that are in the stream.
pub fn seed(config: &Config, mut show: impl FnMut(u64)) -> Result<(), Box<dyn Error>> {
    let cluster = config.cluster.as_ref().ok_or("the configuration has no [cluster] table")?;
    let (driver, orders) = Driver::start(config, Access::load(cluster)?, true)?;
    let (mut outcome, mut progress) = (None, (0, Instant::now()));
    loop {
        match orders.recv_timeout(LOOK_EVERY) {
            Ok(Order::Lead(store, recovered)) => {
                outcome = Some(add_memos(config, store, recovered, &driver).map_err(Into::into));
                driver.stop();
                driver.broker_stopped();
            }
            Ok(Order::End(Err(halt))) => return Err(halt.into()),
            Ok(Order::End(Ok(()))) | Err(RecvTimeoutError::Disconnected) => {
                return outcome.unwrap_or(Err("the node has stopped".into()));
            }
            Ok(Order::StepDown) | Err(RecvTimeoutError::Timeout) => {}
        }
        let Report { status, problem, own, .. } = driver.report().borrow().clone();
        show(status.stream_bytes);
        if status.sequence != progress.0 {
            progress = (status.sequence, Instant::now());
        }
        let cause = match status.leader.filter(|leader| leader.profile.node != own.node) {
            Some(leader) => format!("the cluster runs already, led by {}", leader.profile.node),
            None if progress.1.elapsed() < PATIENCE => continue,
            None => problem.unwrap_or_else(|| "NATS does not take the data".into()),
        };
        outcome.get_or_insert(Err(cause.into()));
        driver.stop();
    }
}

/// A folder of an earlier version keeps its bridges' memos in files, which no other node would get.
fn add_memos(
    config: &Config,
    store: Arc<Store>,
    recovered: Recovered,
    driver: &Driver,
) -> io::Result<()> {
    let clock = StoredClock::find(&recovered).resume();
    let broker = Broker::open(config.clone(), store.clone(), recovered, clock)?;
    driver.broker_opened(broker.now());
    Bridges::adopt_old_files(&broker);
    store.start(|_| {})?.stop()
}
