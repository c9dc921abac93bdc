//! The `divvy` binary: its command line, signals, log and use of the machine.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn sigterm_and_ctrl_c_stop_it_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut daemon = Daemon::serve("");
        let mut client = daemon.client("a");
        daemon.signal(signal);
        assert_eq!(client.expect_disconnect(), reason::SERVER_SHUTTING_DOWN);
        drop(client);
        assert_eq!(daemon.wait().code(), Some(0));
    }
}

#[test]
fn it_serves_without_a_command_or_a_file() {
    let daemon = Daemon::run("--listen 127.0.0.1:0 --data-dir state", "");
    daemon.client("a").ping();
}

#[test]
fn all_listeners_of_the_file_lead_to_one_broker() {
    let listener = "[[listener]]\nbind = '127.0.0.1:0'\n";
    let config = format!("admin.bind = '127.0.0.1:0'\n{listener}{listener}");
    let daemon = Daemon::run("serve --config divvy.toml", &config);
    let addresses = daemon.addresses(2);
    let connect = |address| Client::connect(address, &Connect::new("")).unwrap();
    let mut subscriber = connect(addresses[0]);
    subscriber.subscribe("t", 1);
    connect(addresses[1]).publish(Message::new("t", "across"));
    assert_eq!(subscriber.take().text(), "across");
}

#[test]
fn check_accepts_the_shipped_example() {
    let mut daemon =
        Daemon::run("check --config divvy.toml", include_str!("../../config/divvy.toml"));
    assert!(daemon.wait().success());
}

#[test]
fn a_mistake_stops_check_and_serve_with_its_place_and_its_fix() {
    // 192.0.2.1 is reserved for documentation, so even a faulty divvy could not listen there.
    let misspelt = "[limits]\nmax_conections = 5";
    let public = "[[listener]]\nbind = '192.0.2.1:0'";
    for (arguments, config, place, fix) in [
        ("check --config divvy.toml", misspelt, "divvy.toml:2", "`max_connections`"),
        ("serve --config divvy.toml", misspelt, "divvy.toml:2", "`max_connections`"),
        ("serve --config divvy.toml", public, "divvy.toml:2", "allow_anonymous = true"),
        ("serve --listen 192.0.2.1:0", "", "--listen", "allow_anonymous = true"),
        ("check --config absent.toml", "", "absent.toml", "No such file"),
    ] {
        let mut daemon = Daemon::run(arguments, config);
        assert!(!daemon.wait().success(), "{arguments}");
        assert!(daemon.log().contains(place) && daemon.log().contains(fix), "{arguments}");
    }
}

#[test]
fn a_port_in_use_stops_start_up_and_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut daemon = Daemon::run(&format!("serve --listen {address}"), "");
    assert!(!daemon.wait().success());
    assert!(daemon.log().contains(&address));
}

#[test]
fn a_bad_packet_is_logged_once_with_the_client_and_the_cause() {
    let mut daemon = Daemon::serve("");
    let mut client = daemon.client("culprit\nforged");
    client.start_publish(Message::new("t", "x").qos(3));
    client.expect_disconnect();
    daemon.signal(Signal::TERM);
    daemon.wait();

    let log = daemon.log();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("culprit")).collect();
    assert!(matches!(lines[..], [line] if line.contains("QoS") && line.contains("forged")));
}

#[test]
fn a_claimed_length_costs_no_memory() {
    let daemon = Daemon::serve("limits.max_buffer_memory = '64MiB'");
    let start_of_a_huge_publish = [&[0x30], &(30_usize << 20).bytes()[..], b"\0\x01t\0"].concat();
    let mut claimants: Vec<_> = (0..40).map(|_| daemon.client("")).collect();
    claimants.iter_mut().for_each(|client| client.send(&start_of_a_huge_publish));

    let mut honest = daemon.client("honest");
    honest.subscribe("echo", 1);
    honest.publish(Message::new("echo", vec![0; 1 << 20]));
    assert_eq!(honest.take().payload.len(), 1 << 20);
    assert!(daemon.peak_memory_mib() < 64, "{} MiB", daemon.peak_memory_mib());
}

#[test]
fn a_subscriber_that_never_reads_costs_bounded_memory_and_others_nothing() {
    const PAYLOAD_SIZE: usize = 64 << 10;
    let daemon = Daemon::serve("");
    let [mut stalled, mut healthy, mut publisher] = [""; 3].map(|id| daemon.client(id));
    stalled.subscribe("t", 0);
    healthy.subscribe("t", 0);
    let megabyte = Message::new("t", vec![0; PAYLOAD_SIZE]).qos(0).encode(V5).repeat(16);
    for _ in 0..300 {
        publisher.send(&megabyte);
        for _ in 0..16 {
            assert_eq!(healthy.take().payload.len(), PAYLOAD_SIZE);
        }
    }
    assert!(daemon.peak_memory_mib() < 100, "{} MiB", daemon.peak_memory_mib());
}

#[test]
fn running_out_of_file_descriptors_only_pauses_accepting() {
    let daemon = Daemon::serve("");
    let mut established = daemon.client("established");
    established.subscribe("t", 1);
    let limit = daemon.open_files() + 4;
    daemon.limit_open_files(limit);

    let crowd: Vec<_> = (0..12).map(|_| Client::open(daemon.address(), V5)).collect();
    let mut waiting = Client::open(daemon.address(), V5);
    waiting.send(&Connect::new("waiting").encode());
    eventually("descriptors to run out", || (daemon.open_files() >= limit).then_some(()));
    established.publish(Message::new("t", "still served"));
    assert_eq!(established.take().text(), "still served");

    drop(crowd);
    assert_eq!(waiting.expect_connack(), reason::SUCCESS);
}

