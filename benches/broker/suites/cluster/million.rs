//! One leader holds a million carried connections, serves them, and loses them all at once.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use divvy_mqtt::protocol::{Ack, AckKind, AckReason, Frame, QoS, Version};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{interval, timeout};

use super::failover;
use super::machines::{Machines, eventually};
use super::node::{Device, Node};
use crate::brokers::{Rig, Setup};
use crate::generator::{Delivery, Traffic};
use crate::reading::Reading;

const DEVICES: usize = 1_000_000;
/// The default is a million, which leaves no room for another client.
const KEYS: &str = "limits.max_connections = 2_000_000";
/// One device in so many gets a message from a client of the leader.
const LISTENING: usize = 100;
/// Messages a second from all devices together.
const RATES: [usize; 2] = [20_000, 100_000];
/// That of a standby's batches.
const BATCH_INTERVAL: Duration = Duration::from_micros(1500);
const QOS_1_PUBLISH: u8 = 0x32;

pub fn run(rig: &Rig) -> Result<Vec<Reading>> {
    let machines = Machines::with_leader_apart(rig, &Setup { keys: KEYS, ..Setup::default() })?;
    let (number, count) = (machines.leader()?, rig.options.scaled(DEVICES));
    let (leader, mut node) = (machines.process(number)?, Node::new(machines.config(number)?)?);
    let runner = Runner(Builder::new_current_thread().enable_all().build()?, rig.options.timeout);

    let (empty_bytes, descriptors) = (leader.resident_bytes()?, leader.descriptors()?);
    let connecting = leader.cost_of(|| runner.run(node.connect(count)))?;
    let pinging = leader.cost_of(|| runner.run(node.ping_all()))?;
    let bytes = leader.resident_bytes()?;
    let mut readings = vec![
        Reading::time("connecting them all", connecting.clock),
        Reading::cpu_each("CPU for a connect", connecting, count),
        Reading::cpu_each("CPU for a ping", pinging, count),
        Reading::amount(
            "more descriptors",
            leader.descriptors()?.saturating_sub(descriptors) as f64,
        ),
        Reading::size("resident memory", bytes),
        Reading::amount(
            "memory for each, B",
            bytes.saturating_sub(empty_bytes) as f64 / count as f64,
        ),
    ];
    ensure!(machines.connected(number)? == count as u64, "the leader counts other clients");

    let mut bystander = failover::connect(machines.mqtt_address(number))?;
    runner.run(reach_some(&mut node, || failover::publish(&mut bystander, "news")))?;

    let mut worker = node.devices.pop().context("there is no device")?;
    runner.run(worker.subscribe(&Traffic::share(1, 1).filter(0), QoS::AtLeastOnce))?;
    fastrand::shuffle(&mut node.devices);
    for rate in RATES {
        let scaled = rig.options.scaled(rate);
        let jobs = ((scaled as f64 * rig.options.duration.as_secs_f64()) as usize).min(count - 1);
        let devices = &mut node.devices[..jobs];
        let cost = leader.cost_of(|| {
            runner.run(async {
                tokio::try_join!(publish_paced(devices, scaled), work(&mut worker, jobs)).map(drop)
            })
        })?;
        runner.run(async {
            for device in devices {
                device.expect_ack().await?;
            }
            Ok(())
        })?;
        readings.push(Reading::cpu_each(&format!("CPU for a job at {rate}/s"), cost, jobs));
        readings.push(Reading::rate(&format!("at {rate}/s: jobs"), jobs as f64, cost.clock));
    }

    // The runtime does not run again, so the node falls silent as if its machine had lost power.
    bystander.set_read_timeout(Some(rig.options.timeout))?;
    readings
        .extend(outlive_node(&machines, number, || failover::publish(&mut bystander, "alive"))?);
    readings.push(Reading::size("peak memory", leader.peak_resident_bytes()?));
    Ok(readings)
}

/// Runs the node, for no longer than a limit each time.
struct Runner(Runtime, Duration);

impl Runner {
    fn run(&self, step: impl Future<Output = Result<()>>) -> Result<()> {
        self.0.block_on(async { timeout(self.1, step).await.context("the leader did not answer")? })
    }
}

async fn reach_some(node: &mut Node, publish_news: impl FnOnce() -> Result<()>) -> Result<()> {
    for device in node.devices.iter_mut().step_by(LISTENING) {
        device.subscribe("news", QoS::AtMostOnce).await?;
    }
    publish_news()?;
    for device in node.devices.iter_mut().step_by(LISTENING) {
        ensure!(device.expect(0x30).await?.starts_with(b"\0\x04news"), "another message came");
    }
    Ok(())
}

/// Has each device publish one job.
async fn publish_paced(devices: &mut [Device], rate: usize) -> Result<()> {
    let (traffic, mut batches) = (Traffic::share(1, 1), interval(BATCH_INTERVAL));
    let size = (rate as f64 * BATCH_INTERVAL.as_secs_f64()).ceil() as usize;
    let payload = vec![b'x'; traffic.payload_size];
    for (number, device) in devices.iter_mut().enumerate() {
        if number.is_multiple_of(size) {
            batches.tick().await;
        }
        device.publish(&traffic.topic(number), &payload).await?;
    }
    Ok(())
}

async fn work(worker: &mut Device, jobs: usize) -> Result<()> {
    for _ in 0..jobs {
        let (body, mut ack) = (worker.expect(QOS_1_PUBLISH).await?, Vec::new());
        let job = Delivery::decode(Frame { first_byte: QOS_1_PUBLISH, body: &body }, Version::V5)?;
        Ack::new(AckKind::PubAck, job.packet_id, AckReason::Success).encode(Version::V5, &mut ack);
        worker.send(&ack).await?;
    }
    Ok(())
}

/// Waits until the leader has only the client that `publish` uses, and times that one meanwhile.
fn outlive_node(
    machines: &Machines,
    leader: usize,
    mut publish: impl FnMut() -> Result<()>,
) -> Result<[Reading; 2]> {
    let (vanished, mut longest) = (Instant::now(), Duration::ZERO);
    let ended_after = thread::scope(|scope| {
        let count = scope.spawn(|| {
            eventually(|| {
                ensure!(machines.connected(leader)? == 1, "the node's clients are still connected");
                Ok(vanished.elapsed())
            })
        });
        while !count.is_finished() {
            let asked = Instant::now();
            publish()?;
            longest = longest.max(asked.elapsed());
            thread::sleep(Duration::from_millis(2));
        }
        count.join().expect("the count has panicked")
    })?;
    ensure!(machines.leader()? == leader, "the lead has moved");
    Ok([
        Reading::time("node vanishes: until all are ended", ended_after),
        Reading::time("node vanishes: another client's longest wait", longest),
    ])
}
