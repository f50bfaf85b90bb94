//! Registering, signing in and signing out.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::SET_COOKIE},
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouterExt},
    routes,
};

use super::Private;
use crate::{
    domain::{AccountId, ExternalId, Login, Password, Role},
    shop::Result,
    web::{
        App,
        access_limit::AccessLimit,
        caller::{Address, Admin, Presented, session_cookie},
        extract::JsonBody,
    },
};

pub fn router(registrations: &AccessLimit) -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(register).layer(registrations.clone()))
        .routes(routes!(sign_in))
        .routes(routes!(sign_out))
        .routes(routes!(change_password))
        .routes(routes!(sign_in_customer))
}

#[derive(Deserialize, ToSchema)]
struct Credentials {
    /// A name, e-mail address or phone number. Letter case and surrounding spaces do not matter.
    #[schema(min_length = 1, max_length = 254)]
    login: String,
    #[schema(value_type = String, format = Password, min_length = 8, max_length = 256)]
    password: Password,
}

#[derive(Serialize, ToSchema)]
struct Registered {
    id: AccountId,
    login: String,
}

#[derive(Serialize, ToSchema)]
struct Session {
    /// For `Authorization: Bearer`.
    token: String,
}

#[derive(Deserialize, ToSchema)]
struct Customer {
    /// The customer's id on the merchant's site.
    #[schema(min_length = 1, max_length = 254)]
    external_id: String,
}

#[derive(Deserialize, ToSchema)]
struct PasswordChange {
    #[schema(value_type = String, format = Password)]
    current_password: Password,
    #[schema(value_type = String, format = Password, min_length = 8, max_length = 256)]
    new_password: Password,
}

/// Register
#[utoipa::path(post, path = "/api/accounts", tag = "accounts", security(()), request_body = Credentials, responses(
    (status = 201, description = "Registered", body = Registered),
    (status = 409, description = "`login_taken`"),
))]
async fn register(State(app): State<App>, JsonBody(given): JsonBody<Credentials>) -> Result<impl IntoResponse> {
    app.options.check_registration_open()?;
    let login = Login::new(&given.login)?;
    let id = app.shop.accounts.register(&login, &given.password, Role::Buyer).await?;
    Ok((StatusCode::CREATED, Json(Registered { id, login: login.as_str().into() })))
}

/// Sign in
#[utoipa::path(post, path = "/api/sessions", tag = "accounts", security(()), request_body = Credentials,
    responses((status = 201, description = "The token, also set as a cookie", body = Session)))]
async fn sign_in(
    State(app): State<App>,
    Address(from): Address,
    JsonBody(given): JsonBody<Credentials>,
) -> Result<impl IntoResponse> {
    let token = app.shop.accounts.sign_in(&Login::new(&given.login)?, &given.password, from).await?;
    let cookie = [(SET_COOKIE, session_cookie(&app.options, Some(token)))];
    Ok((StatusCode::CREATED, cookie, Private(Session { token: token.to_string() })))
}

/// Sign out
#[utoipa::path(delete, path = "/api/sessions/current", tag = "accounts",
    responses((status = 204, description = "The session has ended, on every node within a second")))]
async fn sign_out(State(app): State<App>, Presented(token): Presented) -> Result<impl IntoResponse> {
    app.shop.accounts.sessions.identify(token).await?;
    app.shop.accounts.sessions.end(token).await?;
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, session_cookie(&app.options, None))]))
}

/// Change your password
#[utoipa::path(put, path = "/api/accounts/current/password", tag = "accounts", request_body = PasswordChange,
    responses((status = 204, description = "Done; the account's other sessions have ended")))]
async fn change_password(
    State(app): State<App>,
    Presented(token): Presented,
    Address(from): Address,
    JsonBody(change): JsonBody<PasswordChange>,
) -> Result<StatusCode> {
    app.shop.accounts.change_password(token, &change.current_password, &change.new_password, from).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Get a session for a customer of your own site
///
/// Makes the account if it is new.
#[utoipa::path(post, path = "/api/admin/sessions", tag = "admin", request_body = Customer,
    responses((status = 201, description = "The customer's token", body = Session)))]
async fn sign_in_customer(
    State(app): State<App>,
    _: Admin,
    JsonBody(customer): JsonBody<Customer>,
) -> Result<impl IntoResponse> {
    let token = app.shop.accounts.sign_in_external(&ExternalId::new(&customer.external_id)?).await?;
    Ok((StatusCode::CREATED, Private(Session { token: token.to_string() })))
}
