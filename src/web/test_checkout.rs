//! The checkout of `seckill dev`. It takes no money, and otherwise does what a merchant's would.

use askama::Template;
use axum::{
    Router,
    extract::State,
    response::{Html, Redirect},
    routing::get,
};
use serde_json::json;

use super::{App, extract::Query};
use crate::shop::{CheckoutLink, Endpoint, Error, Result};

pub const TEST_CHECKOUT_PATH: &str = "/test-checkout";

#[derive(Template)]
#[template(path = "test_checkout.html")]
struct Page {
    link: CheckoutLink,
}

pub fn router(callback: Endpoint) -> Router<App> {
    Router::new().route(TEST_CHECKOUT_PATH, get(show).post(async move |app, link| pay(app, link, &callback).await))
}

fn verified(app: &App, link: CheckoutLink) -> Result<CheckoutLink> {
    let signed = app.shop.payment_secret().is_some_and(|secret| link.is_signed_by(secret));
    signed.then_some(link).ok_or(Error::Forbidden("this link to the checkout is not valid, or over five minutes old"))
}

async fn show(State(app): State<App>, Query(link): Query<CheckoutLink>) -> Result<Html<String>> {
    Page { link: verified(&app, link)? }.render().map(Html).map_err(|_| Error::Unavailable)
}

async fn pay(State(app): State<App>, Query(link): Query<CheckoutLink>, callback: &Endpoint) -> Result<Redirect> {
    let link = verified(&app, link)?;
    let payment_id = format!("test_{}_{}", link.order_id, link.timestamp);
    let data = json!({"order_id": link.order_id, "payment_id": payment_id, "amount": link.amount});
    let event = json!({"type": "payment.succeeded", "data": data});
    callback.send(&payment_id, event.to_string()).await.map_err(|_| Error::Unavailable)?;
    Ok(Redirect::to(&link.return_url))
}
