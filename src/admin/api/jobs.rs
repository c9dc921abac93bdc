//! Single jobs of a group: listing, fetching, deleting and replaying those that a request chooses.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde::Deserialize;

use super::groups::{Named, affected};
use super::messages::{Excerpt, once_committed, page_of_queue};
use super::paging::{Paging, holds_text};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Death, Message, Page, Timestamp};
use crate::admin::state::{Shared, in_time};
use crate::clock::Offset;
use crate::group::{Group, GroupReport, Listing, Priority};
use crate::queue::{Cause, DeadLetterInfo, Entry, JobId};
use crate::store::Pressure;

const PAUSE: Duration = Duration::from_millis(10);

pub fn routes() -> Routes {
    let routes_of = |listing| {
        get(move |shared, named, choice, paging, excerpt| {
            list(shared, named, choice, paging, excerpt, listing)
        })
        .delete(move |shared, named, choice| purge(shared, named, choice, listing))
    };
    Routes::new()
        .route("/group/backlog", routes_of(Listing::Backlog))
        .route("/group/dead", routes_of(Listing::DeadLetters))
        .route("/group/payload", get(payload))
        .route("/group/replay", post(replay))
}

/// Which jobs a request is for. One that gives both is for the jobs that match both.
#[derive(Deserialize)]
struct Choice {
    id: Option<Ids>,
    search: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Ids(HashSet<JobId>);

impl TryFrom<String> for Ids {
    type Error = &'static str;

    fn try_from(list: String) -> Result<Self, Self::Error> {
        let parse = |id: &str| u64::from_str_radix(id, 16).ok().filter(|_| id.len() == 16);
        let ids: Option<_> = list.split(',').map(|id| parse(id).map(JobId)).collect();
        ids.map(Self).ok_or("a job's id is 16 hexadecimal digits, and commas separate several")
    }
}

impl Choice {
    fn is_of(&self, job: &Entry) -> bool {
        let is_named = |Ids(ids): &Ids| job.id().is_some_and(|id| ids.contains(&id));
        let is_found = |text: &String| {
            let reason = job.options.dead_letter().map(|info| info.reason.as_bytes());
            let places = [job.content().topic(), job.content().payload()];
            places.into_iter().chain(reason).any(|place| holds_text(place, text))
        };
        self.id.as_ref().is_none_or(is_named) && self.search.as_ref().is_none_or(is_found)
    }

    /// For a change. An empty search is more likely an unset variable than a wish to change all.
    fn is_of_all(&self) -> Result<bool, ApiError> {
        match self.search.as_deref() {
            Some("") => Err(ApiError::invalid("the search is empty; leave it out to mean all")),
            search => Ok(search.is_none() && self.id.is_none()),
        }
    }

