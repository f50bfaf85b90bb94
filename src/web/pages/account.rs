//! Registering, signing in and out, the password, and the language switch.

use askama::Template;
use axum::{
    Router,
    http::header::SET_COOKIE,
    response::{IntoResponse, Redirect},
    routing::{get, post},
};
use tower_sessions::cookie::{Cookie, SameSite};

use super::{
    Answer, Language, Page, Paged, done,
    form::Form,
    page::{LANGUAGE_COOKIE, encode},
};
use crate::{
    domain::{Account, Login, Password, Role},
    shop::{Error, Result, Token},
    web::{
        App,
        access_limit::AccessLimit,
        caller::{Address, Buyer, Presented, session_cookie},
        extract::Path,
    },
};

pub fn router(registrations: &AccessLimit) -> Router<App> {
    Router::new()
        .route("/login", get(async |page: Page| show(&page, &Form::default(), false)).post(sign_in))
        .route(
            "/register",
            post(register).layer(registrations.clone()).get(async |page: Page| show(&page, &Form::default(), true)),
        )
        .route("/logout", post(sign_out))
        .route("/account", get(account).post(change_password))
        .route("/language/{tag}", get(switch_language))
}

#[derive(Template)]
#[template(path = "entrance.html")]
struct Entrance<'a> {
    page: &'a Page,
    form: &'a Form,
    registering: bool,
    can_register: bool,
    /// The query that keeps the way back.
    query: String,
}

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    page: &'a Page,
    form: &'a Form,
    account: Account,
}

/// Where to go on to. Only a path of this site: browsers read `//host` and `/\host` as other sites.
fn next(page: &Page) -> String {
    let is_local = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    page.parameter("next").filter(is_local).unwrap_or_else(|| format!("/{}", page.public_query()))
}

fn show(page: &Page, form: &Form, registering: bool) -> Answer {
    let (can_register, query) = (page.app.options.registration_open, format!("?next={}", encode(&next(page))));
    form.show(page, &Entrance { page, form, registering: registering && can_register, can_register, query })
}

fn enter(page: &Page, token: Token) -> Answer {
    Ok(([(SET_COOKIE, session_cookie(&page.app.options, Some(token)))], Redirect::to(&next(page))).into_response())
}

fn credentials(form: &Form) -> Result<(Login, Password)> {
    Ok((Login::new(form.get("login"))?, Password::new(form.get("password"))))
}

async fn sign_in(page: Page, Paged(Address(from)): Paged<Address>, mut form: Form) -> Answer {
    let attempt = async {
        let (login, password) = credentials(&form)?;
        page.app.shop.accounts.sign_in(&login, &password, from).await
    };
    match attempt.await {
        Ok(token) => return enter(&page, token),
        Err(Error::RateLimited { .. }) => form.fail("password", "too-many-attempts"),
        Err(Error::Forbidden(_)) => form.fail("login", "account-blocked"),
        refused => drop(form.check(refused)?),
    }
    show(&page, &form, false)
}

async fn register(page: Page, Paged(Address(from)): Paged<Address>, mut form: Form) -> Answer {
    let attempt = async {
        let (accounts, (login, password)) = (&page.app.shop.accounts, credentials(&form)?);
        page.app.options.check_registration_open()?;
        accounts.register(&login, &password, Role::Buyer).await?;
        accounts.sign_in(&login, &password, from).await
    };
    let outcome = attempt.await;
    form.check(outcome)?.map_or_else(|| show(&page, &form, true), |token| enter(&page, token))
}

async fn sign_out(page: Page, Paged(Presented(token)): Paged<Presented>) -> Answer {
    page.app.shop.accounts.sessions.end(token).await?;
    Ok(([(SET_COOKIE, session_cookie(&page.app.options, None))], done("/login", "signed-out")?).into_response())
}

async fn account(page: Page, Paged(Buyer(id)): Paged<Buyer>) -> Answer {
    page.show(&AccountPage { page: &page, form: &Form::default(), account: page.app.shop.accounts.get(id).await? })
}

async fn change_password(
    page: Page,
    Paged(Buyer(id)): Paged<Buyer>,
    Paged(Presented(token)): Paged<Presented>,
    Paged(Address(from)): Paged<Address>,
    mut form: Form,
) -> Answer {
    let (accounts, [current, new]) =
        (&page.app.shop.accounts, ["current_password", "new_password"].map(|name| Password::new(form.get(name))));
    if form.check(accounts.change_password(token, &current, &new, from).await)?.is_some() {
        return done("/account", "password");
    }
    form.show(&page, &AccountPage { page: &page, form: &form, account: accounts.get(id).await? })
}

async fn switch_language(page: Page, Paged(Path(tag)): Paged<Path<String>>) -> Answer {
    // Scripts read it, because a shared page cannot depend on it.
    let cookie = Cookie::build((LANGUAGE_COOKIE, Language::from_tag(&tag).ok_or(Error::NotFound)?.tag())).path("/");
    let cookie =
        cookie.same_site(SameSite::Lax).secure(page.app.options.secure_cookies).max_age(time::Duration::days(365));
    Ok(([(SET_COOKIE, cookie.to_string())], Redirect::to(&next(&page))).into_response())
}
