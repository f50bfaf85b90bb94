//! The payment provider's callback, and what operators do about money and webhooks.

use axum::{
    extract::{Request, State},
    http::StatusCode,
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{List, Private};
use crate::{
    domain::{Actor, Delivery, Invalid, Money, Payment, ReportedPayment},
    shop::{Error, Result, Webhook},
    web::{
        App,
        caller::Admin,
        extract::{self, Paging, Path, Query},
    },
};

pub fn router() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(payment_callback))
        .routes(routes!(list_refunds))
        .routes(routes!(settle_refund))
        .routes(routes!(list_failed_webhooks))
        .routes(routes!(retry_webhook))
}

#[derive(Deserialize)]
struct Kind {
    r#type: String,
}

#[derive(Deserialize, ToSchema)]
struct Callback {
    /// `payment.succeeded` or `payment.refunded`. Other types are acknowledged and ignored.
    r#type: String,
    data: CallbackData,
}

#[derive(Deserialize, ToSchema)]
struct CallbackData {
    payment_id: String,
    /// Optional in a refund.
    order_id: Option<String>,
    /// Optional in a refund.
    amount: Option<Money>,
    /// Replaces what the buyer entered. If it is not valid, the payment still counts.
    #[schema(value_type = Option<Delivery>)]
    delivery: Option<serde_json::Value>,
}

/// Report a payment or a refund
///
/// Signed with `SECKILL_PAYMENT_SECRET`, as the Standard Webhooks specification says. Send it until it gets a 2xx.
#[utoipa::path(post, path = "/api/payments/callback", tag = "payments", security(()), request_body = Callback,
    params(("webhook-id" = String, Header), ("webhook-timestamp" = i64, Header), ("webhook-signature" = String, Header)),
    responses(
    (status = 204, description = "Recorded: the order is paid, or the payment is due for refund"),
    (status = 401, description = "The signature is wrong or over five minutes old, or no secret is set"),
    (status = 404, description = "A refund of a payment that was not reported yet"),
    (status = 409, description = "`payment_conflict`: this `payment_id` came with another order or amount before"),
))]
async fn payment_callback(State(app): State<App>, request: Request) -> Result<StatusCode> {
    let headers = request.headers().clone();
    let body = extract::body(request).await?;
    app.shop.payment_secret().filter(|secret| secret.has_signed(&headers, &body)).ok_or(Error::BadSignature)?;
    if !matches!(extract::parse_json::<Kind>(&body)?.r#type.as_str(), "payment.succeeded" | "payment.refunded") {
        return Ok(StatusCode::NO_CONTENT);
    }
    let Callback { r#type, data: CallbackData { payment_id, order_id, amount, delivery } } =
        extract::parse_json(&body)?;
    if r#type == "payment.refunded" {
        app.shop.lifecycle.receive_refund(&payment_id, amount).await?;
        return Ok(StatusCode::NO_CONTENT);
    }
    let missing = |field: &str| Invalid::new(field, "is missing");
    let (order_id, amount) = (order_id.ok_or(missing("data.order_id"))?, amount.ok_or(missing("data.amount"))?);
    let mut payment = ReportedPayment::new(&payment_id, &order_id, amount)?;
    if let Some(given) = delivery {
        payment.delivery = serde_json::from_value(given).ok().and_then(|delivery: Delivery| delivery.checked().ok());
        if payment.delivery.is_none() {
            tracing::warn!(order = payment.order_id, "a payment's delivery details are not valid, and are left out");
        }
    }
    app.shop.lifecycle.receive_payment(&payment).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the payments that are due for refund
#[utoipa::path(get, path = "/api/admin/refunds", tag = "payments", params(Paging),
    responses((status = 200, description = "A page, newest first", body = List<Payment>)))]
async fn list_refunds(
    State(app): State<App>,
    _: Admin,
    Query(paging): Query<Paging>,
) -> Result<Private<List<Payment>>> {
    let (before, limit) = paging.checked()?;
    Ok(Private(List::of(app.shop.lifecycle.refunds_due(before, limit).await?, |payment| payment)))
}

/// Say that a payment due for refund was given back
#[utoipa::path(post, path = "/api/admin/refunds/{payment_id}/settle", tag = "payments",
    params(("payment_id" = String, Path)), responses((status = 200, description = "The payment", body = Payment)))]
async fn settle_refund(
    State(app): State<App>,
    Admin(by): Admin,
    Path(payment_id): Path<String>,
) -> Result<Private<Payment>> {
    Ok(Private(app.shop.lifecycle.settle_refund(&payment_id, Actor::Admin(by)).await?))
}

/// List the webhooks whose delivery has failed so far
#[utoipa::path(get, path = "/api/admin/webhooks", tag = "payments", params(Paging),
    responses((status = 200, description = "A page, newest first", body = List<Webhook>)))]
async fn list_failed_webhooks(
    State(app): State<App>,
    _: Admin,
    Query(paging): Query<Paging>,
) -> Result<Private<List<Webhook>>> {
    let (before, limit) = paging.checked()?;
    Ok(Private(List::of(app.shop.orders.failed_webhooks(before, limit).await?, |webhook| webhook)))
}

/// Send a webhook again now
#[utoipa::path(post, path = "/api/admin/webhooks/{id}/retry", tag = "payments", params(("id" = String, Path)),
    responses((status = 202, description = "A worker will send it within a second")))]
async fn retry_webhook(State(app): State<App>, _: Admin, Path(id): Path<String>) -> Result<StatusCode> {
    app.shop.orders.retry_webhook(&id).await.map(|()| StatusCode::ACCEPTED)
}
