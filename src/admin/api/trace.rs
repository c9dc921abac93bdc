//! A trace as one endless answer, with a JSON object on each line.

use std::time::Duration;

use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Given, Routes, State, stream};
use crate::admin::error::ApiError;
use crate::admin::model::{Timestamp, TraceLine};
use crate::broker::{Direction, Line, Selector, Trace};
use crate::clock::{Offset, WallTime};
use crate::topic::Filter;
use crate::trace::MAX_TRACES;

const INTERVAL: Duration = Duration::from_millis(100);
/// An empty line shows proxies that the answer goes on, and the broker that its reader is gone.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    Routes::new().route("/trace", get(trace))
}

#[derive(Deserialize)]
struct Wanted {
    client: Option<String>,
    topic: Option<String>,
}

async fn trace(shared: State, Given(wanted): Given<Wanted>) -> Result<impl IntoResponse, ApiError> {
    let Wanted { client, topic } = wanted;
    if client.is_none() && topic.is_none() {
        return Err(ApiError::invalid("a trace needs a `client`, a `topic` or both"));
    }
    let filter = topic.as_deref().map(Filter::parse).transpose();
    let filter = filter.map_err(|error| ApiError::invalid(error.0))?.map(|it| it.pattern.into());
    let trace = shared.broker.trace(Selector { client_id: client.clone(), filter });
    let trace = trace
        .ok_or_else(|| ApiError::conflict(format!("{MAX_TRACES} traces are running already")))?;
    tracing::info!(client, topic, "an operator began a trace");
    let (sender, body) = stream::channel();
    tokio::spawn(send(trace, shared.offset(), sender));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], body))
}

async fn send(trace: Trace, offset: Offset, to: stream::Sender) -> std::io::Result<()> {
    let mut heartbeat_due = Instant::now();
    while let Some((lines, dropped)) = trace.take().filter(|_| to.is_read()) {
        let lines = lines.into_iter().map(|line| describe(line, offset));
        let mut piece = Vec::new();
        for line in lines.chain((dropped > 0).then(|| gap(dropped))) {
            serde_json::to_writer(&mut piece, &line)?;
            piece.push(b'\n');
        }
        if piece.is_empty() && heartbeat_due <= Instant::now() {
            piece.push(b'\n');
        }
        if !piece.is_empty() {
            to.send(piece).await?;
            heartbeat_due = Instant::now() + HEARTBEAT;
        }
        sleep(INTERVAL).await;
    }
    Ok(())
}

fn describe(Line { time, client_id, packet, description }: Line, offset: Offset) -> TraceLine {
    let direction = packet.map(|(it, _)| if it == Direction::In { "in" } else { "out" });
    TraceLine {
        time: Timestamp::new(time, offset),
        client_id: Some(client_id),
        direction: direction.map(String::from),
        kind: description.kind.into(),
        size: packet.map(|(_, size)| size),
        fields: description.fields,
    }
}

fn gap(count: u64) -> TraceLine {
    TraceLine {
        time: Timestamp(WallTime::now().0 / 1000),
        client_id: None,
        direction: None,
        kind: "dropped".into(),
        size: None,
        fields: [("count".into(), count.into())].into_iter().collect(),
    }
}
