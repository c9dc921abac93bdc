//! Single jobs of a group: listing, fetching, deleting and replaying those that a request chooses.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde::Deserialize;

use super::groups::{Named, affected};
use super::job_choice::{Choice, ChosenJobs};
use super::messages::{Excerpt, once_committed};
use super::paging::{MAX_SEARCHED, MAX_SEARCHED_BYTES, PAGE_BYTES, Paging};
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Death, Message, Page, Selected, Timestamp};
use crate::admin::state::{Shared, in_time};
use crate::clock::Offset;
use crate::group::{Group, GroupReport, Listing, Priority};
use crate::queue::{Cause, DeadLetterInfo, Entry};
use crate::store::Pressure;

const PAUSE: Duration = Duration::from_millis(10);
const LISTINGS: [(&str, Listing); 4] = [
    ("backlog", Listing::Backlog),
    ("waiting", Listing::Waiting),
    ("delayed", Listing::Delayed),
    ("dead", Listing::DeadLetters),
];

pub fn routes() -> Routes {
    let add = |routes: Routes, (name, listing)| {
        let list = move |shared, named, choice, paging, excerpt| {
            list(shared, named, choice, paging, excerpt, listing)
        };
        let purge = move |shared, named, target| purge(shared, named, target, listing);
        let select = move |shared, named, choice| select(shared, named, choice, listing);
        routes
            .route(&format!("/group/{name}"), get(list).delete(purge))
            .route(&format!("/group/{name}/selection"), post(select))
    };
    let routes = LISTINGS.into_iter().fold(Routes::new(), add);
    routes.route("/group/payload", get(payload)).route("/group/replay", post(replay))
}

/// Which jobs a change is for. A misspelt parameter is refused, since without it that is all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Target {
    #[serde(rename = "subscription")]
    _group: String,
    selection: Option<String>,
    #[serde(flatten)]
    choice: Choice,
}

impl Target {
    fn is_all(&self) -> Result<bool, ApiError> {
        Ok(self.choice.is_of_all()? && self.selection.is_none())
    }

    fn jobs(
        self,
        shared: &Shared,
        group: &Arc<Group>,
        listing: Listing,
    ) -> Result<ChosenJobs, ApiError> {
        let Some(id) = self.selection else { return Ok(self.choice.among(group.clone(), listing)) };
        if !self.choice.is_of_all()? {
            return Err(ApiError::invalid("a selection takes no `id` or `search`"));
        }
        let jobs = Some(shared.selections.take::<ChosenJobs>(&id)?);
        jobs.filter(|jobs| jobs.are_in(group, listing))
            .ok_or_else(|| ApiError::conflict("the selection is of other jobs"))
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
        if choice.id_count().is_none() || paging.cursor.is_some() {
            return page(&group, listing, (&choice, &paging), describe).map(Json);
        }
        let (mut chosen, mut items) = (choice.among(group, listing), Vec::new());
        while let Some(jobs) = chosen.next_page()? {
            items.extend(jobs.iter().map(describe));
        }
        Ok(Json(Page { total: Some(items.len() as u64), items, next: None, place: None }))
    };
    shared.look(list).await
}

/// The cursor is a position in the queue. A search reads on past what does not match, but not for
/// ever.
fn page(
    group: &Group,
    listing: Listing,
    (choice, paging): (&Choice, &Paging),
    describe: impl Fn(&Entry) -> Message,
) -> Result<Page<Message>, ApiError> {
    let GroupReport { backlog, delayed, dead, .. } = group.report();
    let length = match listing {
        Listing::Backlog => backlog + delayed,
        Listing::Waiting => backlog,
        Listing::Delayed => delayed,
        Listing::DeadLetters => dead,
    };
    let start = paging.position()?.min(length);
    let is_whole = !paging.has_search() && choice.id_count().is_none();
    let most = if is_whole { paging.limit() } else { MAX_SEARCHED };
    let (mut items, mut weight, mut searched_bytes) = (Vec::new(), 0, 0);
    let (mut position, mut end) = (start, start + most as u64);
    'reading: for mut part in group.snapshot(listing, start, most) {
        while let Some(jobs) = once_committed(|| part.next_page())? {
            for job in &jobs {
                let is_full = items.len() == paging.limit() || weight >= PAGE_BYTES;
                if is_full || searched_bytes >= MAX_SEARCHED_BYTES {
                    end = position;
                    break 'reading;
                }
                (position, searched_bytes) = (position + 1, searched_bytes + job.size());
                items.extend(choice.is_of(job).then(|| describe(job)).inspect(|it| {
                    weight += it.weight();
                }));
            }
        }
    }
    Ok(Page {
        items,
        total: is_whole.then_some(length),
        next: (end < length).then(|| end.to_string()),
        place: is_whole.then(|| paging.place_at(start, length)),
    })
}

async fn payload(
    shared: State,
    Given(named): Given<Named>,
    Given(choice): Given<Choice>,
) -> Result<impl IntoResponse, ApiError> {
    if choice.id_count() != Some(1) {
        return Err(ApiError::invalid("give the `id` of one job"));
    }
    let find = move |shared: &Shared, _| {
        let group = named.find(shared)?;
        for listing in [Listing::DeadLetters, Listing::Backlog] {
            if let Some(jobs) = choice.clone().among(group.clone(), listing).next_page()? {
                return Ok(jobs[0].content().payload().to_vec());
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

async fn select(
    shared: State,
    Given(named): Given<Named>,
    Given(choice): Given<Choice>,
    listing: Listing,
) -> Answer<Selected> {
    let select = move |shared: &Shared, now| {
        let jobs = choice.among(named.find(shared)?, listing);
        let count = jobs.count()?;
        Ok(Json(shared.selections.add(jobs, count, now)))
    };
    shared.look(select).await
}

async fn purge(
    shared: State,
    Given(named): Given<Named>,
    Given(target): Given<Target>,
    listing: Listing,
) -> Answer<Affected> {
    let purge = move |shared: &Shared, now| {
        let (group, mut count) = (named.find(shared)?, 0);
        match (target.is_all()?, listing) {
            (true, Listing::Backlog) => count = group.purge(now),
            (true, Listing::DeadLetters) => count = group.purge_dead_letters(now),
            _ => {
                let mut chosen = target.jobs(shared, &group, listing)?;
                while let Some(jobs) = chosen.next_page()? {
                    count += group.delete(listing, &jobs, shared.broker.now()) as u64;
                }
            }
        }
        let what =
            if listing == Listing::DeadLetters { "dead letters" } else { "waiting messages" };
        Ok(affected(&group, &format!("purged {what}"), count))
    };
    shared.change(purge).await
}

async fn replay(
    shared: State,
    named: Given<Named>,
    Given(target): Given<Target>,
) -> Answer<Affected> {
    if target.is_all()? {
        return replay_all(shared, named).await;
    }
    let replay = move |shared: &Shared, _| {
        let (group, mut count) = (named.0.find(shared)?, 0);
        let mut chosen = target.jobs(shared, &group, Listing::DeadLetters)?;
        while let Some(letters) = chosen.next_page()? {
            if !has_room(shared) {
                let cause = format!("the store is full; {count} dead letters were replayed");
                return Err(ApiError::conflict(cause));
            }
            count += group.replay(&letters, shared.broker.now()) as u64;
        }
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
