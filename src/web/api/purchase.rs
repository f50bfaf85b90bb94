//! Path, buy, result.

use std::time::Duration;

use axum::{Json, extract::State, http::StatusCode, response::IntoResponse};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouterExt},
    routes,
};

use super::{Private, fair::Proof};
use crate::{
    domain::{AccountId, BuyerState, Invalid, Money, OrderId, SaleId, Shortage, Units},
    shop::Result,
    web::{
        App, PurchaseLimits,
        caller::Buyer,
        extract::{Path, Query},
    },
};

const MAX_WAIT_S: f64 = 30.0;

pub fn router(limits: &PurchaseLimits) -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_path).layer(limits.path.clone()))
        .routes(routes!(buy).layer(limits.buy.clone()))
        .routes(routes!(get_result).layer(limits.result.clone()))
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
async fn get_path(
    State(app): State<App>,
    Path(sale): Path<SaleId>,
    Query(given): Query<Proof>,
    Buyer(buyer): Buyer,
) -> Result<impl IntoResponse> {
    path(&app, sale, buyer, given.proof.as_deref()).await
}

pub async fn path(app: &App, sale: SaleId, buyer: AccountId, proof: Option<&str>) -> Result<impl IntoResponse + use<>> {
    Ok(Private(BuyPath { path: app.shop.purchases.path(sale, buyer, proof).await? }))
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
async fn buy(
    State(app): State<App>,
    Path((sale, path)): Path<(SaleId, String)>,
    Query(wanted): Query<Wanted>,
    Buyer(buyer): Buyer,
) -> Result<(StatusCode, Json<PurchaseResult>)> {
    app.shop.purchases.buy(sale, buyer, &path, wanted.quantity.unwrap_or(Units(1)), wanted.price).await?;
    Ok((StatusCode::ACCEPTED, Json(PurchaseResult::Queued)))
}

/// Get the result
#[utoipa::path(get, path = "/api/sales/{id}/result", tag = "purchase", params(("id" = u64, Path), Patience),
    responses((status = 200, description = "Where the buyer stands", body = PurchaseResult)))]
async fn get_result(
    State(app): State<App>,
    Path(sale): Path<SaleId>,
    Query(patience): Query<Patience>,
    Buyer(buyer): Buyer,
) -> Result<impl IntoResponse> {
    let wait_s = patience.wait.unwrap_or(0.0);
    Invalid::unless_within("wait", wait_s, 0.0..=MAX_WAIT_S)?;
    result(&app, sale, buyer, Duration::from_secs_f64(wait_s)).await
}

pub async fn result(app: &App, sale: SaleId, buyer: AccountId, wait: Duration) -> Result<impl IntoResponse + use<>> {
    Ok(Private(PurchaseResult::from(app.shop.results.get(sale, buyer, wait).await?)))
}
