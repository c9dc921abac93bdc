//! A copy of the data folder as one answer: a line with a `Manifest`, then each file's bytes.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use futures_core::Stream;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{ListedFile, Manifest};
use crate::store::SnapshotFile;

const PIECE_BYTES: usize = 256 << 10;
/// A reader that has stopped would keep deleted segments on the disk for ever.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// For a backup that was just given up to be noticed.
const TURN_TIMEOUT: Duration = Duration::from_secs(1);
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    Routes::new().route("/backup", get(backup))
}

async fn backup(shared: State) -> Result<impl IntoResponse, ApiError> {
    let Ok(turn) = timeout(TURN_TIMEOUT, shared.backing_up.clone().lock_owned()).await else {
        return Err(ApiError::conflict("another backup is under way"));
    };
    let small = [shared.token.to_file()];
    // What divvy has acknowledged is synced already. This adds what consumers have acknowledged,
    // unless the disk is too full for it, which is no reason to refuse a backup.
    _ = timeout(SYNC_TIMEOUT, shared.broker.context.store.all_synced()).await;
    let log = shared.look(|shared, _| Ok(shared.broker.context.store.snapshot()?)).await?;

    let sizes = small.iter().map(|(name, bytes)| (name.as_str(), bytes.len() as u64));
    let sizes = sizes.chain(log.iter().map(|file| (file.name(), file.length())));
    let files = sizes.map(|(name, size)| ListedFile { name: name.into(), size }).collect();
    let mut head =
        serde_json::to_vec(&Manifest { files }).map_err(|error| ApiError::internal(&error))?;
    head.push(b'\n');
    head.extend(small.into_iter().flat_map(|(_, bytes)| bytes));
    let length = head.len() as u64 + log.iter().map(SnapshotFile::length).sum::<u64>();

    let (sender, receiver) = mpsc::channel(2);
    tokio::spawn(async move {
        match send(head, log, sender).await {
            Ok(()) => tracing::info!(bytes = length, "sent a backup"),
            Err(error) => tracing::warn!(%error, "a backup was not finished"),
        }
        drop(turn);
    });
    // By its length, any HTTP client can tell an answer that was cut short.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::from_stream(Pieces(receiver))))
}

/// Lets go of each segment as soon as it is sent.
async fn send(head: Vec<u8>, log: Vec<SnapshotFile>, to: mpsc::Sender<Vec<u8>>) -> io::Result<()> {
    let pass_on = async |piece| match timeout(STALL_TIMEOUT, to.send(piece)).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(_)) => Err(io::Error::other("its reader has gone")),
        Err(_) => Err(io::Error::other("its reader has stopped reading")),
    };
    pass_on(head).await?;
    for file in log.into_iter().map(Arc::new) {
        for offset in (0..file.length()).step_by(PIECE_BYTES) {
            let file = Arc::clone(&file);
            pass_on(spawn_blocking(move || file.read(offset, PIECE_BYTES)).await??).await?;
        }
    }
    Ok(())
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
    use crate::store::{Options, SimulatedDisk, Store};

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_stops_reading_is_given_up() {
        let (store, _) = Store::open(SimulatedDisk::new(0), Options::default()).unwrap();
        let (sender, _unread) = mpsc::channel(1);
        let error = send(Vec::new(), store.snapshot().unwrap(), sender).await.unwrap_err();
        assert_eq!(error.to_string(), "its reader has stopped reading");
    }
}
