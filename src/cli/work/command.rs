//! Running the command for one job.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;

use super::answers::Answer;
use super::job::Job;
use super::tell;

/// `EX_DATAERR` of sysexits.h: the input is wrong, so trying again would not help.
const BAD_JOB: i32 = 65;
const REASON_BYTES: usize = 1000;
/// A process that the command left behind may keep its standard error open.
const STRAGGLER_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Command {
    program: OsString,
    arguments: Vec<OsString>,
}

/// Kills the command's process group if it is dropped while the command runs.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let group = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        group.inspect(|&group| _ = kill_process_group(group, Signal::KILL));
    }
}

impl Command {
    /// Finds a misspelt program now, before it has used up the attempts of any job.
    pub fn find(words: &[OsString]) -> Result<Self, String> {
        let (program, arguments) = words.split_first().ok_or("no command is given")?;
        let is_program = |path: PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let is_found = match std::env::var_os("PATH") {
            _ if program.as_encoded_bytes().contains(&b'/') => is_program(program.into()),
            Some(path) => std::env::split_paths(&path).any(|it| is_program(it.join(program))),
            None => true,
        };
        match is_found {
            true => Ok(Self { program: program.clone(), arguments: arguments.into() }),
            false => Err(format!("cannot run {}: no such program", Path::new(program).display())),
        }
    }

    /// An error means that no job can be run.
    pub async fn run(self, job: Job) -> Result<Answer, String> {
        let mut running = match self.start(&job) {
            Ok(child) => Running(child),
            Err(error) => return self.excuse(&job, &error),
        };
        let (topic, mut last_words) = (job.topic, Vec::new());
        drop(job.payload);
        let status = {
            let mut relay = Box::pin(relay(running.0.stderr.take(), &mut last_words));
            tokio::select! {
                () = &mut relay => running.0.wait().await,
                status = running.0.wait() => {
                    _ = timeout(STRAGGLER_TIMEOUT, relay).await;
                    status
                }
            }
        };
        let status = status.map_err(|error| format!("cannot wait for the command: {error}"))?;
        Ok(match status.code() {
            Some(0) => Answer::Done,
            Some(BAD_JOB) => {
                tell(format_args!("a job on {topic} has failed for good ({status})"));
                Answer::Fail(reason(&last_words).unwrap_or_else(|| status.to_string()))
            }
            _ => {
                tell(format_args!("a job on {topic} has failed ({status})"));
                Answer::Retry
            }
        })
    }

    fn start(&self, job: &Job) -> io::Result<Child> {
        // Through a pipe, a command that outlives this process would take half a payload for all.
        let mut input = File::from(memfd_create("job", MemfdFlags::CLOEXEC)?);
        input.write_all(&job.payload)?;
        input.rewind()?;
        let mut command = tokio::process::Command::new(&self.program);
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(Job::owns_variable) {
                command.env_remove(name);
            }
        }
        command.args(&self.arguments).envs(&job.environment).stdin(input).stderr(Stdio::piped());
        // In a group of its own, so that Ctrl-C lets it finish.
        command.process_group(0).spawn()
    }

    fn excuse(&self, job: &Job, error: &io::Error) -> Result<Answer, String> {
        let excuse = format!("cannot run {}: {error}", Path::new(&self.program).display());
        let answer = match error.kind() {
            ErrorKind::NotFound | ErrorKind::PermissionDenied => return Err(excuse),
            ErrorKind::ArgumentListTooLong => Answer::Fail(
                "the job's properties are too large for a command's environment".into(),
            ),
            _ => Answer::Retry,
        };
        tell(format_args!("a job on {} has failed: {excuse}", job.topic));
        Ok(answer)
    }
}

/// Lets this process open enough files for `count` commands at once, since a job that cannot start
/// uses up its attempts. Commands inherit the limit, so it is raised no further.
pub fn make_room_for(count: u16) -> Result<(), String> {
    // A pipe and a pidfd for each, and some for the connection and for starting one.
    let needed = 2 * u64::from(count) + 32;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_none_or(|current| current >= needed) {
        return Ok(());
    }
    setrlimit(Resource::Nofile, Rlimit { current: Some(needed), ..limit })
        .map_err(|_| format!("-j {count} needs {needed} open files, which is over `ulimit -Hn`"))
}

/// Copies the command's standard error to ours, and keeps the end of it.
async fn relay(source: Option<ChildStderr>, end: &mut Vec<u8>) {
    let Some(mut source) = source else { return };
    let (mut chunk, mut output) = (vec![0; 64 << 10], tokio::io::stderr());
    while let Ok(count @ 1..) = source.read(&mut chunk).await {
        end.extend_from_slice(&chunk[..count]);
        end.drain(..end.len().saturating_sub(REASON_BYTES));
        _ = output.write_all(&chunk[..count]).await;
        _ = output.flush().await;
    }
}

/// The text in `bytes`, which may be binary or begin within a character.
fn reason(bytes: &[u8]) -> Option<String> {
    let text = String::from_iter(bytes.utf8_chunks().map(|chunk| chunk.valid())).replace('\0', "");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
