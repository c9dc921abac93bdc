//! What holds on every transport.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

use crate::support::*;

/// Runs `test` on each stack of transports, with a way to make connected clients.
fn on_each(settings: &str, test: impl Fn(Broker, &dyn Fn() -> Client)) {
    let authority = Authority::new();
    for stack in ["tls", "websocket", "tls websocket", "proxy", "proxy tls websocket"] {
        println!("over {stack}");
        let [proxy, tls, websocket] = ["proxy", "tls", "websocket"].map(|it| stack.contains(it));
        let keys = format!("allow_anonymous = true\nproxy_protocol = {proxy}\n")
            + &format!("websocket = {websocket}\n")
            + &if tls { authority.tls() } else { String::new() };
        let broker = Broker::listening(&keys, settings);
        let address = broker.address();
        test(broker, &|| {
            let client = Client::over(dial(address), V5, |mut socket| {
                if proxy {
                    socket.write_all(b"PROXY UNKNOWN\r\n").unwrap();
                }
                let stream: Box<dyn Stream> =
                    if tls { Box::new(authority.secure(socket, None)) } else { Box::new(socket) };
                if websocket { Box::new(WebSocket::open(stream)) } else { stream }
            });
            client.log_in(&Connect::new("")).unwrap()
        });
    }
}

/// [MQTT-4.2.0-1]
/// [MQTT3-7.1.1-1]
#[test]
fn many_small_messages_arrive_in_order() {
    on_each("", |_broker, connect| {
        let mut subscriber = connect();
        subscriber.subscribe("t", 1);
        connect().publish_all(numbered("t", 2000));
        assert_eq!(numbers(&subscriber.take_exactly(2000)), up_to(2000));
    });
}

#[test]
fn large_messages_reach_a_subscriber_that_reads_late() {
    let sizes = [[5000; 200].as_slice(), &[100, 70_000, 3 << 20, 0, 3 << 20]].concat();
    let payloads = Vec::from_iter(sizes.iter().zip(0..).map(|(&size, byte)| vec![byte; size]));
    on_each("", |_broker, connect| {
        let mut subscriber = connect();
        subscriber.subscribe("t", 1);
        connect().publish_all(payloads.iter().map(|it| Message::new("t", &it[..])).collect());
        assert!(payloads.iter().all(|payload| subscriber.take().payload == *payload));
    });
}

#[test]
fn a_socket_that_closes_without_warning_is_noticed() {
    on_each("", |broker, connect| {
        let (lost, mut other) = (connect(), connect());
        drop(lost);
        eventually("the loss", || (broker.server().broker().connected_count() == 1).then_some(()));
        other.ping();
    });
}

#[test]
fn the_last_packet_arrives_before_the_close() {
    on_each("limits.max_packet_size = 1000", |broker, connect| {
        let (mut culprit, mut other) = (connect(), connect());
        culprit.start_publish(Message::new("t", vec![0; 2000]));
        assert_eq!(culprit.expect_disconnect(), reason::PACKET_TOO_LARGE);
        std::thread::scope(|scope| {
            scope.spawn(|| broker.stop());
            assert_eq!(other.expect_disconnect(), reason::SERVER_SHUTTING_DOWN);
            drop((culprit, other));
        });
    });
}

#[test]
fn a_handshake_that_stalls_is_cut_off_at_the_connect_timeout() {
    let authority = Authority::new();
    for (keys, start) in [
        (authority.tls(), &b"\x16\x03"[..]),
        ("websocket = true".into(), b"GET / HT"),
        ("proxy_protocol = true\nallow_anonymous = true".into(), b"PROXY TCP4 "),
    ] {
        let broker = Broker::listening(&keys, "limits.connect_timeout = '50ms'");
        let mut socket = dial(broker.address());
        _ = socket.write_all(start);
        let outcome = socket.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{keys}");
    }
}

/// The test harness cannot skip at run time, and hides what `eprintln!` prints in a passing test.
fn has_ipv6_or_reports_skip() -> bool {
    let Err(cause) = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)) else { return true };
    let test = std::thread::current();
    let notice = format!("\nSKIPPED {}: no IPv6 here: {cause}\n", test.name().unwrap_or("a test"));
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    false
}

#[test]
fn an_ipv6_listener_serves() {
    if has_ipv6_or_reports_skip() {
        let broker =
            Broker::configured("admin.bind = '127.0.0.1:0'\nlistener = [{ bind = '[::1]:0' }]");
        broker.client().ping();
    }
}

#[test]
fn an_ipv6_socket_takes_ipv4_clients_too() {
    if has_ipv6_or_reports_skip() {
        // Binding this needs the same socket option as serving IPv4 on `[::]`, but stays local.
        let broker = Broker::configured(
            "admin.bind = '127.0.0.1:0'\nlistener = [{ bind = '[::ffff:127.0.0.1]:0' }]",
        );
        let address = (Ipv4Addr::LOCALHOST, broker.address().port()).into();
        Client::connect(address, &Connect::new("")).unwrap().ping();
    }
}
