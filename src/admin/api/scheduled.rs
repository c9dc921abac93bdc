//! Messages that were published to `$delayed/` and wait for their time.

use axum::Json;
use axum::routing::{delete, get};
use serde::Deserialize;

use super::messages::Excerpt;
use super::paging::{PAGE_BYTES, Paging};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Page, Scheduled, Timestamp};
use crate::admin::state::Shared;
use crate::scheduled::{Entry, Id, inspect};
use crate::topic::{Trie, check_filter};

/// A page of a search ends after this many messages or bytes, however few it has found.
const MAX_SEARCHED: usize = 200_000;
const MAX_SEARCHED_BYTES: usize = 256 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .route("/scheduled", get(list).delete(purge))
        .route("/scheduled/message", delete(delete_one))
}

#[derive(Deserialize)]
struct Matching {
    filter: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

/// The messages that a request's `filter` and `search` select.
struct Selection<'a> {
    filter: Option<Trie<()>>,
    paging: &'a Paging,
}

impl<'a> Selection<'a> {
    fn new(Matching { filter }: &Matching, paging: &'a Paging) -> Result<Self, ApiError> {
        let Some(filter) = filter else { return Ok(Self { filter: None, paging }) };
        check_filter(filter).map_err(|error| ApiError::invalid(error.0))?;
        let mut trie = Trie::default();
        trie.update(filter, |value| *value = Some(Box::default()));
        Ok(Self { filter: Some(trie), paging })
    }

    fn is_all(&self) -> bool {
        self.filter.is_none() && !self.paging.has_search()
    }

    fn contains(&self, entry: &Entry) -> bool {
        let (content, mut matches) = (entry.message.content(), self.filter.is_none());
        self.filter.as_ref().inspect(|trie| _ = trie.find(content.topic(), |()| matches = true));
        matches && (self.paging.finds(content.topic()) || self.paging.finds(content.payload()))
    }
}

async fn list(
    shared: State,
    Given(matching): Given<Matching>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Page<Scheduled>> {
    let list = move |shared: &Shared, _| {
        let (schedule, offset) = (&shared.broker.schedule, shared.offset());
        let selection = Selection::new(&matching, &paging)?;
        let first = paging.cursor.as_deref().map_or(Ok(Id::MIN), str::parse);
        let first = first.map_err(|_| ApiError::invalid("the cursor must be an id"))?;
        let total = selection.is_all().then(|| schedule.totals().count);
        let mut page = Page { items: Vec::new(), total, next: None };
        let (mut weight, mut searched, mut searched_bytes) = (0, 0, 0);
        inspect::visit(schedule, first, |entry| {
            let (id, content) = (entry.id, entry.message.content());
            let is_full = page.items.len() == paging.limit() || weight >= PAGE_BYTES;
            if is_full || searched == MAX_SEARCHED || searched_bytes >= MAX_SEARCHED_BYTES {
                page.next = Some(id.to_string());
                return false;
            }
            (searched, searched_bytes) = (searched + 1, searched_bytes + content.size());
            if selection.contains(entry) {
                let message = excerpt.of(content, offset);
                weight += message.weight();
                let (due_at, retain) =
                    (Timestamp::new(id.due(), offset), content.envelope().retain);
                page.items.push(Scheduled { id: id.to_string(), due_at, retain, message });
            }
            true
        })?;
        Ok(Json(page))
    };
    shared.look(list).await
}

async fn purge(
    shared: State,
    Given(matching): Given<Matching>,
    Given(paging): Given<Paging>,
) -> Answer<Affected> {
    let purge = move |shared: &Shared, _| {
        let selection = Selection::new(&matching, &paging)?;
        let count = inspect::delete_where(&shared.broker.schedule, |it| selection.contains(it))?;
        tracing::info!(filter = matching.filter, count, "an operator purged scheduled messages");
        Ok(Json(Affected { count }))
    };
    shared.change(purge).await
}

async fn delete_one(shared: State, Given(Named { id }): Given<Named>) -> Answer<Affected> {
    let delete = move |shared: &Shared, _| {
        let parsed = id.parse().map_err(ApiError::invalid)?;
        if !inspect::delete(&shared.broker.schedule, parsed)? {
            return Err(ApiError::not_found(format!("no message with the id {id} is scheduled")));
        }
        tracing::info!(id, "an operator deleted a scheduled message");
        Ok(Json(Affected { count: 1 }))
    };
    shared.change(delete).await
}
