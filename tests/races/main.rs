//! The real broker under several threads, which call `connection::Client` without sockets.
//!
//! Each test repeats one short race on a new broker. `DIVVY_RACE_ROUNDS=20000` makes a long run.

mod support;

mod groups;
mod operators;
mod sessions;
mod stopping;
