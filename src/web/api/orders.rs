//! A buyer's orders.

use axum::extract::State;
use serde::Serialize;
use time::OffsetDateTime;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private};
use crate::{
    domain::{self, Money, OrderId, OrderStatus, SaleId, Units},
    shop::Result,
    web::{
        App,
        caller::Buyer,
        extract::{Paging, Path, Query},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_orders)).routes(routes!(get_order))
}

#[derive(Serialize, ToSchema)]
pub struct Order {
    id: OrderId,
    sale_id: SaleId,
    quantity: Units,
    /// The sale's price when the units were reserved.
    unit_price: Money,
    total: Money,
    currency: String,
    status: OrderStatus,
    #[serde(with = "time::serde::rfc3339")]
    created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pay_by: Option<OffsetDateTime>,
}

impl Order {
    pub fn new(app: &App, order: domain::Order) -> Self {
        let domain::Order { id, sale_id, quantity, unit_price, status, created_at, pay_by, .. } = order;
        let (total, currency) = (order.total(), app.options.currency.clone());
        Self { id, sale_id, quantity, unit_price, total, currency, status, created_at, pay_by }
    }
}

/// List your orders, newest sale first
#[utoipa::path(get, path = "/api/orders", tag = "orders", params(Paging),
    responses((status = 200, description = "A page", body = List<Order>)))]
async fn list_orders(
    State(app): State<App>,
    Buyer(buyer): Buyer,
    Query(paging): Query<Paging>,
) -> Result<Private<List<Order>>> {
    let (before, limit) = paging.checked()?;
    Ok(Private(List::of(app.shop.orders.of_buyer(buyer, before, limit).await?, |order| Order::new(&app, order))))
}

/// Get one of your orders
#[utoipa::path(get, path = "/api/orders/{id}", tag = "orders", params(("id" = String, Path)),
    responses((status = 200, description = "The order", body = Order)))]
async fn get_order(State(app): State<App>, Buyer(buyer): Buyer, Path(id): Path<OrderId>) -> Result<Private<Order>> {
    Ok(Private(Order::new(&app, app.shop.orders.get(buyer, id).await?)))
}
