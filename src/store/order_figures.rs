//! Figures about a sale's orders, each read from an index alone or from a few rows.

use sqlx::{AssertSqlSafe, MySqlPool};
use time::OffsetDateTime;

use super::list;
use crate::domain::{OrderId, OrderStatus, SaleId, Units};

#[derive(Clone)]
pub struct OrderFigures(pub(super) MySqlPool);

impl OrderFigures {
    pub async fn units(&self, sale: SaleId, status: OrderStatus) -> sqlx::Result<Units> {
        let (first, last) = OrderId::range_of(sale).into_inner();
        let select = sqlx::query_scalar(
            "SELECT CAST(COALESCE(SUM(quantity), 0) AS UNSIGNED) FROM orders FORCE INDEX (by_status) \
             WHERE status = ? AND id BETWEEN ? AND ?",
        );
        select.bind(status).bind(first).bind(last).fetch_one(&self.0).await
    }

    /// The deadline, if it has one, of the oldest unpaid order, if there is one.
    pub async fn first_unpaid(&self, sale: SaleId) -> sqlx::Result<Option<Option<OffsetDateTime>>> {
        let (first, last) = OrderId::range_of(sale).into_inner();
        let select = sqlx::query_scalar(
            "SELECT pay_by FROM orders FORCE INDEX (by_status) WHERE status = 'unpaid' AND id BETWEEN ? AND ? \
             ORDER BY id LIMIT 1",
        );
        select.bind(first).bind(last).fetch_optional(&self.0).await
    }

    /// When the sale's orders with these running numbers were made. `numbers` is not empty.
    pub async fn times(&self, sale: SaleId, numbers: &[u64]) -> sqlx::Result<Vec<(OffsetDateTime, u64)>> {
        let (first, ids) = (OrderId::new(sale, 0), list(numbers.iter().map(|&number| OrderId::new(sale, number))));
        let select = format!("SELECT created_at, id - {first} FROM orders WHERE id IN ({ids}) ORDER BY id");
        sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&self.0).await
    }
}
