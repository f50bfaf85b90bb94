//! The storefront and the console: server-rendered pages over the same use cases as the API.

mod account;
mod assets;
mod console;
mod form;
mod language;
mod locale;
mod orders;
mod page;
mod storefront;
mod test_checkout;

use askama::Template;
pub use assets::url as asset_url;
use axum::{
    Router,
    extract::{Request, State},
    http::{
        StatusCode, Uri,
        header::{REFERER, RETRY_AFTER},
    },
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Redirect, Response},
};
pub use language::Language;
pub use locale::Locale;
pub use test_checkout::TEST_CHECKOUT_PATH;

use self::page::Page;
use super::{App, access_limit::AccessLimit, caller};
use crate::{domain::Invalid, shop::Error};

/// An error on its way to the error page.
#[derive(Clone)]
pub struct Failure(Error);

type Answer = Result<Response, Failure>;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    page: &'a Page,
    /// The last part of the keys of its texts.
    kind: &'static str,
}

pub fn router(app: &App, registrations: &AccessLimit) -> Router<App> {
    let pages = Router::new()
        .merge(storefront::router())
        .merge(account::router(&registrations.refusing_with(|error| Failure(error).into_response())))
        .merge(orders::router())
        .merge(console::router())
        .merge(app.options.test_checkout.clone().map(test_checkout::router).unwrap_or_default())
        .fallback(async || Failure(Error::NotFound));
    pages.layer(from_fn_with_state(app.clone(), frame)).merge(assets::router())
}

/// Refuses other sites' forms, signing in included, and turns errors into pages.
async fn frame(State(app): State<App>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let (page, is_safe) = (Page::new(&app, &parts), parts.method.is_safe());
    let referrer = parts.headers.get(REFERER).and_then(|value| Uri::try_from(value.as_bytes()).ok());
    let mut response = if is_safe || !caller::is_cross_site(&parts.headers) {
        next.run(Request::from_parts(parts, body)).await
    } else {
        Failure(Error::Forbidden("another site cannot send this form")).into_response()
    };
    let Some(error) = response.extensions_mut().remove::<Error>() else { return response };
    let kind = match error {
        Error::Unauthenticated => {
            let form_page = referrer.as_ref().map_or("/", Uri::path);
            let (next, notice) = if is_safe { (page.target(), "") } else { (form_page, "&done=nothing") };
            return Redirect::to(&format!("/login?next={}{notice}", page::encode(next))).into_response();
        }
        Error::NotFound => "not-found",
        Error::Forbidden(_) => "forbidden",
        Error::RateLimited { .. } => "rate-limited",
        Error::Unavailable => "unavailable",
        Error::Invalid(_) | Error::TooLarge => "invalid",
        _ => "changed",
    };
    let problem = error.into_response();
    let mut response = page.show_with(problem.status(), &ErrorPage { page: &page, kind });
    response.headers_mut().extend(problem.headers().get(RETRY_AFTER).map(|wait| (RETRY_AFTER, wait.clone())));
    response
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = StatusCode::SERVICE_UNAVAILABLE.into_response();
        response.extensions_mut().insert(self.0);
        response
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self(invalid.into())
    }
}

/// An extractor of the API, whose refusal becomes a page.
struct Paged<T>(T);

impl<T: axum::extract::FromRequestParts<App, Rejection = Error>> axum::extract::FromRequestParts<App> for Paged<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut axum::http::request::Parts, app: &App) -> Result<Self, Failure> {
        match T::from_request_parts(parts, app).await {
            Err(Error::Invalid(invalid)) if invalid.field == "id" => Err(Error::NotFound.into()),
            extracted => Ok(Self(extracted?)),
        }
    }
}

/// After a change: the page to go to, and the notice that it shows.
fn done(path: &str, notice: &str) -> Answer {
    Ok(Redirect::to(&format!("{path}?done={notice}")).into_response())
}
