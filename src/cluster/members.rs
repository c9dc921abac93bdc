//! The other nodes, as they announce themselves. Nothing that is stored relies on this.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Member, Role};
use crate::clock::Time;

pub const ANNOUNCE_INTERVAL: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(10);
/// The lead is not handed to a node that has been silent for this long.
const DOUBT_AFTER: Duration = Duration::from_secs(3);
const MAX_MEMBERS: usize = 64;
const MAX_ANNOUNCEMENT_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandoverError {
    #[error("this node does not lead")]
    NotLeader,
    #[error("no standby is ready to lead")]
    NoStandby,
    #[error("{0:?} is not a standby that is ready to lead")]
    NotReady(String),
}

/// By name, with when each was last heard.
#[derive(Default)]
pub struct Members(BTreeMap<String, (Member, Time)>);

impl Members {
    pub fn decode(announcement: &[u8]) -> Option<Member> {
        serde_json::from_slice(announcement.get(..MAX_ANNOUNCEMENT_BYTES).unwrap_or(announcement))
            .ok()
    }

    pub fn hear(&mut self, member: Member, now: Time) {
        self.0
            .retain(|name, (_, heard)| now < *heard + FORGET_AFTER && *name != member.profile.node);
        if self.0.len() < MAX_MEMBERS {
            self.0.insert(member.profile.node.clone(), (member, now));
        }
    }

    pub fn all(&self, now: Time) -> impl Iterator<Item = &Member> {
        self.heard_within(FORGET_AFTER, now)
    }

    /// All of them, but one that has fallen silent is not ready.
    pub fn listed(&self, now: Time) -> impl Iterator<Item = Member> {
        let known = self.0.values().filter(move |(_, heard)| now < *heard + FORGET_AFTER);
        known.map(move |(member, heard)| Member {
            is_ready: member.is_ready && now < *heard + DOUBT_AFTER,
            is_carrying: member.is_carrying && now < *heard + DOUBT_AFTER,
            ..member.clone()
        })
    }

    fn heard_within(&self, span: Duration, now: Time) -> impl Iterator<Item = &Member> {
        self.0.values().filter(move |(_, heard)| now < *heard + span).map(|(member, _)| member)
    }

    pub fn check_successor(&self, to: Option<&str>, now: Time) -> Result<(), HandoverError> {
        let is_fit = |member: &Member| {
            let is_meant = to.is_none_or(|name| name == member.profile.node);
            is_meant && member.is_ready && member.role == Role::Standby
        };
        match to {
            _ if self.heard_within(DOUBT_AFTER, now).any(is_fit) => Ok(()),
            Some(name) => Err(HandoverError::NotReady(name.into())),
            None => Err(HandoverError::NoStandby),
        }
    }
}
