//! The PROXY protocol. The addresses in these headers are only text: nothing is sent to them.

use crate::support::*;

const PROXY: &str = "proxy_protocol = true\nallow_anonymous = true";
const V2_SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

fn version_2(command: u8, family: u8, body: &[u8]) -> Vec<u8> {
    [V2_SIGNATURE, &[0x20 | command, family], &(body.len() as u16).to_be_bytes(), body].concat()
}

#[test]
fn the_header_gives_the_address_of_the_client() {
    let broker = Broker::listening(PROXY, "");
    let ipv4 = [203, 0, 113, 7, 127, 0, 0, 1, 0, 80, 7, 91];
    let with_extension = [&ipv4[..], &[0x04, 0, 2, 0, 0]].concat();
    for (header, expected) in [
        (b"PROXY TCP4 203.0.113.7 127.0.0.1 80 1883\r\n".to_vec(), "203.0.113.7:80"),
        (b"PROXY TCP6 2001:db8::7 ::1 80 1883\r\n".to_vec(), "[2001:db8::7]:80"),
        (b"PROXY UNKNOWN\r\n".to_vec(), "127.0.0.1:"),
        (version_2(1, 0x11, &with_extension), "203.0.113.7:80"),
        (version_2(0, 0x11, &ipv4), "127.0.0.1:"),
    ] {
        let bytes = [header, Connect::new("a").encode()].concat();
        for piece_size in [1, bytes.len()] {
            let mut client = broker.open(V5);
            bytes.chunks(piece_size).for_each(|piece| client.send(piece));
            assert_eq!(client.expect_connack(), reason::SUCCESS);
            let address = broker.report("a").connection.unwrap().address.to_string();
            assert!(address.starts_with(expected), "{address}");
        }
    }
}

#[test]
fn a_missing_or_malformed_header_closes_the_connection() {
    let broker = Broker::listening(PROXY, "");
    let endless = [&b"PROXY "[..], &[b'x'; 200]].concat();
    for header in [&[][..], b"PROXY TCP4 nonsense\r\n", &endless, &version_2(1, 0x11, &[1, 2])] {
        let mut client = broker.open(V5);
        client.send(&[header, &Connect::new("").encode()].concat());
        client.expect_close();
    }
}

#[test]
fn a_listener_that_has_not_opted_in_believes_no_header() {
    let broker = Broker::start();
    let mut client = broker.open(V5);
    client.send(&[&b"PROXY UNKNOWN\r\n"[..], &Connect::new("").encode()].concat());
    client.expect_close();
}
