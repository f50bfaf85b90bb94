//! Telling the merchant: events are written with the change that causes them, and a worker delivers them.

use std::{sync::Arc, time::Duration};

use reqwest::{Client, ClientBuilder, Url, header::CONTENT_TYPE, redirect::Policy};
use serde_json::{Value, json};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{Error, Result, Secret};
use crate::{
    domain::{OrderId, PaymentProblem, ReportedPayment},
    store::{OrderRecord, Store, Tx, Webhook},
};

const INTERVAL: Duration = Duration::from_millis(250);
const MAX_IN_FLIGHT: usize = 16;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// After this long, a webhook whose sender has died is sent by another.
const LEASE: Duration = Duration::from_secs(20);
/// The pauses after each failed attempt. They add up to about three days.
const BACK_OFF_S: [u64; 11] = [5, 30, 120, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 86_400];

/// A URL that is sent signed JSON.
#[derive(Clone)]
pub struct Endpoint {
    client: Client,
    url: Url,
    secret: Secret,
}

/// Without `tls` it is for a server next door, on a machine that may have no root certificates.
pub fn http_client(tls: bool) -> ClientBuilder {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs no large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().redirect(Policy::none());
    if tls { client } else { client.tls_certs_only([]).no_proxy() }
}

impl Endpoint {
    pub fn new(url: Url, secret: Secret) -> reqwest::Result<Self> {
        Ok(Self { client: http_client(url.scheme() == "https").timeout(REQUEST_TIMEOUT).build()?, url, secret })
    }

    /// The error has neither the URL, which may hold a secret, nor the answer, which may repeat an address.
    pub async fn send(&self, id: &str, body: String) -> Result<(), String> {
        let request = self.client.post(self.url.clone()).headers(self.secret.sign(id, &body));
        match request.header(CONTENT_TYPE, "application/json").body(body).send().await {
            Ok(answer) if answer.status().is_success() => Ok(()),
            Ok(answer) => Err(format!("HTTP {}", answer.status())),
            Err(error) => Err(format!("{:#}", anyhow::Error::new(error.without_url()))),
        }
    }
}

#[derive(Clone)]
pub(super) struct Outbox {
    pub store: Store,
    pub currency: Arc<str>,
    /// Without a receiver nothing is written, so one that is set up later is not sent old orders.
    pub enabled: bool,
}

impl Outbox {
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

    async fn add(&self, tx: &mut Tx, kind: &str, order_id: &str, data: Value) -> sqlx::Result<()> {
        self.store.webhooks.add_in(tx, kind, &[(order_id.into(), body(kind, data))]).await
    }
}

/// For orders that were just made for buyers who waited, and who may not be looking.
pub(super) async fn report_offers(
    store: &Store,
    tx: &mut Tx,
    orders: std::ops::RangeInclusive<OrderId>,
) -> sqlx::Result<()> {
    const KIND: &str = "order.offered";
    let event = |OrderRecord { order, login, external_id, sku, .. }: OrderRecord| {
        let data = json!({
            "order_id": order.id, "sale_id": order.sale_id, "buyer_id": order.buyer_id, "login": login, "external_id": external_id,
            "sku": sku, "total": order.total(), "pay_by": order.pay_by.and_then(|time| time.format(&Rfc3339).ok()),
        });
        (order.id.to_string(), body(KIND, data))
    };
    let events: Vec<(String, String)> = store.search.range_in(tx, orders).await?.into_iter().map(event).collect();
    store.webhooks.add_in(tx, KIND, &events).await
}

fn body(kind: &str, data: Value) -> String {
    let timestamp = OffsetDateTime::now_utc().format(&Rfc3339).unwrap_or_default();
    json!({"type": kind, "timestamp": timestamp, "data": data}).to_string()
}

/// Runs until dropped. It holds no lock and no connection while it waits for the receiver.
pub(super) async fn deliver(store: Store, endpoint: Endpoint) {
    let mut sending = JoinSet::new();
    loop {
        while sending.try_join_next().is_some() {}
        let room = MAX_IN_FLIGHT - sending.len();
        if room == 0 {
            sending.join_next().await;
            continue;
        }
        let claim = async { Ok::<Vec<Webhook>, Error>(timeout(LEASE, store.webhooks.claim(room, LEASE)).await??) };
        let due = claim.await.unwrap_or_default();
        let idle = due.len() < room;
        for webhook in due {
            sending.spawn(timeout(LEASE, attempt(store.clone(), endpoint.clone(), webhook)));
        }
        if idle {
            sleep(INTERVAL).await;
        }
    }
}

async fn attempt(store: Store, endpoint: Endpoint, webhook: Webhook) -> Result<()> {
    let Err(error) = endpoint.send(&webhook.message_id, webhook.body).await else {
        return Ok(store.webhooks.delivered(webhook.id).await?);
    };
    tracing::warn!(id = webhook.message_id, attempt = webhook.attempts + 1, error, "a webhook failed");
    let pause = BACK_OFF_S.get(webhook.attempts as usize).map(|&seconds| Duration::from_secs(seconds));
    let pause = pause.map(|pause| pause.mul_f64(rand::random_range(1.0..1.2)));
    Ok(store.webhooks.failed(webhook.id, &error, pause).await?)
}
