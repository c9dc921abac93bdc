//! Bridges: to a second divvy, and to a remote whose every packet the test writes.

mod incoming;
mod lifecycle;
mod outgoing;
mod stalls;
mod two_way;

use std::net::{SocketAddr, TcpListener, TcpStream};

use divvy_mqtt::bridge::{BridgeReport, LinkState};
use divvy_mqtt::group::{GroupName, GroupReport};

use crate::support::*;

const OUT: &str = "out = [{ filter = '#' }]";
const IN: &str = "in = [{ filter = '#' }]";

fn bridge(remote: SocketAddr, keys: &str) -> String {
    format!("[[bridge]]\nname = 'hub'\nurl = 'mqtt://{remote}'\n{keys}\n")
}

/// A broker whose bridge to `hub` is up.
fn edge_of(hub: &Broker, keys: &str) -> Broker {
    let edge = Broker::with(&bridge(hub.address(), keys));
    await_link(&edge);
    edge
}

fn reload(edge: &Broker, settings: &str) {
    edge.reload(&format!("{FREE_PORTS}{settings}")).unwrap();
}

fn report(edge: &Broker) -> BridgeReport {
    edge.server().bridges().reports().remove(0)
}

#[track_caller]
fn await_link(edge: &Broker) {
    eventually("the link", || (report(edge).state == LinkState::Connected).then_some(()));
}

#[track_caller]
fn await_error(edge: &Broker, words: &str) {
    eventually(words, || report(edge).last_error.filter(|(_, cause)| cause.contains(words)));
}

#[track_caller]
fn await_queue(edge: &Broker, condition: impl Fn(&GroupReport) -> bool) {
    let queue =
        edge.server().broker().router.groups.get(&GroupName::of_internal_client("hub")).unwrap();
    eventually("the queue", || condition(&queue.report()).then_some(()));
}

/// A listener that plays the remote broker.
struct Remote(TcpListener);

impl Remote {
    /// Also starts a broker with a bridge to it.
    fn with_edge(settings: &str, keys: &str) -> (Self, Broker) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let bridge = bridge(listener.local_addr().unwrap(), keys);
        (Self(listener), Broker::with(&format!("{settings}\n{bridge}")))
    }

    #[track_caller]
    fn socket(&self) -> TcpStream {
        let (socket, _) = eventually("the bridge", || self.0.accept().ok());
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// The next connection, and the body of its CONNECT.
    #[track_caller]
    fn answer(&self, version: Version) -> (Client, Vec<u8>) {
        let mut link = Client::over(self.socket(), version, |socket| socket);
        let connect = link.expect_frame(0x10);
        (link, connect)
    }

    /// Accepts the next connection with these limits, saying that its session is present.
    #[track_caller]
    fn accept(&self, limits: &[Property]) -> Client {
        let (mut link, _) = self.answer(V5);
        link.send(&frame(0x20, &[vec![1, 0], limits.to_vec().bytes()].concat()));
        link
    }

    /// Also grants its one subscription.
    #[track_caller]
    fn accept_subscriber(&self) -> Client {
        let mut link = self.accept(&[]);
        let subscribe = link.expect_frame(0x82);
        link.send(&frame(0x90, &[subscribe[0], subscribe[1], 0, 1]));
        link
    }
}

fn refuse(link: &mut Client, message: &Message, reason: u8) {
    link.send(&frame(0x40, &[message.id.bytes(), vec![reason]].concat()));
}

fn receive_many(link: &mut Client, count: usize) -> Vec<Message> {
    (0..count).map(|_| link.receive()).collect()
}
