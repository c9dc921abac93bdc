//! The list of groups, sorted and filtered by what they hold.

use std::sync::Arc;

use axum::Json;
use axum::routing::get;
use serde::Deserialize;

use super::groups::describe;
use super::paging::Paging;
use super::{Answer, Given, Routes, State};
use crate::admin::census::{net_inflow, oldest_age_seconds};
use crate::admin::model::{self, Page};
use crate::admin::state::Shared;
use crate::clock::Time;
use crate::group::Group;

pub fn routes() -> Routes {
    Routes::new().route("/groups", get(list))
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Figure {
    Backlog,
    Growth,
    Age,
    Dead,
}

#[derive(Deserialize)]
struct Wanted {
    /// Highest first. Without it, groups come by name.
    sort: Option<Figure>,
    /// Only the groups in which this is more than `above`.
    only: Option<Figure>,
    #[serde(default)]
    above: f64,
}

impl Figure {
    fn of(self, group: &Group, shared: &Shared, now: Time) -> f64 {
        match self {
            Self::Backlog => group.report().backlog as f64,
            Self::Growth => {
                let trend = shared.trends.lock().trend(group);
                trend.map_or_else(|| net_inflow(&group.report(), now), |it| it.growth_per_second)
            }
            Self::Age => {
                oldest_age_seconds(group, &group.report(), now).map_or(-1.0, |age| age as f64)
            }
            Self::Dead => group.report().dead as f64,
        }
    }
}

async fn list(
    shared: State,
    Given(Wanted { sort, only, above }): Given<Wanted>,
    Given(paging): Given<Paging>,
) -> Answer<Page<model::Group>> {
    let list = move |shared: &Shared, now| {
        if [sort, only].contains(&Some(Figure::Growth)) {
            // So that the groups which have begun to fill up get a trend soon.
            shared.census(now);
        }
        let is_wanted = |(name, group): &(String, Arc<Group>)| {
            paging.finds(name) && only.is_none_or(|figure| figure.of(group, shared, now) > above)
        };
        let groups = shared.broker.router.groups.all().into_iter();
        let named = groups.map(|group| (group.name.to_string(), group)).filter(is_wanted);
        let describe = |(_, group): (String, Arc<Group>)| describe(shared, &group, now);
        let Some(figure) = sort else {
            return Ok(Json(paging.select(named.collect(), |it| &it.0, |it| Some(describe(it)))));
        };
        let mut ranked: Vec<_> = named.map(|it| (figure.of(&it.1, shared, now), it)).collect();
        ranked.sort_unstable_by(|(left, (left_name, _)), (right, (right_name, _))| {
            right.total_cmp(left).then_with(|| left_name.cmp(right_name))
        });
        paging.cut(ranked, |(_, named)| describe(named)).map(Json)
    };
    shared.look(list).await
}