    /// Shows `take` the chosen jobs, some at a time. Blocks while it reads the disk.
    fn scan(
        &self,
        (group, listing): (&Group, Listing),
        mut take: impl FnMut(Vec<Entry>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let mut left = self.id.as_ref().map_or(usize::MAX, |Ids(ids)| ids.len());
        for mut part in group.snapshot(listing, 0, usize::MAX) {
            while left > 0
                && let Some(mut jobs) = once_committed(|| part.next_page())?
            {
                jobs.retain(|job| self.is_of(job));
                left = left.saturating_sub(jobs.len());
                if !jobs.is_empty() {
                    take(jobs)?;
                }
            }
        }
        Ok(())
    }
}

fn describe(job: &Entry, excerpt: Excerpt, offset: Offset) -> Message {
    let death = |DeadLetterInfo { cause, reason, member, time, .. }: &DeadLetterInfo| Death {
        cause: match (cause, reason.trim()) {
            (Cause::Failed, reason) if !reason.is_empty() => format!("failed: {reason}"),
            _ => cause.to_string(),
        },
        reason: (*cause == Cause::Failed).then(|| reason.clone()),
        member: member.clone(),
        time: Timestamp::new(*time, offset),
    };
    Message {
        id: job.id().map(|id| id.to_string()),
        priority: Some(Priority::of(job.content()).level()),
        attempt: Some(job.options.attempt).filter(|&attempt| attempt > 0),
        due_at: job.options.due().map(|time| Timestamp::new(time, offset)),
        dead: job.options.dead_letter().map(death),
        ..excerpt.of(job.content(), offset)
    }
}

async fn list(
    shared: State,
    Given(named): Given<Named>,
    Given(choice): Given<Choice>,
    Given(paging): Given<Paging>,
    Given(excerpt): Given<Excerpt>,
    listing: Listing,
) -> Answer<Page<Message>> {
    let list = move |shared: &Shared, _| {
        let (group, offset) = (named.find(shared)?, shared.offset());
        let describe = |job: &Entry| describe(job, excerpt, offset);
        if choice.id.is_some() {
            let mut items = Vec::new();
            choice.scan((&group, listing), |jobs| {
                items.extend(jobs.iter().map(describe));
                Ok(())
            })?;
            return Ok(Json(Page { total: Some(items.len() as u64), items, next: None }));
        }
        let GroupReport { backlog, delayed, dead, .. } = group.report();
        let length = if listing == Listing::Backlog { backlog + delayed } else { dead };
        let read = |skip, count| {
            let jobs = group.peek(listing, skip, count)?;
            Ok(jobs.iter().filter(|job| choice.is_of(job)).map(describe).collect())
        };
        page_of_queue(&paging, length, read).map(Json)
    };
    shared.look(list).await
}

async fn payload(
    shared: State,
    Given(named): Given<Named>,
    Given(choice): Given<Choice>,
) -> Result<impl IntoResponse, ApiError> {
    if choice.id.as_ref().is_none_or(|Ids(ids)| ids.len() != 1) {
        return Err(ApiError::invalid("give the `id` of one job"));
    }
    let find = move |shared: &Shared, _| {
        let (group, mut found) = (named.find(shared)?, Vec::new());
        for listing in [Listing::DeadLetters, Listing::Backlog] {
            choice.scan((&group, listing), |jobs| {
                found = jobs;
                Ok(())
            })?;
            if let Some(job) = found.first() {
                return Ok(job.content().payload().to_vec());
            }
        }
        Err(ApiError::not_found("no waiting, delayed or dead job has this id"))
    };
    // Whatever it claims to be, a browser must not run it.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, shared.look(find).await?))
}

async fn purge(
    shared: State,
    Given(named): Given<Named>,
    Given(choice): Given<Choice>,
    listing: Listing,
) -> Answer<Affected> {
    let purge = move |shared: &Shared, now| {
        let (group, mut count) = (named.find(shared)?, 0);
        match listing {
            _ if !choice.is_of_all()? => choice.scan((&group, listing), |jobs| {
                count += group.delete(listing, &jobs, shared.broker.now()) as u64;
                Ok(())
            })?,
            Listing::Backlog => count = group.purge(now),
            Listing::DeadLetters => count = group.purge_dead_letters(now),
        }
        let what = if listing == Listing::Backlog { "waiting messages" } else { "dead letters" };
        Ok(affected(&group, &format!("purged {what}"), count))
    };
    shared.change(purge).await
}

async fn replay(
    shared: State,
    named: Given<Named>,
    Given(choice): Given<Choice>,
) -> Answer<Affected> {
    if choice.is_of_all()? {
        return replay_all(shared, named).await;
    }
    let replay = move |shared: &Shared, _| {
        let (group, mut count) = (named.0.find(shared)?, 0);
        choice.scan((&group, Listing::DeadLetters), |letters| {
            if !has_room(shared) {
                let cause = format!("the store is full; {count} dead letters were replayed");
                return Err(ApiError::conflict(cause));
            }
            count += group.replay(&letters, shared.broker.now()) as u64;
            Ok(())
        })?;
        Ok(affected(&group, "replayed dead letters", count))
    };
    shared.change(replay).await
}

/// Blocks while the store is busy.
fn has_room(shared: &Shared) -> bool {
    let store = &shared.broker.context.store;
    while store.pressure() == Pressure::Busy && !store.is_stuck() {
        thread::sleep(PAUSE);
    }
    store.pressure() != Pressure::Full
}

async fn replay_all(shared: State, Given(named): Given<Named>) -> Answer<Affected> {
    // Replayed jobs may die again at once, so progress is told by how many letters have left.
    let departed =
        |report: GroupReport| i128::from(report.totals.dead_lettered) - i128::from(report.dead);
    let start = move |shared: &Shared, now| {
        let group = named.find(shared)?;
        let (before, count) = (departed(group.report()), group.replay_dead_letters(now));
        Ok((group, before + i128::from(count), count))
    };
    let (group, goal, count) = shared.look(start).await?;
    let answer = affected(&group, "replayed dead letters", count);
    let moved = async {
        while departed(group.report()) < goal {
            tokio::time::sleep(PAUSE).await;
        }
    };
    in_time("the replay has begun, and is still under way", moved).await?;
    shared.stored().await.map(|()| answer)
}
