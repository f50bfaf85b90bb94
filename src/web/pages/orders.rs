//! A buyer's orders.

use askama::Template;
use axum::{
    Router,
    response::{IntoResponse, Redirect},
    routing::{get, post},
};

use super::{Answer, Page, Paged, done, form::Form};
use crate::{
    domain::{AccountId, Delivery, Goods, Order, OrderId, OrderStatus, SaleId},
    web::{
        App,
        caller::Buyer,
        extract::{Paging, Path, Query},
    },
};

type Id = Paged<Path<OrderId>>;

pub fn router() -> Router<App> {
    Router::new()
        .route("/orders", get(list))
        .route("/orders/{id}", get(order).post(set_delivery))
        .route("/orders/{id}/cancel", post(cancel))
        // A link and not a form, whose policy would have to name every site that the checkout redirects to.
        .route("/orders/{id}/pay", get(pay))
}

#[derive(Template)]
#[template(path = "orders.html")]
struct List<'a> {
    page: &'a Page,
    orders: Vec<(Order, Goods)>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "order.html")]
struct OrderPage<'a> {
    page: &'a Page,
    form: &'a Form,
    order: Order,
    goods: Goods,
    delivery: Option<Delivery>,
    has_checkout: bool,
}

async fn list(page: Page, Paged(Buyer(buyer)): Paged<Buyer>, Paged(Query(paging)): Paged<Query<Paging>>) -> Answer {
    let (shop, (before, limit)) = (&page.app.shop, paging.checked()?);
    let found = shop.orders.of_buyer(buyer, before, limit).await?;
    let sales: Vec<SaleId> = found.items.iter().map(|(order, _)| order.sale_id).collect();
    let goods = shop.catalogue.these_sales(&sales).await?.into_iter().map(|sale| sale.goods);
    let orders = found.items.into_iter().map(|(order, _)| order).zip(goods).collect();
    page.show(&List { page: &page, orders, next: found.next })
}

async fn show(page: &Page, buyer: AccountId, id: OrderId, typed: Option<Form>) -> Answer {
    let shop = &page.app.shop;
    let (order, delivery) = shop.orders.get(buyer, id).await?;
    let saved = |Delivery { name, phone, address }| Form::of([("name", name), ("phone", phone), ("address", address)]);
    let form = typed.or(delivery.clone().map(saved)).unwrap_or_default();
    let (goods, has_checkout) = (shop.catalogue.sale(order.sale_id).await?.goods, shop.options.checkout.is_some());
    form.show(page, &OrderPage { page, form: &form, order, goods, delivery, has_checkout })
}

async fn order(page: Page, Paged(Buyer(buyer)): Paged<Buyer>, Paged(Path(id)): Id) -> Answer {
    show(&page, buyer, id, None).await
}

async fn set_delivery(page: Page, Paged(Buyer(buyer)): Paged<Buyer>, Paged(Path(id)): Id, mut form: Form) -> Answer {
    let [name, phone, address] = ["name", "phone", "address"].map(|field| form.get(field).to_owned());
    match form.check(page.app.shop.lifecycle.set_delivery(buyer, id, &Delivery { name, phone, address }).await)? {
        Some(()) => done(&format!("/orders/{id}"), "delivery"),
        None => show(&page, buyer, id, Some(form)).await,
    }
}

async fn cancel(page: Page, Paged(Buyer(buyer)): Paged<Buyer>, Paged(Path(id)): Id) -> Answer {
    match page.app.shop.lifecycle.cancel_own(buyer, id).await {
        // A second click, or a payment that came first: the page says which.
        Ok(()) | Err(crate::shop::Error::NotUnpaid) => Ok(Redirect::to(&format!("/orders/{id}")).into_response()),
        Err(other) => Err(other.into()),
    }
}

async fn pay(page: Page, Paged(Buyer(buyer)): Paged<Buyer>, Paged(Path(id)): Id) -> Answer {
    let url = page.app.shop.checkout_url(buyer, id).await?;
    Ok(([(axum::http::header::CACHE_CONTROL, "no-store")], Redirect::to(url.as_str())).into_response())
}
