//! What the fuzz targets share.

pub mod files;
pub mod folder;
pub mod naive;
pub mod net;
#[allow(unused, unfulfilled_lint_expectations, reason = "it is written to be private to tests")]
#[path = "../../tests/simulation/support/mod.rs"]
pub mod support;

// The files in `net` look for these at the root of their crate.
use divvy_mqtt::{budget, config, context};

/// `bytes` in pieces whose lengths go round `lengths`. A length of 0 takes all that is left.
pub fn cut<'a>(mut bytes: &'a [u8], lengths: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    lengths.iter().cycle().map_while(move |&length| {
        let length = if length == 0 { bytes.len() } else { bytes.len().min(length.into()) };
        bytes.split_off(..length).filter(|piece| !piece.is_empty())
    })
}
