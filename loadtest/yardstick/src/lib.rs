//! A minimal HTTP/1.1 client. It shares cores with the server it measures, so it does as little as it can.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Keeps a caller from spinning against a server that is down.
const FAILURE_PAUSE: Duration = Duration::from_millis(200);

/// One keep-alive connection, opened on first use and again after a failure.
pub struct Client {
    addr: SocketAddr,
    socket: Option<TcpStream>,
    buffer: Vec<u8>,
}

impl Client {
    pub fn new(addr: SocketAddr) -> Self {
        Self { addr, socket: None, buffer: Vec::with_capacity(16 << 10) }
    }

    /// Returns the status and the body; status 0 means that no answer came.
    pub async fn call(&mut self, method: &str, target: &str, token: &str) -> (u16, &[u8]) {
        let length = if method == "POST" { "content-length: 0\r\n" } else { "" };
        let request =
            format!("{method} {target} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n{length}\r\n");
        self.send(&request).await
    }

    /// As [`Client::call`], for a POST with a JSON body.
    pub async fn post(&mut self, target: &str, token: Option<&str>, body: &Value) -> (u16, &[u8]) {
        let authorization = token.map(|token| format!("authorization: Bearer {token}\r\n")).unwrap_or_default();
        let body = body.to_string();
        let request = format!(
            "POST {target} HTTP/1.1\r\nhost: localhost\r\n{authorization}\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.send(&request).await
    }

    async fn send(&mut self, request: &str) -> (u16, &[u8]) {
        match timeout(REQUEST_TIMEOUT, self.exchange(request.as_bytes())).await {
            Ok(Ok((status, body))) => (status, &self.buffer[body..]),
            _ => {
                self.socket = None;
                sleep(FAILURE_PAUSE).await;
                (0, &[])
            }
        }
    }

    async fn exchange(&mut self, request: &[u8]) -> anyhow::Result<(u16, usize)> {
        let socket = match &mut self.socket {
            Some(socket) => socket,
            none => none.insert(TcpStream::connect(self.addr).await?),
        };
        socket.write_all(request).await?;
        self.buffer.clear();
        loop {
            ensure!(socket.read_buf(&mut self.buffer).await? > 0, "closed");
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut response = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(body) = response.parse(&self.buffer)? else { continue };
            let length = response.headers.iter().find(|h| h.name.eq_ignore_ascii_case("content-length"));
            let length: usize = str::from_utf8(length.context("no content-length")?.value)?.parse()?;
            if self.buffer.len() >= body + length {
                return Ok((response.code.context("no status")?, body));
            }
        }
    }
}

/// A top-level field of a JSON body as text; empty if it is missing.
pub fn field(body: &[u8], name: &str) -> String {
    match serde_json::from_slice::<Value>(body).unwrap_or_default()[name].take() {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn median(samples: &[f64]) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2.0)
}
