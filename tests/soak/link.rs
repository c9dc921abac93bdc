//! One connection. It goes through the steps of QoS 1 and 2, and tells the ledger of them.

use std::collections::HashMap;
use std::fmt::Debug;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::ledger::Serial;
use crate::stage::Stage;
use crate::support::{Connect, Field, Message, Packet, Step, Version, frame, read_frame, reason};

/// How long the broker may take over anything, with all clients coming back at once.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The connection is gone. Unless the broker was killed, that has been noted as a fault.
pub struct Broken;

pub type Outcome<T = ()> = Result<T, Broken>;

/// A connection's place in the tally, and the run of the broker that it was made to.
struct Witness {
    stage: Rc<Stage>,
    kills_before: u64,
}

impl Witness {
    fn new(stage: &Rc<Stage>) -> Self {
        let mut tally = stage.tally.borrow_mut();
        tally.connections += 1;
        tally.connected += 1;
        tally.most_connected = tally.most_connected.max(tally.connected);
        Self { stage: stage.clone(), kills_before: tally.broker_kills }
    }

    fn broken(&self, what: &str, cause: impl Debug) -> Broken {
        let was_killed = self.stage.tally.borrow().broker_kills > self.kills_before;
        self.stage.check(was_killed, || format!("a client failed {what}: {cause:?}"));
        Broken
    }

    async fn watch<T>(&self, what: &str, work: impl Future<Output = io::Result<T>>) -> Outcome<T> {
        let result = timeout(PATIENCE, work).await.unwrap_or_else(|late| Err(late.into()));
        result.map_err(|error| self.broken(what, error))
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.stage.tally.borrow_mut().connected -= 1;
    }
}

/// Dropping it resets the connection, as the death of a process does.
pub struct Link {
    witness: Witness,
    socket: TcpStream,
    version: Version,
    input: Vec<u8>,
    last_id: u16,
    /// Requests by packet id, with the serial of a message that the ledger follows.
    unanswered: HashMap<u16, Option<Serial>>,
    /// While this is off, what arrives is neither acknowledged nor counted as received.
    pub takes_messages: bool,
    /// It publishes to queues that may be past their share of the store.
    pub may_be_refused: bool,
}

impl Link {
    pub async fn open(stage: &Rc<Stage>, version: Version) -> Outcome<Self> {
        let witness = Witness::new(stage);
        let socket = witness.watch("to dial", TcpStream::connect(stage.address())).await?;
        // A reset leaves no TIME_WAIT, which at this rate would use up the ephemeral ports.
        socket.set_zero_linger().and(socket.set_nodelay(true)).unwrap();
        let (input, unanswered) = Default::default();
        Ok(Self {
            witness,
            socket,
            version,
            input,
            last_id: 0,
            unanswered,
            takes_messages: true,
            may_be_refused: false,
        })
    }

    pub async fn connect(stage: &Rc<Stage>, connect: &Connect) -> Outcome<Self> {
        let mut link = Self::open(stage, connect.version).await?;
        link.send(&connect.encode()).await?;
        match link.read_in_time("to get CONNACK").await? {
            Packet::ConnAck { reason: reason::SUCCESS, .. } => Ok(link),
            other => Err(link.witness.broken("to connect", other)),
        }
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Outcome {
        self.witness.watch("to write", self.socket.write_all(bytes)).await
    }

    pub async fn subscribe(&mut self, filter: &str, qos: u8) -> Outcome {
        let id = self.begin_request(None);
        self.send(&self.version.subscribe(id, &[(filter, qos)], &[])).await?;
        self.await_answers().await
    }

    /// Sends them in one write, and waits for every acknowledgement.
    pub async fn publish(
        &mut self,
        messages: impl IntoIterator<Item = (Option<Serial>, Message)>,
    ) -> Outcome {
        let mut bytes = Vec::new();
        for (serial, message) in messages {
            let id = if message.qos > 0 { self.begin_request(serial) } else { 0 };
            bytes.extend(Message { id, ..message }.encode(self.version));
        }
        self.send(&bytes).await?;
        self.await_answers().await
    }

    fn begin_request(&mut self, serial: Option<Serial>) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.unanswered.insert(self.last_id, serial);
        self.last_id
    }

