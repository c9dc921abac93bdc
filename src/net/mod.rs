//! Listeners, worker threads, and the task that moves one connection's bytes.

mod connection;
mod listener;
mod workers;

pub use listener::{BindError, Listener, bind};
pub use workers::Workers;
