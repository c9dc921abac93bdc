//! Share groups and their members.

use std::sync::Arc;

use axum::Json;
use axum::routing::{get, post};
use serde::Deserialize;

use super::paging::Paging;
use super::{Answer, Given, Routes, State};
use crate::admin::census::oldest_age_seconds;
use crate::admin::error::ApiError;
use crate::admin::model::{self, Affected, GroupSample, Member, Page};
use crate::admin::state::Shared;
use crate::clock::Time;
use crate::config::Strategy;
use crate::group::{Group, GroupName, GroupReport, Lifetime, MemberReport};
use crate::topic::{self, Filter};

pub fn routes() -> Routes {
    Routes::new()
        .route("/group", get(show).put(add).delete(remove))
        .route("/group/history", get(history))
        .route("/group/members", get(members))
        .route("/group/pause", post(|shared, named| set_paused(shared, named, true)))
        .route("/group/resume", post(|shared, named| set_paused(shared, named, false)))
}

#[derive(Deserialize)]
pub(super) struct Named {
    subscription: String,
}

impl Named {
    fn name(&self) -> Result<GroupName, ApiError> {
        match Filter::parse(&self.subscription) {
            Ok(Filter { share_name: Some(name), pattern }) => Ok(GroupName::new(name, pattern)),
            Ok(_) => Err(ApiError::invalid(
                "a group is named $share/NAME/FILTER or $queue/FILTER; in a shell, put that in \
                 single quotes",
            )),
            Err(error) => Err(ApiError::invalid(error.0)),
        }
    }

    pub fn find(&self, shared: &Shared) -> Result<Arc<Group>, ApiError> {
        let name = self.name()?;
        let group = shared.broker.router.groups.get(&name);
        group.ok_or_else(|| ApiError::not_found(format!("there is no group {name}")))
    }
}

async fn show(shared: State, Given(named): Given<Named>) -> Answer<model::Group> {
    shared.look(move |shared, now| Ok(Json(describe(shared, &*named.find(shared)?, now)))).await
}

async fn history(shared: State, Given(named): Given<Named>) -> Answer<Vec<GroupSample>> {
    let group = named.find(&shared)?;
    Ok(Json(shared.trends.lock().samples(&group, shared.offset())))
}

async fn add(shared: State, Given(named): Given<Named>) -> Answer<model::Group> {
    let add = move |shared: &Shared, now| {
        let (name, broker) = (named.name()?, &shared.broker);
        let max_levels = broker.context.config().limits.max_topic_levels;
        if named.subscription.contains('\0') {
            return Err(ApiError::invalid("a subscription may not hold the character U+0000"));
        } else if topic::is_deeper_than(topic::without_prefix(&name.filter).as_bytes(), max_levels)
        {
            return Err(ApiError::invalid("the filter is deeper than limits.max_topic_levels"));
        } else if !broker.router.groups.has_room_for(&name) {
            return Err(ApiError::conflict("there are limits.max_groups groups already"));
        }
        broker.router.declare_group(&name, now);
        tracing::info!(group = ?name, "an operator added a group");
        Ok(Json(describe(shared, &*named.find(shared)?, now)))
    };
    shared.change(add).await
}

async fn remove(shared: State, Given(named): Given<Named>) -> Answer<Affected> {
    let remove = move |shared: &Shared, now| {
        let group = named.find(shared)?;
        let report = group.report();
        if report.settings.keep {
            return Err(ApiError::conflict(
                "the configuration keeps this group; take `keep` out of its [[group]] table, \
                 reload, and then remove it",
            ));
        }
        shared.broker.router.remove_group(&group, now);
        Ok(affected(&group, "removed a group", report.backlog + report.delayed + report.dead))
    };
    shared.change(remove).await
}

async fn members(
    shared: State,
    Given(named): Given<Named>,
    Given(paging): Given<Paging>,
) -> Answer<Page<Member>> {
    let list = move |shared: &Shared, now| {
        let members = named.find(shared)?.members(now);
        let joint_rate: f64 = members.iter().map(|it| it.completed.per_second(now)).sum();
        let describe = |member| Some(describe_member(member, joint_rate, now));
        Ok(Json(paging.select(members, |member| &member.client_id, describe)))
    };
    shared.look(list).await
}

