//! The processes of a cluster, on the files that `divvy cluster init` writes for loopback addresses.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use divvy_mqtt::config::{Config, Overrides};
use serde_json::Value;
use tempfile::TempDir;

use super::failover::publish_once;
use super::jetstream::JetStream;
use crate::brokers::credentials::{self, CERTIFICATE_FILE, KEY_FILE};
use crate::brokers::{Kind, Rig, Setup, Transport, find_program};
use crate::generator::{Endpoint, LayerKind, Load, Traffic};
use crate::process::Process;

const NAMES: [&str; 3] = ["a", "b", "c"];
const TLS_PORT: u16 = 8883;
const PATIENCE: Duration = Duration::from_secs(60);

pub fn nats_server() -> Result<PathBuf> {
    let unpacked = concat!(env!("CARGO_MANIFEST_DIR"), "/target/nats/nats-server");
    find_program("NATS_SERVER", "nats-server").or_else(|_| find_program("NATS_SERVER", unpacked))
}

/// Repeats `attempt` until it succeeds.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
}

/// Dropping it kills the process with SIGKILL.
pub struct Daemon(Child);

impl Daemon {
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let log = File::create(log)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Self(command.spawn()?))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Machines are numbered from 0, and further numbers go round.
pub struct Machines {
    pub nodes: [Option<Daemon>; 3],
    pub servers: [Option<Daemon>; 3],
    hosts: [Ipv4Addr; 3],
    /// That of the second listener, if the nodes have one.
    tls: Option<LayerKind>,
    deadline: Instant,
    /// Last, so that the processes end before it is removed.
    home: TempDir,
}

impl Machines {
    /// Returns once each node is ready. All processes share all cores.
    pub fn with_nodes(rig: &Rig) -> Result<Self> {
        Self::start(rig, rig.unpinned_home()?, &Setup::default())
    }

    /// The same, but the leader has one core to itself, and all else shares the generator's.
    pub fn with_leader_apart(rig: &Rig, setup: &Setup) -> Result<Self> {
        let home = rig.unpinned_home()?;
        let Some(cores) = rig.cores() else { return Self::start(rig, home, setup) };
        cores.use_generator_core()?;
        let machines = Self::start(rig, home, setup)?;
        cores.give_broker_core_to(machines.process(machines.leader()?)?).map(|()| machines)
    }

    fn start(rig: &Rig, home: TempDir, setup: &Setup) -> Result<Self> {
        let mut machines = Self::with_servers(rig, home, |_, settings| settings)?;
        if setup.transport == Transport::Tls {
            machines.add_tls_listeners(setup)?;
        }
        for number in 0..3 {
            let (file, log) = (machines.file(number, "divvy.toml"), machines.file(number, "log"));
            fs::write(
                &file,
                [setup.keys, &fs::read_to_string(&file)?, &rig.options.toml].join("\n"),
            )?;
            machines.nodes[number] = Some(Daemon::spawn(&mut machines.divvy(number, &[])?, &log)?);
        }
        eventually(|| machines.await_standbys()).map(|()| machines)
    }

    fn add_tls_listeners(&mut self, setup: &Setup) -> Result<()> {
        self.tls = Some(credentials::write(self.home.path(), setup)?);
        let mut files = format!("cert = '../{CERTIFICATE_FILE}', key = '../{KEY_FILE}'");
        if setup.has_client_certificates {
            files += &format!(", client_ca = '../{CERTIFICATE_FILE}'");
        }
        for (number, host) in self.hosts.into_iter().enumerate() {
            let listener =
                format!("[[listener]]\nbind = '{host}:{TLS_PORT}'\ntls = {{ {files} }}\n");
            let file = self.file(number, "divvy.toml");
            fs::write(&file, fs::read_to_string(&file)? + &listener)?;
        }
        Ok(())
    }

    /// The servers' own MQTT listeners take the place of the nodes.
    pub fn with_nats_mqtt(rig: &Rig) -> Result<Self> {
        let machines = Self::with_servers(rig, rig.unpinned_home()?, |host, settings| {
            let open = settings.lines().filter(|line| !line.starts_with("authorization"));
            let mqtt = format!("mqtt {{ listen: \"{host}:1883\", stream_replicas: 3 }}");
            Vec::from_iter(open.chain([&*mqtt])).join("\n")
        })?;
        eventually(|| publish_once(machines.mqtt_address(0))).map(|()| machines)
    }

