//! WebSocket: the upgrade, origins and frames.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::opcode::*;
use crate::support::*;

const WEBSOCKET: &str = "websocket = true\n";
const PINGREQ: [u8; 2] = [0xC0, 0];
const PINGRESP: [u8; 2] = [0xD0, 0];

fn connected(broker: &Broker) -> WebSocket<TcpStream> {
    let mut socket = WebSocket::open(dial(broker.address()));
    socket.send(BINARY, &Connect::new("").encode());
    assert_eq!(socket.receive().unwrap().1[0], 0x20);
    socket
}

fn status(broker: &Broker, host: &str, origin: &str) -> u16 {
    let headers = format!("Host: {host}\r\nOrigin: {origin}\r\n");
    WebSocket::request(dial(broker.address()), &headers).status()
}

/// [MQTT-6.0.0-2]
/// [MQTT3-6.0.0-2]
#[test]
fn packets_may_be_split_and_joined_at_any_byte() {
    let broker = Broker::listening(WEBSOCKET, "");
    let publish = Message { id: 1, ..Message::new("t", "x") }.encode(V5);
    let bytes = [Connect::new("").encode(), publish].concat();
    for cut in 0..=bytes.len() {
        for (first, second) in [(BINARY, BINARY), (BINARY_START, CONTINUATION_END)] {
            let mut client = Client::over(dial(broker.address()), V5, |socket| {
                let mut socket = WebSocket::open(socket);
                socket.send(first, &bytes[..cut]);
                socket.send(PING, b"between");
                socket.send(second, &bytes[cut..]);
                socket
            });
            assert_eq!(client.expect_connack(), reason::SUCCESS);
            client.expect_step(Step::PubAck, 1);
        }
    }
}

#[test]
fn the_answers_to_a_batch_share_one_frame() {
    let broker = Broker::listening(WEBSOCKET, "limits.max_packet_size = 100");
    let mut socket = connected(&broker);
    socket.send(BINARY, &PINGREQ.repeat(100));
    assert_eq!(socket.receive().unwrap(), (BINARY, PINGRESP.repeat(100)));
}

#[test]
fn a_ping_gets_its_pong_and_a_close_its_close() {
    let broker = Broker::listening(WEBSOCKET, "");
    let mut socket = connected(&broker);
    socket.send(PING, b"there?");
    assert_eq!(socket.receive().unwrap(), (PONG, b"there?".into()));
    socket.send(CLOSE, &1000_u16.to_be_bytes());
    assert_eq!(socket.expect_close(), 1000);
}

#[test]
fn a_pong_waits_for_the_end_of_the_frame_being_written() {
    let broker = Broker::listening(WEBSOCKET, "");
    let mut socket = connected(&broker);
    socket.send(BINARY, &V5.subscribe(1, &[("t", 0)], &[]));
    socket.receive().unwrap();
    let publish = Message::new("t", vec![7; 12 << 20]).qos(0).encode(V5);
    socket.send(BINARY, &publish);
    socket.stream.peek(&mut [0]).unwrap();
    socket.send(PING, b"meanwhile");
    assert!(socket.receive().unwrap() == (BINARY, publish));
    assert_eq!(socket.receive().unwrap(), (PONG, b"meanwhile".into()));
}

/// [MQTT-6.0.0-1]
/// [MQTT3-6.0.0-1]
#[test]
fn a_text_frame_closes_the_connection() {
    let broker = Broker::listening(WEBSOCKET, "");
    let mut socket = connected(&broker);
    socket.send(TEXT, b"hello");
    assert_eq!(socket.expect_close(), 1003);
}

#[test]
fn a_large_frame_is_refused_before_connect_but_not_right_behind_it() {
    let broker = Broker::listening(WEBSOCKET, "");
    let mut socket = WebSocket::open(dial(broker.address()));
    socket.send_part(BINARY, 1 << 20, &[]).unwrap();
    assert_eq!(socket.expect_close(), 1009);

    let mut client = Client::over(dial(broker.address()), V5, WebSocket::open);
    client.send(&Connect::new("").encode());
    let id = client.start_publish(Message::new("t", vec![0; 1 << 20]));
    assert_eq!(client.expect_connack(), reason::SUCCESS);
    client.expect_step(Step::PubAck, id);
}

#[test]
fn an_unfinished_frame_counts_against_the_buffer_memory() {
    let broker = Broker::listening(
        WEBSOCKET,
        "limits = { max_packet_size = '512KiB', max_buffer_memory = '1MiB' }",
    );
    let memory = &broker.server().broker().context.input_memory;
    let mut socket = connected(&broker);
    socket.send_part(BINARY, 1 << 20, &[0; 256 << 10]).unwrap();
    eventually("the charge", || (memory.used() == 256 << 10).then_some(()));
    _ = socket.stream.write_all(&[0; 512 << 10]);
    eventually("the connection to be closed", || (memory.used() == 0).then_some(()));
}

/// [MQTT-6.0.0-3], [MQTT-6.0.0-4]
/// [MQTT3-6.0.0-3], [MQTT3-6.0.0-4]
#[test]
fn the_subprotocol_is_chosen_from_those_offered() {
    let broker = Broker::listening(WEBSOCKET, "");
    let offer = |names| {
        let header = format!("Sec-WebSocket-Protocol: {names}\r\n");
        WebSocket::request(dial(broker.address()), &header)
    };
    assert!(offer("chat, mqttv3.1, mqtt").response.contains("Protocol: mqtt\r\n"));
    assert!(offer("mqttv3.1").response.contains("Protocol: mqttv3.1\r\n"));
    assert_eq!(offer("chat").status(), 400);
}

#[test]
fn a_request_that_is_no_upgrade_gets_an_http_error() {
    let broker = Broker::listening(WEBSOCKET, "");
    let (mut socket, mut response) = (dial(broker.address()), String::new());
    socket.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    socket.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 400 "), "{response}");
}

#[test]
fn a_foreign_page_cannot_use_an_anonymous_loopback_listener() {
    let broker = Broker::listening(WEBSOCKET, "");
    for host in ["localhost:8083", "127.0.0.1:8083", "[::1]:8083", "::1:8083", "localhost"] {
        assert_eq!(status(&broker, host, &format!("http://{host}")), 101, "{host}");
    }
    for origin in ["https://foreign.example", "http://localhost:3000", "null"] {
        assert_eq!(status(&broker, "localhost:8083", origin), 403, "{origin}");
    }
    assert_eq!(status(&broker, "rebound.example:8083", "http://rebound.example:8083"), 403);
}

#[test]
fn a_listed_page_can() {
    let broker = Broker::listening("websocket = true\norigins = ['https://App.example/']", "");
    assert_eq!(status(&broker, "localhost:8083", "https://app.example"), 101);
    assert_eq!(status(&broker, "localhost:8083", "http://app.example"), 403);
    broker.reload(&listener("websocket = true\norigins = ['*']", "")).unwrap();
    assert_eq!(status(&broker, "localhost:8083", "http://app.example"), 101);
}

#[test]
fn a_foreign_page_cannot_borrow_the_client_certificate() {
    let authority = Authority::new();
    let broker = Broker::listening(&format!("{WEBSOCKET}{}", authority.mutual_tls()), "");
    for (origin, expected) in [("https://hub.example", 101), ("https://foreign.example", 403)] {
        let stream = authority.secure(dial(broker.address()), Some(&authority.issue("ada")));
        let headers = format!("Host: hub.example\r\nOrigin: {origin}\r\n");
        assert_eq!(WebSocket::request(stream, &headers).status(), expected);
    }
}
