//! The `divvy` binary as a child process.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tempfile::TempDir;

use super::broker::FREE_PORTS;
use super::{Client, Connect, eventually};

pub struct Daemon {
    child: Child,
    /// The working folder, which holds divvy.toml and the log.
    folder: TempDir,
}

impl Daemon {
    /// Serves on a free port, with these lines in the configuration file.
    pub fn serve(settings: &str) -> Self {
        Self::run("serve --config divvy.toml", &format!("{FREE_PORTS}{settings}"))
    }

    pub fn run(arguments: &str, config: &str) -> Self {
        Self::run_with(arguments, config, |_| {})
    }

    /// `prepare` may add to the environment.
    pub fn run_with(arguments: &str, config: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("divvy.toml"), config).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_divvy"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&folder)
            .env_clear()
            .env("HOME", folder.path())
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .stderr(File::create(folder.path().join("stderr")).unwrap());
        prepare(&mut command);
        Self { child: command.spawn().unwrap(), folder }
    }

    /// Replaces the configuration file, and sends SIGHUP.
    pub fn reload(&self, config: &str) {
        fs::write(self.folder.path().join("divvy.toml"), config).unwrap();
        self.signal(Signal::HUP);
    }

    /// Waits for the first line that holds `text`.
    #[track_caller]
    pub fn logged(&self, text: &str) -> String {
        eventually(text, || self.log().lines().find(|line| line.contains(text)).map(Into::into))
    }

    /// The complete lines that have been written to standard error.
    pub fn log(&self) -> String {
        let mut log = fs::read_to_string(self.folder.path().join("stderr")).unwrap();
        log.truncate(log.rfind('\n').unwrap_or(0));
        log
    }

    /// Waits until `count` listeners have been announced.
    pub fn addresses(&self, count: usize) -> Vec<SocketAddr> {
        eventually("the listeners to be logged", || {
            let addresses: Vec<SocketAddr> = (self.log().split("listening address=").skip(1))
                .map(|rest| rest.split_whitespace().next().unwrap().parse().unwrap())
                .collect();
            (addresses.len() >= count).then_some(addresses)
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.addresses(1)[0]
    }

    #[track_caller]
    pub fn client(&self, client_id: &str) -> Client {
        Client::connect(self.address(), &Connect::new(client_id)).expect("CONNECT was refused")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("divvy to exit", || self.child.try_wait().unwrap())
    }

    pub fn peak_memory_mib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        rest.split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }

    pub fn limit_open_files(&self, count: usize) {
        self.limit(Resource::Nofile, count as u64);
    }

    pub fn limit(&self, resource: Resource, most: u64) {
        let limit = Rlimit { current: Some(most), maximum: Some(most) };
        prlimit(Some(Pid::from_child(&self.child)), resource, limit).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("divvy's log:\n{}", self.log());
        }
    }
}
