//! Standard Webhooks signatures: on callbacks, on webhooks, and on links to the checkout.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName},
};
use serde::{Deserialize, Serialize};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};
use time::OffsetDateTime;

use crate::domain::{Money, Order};

const MIN_KEY_BYTES: usize = 16;

#[derive(Clone)]
pub struct Secret(Arc<Webhook>);

/// The query that a buyer brings to the checkout.
#[derive(Serialize, Deserialize)]
pub struct CheckoutLink {
    pub order_id: String,
    pub amount: Money,
    pub currency: String,
    pub return_url: String,
    pub timestamp: i64,
    pub signature: String,
}

impl Secret {
    /// `whsec_` and the key in base64.
    pub fn parse(text: &str) -> Option<Self> {
        let key = STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok()?;
        Webhook::from_bytes(Some(key).filter(|key| key.len() >= MIN_KEY_BYTES)?).ok().map(Arc::new).map(Self)
    }

    /// The three headers for sending `body` now.
    pub fn sign(&self, id: &str, body: &str) -> HeaderMap {
        let timestamp = OffsetDateTime::now_utc().unix_timestamp();
        headers(id, timestamp, &self.signature(id, timestamp, body))
    }

    /// False too if it was signed more than five minutes from now.
    pub fn has_signed(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        // The library subtracts the timestamp unchecked.
        let is_plain = |value: &reqwest::header::HeaderValue| value.as_bytes().iter().all(u8::is_ascii_digit);
        headers.get(HEADER_WEBHOOK_TIMESTAMP).is_some_and(is_plain) && self.0.verify(body, headers).is_ok()
    }

    fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        self.0.sign(id, timestamp, body.as_bytes()).expect("a string is UTF-8")
    }
}

fn headers(id: &str, timestamp: i64, signature: &str) -> HeaderMap {
    let timestamp = timestamp.to_string();
    let fields =
        [(HEADER_WEBHOOK_ID, id), (HEADER_WEBHOOK_TIMESTAMP, &timestamp), (HEADER_WEBHOOK_SIGNATURE, signature)];
    fields.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value.parse().ok()?))).collect()
}

impl CheckoutLink {
    pub fn new(secret: &Secret, order: &Order, currency: &str, return_url: String) -> Self {
        let (order_id, timestamp) = (order.id.to_string(), OffsetDateTime::now_utc().unix_timestamp());
        let mut link = Self {
            order_id,
            amount: order.total(),
            currency: currency.into(),
            return_url,
            timestamp,
            signature: String::new(),
        };
        link.signature = secret.signature(&link.order_id, timestamp, &link.payload());
        link
    }

    /// JSON, which is what Standard Webhooks libraries expect, but an array: a buyer sees this signature, and it must
    /// not pass for a callback's.
    fn payload(&self) -> String {
        serde_json::json!([self.amount, self.currency, self.return_url]).to_string()
    }

    pub fn is_signed_by(&self, secret: &Secret) -> bool {
        secret.has_signed(&headers(&self.order_id, self.timestamp, &self.signature), self.payload().as_bytes())
    }

    /// Keeps any query that `checkout` has.
    pub fn at(&self, checkout: &Url) -> Url {
        let mut url = checkout.clone();
        self.serialize(serde_urlencoded::Serializer::new(&mut url.query_pairs_mut())).expect("a link is plain data");
        url
    }
}
