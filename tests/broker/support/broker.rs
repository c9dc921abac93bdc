//! The real server, inside the test's process.

use std::net::SocketAddr;
use std::path::PathBuf;

use divvy_mqtt::broker::ClientReport;
use divvy_mqtt::config::{Config, Overrides};
use divvy_mqtt::server::Server;
use tempfile::TempDir;

use super::{Client, Connect, Message, Version};

/// Keeps parallel tests, and a broker that the developer has running, off each other's ports.
pub const FREE_PORTS: &str = "admin.bind = '127.0.0.1:0'\nlistener = [{ bind = '127.0.0.1:0' }]\n";

/// A whole file with one listener, on a free port and with these keys.
pub fn listener(keys: &str, settings: &str) -> String {
    format!("admin.bind = '127.0.0.1:0'\n{settings}\n[[listener]]\nbind = '127.0.0.1:0'\n{keys}")
}

fn parse(text: &str, folder: &TempDir) -> Config {
    let overrides =
        Overrides { data_dir: Some(folder.path().join("data")), ..Overrides::default() };
    Config::parse(text, &folder.path().join("divvy.toml"), &overrides).unwrap()
}

pub struct Broker {
    // Declared first, so that it stops before its folder is removed.
    server: Server,
    folder: TempDir,
}

impl Broker {
    pub fn start() -> Self {
        Self::with("")
    }

    /// Starts with these lines in the configuration file.
    pub fn with(settings: &str) -> Self {
        Self::configured(&format!("{FREE_PORTS}{settings}"))
    }

    /// Starts with one listener, on a free port and with these keys.
    pub fn listening(keys: &str, settings: &str) -> Self {
        Self::configured(&listener(keys, settings))
    }

    /// Starts from this file, which must choose free ports.
    pub fn configured(text: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), text)
    }

    /// Stops, and starts on the same data with these lines in the configuration file.
    pub fn restart_with(self, settings: &str) -> Self {
        self.server.stop().unwrap();
        Self::start_in(self.folder, &format!("{FREE_PORTS}{settings}"))
    }

    fn start_in(folder: TempDir, text: &str) -> Self {
        let config = parse(text, &folder);
        let listeners = divvy_mqtt::net::bind(&config).unwrap();
        Self { server: Server::start(config, listeners).unwrap(), folder }
    }

    /// Returns the keys that need a restart, or why the file was turned down.
    pub fn reload(&self, text: &str) -> Result<Vec<&str>, String> {
        self.server.reload(parse(text, &self.folder)).map_err(|error| error.to_string())
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// What the broker knows of this client.
    #[track_caller]
    pub fn report(&self, client_id: &str) -> ClientReport {
        self.server.broker().client(client_id, self.server.broker().now()).expect("no such client")
    }

    pub fn stop(self) {
        self.server.stop().unwrap();
    }

    pub fn address(&self) -> SocketAddr {
        self.server.addresses()[0]
    }

    pub fn data_dir(&self) -> PathBuf {
        self.server.broker().context.config().data_dir.clone()
    }

    pub fn open(&self, version: Version) -> Client {
        Client::open(self.address(), version)
    }

    #[track_caller]
    pub fn connect(&self, connect: &Connect) -> Client {
        Client::connect(self.address(), connect).expect("CONNECT was refused")
    }

    /// The reason code with which this CONNECT is refused.
    #[track_caller]
    pub fn refusal(&self, connect: &Connect) -> u8 {
        Client::connect(self.address(), connect).err().expect("CONNECT was accepted")
    }

    /// A new MQTT 5 client with a clean session of its own.
    #[track_caller]
    pub fn client(&self) -> Client {
        self.connect(&Connect::new(""))
    }

    #[track_caller]
    pub fn subscriber(&self, filter: &str, options: u8) -> Client {
        self.subscriber_as(&Connect::new(""), filter, options)
    }

    #[track_caller]
    pub fn subscriber_as(&self, connect: &Connect, filter: &str, options: u8) -> Client {
        let mut client = self.connect(connect);
        client.subscribe(filter, options);
        client
    }

    /// Publishes from a connection made for this one message.
    #[track_caller]
    pub fn publish(&self, message: Message) {
        self.client().publish(message);
    }

    #[track_caller]
    pub fn publish_all(&self, messages: Vec<Message>) {
        self.client().publish_all(messages);
    }
}
