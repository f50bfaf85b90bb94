//! Reservations that the ledger turned down. There are none unless Redis lost data.

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, MySqlPool};

use super::list;
use crate::domain::{AccountId, Book, Rejection, SaleId};

#[derive(Clone)]
pub struct Rejections(pub(super) MySqlPool);

impl Rejections {
    pub async fn insert_in(&self, tx: &mut Tx, book: &Book, rejections: &[Rejection]) -> sqlx::Result<()> {
        if rejections.is_empty() {
            return Ok(());
        }
        let row = |r: &Rejection| {
            format!("({},{},{},'{}',{})", book.sale.id, r.buyer_id, r.batch_id, r.reason.word(), book.seq)
        };
        let rows = list(rejections.iter().map(row));
        let insert = format!("INSERT INTO rejections (sale_id, buyer_id, batch_id, reason, seq) VALUES {rows}");
        sqlx::raw_sql(AssertSqlSafe(insert)).execute(&mut **tx).await.map(drop)
    }

    pub async fn of_buyers_in(&self, tx: &mut Tx, sale: SaleId, buyers: &[AccountId]) -> sqlx::Result<Vec<Rejection>> {
        let select = format!("SELECT * FROM rejections WHERE sale_id = {sale} AND buyer_id IN ({})", list(buyers));
        sqlx::query_as(AssertSqlSafe(select)).persistent(false).fetch_all(&mut **tx).await
    }

    /// Oldest first.
    pub async fn of_buyer(&self, sale: SaleId, buyer: AccountId) -> sqlx::Result<Vec<Rejection>> {
        let select = sqlx::query_as("SELECT * FROM rejections WHERE sale_id = ? AND buyer_id = ? ORDER BY seq");
        select.bind(sale).bind(buyer).fetch_all(&self.0).await
    }

    pub async fn since_in(&self, tx: &mut Tx, sale: SaleId, seq: u64) -> sqlx::Result<Vec<Rejection>> {
        let select = sqlx::query_as("SELECT * FROM rejections WHERE sale_id = ? AND seq > ?");
        select.bind(sale).bind(seq).fetch_all(&mut **tx).await
    }
}