    async fn await_answers(&mut self) -> Outcome {
        while !self.unanswered.is_empty() {
            let packet = self.read_in_time("to get an answer").await?;
            self.handle(packet).await?;
        }
        Ok(())
    }

    /// Takes messages until none of these is owed.
    pub async fn collect(&mut self, serials: &[Serial]) -> Outcome {
        for &serial in serials {
            while self.witness.stage.ledger.borrow().is_owed(serial) {
                let packet = self.read_in_time("to get an acknowledged message").await?;
                self.handle(packet).await?;
            }
        }
        Ok(())
    }

    pub async fn serve_until<T>(&mut self, end: impl Future<Output = T>) -> Outcome<T> {
        tokio::pin!(end);
        loop {
            tokio::select! {
                result = &mut end => return Ok(result),
                packet = self.read() => self.handle(packet?).await?,
            }
        }
    }

    pub async fn disconnect(mut self) -> Outcome {
        self.send(&frame(0xE0, &[])).await?;
        self.await_close().await.map(drop)
    }

    /// Answers nothing more. Returns the socket once the broker has closed its side.
    pub async fn await_close(mut self) -> Outcome<TcpStream> {
        self.witness.watch("to be closed", self.socket.read_to_end(&mut self.input)).await?;
        Ok(self.socket)
    }

    async fn read_in_time(&mut self, what: &str) -> Outcome<Packet> {
        let packet = timeout(PATIENCE, self.read()).await;
        packet.map_err(|late| self.witness.broken(what, late))?
    }

    /// It can be cancelled without losing bytes.
    async fn read(&mut self) -> Outcome<Packet> {
        loop {
            let mut rest = &self.input[..];
            if let Ok((first_byte, body)) = read_frame(&mut rest) {
                self.input.drain(..self.input.len() - rest.len());
                return Ok(Packet::decode(self.version, first_byte, &body));
            }
            self.input.reserve(1024);
            match self.socket.read_buf(&mut self.input).await {
                Ok(1..) => {}
                ended => return Err(self.witness.broken("to read", ended)),
            }
        }
    }

    async fn handle(&mut self, packet: Packet) -> Outcome {
        let (step, id) = match packet {
            Packet::Publish(_) if !self.takes_messages => return Ok(()),
            Packet::Publish(Message { topic, payload, qos, id, .. }) => {
                let stage = &self.witness.stage;
                let is_deletion = payload.is_empty() && topic.starts_with("state/");
                let is_whole = is_deletion || stage.ledger.borrow_mut().note_arrived(&payload);
                stage.check(is_whole, || format!("a message to {topic} came damaged"));
                (if qos == 2 { Step::PubRec } else { Step::PubAck }, id)
            }
            Packet::Step { step: Step::PubRel, id, .. } => (Step::PubComp, id),
            Packet::Step { step, id, reason: ..reason::UNSPECIFIED_ERROR, .. } => {
                if let Some(Some(serial)) = self.unanswered.remove(&id) {
                    self.witness.stage.ledger.borrow_mut().note_acknowledged(serial);
                }
                if step != Step::PubRec {
                    return Ok(());
                }
                self.unanswered.insert(id, None);
                (Step::PubRel, id)
            }
            Packet::Step { id, reason: reason::QUOTA_EXCEEDED, .. } if self.may_be_refused => {
                self.witness.stage.tally.borrow_mut().refusals += 1;
                self.unanswered.remove(&id);
                return Ok(());
            }
            Packet::SubAck { id, ref reasons } if matches!(reasons[..], [0..=2]) => {
                self.unanswered.remove(&id);
                return Ok(());
            }
            refusal => return Err(self.witness.broken("to be served", refusal)),
        };
        self.send(&frame(step as u8, &id.bytes())).await
    }
}
