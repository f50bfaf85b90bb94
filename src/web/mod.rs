//! HTTP, and nothing else. A handler extracts, calls one use case and answers.

mod access_limit;
mod api;
mod caller;
mod classic;
mod extract;
mod health;
mod problem;
mod server;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request},
    http::Method,
    response::{IntoResponse, Response},
};
pub use health::worker_router;
use ipnet::IpNet;
pub use server::{bind, serve};
use tower::Service;
use utoipa_swagger_ui::{Config, SwaggerUi};

use self::access_limit::AccessLimit;
use crate::{
    domain::{Rate, SaleId},
    shop::{Error, Limiter, Shop},
};

const MAX_BODY_BYTES: usize = 64 << 10;

pub struct Options {
    pub currency: String,
    pub registration_open: bool,
    pub secure_cookies: bool,
    pub trusted_proxies: Vec<IpNet>,
    pub path_limit: Rate,
    pub buy_limit: Rate,
    pub result_limit: Rate,
    pub registration_limit: Rate,
}

pub struct Web {
    shop: Shop,
    options: Options,
}

type App = Arc<Web>;

/// The limits that the API and the classic protocol count together.
struct PurchaseLimits {
    path: AccessLimit,
    buy: AccessLimit,
    result: AccessLimit,
}

/// The whole site.
#[derive(Clone)]
pub struct Site {
    app: App,
    router: Router,
}

impl Site {
    pub fn new(shop: Shop, options: Options) -> Self {
        let app = Arc::new(Web { shop, options });
        let Web { shop, options } = &*app;
        let limits = PurchaseLimits {
            path: AccessLimit::per_account(&app, shop.shared_limiter("path", options.path_limit)),
            buy: AccessLimit::per_account(&app, Limiter::per_node(options.buy_limit)),
            result: AccessLimit::per_account(&app, Limiter::per_node(options.result_limit)),
        };
        let (router, mut document) =
            api::router(&app, &limits).merge(classic::router(&app, &limits)).merge(health::router()).split_for_parts();
        api::describe_problems(&mut document);
        let docs = SwaggerUi::new("/api/docs").url("/api/openapi.json", document);
        let router = router
            .merge(docs.config(Config::from("/api/openapi.json").validator_url("none")))
            .fallback(async || Error::NotFound)
            .method_not_allowed_fallback(async || problem::method_not_allowed())
            .with_state(app.clone());
        Self { app, router }
    }

    pub async fn answer(mut self, mut request: Request) -> Response {
        // Most of a crowd loses, so the sold-out map speaks before the router and the session.
        if let Some(sale) = sale_being_bought(&request)
            && let Err(refusal) = self.app.shop.purchases.check_open(sale).await
        {
            return refusal.into_response();
        }
        if request.method() != Method::GET {
            DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
        }
        let Ok(response) = self.router.call(request).await;
        response
    }
}

fn sale_being_bought(request: &Request) -> Option<SaleId> {
    let (sale, action) = request.uri().path().strip_prefix("/api/sales/")?.split_once('/')?;
    let buying = match *request.method() {
        Method::GET => action == "path",
        Method::POST => action.starts_with("buy/"),
        _ => false,
    };
    sale.parse().ok().filter(|_| buying).map(SaleId)
}
