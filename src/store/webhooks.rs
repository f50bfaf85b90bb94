//! The outbox of webhooks.

use std::time::Duration;

use dao_cache::Tx;
use serde::Serialize;
use sqlx::{FromRow, MySqlPool, QueryBuilder};
use time::OffsetDateTime;
use utoipa::ToSchema;

use crate::domain::OrderId;

#[derive(Clone)]
pub struct Webhooks(pub(super) MySqlPool);

/// A webhook that has not been delivered.
#[derive(Serialize, ToSchema, FromRow)]
pub struct Webhook {
    #[serde(skip)]
    pub id: u64,
    /// The `webhook-id` header, the same in every attempt.
    #[serde(rename = "id")]
    pub message_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub order_id: String,
    #[serde(skip)]
    pub body: String,
    pub attempts: u32,
    pub last_error: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    /// Null once only a retry by hand will send it.
    #[serde(with = "time::serde::rfc3339::option")]
    pub next_attempt_at: Option<OffsetDateTime>,
}

impl Webhooks {
    /// Each event is an order's id and a body.
    pub async fn add_in(&self, tx: &mut Tx, kind: &str, events: &[(String, String)]) -> sqlx::Result<()> {
        for events in events.chunks(500) {
            let mut insert = QueryBuilder::new("INSERT INTO webhooks (message_id, kind, order_id, body) ");
            insert.push_values(events, |mut row, (order_id, body)| {
                row.push_bind(format!("msg_{:032x}", rand::random::<u128>()))
                    .push_bind(kind)
                    .push_bind(order_id)
                    .push_bind(body);
            });
            insert.build().persistent(events.len() == 1).execute(&mut **tx).await?;
        }
        Ok(())
    }

    /// Takes webhooks that are due, each order's in turn. Nobody else takes them for `lease`, unless their fate is
    /// recorded before.
    pub async fn claim(&self, count: usize, lease: Duration) -> sqlx::Result<Vec<Webhook>> {
        let select = sqlx::query_as(
            "SELECT * FROM webhooks w WHERE next_attempt_at <= NOW(6) AND NOT EXISTS (SELECT 1 FROM webhooks earlier \
             WHERE earlier.order_id = w.order_id AND earlier.id < w.id AND earlier.next_attempt_at IS NOT NULL) \
             ORDER BY next_attempt_at LIMIT ?",
        );
        let (due, mut claimed): (Vec<Webhook>, _) = (select.bind(count as u64).fetch_all(&self.0).await?, Vec::new());
        for webhook in due {
            let update = sqlx::query(
                "UPDATE webhooks FORCE INDEX (PRIMARY) SET next_attempt_at = NOW(6) + INTERVAL ? SECOND \
                 WHERE id = ? AND next_attempt_at <= NOW(6)",
            );
            if update.bind(lease.as_secs()).bind(webhook.id).execute(&self.0).await?.rows_affected() == 1 {
                claimed.push(webhook);
            }
        }
        Ok(claimed)
    }

    pub async fn delivered(&self, id: u64) -> sqlx::Result<()> {
        sqlx::query("DELETE FROM webhooks WHERE id = ?").bind(id).execute(&self.0).await.map(drop)
    }

    pub async fn failed(&self, id: u64, error: &str, retry_in: Option<Duration>) -> sqlx::Result<()> {
        let update = sqlx::query(
            "UPDATE webhooks SET attempts = attempts + 1, last_error = LEFT(?, 300), \
             next_attempt_at = NOW(6) + INTERVAL ? SECOND WHERE id = ?",
        );
        update.bind(error).bind(retry_in.map(|wait| wait.as_secs())).bind(id).execute(&self.0).await.map(drop)
    }

    /// Returns whether it is still undelivered.
    pub async fn retry_now(&self, message_id: &str) -> sqlx::Result<bool> {
        let update = sqlx::query("UPDATE webhooks SET next_attempt_at = NOW(6) WHERE message_id = ?");
        Ok(update.bind(message_id).execute(&self.0).await?.rows_affected() == 1)
    }

    pub async fn failures(&self, before: u64, limit: u32) -> sqlx::Result<Vec<Webhook>> {
        let select = sqlx::query_as("SELECT * FROM webhooks WHERE attempts > 0 AND id < ? ORDER BY id DESC LIMIT ?");
        select.bind(before).bind(limit).fetch_all(&self.0).await
    }

    pub async fn of(&self, order: OrderId) -> sqlx::Result<Vec<Webhook>> {
        sqlx::query_as("SELECT * FROM webhooks WHERE order_id = ? ORDER BY id")
            .bind(order.to_string())
            .fetch_all(&self.0)
            .await
    }
}
