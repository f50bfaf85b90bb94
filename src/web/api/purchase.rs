//! Path, buy, result.

use std::time::Duration;

use axum::{
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Private, fair::Proof};
use crate::{
    domain::{BuyerState, Invalid, Money, OrderId, SaleId, Shortage, Units},
    shop::Result,
    web::{
        caller,
        extract::{bad_id, parse_query},
        step::{Call, Reply, Step, Target, Wish},
    },
};

const MAX_WAIT_S: f64 = 30.0;

pub fn read_step(target: Target<'_>, sale: &str, request: &Parts) -> Result<Call> {
    let wish = match target.step {
        Step::Path => get_path(parse_query(request)?),
        Step::Buy => buy(target.buy_path, parse_query(request)?),
        Step::Result => get_result(parse_query(request)?)?,
    };
    Ok(Call { sale: SaleId(sale.parse().map_err(|_| bad_id())?), token: caller::token(request), wish })
}

pub fn answer_step(outcome: Result<Reply>) -> Response {
    match outcome {
        Ok(Reply::Path(path)) => Private(BuyPath { path }).into_response(),
        Ok(Reply::Queued) => (StatusCode::ACCEPTED, Private(PurchaseResult::Queued)).into_response(),
        Ok(Reply::Result(state)) => Private(PurchaseResult::from(state)).into_response(),
        Err(error) => error.into_response(),
    }
}

#[derive(Serialize, ToSchema)]
struct BuyPath {
    /// URL-safe. Good for this buyer and this sale, for a minute.
    path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Up to the sale's `max_per_buyer`.
    #[param(value_type = Option<u32>, minimum = 1, default = 1)]
    quantity: Option<Units>,
    /// The price of a unit that the buyer was shown. At any other, the answer is `price_changed`.
    #[param(value_type = Option<u64>)]
    price: Option<Money>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Patience {
    /// Seconds to wait while the status is `queued`.
    #[param(minimum = 0, maximum = 30, default = 0)]
    wait: Option<f64>,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum PurchaseResult {
    None,
    Queued,
    Ordered {
        order_id: OrderId,
    },
    /// The buyer may try again while the sale runs.
    Rejected {
        reason: Reason,
    },
    /// On the waitlist. Position 1 is the next to be served.
    Waiting {
        position: u64,
    },
    /// In a draw that has not been held.
    Entered,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    SoldOut,
    NotEnoughLeft,
    /// The sale has ended, and no unit can come to this buyer.
    WaitlistClosed,
}

impl From<Option<BuyerState>> for PurchaseResult {
    fn from(state: Option<BuyerState>) -> Self {
        match state {
            None => Self::None,
            Some(BuyerState::Queued { .. }) => Self::Queued,
            Some(BuyerState::Ordered { order, .. }) => Self::Ordered { order_id: order },
            Some(BuyerState::Rejected { reason: Shortage::SoldOut, .. }) => Self::Rejected { reason: Reason::SoldOut },
            Some(BuyerState::Rejected { .. }) => Self::Rejected { reason: Reason::NotEnoughLeft },
            Some(BuyerState::Missed) => Self::Rejected { reason: Reason::WaitlistClosed },
            Some(BuyerState::Waiting { position }) => Self::Waiting { position },
            Some(BuyerState::Entered) => Self::Entered,
        }
    }
}

/// Get a path to buy with
#[utoipa::path(get, path = "/api/sales/{id}/path", tag = "purchase", params(("id" = u64, Path), Proof), responses(
    (status = 200, description = "The path", body = BuyPath),
    (status = 403, description = "`challenge_required` or `account_too_new`"),
    (status = 409, description = "`not_started`, `ended`, `paused`, `sold_out` or `draw_only`"),
))]
fn get_path(given: Proof) -> Wish {
    Wish::Path { proof: given.proof }
}

/// Buy
///
/// `sold_out` speaks of the sale, not the buyer. After no answer or a 503, ask for the result.
#[utoipa::path(post, path = "/api/sales/{id}/buy/{path}", tag = "purchase",
    params(("id" = u64, Path), ("path" = String, Path), Wanted), responses(
    (status = 202, description = "`queued`: the units are reserved, and the order will follow", body = PurchaseResult),
    (status = 403, description = "`bad_path`"),
    (status = 409, description = "As for a path, or `already_bought`, `not_enough_left` or `price_changed`"),
))]
fn buy(path: &str, wanted: Wanted) -> Wish {
    Wish::Buy { path: path.into(), quantity: wanted.quantity.unwrap_or(Units(1)), price: wanted.price }
}

/// Get the result
#[utoipa::path(get, path = "/api/sales/{id}/result", tag = "purchase", params(("id" = u64, Path), Patience),
    responses((status = 200, description = "Where the buyer stands", body = PurchaseResult)))]
fn get_result(patience: Patience) -> Result<Wish> {
    let wait_s = patience.wait.unwrap_or(0.0);
    Invalid::unless_within("wait", wait_s, 0.0..=MAX_WAIT_S)?;
    Ok(Wish::Result { wait: Duration::from_secs_f64(wait_s) })
}
