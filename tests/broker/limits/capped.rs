//! The real binary under a memory cap, with a client that must not notice what others do.

use std::net::{SocketAddr, TcpStream};

use divvy_mqtt::admin::model::Status;
use tempfile::TempDir;

use crate::support::*;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub struct Capped {
    pub daemon: Daemon,
    bystander: Client,
    data: TempDir,
}

impl Capped {
    pub fn at(cap_mib: usize, settings: &str) -> Self {
        let data = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let listeners = "{ bind = '127.0.0.1:0' }, { bind = '127.0.0.1:0', websocket = true }";
        let config = format!(
            "data_dir = {:?}\nadmin.bind = '127.0.0.1:0'\nlistener = [{}]\n{settings}",
            data.path(),
            listeners.replace("bind", "allow_anonymous = true, bind"),
        );
        let daemon = Daemon::serve_within(cap_mib, &config);
        let mut bystander = daemon.client("bystander");
        bystander.subscribe("bystander", 1);
        Self { daemon, bystander, data }
    }

    pub fn client(&self) -> Client {
        self.daemon.client("")
    }

    pub fn open(&self) -> Client {
        Client::open(self.daemon.address(), V5)
    }

    pub fn connect(&self, connect: &Connect) -> Client {
        self.open().log_in(connect).expect("CONNECT was refused")
    }

    pub fn dial_websocket(&self) -> TcpStream {
        dial(self.daemon.addresses(2)[1])
    }

    pub fn admin_address(&self) -> SocketAddr {
        let line = self.daemon.logged("serving the API");
        line.split(['=', ' ']).find_map(|word| word.parse().ok()).unwrap()
    }

    pub fn status(&self) -> Status {
        Daemon::status(self.data.path())
    }

    /// The client's next reply has this reason code, and both it and the log name the limit.
    #[track_caller]
    pub fn expect_refusal(&mut self, client: &mut Client, expected: u8, limit: &str) {
        let (Packet::ConnAck { reason, properties, .. }
        | Packet::Step { reason, properties, .. }
        | Packet::Disconnect { reason, properties }) = client.reply()
        else {
            panic!("nothing was refused")
        };
        let text = find!(properties, ReasonString).unwrap_or_default();
        assert!(reason == expected && text.contains(limit), "{reason:#04x} {text:?}");
        self.expect_logged(limit);
    }

    #[track_caller]
    pub fn expect_logged(&mut self, limit: &str) {
        self.daemon.logged(limit);
        self.expect_unharmed();
    }

    #[track_caller]
    pub fn expect_unharmed(&mut self) {
        self.bystander.publish(Message::new("bystander", "still served"));
        assert_eq!(self.bystander.take().text(), "still served");
        println!("peak memory: {} MiB", self.daemon.peak_memory_mib());
    }
}

/// The packet of exactly `size` bytes that `padded` gives for some amount of padding.
pub fn of_size(size: usize, padded: impl Fn(usize) -> Vec<u8>) -> Vec<u8> {
    let overhead = padded(size - 100).len() - (size - 100);
    let packet = padded(size - overhead);
    assert_eq!(packet.len(), size);
    packet
}

pub fn publish_of_size(size: usize) -> Vec<u8> {
    of_size(size, |padding| Message::new("t", vec![0; padding]).encode(V5))
}

pub fn connect_of_size(size: usize) -> Vec<u8> {
    of_size(size, |padding| {
        let part = |index| UserProperty((String::new(), "x".repeat((padding + index) / 8)));
        (0..8).map(part).fold(Connect::new(""), Connect::with).encode()
    })
}
