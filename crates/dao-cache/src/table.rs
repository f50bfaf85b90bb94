//! A cached table: which groups its rows are in, and evicting them everywhere.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use redis_link::redis::RedisResult;
use sqlx::{MySqlConnection, MySqlPool, QueryBuilder};

use crate::{
    Cache, Cell, Group, Tx,
    cache::{Node, Notice, Source},
    local::{Versions, stripe},
    remote::Remote,
};

/// Others wait for a load, so one on a silent connection has to end.
const LOAD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(8);

/// Keeps a statement far from MySQL's 65,535 placeholders.
const VALUES_PER_STATEMENT: usize = 5000;

/// What the `dao` attribute learned about a table.
#[derive(Debug, PartialEq)]
pub struct TableSpec {
    /// The DAO's type, with its module.
    pub dao: &'static str,
    pub name: &'static str,
    pub source: &'static str,
    pub prefix: &'static str,
    pub version: u32,
    /// The primary key's column.
    pub key: &'static str,
    /// The columns that selects are grouped by.
    pub columns: &'static [&'static str],
    /// Whether some select has no `by`, and so is evicted by every write.
    pub whole_table: bool,
}

#[derive(Clone)]
pub struct Table {
    pub(crate) cache: Cache,
    pub(crate) shared: Arc<Shared>,
}

/// The part of a table that the node's tasks hold too.
pub(crate) struct Shared {
    pub spec: &'static TableSpec,
    pub source: Arc<Source>,
    pub versions: Versions,
    pub remote: Remote,
    /// Evictions that did not reach Redis. Until they are made good, what it holds may be stale.
    owed: AtomicU64,
}

impl Table {
    pub(crate) fn new(cache: Cache, shared: Arc<Shared>) -> Self {
        Self { cache, shared }
    }

    pub fn pool(&self) -> &MySqlPool {
        &self.shared.source.pool
    }

    pub async fn begin(&self) -> sqlx::Result<Tx> {
        Tx::begin(self.shared.source.clone()).await
    }

    /// Evicts every query of the table, on every node.
    pub async fn clear(&self) -> sqlx::Result<()> {
        self.evict_durably(None).await
    }

    pub(crate) async fn evict_durably(&self, groups: Option<Vec<Group>>) -> sqlx::Result<()> {
        let mut tx = self.begin().await?;
        tx.evict_on_commit(self, groups)?;
        tx.commit().await
    }

    /// Evicts `groups` once `tx` commits.
    pub fn touch(&self, tx: &mut Tx, groups: impl IntoIterator<Item = Group>) -> sqlx::Result<()> {
        tx.evict_on_commit(self, self.shared.affected_by(groups))
    }

    /// Evicts every query of the table once `tx` commits.
    pub fn touch_all(&self, tx: &mut Tx) -> sqlx::Result<()> {
        tx.evict_on_commit(self, None)
    }

    /// Locks the rows in which `column` has one of `values`, and evicts their groups once `tx` commits. Returns their
    /// keys. Called before a write it covers the old rows, and after it the new ones.
    pub async fn touch_rows(&self, tx: &mut Tx, column: &str, values: Vec<Cell>) -> sqlx::Result<Vec<Cell>> {
        let TableSpec { name, key, columns, .. } = *self.shared.spec;
        if column == key && columns.iter().all(|&grouping| grouping == key) {
            self.touch(tx, values.iter().map(|value| Group::of_cell(key, value)))?;
            return Ok(values);
        }
        let selected: Vec<String> = [key].iter().chain(columns).map(|column| format!("`{column}`")).collect();
        let (mut keys, mut groups) = (Vec::new(), Vec::new());
        for values in values.chunks(VALUES_PER_STATEMENT) {
            let mut sql = QueryBuilder::new(format!("SELECT {} FROM `{name}` WHERE ", selected.join(", ")));
            if values.contains(&Cell::Null) {
                sql.push(format_args!("`{column}` IS NULL OR "));
            }
            let mut list = sql.push(format_args!("`{column}` IN (")).separated(", ");
            for value in values {
                match value {
                    Cell::Null => list.push("NULL"),
                    Cell::Integer(negative @ ..0) => list.push_bind(*negative as i64),
                    Cell::Integer(number) => list.push_bind(*number as u64),
                    Cell::Text(text) => list.push_bind(text),
                };
            }
            let query = sql.push(") FOR UPDATE").build().persistent(values.len() == 1);
            for row in query.fetch_all(self.connection(tx)?).await? {
                keys.push(Cell::read(&row, 0)?);
                for (index, column) in (1..).zip(columns) {
                    groups.push(Group::of_cell(column, &Cell::read(&row, index)?));
                }
            }
        }
        self.touch(tx, groups)?;
        Ok(if column == key { values } else { keys })
    }

