//! Why a node cannot go on.

use std::io;

use crate::store::OpenError;

/// The node has stopped for good, and has left its folder as it is.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("the data folder has failed: {0}")]
    Disk(#[from] io::Error),
    #[error(
        "the data folder holds a single broker's data; start a new cluster from it with \
         `divvy cluster seed`, or give this node an empty folder"
    )]
    NotAMember,
    #[error(
        "the stream has been written to already, so this folder cannot seed it; stop the other \
         nodes, and seed a stream with a new name before they start"
    )]
    StreamInUse,
    #[error("the data folder is damaged, so it cannot seed a cluster; restore it from a backup")]
    DamagedSeed,
    #[error(
        "the stream belongs to another cluster than the data folder does; check the [cluster] \
         table, or give this node an empty folder"
    )]
    OtherCluster,
    #[error("the cluster's stream is gone; {RESEED}")]
    StreamMissing,
    #[error("the stream has lost record {sequence}, which this node has seen; {RESEED}")]
    AheadOfStream { sequence: u64 },
    #[error("record {sequence} of the stream is from a newer divvy; upgrade this node")]
    NewerVersion { sequence: u64 },
    #[error("the data folder is only partly rebuilt; use the folder of another node")]
    PartlyRebuilt,
}

const RESEED: &str = "check that these are the right servers, or else run `divvy cluster leave` \
                      and `divvy cluster seed` on the node that was furthest ahead";
