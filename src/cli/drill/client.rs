//! The shop from outside, through something like a load balancer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::Context;
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::shop::{self, Secret};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
const NO_NODE: usize = usize::MAX;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    ports: [u16; 2],
    only: Option<usize>,
    /// The node that is out of rotation.
    drained: Arc<AtomicUsize>,
    secret: Secret,
    admin: String,
}

pub struct Answer {
    /// 0 if none came.
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    /// Whether what was asked may or may not have happened.
    pub fn is_unknown(&self) -> bool {
        self.status == 0 || self.status >= 500
    }
}

impl Client {
    pub async fn sign_in(ports: [u16; 2], secret: Secret, login: &str, password: &str) -> anyhow::Result<Self> {
        // A connection for each request, so that one that fails was cut and not merely idle.
        let http = shop::http_client(false).timeout(REQUEST_TIMEOUT).pool_max_idle_per_host(0).build()?;
        let client = Self { http, ports, only: None, drained: Arc::new(NO_NODE.into()), secret, admin: String::new() };
        let session = client.create("/api/sessions", json!({"login": login, "password": password})).await?;
        Ok(Self { admin: session.text("token").into(), ..client })
    }

    pub fn only(&self, node: usize) -> Self {
        Self { only: Some(node), ..self.clone() }
    }

    pub fn drain(&self, node: Option<usize>) {
        self.drained.store(node.unwrap_or(NO_NODE), SeqCst);
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let any = rand::random_range(0..2);
        let node = self.only.unwrap_or(if any == self.drained.load(SeqCst) { 1 - any } else { any });
        self.http
            .request(method, format!("http://127.0.0.1:{}{path}", self.ports[node]))
            .header(CONTENT_TYPE, "application/json")
    }

    pub async fn call(&self, method: Method, path: &str, token: &str) -> Answer {
        send(self.request(method, path).bearer_auth(token)).await
    }

    async fn create(&self, path: &str, body: Value) -> anyhow::Result<Answer> {
        let answer = send(self.request(Method::POST, path).bearer_auth(&self.admin).body(body.to_string())).await;
        anyhow::ensure!(answer.status == 201, "POST {path} answered {} {}", answer.status, answer.body);
        Ok(answer)
    }

    /// With `draw_in`, a draw that closes after that long.
    pub async fn open_sale(
        &self,
        stock: u32,
        pay_within_seconds: Option<u32>,
        draw_in: Option<Duration>,
    ) -> anyhow::Result<u64> {
        let goods = json!({"sku": format!("{:x}", rand::random::<u64>()), "name": "Drill", "price": 1});
        let (now, day) = (OffsetDateTime::now_utc(), Duration::from_secs(86_400));
        let [starts_at, ends_at] = [now - day, now + draw_in.unwrap_or(day)].map(|time| time.format(&Rfc3339).ok());
        let sale = json!({
            "goods_id": self.create("/api/admin/goods", goods).await?.body["id"], "price": 1, "stock": stock,
            "starts_at": starts_at, "ends_at": ends_at, "pay_within_seconds": pay_within_seconds,
            "mode": draw_in.map_or("race", |_| "draw"),
        });
        self.create("/api/admin/sales", sale).await?.body["id"].as_u64().context("a sale has no id")
    }

    /// The buy's answer; or the path's, as an error, if there was no path.
    pub async fn buy(&self, sale: u64, token: &str) -> Result<Answer, Answer> {
        let path = self.call(Method::GET, &format!("/api/sales/{sale}/path"), token).await;
        if path.status != 200 {
            return Err(path);
        }
        Ok(self.call(Method::POST, &format!("/api/sales/{sale}/buy/{}", path.text("path")), token).await)
    }

    pub async fn result(&self, sale: u64, token: &str) -> Answer {
        self.call(Method::GET, &format!("/api/sales/{sale}/result?wait=1"), token).await
    }

    pub async fn wins(&self, sale: u64, token: &str) -> bool {
        self.buy(sale, token).await.is_ok_and(|answer| answer.status == 202)
            && self.result(sale, token).await.text("status") == "ordered"
    }

    /// The payment's id is the order's.
    pub async fn pay(&self, order: &str) -> Answer {
        let body = json!({"type": "payment.succeeded", "data": {"order_id": order, "payment_id": order, "amount": 1}})
            .to_string();
        send(self.request(Method::POST, "/api/payments/callback").headers(self.secret.sign(order, &body)).body(body))
            .await
    }
}

async fn send(request: RequestBuilder) -> Answer {
    let exchange = async {
        let response = request.send().await?;
        let status = response.status().as_u16();
        reqwest::Result::Ok(Answer {
            status,
            body: serde_json::from_slice(&response.bytes().await?).unwrap_or_default(),
        })
    };
    exchange.await.unwrap_or(Answer { status: 0, body: Value::Null })
}
