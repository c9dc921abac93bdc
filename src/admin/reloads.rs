//! The way from `POST /reload` to whoever reads the configuration, and how the last reload went.

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::clock::WallTime;

/// Requests that wait for their turn. Further ones wait to be let in.
const QUEUE_LENGTH: usize = 16;

/// The keys whose change needs a restart, or why nothing was changed.
pub type ReloadOutcome = Result<Vec<&'static str>, String>;
/// Asks for a reload, and takes its outcome.
pub type ReloadRequest = oneshot::Sender<ReloadOutcome>;

#[derive(Default)]
pub struct Reloads {
    requests: Mutex<Option<mpsc::Sender<ReloadRequest>>>,
    last: Mutex<Option<LastReload>>,
}

#[derive(Clone, Copy)]
pub(super) struct LastReload {
    pub at: WallTime,
    pub has_succeeded: bool,
}

impl Reloads {
    /// The API refuses to reload unless someone holds this.
    pub fn requests(&self) -> mpsc::Receiver<ReloadRequest> {
        let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
        *self.requests.lock() = Some(sender);
        receiver
    }

    /// `None` if no one takes requests.
    pub(super) async fn request(&self) -> Option<ReloadOutcome> {
        let requests = self.requests.lock().clone()?;
        let (request, outcome) = oneshot::channel();
        requests.send(request).await.ok()?;
        outcome.await.ok()
    }

    pub(crate) fn record(&self, at: WallTime, has_succeeded: bool) {
        *self.last.lock() = Some(LastReload { at, has_succeeded });
    }

    pub(super) fn last(&self) -> Option<LastReload> {
        *self.last.lock()
    }
}
