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
mod step;

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{Method, header::ALLOW, request::Parts},
    response::{IntoResponse, Response},
    routing::any,
};
pub use health::worker_router;
use ipnet::IpNet;
pub use meter::metrics_router;
pub use pages::{Locale, TEST_CHECKOUT_PATH, asset_url};
pub use server::{Bounds, bind, serve, serve_plain};
use tower::Service;
use utoipa::OpenApi;
use utoipa_swagger_ui::{Config, SwaggerUi};

use self::{
    access_limit::AccessLimit,
    caller::Peer,
    meter::Meter,
    snapshots::{Snapshots, Wanted},
    step::Target,
};
use crate::{
    domain::Rate,
    shop::{Endpoint, Error, Limiter, Shop},
};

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
        let (router, mut document) = api::router(&limits, &registrations).merge(health::router()).split_for_parts();
        document.merge(classic::Document::openapi());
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
        let target = Target::of(parts.uri.path());
        let timing = self.meter.as_ref().map(|meter| (meter, target.map(|target| target.step), Instant::now()));
        let response = match target {
            None => match self.snapshot(&parts) {
                Some(ready) => ready,
                None => Box::pin(self.route(parts, body, peer)).await,
            },
            Some(Target { step, .. }) if !step.takes(&parts.method) => {
                ([(ALLOW, step.methods())], problem::method_not_allowed()).into_response()
            }
            Some(target) => {
                let (call, answer): (_, fn(_) -> Response) = match target.sale {
                    Some(sale) => (api::read_step(target, sale, &parts), api::answer_step),
                    None => (classic::read(target, &parts, body).await, classic::answer),
                };
                drop(parts);
                answer(match call {
                    Ok(call) => call.run(&self.app.shop, &self.limits).await,
                    Err(error) => Err(error),
                })
            }
        };
        if let Some((meter, step, began)) = timing {
            meter.record(step, response.status(), began.elapsed());
        }
        response
    }

    fn snapshot(&self, parts: &Parts) -> Option<Response> {
        is_public(parts).then(|| self.snapshots.get(&Wanted::by(parts), self.app.shop.catalogue.generation()))?
    }

    async fn route(&self, mut parts: Parts, body: Body, peer: IpAddr) -> Response {
        let public = is_public(&parts).then(|| (parts.clone(), self.app.shop.catalogue.generation()));
        let is_admin = parts.uri.path().trim_start_matches("/api").starts_with("/admin");
        let patience = if is_admin { ADMIN_ANSWER_TIMEOUT } else { ANSWER_TIMEOUT };
        parts.extensions.insert(Peer(peer));
        let routing = self.router.clone().call(extract::bounded(Request::from_parts(parts, body)));
        match (tokio::time::timeout(patience, routing).await, public) {
            (Ok(Ok(response)), Some((parts, generation))) => {
                self.snapshots.keep(&Wanted::by(&parts), generation, response).await
            }
            (Ok(Ok(response)), None) => response,
            (Err(late), _) => Error::from(late).into_response(),
        }
    }
}

/// Where a snapshot is worth looking for. Only a handler's own header makes one.
fn is_public(request: &Parts) -> bool {
    let (path, starts) = (request.uri.path(), ["/sales/", "/api/sales", "/static/", "/pictures/"]);
    request.method == Method::GET && (path == "/" || starts.iter().any(|start| path.starts_with(start)))
}
