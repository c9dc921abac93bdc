//! The users that are kept in the log.

use std::net::SocketAddr;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::routing::get;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::paging::{PAGE_BYTES, Paging};
use super::{Answer, Given, Routes, State};
use crate::admin::access_model::{Saved, SavedUser, SavedUsers, User, UserDetails, UserSettings};
use crate::admin::contact::random_secret;
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Page, Timestamp};
use crate::admin::state::{Shared, in_time};
use crate::auth::{self, AclLines, Hash};
use crate::broker::{Broker, Password, UserChange};
use crate::clock::Offset;
use crate::config::Listener;

const MAX_USERS_AT_ONCE: usize = 1000;
const MAX_LISTED_SESSIONS: usize = 100;
/// No one can search this many bits, so a slow hash would only slow down the fleet.
const GENERATED_BYTES: usize = 18;
const GENERATED_ITERATIONS: u32 = 1;

pub fn routes() -> Routes {
    Routes::new()
        .route("/users", get(list).put(put_many))
        .route("/user", get(show).put(put_one).delete(remove))
}

/// An unknown parameter is refused: `?acl=…` would leave the user unrestricted.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Removal {
    name: String,
    #[serde(default)]
    forget: bool,
}

fn unknown(name: &str, broker: &Broker) -> ApiError {
    let auth = broker.services.auth();
    if auth.has_password_of(name) {
        ApiError::conflict(format!("{name} is in the password file; use `divvy passwd`"))
    } else if auth.users().is_removed(name) {
        ApiError::not_found(format!("{name} was removed; its certificates and tokens are refused"))
    } else {
        ApiError::not_found(format!("there is no user {name}"))
    }
}

fn describe(name: &str, user: &auth::User, broker: &Broker, offset: Offset) -> User {
    User {
        name: name.into(),
        acl: user.acl.as_ref().map(|lines| lines.text().lines().map(Into::into).collect()),
        changed_at: Timestamp::new(user.changed_at, offset),
        sessions: broker.services.owners.count_of(name),
    }
}

/// The users are in order already, so a page of a million costs no more than one of a hundred.
async fn list(shared: State, Given(paging): Given<Paging>) -> Answer<Page<User>> {
    let list = move |shared: &Shared, _| {
        let (users, offset) = (shared.broker.services.auth().users().clone(), shared.offset());
        let (mut found, mut next, mut bytes) = (Vec::new(), None, 0);
        users.walk(paging.cursor.as_deref().unwrap_or_default(), |name, user| {
            if paging.finds(name) && (found.len() >= paging.limit() || bytes >= PAGE_BYTES) {
                next = Some(name.to_owned());
            } else if paging.finds(name) {
                bytes += name.len() + user.acl.as_ref().map_or(0, |lines| lines.text().len());
                found.push(describe(name, user, &shared.broker, offset));
            }
            next.is_none()
        });
        let total = (!paging.has_search()).then(|| users.count() as u64);
        Ok(Json(Page { items: found, total, next, place: None }))
    };
    shared.look(list).await
}

async fn show(shared: State, Given(named): Given<Named>) -> Answer<UserDetails> {
    let show = move |shared: &Shared, _| {
        let (broker, name) = (&shared.broker, &named.name);
        let user = broker.services.auth().users().get(name).ok_or_else(|| unknown(name, broker))?;
        let sessions = broker.services.owners.sessions_of(name);
        let ids = sessions.iter().take(MAX_LISTED_SESSIONS).map(|it| it.account().client_id());
        let mut client_ids = Vec::from_iter(ids.map(|id| id.to_string()));
        client_ids.sort_unstable();
        Ok(Json(UserDetails { user: describe(name, &user, broker, shared.offset()), client_ids }))
    };
    shared.look(show).await
}

async fn put_one(
    shared: State,
    Given(Named { name }): Given<Named>,
    body: Result<Bytes, BytesRejection>,
) -> Answer<Saved<SavedUser>> {
    let settings: UserSettings = read_json(body)?;
    if settings.name.as_ref().is_some_and(|other| *other != name) {
        return Err(ApiError::invalid("the body has another `name` than the query"));
    }
    let all = put(shared, vec![UserSettings { name: Some(name), ..settings }]).await?;
    let Saved { saved: SavedUsers { mut items }, closed_listeners, open_listeners } = all;
    Ok(Json(Saved { saved: items.remove(0), closed_listeners, open_listeners }))
}

async fn put_many(shared: State, body: Result<Bytes, BytesRejection>) -> Answer<Saved<SavedUsers>> {
    let all: Vec<_> = read_json(body)?;
    if all.len() > MAX_USERS_AT_ONCE {
        return Err(ApiError::invalid(format!("send at most {MAX_USERS_AT_ONCE} users at once")));
    }
    put(shared, all).await.map(Json)
}

