//! One sale, live, with the levers that an operator pulls during it.

use std::time::Duration;

use askama::Template;
use axum::{Router, routing::get};
use time::OffsetDateTime;

use super::{Operator, chart::Chart};
use crate::{
    domain::{Actor, Cause, SaleId, SaleState, TermsChange, Units},
    shop::{Audit, Dashboard, Error, Listing, Result},
    web::{
        App,
        caller::Admin,
        extract::Path,
        pages::{Answer, Page, Paged, done, form::Form},
    },
};

type Id = Paged<Path<SaleId>>;

pub fn router() -> Router<App> {
    Router::new()
        .route(
            "/admin/sales/{id}",
            get(async |page: Page, _: Operator, Paged(Path(id)): Id| show(&page, id, None).await).post(act),
        )
        .route("/admin/sales/{id}/figures", get(figures))
        .route("/admin/sales/{id}/books", get(books))
}

#[derive(Template)]
#[template(path = "console/dashboard.html")]
struct Whole<'a> {
    page: &'a Page,
    form: &'a Form,
    sale: &'a Listing,
    figures: Figures<'a>,
}

/// The part that the page fetches again each second.
#[derive(Template)]
#[template(path = "console/figures.html")]
struct Figures<'a> {
    page: &'a Page,
    sale: &'a Listing,
    now: Dashboard,
    chart: Option<Chart>,
}

#[derive(Template)]
#[template(path = "console/books.html")]
struct Books<'a> {
    page: &'a Page,
    audit: Option<Audit>,
}

impl<'a> Figures<'a> {
    async fn of(page: &'a Page, sale: &'a Listing) -> Result<Self> {
        let now = page.app.shop.dashboards.of(sale.id).await?;
        Ok(Self { page, sale, chart: Chart::of(&now.curve), now })
    }
}

async fn show(page: &Page, id: SaleId, typed: Option<Form>) -> Answer {
    let sale = page.app.shop.catalogue.sale(id).await?;
    let form = typed.unwrap_or_else(|| Form::of([("stock", sale.terms.stock.to_string())]));
    form.show(page, &Whole { page, form: &form, sale: &sale, figures: Figures::of(page, &sale).await? })
}

async fn figures(page: Page, _: Operator, Paged(Path(id)): Id) -> Answer {
    page.show(&Figures::of(&page, &page.app.shop.catalogue.sale(id).await?).await?)
}

async fn books(page: Page, _: Operator, Paged(Path(id)): Id) -> Answer {
    page.show(&Books { page: &page, audit: page.app.shop.ledger.audit_in_a_lull(id).await? })
}

async fn act(page: Page, Paged(Admin(by)): Operator, Paged(Path(id)): Id, mut form: Form) -> Answer {
    let (shop, here, mut change) = (&page.app.shop, format!("/admin/sales/{id}"), TermsChange::default());
    let action = form.get("action").to_owned();
    match action.as_str() {
        "pause" | "resume" => change.paused = Some(action == "pause"),
        "restock" => change.stock = form.parse("stock", |typed| typed.parse().ok().map(Units)),
        "end" => {
            let (now, terms) = (OffsetDateTime::now_utc(), shop.catalogue.sale(id).await?.terms);
            change.ends_at = Some(now.min(terms.ends_at));
            change.starts_at = Some(terms.starts_at.min(now - Duration::from_secs(1)));
        }
        "cancel-unpaid" => {
            let cause =
                Cause::new(Actor::Admin(by), form.optional("reason"), "the sale's unpaid orders were cancelled")?;
            shop.lifecycle.cancel_unpaid(id, None, cause).await?;
            return done(&here, &action);
        }
        _ => return Err(Error::NotFound.into()),
    }
    if form.is_good() && form.check(shop.catalogue.change_sale(id, change).await)?.is_some() {
        return done(&here, &action);
    }
    show(&page, id, Some(form)).await
}
