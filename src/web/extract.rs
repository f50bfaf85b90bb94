//! Extractors whose refusals are problem documents that name the field.

use std::{fmt::Display, time::Duration};

use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Request, path::ErrorKind, rejection::PathRejection},
    http::{StatusCode, header::CONTENT_TYPE, request::Parts},
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use utoipa::IntoParams;

use crate::{
    domain::Invalid,
    shop::{Error, Result},
};

const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_PAGE_ITEMS: u32 = 50;
const MAX_PAGE_ITEMS: u32 = 100;

pub struct JsonBody<T>(pub T);
/// A body that may be left out.
pub struct OptionalJson<T>(pub T);
pub struct Path<T>(pub T);
pub struct Query<T>(pub T);

/// A route may allow more.
pub fn bounded(mut request: Request) -> Request {
    DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
    request
}

pub fn bad_id() -> Error {
    Invalid::new("id", "must be a whole number").into()
}

pub async fn body(request: Request) -> Result<Bytes> {
    match tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(refused)) if refused.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(Error::TooLarge),
        _ => Err(Invalid::new("body", "did not arrive whole within 10 seconds").into()),
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // serde would fill a struct from an array, by position.
    if bytes.trim_ascii_start().starts_with(b"[") {
        return Err(Invalid::new("body", "must be a JSON object").into());
    }
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| name_field(&error, "body"))?;
    reader.end().map_err(|error| Invalid::new("body", error))?;
    Ok(value)
}

pub fn parse_form<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let reader = serde_urlencoded::Deserializer::new(form_urlencoded::parse(bytes));
    Ok(serde_path_to_error::deserialize(reader).map_err(|error| name_field(&error, "query"))?)
}

pub fn parse_query<T: DeserializeOwned>(request: &Parts) -> Result<T> {
    parse_form(request.uri.query().unwrap_or_default().as_bytes())
}

fn name_field(error: &serde_path_to_error::Error<impl Display>, whole: &str) -> Invalid {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    let named = ["missing field `", "duplicate field `"].iter().find_map(|start| message.strip_prefix(start));
    let field = match (path.as_str(), named.and_then(|rest| rest.split('`').next())) {
        (".", Some(name)) => name.into(),
        (_, Some(name)) => format!("{path}.{name}"),
        ("." | "?", None) => whole.into(),
        (_, None) => path,
    };
    Invalid::new(&field, message)
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        // Another site's form cannot send this type, so it cannot sign a visitor in.
        let media_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
        if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Invalid::new("Content-Type", "must be application/json").into());
        }
        parse_json(&body(request).await?).map(Self)
    }
}

impl<S: Sync, T: DeserializeOwned + Default> FromRequest<S> for OptionalJson<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        if axum::body::HttpBody::is_end_stream(request.body()) {
            return Ok(Self(T::default()));
        }
        JsonBody::<Option<T>>::from_request(request, state).await.map(|body| Self(body.0.unwrap_or_default()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(PathRejection::FailedToDeserializePathParams(error))
                if matches!(error.kind(), ErrorKind::ParseError { .. } | ErrorKind::ParseErrorAtIndex { .. }) =>
            {
                Err(bad_id())
            }
            Err(_) => Err(Error::NotFound),
        }
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parse_query(parts).map(Self)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<u64>,
    #[param(minimum = 1, maximum = 100, default = 50)]
    limit: Option<u32>,
}

impl Paging {
    /// The id that the page begins below, and its length.
    pub fn checked(&self) -> Result<(u64, u32)> {
        let limit = self.limit.unwrap_or(DEFAULT_PAGE_ITEMS);
        Invalid::unless_within("limit", limit, 1..=MAX_PAGE_ITEMS)?;
        Ok((self.cursor.unwrap_or(u64::MAX), limit))
    }
}

/// Tells a field that is `null` from one that is left out.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
