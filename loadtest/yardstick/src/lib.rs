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
    /// What a request has before its token.
    credential: &'static str,
}

impl Client {
    pub fn new(addr: SocketAddr) -> Self {
        Self { addr, socket: None, buffer: Vec::with_capacity(16 << 10), credential: "authorization: Bearer " }
    }

    /// Sends tokens as a browser does.
    pub fn with_cookie(addr: SocketAddr) -> Self {
        Self { credential: "sec-fetch-site: same-origin\r\ncookie: seckill_session=", ..Self::new(addr) }
    }

    /// Returns the status and the body; status 0 means that no answer came. A streamed body keeps its chunks' sizes.
    pub async fn call(&mut self, method: &str, target: &str, token: &str) -> (u16, &[u8]) {
        let length = if method == "POST" { "content-length: 0\r\n" } else { "" };
        let request =
            format!("{method} {target} HTTP/1.1\r\nhost: localhost\r\n{}{token}\r\n{length}\r\n", self.credential);
        self.send(&request).await
    }

    /// As [`Client::call`], with a JSON body.
    pub async fn json(&mut self, method: &str, target: &str, token: Option<&str>, body: &Value) -> (u16, &[u8]) {
        let authorization = token.map(|token| format!("{}{token}\r\n", self.credential)).unwrap_or_default();
        let body = body.to_string();
        let request = format!(
            "{method} {target} HTTP/1.1\r\nhost: localhost\r\n{authorization}\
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
            let header = |name: &str| response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            let is_whole = match header("content-length") {
                Some(length) => self.buffer.len() >= body + str::from_utf8(length.value)?.parse::<usize>()?,
                None => self.buffer.ends_with(b"\r\n0\r\n\r\n"),
            };
            if is_whole {
                self.socket.take_if(|_| header("connection").is_some_and(|header| header.value == b"close"));
                return Ok((response.code.context("no status")?, body));
            }
        }
    }
}

/// A top-level field of a JSON body as text; empty if it is missing.
pub fn field(body: &[u8], name: &str) -> String {
    text(serde_json::from_slice::<Value>(body).unwrap_or_default()[name].take())
}

pub fn text(value: Value) -> String {
    match value {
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
