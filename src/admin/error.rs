//! Why a request failed, as JSON.

use std::{fmt, io};

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::model::Failure;
use crate::broker::AccessError;

pub const OUTCOME_UNKNOWN: &str =
    "the change may or may not have been made, so look before you repeat it";

pub struct ApiError {
    status: StatusCode,
    /// In place of the status in words.
    name: Option<&'static str>,
    cause: String,
}

impl ApiError {
    pub fn new(status: StatusCode, cause: impl Into<String>) -> Self {
        Self { status, name: None, cause: cause.into() }
    }

    /// No broker has seen the request.
    pub fn standby(cause: impl Into<String>) -> Self {
        Self { name: Some("standby"), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, cause) }
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn not_found(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn conflict(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, cause)
    }

    pub fn internal(cause: &dyn fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        Self::internal(&format_args!("cannot read the data folder: {error}"))
    }
}

impl From<AccessError> for ApiError {
    fn from(error: AccessError) -> Self {
        let status = match error {
            AccessError::Invalid(_) => StatusCode::BAD_REQUEST,
            AccessError::StoreFull => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { status, name, cause } = self;
        let error =
            name.or(status.canonical_reason()).unwrap_or("error").to_lowercase().replace(' ', "_");
        let mut response = (status, Json(Failure { error, cause })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        response
    }
}
