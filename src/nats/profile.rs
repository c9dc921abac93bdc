//! What a node tells the others about itself, and how its configuration differs from theirs.

use std::collections::BTreeSet;
use std::fs;

use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::Profile;
use crate::config::{Cluster, Config};

/// Reads the files that decide who may do what.
pub fn describe(config: &Config, cluster: &Cluster) -> Profile {
    let files =
        [("password_file", &config.auth.password_file), ("acl_file", &config.auth.acl_file)];
    let files = files
        .into_iter()
        .filter_map(|(key, file)| Some((key, xxh3_64(&fs::read(file.as_ref()?).ok()?))));
    let tables = config.digests.iter().map(|(key, &digest)| (key.as_str(), digest));
    let parts = tables.chain(files).map(|(key, digest)| format!("{key}={:x}", digest as u32));
    Profile {
        node: cluster.node.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        config_digest: Vec::from_iter(parts).join(" "),
        address: cluster.link.as_ref().map(|link| link.advertise.clone()).unwrap_or_default(),
    }
}

/// The tables and files in which two nodes differ.
pub fn differences(one: &Profile, other: &Profile) -> Vec<String> {
    let [ones, others] = [one, other].map(|it| BTreeSet::from_iter(it.config_digest.split(' ')));
    let keys = ones.symmetric_difference(&others).filter_map(|part| Some(part.split_once('=')?.0));
    BTreeSet::from_iter(keys).into_iter().map(Into::into).collect()
}
