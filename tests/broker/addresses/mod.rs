//! Addresses, through the real `spout`, `drain` and `exchanges`.

mod exchanges;
mod messages;
mod queues;

use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use crate::support::*;

/// Names the broker, so that no test can reach one that is installed here.
fn command(broker: &Broker, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_divvy"));
    command.args(arguments).env_clear();
    if matches!(arguments[0], "spout" | "drain") && !arguments.contains(&"-b") {
        command.args(["-b", &broker.address().to_string()]);
    }
    if !arguments.contains(&"--data-dir") {
        command.arg("--data-dir").arg(broker.data_dir());
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn finish(child: Child) -> String {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn divvy(broker: &Broker, arguments: &[&str]) -> String {
    finish(command(broker, arguments).spawn().unwrap())
}

#[track_caller]
fn complaint(broker: &Broker, arguments: &[&str]) -> String {
    let Output { status, stderr, .. } = command(broker, arguments).output().unwrap();
    assert_eq!(status.code(), Some(1), "{arguments:?}");
    String::from_utf8(stderr).unwrap()
}

/// Starts a `drain` for `count` messages, and waits until it has subscribed.
fn listen(broker: &Broker, address: &str, count: usize) -> Child {
    let (count, patience) = (count.to_string(), PATIENCE.as_secs().to_string());
    let arguments = ["drain", address, "-i", address, "--json", "-c", &count, "-t", &patience];
    let child = command(broker, &arguments).spawn().unwrap();
    eventually("drain to subscribe", || {
        broker
            .server()
            .broker()
            .client(address, broker.server().broker().now())
            .filter(|it| it.subscriptions > 0)
    });
    child
}

/// The contents of `count` messages that are waiting already.
#[track_caller]
fn take(broker: &Broker, address: &str, count: usize) -> Vec<String> {
    let (count, patience) = (count.to_string(), PATIENCE.as_secs().to_string());
    field(&divvy(broker, &["drain", address, "--json", "-c", &count, "-t", &patience]), "content")
}

fn field(lines: &str, name: &str) -> Vec<String> {
    let object = |line| serde_json::from_str::<Value>(line).unwrap();
    lines.lines().map(|line| object(line)[name].as_str().unwrap_or_default().into()).collect()
}
