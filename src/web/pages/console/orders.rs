//! Finding orders, and changing one.

use askama::Template;
use axum::{Router, routing::get};

use super::{Cursor, Operator};
use crate::{
    domain::{AccountId, Actor, Cause, OrderId, OrderStatus, SaleId},
    shop::{Dossier, Error, OrderFilter, OrderRecord},
    web::{
        App,
        caller::Admin,
        extract::{Path, Query},
        pages::{Answer, Page, Paged, done, form::Form},
    },
};

pub fn router() -> Router<App> {
    Router::new().route("/admin/orders", get(list)).route("/admin/orders/{id}", get(order).post(act))
}

#[derive(Template)]
#[template(path = "console/orders.html")]
struct List<'a> {
    page: &'a Page,
    filter: OrderFilter,
    items: Vec<OrderRecord>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/order.html")]
struct OrderPage<'a> {
    page: &'a Page,
    dossier: Dossier,
}

impl OrderPage<'_> {
    fn actions(&self) -> &'static [&'static str] {
        if self.dossier.record.order.status == OrderStatus::Paid { &["refund"] } else { &["mark-paid", "cancel"] }
    }
}

async fn list(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    // An id that is no number matches nothing.
    let id = |name: &str| page.parameter(name).map(|text| text.trim().parse().unwrap_or(0));
    let status = page.parameter("status").and_then(|word| OrderStatus::from_word(&word));
    let filter = OrderFilter {
        sale: id("sale").map(SaleId),
        buyer: id("buyer").map(AccountId),
        status,
        text: page.parameter("q"),
    };
    let (before, limit) = paging.checked()?;
    let found = page.app.shop.orders.search(&filter, before, limit).await?;
    page.show(&List { page: &page, filter, items: found.items, next: found.next })
}

async fn order(page: Page, _: Operator, Paged(Path(id)): Paged<Path<OrderId>>) -> Answer {
    page.show(&OrderPage { page: &page, dossier: page.app.shop.orders.dossier(id).await? })
}

async fn act(page: Page, Paged(Admin(by)): Operator, Paged(Path(id)): Paged<Path<OrderId>>, form: Form) -> Answer {
    let (lifecycle, cause) =
        (&page.app.shop.lifecycle, Cause::new(Actor::Admin(by), form.optional("reason"), "in the console")?);
    match form.get("action") {
        "mark-paid" => lifecycle.mark_paid(id, &cause).await?,
        "cancel" => lifecycle.cancel(id, cause).await?,
        "refund" => lifecycle.refund(id, form.optional("restock").is_some(), cause).await?,
        _ => return Err(Error::NotFound.into()),
    }
    done(&format!("/admin/orders/{id}"), "saved")
}
