//! The classic seckill protocol: the same use cases, sessions and limits, in other words.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::{
    api::Private,
    caller, extract,
    step::{Call, Reply, Step, Target, Wish},
};
use crate::{
    domain::{BuyerState, Invalid, Refusal, SaleId, Units},
    shop::{Error, Result},
};

#[derive(OpenApi)]
#[openapi(paths(classic_path, classic_buy, classic_result))]
pub struct Document;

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

pub async fn read(target: Target<'_>, request: &Parts, body: Body) -> Result<Call> {
    let mut fields: Fields = extract::parse_query(request)?;
    if !body.is_end_stream() {
        let bytes = Box::pin(extract::body(extract::bounded(Request::new(body)))).await?;
        let form: Fields = extract::parse_form(&bytes)?;
        fields = Fields { sale: fields.sale.or(form.sale), token: fields.token.or(form.token) };
    }
    // No proof against cross-site requests is asked for: another site cannot read the path.
    let token = (fields.token.as_deref().filter(|token| !token.is_empty()))
        .or_else(|| caller::bearer(&request.headers))
        .or_else(|| caller::cookie(&request.headers, caller::SESSION_COOKIE))
        .or_else(|| caller::cookie(&request.headers, "token"));
    Ok(Call {
        sale: fields.sale.ok_or_else(|| Invalid::new("goodsId", "is missing"))?,
        token: token.and_then(|token| token.parse().ok()).ok_or(Error::Unauthenticated),
        wish: match target.step {
            Step::Path => classic_path(),
            Step::Buy => classic_buy(target.buy_path),
            Step::Result => classic_result(),
        },
    })
}

pub fn answer(outcome: Result<Reply>) -> Response {
    let data = outcome.map(|reply| match reply {
        Reply::Path(path) => Data::Path(path),
        Reply::Queued | Reply::Result(Some(BuyerState::Queued { .. })) => Data::Number(0),
        Reply::Result(Some(BuyerState::Ordered { order, .. })) => Data::Number(order.0 as i64),
        Reply::Result(_) => Data::Number(-1),
    });
    let envelope = match data {
        Ok(data) => Envelope { code: 0, msg: "success".into(), data: Some(data) },
        Err(error) => Envelope { code: code(&error), msg: error.to_string(), data: None },
    };
    Private(envelope).into_response()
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
fn classic_path() -> Wish {
    Wish::Path { proof: None }
}

/// Buy one unit
#[utoipa::path(post, path = "/miaosha/{path}/do_miaosha", tag = "classic", params(("path" = String, Path), Fields),
    responses((status = 200, description = "`data` is 0: queued", body = Envelope)))]
fn classic_buy(path: &str) -> Wish {
    Wish::Buy { path: path.into(), quantity: Units(1), price: None }
}

/// Get the result
#[utoipa::path(get, path = "/miaosha/result", tag = "classic", params(Fields),
    responses((status = 200, description = "`data` is the order's id, 0 while queued, or -1", body = Envelope)))]
fn classic_result() -> Wish {
    Wish::Result { wait: Duration::ZERO }
}
