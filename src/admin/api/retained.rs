//! Retained messages, as a list and as a tree.

use axum::Json;
use axum::routing::get;
use serde::Deserialize;

use super::messages::{Excerpt, text};
use super::paging::{PAGE_BYTES, Paging};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Message, Page, TreeEntry};
use crate::admin::state::Shared;
use crate::admin::sys;
use crate::clock::Time;
use crate::message;
use crate::router::{Retained, RetainedScan};
use crate::topic::check_filter;

pub fn routes() -> Routes {
    Routes::new()
        .route("/retained", get(list))
        .route("/retained/tree", get(tree))
        .route("/retained/message", get(show).delete(delete))
}

#[derive(Deserialize)]
struct Matching {
    filter: Option<String>,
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

async fn list(
    shared: State,
    Given(Matching { filter }): Given<Matching>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Page<Message>> {
    let filter = filter.unwrap_or_else(|| "#".into());
    check_filter(&filter).map_err(|error| ApiError::invalid(error.0))?;
    let list = move |shared: &Shared, now| {
        let mut walk = Walk::new(&shared.broker.router.retained, &filter, &paging, now);
        Ok(Json(
            walk.page(|_, message| excerpt.of(message.content(), shared.offset()), Message::weight),
        ))
    };
    shared.look(list).await
}

/// The messages and branches directly under `path`. A branch costs one step, whatever it holds.
async fn tree(
    shared: State,
    Given(Branch { path }): Given<Branch>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
) -> Answer<Page<TreeEntry>> {
    if path.contains(['+', '#']) || !(path.is_empty() || path.ends_with('/')) {
        return Err(ApiError::invalid("a path is empty or ends in a slash, and has no + or #"));
    }
    let list = move |shared: &Shared, now| {
        let mut walk = Walk::new(&shared.broker.router.retained, &format!("{path}#"), &paging, now);
        // `a/#` matches `a` too, which is not under `a/`.
        walk.skip_to(path.as_bytes());
        let entry = |walk: &mut Walk, message: message::Message| {
            let topic = message.content().topic();
            let Some(level_size) = memchr::memchr(b'/', &topic[path.len()..]) else {
                return TreeEntry {
                    path: text(topic),
                    message: Some(excerpt.of(message.content(), shared.offset())),
                };
            };
            let slash = path.len() + level_size;
            walk.skip_to(&[&topic[..slash], &[b'/' + 1]].concat());
            TreeEntry { path: text(&topic[..=slash]), message: None }
        };
        Ok(Json(walk.page(entry, |entry| entry.message.as_ref().map_or(0, Message::weight))))
    };
    shared.look(list).await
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

/// Takes messages one at a time, so that publishers never wait while one is described.
struct Walk<'a> {
    retained: &'a Retained,
    scan: Option<RetainedScan>,
    paging: &'a Paging,
    now: Time,
}

impl<'a> Walk<'a> {
    fn new(retained: &'a Retained, filter: &str, paging: &'a Paging, now: Time) -> Self {
        let mut walk = Self { retained, scan: retained.scan(filter), paging, now };
        walk.skip_to(paging.cursor.as_deref().unwrap_or_default().as_bytes());
        walk
    }

    fn skip_to(&mut self, topic: &[u8]) {
        if let Some(scan) = &mut self.scan {
            scan.skip_to(topic);
        }
    }

    fn next(&mut self) -> Option<message::Message> {
        let (scan, mut found) = (self.scan.as_mut()?, None);
        while found.is_none() && !scan.is_done() {
            self.retained.advance(scan, self.now, |message| {
                let goes_on = found.is_none();
                if goes_on && self.paging.finds(message.content().topic()) {
                    found = Some(message.clone());
                }
                goes_on
            });
        }
        found
    }

    fn page<Item>(
        &mut self,
        describe: impl Fn(&mut Self, message::Message) -> Item,
        weigh: impl Fn(&Item) -> usize,
    ) -> Page<Item> {
        let (mut page, mut weight) = (Page { items: Vec::new(), total: None, next: None }, 0);
        while let Some(message) = self.next() {
            if page.items.len() == self.paging.limit() || weight >= PAGE_BYTES {
                page.next = Some(text(message.content().topic()));
                break;
            }
            let item = describe(self, message);
            weight += weigh(&item);
            page.items.push(item);
        }
        page
    }
}
