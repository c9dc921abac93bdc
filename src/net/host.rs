//! What network threads need of whoever they work for.

use std::sync::Arc;

use arc_swap::Guard;

use crate::budget::Budget;
use crate::clock::Clock;
use crate::config::Config;
use crate::context::Context;
use crate::crowd::Crowd;
use crate::store::Store;

/// A broker, or a standby that carries its clients to one.
pub trait Host: Send + Sync {
    fn config(&self) -> Guard<Arc<Config>>;
    fn clock(&self) -> &Clock;
    fn crowd(&self) -> &Crowd;
    /// For input that is kept until it is whole.
    fn input_memory(&self) -> &Budget;
    /// The one whose commits wait for the end of a round.
    fn store(&self) -> Option<&Store>;
}

impl Host for Context {
    fn config(&self) -> Guard<Arc<Config>> {
        self.config()
    }

    fn clock(&self) -> &Clock {
        &self.clock
    }

    fn crowd(&self) -> &Crowd {
        &self.crowd
    }

    fn input_memory(&self) -> &Budget {
        &self.input_memory
    }

    fn store(&self) -> Option<&Store> {
        Some(&self.store)
    }
}
