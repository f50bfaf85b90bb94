//! Orders. Every cached read names its buyer, so a new order evicts one group.

use std::fmt;

use dao_cache::{Tx, dao};
use sqlx::{AssertSqlSafe, FromRow, MySqlConnection};

use super::list;
use crate::domain::{AccountId, Book, BuyerState, NewOrder, Order, OrderId, Outcome, SaleId, Units};

const HOLDING: &str = "id, buyer_id, quantity AS held";

/// What the gate keeps of an order.
#[derive(FromRow)]
pub struct Holding {
    pub id: OrderId,
    pub buyer_id: AccountId,
    pub held: Units,
}

#[derive(FromRow)]
pub struct ExportRow {
    #[sqlx(flatten)]
    pub order: Order,
    pub login: Option<String>,
    pub external_id: Option<String>,
}

#[dao(table = "orders", local_capacity = 50_000)]
impl OrderDao {
    #[select(by = buyer_id)]
    pub async fn get(db: &mut MySqlConnection, buyer_id: AccountId, id: OrderId) -> sqlx::Result<Option<Order>> {
        sqlx::query_as("SELECT * FROM orders WHERE id = ? AND buyer_id = ?")
            .bind(id)
            .bind(buyer_id)
            .fetch_optional(db)
            .await
    }

    #[select(by = buyer_id)]
    pub async fn of_sale(db: &mut MySqlConnection, buyer_id: AccountId, sale: SaleId) -> sqlx::Result<Option<Order>> {
        let select = sqlx::query_as("SELECT * FROM orders WHERE buyer_id = ? AND sale_id = ?");
        select.bind(buyer_id).bind(sale).fetch_optional(db).await
    }

    /// Newest sale first.
    #[select(by = buyer_id)]
    pub async fn of_buyer(
        db: &mut MySqlConnection,
        buyer_id: AccountId,
        before: OrderId,
        limit: u32,
    ) -> sqlx::Result<Vec<Order>> {
        let select = sqlx::query_as(
            "SELECT * FROM orders FORCE INDEX (one_order_a_buyer) WHERE buyer_id = ? AND id < ? \
             ORDER BY sale_id DESC LIMIT ?",
        );
        select.bind(buyer_id).bind(before).bind(limit).fetch_all(db).await
    }

    #[insert(rows = orders)]
    pub async fn insert(db: &mut MySqlConnection, book: &Book, orders: &[NewOrder]) -> sqlx::Result<()> {
        if orders.is_empty() {
            return Ok(());
        }
        let (sale, seq) = (book.sale.id, book.seq);
        let rows = list(orders.iter().map(|NewOrder { id, buyer_id, quantity, unit_price }| {
            fmt::from_fn(move |f| write!(f, "({id},{sale},{buyer_id},{quantity},{unit_price},{seq})"))
        }));
        let insert = format!("INSERT INTO orders (id, sale_id, buyer_id, quantity, unit_price, seq) VALUES {rows}");
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(db).await.map(drop)
    }

    pub async fn of_buyers_in(&self, tx: &mut Tx, sale: SaleId, buyers: &[AccountId]) -> sqlx::Result<Vec<Holding>> {
        let select = format!("SELECT {HOLDING} FROM orders WHERE sale_id = {sale} AND buyer_id IN ({})", list(buyers));
        sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&mut **tx).await
    }

    /// The sale's orders that changed after `seq`, by id, beginning after the order `after`.
    pub async fn changed_in(
        &self,
        tx: &mut Tx,
        sale: SaleId,
        seq: u64,
        after: Option<OrderId>,
        limit: usize,
    ) -> sqlx::Result<Vec<Holding>> {
        let (first, last) = OrderId::range_of(sale).into_inner();
        let select = format!("SELECT {HOLDING} FROM orders WHERE id > ? AND id <= ? AND seq > ? ORDER BY id LIMIT ?");
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(after.unwrap_or(first)).bind(last);
        select.bind(seq).bind(limit as u64).fetch_all(&mut **tx).await
    }

    pub async fn export(&self, sale: SaleId, after: Option<OrderId>, limit: u32) -> sqlx::Result<Vec<ExportRow>> {
        let (first, last) = OrderId::range_of(sale).into_inner();
        let select = sqlx::query_as(
            "SELECT o.*, a.login, a.external_id FROM orders o LEFT JOIN accounts a ON a.id = o.buyer_id \
             WHERE o.id > ? AND o.id <= ? ORDER BY o.id LIMIT ?",
        );
        select.bind(after.unwrap_or(first)).bind(last).bind(limit).fetch_all(self.table().pool()).await
    }
}

impl Holding {
    pub fn outcome(&self) -> Outcome {
        (self.buyer_id, BuyerState::Ordered { order: self.id, held: self.held })
    }
}
