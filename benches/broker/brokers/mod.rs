//! Starting and ending brokers, each on a free loopback port with a folder of its own.

pub mod credentials;
mod settings;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::generator::{Endpoint, Load, Shape, Traffic};
use crate::options::Options;
use crate::process::{self, Cores, Process};
use settings::Settings;
pub use settings::{Setup, Transport};

const LOG_FILE: &str = "log";
const START_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// In the order of the table's columns: divvy, then the fastest peer first.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Divvy,
    Flashmq,
    Mosquitto,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Divvy => "divvy",
            Self::Flashmq => "flashmq",
            Self::Mosquitto => "mosquitto",
        }
    }

    pub fn program(self) -> Result<PathBuf> {
        let usual = if self == Self::Divvy { env!("CARGO_BIN_EXE_divvy") } else { self.name() };
        find_program(&self.name().to_uppercase(), usual)
    }
}

/// The one that `variable` names, or else `usual`. A name without a folder is looked for on PATH.
pub fn find_program(variable: &str, usual: &str) -> Result<PathBuf> {
    let name = PathBuf::from(env::var_os(variable).unwrap_or(usual.into()));
    let path = env::var_os("PATH").unwrap_or_default();
    let found = match name.components().count() {
        1 => env::split_paths(&path).map(|folder| folder.join(&name)).find(|it| it.is_file()),
        _ => name.is_file().then(|| name.clone()),
    };
    Ok(std::path::absolute(found.with_context(|| format!("no {} found", name.display()))?)?)
}

/// What all runs share.
pub struct Rig {
    pub options: Options,
    pub kinds: Vec<Kind>,
    cores: Option<Cores>,
    broker_threads: usize,
}

impl Rig {
    pub fn new(options: Options) -> Result<Self> {
        options.brokers.iter().try_for_each(|kind| kind.program().map(drop))?;
        let mut kinds = Kind::value_variants().to_vec();
        kinds.retain(|kind| match &options.brokers[..] {
            [] => *kind == Kind::Divvy || kind.program().is_ok(),
            chosen => chosen.contains(kind),
        });
        process::allow_many_sockets()?;
        fs::create_dir_all(&options.folder)?;
        let cores = if options.unpinned { None } else { Cores::pick()? };
        let all_cores = thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self { options, kinds, cores, broker_threads: cores.map_or(all_cores, |_| 1) })
    }

    /// A folder for processes that share all cores with each other and with the generator.
    pub fn unpinned_home(&self) -> Result<TempDir> {
        self.cores.map(Cores::unpin).transpose()?;
        Ok(tempfile::tempdir_in(self.options.folder.canonicalize()?)?)
    }

    /// `None` if nothing is pinned.
    pub fn cores(&self) -> Option<Cores> {
        self.cores
    }

    pub fn start(&self, kind: Kind, setup: &Setup) -> Result<Broker> {
        let home = tempfile::tempdir_in(self.options.folder.canonicalize()?)?;
        let [address, spare_address] = free_addresses()?;
        let endpoint = Endpoint {
            address,
            layer: credentials::write(home.path(), setup)?,
            logs_in: setup.users > 0,
            deadline: Instant::now() + self.options.timeout,
        };
        let settings = Settings {
            setup,
            home: home.path(),
            address,
            spare_address,
            threads: self.broker_threads,
            extra_toml: &self.options.toml,
        };
        let log = File::create(home.path().join(LOG_FILE))?;
        let mut command = Command::new(kind.program()?);
        command.args(settings.write(kind)?).current_dir(&home).stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log);
        let running = Running::spawn(&mut command, self.cores)?;
        let mut broker = Broker { running, command, cores: self.cores, endpoint, home };
        broker.await_first_connack().map(|()| broker)
    }
}

/// Both are held at once, so that they differ.
fn free_addresses() -> io::Result<[SocketAddr; 2]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (first, second) = (bind()?, bind()?);
    Ok([first.local_addr()?, second.local_addr()?])
}

pub struct Broker {
    /// First, so that the process ends before its folder is removed.
    running: Running,
    command: Command,
    cores: Option<Cores>,
    endpoint: Endpoint,
    home: TempDir,
}

impl Broker {
    pub fn process(&self) -> Process {
        Process(self.running.child.id())
    }

    pub fn address(&self) -> SocketAddr {
        self.endpoint.address
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data_folder(&self) -> PathBuf {
        self.home().join(settings::DATA_FOLDER)
    }

    /// From exec to the first CONNACK.
    pub fn start_time(&self) -> Duration {
        self.running.start_time
    }

    pub fn load(&self, traffic: Traffic) -> Result<Load> {
        Load::new(self.endpoint.clone(), traffic)
    }

    /// One of divvy's commands, aimed at this broker.
    pub fn prepare_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.command.get_program());
        command.args(arguments).arg("--config").arg(self.home().join(settings::DIVVY_FILE));
        command
    }

    /// Runs such a command, and returns what it prints.
    pub fn command(&self, arguments: &[&str]) -> Result<String> {
        let output = self.prepare_command(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// For divvy with `Setup::users`: empties the password file, so that the same logins have to be
    /// known in another way, and reloads with `settings` after the keys of `[auth]`.
    pub fn replace_logins(&self, settings: &str) -> Result<()> {
        let file = self.home().join(settings::DIVVY_FILE);
        fs::write(self.home().join(credentials::PASSWORD_FILE), "")?;
        fs::write(&file, fs::read_to_string(&file)? + settings)?;
        self.command(&["reload"]).map(drop)
    }

    pub fn kill_and_restart(&mut self) -> Result<()> {
        self.running.kill();
        self.running = Running::spawn(&mut self.command, self.cores)?;
        self.await_first_connack()
    }

    fn await_first_connack(&mut self) -> Result<()> {
        let mut probe = self.load(Traffic { root: "probe", ..Traffic::new(Shape::Pairs, 1, 1) })?;
        while let Err(error) = probe.connect_publishers() {
            if let Some(status) = self.running.child.try_wait()? {
                let log = fs::read_to_string(self.home().join(LOG_FILE))?;
                let last_lines = Vec::from_iter(log.lines().rev().take(2).map(str::trim));
                let last_words = Vec::from_iter(last_lines.into_iter().rev()).join(" ");
                bail!("the broker did not start ({status}): {last_words}");
            }
            if error.downcast_ref().map(io::Error::kind) != Some(ErrorKind::ConnectionRefused) {
                return Err(error.context("the first client could not connect"));
            }
            ensure!(Instant::now() < self.endpoint.deadline, "the broker never listened");
            thread::sleep(START_POLL_INTERVAL);
        }
        self.running.start_time = self.running.spawned.elapsed();
        Ok(())
    }
}

/// A child that does not outlive this value.
struct Running {
    child: Child,
    spawned: Instant,
    start_time: Duration,
}

impl Running {
    fn spawn(command: &mut Command, cores: Option<Cores>) -> Result<Self> {
        let mut spawn = || {
            let spawned = Instant::now();
            Ok(Self { child: command.spawn()?, spawned, start_time: Duration::ZERO })
        };
        match cores {
            Some(cores) => cores.on_broker_core(spawn)?,
            None => spawn(),
        }
    }

    /// SIGKILL, so the broker gets no chance to save anything.
    fn kill(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
