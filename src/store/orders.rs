//! Orders. Every cached read names its buyer, so a new order evicts one group. In a rush, when the reads are of new
//! orders anyway, a transaction clears them all instead.

use dao_cache::{Tx, dao};
use sqlx::{AssertSqlSafe, FromRow, MySqlConnection};

use super::list;
use crate::domain::{AccountId, Book, BuyerState, Money, NewOrder, Order, OrderId, Outcome, SaleId, Transition, Units};

const HOLDING: &str = "id, buyer_id, CAST(IF(released, 0, quantity) AS UNSIGNED) AS held";

/// What the gate keeps of an order.
#[derive(FromRow)]
pub struct Holding {
    pub id: OrderId,
    pub buyer_id: AccountId,
    pub held: Units,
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
            "SELECT * FROM orders FORCE INDEX (one_order_a_buyer) WHERE buyer_id = ? AND sale_id <= ? AND id < ? \
             ORDER BY sale_id DESC LIMIT ?",
        );
        select.bind(buyer_id).bind(before.sale()).bind(before).bind(limit).fetch_all(db).await
    }

    /// The ids follow each other. The rows go as JSON, which the server reads faster than SQL, and which makes every
    /// length of batch one prepared statement.
    #[insert(rows = orders, clear_above = 200)]
    pub async fn insert(db: &mut MySqlConnection, book: &Book, orders: &[NewOrder]) -> sqlx::Result<()> {
        let Some(first) = orders.first() else { return Ok(()) };
        let insert = sqlx::query(
            "INSERT INTO orders (id, sale_id, buyer_id, quantity, unit_price, seq, pay_by) \
             SELECT CAST(? AS UNSIGNED) + place - 1, ?, buyer, units, price, ?, NOW(6) + INTERVAL ? SECOND \
             FROM JSON_TABLE(?, '$[*]' COLUMNS (place FOR ORDINALITY, buyer BIGINT UNSIGNED PATH '$[0]', \
             units INT UNSIGNED PATH '$[1]', price BIGINT UNSIGNED PATH '$[2]')) given",
        );
        let rows: Vec<_> = orders.iter().map(|order| (order.buyer_id, order.quantity, order.unit_price)).collect();
        let insert = insert.bind(first.id).bind(book.sale.id).bind(book.seq).bind(book.sale.pay_within_seconds);
        insert.bind(serde_json::to_string(&rows).expect("numbers are plain data")).execute(db).await.map(drop)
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

    /// Reads orders and locks them until the transaction ends.
    pub async fn lock_in(&self, tx: &mut Tx, ids: &[OrderId]) -> sqlx::Result<Vec<Order>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let select = format!("SELECT * FROM orders FORCE INDEX (PRIMARY) WHERE id IN ({}) FOR UPDATE", list(ids));
        sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&mut **tx).await
    }

    /// Unpaid orders of `up_to`'s sale, as far as that one.
    pub async fn unpaid_in(
        &self,
        tx: &mut Tx,
        up_to: OrderId,
        price: Option<Money>,
        limit: usize,
    ) -> sqlx::Result<Vec<OrderId>> {
        let select = sqlx::query_scalar(
            "SELECT id FROM orders FORCE INDEX (by_status) WHERE status = 'unpaid' AND id BETWEEN ? AND ? \
             AND unit_price = COALESCE(?, unit_price) LIMIT ?",
        );
        select.bind(OrderId::new(up_to.sale(), 0)).bind(up_to).bind(price).bind(limit as u64).fetch_all(&mut **tx).await
    }

    /// For the drill to show that its judge can fail: removes the sale's first paid order, or inflates it.
    pub async fn sabotage(&self, sale: SaleId, remove: bool) -> sqlx::Result<()> {
        let change = if remove { "DELETE FROM orders" } else { "UPDATE orders SET quantity = 10000" };
        let sql = format!("{change} WHERE sale_id = {sale} AND status = 'paid' ORDER BY id LIMIT 1");
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(self.table().pool()).await.map(drop)
    }

    #[update(by(id = ids))]
    pub async fn apply(
        db: &mut MySqlConnection,
        ids: &[OrderId],
        transition: Transition,
        seq: u64,
    ) -> sqlx::Result<()> {
        let ((from, to), released) = (transition.statuses(), transition.releases_units());
        let (from, to) = (from.word(), to.word());
        let update = format!(
            "UPDATE orders FORCE INDEX (PRIMARY) SET status = '{to}', released = {released}, seq = GREATEST(seq, {seq}) \
             WHERE id IN ({}) AND status = '{from}'",
            list(ids)
        );
        let changed = sqlx::raw_sql(AssertSqlSafe(update)).execute(db).await?.rows_affected();
        (changed == ids.len() as u64).then_some(()).ok_or(sqlx::Error::RowNotFound)
    }
}

impl Holding {
    pub fn outcome(&self) -> Outcome {
        (self.buyer_id, BuyerState::Ordered { order: self.id, held: self.held })
    }
}
