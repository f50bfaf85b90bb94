//! The classic seckill protocol: the same use cases, sessions and limits, in other words.

use std::time::Duration;

use axum::{
    Extension, Json,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, header::CACHE_CONTROL},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use tower::ServiceBuilder;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouterExt},
    routes,
};

use super::{
    App, PurchaseLimits,
    access_limit::AccessLimit,
    caller::{self, Buyer, Presented},
    extract::{self, Path},
};
use crate::{
    domain::{BuyerState, Invalid, Refusal, SaleId, Units},
    shop::{Error, Result},
};

pub fn router(app: &App, limits: &PurchaseLimits) -> OpenApiRouter<App> {
    let layers = |limit: &AccessLimit, buying: bool| {
        ServiceBuilder::new().layer(from_fn_with_state((app.clone(), buying), adapt)).layer(limit.refusing_with(refuse))
    };
    OpenApiRouter::new()
        .routes(routes!(classic_path).layer(layers(&limits.path, true)))
        .routes(routes!(classic_buy).layer(layers(&limits.buy, true)))
        .routes(routes!(classic_result).layer(layers(&limits.result, false)))
}

/// In the query or in a form body.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Fields {
    /// The sale's id.
    #[serde(rename = "goodsId")]
    #[param(required = true)]
    sale: Option<SaleId>,
    /// The session's token, unless a cookie or a Bearer header has it.
    token: Option<String>,
}

/// Code 0 is success. Others: 500100 server error, 500101 bad parameter, 500102 bad path, 500104 too frequent,
/// 500210 not signed in, 500500 sold out or ended, 500501 repeat buyer, 500502 any other refusal.
#[derive(Serialize, ToSchema)]
struct Envelope {
    code: u32,
    msg: String,
    /// Null with any code but 0.
    data: Option<Data>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Data {
    Path(String),
    Number(i64),
}

/// Puts the sale and the token where the limit and the handlers look for them.
async fn adapt(State((app, buying)): State<(App, bool)>, request: Request, next: Next) -> Response {
    let prepare = async {
        let (mut parts, body) = request.into_parts();
        let mut fields: Fields = extract::parse_form(parts.uri.query().unwrap_or_default().as_bytes())?;
        if !axum::body::HttpBody::is_end_stream(&body) {
            let form: Fields = extract::parse_form(&extract::body(Request::from_parts(parts.clone(), body)).await?)?;
            fields = Fields { sale: fields.sale.or(form.sale), token: fields.token.or(form.token) };
        }
        let sale = fields.sale.ok_or_else(|| Invalid::new("goodsId", "is missing"))?;
        if buying {
            app.shop.purchases.check_open(sale).await?;
        }
        // No proof against cross-site requests is asked for: another site cannot read the path.
        let token = (fields.token.as_deref().filter(|token| !token.is_empty()))
            .or_else(|| caller::bearer(&parts.headers))
            .or_else(|| caller::cookie(&parts.headers, caller::SESSION_COOKIE))
            .or_else(|| caller::cookie(&parts.headers, "token"));
        let token = token.and_then(|token| token.parse().ok()).ok_or(Error::Unauthenticated)?;
        parts.extensions.insert(Presented(token));
        parts.extensions.insert(sale);
        Ok(Request::from_parts(parts, Body::empty()))
    };
    match prepare.await {
        Ok(request) => next.run(request).await,
        Err(error) => refuse(error),
    }
}

fn answer(outcome: Result<Data>) -> Response {
    let envelope = match outcome {
        Ok(data) => Envelope { code: 0, msg: "success".into(), data: Some(data) },
        Err(error) => Envelope { code: code(&error), msg: error.to_string(), data: None },
    };
    ([(CACHE_CONTROL, HeaderValue::from_static("no-store"))], Json(envelope)).into_response()
}

fn refuse(error: Error) -> Response {
    answer(Err(error))
}

fn code(error: &Error) -> u32 {
    match error {
        Error::Unavailable => 500_100,
        Error::Invalid(_) | Error::NotFound | Error::TooLarge => 500_101,
        Error::BadPath => 500_102,
        Error::RateLimited { .. } => 500_104,
        Error::Unauthenticated => 500_210,
        Error::Refused(Refusal::SoldOut | Refusal::Ended) => 500_500,
        Error::Refused(Refusal::AlreadyBought) => 500_501,
        _ => 500_502,
    }
}

/// Get a path
#[utoipa::path(get, path = "/miaosha/path", tag = "classic", params(Fields),
    responses((status = 200, description = "`data` is the path", body = Envelope)))]
async fn classic_path(State(app): State<App>, Extension(sale): Extension<SaleId>, Buyer(buyer): Buyer) -> Response {
    answer(app.shop.purchases.path(sale, buyer, None).await.map(Data::Path))
}

/// Buy one unit
#[utoipa::path(post, path = "/miaosha/{path}/do_miaosha", tag = "classic", params(("path" = String, Path), Fields),
    responses((status = 200, description = "`data` is 0: queued", body = Envelope)))]
async fn classic_buy(
    State(app): State<App>,
    Extension(sale): Extension<SaleId>,
    Buyer(buyer): Buyer,
    path: Result<Path<String>>,
) -> Response {
    let Ok(Path(path)) = path else { return refuse(Error::BadPath) };
    answer(app.shop.purchases.buy(sale, buyer, &path, Units(1), None).await.map(|()| Data::Number(0)))
}

/// Get the result
#[utoipa::path(get, path = "/miaosha/result", tag = "classic", params(Fields),
    responses((status = 200, description = "`data` is the order's id, 0 while queued, or -1", body = Envelope)))]
async fn classic_result(State(app): State<App>, Extension(sale): Extension<SaleId>, Buyer(buyer): Buyer) -> Response {
    answer(app.shop.results.get(sale, buyer, Duration::ZERO).await.map(|state| match state {
        Some(BuyerState::Ordered { order, .. }) => Data::Number(order.0 as i64),
        Some(BuyerState::Queued { .. }) => Data::Number(0),
        _ => Data::Number(-1),
    }))
}
