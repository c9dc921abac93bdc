//! What a bridge remembers from one run to the next. It is in the log, so it follows the lead of a cluster.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::broker::Broker;

/// Where storage format 1 kept the memos, as `NAME.json`.
const OLD_FOLDER: &str = "bridges";
/// A disk that is full does not stop the link, which may be the only way to empty it.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Memo {
    broker: Arc<Broker>,
    name: String,
    notes: Notes,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Notes {
    /// For a bridge that is given none. Host names are neither unique nor lasting enough.
    pub client_id: String,
    /// The outgoing filters whose earlier retained messages have been queued.
    pub queued_filters: BTreeSet<String>,
    /// What the remote session may be subscribed to.
    pub subscriptions: BTreeSet<String>,
}

impl Memo {
    /// Copies into the log the memos that only a file holds.
    pub fn adopt_files(broker: &Broker) {
        let folder = broker.context.config().data_dir.join(OLD_FOLDER);
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            if let Some(name) = file.file_name().to_str().and_then(|it| it.strip_suffix(".json"))
                && broker.memos.get(name).is_none()
            {
                match fs::read(file.path()) {
                    Ok(text) => broker.memos.set(name, text),
                    Err(error) => tracing::warn!(bridge = name, %error, "a bridge starts afresh"),
                }
            }
        }
    }

    pub fn load(broker: &Arc<Broker>, name: &str) -> Self {
        let saved = broker.memos.get(name).and_then(|text| {
            let report =
                |error: &_| tracing::warn!(bridge = name, %error, "a bridge starts afresh");
            serde_json::from_slice(&text).inspect_err(report).ok()
        });
        let notes = saved.unwrap_or_else(|| {
            let client_id = format!("divvy-{name}-{:012x}", fastrand::u64(..1 << 48));
            Notes { client_id, ..Notes::default() }
        });
        Self { broker: broker.clone(), name: name.into(), notes }
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    pub fn change(&mut self, change: impl FnOnce(&mut Notes)) {
        change(&mut self.notes);
        let text = serde_json::to_vec(&self.notes).expect("strings are valid JSON");
        self.broker.memos.set(&self.name, text);
    }

    /// The rest stays, so that a bridge that comes back finds its remote session.
    pub fn forget_queued_filters(&mut self) {
        self.change(|notes| notes.queued_filters.clear());
    }

    /// For before the remote is told of a client id or a filter that a crash must not forget.
    pub async fn stored(broker: &Broker) {
        _ = tokio::time::timeout(STORE_TIMEOUT, broker.context.store.all_synced()).await;
    }
}