    /// The transaction's connection, if it is to this table's database.
    pub fn connection<'t>(&self, tx: &'t mut Tx) -> sqlx::Result<&'t mut MySqlConnection> {
        tx.check_source(self).map(|()| &mut **tx)
    }

    /// Runs a select that is not to be cached, within the same bound as loads.
    pub async fn uncached<T, E: From<sqlx::Error>, Load: Future<Output = Result<T, E>>>(
        &self,
        load: impl FnOnce(sqlx::pool::PoolConnection<sqlx::MySql>) -> Load,
    ) -> Result<T, E> {
        let (_turn, db) = self.shared.source.for_load().await?;
        tokio::time::timeout(LOAD_TIMEOUT, load(db)).await.map_err(|late| sqlx::Error::Io(late.into()))?
    }
}

impl Shared {
    pub fn new(node: &Node, spec: &'static TableSpec, source: Arc<Source>) -> Self {
        let remote = Remote::new(node.link.clone(), &node.namespace, spec.prefix);
        Self { spec, source, versions: Versions::new(), remote, owed: AtomicU64::new(0) }
    }

    /// The old row of an outside write is gone, and with it the other groups that it was in. `None` is all groups.
    pub fn groups_of_outside_write(&self, keys: &[String]) -> Option<Vec<Group>> {
        let TableSpec { key, columns, .. } = *self.spec;
        let by_key_alone = !keys.is_empty() && columns.iter().all(|&column| column == key);
        self.affected_by(keys.iter().map(|value| Group::of_text(key, Some(value)))).filter(|_| by_key_alone)
    }

    /// What a write to rows in these groups evicts. `None` is all groups.
    fn affected_by(&self, groups: impl IntoIterator<Item = Group>) -> Option<Vec<Group>> {
        let (mut groups, unsure): (Vec<Group>, Group) = (groups.into_iter().collect(), Group::unsure());
        if groups.contains(&unsure) {
            return None;
        }
        groups.push(unsure);
        groups.extend(self.spec.whole_table.then(Group::whole_table));
        Some(groups)
    }

    /// Evicts at both levels and on all nodes, in one round trip. `None` is all groups.
    pub async fn evict(&self, node: &Node, groups: Option<&[Group]>) -> RedisResult<()> {
        let stripes = groups.map(|groups| groups.iter().map(stripe).collect());
        let notice = Notice { node: node.id, prefix: self.spec.prefix.into(), stripes };
        let text = serde_json::to_string(&notice).expect("a notice is plain data");
        let evicted = self.remote.evict(groups, &node.channel, &text).await;
        if evicted.is_err() {
            self.owed.fetch_add(1, SeqCst);
        }
        // Last, or the local level could be filled again from the entry that Redis was about to drop.
        self.versions.evict(notice.stripes.as_deref());
        tracing::debug!(table = self.spec.name, groups = groups.map(<[Group]>::len), ok = evicted.is_ok(), "evicted");
        metrics::counter!("dao_cache_evictions_total", "table" => self.spec.name, "cause" => "write").increment(1);
        evicted
    }

    pub fn owes_redis(&self) -> bool {
        self.owed.load(SeqCst) > 0
    }

    pub async fn repay_redis(&self, node: &Node) -> RedisResult<()> {
        let owed = self.owed.load(SeqCst);
        if owed > 0 {
            self.evict(node, None).await?;
            self.owed.fetch_sub(owed, SeqCst);
        }
        Ok(())
    }
}