    fn with_servers(
        rig: &Rig,
        home: TempDir,
        adjust: impl Fn(Ipv4Addr, String) -> String,
    ) -> Result<Self> {
        // Addresses of their own, so that the usual ports are free.
        let (second, third) = (fastrand::u8(1..255), fastrand::u8(..));
        let hosts = [1, 2, 3].map(|last| Ipv4Addr::new(127, second, third, last));
        let deadline = Instant::now() + rig.options.timeout;
        let mut init = Command::new(Kind::Divvy.program()?);
        init.args(["cluster", "init", "--to"]).arg(home.path());
        run(init.args(hosts.map(|host| host.to_string())))?;
        let (nodes, servers) = Default::default();
        let mut machines = Self { nodes, servers, hosts, tls: None, deadline, home };
        for (number, host) in hosts.into_iter().enumerate() {
            let (file, log) =
                (machines.file(number, "nats.conf"), machines.file(number, "nats.log"));
            fs::write(&file, adjust(host, fs::read_to_string(&file)?))?;
            let mut server = Command::new(nats_server()?);
            machines.servers[number] = Some(Daemon::spawn(server.arg("--config").arg(file), &log)?);
        }
        Ok(machines)
    }

    fn file(&self, number: usize, name: &str) -> PathBuf {
        self.home.path().join(NAMES[number % 3]).join(name)
    }

    fn divvy(&self, number: usize, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(Kind::Divvy.program()?);
        command.args(arguments).arg("--config").arg(self.file(number, "divvy.toml"));
        Ok(command)
    }

    fn list(&self) -> Result<Vec<Value>> {
        let running = self.nodes.iter().position(Option::is_some).unwrap_or(0);
        Ok(serde_json::from_slice(&run(&mut self.divvy(running, &["cluster", "--json"])?)?)?)
    }

    /// Fails unless there is a leader, and both standbys have caught up with it and take clients.
    pub fn await_standbys(&self) -> Result<()> {
        let is_close = |node: &&Value| {
            node["ready"] == true && node["takes_clients"] == true && node["lag"].as_u64() < Some(5)
        };
        ensure!(self.list()?.iter().filter(is_close).count() == 3, "a node is not ready");
        publish_once(self.mqtt_address(self.leader()?))
    }

    pub fn leader(&self) -> Result<usize> {
        let nodes = self.list()?;
        let leader = nodes.iter().find(|node| node["role"] == "leader").context("no node leads")?;
        number_of(&leader["node"])
    }

    /// The machine whose NATS server leads the stream.
    pub fn stream_leader(&self) -> Result<usize> {
        number_of(
            &self.jetstream(0)?.request("$JS.API.STREAM.INFO.divvy", b"")?["cluster"]["leader"],
        )
    }

    pub fn hand_over(&self, to: usize) -> Result<()> {
        run(&mut self.divvy(to, &["cluster", "handover", NAMES[to % 3]])?).map(drop)
    }

    pub fn process(&self, number: usize) -> Result<Process> {
        Ok(Process(self.nodes[number % 3].as_ref().context("the node was killed")?.0.id()))
    }

    pub fn config(&self, number: usize) -> Result<Config> {
        Ok(Config::load(Some(&self.file(number, "divvy.toml")), &Overrides::default())?)
    }

    /// How many clients the leader has, if that is `number`.
    pub fn connected(&self, number: usize) -> Result<u64> {
        let status: Value =
            serde_json::from_slice(&run(&mut self.divvy(number, &["status", "--json"])?)?)?;
        status["clients"]["connected"].as_u64().context("the status has no count of clients")
    }

    pub fn mqtt_address(&self, number: usize) -> SocketAddr {
        (self.hosts[number % 3], 1883).into()
    }

    pub fn load(&self, number: usize, traffic: Traffic) -> Result<Load> {
        let (address, deadline) = (self.mqtt_address(number), self.deadline);
        Load::new(Endpoint { address, layer: LayerKind::None, logs_in: false, deadline }, traffic)
    }

    /// Has the clients that `load` connects from now on use TLS, if the nodes offer it.
    pub fn turn_devices_to(&self, number: usize, load: &mut Load) {
        let mut address = self.mqtt_address(number);
        if let Some(layer) = &self.tls {
            address.set_port(TLS_PORT);
            load.use_layer(layer.clone());
        }
        load.turn_to(address);
    }

    pub fn jetstream(&self, number: usize) -> Result<JetStream> {
        let password = fs::read_to_string(self.file(number, "nats.secret"))?;
        JetStream::connect((self.hosts[number % 3], 4222).into(), password.trim())
    }
}

fn number_of(name: &Value) -> Result<usize> {
    NAMES.iter().position(|known| name == known).context("no such machine")
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
