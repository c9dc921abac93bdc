//! A copy of the data folder as one answer: a line with a `Manifest`, then each file's bytes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Routes, State, stream};
use crate::admin::error::ApiError;
use crate::admin::guard::Peer;
use crate::admin::model::{ListedFile, Manifest};
use crate::store::SnapshotFile;

const PIECE_BYTES: usize = 256 << 10;
/// For a backup that was just given up to be noticed.
const TURN_TIMEOUT: Duration = Duration::from_secs(1);
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    Routes::new().route("/backup", get(backup))
}

async fn backup(shared: State, peer: Extension<Peer>) -> Result<impl IntoResponse, ApiError> {
    let Ok(turn) = timeout(TURN_TIMEOUT, shared.backing_up.clone().lock_owned()).await else {
        return Err(ApiError::conflict("another backup is under way"));
    };
    // This node's token is not for the other nodes' callers.
    let small = matches!(*peer, Peer::Direct(_)).then(|| shared.token.to_file());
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

    let (sender, body) = stream::channel();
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
    Ok((headers, body))
}

/// Lets go of each segment as soon as it is sent.
async fn send(head: Vec<u8>, log: Vec<SnapshotFile>, to: stream::Sender) -> io::Result<()> {
    to.send(head).await?;
    for file in log.into_iter().map(Arc::new) {
        for offset in (0..file.length()).step_by(PIECE_BYTES) {
            let file = Arc::clone(&file);
            to.send(spawn_blocking(move || file.read(offset, PIECE_BYTES)).await??).await?;
        }
    }
    Ok(())
}
