//! The JSON API. Each route is registered together with its OpenAPI entry.

mod accounts;
mod admin;
mod admin_accounts;
mod admin_orders;
mod export;
mod fair;
mod orders;
mod payments;
mod purchase;
mod sales;

use axum::{
    http::{
        HeaderValue,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
pub use purchase::{answer_step, read_step};
use serde::Serialize;
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, ContentBuilder, Ref, ResponseBuilder,
        security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use super::{App, PurchaseLimits, access_limit::AccessLimit, caller::SESSION_COOKIE, problem};
use crate::domain::Page;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "seckill",
        description = "Times are RFC 3339 and money is an integer of minor units. A body has at most 64 KiB."
    ),
    paths(purchase::get_path, purchase::buy, purchase::get_result),
    components(schemas(problem::Problem)),
    security(("bearer" = []), ("cookie" = []))
)]
struct Document;

pub fn router(limits: &PurchaseLimits, registrations: &AccessLimit) -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(Document::openapi())
        .merge(accounts::router(registrations))
        .merge(sales::router())
        .merge(fair::router(limits))
        .merge(orders::router())
        .merge(admin::router())
        .merge(admin_orders::router())
        .merge(admin_accounts::router())
        .merge(payments::router())
        .merge(export::router())
}

/// Adds what all operations share: how to sign in, and the body of every refusal.
pub fn describe_problems(document: &mut openapi::OpenApi) {
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("cookie", SecurityScheme::ApiKey(ApiKey::Cookie(ApiKeyValue::new(SESSION_COOKIE))));
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let general = "400 `invalid`, 401 `unauthenticated`, 403 `forbidden`, 404 `not_found`, 413 `too_large`, \
        429 `rate_limited` or 503 `unavailable`. The last two have `Retry-After`.";
    for item in document.paths.paths.values_mut() {
        let operations = [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        for responses in operations.into_iter().flatten().map(|operation| &mut operation.responses.responses) {
            responses.insert("default".into(), ResponseBuilder::new().description(general).into());
            for (_, response) in responses.iter_mut().filter(|(status, _)| !status.starts_with('2')) {
                if let openapi::RefOr::T(response) = response {
                    response.content.insert(problem::MEDIA_TYPE.into(), content.clone().into());
                }
            }
        }
    }
}

/// One page of a list.
#[derive(Serialize, ToSchema)]
struct List<T> {
    items: Vec<T>,
    /// The `cursor` for the next page; null on the last.
    next: Option<String>,
}

impl<T> List<T> {
    fn of<Item>(page: Page<Item>, convert: impl FnMut(Item) -> T) -> Self {
        Self { items: page.items.into_iter().map(convert).collect(), next: page.next.map(|id| id.to_string()) }
    }
}

/// JSON for one caller, which no cache may keep.
pub struct Private<T>(pub T);

impl<T: Serialize> IntoResponse for Private<T> {
    fn into_response(self) -> Response {
        let mut response = Response::new(serde_json::to_vec(&self.0).expect("an answer is plain data").into());
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        response
    }
}
