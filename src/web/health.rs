//! Liveness and readiness.

use axum::{Json, Router, extract::State, routing::get};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::App;
use crate::shop::{Backend, Error, Reach, Result};

/// Which servers answer.
#[derive(Serialize, ToSchema)]
struct Servers {
    mysql: bool,
    redis: bool,
    rabbitmq: bool,
}

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz))
}

/// For a process that is only a worker. It is ready when it can settle.
pub fn worker_router(backend: Backend) -> Router {
    let ready = async move || report(backend.reach().await, |reach| reach.mysql && reach.redis && reach.rabbitmq);
    Router::new().route("/healthz", get(healthz)).route("/readyz", get(ready))
}

/// The process is alive
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, description = "Alive", body = str)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// The node can sell
///
/// That takes Redis, and RabbitMQ or MySQL.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, description = "Ready", body = Servers)))]
async fn readyz(State(app): State<App>) -> Result<Json<Servers>> {
    report(app.shop.backend().reach().await, Reach::can_sell)
}

fn report(reach: Reach, ready: fn(&Reach) -> bool) -> Result<Json<Servers>> {
    let Reach { mysql, redis, rabbitmq } = reach;
    ready(&reach).then_some(Json(Servers { mysql, redis, rabbitmq })).ok_or(Error::Unavailable)
}
