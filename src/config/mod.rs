//! The TOML file as checked types.

mod settings;

pub use settings::*;
