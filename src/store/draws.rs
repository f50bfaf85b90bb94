//! A draw's secrets and its entries.

use dao_cache::Tx;
use sqlx::{AssertSqlSafe, MySqlExecutor, MySqlPool};
use time::OffsetDateTime;

use super::list;
use crate::domain::{AccountId, DrawSecrets, DrawStage, SaleId};

#[derive(Clone)]
pub struct Draws(pub(super) MySqlPool);

async fn secrets(db: impl MySqlExecutor<'_>, sale: SaleId) -> sqlx::Result<DrawSecrets> {
    let select = sqlx::query_as("SELECT seed, pseudonym_key FROM draws WHERE sale_id = ?");
    let (seed, key): (String, Vec<u8>) = select.bind(sale).fetch_one(db).await?;
    Ok(DrawSecrets { seed, pseudonym_key: key.try_into().map_err(|_| sqlx::Error::RowNotFound)? })
}

impl Draws {
    pub async fn add_in(&self, tx: &mut Tx, sale: SaleId, secrets: &DrawSecrets) -> sqlx::Result<()> {
        let insert = sqlx::query("INSERT INTO draws VALUES (?, ?, ?)").bind(sale).bind(&secrets.seed);
        insert.bind(&secrets.pseudonym_key[..]).execute(&mut **tx).await.map(drop)
    }

    pub async fn secrets(&self, sale: SaleId) -> sqlx::Result<DrawSecrets> {
        secrets(&self.0, sale).await
    }

    pub async fn secrets_in(&self, tx: &mut Tx, sale: SaleId) -> sqlx::Result<DrawSecrets> {
        secrets(&mut **tx, sale).await
    }

    /// MySQL's clock decides when a draw closes.
    pub async fn now_in(&self, tx: &mut Tx) -> sqlx::Result<OffsetDateTime> {
        sqlx::query_scalar("SELECT UTC_TIMESTAMP(6)").fetch_one(&mut **tx).await
    }

    pub async fn set_stage_in(&self, tx: &mut Tx, sale: SaleId, stage: DrawStage) -> sqlx::Result<()> {
        sqlx::query("UPDATE sales SET draw_stage = ? WHERE id = ?")
            .bind(stage)
            .bind(sale)
            .execute(&mut **tx)
            .await
            .map(drop)
    }

    /// `buyers` is not empty.
    pub async fn enter_in(&self, tx: &mut Tx, sale: SaleId, buyers: &[AccountId]) -> sqlx::Result<()> {
        let insert = format!(
            "INSERT IGNORE INTO draw_entries VALUES {}",
            list(buyers.iter().map(|buyer| format!("({sale},{buyer})")))
        );
        let added = sqlx::raw_sql(AssertSqlSafe(insert)).execute(&mut **tx).await?.rows_affected();
        let update = sqlx::query("UPDATE sales SET draw_stage = 'entering', entries = entries + ? WHERE id = ?");
        update.bind(added).bind(sale).execute(&mut **tx).await.map(drop)
    }

    pub async fn entrants(&self, sale: SaleId) -> sqlx::Result<Vec<AccountId>> {
        sqlx::query_scalar("SELECT buyer_id FROM draw_entries WHERE sale_id = ?").bind(sale).fetch_all(&self.0).await
    }
}
