//! Orders as operators see them: with their buyer, goods and delivery. Not cached.

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, FromRow, MySqlPool};

use super::list;
use crate::domain::{AccountId, Delivery, Login, Order, OrderId, OrderStatus, SaleId};

const RECORDS: &str = "SELECT STRAIGHT_JOIN o.*, a.login, a.external_id, g.sku, d.name, d.phone, d.address";
const JOINS: &str = "LEFT JOIN accounts a ON a.id = o.buyer_id JOIN sales s ON s.id = o.sale_id \
    JOIN goods g ON g.id = s.goods_id LEFT JOIN deliveries d ON d.order_id = o.id";

#[derive(Clone)]
pub struct OrderSearch(pub(super) MySqlPool);

#[derive(FromRow)]
pub struct OrderRecord {
    #[sqlx(flatten)]
    pub order: Order,
    pub login: Option<String>,
    pub external_id: Option<String>,
    pub sku: String,
    pub name: Option<String>,
    pub phone: Option<String>,
    pub address: Option<String>,
}

#[derive(Default)]
pub struct OrderFilter {
    pub sale: Option<SaleId>,
    pub status: Option<OrderStatus>,
    pub buyer: Option<AccountId>,
    /// A whole order id, login, external id, payment id, or delivery name or phone.
    pub text: Option<String>,
}

impl OrderRecord {
    pub fn buyer_name(&self) -> &str {
        self.login.as_deref().or(self.external_id.as_deref()).unwrap_or_default()
    }

    pub fn delivery(&self) -> Option<Delivery> {
        Some(Delivery { name: self.name.clone()?, phone: self.phone.clone()?, address: self.address.clone()? })
    }
}

/// Everything in `condition` is a number or our own word. Each index is named, so no filter becomes a scan.
fn select(index: &str, condition: &str, rest: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("{RECORDS} FROM orders o FORCE INDEX ({index}) {JOINS} WHERE {condition} {rest}"))
}

impl OrderSearch {
    pub async fn get(&self, id: OrderId) -> sqlx::Result<Option<OrderRecord>> {
        sqlx::query_as(select("PRIMARY", "o.id = ?", "")).bind(id).fetch_optional(&self.0).await
    }

    pub async fn get_in(&self, tx: &mut Tx, id: OrderId) -> sqlx::Result<OrderRecord> {
        sqlx::query_as(select("PRIMARY", "o.id = ?", "")).bind(id).fetch_one(&mut **tx).await
    }

    pub async fn range_in(
        &self,
        tx: &mut Tx,
        ids: std::ops::RangeInclusive<OrderId>,
    ) -> sqlx::Result<Vec<OrderRecord>> {
        let query = sqlx::query_as(select("PRIMARY", "o.id BETWEEN ? AND ?", "ORDER BY o.id"));
        query.bind(ids.start()).bind(ids.end()).fetch_all(&mut **tx).await
    }

    /// Oldest first.
    pub async fn export(&self, sale: SaleId, after: Option<OrderId>, limit: u32) -> sqlx::Result<Vec<OrderRecord>> {
        let (first, last) = OrderId::range_of(sale).into_inner();
        let query = sqlx::query_as(select("PRIMARY", "o.id > ? AND o.id <= ?", "ORDER BY o.id LIMIT ?"));
        query.bind(after.unwrap_or(first)).bind(last).bind(limit).fetch_all(&self.0).await
    }

    /// Newest sale first, and in it the newest order.
    pub async fn find(&self, filter: &OrderFilter, before: u64, limit: u32) -> sqlx::Result<Vec<OrderRecord>> {
        // A buyer's orders are indexed by their sales, which are in the order of their ids.
        let last_sale = OrderId(before).sale();
        let (mut index, mut conditions) = ("PRIMARY", vec![format!("o.id < {before} AND o.sale_id <= {last_sale}")]);
        if let Some((first, last)) = filter.sale.map(|sale| OrderId::range_of(sale).into_inner()) {
            conditions.push(format!("o.id BETWEEN {first} AND {last}"));
        }
        if let Some(status) = filter.status {
            index = "by_status";
            conditions.push(format!("o.status = '{}'", status.word()));
        }
        if let Some(buyer) = filter.buyer {
            index = "one_order_a_buyer";
            conditions.push(format!("o.buyer_id = {buyer}"));
        }
        if let Some(text) = &filter.text {
            index = "PRIMARY";
            let ids = self.matching(text.trim(), &conditions.join(" AND "), limit).await?;
            conditions.push(format!("o.id IN ({})", list(ids)));
        }
        let order = if filter.buyer.is_some() { "o.sale_id" } else { "o.id" };
        let query = select(index, &conditions.join(" AND "), &format!("ORDER BY {order} DESC LIMIT {limit}"));
        sqlx::query_as(query).persistent(false).fetch_all(&self.0).await
    }

    /// The newest `limit` of each kind of match. Never empty: no order has the id 0.
    async fn matching(&self, text: &str, condition: &str, limit: u32) -> sqlx::Result<Vec<u64>> {
        let kinds = [
            ("accounts m", "o.buyer_id = m.id", "m.login", "o.sale_id"),
            ("accounts m", "o.buyer_id = m.id", "m.external_id", "o.sale_id"),
            ("payments m", "o.id = CAST(m.order_id AS UNSIGNED)", "m.payment_id", "o.id"),
            ("deliveries m FORCE INDEX (by_name)", "o.id = m.order_id", "m.name", "m.order_id"),
            ("deliveries m FORCE INDEX (by_phone)", "o.id = m.order_id", "m.phone", "m.order_id"),
        ];
        let selects = kinds.map(|(table, link, column, id)| {
            let rows = format!("{table} STRAIGHT_JOIN orders o ON {link} WHERE {column} = ? AND {condition}");
            format!("(SELECT o.id FROM {rows} ORDER BY {id} DESC LIMIT {limit})")
        });
        let select = sqlx::query_scalar(AssertSqlSafe(selects.join(" UNION "))).persistent(false);
        let login = Login::new(text).ok();
        let select = select.bind(login.as_ref().map(Login::as_str)).bind(text).bind(text).bind(text).bind(text);
        let mut ids: Vec<u64> = select.fetch_all(&self.0).await?;
        ids.push(text.parse().unwrap_or(0));
        Ok(ids)
    }
}
