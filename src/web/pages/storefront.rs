//! The public pages, and what their scripts ask for beside the API.

use std::{convert::Infallible, time::Duration};

use askama::Template;
use axum::{
    Router,
    body::Body,
    extract::State,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::stream;
use serde_json::json;
use time::OffsetDateTime;
use tokio::time::timeout;

use super::{
    Answer, Locale, Page, Paged,
    page::{PublicPage, unix_ms},
};
use crate::{
    domain::{Role, SaleId, SaleState},
    shop::{Error, Listing, Result, Standing},
    web::{App, caller, extract::Path},
};

const CARDS_PER_PAGE: usize = 24;
/// Proxies close a silent connection, and a write is how a dead one is found.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

pub fn router() -> Router<App> {
    Router::new()
        .route("/", get(home))
        .route("/sales/{id}", get(sale))
        .route("/sales/{id}/live", get(live))
        .route("/visitor", get(visitor))
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    page: &'a Page,
    sales: Vec<Listing>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "sale.html")]
struct SalePage<'a> {
    page: &'a Page,
    sale: Listing,
}

impl SalePage<'_> {
    /// What `sale.js` may have to say.
    #[rustfmt::skip]
    const SCRIPT_TEXTS: [&'static str; 42] = [
        "state-upcoming", "state-open", "state-paused", "state-sold_out", "state-ended", "starts-in", "ends-in",
        "button-upcoming", "button-open", "button-paused", "button-sold_out", "button-ended", "button-sign-in", "button-busy",
        "say-queued", "say-retrying", "say-unpaid", "say-paid", "say-closed", "say-sold_out", "say-not_enough_left",
        "say-paused", "say-ended", "say-failed", "say-may-return", "say-may-return-at", "say-price_changed", "say-invalid",
        "button-join", "button-enter", "button-working", "say-solving", "say-waiting", "say-entered", "say-drawing", "say-left",
        "say-waitlist_closed", "say-account_too_new", "say-not_sold_out", "say-entry", "say-rank", "draw-in",
    ];
}

async fn home(public: PublicPage) -> Answer {
    let skip = public.0.parameter("from").and_then(|text| text.parse().ok()).unwrap_or(0);
    let sales = public.0.app.shop.catalogue.showcase(skip, CARDS_PER_PAGE).await?;
    public.show(&Home { page: &public.0, sales: sales.items, next: sales.next })
}

async fn sale(public: PublicPage, Paged(Path(id)): Paged<Path<SaleId>>) -> Answer {
    public.show(&SalePage { page: &public.0, sale: public.0.app.shop.catalogue.sale(id).await? })
}

/// Server-sent events: the sale's standing, now and whenever it changes.
async fn live(State(app): State<App>, Path(id): Path<SaleId>) -> Result<Response> {
    let mut changes = app.shop.live.watch(id).await?;
    changes.mark_changed();
    let events = stream::unfold((app, changes), async |(app, mut changes)| {
        let standing = match timeout(KEEP_ALIVE, changes.changed()).await {
            Ok(changed) => changed.ok().map(|()| *changes.borrow_and_update())?,
            Err(_) => None,
        };
        let text = standing.map_or(":\n\n".into(), |standing| event(&app.options.locale, standing));
        Some((Ok::<String, Infallible>(text), (app, changes)))
    });
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-store")];
    // The last one keeps nginx from holding events back.
    Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(events)).into_response())
}

fn event(locale: &Locale, standing: Standing) -> String {
    let Standing { terms, state, available, may_return, next_deadline } = standing;
    let data = json!({
        "state": state, "paused": terms.paused, "available": available, "stock": terms.stock,
        "price": terms.price, "priceText": locale.money(terms.price), "most": terms.max_per_buyer,
        "startsAt": unix_ms(terms.starts_at), "endsAt": unix_ms(terms.ends_at),
        "mayReturn": may_return, "returnsAt": next_deadline.map(unix_ms),
    });
    format!("data: {data}\n\n")
}

/// What a public page cannot hold: the time, and who is looking.
async fn visitor(State(app): State<App>, parts: axum::http::request::Parts) -> Result<Response> {
    let role: Option<Role> = match caller::identify(&app, &parts).await {
        Err(Error::Unauthenticated) => None,
        found => Some(found?.role),
    };
    let visitor = json!({"now": unix_ms(OffsetDateTime::now_utc()), "role": role});
    Ok(([(CACHE_CONTROL, "no-store")], axum::Json(visitor)).into_response())
}
