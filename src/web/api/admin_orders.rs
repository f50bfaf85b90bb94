//! Anyone's orders, for operators.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private, orders::Order, purchase::PurchaseResult};
use crate::{
    domain::{
        Account, AccountId, Actor, Cause, ExternalId, HistoryEntry, Invalid, Login, Money, OrderId, OrderStatus,
        Payment, SaleId, Shortage,
    },
    shop::{Dossier, OrderFilter, OrderRecord, Result, Webhook},
    web::{
        App,
        caller::Admin,
        extract::{OptionalJson, Paging, Path, Query},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(search_orders))
        .routes(routes!(get_any_order))
        .routes(routes!(mark_paid))
        .routes(routes!(cancel_any_order))
        .routes(routes!(refund_order))
        .routes(routes!(cancel_unpaid))
        .routes(routes!(get_story))
}

#[derive(Serialize, ToSchema)]
struct BuyersOrder {
    #[serde(flatten)]
    order: Order,
    buyer_id: AccountId,
    login: Option<String>,
    external_id: Option<String>,
    sku: String,
}

#[derive(Serialize, ToSchema)]
struct WholeOrder {
    #[serde(flatten)]
    order: BuyersOrder,
    /// Whether its units went back on sale.
    restocked: bool,
    history: Vec<HistoryEntry>,
    payments: Vec<Payment>,
    undelivered_webhooks: Vec<Webhook>,
}

/// Requests that were refused on the spot, such as `sold_out`, leave no trace.
#[derive(Serialize, ToSchema)]
struct Story {
    account: Account,
    /// What the buyer is told now; null while the sale cannot say.
    result: Option<PurchaseResult>,
    /// One for each reservation that the ledger turned down.
    rejections: Vec<Shortage>,
    order: Option<WholeOrder>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    sale_id: Option<SaleId>,
    status: Option<OrderStatus>,
    buyer_id: Option<AccountId>,
    /// A whole order id, login, external id, payment id, or delivery name or phone.
    q: Option<String>,
}

/// Give one of the three.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Who {
    buyer_id: Option<AccountId>,
    login: Option<String>,
    external_id: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    /// For the order's history.
    reason: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Refund {
    /// Whether the units go back on sale.
    #[serde(default)]
    restock: bool,
    reason: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkCancel {
    /// Only the orders at this price.
    unit_price: Option<Money>,
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Cancelled {
    cancelled: usize,
}

impl BuyersOrder {
    fn new(app: &App, record: OrderRecord) -> Self {
        let (buyer_id, delivery) = (record.order.buyer_id, record.delivery());
        let OrderRecord { order, login, external_id, sku, .. } = record;
        Self { order: Order::new(app, (order, delivery)), buyer_id, login, external_id, sku }
    }
}

impl WholeOrder {
    fn new(app: &App, dossier: Dossier) -> Self {
        let Dossier { record, history, payments, undelivered_webhooks } = dossier;
        Self {
            restocked: record.order.released,
            order: BuyersOrder::new(app, record),
            history,
            payments,
            undelivered_webhooks,
        }
    }
}

async fn show(app: &App, id: OrderId) -> Result<Private<WholeOrder>> {
    Ok(Private(WholeOrder::new(app, app.shop.orders.dossier(id).await?)))
}

/// Search orders, newest sale first
#[utoipa::path(get, path = "/api/admin/orders", tag = "support", params(Filter, Paging),
    responses((status = 200, description = "A page", body = List<BuyersOrder>)))]
async fn search_orders(
    State(app): State<App>,
    _: Admin,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Result<Private<List<BuyersOrder>>> {
    let ((before, limit), Filter { sale_id, status, buyer_id, q }) = (paging.checked()?, filter);
    let filter = OrderFilter { sale: sale_id, status, buyer: buyer_id, text: q.filter(|text| !text.trim().is_empty()) };
    Ok(Private(List::of(app.shop.orders.search(&filter, before, limit).await?, |record| {
        BuyersOrder::new(&app, record)
    })))
}

/// Get an order with its history and payments
#[utoipa::path(get, path = "/api/admin/orders/{id}", tag = "support", params(("id" = String, Path)),
    responses((status = 200, description = "The order", body = WholeOrder)))]
async fn get_any_order(State(app): State<App>, _: Admin, Path(id): Path<OrderId>) -> Result<Private<WholeOrder>> {
    show(&app, id).await
}

