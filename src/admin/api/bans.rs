//! Bans.

use axum::Json;
use axum::routing::{get, put};
use serde::Deserialize;

use super::paging::Paging;
use super::{Answer, Given, Routes, State};
use crate::admin::access_model::{Ban, NewBan};
use crate::admin::error::ApiError;
use crate::admin::model::{Page, Timestamp};
use crate::admin::state::Shared;
use crate::auth::{self, Banned};
use crate::clock::{Offset, Time, parse_duration};

pub fn routes() -> Routes {
    Routes::new().route("/bans", get(list)).route("/ban", put(add).delete(remove))
}

/// An unknown parameter is refused, since a misspelt `duration` would ban for good.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Terms {
    client: Option<String>,
    user: Option<String>,
    network: Option<String>,
    duration: Option<String>,
    #[serde(default)]
    reason: String,
}

impl Terms {
    fn banned(&self) -> Result<Banned, ApiError> {
        let banned = match (&self.client, &self.user, &self.network) {
            (Some(client_id), None, None) => Banned::parse("client", client_id),
            (None, Some(user), None) => Banned::parse("user", user),
            (None, None, Some(network)) => Banned::parse("network", network),
            _ => Err("name one of `client`, `user` and `network`"),
        };
        banned.map_err(ApiError::invalid)
    }

    fn expires_at(&self, now: Time) -> Result<Time, ApiError> {
        let Some(text) = &self.duration else { return Ok(Time::NEVER) };
        let duration =
            parse_duration(text).filter(|it| !it.is_zero() && it.as_secs() <= u32::MAX.into());
        let expected = || ApiError::invalid("expected a `duration` above zero, such as 30m or 7d");
        Ok(now + duration.ok_or_else(expected)?)
    }
}

fn describe(banned: &Banned, ban: auth::Ban, offset: Offset) -> Ban {
    Ban {
        kind: banned.kind().into(),
        value: banned.value(),
        reason: (!ban.reason.is_empty()).then(|| ban.reason.into()),
        added_at: Timestamp::new(ban.added_at, offset),
        expires_at: (ban.expires_at != Time::NEVER).then(|| Timestamp::new(ban.expires_at, offset)),
    }
}

async fn list(shared: State, Given(paging): Given<Paging>) -> Answer<Page<Ban>> {
    let list = move |shared: &Shared, now| {
        let (all, offset) = (shared.broker.bans().in_force(now).into_iter(), shared.offset());
        let all =
            all.map(|(banned, ban)| (format!("{} {}", banned.kind(), banned.value()), banned, ban));
        let describe = |(_, banned, ban)| Some(describe(&banned, ban, offset));
        Ok(Json(paging.select(all.collect(), |(name, ..)| name, describe)))
    };
    shared.look(list).await
}

async fn add(shared: State, Given(terms): Given<Terms>) -> Answer<NewBan> {
    let add = move |shared: &Shared, now| {
        let (banned, expires_at) = (terms.banned()?, terms.expires_at(now)?);
        let (ban, count) =
            shared.broker.bans().add(banned.clone(), &terms.reason, expires_at, now)?;
        let ban = describe(&banned, ban, shared.offset());
        tracing::info!(
            kind = ban.kind,
            value = ban.value,
            duration = terms.duration,
            "an operator added a ban"
        );
        Ok(Json(NewBan { ban, disconnected: count as u64 }))
    };
    shared.change(add).await
}

async fn remove(shared: State, Given(terms): Given<Terms>) -> Answer<Ban> {
    let remove = move |shared: &Shared, now| {
        let banned = terms.banned()?;
        let (kind, value) = (banned.kind(), banned.value());
        let unknown = || ApiError::not_found(format!("there is no ban of the {kind} {value}"));
        let ban = shared.broker.bans().remove(&banned, now).ok_or_else(unknown)?;
        tracing::info!(kind, value, "an operator removed a ban");
        Ok(Json(describe(&banned, ban, shared.offset())))
    };
    shared.change(remove).await
}
