//! What is kept beside an order: its history and its deadline.

use std::{ops::RangeInclusive, time::Duration};

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, MySqlPool};

use super::list;
use crate::domain::{Cause, HistoryEntry, OrderId, SaleId};

/// With no web node seen for this long, callbacks may have been refused.
const OUTAGE: &str = "INTERVAL 5 SECOND";

#[derive(Clone)]
pub struct History(pub(super) MySqlPool);

impl History {
    /// Notes the status that the orders now have.
    pub async fn add_in(&self, tx: &mut Tx, orders: &[OrderId], cause: &Cause) -> sqlx::Result<()> {
        let insert = format!(
            "INSERT INTO order_history (order_id, status, actor, reason) \
             SELECT id, status, ?, ? FROM orders FORCE INDEX (PRIMARY) WHERE id IN ({})",
            list(orders)
        );
        let insert = sqlx::query(AssertSqlSafe(insert)).persistent(false);
        insert.bind(cause.actor.to_string()).bind(&cause.reason).execute(&mut **tx).await.map(drop)
    }

    pub async fn of(&self, order: OrderId) -> sqlx::Result<Vec<HistoryEntry>> {
        sqlx::query_as("SELECT * FROM order_history WHERE order_id = ? ORDER BY id")
            .bind(order)
            .fetch_all(&self.0)
            .await
    }
}

#[derive(Clone)]
pub struct Deadlines(pub(super) MySqlPool);

/// Orders made before an outage ended wait out its grace period, and during one nothing expires.
fn due() -> String {
    format!(
        "FROM deadlines d FORCE INDEX (due) LEFT JOIN checkout_uptime u ON TRUE WHERE d.pay_by <= NOW(6) AND (u.id IS NULL \
         OR u.seen_at > NOW(6) - {OUTAGE} AND (u.grace_until IS NULL OR u.grace_until <= NOW(6) OR d.created_at > u.recovered_at))"
    )
}

impl Deadlines {
    /// For orders that were just inserted together.
    pub async fn add_in(&self, tx: &mut Tx, orders: RangeInclusive<OrderId>) -> sqlx::Result<()> {
        let insert = sqlx::query(
            "INSERT INTO deadlines (first_order_id, last_order_id, sale_id, created_at, pay_by) \
             SELECT id, ?, sale_id, created_at, pay_by FROM orders WHERE id = ?",
        );
        insert.bind(orders.end()).bind(orders.start()).execute(&mut **tx).await.map(drop)
    }

    pub async fn sales_due(&self) -> sqlx::Result<Vec<SaleId>> {
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT DISTINCT d.sale_id {}", due()))).fetch_all(&self.0).await
    }

    /// Removes the sale's due deadlines, for about `orders` orders, and returns those orders. It needs the sale's lock.
    pub async fn take_due_in(&self, tx: &mut Tx, sale: SaleId, orders: usize) -> sqlx::Result<Vec<OrderId>> {
        let select =
            format!("SELECT first_order_id, last_order_id {} AND d.sale_id = ? ORDER BY d.pay_by LIMIT 1000", due());
        let ranges: Vec<(u64, u64)> = sqlx::query_as(AssertSqlSafe(select)).bind(sale).fetch_all(&mut **tx).await?;
        let (mut taken, mut ids) = (Vec::new(), Vec::new());
        for (first, last) in ranges {
            if ids.len() < orders {
                taken.push(first);
                ids.extend((first..=last).map(OrderId));
            }
        }
        if !taken.is_empty() {
            let rows = format!("deadlines FORCE INDEX (PRIMARY) WHERE first_order_id IN ({})", list(taken));
            sqlx::raw_sql(AssertSqlSafe(format!("DELETE deadlines FROM {rows}"))).execute(&mut **tx).await?;
        }
        Ok(ids)
    }

    /// Says that a web node can take callbacks now. If none could for a while, a grace period begins.
    pub async fn note_checkout_up(&self, grace: Duration) -> sqlx::Result<()> {
        let upsert = format!(
            "INSERT INTO checkout_uptime (id, seen_at) VALUES (1, NOW(6)) ON DUPLICATE KEY UPDATE \
             recovered_at = IF(seen_at > NOW(6) - {OUTAGE}, recovered_at, NOW(6)), \
             grace_until = IF(seen_at > NOW(6) - {OUTAGE}, grace_until, NOW(6) + INTERVAL ? SECOND), seen_at = NOW(6)"
        );
        sqlx::query(AssertSqlSafe(upsert)).bind(grace.as_secs()).execute(&self.0).await.map(drop)
    }

    pub async fn note_no_checkout(&self) -> sqlx::Result<()> {
        let delete = format!("DELETE FROM checkout_uptime WHERE seen_at <= NOW(6) - {OUTAGE}");
        sqlx::query(AssertSqlSafe(delete)).execute(&self.0).await.map(drop)
    }
}
