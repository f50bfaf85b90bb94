//! What the merchant is told. An event is written with the change that causes it.

use std::{ops::RangeInclusive, sync::Arc};

use serde_json::{Value, json};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::{
    domain::{OrderId, PaymentProblem, ReportedPayment},
    store::{OrderRecord, Store, Tx},
};

#[derive(Clone)]
pub struct Events {
    pub store: Store,
    pub currency: Arc<str>,
    /// Without a receiver nothing is written, so one that is set up later is not sent old orders.
    pub enabled: bool,
}

impl Events {
    pub async fn order_event(
        &self,
        tx: &mut Tx,
        kind: &str,
        id: OrderId,
        payment_id: Option<&str>,
    ) -> sqlx::Result<()> {
        if !self.enabled {
            return Ok(());
        }
        let record = self.store.search.get_in(tx, id).await?;
        let order = &record.order;
        let data = json!({
            "order_id": id, "sale_id": order.sale_id, "status": order.status, "payment_id": payment_id,
            "buyer_id": order.buyer_id, "login": record.login, "external_id": record.external_id,
            "sku": record.sku, "quantity": order.quantity, "total": order.total(), "currency": *self.currency,
            "restocked": order.released, "delivery": record.delivery(),
        });
        self.add(tx, kind, &id.to_string(), data).await
    }

    pub async fn refund_due(
        &self,
        tx: &mut Tx,
        payment: &ReportedPayment,
        problem: PaymentProblem,
    ) -> sqlx::Result<()> {
        if !self.enabled {
            return Ok(());
        }
        let ReportedPayment { payment_id, order_id, amount, .. } = payment;
        let data = json!({
            "order_id": order_id, "payment_id": payment_id, "amount": amount, "currency": *self.currency, "problem": problem,
        });
        self.add(tx, "payment.refund_due", order_id, data).await
    }

    /// For orders that were just made for buyers who waited, and who may not be looking.
    pub async fn offers(&self, tx: &mut Tx, orders: RangeInclusive<OrderId>) -> sqlx::Result<()> {
        const KIND: &str = "order.offered";
        if !self.enabled {
            return Ok(());
        }
        let event = |OrderRecord { order, login, external_id, sku, .. }: OrderRecord| {
            let data = json!({
                "order_id": order.id, "sale_id": order.sale_id, "buyer_id": order.buyer_id, "login": login, "external_id": external_id,
                "sku": sku, "total": order.total(), "pay_by": order.pay_by.and_then(|time| time.format(&Rfc3339).ok()),
            });
            (order.id.to_string(), body(KIND, data))
        };
        let events: Vec<(String, String)> =
            self.store.search.range_in(tx, orders).await?.into_iter().map(event).collect();
        self.store.webhooks.add_in(tx, KIND, &events).await
    }

    async fn add(&self, tx: &mut Tx, kind: &str, order_id: &str, data: Value) -> sqlx::Result<()> {
        self.store.webhooks.add_in(tx, kind, &[(order_id.into(), body(kind, data))]).await
    }
}

fn body(kind: &str, data: Value) -> String {
    let timestamp = OffsetDateTime::now_utc().format(&Rfc3339).unwrap_or_default();
    json!({"type": kind, "timestamp": timestamp, "data": data}).to_string()
}
