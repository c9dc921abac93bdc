//! Requests and their replies.
//!
//! The client's own requests take one reply each, and are sent only when they are awaited. A read
//! has many replies, and appends have to leave in order without waiting for each other.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, HeaderMap, Message, StatusCode, SubscribeError, Subscriber};
use bytes::Bytes;
use futures_core::Stream;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;

/// No call has more replies than this.
pub const MAX_REPLIES: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("the connection to NATS is lost")]
    Disconnected,
    #[error("NATS does not answer; a majority of its servers has to be up")]
    Silent,
    #[error("no NATS server leads the stream; a majority of them has to be up")]
    NoResponders,
    #[error("a record is over the NATS server's `max_payload`; set that to 2MB")]
    TooLarge,
}

pub struct Calls {
    client: Client,
    inbox: String,
    next_number: AtomicU64,
    open: Mutex<HashMap<u64, mpsc::Sender<Message>>>,
}

impl Calls {
    /// Starts a task on the current runtime.
    pub async fn new(client: Client) -> Result<Arc<Self>, SubscribeError> {
        let inbox = client.new_inbox();
        let replies = client.subscribe(format!("{inbox}.*")).await?;
        let calls = Arc::new(Self { client, inbox, next_number: 0.into(), open: Mutex::default() });
        tokio::spawn(calls.clone().sort(replies));
        Ok(calls)
    }

    async fn sort(self: Arc<Self>, mut replies: Subscriber) {
        while let Some(reply) = next(&mut replies).await {
            let number = reply.subject.rsplit('.').next().and_then(|number| number.parse().ok());
            let open = self.open.lock();
            if let Some(call) = number.and_then(|number| open.get(&number)) {
                _ = call.try_send(reply);
            }
        }
    }

    /// Returns once the request is in line to be written. Nothing piles up while no server is there.
    pub async fn start(
        self: &Arc<Self>,
        subject: String,
        headers: HeaderMap,
        payload: Bytes,
    ) -> Result<Call, CallError> {
        if self.client.connection_state() != State::Connected {
            return Err(CallError::Disconnected);
        }
        let (number, (sender, replies)) =
            (self.next_number.fetch_add(1, Relaxed), mpsc::channel(MAX_REPLIES));
        self.open.lock().insert(number, sender);
        let call = Call { calls: self.clone(), number, replies };
        let reply = format!("{}.{number}", self.inbox);
        match self.client.publish_with_reply_and_headers(subject, reply, headers, payload).await {
            Ok(()) => Ok(call),
            Err(error)
                if error.kind() == async_nats::client::PublishErrorKind::MaxPayloadExceeded =>
            {
                Err(CallError::TooLarge)
            }
            Err(_) => Err(CallError::Disconnected),
        }
    }
}

/// Replies that come after it is dropped are ignored.
pub struct Call {
    calls: Arc<Calls>,
    number: u64,
    replies: mpsc::Receiver<Message>,
}

impl Call {
    pub async fn reply(&mut self, patience: Duration) -> Result<Message, CallError> {
        match timeout(patience, self.replies.recv()).await {
            Ok(Some(reply)) if reply.status == Some(StatusCode::NO_RESPONDERS) => {
                Err(CallError::NoResponders)
            }
            Ok(Some(reply)) => Ok(reply),
            Ok(None) | Err(_) => Err(CallError::Silent),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.calls.open.lock().remove(&self.number);
    }
}

pub async fn next(subscriber: &mut Subscriber) -> Option<Message> {
    poll_fn(|task| Pin::new(&mut *subscriber).poll_next(task)).await
}
