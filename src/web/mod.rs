//! HTTP, and nothing else. A handler extracts, calls one use case and answers.

mod access_limit;
mod api;
mod caller;
mod classic;
mod extract;
mod health;
mod meter;
mod pages;
mod problem;
mod server;
mod snapshots;

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, Request},
    http::{Method, request::Parts},
    response::{IntoResponse, Response},
    routing::any,
};
pub use health::worker_router;
use ipnet::IpNet;
pub use meter::metrics_router;
pub use pages::{Locale, TEST_CHECKOUT_PATH, asset_url};
pub use server::{Bounds, bind, serve, serve_plain};
use tower::Service;
use utoipa_swagger_ui::{Config, SwaggerUi};

use self::{
    access_limit::AccessLimit,
    caller::Peer,
    meter::Meter,
    snapshots::{Snapshots, Wanted},
};
use crate::{
    domain::{Rate, SaleId},
    shop::{Endpoint, Error, Limiter, Shop},
};

const MAX_BODY_BYTES: usize = 64 << 10;
/// Ends a wait for a server that has fallen silent. The steps of a purchase have bounds of their own.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// Uploads and audits take longer.
const ADMIN_ANSWER_TIMEOUT: Duration = Duration::from_secs(150);

pub struct Options {
    /// The payment callback, for the test checkout. Without it there is none.
    pub test_checkout: Option<Endpoint>,
    pub bounds: Bounds,
    pub metered: bool,
    pub locale: Locale,
    pub registration_open: bool,
    pub secure_cookies: bool,
    pub trusted_proxies: Vec<IpNet>,
    pub path_limit: Rate,
    pub buy_limit: Rate,
    pub result_limit: Rate,
    pub registration_limit: Rate,
}

impl Options {
    fn check_registration_open(&self) -> Result<(), Error> {
        self.registration_open.then_some(()).ok_or(Error::Forbidden("registration is closed"))
    }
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
    challenge: AccessLimit,
}

/// The whole site.
pub struct Site {
    app: App,
    limits: PurchaseLimits,
    router: Router,
    snapshots: Snapshots,
    meter: Option<Meter>,
}

impl Site {
    pub fn new(shop: Shop, options: Options) -> Self {
        let app = Arc::new(Web { shop, options });
        let Web { shop, options } = &*app;
        let limits = PurchaseLimits {
            path: AccessLimit::per_account(&app, shop.shared_limiter("path", options.path_limit)),
            buy: AccessLimit::per_account(&app, Limiter::per_node(options.buy_limit)),
            result: AccessLimit::per_account(&app, Limiter::per_node(options.result_limit)),
            challenge: AccessLimit::per_account(&app, Limiter::per_node(options.path_limit)),
        };
        let registrations = AccessLimit::per_address(&app, shop.shared_limiter("register", options.registration_limit));
        let (router, mut document) = api::router(&limits, &registrations)
            .merge(classic::router(&app, &limits))
            .merge(health::router())
            .split_for_parts();
        api::describe_problems(&mut document);
        let docs = SwaggerUi::new("/api/docs").url("/api/openapi.json", document);
        let router = router
            .merge(docs.config(Config::from("/api/openapi.json").validator_url("none")))
            .route("/api/{*unknown}", any(async || Error::NotFound))
            .merge(pages::router(&app, &registrations))
            .method_not_allowed_fallback(async || problem::method_not_allowed())
            .with_state(app.clone());
        Self { meter: options.metered.then(Meter::new), app, limits, router, snapshots: Snapshots::new() }
    }

    pub async fn answer(self: Arc<Self>, parts: Parts, body: Body, peer: IpAddr) -> Response {
        let (step, meter) = (Step::of(&parts), self.meter.as_ref().map(|meter| (meter, Instant::now())));
        let response = self.dispatch(step, parts, body, peer).await;
        if let Some((meter, began)) = meter {
            meter.record(step.map(|(_, step)| step), response.status(), began.elapsed());
        }
        response
    }

    async fn dispatch(&self, step: Option<(SaleId, Step)>, parts: Parts, body: Body, peer: IpAddr) -> Response {
        // Most of a crowd loses, so the sold-out map speaks before the router and the session.
        if let Some((sale, Step::Path | Step::Buy)) = step
            && let Err(refusal) = self.app.shop.purchases.check_open(sale).await
        {
            return refusal.into_response();
        }
        // The router would lead to the same limit and use case, for a quarter of the request's cost.
        match step {
            Some((sale, Step::Path)) if parts.uri.query().is_none() => {
                let answer =
                    async { api::path(&self.app, sale, self.limits.path.admit_buyer(&parts).await?, None).await };
                answer.await.into_response()
            }
            Some((sale, Step::Result)) if parts.uri.query().is_none() => {
                let buyer = self.limits.result.admit_buyer(&parts);
                async { api::result(&self.app, sale, buyer.await?, Duration::ZERO).await }.await.into_response()
            }
            None if parts.method == Method::GET && is_public(parts.uri.path()) => {
                let (wanted, generation) = (Wanted::by(&parts), self.app.shop.catalogue.generation());
                if let Some(ready) = self.snapshots.get(&wanted, generation) {
                    return ready;
                }
                let response = self.route_in_time(parts.clone(), body, peer).await;
                Box::pin(self.snapshots.keep(&wanted, generation, response)).await
            }
            Some(_) => self.route(parts, body, peer).await,
            None => self.route_in_time(parts, body, peer).await,
        }
    }

    async fn route_in_time(&self, parts: Parts, body: Body, peer: IpAddr) -> Response {
        let is_admin = parts.uri.path().trim_start_matches("/api").starts_with("/admin");
        let patience = if is_admin { ADMIN_ANSWER_TIMEOUT } else { ANSWER_TIMEOUT };
        let routing = Box::pin(tokio::time::timeout(patience, self.route(parts, body, peer)));
        routing.await.unwrap_or_else(|late| Error::from(late).into_response())
    }

    async fn route(&self, mut parts: Parts, body: Body, peer: IpAddr) -> Response {
        parts.extensions.insert(Peer(peer));
        let mut request = Request::from_parts(parts, body);
        DefaultBodyLimit::max(MAX_BODY_BYTES).apply(&mut request);
        let Ok(response) = Box::pin(self.router.clone().call(request)).await;
        response
    }
}

/// Where a snapshot is worth looking for. Only a handler's own header makes one.
fn is_public(path: &str) -> bool {
    path == "/" || ["/sales/", "/api/sales", "/static/", "/pictures/"].iter().any(|start| path.starts_with(start))
}

/// The requests that a crowd makes.
#[derive(Clone, Copy)]
enum Step {
    Path,
    Buy,
    Result,
}

impl Step {
    fn of(request: &Parts) -> Option<(SaleId, Self)> {
        let (sale, rest) = request.uri.path().strip_prefix("/api/sales/")?.split_once('/')?;
        let step = match (&request.method, rest) {
            (&Method::GET, "path") => Self::Path,
            (&Method::GET, "result") => Self::Result,
            (&Method::POST, _) if rest.starts_with("buy/") => Self::Buy,
            _ => return None,
        };
        Some((SaleId(sale.parse().ok()?), step))
    }
}
