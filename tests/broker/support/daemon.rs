//! The `divvy` binary as a child process.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use divvy_mqtt::admin::model::Status;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit, setrlimit};
use tempfile::TempDir;

use super::broker::FREE_PORTS;
use super::{Client, Connect, eventually};

/// How much of the log a failing test shows.
const LINES_SHOWN: usize = 50;

/// `$DIVVY`, or the one that was built with the tests.
fn binary() -> PathBuf {
    let built = env!("CARGO_BIN_EXE_divvy");
    path::absolute(std::env::var_os("DIVVY").unwrap_or_else(|| built.into())).unwrap()
}

/// For this process, and for those that it starts.
pub fn allow_open_files(needed: usize) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    assert!(maximum.is_none_or(|it| it >= needed as u64), "`ulimit -Hn` must be {needed} or more");
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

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
        let mut command = Command::new(binary());
        command.env_clear();
        Self::spawn(command, arguments, config, prepare)
    }

    /// Serves from this file. An allocation that takes it past `cap_mib` fails, which ends it.
    pub fn serve_within(cap_mib: usize, config: &str) -> Self {
        let mut shell = Command::new("/bin/sh");
        let script = format!("ulimit -d {} && exec \"$0\" \"$@\"", cap_mib << 10);
        // The cap counts what is reserved, and the allocator would reserve 1 GiB at a time.
        shell
            .env_clear()
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .args(["-c", &script])
            .arg(binary());
        Self::spawn(shell, "serve --config divvy.toml", config, |_| {})
    }

    fn spawn(
        mut command: Command,
        arguments: &str,
        config: &str,
        prepare: impl FnOnce(&mut Command),
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("divvy.toml"), config).unwrap();
        command
            .args(arguments.split_whitespace())
            .current_dir(&folder)
            .env("HOME", folder.path())
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .stderr(File::create(folder.path().join("stderr")).unwrap());
        prepare(&mut command);
        Self { child: command.spawn().unwrap(), folder }
    }

    /// What `divvy status` says of the broker that runs in `data_dir`.
    pub fn status(data_dir: &Path) -> Status {
        let mut command = Self::run_with("status --json --data-dir", "", |it| _ = it.arg(data_dir));
        assert!(command.wait().success(), "divvy status failed");
        serde_json::from_slice(&fs::read(command.folder.path().join("stdout")).unwrap()).unwrap()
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
        self.memory_kib("VmHWM") / 1024
    }

    /// A field of /proc/PID/status.
    pub fn memory_kib(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let (_, rest) = status.split_once(&format!("{field}:")).expect("divvy has ended");
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Whether SIGSTOP has reached every thread.
    pub fn is_stopped(&self) -> bool {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        threads.all(|thread| {
            let status = fs::read_to_string(thread.unwrap().path().join("status"));
            status.is_ok_and(|status| status.contains("State:\tT"))
        })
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
            let log = self.log();
            let lines = Vec::from_iter(log.lines());
            let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            eprintln!("the end of divvy's log:\n{}", last.join("\n"));
        }
    }
}
