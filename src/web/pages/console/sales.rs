//! The list of sales, and making and editing one in the shop's time zone.

use std::time::Duration;

use askama::Template;
use axum::{Router, routing::get};
use time::OffsetDateTime;

use super::{Cursor, Operator};
use crate::{
    domain::{Goods, Mode, Rules, SaleId, Terms, TermsChange, Units},
    shop::Listing,
    web::{
        App,
        extract::{Path, Query},
        pages::{Answer, Page, Paged, done, form::Form},
    },
};

const TIME_INPUT: &str = "%Y-%m-%dT%H:%M:%S";
const EDITABLE: [&str; 7] =
    ["price", "max_per_buyer", "starts_at", "ends_at", "pay_within_seconds", "challenge", "accounts_before"];
const SUGGESTED_GOODS: u32 = 100;

pub fn router() -> Router<App> {
    Router::new()
        .route("/admin", get(list))
        .route("/admin/sales/new", get(new).post(add))
        .route("/admin/sales/{id}/edit", get(edit).post(change))
}

#[derive(Template)]
#[template(path = "console/sales.html")]
struct List<'a> {
    page: &'a Page,
    items: Vec<Listing>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/sale_form.html")]
struct Editor<'a> {
    page: &'a Page,
    form: &'a Form,
    saved: Option<Listing>,
    suggestions: Vec<Goods>,
}

async fn list(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    let (before, limit) = paging.checked()?;
    let found = page.app.shop.catalogue.sales(before, limit).await?;
    page.show(&List { page: &page, items: found.items, next: found.next })
}

async fn show(page: &Page, form: &Form, saved: Option<Listing>) -> Answer {
    let suggestions = page.app.shop.catalogue.all_goods(u64::MAX, SUGGESTED_GOODS).await?.items;
    form.show(page, &Editor { page, form, saved, suggestions })
}

fn filled(
    page: &Page,
    starts_at: OffsetDateTime,
    ends_at: OffsetDateTime,
    most: Units,
    pay_within: Option<u32>,
) -> Form {
    Form::of([
        ("starts_at", page.locale().time(starts_at, TIME_INPUT)),
        ("ends_at", page.locale().time(ends_at, TIME_INPUT)),
        ("max_per_buyer", most.to_string()),
        ("pay_within_seconds", pay_within.map(|seconds| seconds.to_string()).unwrap_or_default()),
    ])
}

fn form_of(page: &Page, sale: &Listing) -> Form {
    let mut form =
        filled(page, sale.terms.starts_at, sale.terms.ends_at, sale.terms.max_per_buyer, sale.pay_within_seconds);
    form.set("price", page.locale().amount(sale.terms.price));
    let Rules { challenge, accounts_before, .. } = sale.terms.rules;
    form.set("challenge", if challenge > 0 { challenge.to_string() } else { String::new() });
    form.set("accounts_before", accounts_before.map(|time| page.locale().time(time, TIME_INPUT)).unwrap_or_default());
    form.remember(&EDITABLE);
    form
}

/// `None` too if the field is as the form first showed it.
fn edited<T>(form: &mut Form, name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let (typed, was) = (form.get(name), form.first_shown(name));
    // Browsers leave out seconds that are zero.
    if was == Some(typed) || was == Some(&format!("{typed}:00")) { None } else { form.parse(name, parse) }
}

/// The fields that both forms have.
fn parse(page: &Page, form: &mut Form) -> TermsChange {
    let number = |typed: &str| if typed.is_empty() { Some(None) } else { typed.parse().ok().map(Some) };
    let time = |typed: &str| if typed.is_empty() { Some(None) } else { page.locale().parse_time(typed).map(Some) };
    TermsChange {
        starts_at: edited(form, "starts_at", |typed| page.locale().parse_time(typed)),
        ends_at: edited(form, "ends_at", |typed| page.locale().parse_time(typed)),
        price: edited(form, "price", |typed| page.locale().parse_amount(typed)),
        max_per_buyer: edited(form, "max_per_buyer", |typed| typed.parse().ok().map(Units)),
        pay_within_seconds: edited(form, "pay_within_seconds", number),
        challenge: edited(form, "challenge", |typed| number(typed).map(Option::unwrap_or_default)),
        accounts_before: edited(form, "accounts_before", time),
        ..TermsChange::default()
    }
}

async fn new(page: Page, _: Operator) -> Answer {
    let hour = Duration::from_secs(3600);
    let next_hour = OffsetDateTime::now_utc().truncate_to_hour() + hour;
    let mut form =
        filled(&page, next_hour, next_hour + hour, Units(1), page.app.shop.catalogue.default_pay_within_seconds);
    form.set("sku", page.parameter("sku").unwrap_or_default());
    show(&page, &form, None).await
}

async fn add(page: Page, _: Operator, mut form: Form) -> Answer {
    let catalogue = &page.app.shop.catalogue;
    let goods = catalogue.goods_with_sku(form.get("sku").trim()).await?;
    if goods.is_none() {
        form.fail("sku", "no-such-goods");
    }
    let stock = form.parse("stock", |typed| typed.parse().ok().map(Units));
    let TermsChange {
        price, max_per_buyer, starts_at, ends_at, pay_within_seconds, challenge, accounts_before, ..
    } = parse(&page, &mut form);
    let mode = Mode::from_word(form.get("mode")).unwrap_or(Mode::Race);
    let terms = || {
        Some(Terms {
            price: price?,
            stock: stock?,
            max_per_buyer: max_per_buyer?,
            starts_at: starts_at?,
            ends_at: ends_at?,
            paused: false,
            rules: Rules { mode, challenge: challenge?, accounts_before: accounts_before? },
        })
    };
    if let (Some(goods), Some(terms), true) = (goods, terms(), form.is_good())
        && let Some(sale) = form.check(catalogue.add_sale(goods.id, terms, pay_within_seconds).await)?
    {
        return done(&format!("/admin/sales/{}", sale.id), "saved");
    }
    show(&page, &form, None).await
}

async fn edit(page: Page, _: Operator, Paged(Path(id)): Paged<Path<SaleId>>) -> Answer {
    let sale = page.app.shop.catalogue.sale(id).await?;
    show(&page, &form_of(&page, &sale), Some(sale)).await
}

async fn change(page: Page, _: Operator, Paged(Path(id)): Paged<Path<SaleId>>, mut form: Form) -> Answer {
    let (catalogue, sale) = (&page.app.shop.catalogue, page.app.shop.catalogue.sale(id).await?);
    let change = parse(&page, &mut form);
    if form.is_good() && form.check(catalogue.change_sale(id, change).await)?.is_some() {
        return done(&format!("/admin/sales/{id}"), "saved");
    }
    show(&page, &form, Some(sale)).await
}
