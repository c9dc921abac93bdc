//! The thread that speaks to NATS.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_nats::Client;
use async_nats::connection::State;
use bytes::Bytes;
use tokio::runtime::Builder;
use tokio::sync::{SetOnce, mpsc};
use tokio::time::{sleep, timeout};

use super::Access;
use super::calls::{Calls, next};
use super::inspector::{Finding, Inspector, Replicas};
use super::stream::{Info, Stream, StreamError, code, subject};
use crate::cluster::{Answer, Request, RequestId, StreamState};

const INSPECT_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// For a stopping node's last words.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);
/// More than a node has under way. It asks again for what is dropped.
const MAX_WAITING: usize = 256;

/// What nodes tell each other beside the stream, with no promise that it arrives.
#[derive(Clone, Copy)]
pub enum Channel {
    Nodes,
    Handover,
}

impl Channel {
    fn subject(self, cluster: &str) -> String {
        subject(cluster, if matches!(self, Self::Nodes) { "nodes" } else { "handover" })
    }
}

pub enum News {
    Answer(RequestId, Answer),
    Heard(Channel, Bytes),
    Finding(Finding),
    /// The stream has been found, or is gone for good. No request may be made before this.
    Ready,
}

enum Work {
    Request(RequestId, Request),
    Tell(Channel, Bytes),
}

type Listener = Arc<dyn Fn(News) + Send + Sync>;

/// Dropping it ends the connection and the thread.
pub struct Engine {
    work: Option<mpsc::Sender<Work>>,
    may_create: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Engine {
    pub fn start(
        access: Access,
        may_create: bool,
        listener: impl Fn(News) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().thread_name("nats").build()?;
        let (work, mut queue) = mpsc::channel(MAX_WAITING);
        let may_create = Arc::new(AtomicBool::new(may_create));
        let link = Link {
            access,
            may_create: may_create.clone(),
            listener: Arc::new(listener),
            is_missing: false.into(),
            max_bytes: u64::MAX.into(),
            open: SetOnce::new(),
        };
        let thread = thread::Builder::new().name("nats".into()).spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    () = link.serve(&mut queue) => {}
                    () = link.keep_open() => {}
                }
            });
            // A name lookup cannot be cancelled.
            runtime.shutdown_background();
        })?;
        Ok(Self { work: Some(work), may_create, thread: Some(thread) })
    }

    pub fn request(&self, id: RequestId, request: Request) {
        self.send(Work::Request(id, request));
    }

    pub fn tell(&self, channel: Channel, message: Bytes) {
        self.send(Work::Tell(channel, message));
    }

    pub fn set_may_create(&self, may_create: bool) {
        self.may_create.store(may_create, Relaxed);
    }

    fn send(&self, work: Work) {
        _ = self.work.as_ref().map(|queue| queue.try_send(work));
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.work.take();
        self.thread.take().map(JoinHandle::join);
    }
}

struct Link {
    access: Access,
    may_create: Arc<AtomicBool>,
    listener: Listener,
    is_missing: AtomicBool,
    /// What the servers can store. One that is full takes not even the records that would empty it,
    /// so the node has to treat this as the stream's limit.
    max_bytes: AtomicU64,
    open: SetOnce<(Client, Arc<Stream>)>,
}

impl Link {
    async fn keep_open(&self) {
        let (client, stream) = loop {
            match self.connect().await {
                Ok(open) => break open,
                Err(cause) => (self.listener)(News::Finding(Finding::Unknown(cause.to_string()))),
            }
            sleep(RETRY_AFTER).await;
        };
        _ = self.open.set((client.clone(), stream.clone()));
        let mut inspector = Inspector::new(&self.access, &client, &stream);
        loop {
            let finding = inspector.inspect(self.may_create.load(Relaxed)).await;
            self.is_missing.store(finding == Finding::Missing, Relaxed);
            if let Finding::Fit(Replicas { max_bytes: Some(max_bytes), .. }) = finding {
                self.max_bytes.store(max_bytes, Relaxed);
            }
            if inspector.has_found_stream() || finding == Finding::Missing {
                (self.listener)(News::Ready);
            }
            let pause =
                if matches!(finding, Finding::Fit(_)) { INSPECT_EVERY } else { RETRY_AFTER };
            (self.listener)(News::Finding(finding));
            sleep(pause).await;
        }
    }

