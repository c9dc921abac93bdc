//! An answer that is sent piece by piece, as its reader takes it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use futures_core::Stream;
use tokio::sync::mpsc;
use tokio::time::timeout;

/// A reader that has stopped would keep for ever whatever its answer is made from.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// The answer ends when this is dropped.
pub struct Sender(mpsc::Sender<Vec<u8>>);

pub fn channel() -> (Sender, Body) {
    let (sender, receiver) = mpsc::channel(2);
    (Sender(sender), Body::from_stream(Pieces(receiver)))
}

impl Sender {
    pub async fn send(&self, piece: Vec<u8>) -> io::Result<()> {
        match timeout(STALL_TIMEOUT, self.0.send(piece)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(io::Error::other("its reader has gone")),
            Err(_) => Err(io::Error::other("its reader has stopped reading")),
        }
    }

    pub fn is_read(&self) -> bool {
        !self.0.is_closed()
    }
}

struct Pieces(mpsc::Receiver<Vec<u8>>);

impl Stream for Pieces {
    type Item = io::Result<Vec<u8>>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_recv(task).map(|piece| piece.map(Ok))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_stops_reading_is_given_up() {
        let (sender, _unread) = channel();
        for _ in 0..2 {
            sender.send(Vec::new()).await.unwrap();
        }
        let error = sender.send(Vec::new()).await.unwrap_err();
        assert_eq!(error.to_string(), "its reader has stopped reading");
    }
}
