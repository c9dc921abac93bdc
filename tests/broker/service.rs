//! The binary as a service: notifications, the watchdog, inherited sockets, SIGHUP and the log.

use std::fs::File;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::pin::pin;
use std::process::Command;
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Waker};

use divvy_mqtt::clock::Time;
use divvy_mqtt::read_queue::Priority;
use divvy_mqtt::timer::{Timer, TimerTask};
use rustix::process::Signal;

use crate::support::*;

const SERVE: &str = "serve --config divvy.toml";

/// Serves under a stand-in for the service manager. The function gives the next notification.
fn supervised(variables: &[(&str, &str)]) -> (Daemon, impl Fn() -> String + use<>) {
    let folder = tempfile::tempdir().unwrap();
    let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let daemon = Daemon::run_with(SERVE, FREE_PORTS, |command| {
        command.env("NOTIFY_SOCKET", folder.path().join("notify")).envs(variables.iter().copied());
    });
    (daemon, move || {
        let (mut message, _kept) = ([0; 200], &folder);
        let size = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..size]).into_owned()
    })
}

#[test]
fn the_service_manager_hears_of_each_state() {
    let (daemon, next) = supervised(&[]);
    assert!(next().starts_with("READY=1\n"));
    assert!(daemon.log().contains("listening"));
    for (config, has_failed) in [(FREE_PORTS, false), ("nonsense", true)] {
        daemon.reload(config);
        assert!(next().starts_with("RELOADING=1\nMONOTONIC_USEC="));
        let state = next();
        assert!(state.starts_with("READY=1\n") && state.contains("failed") == has_failed);
    }
    daemon.signal(Signal::TERM);
    assert_eq!(next(), "STOPPING=1\n");
}

#[test]
fn the_watchdog_is_fed() {
    let (daemon, next) = supervised(&[("WATCHDOG_USEC", "40000")]);
    next();
    assert_eq!([next(), next()], ["WATCHDOG=1\n"; 2]);
    drop(daemon);
}

#[test]
fn a_stuck_thread_keeps_the_server_from_responding() {
    struct Stall(Barrier);
    impl TimerTask for Stall {
        fn on_timer(&self, _: Time) {
            self.0.wait();
            self.0.wait();
        }
    }
    let (broker, stall) = (Broker::start(), Arc::new(Stall(Barrier::new(2))));
    let timers = &broker.server().broker().context.timers;
    timers.schedule(&mut Timer::default(), Time::ZERO, &Arc::downgrade(&stall));
    stall.0.wait();
    let mut response = pin!(broker.server().respond());
    let mut poll = || response.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
    let responded_while_stuck = (0..1000).any(|_| poll());
    stall.0.wait();
    assert!(!responded_while_stuck);
    eventually("the response", || poll().then_some(()));
}

#[test]
fn a_read_that_hangs_holds_up_no_will_but_keeps_the_server_from_responding() {
    let (broker, (release, released)) = (Broker::start(), mpsc::channel::<()>());
    let (hang, hangs) = mpsc::channel();
    let reads = &broker.server().broker().context.reads;
    reads.push(Priority::Delivery, move |_| _ = (hang.send(()), released.recv()));
    hangs.recv().unwrap();
    let mut response = pin!(broker.server().respond());
    let mut poll = || response.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();

    let mut watcher = broker.subscriber("wills", 1);
    let will = Message { properties: vec![WillDelay(1)], ..Message::new("wills", "gone") };
    broker.connect(&Connect::persistent("device").will(will)).crash();
    poll();
    assert_eq!(watcher.take().text(), "gone");
    assert!(!(0..1000).any(|_| {
        std::thread::yield_now();
        poll()
    }));
    drop(release);
    eventually("the response", || poll().then_some(()));
}

/// Standard input is the one descriptor that safe code can pass at a known number.
fn pass(socket: TcpListener) -> impl FnOnce(&mut Command) {
    |command| {
        command.stdin(OwnedFd::from(socket));
        command.env("LISTEN_FDS", "1").env("LISTEN_FDS_FIRST_FD", "0");
    }
}

