//! One buyer: what they mean to do, and their own record of what they were told.

use std::time::{Duration, Instant};

use rand::{RngExt, rngs::StdRng};
use reqwest::Method;
use tokio::time::sleep;

use super::{
    PATIENCE,
    client::{Answer, Client},
    fairness::{Kind, Promise, sign_up},
};

/// How long a buyer who waits keeps looking. An order that comes later expires, and the next gets a turn.
const WATCH: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Plan {
    token: String,
    kind: Kind,
    arrives_after: Duration,
    /// How long they look at their order. Sometimes it is past the deadline.
    hesitates: Duration,
    pays: bool,
    cancels: bool,
}

#[derive(Default)]
pub struct Record {
    /// They got a 202.
    pub accepted: bool,
    pub promise: Option<Promise>,
    /// Each result that they were given, in order.
    pub results: Vec<String>,
    pub order: Option<String>,
    pub payment_acknowledged: bool,
    pub cancellation_acknowledged: bool,
    pub signed_out: bool,
    pub unanswered: usize,
}

impl Plan {
    pub fn draw(token: &str, kind: Kind, rng: &mut StdRng) -> Self {
        Self {
            token: token.into(),
            kind,
            arrives_after: kind.span().mul_f64(rng.random()),
            hesitates: Duration::from_millis(rng.random_range(0..3500)),
            pays: rng.random_bool(0.6),
            cancels: rng.random_bool(0.25),
        }
    }

    pub async fn act(self, client: Client, sale: u64) -> Record {
        sleep(self.arrives_after).await;
        let mut record = Record::default();
        let (bought, was_sent) =
            client.buy(sale, &self.token).await.map_or_else(|path| (path, false), |buy| (buy, true));
        record.accepted = record.hear(&bought).status == 202;
        if self.kind == Kind::Draw || (self.kind == Kind::Waitlist && bought.text("code") == "sold_out") {
            record.promise = sign_up(&client, sale, &self.token, self.kind).await;
        }
        if !(record.accepted || record.promise.is_some() || (was_sent && bought.is_unknown())) {
            return record;
        }
        let (deadline, watched) = (Instant::now() + 3 * PATIENCE, Instant::now() + WATCH);
        let is_open =
            |last: &String| last == "queued" || (["waiting", "entered"].contains(&&**last) && Instant::now() < watched);
        while record.results.last().is_none_or(is_open) && Instant::now() < deadline {
            let answer = client.result(sale, &self.token).await;
            if record.hear(&answer).status == 200 {
                record.results.push(answer.text("status").into());
                record.order = answer.body["order_id"].as_str().map(String::from);
            }
            sleep(RETRY_PAUSE).await;
        }
        let Some(order) = record.order.clone() else { return record };
        sleep(self.hesitates).await;
        if self.cancels {
            let answer = client.call(Method::POST, &format!("/api/orders/{order}/cancel"), &self.token).await;
            record.cancellation_acknowledged = record.hear(&answer).status == 200;
        }
        // As a provider does, until it is heard.
        while self.pays && !record.payment_acknowledged && Instant::now() < deadline {
            record.payment_acknowledged = record.hear(&client.pay(&order).await).status == 204;
            sleep(RETRY_PAUSE).await;
        }
        record
    }
}

impl Record {
    fn hear<'a>(&mut self, answer: &'a Answer) -> &'a Answer {
        self.signed_out |= answer.status == 401;
        self.unanswered += usize::from(answer.status == 0);
        answer
    }
}