/// Mark an order paid, as for a bank transfer
#[utoipa::path(post, path = "/api/admin/orders/{id}/mark-paid", tag = "support", params(("id" = String, Path)),
    request_body = Option<Why>, responses(
    (status = 200, description = "The order", body = WholeOrder),
    (status = 409, description = "`not_unpaid`"),
))]
async fn mark_paid(
    State(app): State<App>,
    Admin(by): Admin,
    Path(id): Path<OrderId>,
    OptionalJson(why): OptionalJson<Why>,
) -> Result<Private<WholeOrder>> {
    app.shop.lifecycle.mark_paid(id, &Cause::new(Actor::Admin(by), why.reason.as_deref(), "marked paid")?).await?;
    show(&app, id).await
}

/// Cancel an unpaid order
#[utoipa::path(post, path = "/api/admin/orders/{id}/cancel", tag = "support", params(("id" = String, Path)),
    request_body = Option<Why>, responses(
    (status = 200, description = "The order", body = WholeOrder),
    (status = 409, description = "`not_unpaid`"),
))]
async fn cancel_any_order(
    State(app): State<App>,
    Admin(by): Admin,
    Path(id): Path<OrderId>,
    OptionalJson(why): OptionalJson<Why>,
) -> Result<Private<WholeOrder>> {
    app.shop
        .lifecycle
        .cancel(id, Cause::new(Actor::Admin(by), why.reason.as_deref(), "cancelled by an operator")?)
        .await?;
    show(&app, id).await
}

/// Refund a paid order
///
/// This records the refund and sends `order.refunded`. Moving the money is the checkout's part.
#[utoipa::path(post, path = "/api/admin/orders/{id}/refund", tag = "support", params(("id" = String, Path)),
    request_body = Option<Refund>, responses(
    (status = 200, description = "The order", body = WholeOrder),
    (status = 409, description = "`not_paid`"),
))]
async fn refund_order(
    State(app): State<App>,
    Admin(by): Admin,
    Path(id): Path<OrderId>,
    OptionalJson(refund): OptionalJson<Refund>,
) -> Result<Private<WholeOrder>> {
    let cause = Cause::new(Actor::Admin(by), refund.reason.as_deref(), "refunded by an operator")?;
    app.shop.lifecycle.refund(id, refund.restock, cause).await?;
    show(&app, id).await
}

/// Cancel a sale's unpaid orders
///
/// Queued ones too. Their units go back on sale, so first pause the sale or correct its price.
#[utoipa::path(post, path = "/api/admin/sales/{id}/cancel-unpaid", tag = "support", params(("id" = u64, Path)),
    request_body = Option<BulkCancel>, responses((status = 200, description = "How many", body = Cancelled)))]
async fn cancel_unpaid(
    State(app): State<App>,
    Admin(by): Admin,
    Path(sale): Path<SaleId>,
    OptionalJson(which): OptionalJson<BulkCancel>,
) -> Result<Private<Cancelled>> {
    let cause = Cause::new(Actor::Admin(by), which.reason.as_deref(), "the sale's unpaid orders were cancelled")?;
    Ok(Private(Cancelled { cancelled: app.shop.lifecycle.cancel_unpaid(sale, which.unit_price, cause).await? }))
}

/// What happened to this buyer in this sale?
#[utoipa::path(get, path = "/api/admin/sales/{id}/buyer", tag = "support", params(("id" = u64, Path), Who),
    responses((status = 200, description = "All that is known", body = Story)))]
async fn get_story(
    State(app): State<App>,
    _: Admin,
    Path(sale): Path<SaleId>,
    Query(who): Query<Who>,
) -> Result<Private<Story>> {
    let accounts = &app.shop.accounts;
    let account = match (who.buyer_id, who.login, who.external_id) {
        (Some(id), None, None) => accounts.get(id).await?,
        (None, Some(login), None) => accounts.named(Some(&Login::new(&login)?), None).await?,
        (None, None, Some(id)) => accounts.named(None, Some(&ExternalId::new(&id)?)).await?,
        _ => return Err(Invalid::new("buyer_id", "give one of buyer_id, login and external_id").into()),
    };
    let (dossier, rejections) = app.shop.orders.story(sale, account.id).await?;
    Ok(Private(Story {
        result: app.shop.results.get(sale, account.id, Default::default()).await.ok().map(Into::into),
        rejections: rejections.iter().map(|rejection| rejection.reason).collect(),
        order: dossier.map(|dossier| WholeOrder::new(&app, dossier)),
        account,
    }))
}