async fn set_paused(shared: State, named: Given<Named>, is_paused: bool) -> Answer<model::Group> {
    let set = move |shared: &Shared, now| {
        let group = named.0.find(shared)?;
        group.set_paused(is_paused, now);
        let verb = if is_paused { "paused" } else { "resumed" };
        tracing::info!(group = ?group.name, "an operator {verb} a group");
        Ok(Json(describe(shared, &group, now)))
    };
    shared.change(set).await
}

pub(super) fn affected(group: &Group, deed: &str, count: u64) -> Json<Affected> {
    tracing::info!(group = ?group.name, messages = count, "an operator {deed}");
    Json(Affected { count })
}

pub fn describe(shared: &Shared, group: &Group, now: Time) -> model::Group {
    let report = group.report();
    let (totals, trend) = (&report.totals, shared.trends.lock().trend(group));
    let out_per_second = totals.completed.per_second(now);
    let state = match report {
        GroupReport { is_paused: true, .. } => "paused",
        GroupReport { lifetime: Lifetime::Lingering { .. }, .. } => "lingering",
        GroupReport { lifetime: Lifetime::Ended | Lifetime::Removed, .. } => "ended",
        GroupReport { serving: 0, .. } => "unserved",
        _ if report.backlog + report.delayed + report.in_flight > 0 => "working",
        _ if out_per_second > 0.0 => "working",
        _ => "idle",
    };
    let kept_by = match report.settings.keep {
        true => Some("configuration"),
        false => report.is_declared.then_some("operator"),
    };
    model::Group {
        subscription: group.name.to_string(),
        name: group.name.share_name.to_string(),
        filter: group.name.filter.to_string(),
        strategy: strategy_name(&report.settings.strategy).into(),
        state: state.into(),
        kept_by: kept_by.map(str::to_owned),
        durable: report.settings.durable,
        collecting: report.lifetime.collects(),
        ends_in_seconds: (report.ends_at != Time::NEVER).then(|| (report.ends_at - now).as_secs()),
        members: report.members,
        serving: report.serving,
        backlog: report.backlog,
        delayed: report.delayed,
        backlog_bytes: report.backlog_bytes,
        oldest_age_seconds: oldest_age_seconds(group, &report, now),
        in_flight: report.in_flight,
        dead: report.dead,
        in_per_second: totals.received.per_second(now),
        out_per_second,
        trend,
        received: totals.received.total(),
        completed: totals.completed.total(),
        redelivered: totals.redelivered,
        dead_lettered: totals.dead_lettered,
        duplicates: totals.duplicates,
        dropped: totals.dropped,
    }
}

fn describe_member(member: MemberReport, joint_rate: f64, now: Time) -> Member {
    let per_second = member.completed.per_second(now);
    let state = match member {
        MemberReport { is_online: false, .. } => "offline",
        MemberReport { is_leaving: true, .. } => "leaving",
        MemberReport { is_overdue: true, .. } => "overdue",
        _ if member.in_flight > 0 || per_second > 0.0 => "working",
        _ => "idle",
    };
    Member {
        client_id: member.client_id.to_string(),
        state: state.into(),
        qos: member.qos as u8,
        explicit: member.is_explicit,
        window: member.window,
        adaptive_window: member.is_window_adaptive,
        in_flight: member.in_flight,
        oldest_job_seconds: member.oldest_dealt_at.map(|time| (now - time).as_secs_f64()),
        completed: member.completed.total(),
        per_second,
        share: if joint_rate > 0.0 { per_second / joint_rate } else { 0.0 },
        ack_seconds: member.ack_time.map(|time| time.as_secs_f64()),
    }
}

fn strategy_name(strategy: &Strategy) -> &'static str {
    match strategy {
        Strategy::LeastLoaded => "least_loaded",
        Strategy::RoundRobin => "round_robin",
        Strategy::Random => "random",
        Strategy::Hash(_) => "hash",
        Strategy::Sticky => "sticky",
    }
}
