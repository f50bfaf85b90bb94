//! The three ways to buy. Each answer is given as the API would give it: a status, and a word.

use std::net::SocketAddr;

use clap::ValueEnum;
use serde::Deserialize;
use serde_json::Value;
use yardstick::{Client, field, text};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Protocol {
    /// The API, with a Bearer token.
    Bearer,
    /// The API as the storefront's script calls it, with the session cookie.
    Cookie,
    /// `/miaosha`, with the session cookie.
    Classic,
}

#[derive(Deserialize)]
struct Envelope {
    code: u32,
    data: Value,
}

impl Protocol {
    pub fn client(self, addr: SocketAddr) -> Client {
        if self == Self::Bearer { Client::new(addr) } else { Client::with_cookie(addr) }
    }

    /// The word is the path, or the refusal's code.
    pub async fn path(self, client: &mut Client, sale: u64, token: &str) -> (u16, String) {
        if self == Self::Classic {
            return classic(client.call("GET", &format!("/miaosha/path?goodsId={sale}"), token).await, 200);
        }
        let (status, body) = client.call("GET", &format!("/api/sales/{sale}/path"), token).await;
        (status, field(body, if status == 200 { "path" } else { "code" }))
    }

    /// The word is the refusal's code.
    pub async fn buy(self, client: &mut Client, sale: u64, path: &str, token: &str) -> (u16, String) {
        let target = match self {
            Self::Bearer => format!("/api/sales/{sale}/buy/{path}"),
            Self::Cookie => format!("/api/sales/{sale}/buy/{path}?quantity=1"),
            Self::Classic => format!("/miaosha/{path}/do_miaosha?goodsId={sale}"),
        };
        let answer = client.call("POST", &target, token).await;
        if self == Self::Classic { classic(answer, 202) } else { (answer.0, refusal(answer)) }
    }

    /// The word is the result's status. The order's id follows it.
    pub async fn result(self, client: &mut Client, sale: u64, token: &str) -> (u16, String, String) {
        let target = match self {
            Self::Bearer => format!("/api/sales/{sale}/result"),
            Self::Cookie => format!("/api/sales/{sale}/result?wait=0"),
            Self::Classic => format!("/miaosha/result?goodsId={sale}"),
        };
        let (status, body) = client.call("GET", &target, token).await;
        if self != Self::Classic {
            return (status, field(body, "status"), field(body, "order_id"));
        }
        let (status, order) = classic((status, body), 200);
        let word = match order.as_str() {
            "-1" => "none",
            "0" => "queued",
            _ => "ordered",
        };
        (status, word.into(), order)
    }
}

pub fn refusal((status, body): (u16, &[u8])) -> String {
    if status >= 400 { field(body, "code") } else { String::new() }
}

fn classic((status, body): (u16, &[u8]), success: u16) -> (u16, String) {
    let Ok(Envelope { code, data }) = serde_json::from_slice(body) else { return (status.max(500), String::new()) };
    match code {
        0 => (success, text(data)),
        500_100 => (503, "unavailable".into()),
        500_210 => (401, "unauthenticated".into()),
        500_500 => (409, "sold_out".into()),
        other => (409, other.to_string()),
    }
}
