//! Payments. Not cached: each read decides about money.

use dao_cache::Tx;
use sqlx::MySqlPool;

use crate::domain::{Actor, OrderId, Payment, PaymentProblem, PaymentStatus, ReportedPayment};

#[derive(Clone)]
pub struct Payments(pub(super) MySqlPool);

impl Payments {
    /// Fails as a duplicate if the payment is known.
    pub async fn insert_in(
        &self,
        tx: &mut Tx,
        new: &ReportedPayment,
        problem: Option<PaymentProblem>,
    ) -> sqlx::Result<()> {
        let status = if problem.is_none() { PaymentStatus::Applied } else { PaymentStatus::RefundDue };
        let insert =
            sqlx::query("INSERT INTO payments (payment_id, order_id, amount, status, problem) VALUES (?, ?, ?, ?, ?)");
        let insert = insert.bind(&new.payment_id).bind(&new.order_id).bind(new.amount).bind(status).bind(problem);
        insert.execute(&mut **tx).await.map(drop)
    }

    /// Changes nothing if it is refunded already.
    pub async fn refund_in(&self, tx: &mut Tx, payment_id: &str, by: Actor) -> sqlx::Result<()> {
        let update = sqlx::query(
            "UPDATE payments SET status = 'refunded', refunded_at = NOW(6), refunded_by = ? \
             WHERE payment_id = ? AND status <> 'refunded'",
        );
        update.bind(by.to_string()).bind(payment_id).execute(&mut **tx).await.map(drop)
    }

    /// The payment that paid the order. It needs the order's lock.
    pub async fn applied_in(&self, tx: &mut Tx, order: OrderId) -> sqlx::Result<Option<String>> {
        let select = sqlx::query_scalar(
            "SELECT payment_id FROM payments FORCE INDEX (by_order) WHERE order_id = ? AND status = 'applied' FOR UPDATE",
        );
        select.bind(order.to_string()).fetch_optional(&mut **tx).await
    }

    pub async fn get(&self, payment_id: &str) -> sqlx::Result<Option<Payment>> {
        sqlx::query_as("SELECT * FROM payments WHERE payment_id = ?").bind(payment_id).fetch_optional(&self.0).await
    }

    pub async fn of(&self, order: OrderId) -> sqlx::Result<Vec<Payment>> {
        sqlx::query_as("SELECT * FROM payments WHERE order_id = ? ORDER BY id")
            .bind(order.to_string())
            .fetch_all(&self.0)
            .await
    }

    pub async fn refunds_due(&self, before: u64, limit: u32) -> sqlx::Result<Vec<Payment>> {
        let select =
            sqlx::query_as("SELECT * FROM payments WHERE status = 'refund_due' AND id < ? ORDER BY id DESC LIMIT ?");
        select.bind(before).bind(limit).fetch_all(&self.0).await
    }

    /// How many orders of the range are paid without exactly one applied payment of their total, or have one unpaid.
    pub async fn mismatches(&self, orders: std::ops::RangeInclusive<OrderId>) -> sqlx::Result<i64> {
        let select = sqlx::query_scalar(
            "SELECT COUNT(*) FROM orders o WHERE o.id BETWEEN ? AND ? AND (o.status = 'paid') <> \
             (SELECT COUNT(*) FROM payments p FORCE INDEX (by_order) WHERE p.order_id = CAST(o.id AS CHAR) COLLATE utf8mb4_bin \
             AND p.status = 'applied' AND p.amount = o.quantity * o.unit_price)",
        );
        select.bind(orders.start()).bind(orders.end()).fetch_one(&self.0).await
    }
}