/// Whatever its `Content-Type`. No body is the default.
fn read_json<T: DeserializeOwned + Default>(
    body: Result<Bytes, BytesRejection>,
) -> Result<T, ApiError> {
    let body = body.map_err(|error| ApiError::new(error.status(), error.body_text()))?;
    match body.trim_ascii() {
        [] => Ok(T::default()),
        json => serde_json::from_slice(json).map_err(|error| ApiError::invalid(error.to_string())),
    }
}

async fn put(shared: State, all: Vec<UserSettings>) -> Result<Saved<SavedUsers>, ApiError> {
    let prepare_all = async {
        let mut prepared = Vec::new();
        for settings in all {
            prepared.push(prepare(&shared.broker, settings).await?);
        }
        Ok::<_, ApiError>(prepared)
    };
    let prepared =
        in_time("the passwords were not hashed in time; nothing was changed", prepare_all)
            .await??;
    let (changes, generated): (Vec<_>, Vec<_>) = prepared.into_iter().unzip();
    let put = move |Shared { broker, .. }: &Shared, now| {
        let notes = Vec::from_iter(
            changes.iter().map(|it| (it.name.to_string(), matches!(it.password, Password::Set(_)))),
        );
        let had_logins = broker.services.auth().has_logins();
        let created = broker.users().put(changes, now)?;
        let has_logins = broker.services.auth().has_logins();
        let open_listeners = listeners(broker, |it| it.admits_anonymous(has_logins));
        let closed_listeners = listeners(broker, |it| {
            it.admits_anonymous(had_logins) && !it.admits_anonymous(has_logins)
        });
        for address in &closed_listeners {
            tracing::warn!(%address, "there is a user now, so this listener needs a login");
        }
        let items = notes.into_iter().zip(created).zip(generated).map(
            |(((name, is_set), created), password)| {
                tracing::info!(user = name, created, "an operator saved a user");
                SavedUser { name, created, password: password.filter(|_| created || is_set) }
            },
        );
        Ok(Saved { saved: SavedUsers { items: items.collect() }, closed_listeners, open_listeners })
    };
    shared.change(put).await
}

fn listeners(broker: &Broker, is_wanted: impl Fn(&Listener) -> bool) -> Vec<SocketAddr> {
    broker.context.config().listeners.iter().filter(|it| is_wanted(it)).map(|it| it.bind).collect()
}

/// The change, and the password if one was generated for it.
async fn prepare(
    broker: &Broker,
    settings: UserSettings,
) -> Result<(UserChange, Option<String>), ApiError> {
    let UserSettings { name, password, password_hash, generate_password, acl } = settings;
    let name = name.ok_or_else(|| ApiError::invalid("each user needs a `name`"))?;
    let invalid = |cause: &str| ApiError::invalid(format!("user {name:?}: {cause}"));
    let acl = acl.map(|lines| lines.map(AclLines::parse).transpose()).transpose();
    let acl = acl.map_err(|error| invalid(&error.to_string()))?;
    let (password, generated) = match (password, password_hash, generate_password) {
        (None, Some(hash), false) => (Password::Set(hash), None),
        (Some(password), None, false) => {
            let old = broker.services.auth().users().get(&name).map(|user| user.hash.into());
            let hash = broker
                .gatekeeper
                .hash(move || hash_or_keep(password.as_bytes(), old))
                .outcome()
                .await;
            let busy =
                || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "too many logins are waiting");
            (Password::Set(hash.ok_or_else(busy)?.map_err(invalid)?), None)
        }
        (None, None, is_asked_for) => {
            let password =
                random_secret::<GENERATED_BYTES>().map_err(|it| ApiError::internal(&it))?;
            let hash = Hash::of_password(password.as_bytes(), Some(GENERATED_ITERATIONS));
            let hash = hash.map_err(|error| ApiError::internal(&error))?;
            (if is_asked_for { Password::Set(hash) } else { Password::IfNew(hash) }, Some(password))
        }
        _ => {
            return Err(invalid("give one of `password`, `password_hash` and `generate_password`"));
        }
    };
    Ok((UserChange { name: name.into(), password, acl }, generated))
}

/// A new salt would disconnect the user's clients each time that a program sends the same again.
fn hash_or_keep(password: &[u8], old: Option<String>) -> Result<String, &'static str> {
    let same = old.filter(|old| Hash::parse(old).is_ok_and(|hash| hash.matches(password)));
    same.map_or_else(|| Hash::of_password(password, None), Ok)
}

async fn remove(
    shared: State,
    Given(Removal { name, forget }): Given<Removal>,
) -> Answer<Affected> {
    let remove = move |Shared { broker, .. }: &Shared, now| {
        let ended = broker.users().remove(&name, now);
        let is_forgotten = forget && broker.users().forget(&name);
        let count = ended.or(is_forgotten.then_some(0)).ok_or_else(|| unknown(&name, broker))?;
        tracing::info!(user = name, sessions = count, forget, "an operator removed a user");
        Ok(Json(Affected { count: count as u64 }))
    };
    shared.change(remove).await
}
