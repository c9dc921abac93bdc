//! The broker as a whole.

use axum::Json;
use axum::routing::get;

use super::{Answer, Routes, State, bridges, groups};
use crate::admin::causes::{DROPS, REFUSALS};
use crate::admin::model::{ClientSums, Now, Sample, ScheduledSums, Status, Storage, Timestamp};
use crate::admin::state::Shared;
use crate::admin::{history, sys};
use crate::clock::Time;
use crate::scheduled::Totals;
use crate::store::{Pressure, Store};

pub fn routes() -> Routes {
    Routes::new()
        .route("/status", get(status))
        .route("/history", get(history))
        .route("/time", get(time))
}

/// It takes its turn among the requests that look at the broker, so it also shows that they are served.
async fn time(shared: State) -> Answer<Now> {
    shared.look(|shared, now| Ok(Json(Now { time: Timestamp::new(now, shared.offset()) }))).await
}

async fn status(shared: State) -> Answer<Status> {
    shared.look(|shared, now| Ok(Json(describe(shared, now)))).await
}

async fn history(shared: State) -> Json<Vec<Sample>> {
    Json(shared.history.lock().samples(shared.offset()))
}

fn describe(shared: &Shared, now: Time) -> Status {
    let (broker, census) = (&shared.broker, shared.census(now));
    let connected = broker.connected_count();
    let per_second = shared.history.lock().per_second();
    let Totals { count, bytes, waiting } = broker.schedule.totals();
    Status {
        version: env!("CARGO_PKG_VERSION").into(),
        uptime_seconds: (now - shared.started_at).as_secs(),
        clients: ClientSums {
            connected,
            offline: broker.session_count().saturating_sub(connected),
        },
        totals: history::totals(broker),
        per_second,
        refused: REFUSALS.total(broker),
        dropped: DROPS.total(broker),
        groups: census.sums,
        largest_groups: census.largest.iter().map(|it| groups::describe(shared, it, now)).collect(),
        bridges: bridges::describe_all(shared),
        exchanges: broker.exchanges.count(),
        retained: sys::retained_by_clients(broker, now),
        scheduled: ScheduledSums { count, bytes, waiting },
        storage: storage(&broker.context.store),
    }
}

fn storage(store: &Store) -> Storage {
    let stats = store.stats();
    Storage {
        bytes: stats.disk_bytes,
        max_bytes: store.max_size(),
        full: store.pressure() == Pressure::Full,
        sync_seconds: (stats.syncs > 0).then(|| stats.sync_time.as_secs_f64() / stats.syncs as f64),
    }
}
