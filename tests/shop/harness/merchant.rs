//! The merchant's side: a checkout that calls back, and a warehouse that receives webhooks.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::Arc,
};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use reqwest::Method;

use super::*;

pub const PAYMENT_SECRET: &str = "whsec_cGF5bWVudCBzZWNyZXQgZm9yIHRlc3Rz";
pub const WEBHOOK_SECRET: &str = "whsec_d2ViaG9vayBzZWNyZXQgZm9yIHRlc3Rz";

impl Setup {
    pub fn with_checkout() -> Self {
        Self::with(&[
            ("SECKILL_PAYMENT_SECRET", PAYMENT_SECRET),
            ("SECKILL_CHECKOUT_URL", "https://pay.example/start?shop=1"),
            ("SECKILL_PUBLIC_URL", "http://shop.example"),
        ])
    }

    pub fn and(mut self, name: &'static str, value: &str) -> Self {
        self.settings.push((name, value.into()));
        self
    }

    pub fn reporting_to(self, warehouse: &Warehouse) -> Self {
        self.and("SECKILL_WEBHOOK_URL", &warehouse.url).and("SECKILL_WEBHOOK_SECRET", WEBHOOK_SECRET)
    }
}

pub fn now_s() -> i64 {
    OffsetDateTime::now_utc().unix_timestamp()
}

impl Client {
    pub async fn signed_callback(&self, timestamp: i64, signature: &str, body: &str) -> Answer {
        let signed = self.header("webhook-id", "msg_1").header("webhook-timestamp", &timestamp.to_string());
        let request = signed.header("webhook-signature", signature).request(Method::POST, "/api/payments/callback");
        Answer::of(request.header("content-type", "application/json").body(body.to_owned())).await
    }

    pub async fn callback(&self, kind: &str, data: Value) -> Answer {
        let (body, now) = (json!({"type": kind, "data": data}).to_string(), now_s());
        let signature = standardwebhooks::Webhook::new(PAYMENT_SECRET).unwrap().sign("msg_1", now, body.as_bytes());
        self.anonymous().signed_callback(now, &signature.unwrap(), &body).await
    }

    pub async fn pay(&self, order: &str, payment_id: &str, amount: u64) -> Answer {
        self.callback("payment.succeeded", json!({"order_id": order, "payment_id": payment_id, "amount": amount})).await
    }

    pub async fn status(&self, order: &str) -> Value {
        self.get(&format!("/api/orders/{order}")).await.expect(200)["status"].take()
    }

    pub async fn act(&self, path: &str) -> Answer {
        self.send(Method::POST, path).await
    }

    /// Every item of a list. `path` ends with `?` or `&`.
    pub async fn all(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let mut page = self.get(&format!("{path}limit=100{query}")).await.expect(200);
            items.append(page["items"].as_array_mut().unwrap());
            cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
        }
        items
    }
}

/// Asks the `standardwebhooks` package from npm. Panics if it refuses.
pub fn reference(request: Value) -> Value {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/js/signatures.js"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = node.spawn().expect("no node: run scripts/test");
    child.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).expect("the reference implementation refused")
}

#[derive(Clone)]
pub struct Warehouse {
    url: String,
    /// What it answers. With `None` it never does.
    pub answer: Arc<Mutex<Option<u16>>>,
    pub received: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Warehouse {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook?key=hunter2", listener.local_addr().unwrap());
        let warehouse = Self { url, answer: Arc::new(Some(200).into()), received: Arc::default() };
        let Self { answer, received, .. } = warehouse.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let status = *answer.lock();
            received.lock().push((headers, body));
            match status {
                Some(status) => StatusCode::from_u16(status).unwrap(),
                None => std::future::pending().await,
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        warehouse
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events =
            self.received.lock().iter().map(|(_, body)| serde_json::from_str(body).unwrap()).collect::<Vec<Value>>();
        events.into_iter().filter(|event| event["type"] == kind).map(|mut event| event["data"].take()).collect()
    }

    pub async fn event(&self, kind: &str) -> Value {
        within(10.0, kind, async || !self.events(kind).is_empty()).await;
        self.events(kind).remove(0)
    }
}
