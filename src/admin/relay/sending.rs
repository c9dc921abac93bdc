//! The standby's end.

use std::error::Error;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;

use super::{CLAIM_HEADER, Claim, NodeStream};
use crate::admin::error::{ApiError, OUTCOME_UNKNOWN};
use crate::admin::model::QUERY_HEADER;

/// Both bodies pass as they are read. The stream closes when the caller has its answer, or has gone.
pub async fn send(
    request: Request,
    claim: Claim,
    stream: Box<dyn NodeStream>,
) -> Result<Response, ApiError> {
    let outcome = if request.method().is_safe() { "try again" } else { OUTCOME_UNKNOWN };
    exchange(request, claim, stream).await.map_err(|error| {
        tracing::debug!(%error, "the leader did not answer a request");
        let cause = format!("the link to the leader broke before it had answered; {outcome}");
        ApiError::new(StatusCode::BAD_GATEWAY, cause)
    })
}

async fn exchange(
    mut request: Request,
    claim: Claim,
    stream: Box<dyn NodeStream>,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    *request.headers_mut() = headers_for_leader(request.headers(), claim)?;
    // A caller's HTTP/1.0 would have an endless answer end as if it were whole.
    *request.version_mut() = Default::default();
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await?;
    // These are about the stream, and not the caller's connection.
    for name in [header::CONNECTION, header::TRANSFER_ENCODING] {
        response.headers_mut().remove(name);
    }
    Ok(response.map(Body::new))
}

/// Only those that the API reads.
fn headers_for_leader(
    given: &HeaderMap,
    claim: Claim,
) -> Result<HeaderMap, Box<dyn Error + Send + Sync>> {
    let mut headers = HeaderMap::new();
    let token = (!claim.is_administrator).then_some("authorization");
    for name in ["content-type", QUERY_HEADER].into_iter().chain(token) {
        if let Some(value) = given.get(name) {
            headers.insert(name, value.clone());
        }
    }
    headers.insert(CLAIM_HEADER, serde_json::to_string(&claim)?.try_into()?);
    Ok(headers)
}
