//! What the listeners of a cluster's standby do: tell each client that the server is unavailable.
//!
//! There is no broker behind them. The node gives its sockets to this or to [`super::Workers`].

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_core::Stream;
use futures_sink::Sink;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};
use tokio_websockets::{Limits, Message, ServerBuilder};

use super::tls::Acceptor;
use super::websocket::upgrade;
use super::{Certificates, Listener, invalid, proxy};
use crate::config::{self, Config};
use crate::protocol::reply::{self, Peer};
use crate::protocol::{Connect, Reason, Violation};

const STANDING_BY: Violation =
    Violation::new(Reason::ServerUnavailable, "this node stands by; connect to the leader");
/// For each listener. More wait in the kernel.
const MAX_CONNECTIONS: usize = 256;
/// For all of one connection. Short, since a client that hangs up instead is refused as well.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A CONNECT has named its version by now.
const MAX_HEAD_BYTES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Dropping it stops its thread, and leaves the sockets listening.
pub struct Refusals {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Refusals {
    pub fn start(
        listeners: Vec<Listener>,
        config: &Config,
        certificates: &Certificates,
    ) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        for Listener { socket, index, .. } in listeners {
            let _entered = runtime.enter();
            let (settings, tls) = (config.listeners[index].clone(), certificates.acceptor(index));
            runtime.spawn(accept(socket.try_into()?, Door { settings, tls: tls.cloned() }.into()));
        }
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("standby".into());
        let thread = thread.spawn(move || _ = runtime.block_on(stopped))?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for Refusals {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

async fn accept(socket: TcpListener, door: Arc<Door>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, address)) = socket.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let door = door.clone();
        tokio::spawn(async move {
            let is_told = matches!(timeout(TIMEOUT, door.refuse(stream)).await, Ok(Ok(())));
            tracing::debug!(%address, is_told, "refused a connection to a standby");
            drop(place);
        });
    }
}

struct Door {
    settings: config::Listener,
    tls: Option<Acceptor>,
}

impl Door {
    async fn refuse(&self, mut stream: TcpStream) -> io::Result<()> {
        if self.settings.proxy_protocol {
            proxy::read_header(&mut stream).await?;
        }
        match &self.tls {
            Some(tls) => self.answer(tls.accept(stream).await?).await,
            None => self.answer(stream).await,
        }
    }

    async fn answer(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        if self.settings.websocket {
            upgrade::answer(&mut stream, &self.settings).await?;
            answer_in_frames(&mut stream).await.map_err(io::Error::other)?;
        } else {
            let mut head = Vec::new();
            while Connect::version(&head).is_none() && head.len() < MAX_HEAD_BYTES {
                head.push(stream.read_u8().await?);
            }
            stream.write_all(&connack(&head)?).await?;
        }
        stream.shutdown().await?;
        // Closing over unread input would reset the connection, and lose the answer.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
    }
}

async fn answer_in_frames(
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), tokio_websockets::Error> {
    let limits = Limits::default().max_payload_len(Some(MAX_MESSAGE_BYTES));
    let (mut frames, mut head) = (ServerBuilder::new().limits(limits).serve(stream), Vec::new());
    let mut frames = Pin::new(&mut frames);
    while Connect::version(&head).is_none()
        && head.len() < MAX_HEAD_BYTES
        && let Some(message) = poll_fn(|task| frames.as_mut().poll_next(task)).await.transpose()?
    {
        if message.is_binary() {
            head.extend_from_slice(message.as_payload());
        }
    }
    frames.as_mut().start_send(Message::binary(connack(&head)?))?;
    poll_fn(|task| frames.as_mut().poll_flush(task)).await
}

fn connack(head: &[u8]) -> io::Result<Vec<u8>> {
    let version = Connect::version(head).filter(|_| head[0] == Connect::FIRST_BYTE);
    let mut connack = Vec::new();
    reply::refusal(&mut connack, Peer::new(version.ok_or(invalid("not MQTT"))?), STANDING_BY);
    Ok(connack)
}
