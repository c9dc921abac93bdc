//! A real carrier, links and broker on loopback. The tests themselves say who leads.

mod flow;
mod trust;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;
use tokio::sync::watch;

use super::{Carrier, Route};
use crate::broker::Broker;
use crate::clock::Time;
use crate::cluster::Directory;
use crate::config::{Cluster, Config, Overrides};
use crate::net::link::{Credentials, Dialer, Downlinks};
use crate::net::{Certificates, Reception, Workers, bind, bind_for_nodes};
use crate::protocol::Frame;
use crate::store::{Options, SimulatedDisk, Store};

const PATIENCE: Duration = Duration::from_secs(60);
const LISTENER: &str = "listener = [{ bind = '127.0.0.1:0' }]";
const SECRET: &str = "secret_file = 'secret'";
const PING: &[u8] = b"\xC0\0";
const PONG: &[u8] = b"\xD0\0";

/// The files and the directory that all nodes share.
struct Plant {
    folder: TempDir,
    directory: watch::Sender<Directory>,
}

impl Plant {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("secret"), "s".repeat(32)).unwrap();
        Self { folder, directory: watch::Sender::default() }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn config(&self, node: &str, settings: &str, proof: &str) -> Config {
        let text = format!(
            "data_dir = 'unused'\n{settings}\n[cluster]\nname = 'plant'\nnode = '{node}'\n\
             nats = ['unused']\nassume_synced = true\nbind = '127.0.0.1:1'\n{proof}"
        );
        Config::parse(&text, &self.path().join("divvy.toml"), &Overrides::default()).unwrap()
    }

    fn dialer(&self, node: &str, proof: &str) -> Dialer {
        let cluster = self.config(node, "", proof).cluster.unwrap();
        Dialer::new(&cluster, credentials(&cluster))
    }

    fn announce(&self, node: &str, address: impl ToString) {
        self.directory.send_modify(|it| _ = it.addresses.insert(node.into(), address.to_string()));
    }

    fn elect(&self, node: &str, address: SocketAddr) {
        self.announce(node, address);
        self.directory.send_modify(|it| it.leader = Some(node.into()));
    }

    fn leader(&self, node: &str, settings: &str, proof: &str) -> Leader {
        let config = self.config(node, settings, proof);
        let cluster = config.cluster.clone().unwrap();
        let socket = bind_for_nodes(([127, 0, 0, 1], 0).into(), &config).unwrap();
        let certificates = Certificates::load(&config.listeners).unwrap();
        let (store, recovered) = Store::open(SimulatedDisk::new(0), Options::default()).unwrap();
        let broker = Broker::open(config, store, recovered, Time::ZERO).unwrap();
        let workers = Workers::start(broker.context.clone()).unwrap();
        let (reception, directory) =
            (Reception::new(broker.clone(), certificates), self.directory.subscribe());
        let no_admin = Box::new(|_: &str, _| {});
        let links = Downlinks::new(reception, &cluster, credentials(&cluster), directory, no_admin);
        let address = socket.address;
        links.serve(socket, workers.runtimes()).unwrap();
        self.elect(node, address);
        Leader { broker, workers, links, address }
    }

    fn standby(&self, settings: &str) -> Standby {
        let config = self.config("standby", settings, SECRET);
        let route = Route::new(self.dialer("standby", SECRET), self.directory.subscribe());
        let (listeners, certificates) =
            (bind(&config).unwrap(), Certificates::load(&config.listeners));
        let addresses = listeners.iter().map(|listener| listener.address).collect();
        let carrier = Carrier::start(listeners, config, certificates.unwrap(), Some(route.clone()));
        Standby { carrier: carrier.unwrap(), route, addresses }
    }
}

fn credentials(cluster: &Cluster) -> Credentials {
    Credentials::load(&cluster.link.as_ref().unwrap().proof).unwrap()
}

/// Dropping it is a crash.
struct Leader {
    broker: Arc<Broker>,
    workers: Workers,
    links: Arc<Downlinks>,
    address: SocketAddr,
}

impl Leader {
    fn connected(&self) -> usize {
        self.broker.services.connected_count()
    }
}

struct Standby {
    carrier: Carrier,
    route: Arc<Route>,
    addresses: Vec<SocketAddr>,
}

impl Standby {
    fn socket(&self, listener: usize) -> Client {
        let socket = TcpStream::connect(self.addresses[listener]).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        Client(socket)
    }

    fn client(&self, id: &str) -> Client {
        let mut client = self.socket(0);
        client.send(&connect(id));
        assert_eq!(client.connack(), 0);
        client
    }
}

struct Client(TcpStream);

impl Client {
    fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    fn packet(&mut self) -> Vec<u8> {
        let mut header = Vec::new();
        loop {
            header.extend(self.take(1));
            if let Some(size) = Frame::claimed_size(&header).unwrap() {
                let body = self.take(size - header.len());
                return [header, body].concat();
            }
        }
    }

    /// Its reason code.
    fn connack(&mut self) -> u8 {
        let packet = self.packet();
        assert_eq!(packet[0], 0x20);
        packet[3]
    }

    fn ping(&mut self) {
        self.send(PING);
        assert_eq!(self.packet(), PONG);
    }

    fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.0.read_to_end(&mut rest).unwrap();
        rest
    }
}

fn packet(first_byte: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let (mut packet, mut length) = (vec![first_byte], body.len());
    while length > 127 {
        packet.push(length as u8 | 0x80);
        length >>= 7;
    }
    [packet, vec![length as u8], body].concat()
}

fn connect(id: &str) -> Vec<u8> {
    packet(0x10, &[b"\0\x04MQTT\x05\x02\0\0\0\0", &[id.len() as u8], id.as_bytes()])
}

fn until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await.unwrap() })
}
