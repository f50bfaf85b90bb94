//! A buyer's orders.

use axum::extract::State;
use serde::Serialize;
use time::OffsetDateTime;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private};
use crate::{
    domain::{self, AccountId, Delivery, Money, OrderId, OrderStatus, SaleId, Units},
    shop::{OwnOrder, Result},
    web::{
        App,
        caller::Buyer,
        extract::{JsonBody, Paging, Path, Query},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_orders))
        .routes(routes!(get_order))
        .routes(routes!(set_delivery))
        .routes(routes!(cancel_order))
        .routes(routes!(start_checkout))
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
    /// When it expires if unpaid. It never moves.
    #[serde(with = "time::serde::rfc3339::option")]
    pay_by: Option<OffsetDateTime>,
    delivery: Option<Delivery>,
}

#[derive(Serialize, ToSchema)]
struct Checkout {
    /// Send the buyer here within five minutes.
    url: String,
}

impl Order {
    pub fn new(app: &App, (order, delivery): OwnOrder) -> Self {
        let domain::Order { id, sale_id, quantity, unit_price, status, created_at, pay_by, .. } = order;
        let (total, currency) = (order.total(), app.shop.options.currency.clone());
        Self { id, sale_id, quantity, unit_price, total, currency, status, created_at, pay_by, delivery }
    }
}

async fn show(app: &App, buyer: AccountId, id: OrderId) -> Result<Private<Order>> {
    Ok(Private(Order::new(app, app.shop.orders.get(buyer, id).await?)))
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
    show(&app, buyer, id).await
}

/// Say where your order goes
#[utoipa::path(put, path = "/api/orders/{id}/delivery", tag = "orders", params(("id" = String, Path)),
    request_body = Delivery, responses(
    (status = 200, description = "The order", body = Order),
    (status = 409, description = "`order_closed`: it is neither unpaid nor paid"),
))]
async fn set_delivery(
    State(app): State<App>,
    Buyer(buyer): Buyer,
    Path(id): Path<OrderId>,
    JsonBody(delivery): JsonBody<Delivery>,
) -> Result<Private<Order>> {
    app.shop.lifecycle.set_delivery(buyer, id, &delivery).await?;
    show(&app, buyer, id).await
}

/// Cancel your unpaid order
///
/// Its units go back on sale. You cannot buy in that sale again.
#[utoipa::path(post, path = "/api/orders/{id}/cancel", tag = "orders", params(("id" = String, Path)), responses(
    (status = 200, description = "The order", body = Order),
    (status = 409, description = "`not_unpaid`"),
))]
async fn cancel_order(State(app): State<App>, Buyer(buyer): Buyer, Path(id): Path<OrderId>) -> Result<Private<Order>> {
    app.shop.lifecycle.cancel_own(buyer, id).await?;
    show(&app, buyer, id).await
}

/// Get the address at which to pay
#[utoipa::path(post, path = "/api/orders/{id}/checkout", tag = "orders", params(("id" = String, Path)), responses(
    (status = 200, description = "The merchant's checkout, with a signed query", body = Checkout),
    (status = 409, description = "`not_unpaid`, or `no_checkout` if the shop has none"),
))]
async fn start_checkout(
    State(app): State<App>,
    Buyer(buyer): Buyer,
    Path(id): Path<OrderId>,
) -> Result<Private<Checkout>> {
    Ok(Private(Checkout { url: app.shop.checkout_url(buyer, id).await?.into() }))
}
