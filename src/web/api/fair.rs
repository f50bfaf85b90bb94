//! The waitlist, the draw and the challenge.

use axum::{
    body::Bytes,
    extract::State,
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouterExt},
    routes,
};

use super::Private;
use crate::{
    domain::{DrawRecord, SaleId},
    shop::Result,
    web::{
        App, PurchaseLimits,
        caller::Buyer,
        extract::{Path, Query},
        snapshots::BRIEFLY,
    },
};

pub fn router(limits: &PurchaseLimits) -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(join_waitlist, leave_waitlist).layer(limits.buy.clone()))
        .routes(routes!(enter_draw).layer(limits.buy.clone()))
        .routes(routes!(get_entry).layer(limits.result.clone()))
        .routes(routes!(get_challenge).layer(limits.challenge.clone()))
        .routes(routes!(get_draw))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Proof {
    /// For a sale with a challenge: an ALTCHA payload, which is `{challenge, solution}` as JSON in base64.
    pub proof: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Place {
    /// 1 is the next to be served.
    position: u64,
}

#[derive(Serialize, ToSchema)]
struct Entry {
    /// The buyer's pseudonym in the draw's record.
    entry: String,
    /// From the draw on. 1 is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<u64>,
}

/// Join the waitlist of a sold-out sale
#[utoipa::path(post, path = "/api/sales/{id}/waitlist", tag = "fair", params(("id" = u64, Path), Proof), responses(
    (status = 200, description = "The buyer's position. Joining again keeps it", body = Place),
    (status = 403, description = "`challenge_required` or `account_too_new`"),
    (status = 409, description = "`not_sold_out`, `already_bought`, `not_started`, `ended`, `paused` or `draw_only`"),
))]
async fn join_waitlist(
    State(app): State<App>,
    Path(sale): Path<SaleId>,
    Query(given): Query<Proof>,
    Buyer(buyer): Buyer,
) -> Result<Private<Place>> {
    Ok(Private(Place { position: app.shop.fair.join(sale, buyer, given.proof.as_deref()).await? }))
}

/// Leave the waitlist
#[utoipa::path(delete, path = "/api/sales/{id}/waitlist", tag = "fair", params(("id" = u64, Path)), responses(
    (status = 204, description = "The buyer does not wait"),
    (status = 409, description = "`already_bought`: their turn has come, and they have an order"),
))]
async fn leave_waitlist(State(app): State<App>, Path(sale): Path<SaleId>, Buyer(buyer): Buyer) -> Result<StatusCode> {
    app.shop.fair.leave(sale, buyer).await.map(|()| StatusCode::NO_CONTENT)
}

/// Enter a draw
#[utoipa::path(post, path = "/api/sales/{id}/entry", tag = "fair", params(("id" = u64, Path), Proof), responses(
    (status = 200, description = "The entry is on disk, and will be in the draw. Entering again changes nothing", body = Entry),
    (status = 403, description = "`challenge_required` or `account_too_new`"),
    (status = 409, description = "`not_started`, `ended`, `paused` or `not_a_draw`"),
))]
async fn enter_draw(
    State(app): State<App>,
    Path(sale): Path<SaleId>,
    Query(given): Query<Proof>,
    Buyer(buyer): Buyer,
) -> Result<Private<Entry>> {
    Ok(Private(Entry { entry: app.shop.fair.enter(sale, buyer, given.proof.as_deref()).await?, rank: None }))
}

/// Get one's own entry and rank
#[utoipa::path(get, path = "/api/sales/{id}/entry", tag = "fair", params(("id" = u64, Path)),
    responses((status = 200, description = "The entry; 404 if the buyer has none", body = Entry)))]
async fn get_entry(State(app): State<App>, Path(sale): Path<SaleId>, Buyer(buyer): Buyer) -> Result<Private<Entry>> {
    let entry = app.shop.fair.entry(sale, buyer).await?;
    Ok(Private(Entry { entry: entry.pseudonym, rank: entry.rank }))
}

/// Get a draw's public record
#[utoipa::path(get, path = "/api/sales/{id}/draw", tag = "fair", security(()), params(("id" = u64, Path)),
    responses((status = 200, description = "What `seckill draw verify` checks; 404 for a race", body = DrawRecord)))]
async fn get_draw(State(app): State<App>, Path(sale): Path<SaleId>) -> Result<impl IntoResponse> {
    let (json, is_final) = app.shop.fair.record(sale).await?;
    let policy = if is_final { HeaderValue::from_static("public, max-age=86400") } else { BRIEFLY };
    Ok((
        [(CONTENT_TYPE, HeaderValue::from_static("application/json")), (CACHE_CONTROL, policy)],
        Bytes::from_owner(json),
    ))
}

/// Get a challenge to solve
#[utoipa::path(get, path = "/api/sales/{id}/challenge", tag = "fair", params(("id" = u64, Path)), responses(
    (status = 200, description = "An ALTCHA v2 challenge, for this buyer and sale, good for five minutes; 404 if the sale asks for none", body = Object),
    (status = 403, description = "`account_too_new`"),
    (status = 409, description = "`not_started`, `ended` or `paused`"),
))]
async fn get_challenge(
    State(app): State<App>,
    Path(sale): Path<SaleId>,
    Buyer(buyer): Buyer,
) -> Result<impl IntoResponse> {
    Ok(Private(app.shop.fair.challenge(sale, buyer).await?))
}
