//! What operators and other nodes are told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a node is, as far as its driver says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub node: String,
    pub version: String,
    /// Where other nodes reach it. Empty if it has no `cluster.bind`.
    pub address: String,
    pub config_digest: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Leader,
    #[default]
    Standby,
}

/// What a node announces, as JSON. Fields that another version lacks or adds do no harm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(flatten)]
    pub profile: Profile,
    pub role: Role,
    pub epoch: u64,
    /// Of the last record that it has read or appended.
    pub sequence: u64,
    /// How many records it is behind.
    pub lag: u64,
    /// Whether it could lead.
    pub is_ready: bool,
    /// Whether it can carry clients to the leader.
    pub is_carrying: bool,
    /// A record that it needs and cannot get. The leader then writes a new base.
    pub gap: Option<u64>,
    pub incarnation: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    pub role: Role,
    pub leader: Option<Member>,
    /// By name, with this node.
    pub members: Vec<Member>,
    pub epoch: u64,
    pub sequence: u64,
    pub stream_bytes: u64,
    /// What has gone wrong in the last few seconds.
    pub problem: Option<String>,
    pub counts: Counts,
}

impl Status {
    pub fn directory(&self) -> Directory {
        Directory {
            leader: self.leader.as_ref().map(|leader| leader.profile.node.clone()),
            addresses: (self.members.iter())
                .map(|it| (it.profile.node.clone(), it.profile.address.clone()))
                .collect(),
        }
    }
}

/// Which node leads and where each is, by name. Unlike [`Status`], it seldom changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directory {
    pub leader: Option<String>,
    pub addresses: BTreeMap<String, String>,
}

/// Since the node started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// That this node has won.
    pub elections: u64,
    pub resends: u64,
    pub trims: u64,
    pub rebuilds: u64,
    pub gaps: u64,
}
