//! Refunds that are due, webhooks that failed, and accounts.

use askama::Template;
use axum::{Router, routing::get};

use super::{Cursor, Operator};
use crate::{
    domain::{Account, AccountId, Actor, Password, Payment},
    shop::{Error, Webhook},
    web::{
        App,
        caller::Admin,
        extract::{Path, Query},
        pages::{Answer, Page, Paged, done, form::Form},
    },
};

pub fn router() -> Router<App> {
    Router::new()
        .route("/admin/refunds", get(refunds).post(settle_refund))
        .route("/admin/webhooks", get(webhooks).post(retry_webhook))
        .route("/admin/accounts", get(accounts))
        .route("/admin/accounts/{id}", get(account).post(change_account))
}

#[derive(Template)]
#[template(path = "console/refunds.html")]
struct Refunds<'a> {
    page: &'a Page,
    items: Vec<Payment>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/webhooks.html")]
struct Webhooks<'a> {
    page: &'a Page,
    items: Vec<Webhook>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/accounts.html")]
struct Accounts<'a> {
    page: &'a Page,
    items: Vec<Account>,
    next: Option<u64>,
}

#[derive(Template)]
#[template(path = "console/account.html")]
struct AccountPage<'a> {
    page: &'a Page,
    form: &'a Form,
    account: Account,
    is_own: bool,
}

async fn refunds(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    let (before, limit) = paging.checked()?;
    let found = page.app.shop.lifecycle.refunds_due(before, limit).await?;
    page.show(&Refunds { page: &page, items: found.items, next: found.next })
}

async fn settle_refund(page: Page, Paged(Admin(by)): Operator, form: Form) -> Answer {
    page.app.shop.lifecycle.settle_refund(form.get("payment_id"), Actor::Admin(by)).await?;
    done("/admin/refunds", "saved")
}

async fn webhooks(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    let (before, limit) = paging.checked()?;
    let found = page.app.shop.orders.failed_webhooks(before, limit).await?;
    page.show(&Webhooks { page: &page, items: found.items, next: found.next })
}

async fn retry_webhook(page: Page, _: Operator, form: Form) -> Answer {
    match page.app.shop.orders.retry_webhook(form.get("id")).await {
        // Not found, it was delivered meanwhile.
        Ok(()) | Err(Error::NotFound) => done("/admin/webhooks", "retry"),
        Err(other) => Err(other.into()),
    }
}

async fn accounts(page: Page, _: Operator, Paged(Query(paging)): Cursor) -> Answer {
    let (before, limit) = paging.checked()?;
    let found = page.app.shop.accounts.search(page.parameter("q").as_deref(), before, limit).await?;
    page.show(&Accounts { page: &page, items: found.items, next: found.next })
}

async fn show_account(page: &Page, form: &Form, id: AccountId, operator: AccountId) -> Answer {
    form.show(page, &AccountPage { page, form, account: page.app.shop.accounts.get(id).await?, is_own: id == operator })
}

async fn account(page: Page, Paged(Admin(by)): Operator, Paged(Path(id)): Paged<Path<AccountId>>) -> Answer {
    show_account(&page, &Form::default(), id, by).await
}

async fn change_account(
    page: Page,
    Paged(Admin(by)): Operator,
    Paged(Path(id)): Paged<Path<AccountId>>,
    mut form: Form,
) -> Answer {
    let accounts = &page.app.shop.accounts;
    let outcome = match form.get("action") {
        action @ ("block" | "unblock") => accounts.set_blocked(id, action == "block", by).await.map(drop),
        _ => accounts.reset_password(id, &Password::new(form.get("password"))).await,
    };
    match form.check(outcome)? {
        Some(()) => done(&format!("/admin/accounts/{id}"), "saved"),
        None => show_account(&page, &form, id, by).await,
    }
}
