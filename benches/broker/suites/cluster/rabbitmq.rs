//! A quorum queue on three nodes of RabbitMQ, with no consumer.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{fs, thread};

use anyhow::Result;

use super::amqp::Publisher;
use super::machines::{Daemon, eventually};
use crate::brokers::{Rig, find_program};
use crate::generator::Traffic;
use crate::reading::Reading;

pub fn server() -> Result<PathBuf> {
    // The one on Debian's PATH would run as the system's service.
    find_program("RABBITMQ_SERVER", "/usr/lib/rabbitmq/bin/rabbitmq-server")
}

/// With as many publishers as divvy gets, and as many messages under way.
pub fn fill(rig: &Rig, traffic: Traffic) -> Result<Vec<Reading>> {
    let (home, registry_port) = (rig.unpinned_home()?, free_address()?.port().to_string());
    let mut registry = Command::new("epmd");
    registry.args(["-address", "127.0.0.1", "-port", &registry_port]);
    let _registry = Daemon::spawn(&mut registry, &home.path().join("epmd.log"))?;
    let nodes = (0..3).map(|number| start_node(home.path(), number, &registry_port));
    let nodes = nodes.collect::<Result<Vec<_>>>()?;

    let publishers = (0..traffic.publishers).map(|_| Publisher::connect(nodes[0].1));
    let publishers = publishers.collect::<Result<Vec<_>>>()?;
    let (started, duration) = (Instant::now(), rig.options.duration);
    let publish = move |mut publisher: Publisher| -> Result<u64> {
        let payload = vec![b'x'; traffic.payload_size];
        while started.elapsed() < duration {
            publisher.publish(&payload, traffic.batch())?;
        }
        Ok(publisher.confirmed())
    };
    let threads =
        Vec::from_iter(publishers.into_iter().map(|it| thread::spawn(move || publish(it))));
    let counts = threads.into_iter().map(|thread| thread.join().expect("a publisher has panicked"));
    let confirmed = counts.sum::<Result<u64>>()?;
    Ok(vec![Reading::rate(
        "RabbitMQ's quorum queue, messages",
        confirmed as f64,
        started.elapsed(),
    )])
}

/// Returns once it has joined the first node, and listens.
fn start_node(home: &Path, number: usize, registry_port: &str) -> Result<(Daemon, SocketAddr)> {
    let (address, file) = (free_address()?, home.join(format!("{number}.conf")));
    let settings = [
        &format!("listeners.tcp.1 = {address}"),
        "distribution.listener.interface = 127.0.0.1",
        "cluster_formation.peer_discovery_backend = classic_config",
        "cluster_formation.classic_config.nodes.1 = rabbit0@localhost",
    ];
    fs::write(&file, settings.join("\n") + "\n")?;
    let mut node = Command::new(server()?);
    node.env("HOME", home)
        // The script then becomes the server, and not its parent.
        .env("RUNNING_UNDER_SYSTEMD", "true")
        .env("ERL_EPMD_PORT", registry_port)
        .env("RABBITMQ_NODENAME", format!("rabbit{number}@localhost"))
        .env("RABBITMQ_DIST_PORT", free_address()?.port().to_string())
        .env("RABBITMQ_CONFIG_FILE", file)
        .env("RABBITMQ_ENABLED_PLUGINS_FILE", home.join("no-plugins"))
        .env("RABBITMQ_MNESIA_BASE", home)
        .env("RABBITMQ_LOG_BASE", home);
    let node = Daemon::spawn(&mut node, &home.join(format!("{number}.log")))?;
    eventually(|| Ok(TcpStream::connect(address)?)).map(|_| (node, address))
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
