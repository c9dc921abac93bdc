//! `divvy work`, through the real binary.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use divvy_mqtt::group::{Group, GroupName};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::*;

const JOBS: &str = "$share/workers/jobs/#";
const KEPT: &str = "[[group]]\nname = 'workers'\nfilter = 'jobs/#'\nkeep = true\n";
/// Prints its job, and lasts until the file `go` exists or the test is over.
const GATED: &str = "cat; echo; while [ ! -e go ] && [ -e stdout ]; do sleep 0.01; done";

struct Worker {
    child: Child,
    folder: TempDir,
}

impl Worker {
    fn start(broker: &Broker, options: &[&str], script: &str) -> Self {
        let address = broker.address().to_string();
        Self::run(&[&["-b", &address], options, &[JOBS, "--", "sh", "-c", script]].concat())
    }

    fn run(arguments: &[&str]) -> Self {
        Self::run_after("true", arguments)
    }

    fn run_after(shell_line: &str, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        let mut command = Command::new("sh");
        let script = format!("{shell_line} && exec \"$0\" \"$@\"");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_divvy")]);
        command.arg("work").args(arguments).current_dir(&folder).env("DIVVY_PROPERTY_OLD", "old");
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Self { child, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    #[track_caller]
    fn await_lines(&self, count: usize) {
        eventually("jobs", || (self.read("stdout").matches('\n').count() >= count).then_some(()));
    }

    #[track_caller]
    fn await_news(&self, text: &str) {
        eventually(text, || self.read("stderr").contains(text).then_some(()));
    }

    fn open_gate(&self) {
        File::create(self.path("go")).unwrap();
    }

    fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    #[track_caller]
    fn wait(&mut self) -> ExitStatus {
        eventually("the worker to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn group(broker: &Broker) -> Arc<Group> {
    broker.server().broker().router.groups.get(&GroupName::new("workers", "jobs/#")).unwrap()
}

/// Waiting, in flight, completed and dead.
#[track_caller]
fn await_counts(broker: &Broker, expected: [u64; 4]) {
    eventually("the counts", || {
        let it = group(broker).report();
        ([it.backlog, it.in_flight, it.totals.completed.total(), it.dead] == expected).then_some(())
    });
}

#[test]
fn a_job_reaches_its_command_as_data_and_never_as_a_shell_line() {
    let broker = Broker::with(KEPT);
    let property = |name: &str, value: &str| UserProperty((name.into(), value.into()));
    let payload = Vec::from_iter((0..=255).cycle().take(300_000));
    let job = Message::new("jobs/$(touch x)", payload.clone())
        .with(property("trace-id", "`touch x`"))
        .with(property("PATH", "/nowhere"))
        .with(ContentType("image/png".into()))
        .with(ResponseTopic("replies".into()));
    broker.publish_all(vec![job]);
    let worker = Worker::start(&broker, &[], "cat > payload; env | grep ^DIVVY_ | LC_ALL=C sort");
    await_counts(&broker, [0, 0, 1, 0]);
    assert!(fs::read(worker.path("payload")).unwrap() == payload && !worker.path("x").exists());
    let expected = r#"DIVVY_ATTEMPT=1
DIVVY_CONTENT_TYPE=image/png
DIVVY_PROPERTIES=[["trace-id","`touch x`"],["PATH","/nowhere"]]
DIVVY_PROPERTY_PATH=/nowhere
DIVVY_PROPERTY_TRACE_ID=`touch x`
DIVVY_RESPONSE_TOPIC=replies
DIVVY_TOPIC=jobs/$(touch x)
"#;
    assert_eq!(worker.read("stdout"), expected);
}

#[test]
fn the_exit_status_is_the_answer() {
    let broker = Broker::with(&format!("{KEPT}retry_delay = '0s'"));
    broker.publish_all(["flaky", "bad"].map(|it| Message::new("jobs/a", it)).into());
    let script = r#"case $(cat)$DIVVY_ATTEMPT in
        flaky1) exit 1;; flaky2) kill -9 $$;; flaky3) echo recovered;;
        *) seq 5000 >&2; printf '\377no such photo\n' >&2; exit 65;;
    esac"#;
    let worker = Worker::start(&broker, &[], script);
    await_counts(&broker, [0, 0, 1, 1]);
    assert_eq!(worker.read("stdout"), "recovered\n");
    assert!(worker.read("stderr").contains("\n2500\n"));

