//! Messages that were published to `$delayed/` and wait for their time.

use axum::Json;
use axum::routing::{delete, get, post};
use serde::Deserialize;

use super::messages::Excerpt;
use super::paging::{
    MAX_SEARCHED, MAX_SEARCHED_BYTES, PAGE_BYTES, Paging, holds_text, refuse_empty,
};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Page, Scheduled, Selected, Timestamp};
use crate::admin::state::Shared;
use crate::scheduled::inspect::{self, SoFar};
use crate::scheduled::{Entry, Id};
use crate::topic::{Trie, check_filter};

pub fn routes() -> Routes {
    Routes::new()
        .route("/scheduled", get(list).delete(purge))
        .route("/scheduled/selection", post(select))
        .route("/scheduled/message", delete(delete_one))
}

#[derive(Deserialize)]
struct Matching {
    filter: Option<String>,
    #[serde(default)]
    search: String,
}

/// Which messages a purge is for. A misspelt parameter is refused, since without it that is all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Target {
    filter: Option<String>,
    search: Option<String>,
    selection: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

/// The messages that a request's `filter` and `search` choose, of those that were there then.
struct Choice {
    filter: Option<Trie<()>>,
    search: String,
    so_far: SoFar,
}

impl Choice {
    fn new(Matching { filter, search }: Matching, shared: &Shared) -> Result<Self, ApiError> {
        let so_far = SoFar::of(&shared.broker.schedule);
        let Some(filter) = filter else { return Ok(Self { filter: None, search, so_far }) };
        check_filter(&filter).map_err(|error| ApiError::invalid(error.0))?;
        let mut trie = Trie::default();
        trie.update(&filter, |value| *value = Some(Box::default()));
        Ok(Self { filter: Some(trie), search, so_far })
    }

    fn is_all(&self) -> bool {
        self.filter.is_none() && self.search.is_empty()
    }

    fn contains(&self, entry: &Entry) -> bool {
        let (content, mut matches) = (entry.message.content(), self.filter.is_none());
        self.filter.as_ref().inspect(|trie| _ = trie.find(content.topic(), |()| matches = true));
        let is_found = |place| holds_text(place, &self.search);
        matches
            && self.so_far.contains(entry)
            && (is_found(content.topic()) || is_found(content.payload()))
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
        let choice = Choice::new(matching, shared)?;
        let first = paging.cursor.as_deref().map_or(Ok(Id::MIN), str::parse);
        let first = first.map_err(|_| ApiError::invalid("the cursor must be an id"))?;
        let total = choice.is_all().then(|| schedule.totals().count);
        let mut page = Page { items: Vec::new(), total, next: None, place: None };
        let (mut weight, mut searched, mut searched_bytes) = (0, 0, 0);
        inspect::visit(schedule, first, |entry| {
            let (id, content) = (entry.id, entry.message.content());
            let is_full = page.items.len() == paging.limit() || weight >= PAGE_BYTES;
            if is_full || searched == MAX_SEARCHED || searched_bytes >= MAX_SEARCHED_BYTES {
                page.next = Some(id.to_string());
                return false;
            }
            (searched, searched_bytes) = (searched + 1, searched_bytes + content.size());
            if choice.contains(entry) {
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

async fn select(shared: State, Given(matching): Given<Matching>) -> Answer<Selected> {
    let select = move |shared: &Shared, now| {
        let (choice, mut count) = (Choice::new(matching, shared)?, 0);
        inspect::visit(&shared.broker.schedule, Id::MIN, |entry| {
            count += u64::from(choice.contains(entry));
            true
        })?;
        Ok(Json(shared.selections.add(choice, count, now)))
    };
    shared.look(select).await
}

async fn purge(
    shared: State,
    Given(Target { filter, search, selection }): Given<Target>,
) -> Answer<Affected> {
    refuse_empty(search.as_deref())?;
    let purge = move |shared: &Shared, _| {
        let matching = Matching { filter: filter.clone(), search: search.unwrap_or_default() };
        let mut choice = Choice::new(matching, shared)?;
        match selection {
            Some(id) if choice.is_all() => choice = shared.selections.take(&id)?,
            Some(_) => return Err(ApiError::invalid("a selection takes no `filter` or `search`")),
            None => {}
        }
        let count = inspect::delete_where(&shared.broker.schedule, |it| choice.contains(it))?;
        tracing::info!(filter, count, "an operator purged scheduled messages");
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
