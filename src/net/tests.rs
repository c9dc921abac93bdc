//! What depends on the exact size of a read, or on minutes passing. The streams are in memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::time::timeout;

use super::alarms::ring_alarms;
use super::connection::{Connection, FULL_READS_PER_WRITE};
use super::link::Channel;
use super::socket::Socket;
use super::transport::READ_SIZE;
use super::websocket;
use crate::broker::Broker;
use crate::clock::Time;
use crate::config::{Config, Overrides};
use crate::connection::{Client, Origin};
use crate::context::Context;
use crate::metrics::Counter;
use crate::store::{Options, SimulatedDisk, Store};

pub(super) const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\
    Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n";

fn broker() -> Arc<Broker> {
    broker_with("")
}

pub(super) fn broker_with(settings: &str) -> Arc<Broker> {
    let overrides = Overrides { data_dir: Some("unused".into()), ..Overrides::default() };
    let config = Config::parse(settings, Path::new("divvy.toml"), &overrides).unwrap();
    let (store, recovered) = Store::open(SimulatedDisk::new(0), Options::default()).unwrap();
    Broker::open(config, store, recovered, Time::ZERO).unwrap()
}

#[tokio::test]
async fn a_publish_that_ends_exactly_with_a_full_read_is_still_acknowledged() {
    let client = Client::new(broker(), Origin::new(([127, 0, 0, 1], 1).into(), 0), Time::ZERO);
    let (mut peer, stream) = duplex(8 * READ_SIZE);
    tokio::spawn(Connection::new(stream, client));
    let mut exchange = async |packet: &[u8]| {
        peer.write_all(packet).await.unwrap();
        timeout(Duration::from_secs(5), peer.read_u32()).await.unwrap().unwrap()
    };

    assert_eq!(exchange(b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01c").await, 0x2002_0000);
    for reads in 1..=usize::from(FULL_READS_PER_WRITE) + 1 {
        let varint = |shift: u32| ((reads * READ_SIZE - 4) >> shift) as u8 & 0x7F;
        let mut publish = vec![0x32, varint(0) | 0x80, varint(7) | 0x80, varint(14)];
        publish.extend(b"\0\x01t\0\x07");
        publish.resize(reads * READ_SIZE, 0);
        assert_eq!(exchange(&publish).await, 0x4002_0007, "after {reads} full reads");
    }
}

/// The client's end, which takes `room` bytes unread, and the broker's.
async fn upgraded(context: Arc<Context>, room: usize) -> (DuplexStream, impl AsyncRead + Unpin) {
    let (mut peer, stream) = duplex(room);
    peer.write_all(UPGRADE.as_bytes()).await.unwrap();
    let listener = context.config().listeners[0].clone();
    (peer, websocket::accept(stream, &listener, context).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_websocket_client_may_leave_16_kib_of_pongs_unread() {
    let (mut peer, mut socket) = upgraded(broker().context.clone(), 512).await;
    let ping = [&[0x89, 0x80 | 125][..], &[0; 4 + 125]].concat();
    let mut pong_bytes = 0;
    let error = loop {
        peer.write_all(&ping).await.unwrap();
        match timeout(Duration::from_secs(1), socket.read_u8()).await {
            Ok(outcome) => break outcome.unwrap_err(),
            Err(_) => pong_bytes += 2 + 125,
        }
        assert!(pong_bytes < 17 << 10);
    };
    assert!(pong_bytes >= 16 << 10);
    assert!(error.to_string().contains("over 16 KiB"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_large_websocket_message_may_crawl_but_not_stop() {
    let context = broker().context.clone();
    let (mut peer, mut socket) = upgraded(context.clone(), 1 << 20).await;
    let header = [&[0x82, 0xFF][..], &100_000_u64.to_be_bytes(), &[0; 4]].concat();
    peer.write_all(&[header, vec![0; 80_000]].concat()).await.unwrap();

    for _ in 0..3 {
        peer.write_u8(0).await.unwrap();
        assert!(timeout(Duration::from_secs(59), socket.read_u8()).await.is_err());
    }
    let outcome = timeout(Duration::from_secs(2), socket.read_u8()).await.unwrap();
    assert_eq!(outcome.unwrap_err().to_string(), "a large message stopped for 60 seconds");
    drop(socket);
    assert_eq!(context.input_memory.used(), 0);
}

#[tokio::test]
async fn a_deadline_holds_though_a_later_one_was_set_first() {
    let broker = broker_with("limits.connect_timeout = '50ms'");
    let connect = |accepted_at| {
        let origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
        let (peer, stream) = duplex(64);
        tokio::spawn(Connection::new(stream, Client::new(broker.clone(), origin, accepted_at)));
        peer
    };
    let context = broker.context.clone();
    tokio::spawn(async move { ring_alarms(&context.clock).await });
    let _patient = connect(Time::ZERO.after_seconds(3600));
    tokio::time::sleep(Duration::from_millis(5)).await;
    let end = timeout(Duration::from_secs(20), connect(Time::ZERO).read(&mut [0])).await;
    assert_eq!(end.expect("the connection was never closed").unwrap(), 0);
}

/// Tokio adds 104 bytes to a task, and rounds up to a multiple of 128.
#[test]
fn a_plain_or_carried_connection_fits_a_task_of_256_bytes() {
    assert!(size_of::<Connection<Box<Channel>>>() <= 152);
    assert!(size_of::<Connection<Socket>>() <= 152, "{}", size_of::<Connection<Socket>>());
}

/// A task that yields runs again when its thread looks for ready sockets, as a bystander's would.
#[test]
fn a_thread_looks_at_its_sockets_during_a_long_walk_of_retained_messages() {
    const COUNT: u64 = 100_000;
    let broker = broker();
    (0..COUNT).for_each(|number| broker.router.announce(&number.to_string(), b"x", Time::ZERO));
    let client =
        Client::new(broker.clone(), Origin::new(([127, 0, 0, 1], 1).into(), 0), Time::ZERO);
    let (mut peer, stream) = duplex(8 << 20);
    let bystander = async move {
        peer.write_all(b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01c\x82\x06\0\x01\0\x01#\0")
            .await
            .unwrap();
        tokio::spawn(Connection::new(stream, client));
        let mut sent = 0;
        while sent < COUNT {
            tokio::task::yield_now().await;
            let before =
                std::mem::replace(&mut sent, broker.context.metrics.get(Counter::MessagesSent));
            assert!(sent - before < COUNT / 4, "{} were sent in one go", sent - before);
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let bystander = async { timeout(Duration::from_secs(60), tokio::spawn(bystander)).await };
    runtime.block_on(bystander).unwrap().unwrap();
}