    async fn connect(&self) -> Result<(Client, Arc<Stream>), async_nats::Error> {
        let (client, name) = (self.access.connect().await?, &self.access.settings.name);
        for channel in [Channel::Nodes, Channel::Handover] {
            let mut messages = client.subscribe(channel.subject(name)).await?;
            let listener = self.listener.clone();
            tokio::spawn(async move {
                while let Some(message) = next(&mut messages).await {
                    listener(News::Heard(channel, message.payload));
                }
            });
        }
        let stream = Stream::new(name, Calls::new(client.clone()).await?);
        Ok((client, stream.into()))
    }

    async fn serve(&self, queue: &mut mpsc::Receiver<Work>) {
        while let Some(work) = queue.recv().await {
            match (work, self.open.get()) {
                (Work::Request(id, _), _) if self.is_missing.load(Relaxed) => {
                    (self.listener)(News::Answer(id, Answer::Missing));
                }
                (Work::Request(id, request), Some((_, stream))) => {
                    self.begin(id, request, stream.clone()).await;
                }
                (Work::Tell(channel, message), Some((client, _)))
                    if client.connection_state() == State::Connected =>
                {
                    _ = client.publish(channel.subject(&self.access.settings.name), message).await;
                }
                _ => {}
            }
        }
        if let Some((client, _)) = self.open.get() {
            _ = timeout(FLUSH_TIMEOUT, client.flush()).await;
        }
    }

    /// Appends leave in the order in which they come here.
    async fn begin(&self, id: RequestId, request: Request, stream: Arc<Stream>) {
        match request {
            Request::Append { after, record } => {
                let stored = stream.append(after, record).await;
                self.finish(id, async {
                    stored.await.map(|sequence| Answer::Appended { sequence })
                });
            }
            Request::Read { from, max_bytes } => {
                self.finish(
                    id,
                    async move { stream.read(from, max_bytes).await.map(Answer::Records) },
                );
            }
            Request::Trim { before } => {
                self.finish(
                    id,
                    async move { stream.purge(before).await.map(|()| Answer::Trimmed) },
                );
            }
            Request::Describe => {
                let room = Some(self.max_bytes.load(Relaxed)).filter(|&bytes| bytes < u64::MAX);
                self.finish(
                    id,
                    async move { stream.info().await.map(|info| describe(info, room)) },
                );
            }
        }
    }

    fn finish(
        &self,
        id: RequestId,
        outcome: impl Future<Output = Result<Answer, StreamError>> + Send + 'static,
    ) {
        let listener = self.listener.clone();
        tokio::spawn(
            async move { listener(News::Answer(id, outcome.await.unwrap_or_else(explain))) },
        );
    }
}

fn describe(Info { config, state, .. }: Info, room: Option<u64>) -> Answer {
    Answer::Described(StreamState {
        first: state.first_seq,
        last: state.last_seq,
        bytes: state.bytes,
        // Without a limit it is -1.
        max_bytes: config["max_bytes"].as_u64().into_iter().chain(room).min(),
    })
}

fn explain(error: StreamError) -> Answer {
    match error.code() {
        code if code::WRONG_LAST_SEQUENCE.contains(&code) => Answer::Refused,
        code if code == code::STORE_FAILED || code::NO_RESOURCES.contains(&code) => {
            Answer::Failed(format!(
                "{error}; if NATS is full, raise its `max_file_store` or the stream's `max_bytes`"
            ))
        }
        _ => Answer::Failed(error.to_string()),
    }
}
