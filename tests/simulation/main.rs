//! The real sessions, router, groups and store, on a fake clock and a simulated disk.
//!
//! There are no threads and no sockets, so every test runs the same way each time.

mod support;

mod access;
mod addresses;
mod audience;
mod credit;
mod dead_letters;
mod devices;
mod duplicates;
mod durability;
mod events;
mod expiry;
mod explicit_answers;
mod host;
mod in_flight;
mod late_answers;
mod lingering;
mod logins;
mod memory;
mod model;
mod one_device;
mod overload;
mod pacing;
mod presence;
mod priorities;
mod quotas;
mod rates;
mod retained_walk;
mod retries;
mod routing;
mod scheduled;
mod shares;
mod single_jobs;
mod stored_format;
mod strategies;
mod timers;
mod turns;
mod users;
