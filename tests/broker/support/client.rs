//! A blocking client that sends nothing, not even an acknowledgement, unless it is told to.

use std::collections::VecDeque;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use super::*;

/// How many publishes [`Client::publish_all`] leaves unacknowledged.
const PUBLISH_WINDOW: usize = 500;

/// A socket, or a transport on top of one.
pub trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

pub fn dial(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub struct Client {
    socket: TcpStream,
    stream: BufReader<Box<dyn Stream>>,
    version: Version,
    last_id: u16,
    /// What its CONNECT said that it takes.
    max_packet_size: Option<u32>,
    /// Messages that arrived while the client was waiting for something else.
    inbox: VecDeque<Message>,
    pub session_present: bool,
    /// The properties of the CONNACK.
    pub granted: Vec<Property>,
}

impl Client {
    /// Opens a socket without sending CONNECT.
    pub fn open(address: SocketAddr, version: Version) -> Self {
        Self::over(dial(address), version, |socket| socket)
    }

    /// Speaks through the transport that `wrap` puts on `socket`.
    pub fn over<S: Stream + 'static>(
        socket: TcpStream,
        version: Version,
        wrap: impl FnOnce(TcpStream) -> S,
    ) -> Self {
        Self {
            socket: socket.try_clone().unwrap(),
            stream: BufReader::new(Box::new(wrap(socket))),
            version,
            last_id: 0,
            max_packet_size: None,
            inbox: VecDeque::new(),
            session_present: false,
            granted: Vec::new(),
        }
    }

    /// Returns the CONNACK's reason code if the server refuses.
    #[track_caller]
    pub fn connect(address: SocketAddr, connect: &Connect) -> Result<Self, u8> {
        Self::open(address, connect.version).log_in(connect)
    }

    #[track_caller]
    pub fn log_in(mut self, connect: &Connect) -> Result<Self, u8> {
        self.max_packet_size = find!(connect.properties, MaximumPacketSize);
        self.send(&connect.encode());
        match self.expect_connack() {
            reason::SUCCESS => Ok(self),
            refusal => {
                self.expect_close();
                Err(refusal)
            }
        }
    }

    #[track_caller]
    pub fn send(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    /// The next packet, or `None` once the server has closed the connection.
    #[track_caller]
    pub fn read(&mut self) -> Option<Packet> {
        match read_frame(&mut self.stream) {
            Ok((first_byte, body)) => {
                // A server that does not know the client's version says so in MQTT 3.
                let is_foreign = (first_byte, &body[..]) == (0x20, &[0, 1]);
                let version = if is_foreign { V311 } else { self.version };
                let packet = Packet::decode(version, first_byte, &body);
                rules::check(version, &packet);
                let size = 1 + body.len().bytes().len() + body.len();
                let fits = self.max_packet_size.is_none_or(|limit| size <= limit as usize);
                assert!(fits, "{packet:?} has {size} bytes [MQTT-3.1.2-24]");
                Some(packet)
            }
            Err(error) => match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => None,
                _ => panic!("no packet arrived: {error}"),
            },
        }
    }

    /// For playing a server: the body of a packet that only clients send.
    #[track_caller]
    pub fn expect_frame(&mut self, expected_first_byte: u8) -> Vec<u8> {
        let (first_byte, body) = read_frame(&mut self.stream).expect("no packet arrived");
        assert_eq!(first_byte, expected_first_byte);
        body
    }

    /// The next packet other than a PUBLISH.
    #[track_caller]
    pub fn reply(&mut self) -> Packet {
        loop {
            match self.read().expect("the server closed the connection") {
                Packet::Publish(message) => self.inbox.push_back(message),
                packet => return packet,
            }
        }
    }

    #[track_caller]
    pub fn expect_connack(&mut self) -> u8 {
        match self.read() {
            Some(Packet::ConnAck { session_present, reason, properties }) => {
                (self.session_present, self.granted) = (session_present, properties);
                reason
            }
            other => panic!("expected CONNACK, got {other:?}"),
        }
    }

    /// Returns the reason code.
    #[track_caller]
    pub fn expect_step(&mut self, expected: Step, expected_id: u16) -> u8 {
        match self.reply() {
            Packet::Step { step, id, reason, .. } if (step, id) == (expected, expected_id) => {
                reason
            }
            other => panic!("expected {expected:?} {expected_id}, got {other:?}"),
        }
    }

    /// Returns the reason code, once the close that must follow has come too.
    #[track_caller]
    pub fn expect_disconnect(&mut self) -> u8 {
        let packet = self.reply();
        let Packet::Disconnect { reason, .. } = packet else {
            panic!("expected DISCONNECT, got {packet:?}")
        };
        self.expect_close();
        reason
    }

    #[track_caller]
    pub fn expect_close(&mut self) {
        assert_eq!(self.read(), None, "expected the server to close the connection");
    }

    /// Shows that the connection is served and that no message is on its way.
    #[track_caller]
    pub fn expect_nothing(&mut self) {
        assert_eq!(self.arrived(), [], "expected no message");
    }

    #[track_caller]
    pub fn ping(&mut self) {
        self.send(&frame(0xC0, &[]));
        assert_eq!(self.reply(), Packet::PingResp);
    }

    /// Subscribes, and insists on being granted the QoS in `options`.
    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, options: u8) {
        assert_eq!(self.subscribe_with(&[(filter, options)], &[]), [options & 3], "{filter}");
    }

    /// Returns the SUBACK's reason codes.
    #[track_caller]
    pub fn subscribe_with(&mut self, filters: &[(&str, u8)], properties: &[Property]) -> Vec<u8> {
        let sent = self.next_id();
        self.send(&self.version.subscribe(sent, filters, properties));
        match self.reply() {
            Packet::SubAck { id, reasons } if id == sent => reasons,
            other => panic!("expected SUBACK {sent}, got {other:?}"),
        }
    }

    /// Returns the reason code.
    #[track_caller]
    pub fn unsubscribe(&mut self, filter: &str) -> u8 {
        let sent = self.next_id();
        self.send(&self.version.unsubscribe(sent, filter));
        match self.reply() {
            Packet::UnsubAck { id, reasons } if id == sent => reasons.first().map_or(0, |&r| r),
            other => panic!("expected UNSUBACK {sent}, got {other:?}"),
        }
    }

    /// Sends a PUBLISH under a new packet id, and returns that id.
    #[track_caller]
    pub fn start_publish(&mut self, message: Message) -> u16 {
        let id = self.next_id();
        self.send(&Message { id, ..message }.encode(self.version));
        id
    }

    /// Goes through the whole exchange, and returns the reason code of the PUBACK or PUBREC.
    #[track_caller]
    pub fn try_publish(&mut self, message: Message) -> u8 {
        let qos = message.qos;
        let id = self.start_publish(message);
        match qos {
            0 => reason::SUCCESS,
            1 => self.expect_step(Step::PubAck, id),
            _ => {
                let reason = self.expect_step(Step::PubRec, id);
                if reason < reason::UNSPECIFIED_ERROR {
                    self.send_step(Step::PubRel, id);
                    assert_eq!(self.expect_step(Step::PubComp, id), reason::SUCCESS);
                }
                reason
            }
        }
    }

    #[track_caller]
    pub fn publish(&mut self, message: Message) {
        assert_accepted(self.try_publish(message));
    }

    /// Publishes QoS 1 messages in large writes, and insists on their PUBACKs in order.
    #[track_caller]
    pub fn publish_all(&mut self, mut messages: Vec<Message>) {
        for window in messages.chunks_mut(PUBLISH_WINDOW) {
            let mut bytes = Vec::new();
            for message in &mut *window {
                message.id = self.next_id();
                bytes.extend(message.encode(self.version));
            }
            self.send(&bytes);
            for message in window {
                assert_accepted(self.expect_step(Step::PubAck, message.id));
            }
        }
    }

    #[track_caller]
    pub fn send_step(&mut self, step: Step, id: u16) {
        self.send(&frame(step as u8, &id.bytes()));
    }

    /// Answers a PUBLISH with a reason code that says no.
    #[track_caller]
    pub fn refuse(&mut self, message: &Message) {
        let step = if message.qos == 1 { Step::PubAck } else { Step::PubRec };
        let body = [message.id.bytes(), vec![reason::UNSPECIFIED_ERROR]].concat();
        self.send(&frame(step as u8, &body));
    }

    /// The next message, left unacknowledged.
    #[track_caller]
    pub fn receive(&mut self) -> Message {
        if let Some(message) = self.inbox.pop_front() {
            return message;
        }
        match self.read() {
            Some(Packet::Publish(message)) => message,
            other => panic!("expected PUBLISH, got {other:?}"),
        }
    }

    /// The messages that arrive before the answer to a ping, left unacknowledged.
    #[track_caller]
    pub fn arrived(&mut self) -> Vec<Message> {
        self.ping();
        self.inbox.drain(..).collect()
    }

    #[track_caller]
    pub fn acknowledge(&mut self, message: &Message) {
        match message.qos {
            0 => {}
            1 => self.send_step(Step::PubAck, message.id),
            _ => {
                self.send_step(Step::PubRec, message.id);
                self.expect_step(Step::PubRel, message.id);
                self.send_step(Step::PubComp, message.id);
            }
        }
    }

    /// The next message, acknowledged.
    #[track_caller]
    pub fn take(&mut self) -> Message {
        let message = self.receive();
        self.acknowledge(&message);
        message
    }

    /// Takes `count` messages and insists that no more follow.
    #[track_caller]
    pub fn take_exactly(&mut self, count: usize) -> Vec<Message> {
        let mut messages = Vec::new();
        while messages.len() < count {
            messages.push(self.take());
        }
        self.expect_nothing();
        messages
    }

    #[track_caller]
    pub fn disconnect(mut self) {
        self.send(&frame(0xE0, &[]));
        self.crash();
    }

    #[track_caller]
    pub fn disconnect_with(mut self, reason: u8, properties: Vec<Property>) {
        self.send(&frame(0xE0, &[vec![reason], properties.bytes()].concat()));
        self.crash();
    }

    /// Ends the connection without DISCONNECT, and waits until the server has noticed.
    #[track_caller]
    pub fn crash(mut self) {
        // This fails only if the server has closed first.
        let _ = self.socket.shutdown(Shutdown::Write);
        while self.read().is_some() {}
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.last_id
    }
}

/// Lets the members of a group take exactly `count` messages between them, and returns each one's.
#[track_caller]
pub fn work_through(members: &mut [Client], count: usize) -> Vec<Vec<Message>> {
    let mut shares = vec![Vec::new(); members.len()];
    let total = eventually("the group's messages", || {
        for (member, share) in members.iter_mut().zip(&mut shares) {
            for message in member.arrived() {
                member.acknowledge(&message);
                share.push(message);
            }
        }
        Some(shares.iter().map(Vec::len).sum::<usize>()).filter(|&total| total >= count)
    });
    assert_eq!(total, count, "the group got too many messages");
    members.iter_mut().for_each(Client::expect_nothing);
    shares
}

#[track_caller]
fn assert_accepted(reason: u8) {
    assert!(reason < reason::UNSPECIFIED_ERROR, "a publish was refused with {reason:#04x}");
}