#[test]
fn an_inherited_socket_gets_the_settings_of_the_listener_with_its_address() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let early = dial(address);
    let second = format!("[[listener]]\nbind = '{address}'\nwebsocket = true");
    let _daemon = Daemon::run_with(SERVE, &listener(&second, ""), pass(socket));
    Client::over(early, V5, WebSocket::open).log_in(&Connect::new("")).unwrap().ping();
}

#[test]
fn an_inherited_socket_that_no_listener_describes_stops_start_up() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let mut daemon = Daemon::run_with(SERVE, FREE_PORTS, pass(socket));
    assert!(!daemon.wait().success());
    daemon.logged(&format!("{address}, but no [[listener]]"));
}

#[test]
fn sighup_sets_the_log_level_and_names_what_needs_a_restart() {
    let daemon = Daemon::serve("");
    let mut client = daemon.client("before");
    daemon.reload(&format!("{FREE_PORTS}log.level = 'debug'\ndata_dir = 'elsewhere'"));
    daemon.logged("reloaded");
    assert!(daemon.logged("needs a restart").contains("data_dir"));
    daemon.client("after");
    assert!(daemon.logged("\"after\"").contains("DEBUG") && !daemon.log().contains("\"before\""));
    client.ping();
}

#[test]
fn sighup_with_a_bad_file_says_why_and_goes_on_serving() {
    let daemon = Daemon::serve("");
    let mut client = daemon.client("a");
    daemon.reload("[limits]\nmax_conections = 5");
    assert!(daemon.logged("cannot reload").contains("divvy.toml:2: unknown key"));
    client.ping();
}

#[test]
fn check_finds_what_would_stop_start_up() {
    for (config, cause) in [
        (listener("tls = { cert = 'absent.pem', key = 'absent.key' }", ""), "absent.pem: No such"),
        (listener("", "data_dir = 'divvy.toml/state'"), "divvy.toml/state"),
        (listener("", "auth.acl_file = 'absent.acl'"), "absent.acl"),
    ] {
        for command in ["check --config divvy.toml", SERVE] {
            let mut daemon = Daemon::run(command, &config);
            assert!(!daemon.wait().success());
            daemon.logged(cause);
        }
    }
}

#[test]
fn each_line_of_a_json_log_is_one_event() {
    const FORGERY: &str = "\"}\n{\"level\":\"ERROR\"\u{2028}";
    let daemon = Daemon::serve("log.format = 'json'");
    let event = |text| serde_json::from_str::<serde_json::Value>(&daemon.logged(text)).unwrap();
    let address = event("listening")["address"].as_str().unwrap().parse().unwrap();
    let mut client = Client::connect(address, &Connect::new(FORGERY)).unwrap();
    client.start_publish(Message::new("t", "x").qos(3));
    let closed = event("closed a connection");
    assert_eq!((&closed["level"], &closed["client"]), (&"WARN".into(), &FORGERY.into()));
}

#[test]
fn lines_carry_priorities_only_if_standard_error_is_the_journal() {
    for is_journal in [true, false] {
        let daemon = Daemon::run_with(SERVE, FREE_PORTS, |command| {
            let name = if is_journal { "stderr" } else { "stdout" };
            let stream = File::open(command.get_current_dir().unwrap().join(name)).unwrap();
            let stream = stream.metadata().unwrap();
            command.env("JOURNAL_STREAM", format!("{}:{}", stream.dev(), stream.ino()));
        });
        assert_eq!(daemon.logged("listening").starts_with("<6>listening"), is_journal);
        daemon.reload("nonsense");
        assert_eq!(daemon.logged("cannot reload").starts_with("<3>cannot"), is_journal);
    }
}

#[test]
fn the_length_that_a_websocket_frame_claims_costs_no_memory() {
    let daemon = Daemon::run(SERVE, &listener("websocket = true", ""));
    let claim = |_| {
        let mut socket = WebSocket::open(dial(daemon.address()));
        socket.send(opcode::BINARY, &Connect::new("").encode());
        socket.receive().unwrap();
        socket.send_part(opcode::BINARY, 30 << 20, b"start").unwrap();
        socket
    };
    let _claimants = Vec::from_iter((0..40).map(claim));
    assert!(daemon.peak_memory_mib() < 64, "{} MiB", daemon.peak_memory_mib());
}
