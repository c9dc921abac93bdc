//! Retained messages, as a list and as a tree.

use std::collections::VecDeque;

use axum::Json;
use axum::routing::{get, post};
use serde::Deserialize;

use super::messages::{Excerpt, text};
use super::paging::{PAGE_BYTES, Paging};
use super::retained_walk::{Matching, Walk};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Message, Page, Place, Selected, TreeEntry};
use crate::admin::state::Shared;
use crate::admin::sys;
use crate::clock::Time;
use crate::message;
use crate::router::Retained;

pub fn routes() -> Routes {
    Routes::new()
        .route("/retained", get(list).delete(purge))
        .route("/retained/selection", post(select))
        .route("/retained/tree", get(tree))
        .route("/retained/message", get(show).delete(delete))
}

/// Counting looks at every message, so it has to be asked for.
#[derive(Deserialize)]
struct Counting {
    #[serde(default)]
    count: bool,
}

#[derive(Deserialize)]
struct Counted {
    selection: String,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
struct Named {
    topic: String,
}

impl Named {
    fn unknown(&self) -> ApiError {
        ApiError::not_found(format!("no message is retained on {}", self.topic))
    }
}

/// The matching messages up to the seq `newest`, without the broker's own.
struct Selection {
    matching: Matching,
    newest: u64,
}

impl Selection {
    fn messages<'a>(
        &'a self,
        retained: &'a Retained,
        now: Time,
    ) -> impl Iterator<Item = message::Message> {
        let walk = Walk::new(retained, &self.matching, now).filter(|&(_, seq)| seq <= self.newest);
        let messages = walk.map(|(message, _)| message);
        messages.filter(|it| !it.content().topic().starts_with(sys::PREFIX.as_bytes()))
    }
}

async fn list(
    shared: State,
    Given(matching): Given<Matching>,
    Given(Counting { count }): Given<Counting>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Page<Message>> {
    matching.check()?;
    let list = move |shared: &Shared, now| {
        let (offset, walk) =
            (shared.offset(), || Walk::new(&shared.broker.router.retained, &matching, now));
        let describe = |_: &mut Walk, it: message::Message| excerpt.of(it.content(), offset);
        let mut page = page(walk(), &paging, describe, Message::weight);
        (page.total, page.place) = count.then(|| total_and_place(walk(), &paging)).unzip();
        Ok(Json(page))
    };
    shared.look(list).await
}

/// The messages and branches directly under `path`. Unless it is counted, a branch costs one step,
/// whatever it holds.
async fn tree(
    shared: State,
    Given(Branch { path }): Given<Branch>,
    Given(Counting { count }): Given<Counting>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Page<TreeEntry>> {
    if path.contains(['+', '#']) || !(path.is_empty() || path.ends_with('/')) {
        return Err(ApiError::invalid("a path is empty or ends in a slash, and has no + or #"));
    }
    let list = move |shared: &Shared, now| {
        let (retained, offset) = (&shared.broker.router.retained, shared.offset());
        let size_of = |path: &str| Walk::new(retained, &Matching::starting_with(path), now).count();
        let entry = |walk: &mut Walk, message: message::Message| {
            let topic = message.content().topic();
            let Some(level_size) = memchr::memchr(b'/', &topic[path.len()..]) else {
                let message = Some(excerpt.of(message.content(), offset));
                return TreeEntry { path: text(topic), message, count: None };
            };
            let slash = path.len() + level_size;
            walk.skip_to(&[&topic[..slash], &[b'/' + 1]].concat());
            let path = text(&topic[..=slash]);
            TreeEntry { count: count.then(|| size_of(&path) as u64), path, message: None }
        };
        let weigh = |it: &TreeEntry| it.path.len() + it.message.as_ref().map_or(0, Message::weight);
        let matching = Matching::starting_with(&path);
        Ok(Json(page(Walk::new(retained, &matching, now), &paging, entry, weigh)))
    };
    shared.look(list).await
}

async fn select(shared: State, Given(matching): Given<Matching>) -> Answer<Selected> {
    matching.check()?;
    let select = move |shared: &Shared, now| {
        let retained = &shared.broker.router.retained;
        let selection = Selection { matching, newest: retained.newest() };
        let count = selection.messages(retained, now).count() as u64;
        Ok(Json(shared.selections.add(selection, count, now)))
    };
    shared.look(select).await
}

async fn purge(shared: State, Given(counted): Given<Counted>) -> Answer<Affected> {
    let purge = move |shared: &Shared, now| {
        let retained = &shared.broker.router.retained;
        let selection: Selection = shared.selections.take(&counted.selection)?;
        let delete = |message: &message::Message| {
            retained.delete_unless_newer(message.content().topic(), selection.newest)
        };
        let count = selection.messages(retained, now).filter(delete).count() as u64;
        tracing::info!(count, "an operator deleted retained messages");
        Ok(Json(Affected { count }))
    };
    shared.change(purge).await
}

async fn show(
    shared: State,
    Given(named): Given<Named>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Message> {
    let show = move |shared: &Shared, now| {
        let message = shared.broker.router.retained.get(&named.topic, now);
        Ok(Json(excerpt.of(message.ok_or_else(|| named.unknown())?.content(), shared.offset())))
    };
    shared.look(show).await
}

async fn delete(shared: State, Given(named): Given<Named>) -> Answer<Affected> {
    let delete = move |shared: &Shared, _| {
        if named.topic.starts_with(sys::PREFIX) {
            return Err(ApiError::conflict("the topics under $SYS are the broker's own"));
        } else if !shared.broker.router.retained.delete(&named.topic) {
            return Err(named.unknown());
        }
        tracing::info!(topic = named.topic, "an operator deleted a retained message");
        Ok(Json(Affected { count: 1 }))
    };
    shared.change(delete).await
}

fn page<Item>(
    mut walk: Walk<'_>,
    paging: &Paging,
    describe: impl Fn(&mut Walk<'_>, message::Message) -> Item,
    weigh: impl Fn(&Item) -> usize,
) -> Page<Item> {
    walk.skip_to(paging.cursor.as_deref().unwrap_or_default().as_bytes());
    let mut page = Page { items: Vec::new(), total: None, next: None, place: None };
    let mut weight = 0;
    while let Some((message, _)) = walk.next() {
        if page.items.len() == paging.limit() || weight >= PAGE_BYTES {
            page.next = Some(text(message.content().topic()));
            break;
        }
        let item = describe(&mut walk, message);
        weight += weigh(&item);
        page.items.push(item);
    }
    page
}

fn total_and_place(walk: Walk<'_>, paging: &Paging) -> (u64, Place) {
    let cursor = paging.cursor.as_deref().unwrap_or_default().as_bytes();
    let (mut total, mut offset, mut page_before) = (0, 0, VecDeque::new());
    for (message, _) in walk {
        total += 1;
        if message.content().topic() < cursor {
            offset += 1;
            if page_before.len() == paging.limit() {
                page_before.pop_front();
            }
            page_before.push_back(message);
        }
    }
    (total, Place { offset, previous: page_before.front().map(|it| text(it.content().topic())) })
}
