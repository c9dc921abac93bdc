//! What one user has, and may have.

use axum::Json;
use axum::routing::get;
use serde::Deserialize;

use super::{Answer, Given, Routes, State};
use crate::admin::model::{Allowance, UserQuota};
use crate::admin::state::Shared;
use crate::config::UserId;
use crate::quota::Resource;

pub fn routes() -> Routes {
    Routes::new().route("/quota", get(show))
}

#[derive(Deserialize)]
struct Named {
    user: String,
}

async fn show(shared: State, Given(Named { user }): Given<Named>) -> Answer<UserQuota> {
    let show = move |Shared { broker, .. }: &Shared, _| {
        let (id, context, config) =
            (UserId::of(Some(&user)), &broker.context, broker.context.config());
        let of = |resource: Resource| Allowance {
            used: context.usage.of(resource, id),
            max: resource.limits(id, &config).0,
        };
        Ok(Json(UserQuota {
            user,
            connections: of(Resource::Connections),
            sessions: of(Resource::Sessions),
            groups: of(Resource::Groups),
            retained_bytes: of(Resource::RetainedBytes),
            stored_bytes: Allowance {
                used: context.stored_bytes(id),
                max: config.limits.quotas.of(id).max_stored_size,
            },
        }))
    };
    shared.look(show).await
}
