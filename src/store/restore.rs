//! Making a ledger that was put back to a backup safe to go on with.

use sqlx::{AssertSqlSafe, MySqlPool};

use super::setup::new_namespace;

/// More ids than can have been given out since a backup. They are skipped, because payments, warehouses and links
/// still use them.
const GAP: u64 = 10_000_000;
/// An order's id is exact in JavaScript for nine million sales.
const GAP_IN_SALES: u64 = 100_000;

pub struct Restored {
    pub paused_sales: u64,
    pub unpaid_orders: u64,
}

pub async fn after_restore(pool: &MySqlPool) -> sqlx::Result<Restored> {
    let run =
        async |sql: String| sqlx::raw_sql(AssertSqlSafe(sql)).execute(pool).await.map(|done| done.rows_affected());
    for (table, gap) in [("accounts", GAP), ("goods", GAP), ("sales", GAP_IN_SALES)] {
        let select = format!("SELECT CAST(COALESCE(MAX(id), 0) AS UNSIGNED) FROM {table}");
        let last: u64 = sqlx::query_scalar(AssertSqlSafe(select)).fetch_one(pool).await?;
        run(format!("ALTER TABLE {table} AUTO_INCREMENT = {}", last + gap)).await?;
    }
    run(format!("UPDATE sales SET skipped_numbers = skipped_numbers + {GAP}")).await?;
    let paused_sales = run("UPDATE sales SET paused = TRUE WHERE ends_at > NOW(6)".into()).await?;
    // Any of these may have been paid since, and any session ended.
    run("DELETE FROM deadlines; DELETE FROM sessions".into()).await?;
    let unpaid_orders = run("UPDATE orders SET pay_by = NULL WHERE status = 'unpaid'".into()).await?;
    run(format!("UPDATE installation SET namespace = '{}'", new_namespace())).await?;
    Ok(Restored { paused_sales, unpaid_orders })
}
