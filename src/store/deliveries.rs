//! Where orders go.

use std::collections::HashMap;

use dao_cache::dao;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, MySqlConnection};

use super::list;
use crate::domain::{Delivery, OrderId};

#[derive(Clone, Serialize, Deserialize, FromRow)]
pub struct DeliveryRow {
    pub order_id: OrderId,
    #[sqlx(flatten)]
    pub delivery: Delivery,
}

#[dao(table = "deliveries", key = "order_id", local_capacity = 50_000)]
impl DeliveryDao {
    #[select(by = order_id)]
    pub async fn get(db: &mut MySqlConnection, order_id: OrderId) -> sqlx::Result<Option<DeliveryRow>> {
        sqlx::query_as("SELECT * FROM deliveries WHERE order_id = ?").bind(order_id).fetch_optional(db).await
    }

    #[select_many(of = get)]
    pub async fn get_many(db: &mut MySqlConnection, orders: &[OrderId]) -> sqlx::Result<HashMap<OrderId, DeliveryRow>> {
        let select = format!("SELECT * FROM deliveries WHERE order_id IN ({})", list(orders));
        let rows: Vec<DeliveryRow> = sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(db).await?;
        Ok(rows.into_iter().map(|row| (row.order_id, row)).collect())
    }

    #[update(by = order_id)]
    pub async fn set(db: &mut MySqlConnection, order_id: OrderId, delivery: &Delivery) -> sqlx::Result<()> {
        let replace = sqlx::query("REPLACE INTO deliveries (order_id, name, phone, address) VALUES (?, ?, ?, ?)");
        replace
            .bind(order_id)
            .bind(&delivery.name)
            .bind(&delivery.phone)
            .bind(&delivery.address)
            .execute(db)
            .await
            .map(drop)
    }
}
