//! The checkout of `seckill dev`. It takes no money, and otherwise does what a merchant's would.

use askama::Template;
use axum::{
    Router,
    response::{IntoResponse, Redirect},
    routing::get,
};
use serde_json::json;

use super::{Answer, Page, Paged};
use crate::{
    shop::{CheckoutLink, Endpoint, Error, Result},
    web::{App, extract::Query},
};

pub const TEST_CHECKOUT_PATH: &str = "/test-checkout";

type Link = Paged<Query<CheckoutLink>>;

#[derive(Template)]
#[template(path = "test_checkout.html")]
struct Checkout<'a> {
    page: &'a Page,
    link: CheckoutLink,
}

pub fn router(callback: Endpoint) -> Router<App> {
    Router::new().route(TEST_CHECKOUT_PATH, get(show).post(async move |page, link| pay(page, link, &callback).await))
}

fn verified(page: &Page, Paged(Query(link)): Link) -> Result<CheckoutLink> {
    let signed = page.app.shop.payment_secret().is_some_and(|secret| link.is_signed_by(secret));
    signed.then_some(link).ok_or(Error::Forbidden("this link to the checkout is not valid, or over five minutes old"))
}

async fn show(page: Page, link: Link) -> Answer {
    page.show(&Checkout { page: &page, link: verified(&page, link)? })
}

async fn pay(page: Page, link: Link, callback: &Endpoint) -> Answer {
    let link = verified(&page, link)?;
    let payment_id = format!("test_{}_{}", link.order_id, link.timestamp);
    let data = json!({"order_id": link.order_id, "payment_id": payment_id, "amount": link.amount});
    let event = json!({"type": "payment.succeeded", "data": data});
    callback.send(&payment_id, event.to_string()).await.map_err(|_| Error::Unavailable)?;
    // The path alone, since this checkout is on the shop's own site under whatever name the browser uses.
    Ok(Redirect::to(&format!("/orders/{}", link.order_id)).into_response())
}