#[test]
fn a_crowd_of_clients_leaves_descriptors_for_the_store_and_the_api() {
    let data = tempfile::tempdir().unwrap();
    let config = format!("data_dir = {:?}\n{FREE_PORTS}storage.max_size = '1MiB'", data.path());
    let daemon = Daemon::run("serve --config divvy.toml", &config);
    let mut established = daemon.client("established");
    daemon.limit_open_files(daemon.open_files() + 100);
    let _crowd: Vec<_> = (0..110).map(|_| Client::open(daemon.address(), V5)).collect();
    daemon.logged("cannot accept connections");

    // Three times `max_size`, which fits only if segments are sealed and deleted.
    for _ in 0..100 {
        established.publish(Message::new("t", vec![0; 30_000]).retained());
    }
    Daemon::status(data.path());
}

#[test]
fn a_member_that_sits_on_a_full_window_is_pointed_to_prefetch() {
    let daemon = Daemon::serve("");
    let mut batcher = daemon.client("batcher");
    batcher.subscribe("$queue/jobs", 1);
    daemon.client("publisher").publish_all(numbered("jobs", 10));
    assert!(daemon.logged("`prefetch`").contains("batcher"));
}

#[test]
fn a_taken_admin_port_stops_start_up_and_names_its_key() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("admin.bind = '{}'", taken.local_addr().unwrap());
    let mut daemon = Daemon::run("serve --config divvy.toml --listen 127.0.0.1:0", &config);
    assert_eq!(daemon.wait().code(), Some(1));
    assert!(daemon.log().contains("admin.bind") && !daemon.log().contains("panicked"));
}

#[test]
fn a_failed_login_is_logged_with_its_user_and_long_names_are_cut() {
    let passwords = tempfile::NamedTempFile::new().unwrap();
    for format in ["text", "json"] {
        let settings =
            format!("auth.password_file = {:?}\nlog.format = '{format}'", passwords.path());
        let daemon = Daemon::serve(&settings);
        let listening = daemon.logged("listening");
        let address = listening.split(['=', ' ', '"']).find_map(|word| word.parse().ok());
        let connect = Connect::new(&"é".repeat(30_000)).login("ada", "wrong");
        assert!(Client::connect(address.unwrap(), &connect).is_err());
        let line = daemon.logged("refused a connection");
        assert!(line.len() < 600 && line.contains("é…\"") && line.contains("\"ada\""), "{line}");
    }
}

#[test]
fn check_finds_what_would_stop_the_admin_address() {
    let data = tempfile::tempdir().unwrap();
    std::fs::write(data.path().join("admin.token"), "short").unwrap();
    for (config, cause) in [
        ("admin.bind = '127.0.0.1:1883'", "already taken"),
        ("admin = { bind = '192.0.2.1:0', allow_unencrypted = true }", "admin.bind"),
        (&format!("data_dir = {:?}", data.path()), "admin.token"),
    ] {
        let mut daemon = Daemon::run("check --config divvy.toml", config);
        assert!(!daemon.wait().success() && daemon.log().contains(cause), "{config}");
    }
}

/// Has the broker log `count` warnings of about 300 bytes.
fn misbehave(address: SocketAddr, count: usize) {
    for _ in 0..count {
        let mut client = Client::connect(address, &Connect::new(&"x".repeat(200))).unwrap();
        client.start_publish(Message::new("t", "x").qos(3));
        client.expect_disconnect();
    }
}

#[test]
fn a_line_that_comes_too_often_is_counted_and_crowds_out_no_other() {
    let mut daemon = Daemon::serve("");
    misbehave(daemon.address(), 500);
    daemon.signal(Signal::TERM);
    daemon.wait();

    let log = daemon.log();
    let written = log.matches("closed a connection client=").count();
    let reports = log.lines().filter_map(|it| it.strip_suffix(r#" like="closed a connection""#));
    let counts = reports.map(|it| it.rsplit_once("count=").unwrap().1.parse::<usize>().unwrap());
    assert!(written < 250 && log.contains("stopping"), "{written}");
    assert_eq!(written + counts.sum::<usize>(), 500);
}

#[test]
fn a_log_that_is_not_read_stops_neither_clients_nor_sigterm() {
    let (reader, writer) = std::io::pipe().unwrap();
    let config = "admin.bind = '127.0.0.1:0'\nlog.level = 'debug'";
    let mut daemon = Daemon::run_with("-c divvy.toml --listen 127.0.0.1:0", config, |command| {
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
    });
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let address = lines.find_map(|line| {
        line.split_once("listening address=")?.1.split_whitespace().next()?.parse().ok()
    });
    // More than the pipe and the queue hold together.
    misbehave(address.unwrap(), 5000);
    daemon.signal(Signal::TERM);
    assert_eq!(daemon.wait().code(), Some(0));
}

#[test]
fn it_serves_while_admin_json_cannot_be_written_and_writes_it_later() {
    let data_dir = tempfile::tempdir().unwrap();
    let contact = data_dir.path().join("admin.json");
    std::fs::create_dir(&contact).unwrap();
    let daemon = Daemon::run_with("--listen 127.0.0.1:0 --data-dir", "", |it| {
        it.arg(data_dir.path());
    });
    daemon.logged("commands cannot find the broker");
    daemon.client("a").ping();
    std::fs::remove_dir(&contact).unwrap();
    eventually("admin.json", || contact.is_file().then_some(()));
}
