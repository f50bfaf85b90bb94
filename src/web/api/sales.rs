//! Browsing sales.

use axum::{Json, extract::State, http::header::CACHE_CONTROL, response::IntoResponse};
use serde::Serialize;
use time::OffsetDateTime;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::List;
use crate::{
    domain::{Goods, Mode, Money, Rules, SaleId, SaleState, Terms, Units},
    shop::{Listing, Result},
    web::{
        App,
        extract::{Paging, Path, Query},
        snapshots::BRIEFLY,
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_sales)).routes(routes!(get_sale))
}

#[derive(Serialize, ToSchema)]
pub struct Sale {
    id: SaleId,
    goods: Goods,
    price: Money,
    currency: String,
    stock: Units,
    /// May lag by a second.
    available: Units,
    max_per_buyer: Units,
    #[serde(with = "time::serde::rfc3339")]
    starts_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    ends_at: OffsetDateTime,
    paused: bool,
    /// How long a new order may stay unpaid; null for no deadline.
    pay_within_seconds: Option<u32>,
    state: SaleState,
    mode: Mode,
    /// A draw's: the hash of its seed.
    commitment: Option<String>,
    /// The most tries that its proof of work takes; 0 for none.
    challenge: u32,
    /// Only accounts made before this may take part.
    #[serde(with = "time::serde::rfc3339::option")]
    accounts_before: Option<OffsetDateTime>,
}

impl Sale {
    pub fn new(app: &App, listing: Listing) -> Self {
        let Listing { id, goods, terms, pay_within_seconds, commitment, available, state } = listing;
        let Terms { price, stock, max_per_buyer, starts_at, ends_at, paused, rules } = terms;
        let Rules { mode, challenge, accounts_before } = rules;
        let currency = app.shop.options.currency.clone();
        Self {
            id,
            goods,
            price,
            currency,
            stock,
            available,
            max_per_buyer,
            starts_at,
            ends_at,
            paused,
            pay_within_seconds,
            state,
            mode,
            commitment,
            challenge,
            accounts_before,
        }
    }
}

fn public(answer: impl Serialize) -> impl IntoResponse {
    ([(CACHE_CONTROL, BRIEFLY)], Json(answer))
}

/// List sales, newest first
#[utoipa::path(get, path = "/api/sales", tag = "sales", security(()), params(Paging),
    responses((status = 200, description = "A page", body = List<Sale>)))]
async fn list_sales(State(app): State<App>, Query(paging): Query<Paging>) -> Result<impl IntoResponse> {
    let (before, limit) = paging.checked()?;
    Ok(public(List::of(app.shop.catalogue.sales(before, limit).await?, |listing| Sale::new(&app, listing))))
}

/// Get a sale
#[utoipa::path(get, path = "/api/sales/{id}", tag = "sales", security(()), params(("id" = u64, Path)),
    responses((status = 200, description = "The sale", body = Sale)))]
async fn get_sale(State(app): State<App>, Path(id): Path<SaleId>) -> Result<impl IntoResponse> {
    Ok(public(Sale::new(&app, app.shop.catalogue.sale(id).await?)))
}
