//! The drill's waitlists and draws: who was promised a turn, and whether turns were kept.

use std::time::{Duration, Instant};

use clap::ValueEnum;
use futures_util::future::join_all;
use reqwest::Method;

use super::{client::Client, crowd::Record};
use crate::domain::DrawRecord;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Race,
    /// A race whose losers join the waitlist
    Waitlist,
    /// A draw that closes while the fault lasts
    Draw,
}

/// An acknowledged place or entry.
pub struct Promise {
    token: String,
    /// The server gave the place at some time between these.
    between: [Instant; 2],
    entry: Option<String>,
}

impl Kind {
    /// Fewer than the buyers, so that the sale sells out and returned units are fought over.
    pub fn stock(self) -> u32 {
        if self == Self::Race { 200 } else { 80 }
    }

    /// How long the crowd keeps arriving, and for a draw also when it closes.
    pub fn span(self) -> Duration {
        Duration::from_millis(if self == Self::Draw { 2500 } else { 5000 })
    }
}

/// Joins the waitlist, or enters the draw.
pub async fn sign_up(client: &Client, sale: u64, token: &str, kind: Kind) -> Option<Promise> {
    let (asked, what) = (Instant::now(), if kind == Kind::Draw { "entry" } else { "waitlist" });
    let answer = client.call(Method::POST, &format!("/api/sales/{sale}/{what}"), token).await;
    let entry = answer.body["entry"].as_str().map(String::from);
    (answer.status == 200).then(|| Promise { token: token.into(), between: [asked, Instant::now()], entry })
}

/// `None` until the draw has been held.
pub async fn record(client: &Client, sale: u64) -> Option<DrawRecord> {
    let answer = client.call(Method::GET, &format!("/api/sales/{sale}/draw"), "").await;
    serde_json::from_value(answer.body).ok().filter(|record: &DrawRecord| record.seed.is_some())
}

/// For a sale at rest.
pub async fn breaches(
    client: &Client,
    sale: u64,
    kind: Kind,
    records: &[Record],
    units_are_free: bool,
) -> Vec<&'static str> {
    let promises: Vec<&Promise> = records.iter().flat_map(|record| &record.promise).collect();
    let results = join_all(promises.iter().map(|promise| client.result(sale, &promise.token))).await;
    let drawn = if kind == Kind::Draw { record(client, sale).await } else { None };
    let ranking = drawn.as_ref().and_then(|record| record.verify().ok());
    let rank = |promise: &Promise| ranking?.iter().position(|entry| Some(entry) == promise.entry.as_ref());
    let was_ahead = |one: &Promise, other: &Promise| {
        if kind == Kind::Draw { rank(one) < rank(other) } else { one.between[1] < other.between[0] }
    };
    // A sale's order ids rise, and no order is last of all.
    let turns: Vec<(&Promise, u64)> = promises
        .iter()
        .zip(&results)
        .map(|(promise, result)| (*promise, result.text("order_id").parse().unwrap_or(u64::MAX)))
        .collect();

    let mut found = Vec::new();
    found.extend((kind == Kind::Draw && ranking.is_none()).then_some("the draw has no record that verifies"));
    for (&(promise, order), result) in turns.iter().zip(&results) {
        let is_known = ["ordered", "waiting", "rejected"].contains(&result.text("status"))
            && (kind != Kind::Draw || rank(promise).is_some());
        found.extend((!is_known).then_some("an acknowledged place or entry is gone"));
        found.extend((order == u64::MAX && units_are_free).then_some("a buyer waits while units are free"));
        found.extend(
            turns
                .iter()
                .any(|&(other, its_order)| was_ahead(promise, other) && its_order < order)
                .then_some("a buyer was passed over"),
        );
    }
    found
}
