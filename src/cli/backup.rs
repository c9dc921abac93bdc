//! `divvy backup`
//!
//! The broker only sends the files. This command writes them, with the rights of whoever runs it,
//! so the broker's sandbox stays shut and its token lets no one write anywhere.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::api::{Api, TIMEOUT};
use super::console::Console;
use super::locate::Target;
use super::progress::Progress;
use super::text::size;
use super::{Outcome, endpoint};
use crate::admin::model::Manifest;
use crate::draft::Draft;

const MAX_MANIFEST_BYTES: u64 = 64 << 20;
/// Each is synced, which keeps a broker on the same disk from queuing behind one huge flush.
const PIECE_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder. It becomes a data folder.
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    console: Console,
}

#[derive(Serialize)]
struct Copied {
    files: usize,
    bytes: u64,
}

pub fn run(Arguments { to, target, console }: &Arguments) -> Outcome {
    let api = Api::of(target)?;
    endpoint::block_on(async {
        // Each of these would end the process before the draft could remove itself.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        let outcome = tokio::select! {
            outcome = back_up(api, to) => outcome,
            _ = interrupt.recv() => Err("it was interrupted".into()),
            _ = terminate.recv() => Err("it was interrupted".into()),
        };
        let to = to.display();
        let copied = outcome.map_err(|cause| format!("cannot back up to {to}: {cause}"))?;
        console.report(&copied, &format!("Backed up {} to {to}.", size(copied.bytes)))
    })
}

async fn back_up(api: Api, to: &Path) -> Result<Copied, Box<dyn Error>> {
    let draft = Draft::begin(to)?;
    let (token_file, token) = api.token().to_file();
    let open = move || api.download("backup", &[]).map_err(|error| error.to_string());
    let source = BufReader::new(in_time(spawn_blocking(open)).await??);
    let (mut source, line) = receive(source, |source, line| {
        source.take(MAX_MANIFEST_BYTES).read_until(b'\n', line).map(drop)
    })
    .await?;
    let Manifest { files } = serde_json::from_slice(&line)
        .map_err(|error| format!("the broker's list of files cannot be read: {error}"))?;

    let all = files.iter().fold(0, |all: u64, file| all.saturating_add(file.size));
    let (mut progress, mut done) = (Progress::of(size(all)), 0);
    progress.show("Copying", done, all);
    for listed in &files {
        let mut file = draft.create(&listed.name)?;
        for offset in (0..listed.size).step_by(PIECE_BYTES as usize) {
            let length = PIECE_BYTES.min(listed.size - offset);
            let piece;
            (source, piece) = receive(source, move |source, piece| {
                piece.resize(length as usize, 0);
                source.read_exact(piece)
            })
            .await?;
            file.write_all(&piece)?;
            file.sync_data()?;
            done += length;
            progress.show("Copying", done, all);
        }
    }
    let mut copied = Copied { files: files.len(), bytes: all };
    // What comes through a standby lacks it.
    if files.iter().all(|file| file.name != token_file) {
        draft.write(&token_file, &token)?;
        copied = Copied { files: copied.files + 1, bytes: all + token.len() as u64 };
    }
    draft.finish(None)?;
    Ok(copied)
}

/// Reads on another thread, so that a signal or a silent broker ends the wait.
async fn receive<R: Send + 'static>(
    mut source: R,
    read: impl FnOnce(&mut R, &mut Vec<u8>) -> io::Result<()> + Send + 'static,
) -> Result<(R, Vec<u8>), Box<dyn Error>> {
    let reading = spawn_blocking(move || {
        let mut bytes = Vec::new();
        read(&mut source, &mut bytes).map(|()| (source, bytes))
    });
    let received = in_time(reading).await?;
    Ok(received.map_err(|error| format!("the broker broke off ({error}); its log says why"))?)
}

async fn in_time<T>(work: JoinHandle<T>) -> Result<T, Box<dyn Error>> {
    Ok(timeout(TIMEOUT, work).await.map_err(|_| "the broker has fallen silent")??)
}
