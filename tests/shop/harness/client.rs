use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use super::{Node, within};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    port: u16,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Answer {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = String::from_utf8_lossy(&response.bytes().await.unwrap()).into_owned();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    /// The status, and the problem's code if it has one: `202`, `409 sold_out`.
    pub fn label(&self) -> String {
        format!("{} {}", self.status, self.body["code"].as_str().unwrap_or_default()).trim_end().into()
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.body
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Client {
    pub fn new(port: u16) -> Self {
        #[expect(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        Self { http: http.timeout(std::time::Duration::from_secs(60)).build().unwrap(), port, headers: vec![] }
    }

    pub fn on(&self, node: &Node) -> Self {
        Self { port: node.port, ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { headers: vec![], ..self.clone() }
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn token(&self) -> &str {
        self.headers.iter().find_map(|(_, value)| value.strip_prefix("Bearer ")).unwrap()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("http://127.0.0.1:{}{path}", self.port));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn send(&self, method: Method, path: &str) -> Answer {
        Answer::of(self.request(method, path)).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        Answer::of(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn register(&self, login: &str, password: &str) -> Answer {
        self.post("/api/accounts", json!({"login": login, "password": password})).await
    }

    pub async fn try_sign_in(&self, login: &str, password: &str) -> Answer {
        self.post("/api/sessions", json!({"login": login, "password": password})).await
    }

    pub async fn sign_in(&self, login: &str, password: &str) -> Self {
        self.bearer(self.try_sign_in(login, password).await.expect(201)["token"].as_str().unwrap())
    }

    pub async fn try_path(&self, sale: u64) -> Answer {
        self.get(&format!("/api/sales/{sale}/path")).await
    }

    pub async fn path(&self, sale: u64) -> String {
        self.try_path(sale).await.expect(200)["path"].as_str().unwrap().into()
    }

    pub async fn buy_with(&self, sale: u64, path: &str) -> Answer {
        self.send(Method::POST, &format!("/api/sales/{sale}/buy/{path}")).await
    }

    /// The buy's answer, or the path's if there was no path.
    pub async fn buy(&self, sale: u64) -> Answer {
        let answer = self.try_path(sale).await;
        match answer.body["path"].as_str() {
            Some(path) => self.buy_with(sale, path).await,
            None => answer,
        }
    }

    pub async fn result(&self, sale: u64) -> Answer {
        self.get(&format!("/api/sales/{sale}/result")).await
    }

    /// The first result that is neither `queued` nor a refusal.
    pub async fn settled(&self, sale: u64) -> Value {
        let mut result = Value::Null;
        within(30.0, "a result", async || {
            let answer = self.get(&format!("/api/sales/{sale}/result?wait=5")).await;
            result = answer.body;
            answer.status == 200 && result["status"] != "queued"
        })
        .await;
        result
    }

    /// Buys one unit and returns the order's id.
    pub async fn order(&self, sale: u64) -> String {
        self.buy(sale).await.expect(202);
        self.settled(sale).await["order_id"].as_str().unwrap().into()
    }
}
