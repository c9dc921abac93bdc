//! The cluster's nodes, and moving the lead. Any node answers.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Answer, Given};
use crate::admin::error::ApiError;
use crate::admin::model::{Cluster, ClusterNode, ClusterStream, HandedOver};
use crate::cluster::{Member, Role};
use crate::nats::{Driver, Report, differences};

const HANDOVER_TIMEOUT: Duration = Duration::from_secs(20);

pub fn routes<S>(driver: Option<Driver>) -> Router<S> {
    let routes = Router::new().route("/cluster", get(show));
    routes.route("/cluster/handover", post(hand_over)).with_state(driver)
}

fn require(driver: Option<Driver>) -> Result<Driver, ApiError> {
    driver.ok_or_else(|| ApiError::not_found("this broker runs alone: it has no [cluster] table"))
}

async fn show(State(driver): State<Option<Driver>>) -> Answer<Cluster> {
    Ok(Json(describe(&require(driver)?.report().borrow())))
}

pub fn describe(Report { cluster, own, status, problem, replicas }: &Report) -> Cluster {
    let node = |member: &Member| ClusterNode {
        node: member.profile.node.clone(),
        role: member.role,
        lag: member.lag,
        version: member.profile.version.clone(),
        ready: member.is_ready,
        takes_clients: member.role == Role::Leader && member.is_ready || member.is_carrying,
        config_differs: differences(own, &member.profile),
    };
    Cluster {
        name: cluster.clone(),
        node: own.node.clone(),
        leader: status.leader.as_ref().map(|leader| leader.profile.node.clone()),
        problem: problem.clone(),
        stream: replicas.map(|replicas| ClusterStream {
            bytes: status.stream_bytes,
            replicas: replicas.all,
            current_replicas: replicas.active,
        }),
        nodes: status.members.iter().map(node).collect(),
    }
}

#[derive(Deserialize)]
struct Successor {
    to: Option<String>,
}

async fn hand_over(
    State(driver): State<Option<Driver>>,
    Given(Successor { to }): Given<Successor>,
) -> Answer<HandedOver> {
    let driver = require(driver)?;
    let mut report = driver.report();
    let status = report.borrow().status.clone();
    let leader = status.leader.ok_or_else(|| ApiError::conflict("no node leads now"))?.profile.node;
    if to.as_ref() == Some(&leader) {
        return Ok(Json(HandedOver { leader }));
    }
    check_successor(&status.members, to.as_deref()).map_err(ApiError::conflict)?;
    driver.hand_over(status.epoch, to.clone());

    let next_leader = |report: &Report| {
        let member = report.status.leader.as_ref().filter(|it| it.epoch > status.epoch);
        member.map(|member| member.profile.node.clone())
    };
    let moved = timeout(HANDOVER_TIMEOUT, report.wait_for(|it| next_leader(it).is_some())).await;
    match moved.ok().and_then(|report| next_leader(&*report.ok()?)) {
        Some(next) if to.as_ref().map_or(next != leader, |to| *to == next) => {
            Ok(Json(HandedOver { leader: next }))
        }
        Some(next) => Err(ApiError::conflict(format!("the lead went to node {next} instead"))),
        None => Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the lead has not moved yet; the log of node {leader} may say why"),
        )),
    }
}

fn check_successor(members: &[Member], to: Option<&str>) -> Result<(), String> {
    let is_meant = |member: &&Member| to.is_none_or(|to| member.profile.node == to);
    let mut standbys = members.iter().filter(|it| it.role == Role::Standby).filter(is_meant);
    match (standbys.clone().next(), to) {
        _ if standbys.any(|member| member.is_ready) => Ok(()),
        (None, Some(to)) => Err(format!("no node called {to} is running")),
        (Some(_), Some(to)) => Err(format!("node {to} is not ready to lead")),
        (_, None) => Err("no standby is ready to lead".into()),
    }
}
