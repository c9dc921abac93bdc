//! The broker is stopped for longer than its deadlines, and must not blame its peers for that.

use std::io::Write;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

/// Runs `act` while the broker is stopped, and keeps it stopped for `seconds` more.
fn pause(daemon: &Daemon, seconds: u64, act: impl FnOnce()) {
    daemon.signal(Signal::STOP);
    eventually("the broker to stop", || daemon.is_stopped().then_some(()));
    act();
    std::thread::sleep(Duration::from_secs(seconds));
    daemon.signal(Signal::CONT);
}

#[test]
fn clients_whose_pings_wait_are_kept_and_a_silent_one_is_dropped() {
    let daemon = Daemon::serve("");
    let connect = || Client::connect(daemon.address(), &Connect::new("").keep_alive(2)).unwrap();
    let (mut clients, mut silent) = ([(); 50].map(|()| connect()), connect());
    pause(&daemon, 4, || clients.iter_mut().for_each(|client| client.send(&[0xC0, 0])));
    for client in &mut clients {
        assert_eq!(client.read(), Some(Packet::PingResp));
        client.ping();
    }
    assert_eq!(silent.expect_disconnect(), 0x8D);
}

#[test]
fn a_connect_or_a_handshake_that_was_under_way_can_finish() {
    let config = "admin.bind = '127.0.0.1:0'\nlimits.connect_timeout = '2s'\n\
        listener = [{ bind = '127.0.0.1:0' }, { bind = '127.0.0.1:0', websocket = true }]";
    let daemon = Daemon::run("serve --config divvy.toml", config);
    let (addresses, files) = (daemon.addresses(2), daemon.open_files());
    let (mut plain, web) = (Client::open(addresses[0], V5), dial(addresses[1]));
    eventually("both to be accepted", || (daemon.open_files() >= files + 2).then_some(()));
    daemon.client("later").ping();
    pause(&daemon, 4, || plain.send(&Connect::new("plain").encode()));
    let web = Client::over(web, V5, |socket| Box::new(WebSocket::open(Box::new(socket))));
    web.log_in(&Connect::new("web")).unwrap().ping();
    assert_eq!(plain.expect_connack(), reason::SUCCESS);
}

#[test]
fn a_bridge_whose_ping_was_answered_keeps_its_link() {
    let remote = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let daemon = Daemon::serve(&format!(
        "[[bridge]]\nname = 'up'\nurl = 'mqtt://{}'\nkeep_alive = '2s'\nout = [{{ filter = 't' }}]\n",
        remote.local_addr().unwrap()
    ));
    let (mut link, _) = remote.accept().unwrap();
    assert_eq!(read_frame(&mut link).unwrap().0, 0x10);
    link.write_all(&[0x20, 3, 0, 0, 0]).unwrap();
    assert_eq!(read_frame(&mut link).unwrap().0, 0xC0);
    pause(&daemon, 3, || link.write_all(&[0xD0, 0]).unwrap());
    assert_eq!(read_frame(&mut link).unwrap().0, 0xC0);
}