    let letters = eventually("the dead letter", || {
        group(&broker).peek(divvy_mqtt::group::Listing::DeadLetters, 0, 1).ok()
    });
    let reason = &letters[0].options.dead_letter().unwrap().reason;
    assert!(reason.ends_with("5000\nno such photo") && reason.len() <= 1000, "{reason}");
}

#[test]
fn sigterm_finishes_the_jobs_that_are_running_and_takes_no_more() {
    let broker = Broker::with(KEPT);
    broker.publish_all(numbered("jobs/a", 10));
    let mut worker = Worker::start(&broker, &["-j", "3"], GATED);
    worker.await_lines(3);
    await_counts(&broker, [7, 3, 0, 0]);
    worker.terminate();
    worker.await_news("finishing");
    worker.open_gate();
    assert!(worker.wait().success());
    await_counts(&broker, [7, 0, 3, 0]);
}

#[test]
fn a_second_signal_gives_the_jobs_back() {
    let broker = Broker::with(KEPT);
    broker.publish_all(numbered("jobs/a", 2));
    let mut worker = Worker::start(&broker, &[], GATED);
    worker.await_lines(1);
    worker.terminate();
    worker.await_news("finishing");
    worker.terminate();
    assert_eq!(worker.wait().code(), Some(1));
    await_counts(&broker, [2, 0, 0, 0]);
}

#[test]
fn heartbeats_carry_a_job_past_the_ack_timeout() {
    let broker = Broker::with(&format!("{KEPT}ack_timeout = '2s'\nmax_attempts = 1"));
    broker.publish_all(numbered("jobs/a", 1));
    let _worker = Worker::start(&broker, &[], "sleep 3");
    await_counts(&broker, [0, 0, 1, 0]);
    assert_eq!(group(&broker).report().totals.dead_lettered, 0);
}

#[test]
fn a_job_that_outlasts_its_connection_is_answered_on_the_next_and_not_run_again() {
    let broker = Broker::with(KEPT);
    broker.publish_all(numbered("jobs/a", 2));
    let worker = Worker::start(&broker, &["-i", "worker"], GATED);
    worker.await_lines(1);
    broker.server().broker().kick("worker", broker.server().broker().now());
    worker.await_news("connected again");
    eventually("it to join", || (group(&broker).report().members == 1).then_some(()));
    worker.open_gate();
    await_counts(&broker, [0, 0, 2, 0]);
    assert_eq!(worker.read("stdout"), "0\n1\n");
}

#[test]
fn jobs_at_qos_0_are_run_too() {
    let broker = Broker::with(KEPT);
    let worker = Worker::start(&broker, &[], "cat; echo");
    eventually("it to join", || (group(&broker).report().members == 1).then_some(()));
    let jobs = numbered("jobs/a", 20).into_iter().map(|job| job.qos(0).encode(Version::V5));
    let mut publisher = broker.client();
    publisher.send(&jobs.flatten().collect::<Vec<_>>());
    worker.await_lines(20);
}

#[test]
fn a_low_limit_on_open_files_costs_no_job_an_attempt() {
    let broker = Broker::with(KEPT);
    broker.publish_all(numbered("jobs/a", 30));
    let address = broker.address().to_string();
    let script = "echo; while [ -e stdout ]; do sleep 1; done";
    let arguments = ["-b", &address, "-j", "30", JOBS, "--", "sh", "-c", script];
    let mut hopeless = Worker::run_after("ulimit -n 40", &arguments);
    assert_eq!(hopeless.wait().code(), Some(1));
    hopeless.await_news("ulimit -Hn");
    let worker = Worker::run_after("ulimit -Sn 40", &arguments);
    worker.await_lines(30);
    assert_eq!(group(&broker).report().totals.redelivered, 0);
}

#[test]
fn a_mistake_ends_it_before_any_job_is_taken() {
    let broker = Broker::with(KEPT);
    broker.publish_all(numbered("jobs/a", 1));
    let address = broker.address().to_string();
    for (arguments, expected) in [
        (&["jobs/#", "--", "true"][..], "expected $share/NAME/FILTER"),
        (&[JOBS], "<COMMAND>"),
        (&["-j", "0", JOBS, "--", "true"], "1..=1024"),
        (&[JOBS, "--", "no-such-program"], "cannot run no-such-program"),
        (&["$share/$bridge/a", "--", "true"], "refused the subscription"),
    ] {
        let mut worker = Worker::run(&[&["-b", &address], arguments].concat());
        assert!(!worker.wait().success());
        assert!(worker.read("stderr").contains(expected), "{}", worker.read("stderr"));
    }
    assert_eq!(group(&broker).report().totals.redelivered, 0);
}
