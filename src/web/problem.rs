//! The one mapping from errors to statuses and RFC 9457 problem documents.

use std::time::Duration;

use axum::{
    body::Body,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{domain::Refusal, shop::Error};

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Serialize, ToSchema)]
pub struct Problem<'a> {
    title: &'a str,
    status: u16,
    /// Stable, for programs.
    code: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// The field or parameter that is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
}

/// A problem that is always the same, put together at compile time.
macro_rules! fixed {
    ($status:literal, $code:literal, $title:literal) => {
        respond($status, concat!(r#"{"title":""#, $title, r#"","status":"#, $status, r#","code":""#, $code, r#""}"#))
    };
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let detailed = |status: u16, code: &str, title: &str, field: Option<&str>| {
            let problem = Problem { title, status, code, detail: Some(self.to_string()), field };
            respond(status, serde_json::to_vec(&problem).expect("a problem is plain data"))
        };
        let mut response = match &self {
            Self::Invalid(invalid) => detailed(400, "invalid", "Invalid input", Some(&invalid.field)),
            Self::Unauthenticated => fixed!(401, "unauthenticated", "Not signed in"),
            Self::WrongLogin => fixed!(401, "unauthenticated", "Wrong login or password"),
            Self::Forbidden(_) => detailed(403, "forbidden", "Not allowed", None),
            Self::BadPath => fixed!(403, "bad_path", "The path is wrong or has expired"),
            Self::NotFound => fixed!(404, "not_found", "Not found"),
            Self::Refused(Refusal::NotStarted) => fixed!(409, "not_started", "The sale has not started"),
            Self::Refused(Refusal::Ended) => fixed!(409, "ended", "The sale has ended"),
            Self::Refused(Refusal::Paused) => fixed!(409, "paused", "The sale is paused"),
            Self::Refused(Refusal::SoldOut) => fixed!(409, "sold_out", "Sold out"),
            Self::Refused(Refusal::AlreadyBought) => fixed!(409, "already_bought", "Already bought"),
            Self::Refused(Refusal::NotEnoughLeft) => fixed!(409, "not_enough_left", "Fewer units are left"),
            Self::Refused(Refusal::PriceChanged) => fixed!(409, "price_changed", "The price is not the one given"),
            Self::Refused(Refusal::NotSoldOut) => fixed!(409, "not_sold_out", "Units are left to buy"),
            Self::Refused(Refusal::DrawOnly) => fixed!(409, "draw_only", "The sale is a draw"),
            Self::Refused(Refusal::NotADraw) => fixed!(409, "not_a_draw", "The sale is no draw"),
            Self::Refused(Refusal::ChallengeRequired) => fixed!(403, "challenge_required", "Solve a challenge"),
            Self::Refused(Refusal::AccountTooNew) => fixed!(403, "account_too_new", "The account is too new"),
            Self::DrawFixed => fixed!(409, "draw_fixed", "The draw's stock and closing time are fixed"),
            Self::LoginTaken => fixed!(409, "login_taken", "That login is taken"),
            Self::SkuTaken => fixed!(409, "sku_taken", "Other goods have that SKU"),
            Self::StockInUse => fixed!(409, "stock_in_use", "More units than that are reserved or sold"),
            Self::NotUnpaid => fixed!(409, "not_unpaid", "The order is not unpaid"),
            Self::NotPaid => fixed!(409, "not_paid", "The order is not paid"),
            Self::OrderClosed => fixed!(409, "order_closed", "The order is closed"),
            Self::NoCheckout => fixed!(409, "no_checkout", "The shop has no checkout"),
            Self::PaymentConflict => fixed!(409, "payment_conflict", "That payment came with another order or amount"),
            Self::BadSignature => fixed!(401, "unauthenticated", "The signature is wrong or too old"),
            Self::TooLarge => fixed!(413, "too_large", "The body is over 64 KiB"),
            Self::RateLimited { .. } => fixed!(429, "rate_limited", "Too many requests"),
            Self::Unavailable => fixed!(503, "unavailable", "Try again in a moment"),
        };
        let whole_seconds = |wait: Duration| HeaderValue::from(wait.as_millis().div_ceil(1000) as u64);
        let headers = response.headers_mut();
        match self {
            Self::RateLimited { retry_after } => headers.insert(RETRY_AFTER, whole_seconds(retry_after)),
            Self::Unavailable => headers.insert(RETRY_AFTER, HeaderValue::from(1)),
            Self::Unauthenticated | Self::WrongLogin => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

pub fn method_not_allowed() -> Response {
    fixed!(405, "method_not_allowed", "Method not allowed")
}

fn respond(status: u16, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = StatusCode::from_u16(status).expect("a status from the table above");
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static(MEDIA_TYPE) });
    response
}
