//! Accounts, for operators.

use axum::{extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private};
use crate::{
    domain::{Account, AccountId, Password},
    shop::Result,
    web::{
        App,
        caller::Admin,
        extract::{JsonBody, Paging, Path, Query},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(search_accounts))
        .routes(routes!(change_account))
        .routes(routes!(reset_password))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// An id, or the beginning of a login or an external id.
    q: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AccountPatch {
    /// Blocking ends the account's sessions and leaves its orders as they are.
    blocked: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    #[schema(value_type = String, format = Password, min_length = 8, max_length = 256)]
    password: Password,
}

/// Search accounts, newest first
#[utoipa::path(get, path = "/api/admin/accounts", tag = "support", params(Search, Paging),
    responses((status = 200, description = "A page", body = List<Account>)))]
async fn search_accounts(
    State(app): State<App>,
    _: Admin,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Result<Private<List<Account>>> {
    let ((before, limit), text) = (paging.checked()?, search.q.filter(|text| !text.trim().is_empty()));
    Ok(Private(List::of(app.shop.accounts.search(text.as_deref(), before, limit).await?, |account| account)))
}

/// Block or unblock an account
#[utoipa::path(patch, path = "/api/admin/accounts/{id}", tag = "support", params(("id" = u64, Path)),
    request_body = AccountPatch, responses((status = 200, description = "The account", body = Account)))]
async fn change_account(
    State(app): State<App>,
    Admin(by): Admin,
    Path(id): Path<AccountId>,
    JsonBody(patch): JsonBody<AccountPatch>,
) -> Result<Private<Account>> {
    Ok(Private(app.shop.accounts.set_blocked(id, patch.blocked, by).await?))
}

/// Reset an account's password
#[utoipa::path(put, path = "/api/admin/accounts/{id}/password", tag = "support", params(("id" = u64, Path)),
    request_body = NewPassword, responses((status = 204, description = "Done; the account's sessions have ended")))]
async fn reset_password(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<AccountId>,
    JsonBody(new): JsonBody<NewPassword>,
) -> Result<StatusCode> {
    app.shop.accounts.reset_password(id, &new.password).await.map(|()| StatusCode::NO_CONTENT)
}
