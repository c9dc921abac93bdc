//! The commands that talk to a running broker, through the real binary.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};

use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use super::*;

/// Always with a data folder, so that no test can reach a broker that is installed here.
pub(super) fn command(data_dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_divvy"));
    command.args(arguments.split(' ')).arg("--data-dir").arg(data_dir).stdin(Stdio::null());
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub(super) fn divvy(broker: &Broker, arguments: &str) -> String {
    output(&mut command(&broker.data_dir(), arguments))
}

#[track_caller]
pub(super) fn divvy_json(broker: &Broker, arguments: &str) -> Value {
    serde_json::from_str(&divvy(broker, &format!("{arguments} --json"))).unwrap()
}

#[track_caller]
pub(super) fn complaint(data_dir: &Path, arguments: &str) -> String {
    let Output { status, stdout, stderr } = command(data_dir, arguments).output().unwrap();
    assert!(!status.success() && stdout.is_empty(), "{arguments}");
    String::from_utf8(stderr).unwrap()
}

#[test]
fn groups_are_a_table_or_an_array_of_objects() {
    let broker = Broker::with(KEEP_JOBS);
    broker.publish_all(numbered("jobs/a", 12));
    let group = &divvy_json(&broker, "groups")[0];
    let fields = ["name", "filter", "strategy", "members", "backlog", "in_flight", "dead"];
    let expected = json!(["workers", "jobs/#", "least_loaded", 0, 12, 0, 0]);
    assert_eq!(json!(fields.map(|field| &group[field])), expected);

    let table = divvy(&broker, "groups");
    let (titles, row) = table.split_once('\n').unwrap();
    assert!(row.starts_with(JOBS) && row[..titles.find("BACKLOG").unwrap() + 7].ends_with(" 12"));
    assert_eq!(divvy_json(&broker, "groups --search other"), json!([]));
}

#[test]
fn the_broker_is_found_through_its_configuration_file() {
    let broker = Broker::start();
    let file = broker.data_dir().with_file_name("divvy.toml");
    fs::write(&file, "data_dir = 'data'").unwrap();
    let mut status = Command::new(env!("CARGO_BIN_EXE_divvy"));
    // A proxy that the environment names must not be given the token. Port 0 is nobody's.
    status.args(["status", "--config"]).arg(file).env_clear().env("http_proxy", "127.0.0.1:0");
    assert!(output(&mut status).contains("0 connected"));
}

#[test]
fn a_job_is_followed_from_backlog_to_dead_letter_and_back() {
    let broker = Broker::start();
    let groups = |verb| divvy(&broker, &format!("groups {verb} {JOBS}"));
    groups("add");
    broker.publish(Message::new("jobs/a", "poison"));
    assert!(groups("peek").contains("poison"));
    let mut worker = broker.subscriber_as(&Connect::new("worker-1"), JOBS, 1);
    refuse_one(&mut worker);
    assert!(groups("dead").contains("refused with reason 0x80"));
    groups("pause");
    assert_eq!(groups("replay"), "Replayed 1 dead letter.\n");
    let shown = groups("show");
    assert!(shown.contains("paused") && shown.contains("worker-1") && shown.contains("ACK TIME"));
    groups("resume");
    refuse_one(&mut worker);
    assert_eq!(groups("purge --dead --yes"), "Deleted 1 dead letter.\n");
    assert!(groups("remove --yes").contains("after its members have gone"));
}

#[test]
fn a_list_longer_than_a_page_is_read_to_its_end_or_its_limit() {
    let broker = Broker::start();
    let message = |number| Message::new(&format!("t/{number}"), "x").retained();
    broker.publish_all((0..10_100).map(message).collect());
    assert_eq!(divvy_json(&broker, "retained t/+").as_array().unwrap().len(), 10_100);
    assert_eq!(divvy(&broker, "retained --limit 10001").lines().count(), 1 + 10_001);
}

#[test]
fn without_a_terminal_nothing_is_deleted_unless_yes_is_given() {
    let broker = Broker::start();
    divvy(&broker, &format!("groups add {JOBS}"));
    broker.connect(&Connect::persistent("stored")).disconnect();
    broker.publish(Message::new("jobs/a", "x").retained());
    let [purge, remove] = ["purge", "remove"].map(|verb| format!("groups {verb} {JOBS}"));
    for arguments in [&purge, &remove, "clients forget stored", "retained delete jobs/a"] {
        assert!(complaint(&broker.data_dir(), arguments).contains("--yes"));
        divvy(&broker, &format!("{arguments} --yes"));
    }
    for list in ["groups", "clients --search stored", "retained"] {
        assert_eq!(divvy_json(&broker, list), json!([]));
    }
}

#[test]
fn at_a_terminal_only_yes_goes_ahead() {
    let broker = Broker::with(KEEP_JOBS);
    broker.publish(Message::new("jobs/a", "x"));
    for (answer, left) in [("", 1), ("no", 1), ("y", 0)] {
        let keyboard = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::unlockpt(&keyboard).unwrap();
        let terminal = pty::ioctl_tiocgptpeer(&keyboard, OpenptFlags::RDWR | OpenptFlags::NOCTTY);
        let mut keyboard = File::from(keyboard);
        writeln!(keyboard, "{answer}").unwrap();
        let mut purge = command(&broker.data_dir(), &format!("groups purge {JOBS}"));
        let question = purge.stdin(terminal.unwrap()).output().unwrap().stderr;
        assert!(question.starts_with(b"This will delete 1 waiting message"));
        assert_eq!(divvy_json(&broker, "groups")[0]["backlog"], left);
    }
}

#[test]
fn no_text_of_a_client_reaches_the_terminal_as_a_control() {
    const HOSTILE: &str = "x\x1b[2J\u{9b}\u{202e}\r";
    let broker = Broker::start();
    let _client = broker.subscriber_as(&Connect::new(HOSTILE), &format!("$queue/{HOSTILE}"), 0);
    // A topic with a control character is refused, but one with a bidi control is not.
    broker.publish(Message::new("t\u{202e}", HOSTILE).retained());
    assert_eq!(divvy_json(&broker, "clients --search x\x1b")[0]["client_id"], HOSTILE);

    let arguments = format!(
        "clients,clients --json,clients show {HOSTILE},groups,groups show $queue/{HOSTILE},\
         retained,retained show t\u{202e},clients kick {HOSTILE}"
    );
    let mut shown: Vec<_> = arguments.split(',').map(|it| divvy(&broker, it)).collect();
    shown.push(complaint(&broker.data_dir(), &format!("clients show {HOSTILE}")));
    for text in shown {
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']));
    }
}

#[test]
fn a_binary_payload_is_shown_in_hex_and_raw_output_is_whole() {
    let broker = Broker::start();
    broker.publish(Message::new("t", [0xFF, 0, 0x1B]).retained());
    assert!(divvy(&broker, "retained show t").ends_with("\nff 00 1b\n"));
    let raw = command(&broker.data_dir(), "retained show t --raw").output().unwrap();
    assert_eq!(raw.stdout, [0xFF, 0, 0x1B]);

    broker.publish(Message::new("huge", vec![b'x'; 11 << 20]).retained());
    assert_eq!(divvy(&broker, "retained show huge --raw").len(), 11 << 20);
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let broker = Broker::start();
    let (_, writer) = io::pipe().unwrap();
    let output = command(&broker.data_dir(), "status").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn health_passes_or_fails_with_the_probe() {
    assert_eq!(divvy(&Broker::start(), "health"), "Healthy.\n");

    let (folder, stuck) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", stuck.local_addr().unwrap());
    fs::write(folder.path().join("admin.token"), "x".repeat(16)).unwrap();
    let notice = File::create(folder.path().join("admin.json")).unwrap();
    write!(&notice, "{}", json!({ "state": "listening", "url": url, "local_url": url })).unwrap();
    notice.lock().unwrap();
    let answering = std::thread::spawn(move || {
        let (socket, _) = stuck.accept().unwrap();
        let lines = io::BufReader::new(&socket).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        write!(&socket, "HTTP/1.1 503 No\r\n\r\nthe store is stuck\n").unwrap();
        head
    });
    assert!(complaint(folder.path(), "health").contains("the store is stuck"));
    assert_eq!(answering.join().unwrap()[0], "GET /healthz HTTP/1.1");
}

#[test]
fn the_dashboard_link_has_the_token_only_in_its_fragment() {
    let broker = Broker::start();
    let Api { url, token } = Api::of(&broker);
    assert_eq!(divvy(&broker, "dashboard"), format!("{url}/#token={token}\n"));
}

#[test]
fn a_broker_that_never_ran_or_was_killed_and_a_missing_token_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    assert!(complaint(folder.path(), "status").contains("not running"));
    let daemon = serve_from(folder.path());
    fs::remove_file(folder.path().join("admin.token")).unwrap();
    assert!(complaint(folder.path(), "status").contains("admin.token"));
    drop(daemon);
    assert!(complaint(folder.path(), "groups --json").contains("not running"));
}

#[test]
fn names_too_long_for_a_uri_can_be_kicked_and_listed() {
    let (broker, name) = (Broker::start(), "é".repeat(32_000));
    let mut client = broker.connect(&Connect::new(&name));
    client.publish(Message::new(&name, "x").retained());
    divvy(&broker, &format!("clients kick {name}"));
    client.expect_disconnect();
    assert!(divvy(&broker, &format!("retained {name} --json")).contains(&name));
}

#[test]
fn scheduled_messages_are_listed_in_due_order_and_deleted_by_id_filter_or_search() {
    let broker = Broker::start();
    let sent =
        [(900, "a/1", "late"), (600, "b/1", "early"), (700, "a/2", "red"), (800, "c", "Red")];
    let message = |(delay, topic, text)| Message::new(&format!("$delayed/{delay}/{topic}"), text);
    broker.publish_all(sent.map(message).into());
    let topics = |arguments: &str| {
        let page = json!({ "items": divvy_json(&broker, arguments) });
        column(&page, "topic").join(" ")
    };
    assert_eq!(topics("scheduled"), "b/1 a/2 c a/1");
    assert_eq!(topics("scheduled a/+"), "a/2 a/1");
    assert_eq!(topics("scheduled --search red --limit 1"), "a/2");
    assert_eq!(divvy_json(&broker, "status")["scheduled"]["count"], 4);

    let api = Api::of(&broker);
    let first = api.get("scheduled", &[("limit", "3")]);
    let rest = api.get("scheduled", &[("cursor", first["next"].as_str().unwrap())]);
    assert_eq!((column(&rest, "payload"), &rest["total"]), (vec!["late"], &json!(4)));
    let [due, received] =
        ["due_at", "received_at"].map(|it| rest["items"][0][it].as_u64().unwrap());
    assert_eq!((due - received) / 1000, 900);
    assert!(api.send("GET", "/metrics", &[]).body().contains("\ndivvy_scheduled_messages 4\n"));

    let id = column(&first, "id")[0];
    assert!(divvy(&broker, "scheduled").lines().nth(1).unwrap().starts_with(id));
    let delete = format!("scheduled delete {id} --yes");
    assert_eq!(divvy(&broker, &delete), "Deleted 1 scheduled message.\n");
    for (arguments, expected) in [
        (&*delete, "no message with the id"),
        ("scheduled delete 7 --yes", "not the id of a scheduled message"),
        ("scheduled purge a/#/b --yes", "# must be the last level"),
        ("scheduled --search x purge --yes", "goes after `purge`"),
        ("scheduled purge", "pass --yes"),
    ] {
        assert!(complaint(&broker.data_dir(), arguments).contains(expected), "{arguments}");
    }
    assert_eq!(divvy_json(&broker, "scheduled purge a/# --search red --yes"), json!({"count": 1}));
    assert_eq!(topics("scheduled"), "c a/1");
    assert_eq!(divvy_json(&broker, "scheduled purge --yes"), json!({"count": 2}));
}

#[test]
fn single_jobs_are_found_fetched_replayed_and_deleted() {
    let broker = Broker::with(KEEP_JOBS);
    let long = format!("{}Needle", " ".repeat(10_000));
    let described = Message::new("jobs/a", long.clone())
        .with(ContentType("text/plain".into()))
        .with(CorrelationData(vec![0xFF]));
    broker.publish_all([vec![described], numbered("jobs/a", 4)].concat());
    let ids = |verb: &str| -> Vec<String> {
        let jobs = divvy_json(&broker, &format!("groups {verb}"));
        jobs.as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap().into()).collect()
    };
    let (peek, dead) = (format!("peek {JOBS}"), format!("dead {JOBS}"));
    let all = ids(&peek);
    assert_eq!(ids(&format!("{peek} --search needle")), all[..1]);
    assert_eq!(divvy(&broker, &format!("groups job {JOBS} {} --raw", all[0])), long);
    let job = divvy_json(&broker, &format!("groups job {JOBS} {}", all[0]));
    let fields = ["content_type", "correlation_data", "correlation_data_encoding"];
    assert_eq!(json!(fields.map(|field| &job[field])), json!(["text/plain", "/w==", "base64"]));
    let api = Api::of(&broker);
    let path = format!("/api/v1/group/payload?subscription=$share/workers/jobs/%23&id={}", all[0]);
    assert_eq!(*api.send("GET", &path, &[("authorization", &api.bearer())]).body(), long);

    divvy(&broker, &format!("groups purge {JOBS} --yes --id {} --id {}", all[1], all[3]));
    let mut worker = broker.subscriber(JOBS, 1);
    (0..3).for_each(|_| {
        let job = worker.receive();
        worker.send(&frame(0x40, &[job.id.bytes(), vec![reason::UNSPECIFIED_ERROR]].concat()));
    });
    worker.ping();
    divvy(&broker, &format!("groups pause {JOBS}"));
    assert_eq!(ids(&dead), [0, 2, 4].map(|index| all[index].clone()));

    for mistake in ["--id 12", "--search=", &format!("--id {}", all[1])] {
        complaint(&broker.data_dir(), &format!("groups purge {JOBS} --dead --yes {mistake}"));
    }
    complaint(&broker.data_dir(), &format!("groups --search needle purge {JOBS} --dead --yes"));
    divvy(&broker, &format!("groups replay {JOBS} --id {}", all[4]));
    divvy(&broker, &format!("groups purge {JOBS} --dead --yes --search needle"));
    assert_eq!((ids(&peek), ids(&dead)), (vec![all[4].clone()], vec![all[2].clone()]));
}
