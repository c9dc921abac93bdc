//! A remote that shows life and withholds an answer.

use std::io::Write;

use super::*;

/// Accepts the next link with a keep alive of one second.
fn accept(remote: &Remote) -> TcpStream {
    let mut socket = remote.socket();
    let connack = frame(0x20, &[vec![1, 0], vec![ServerKeepAlive(1)].bytes()].concat());
    socket.write_all(&connack).unwrap();
    socket
}

/// Sends only PINGRESP and `more`, again and again, until the last error has these words.
#[track_caller]
fn stall_until_error(mut socket: TcpStream, edge: &Broker, more: &[u8], words: &str) -> TcpStream {
    eventually(words, || {
        // This fails once the bridge has hung up.
        _ = socket.write_all(&[&frame(0xD0, &[]), more].concat());
        report(edge).last_error.filter(|(_, cause)| cause.contains(words))
    });
    socket
}

#[test]
fn an_unanswered_subscribe_ends_the_link_and_the_next_one_carries_on() {
    let (remote, edge) = Remote::with_edge("", &format!("{IN}\n{OUT}"));
    edge.publish(Message::new("t", "waits"));
    stall_until_error(accept(&remote), &edge, &[], "does not answer a SUBSCRIBE");
    assert_eq!(remote.accept_subscriber().receive().text(), "waits");
}

#[test]
fn an_answer_to_a_request_that_was_not_made_ends_the_link() {
    let (remote, edge) = Remote::with_edge("", IN);
    stall_until_error(
        accept(&remote),
        &edge,
        &frame(0x90, &[0, 9, 0, 1]),
        "an answer to no request",
    );
}

#[test]
fn an_unanswered_message_or_release_is_sent_again_on_a_new_link() {
    for sent in [0, 1] {
        let (remote, edge) = Remote::with_edge("", "out = [{ filter = 't', qos = 2 }]");
        edge.publish(Message::new("t", "").qos(2));
        let mut socket = accept(&remote);
        let frames = std::iter::repeat_with(|| read_frame(&mut socket).unwrap());
        let (_, publish) = { frames }.find(|(first_byte, _)| first_byte >> 4 == 3).unwrap();
        let pubrec = frame(0x50, &publish[3..5]).repeat(sent);
        let _socket = stall_until_error(socket, &edge, &pubrec, "set max_rate");
        let mut socket = accept(&remote);
        read_frame(&mut socket).unwrap();
        assert_eq!(read_frame(&mut socket).unwrap().0, [0x3C, 0x62][sent]);
    }
}

#[test]
fn a_message_that_the_remote_discards_is_sent_again_though_later_ones_are_answered() {
    let (remote, edge) = Remote::with_edge("", OUT);
    let mut socket = accept(&remote);
    edge.publish(Message::new("t", "discarded"));
    while read_frame(&mut socket).unwrap().0 >> 4 != 3 {}
    eventually("the end of the link", || {
        edge.publish(Message::new("t", "later"));
        // These fail once the bridge has hung up.
        _ = read_frame(&mut socket).and_then(|(first_byte, body)| match first_byte >> 4 {
            3 => socket.write_all(&frame(0x40, &body[3..5])),
            _ => socket.write_all(&frame(0xD0, &[])),
        });
        report(&edge).last_error.filter(|(_, cause)| cause.contains("set max_rate"))
    });
    assert_eq!(remote.accept(&[]).receive().text(), "discarded");
}
