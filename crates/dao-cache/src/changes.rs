//! The change table: evictions that are owed. A write adds a row in its own transaction, and so may any other system.

use std::{sync::Arc, time::Duration};

use sqlx::{AssertSqlSafe, FromRow, MySqlConnection, QueryBuilder};
use tokio::time::{sleep, timeout};

use crate::{
    Group,
    cache::{Node, Source},
    table::Shared,
};

/// Creates the change table. Every data source needs one.
pub const CHANGE_TABLE: &str = include_str!("changes.sql");

const INTERVAL: Duration = Duration::from_millis(400);
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);
const ROWS_PER_ROUND: usize = 2000;
/// Stands in `cache_groups` for every group. No group has this name.
const ALL_GROUPS: &str = "!";

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(FromRow)]
struct Change {
    id: u64,
    table_name: String,
    row_key: Option<String>,
    cache_groups: Option<String>,
}

pub(crate) async fn record(db: &mut MySqlConnection, table: &str, groups: Option<&[Group]>) -> sqlx::Result<u64> {
    let names = groups.map_or(vec![ALL_GROUPS], |groups| groups.iter().map(|group| group.0.as_str()).collect());
    let insert = sqlx::query("INSERT INTO cache_changes (table_name, cache_groups) VALUES (?, ?)");
    Ok(insert.bind(table).bind(names.join(" ")).execute(db).await?.last_insert_id())
}

pub(crate) async fn relay(node: Arc<Node>, source: Arc<Source>) {
    let mut failing = false;
    loop {
        let outcome = timeout(ROUND_TIMEOUT, round(&node, &source)).await.unwrap_or_else(|late| Err(late.into()));
        if let (Err(error), false) = (&outcome, failing) {
            tracing::warn!(%error, "cache evictions cannot be relayed; retrying");
        }
        failing = outcome.is_err();
        if !outcome.is_ok_and(|rows| rows == ROWS_PER_ROUND) {
            sleep(INTERVAL).await;
        }
    }
}

/// Returns how many rows it applied.
async fn round(node: &Node, source: &Arc<Source>) -> Result<usize, Failure> {
    let tables: Vec<Arc<Shared>> =
        node.tables.read().iter().filter(|table| Arc::ptr_eq(&table.source, source)).cloned().collect();
    if tables.is_empty() {
        return Ok(0);
    }
    for table in &tables {
        table.repay_redis(node).await?;
    }
    let applied = std::mem::take(&mut *source.applied_changes.lock());
    delete(source, &applied).await?;

    // A DAO's own row is left to its writer for two seconds. A row that no node claims goes after a day.
    let mut sql = QueryBuilder::new(
        "SELECT id, table_name, row_key, cache_groups FROM cache_changes WHERE created_at < NOW(3) - INTERVAL 1 DAY \
         OR (cache_groups IS NULL OR created_at < NOW(3) - INTERVAL 2 SECOND) AND table_name IN ",
    );
    sql.push_tuples(&tables, |mut tuple, table| {
        tuple.push_bind(table.spec.name);
    });
    sql.push(format_args!(" ORDER BY id LIMIT {ROWS_PER_ROUND}"));
    let changes: Vec<Change> = sql.build_query_as().fetch_all(&source.pool).await?;
    for table in &tables {
        let of_table = changes.iter().filter(|change| change.table_name == table.spec.name);
        let groups: Option<Vec<Vec<Group>>> = of_table.map(|change| change.groups(table)).collect();
        let groups = groups.map(|groups| groups.concat());
        if !groups.as_ref().is_some_and(Vec::is_empty) {
            table.evict(node, groups.as_deref()).await?;
        }
    }
    delete(source, &changes.iter().map(|change| change.id).collect::<Vec<u64>>()).await?;
    Ok(changes.len())
}

impl Change {
    /// `None` is all groups.
    fn groups(&self, table: &Shared) -> Option<Vec<Group>> {
        match self.cache_groups.as_deref() {
            None => table.groups_of_outside_write(self.row_key.as_slice()),
            Some(ALL_GROUPS) => None,
            Some(names) => Some(names.split(' ').map(|name| Group(name.into())).collect()),
        }
    }
}

async fn delete(source: &Source, ids: &[u64]) -> sqlx::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids: Vec<String> = ids.iter().map(u64::to_string).collect();
    // A scan would wait for the rows of open transactions, and lock the gap that new rows go into.
    let sql = format!("DELETE cache_changes FROM cache_changes FORCE INDEX (PRIMARY) WHERE id IN ({})", ids.join(","));
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&source.pool).await.map(drop)
}
