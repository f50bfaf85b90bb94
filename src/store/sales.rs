//! Sales. A `Sale` is cached; its `Book` changes with every batch of orders and never is.

use std::sync::Arc;

use dao_cache::{Tx, dao};
use sqlx::{AssertSqlSafe, MySqlConnection};

use super::{datetime, list};
use crate::domain::{Book, GoodsId, Sale, SaleId, Terms};

#[dao(table = "sales", local_ttl = "10m", redis_ttl = "1h")]
impl SaleDao {
    #[select(by = id)]
    pub async fn get(db: &mut MySqlConnection, id: SaleId) -> sqlx::Result<Option<Sale>> {
        sqlx::query_as("SELECT * FROM sales WHERE id = ?").bind(id).fetch_optional(db).await
    }

    #[select_many(of = get)]
    pub async fn get_many(db: &mut MySqlConnection, ids: &[SaleId]) -> sqlx::Result<Vec<Sale>> {
        let select = format!("SELECT * FROM sales WHERE id IN ({})", list(ids));
        sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(db).await
    }

    #[select(local_capacity = 500)]
    pub async fn newest(db: &mut MySqlConnection, before: SaleId, limit: u32) -> sqlx::Result<Vec<Sale>> {
        let select = sqlx::query_as("SELECT * FROM sales WHERE id < ? ORDER BY id DESC LIMIT ?");
        select.bind(before).bind(limit).fetch_all(db).await
    }

    /// The sales that have a gate, and the newest of the others.
    #[select]
    pub async fn recent(db: &mut MySqlConnection, retired: u32) -> sqlx::Result<Arc<[Sale]>> {
        let select = sqlx::query_as(
            "(SELECT * FROM sales WHERE leftover IS NULL) \
             UNION ALL (SELECT * FROM sales WHERE leftover IS NOT NULL ORDER BY id DESC LIMIT ?)",
        );
        select.bind(retired).fetch_all(db).await.map(Arc::from)
    }

    #[insert]
    pub async fn insert(
        db: &mut MySqlConnection,
        goods_id: GoodsId,
        terms: &Terms,
        pay_within_seconds: Option<u32>,
        commitment: Option<&str>,
    ) -> sqlx::Result<SaleId> {
        let insert = sqlx::query(
            "INSERT INTO sales (goods_id, price, stock, max_per_buyer, starts_at, ends_at, paused, pay_within_seconds, \
             mode, challenge, accounts_before, commitment) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert.bind(goods_id).bind(terms.price).bind(terms.stock).bind(terms.max_per_buyer);
        let insert = insert.bind(datetime(terms.starts_at)).bind(datetime(terms.ends_at)).bind(terms.paused);
        let insert = insert.bind(pay_within_seconds).bind(terms.rules.mode).bind(terms.rules.challenge);
        Ok(insert
            .bind(terms.rules.accounts_before.map(datetime))
            .bind(commitment)
            .execute(db)
            .await?
            .last_insert_id()
            .into())
    }

    #[update(by(id = sale.id))]
    pub async fn update(db: &mut MySqlConnection, sale: &Sale) -> sqlx::Result<()> {
        let update = sqlx::query(
            "UPDATE sales SET price = ?, stock = ?, max_per_buyer = ?, starts_at = ?, ends_at = ?, paused = ?, \
             challenge = ?, accounts_before = ?, pay_within_seconds = ?, leftover = ? WHERE id = ?",
        );
        let terms = &sale.terms;
        let update = update.bind(terms.price).bind(terms.stock).bind(terms.max_per_buyer);
        let update = update.bind(datetime(terms.starts_at)).bind(datetime(terms.ends_at)).bind(terms.paused);
        let update = update.bind(terms.rules.challenge).bind(terms.rules.accounts_before.map(datetime));
        update.bind(sale.pay_within_seconds).bind(sale.leftover).bind(sale.id).execute(db).await.map(drop)
    }

    pub async fn book(&self, id: SaleId) -> sqlx::Result<Option<Book>> {
        sqlx::query_as("SELECT * FROM sales WHERE id = ?").bind(id).fetch_optional(self.table().pool()).await
    }

    /// The book as the transaction's snapshot has it.
    pub async fn book_in(&self, tx: &mut Tx, id: SaleId) -> sqlx::Result<Option<Book>> {
        sqlx::query_as("SELECT * FROM sales WHERE id = ?").bind(id).fetch_optional(&mut **tx).await
    }

    /// The books of the sales that have a gate.
    pub async fn live_books(&self) -> sqlx::Result<Vec<Book>> {
        sqlx::query_as("SELECT * FROM sales WHERE leftover IS NULL").fetch_all(self.table().pool()).await
    }

    pub async fn ids(&self) -> sqlx::Result<Vec<SaleId>> {
        sqlx::query_scalar("SELECT id FROM sales ORDER BY id").fetch_all(self.table().pool()).await
    }

    /// Takes the sale's lock and its next sequence number. It must come first in its transaction, so that the
    /// snapshot of later reads is no older than the lock.
    pub async fn lock_in(&self, tx: &mut Tx, id: SaleId) -> sqlx::Result<Option<Book>> {
        let select = sqlx::query_as("SELECT * FROM sales WHERE id = ? FOR UPDATE");
        let book: Option<Book> = select.bind(id).fetch_optional(&mut **tx).await?;
        Ok(book.map(|book| Book { seq: book.seq + 1, ..book }))
    }

    pub async fn save_totals_in(&self, tx: &mut Tx, book: &Book) -> sqlx::Result<()> {
        let update = sqlx::query(
            "UPDATE sales SET sold = ?, orders = ?, rejections = ?, seq = ?, \
             line_head = ?, line_next = ?, line_seq = ? WHERE id = ?",
        );
        let update = update.bind(book.sold).bind(book.orders).bind(book.rejections).bind(book.seq);
        update
            .bind(book.line_head)
            .bind(book.line_next)
            .bind(book.line_seq)
            .bind(book.sale.id)
            .execute(&mut **tx)
            .await
            .map(drop)
    }
}
