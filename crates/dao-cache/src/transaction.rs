//! A transaction that evicts what it changed, after it commits and only if it may have.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use sqlx::{MySql, MySqlConnection, Transaction};

use crate::{Group, Table, cache::Source, changes};

/// Past this, one write clears its table instead.
const MAX_GROUPS: usize = 20_000;

/// Dereferences to its connection. Dropping it rolls back.
pub struct Tx {
    inner: Transaction<'static, MySql>,
    source: Arc<Source>,
    evictions: Vec<(Table, Option<Vec<Group>>)>,
}

impl Tx {
    pub(crate) async fn begin(source: Arc<Source>) -> sqlx::Result<Self> {
        // Dropped inside `begin`, the connection could go back to the pool with a transaction open.
        detached(async move { Ok(Self { inner: source.pool.begin().await?, source, evictions: Vec::new() }) }).await
    }

    pub(crate) fn check_source(&self, table: &Table) -> sqlx::Result<()> {
        if !Arc::ptr_eq(&self.source, &table.shared.source) {
            let spec = table.shared.spec;
            let message = format!("`{}` needs a transaction on the source `{}`", spec.name, spec.source);
            return Err(sqlx::Error::InvalidArgument(message));
        }
        Ok(())
    }

    pub(crate) fn evict_on_commit(&mut self, table: &Table, groups: Option<Vec<Group>>) -> sqlx::Result<()> {
        self.check_source(table)?;
        let known = self.evictions.iter().position(|(known, _)| Arc::ptr_eq(&known.shared, &table.shared));
        let (_, all) = match known {
            Some(index) => &mut self.evictions[index],
            None => self.evictions.push_mut((table.clone(), Some(Vec::new()))),
        };
        match (&mut *all, groups) {
            (Some(all), Some(groups)) if all.len() + groups.len() <= MAX_GROUPS => all.extend(groups),
            _ => *all = None,
        }
        Ok(())
    }

    /// Commits and evicts. Both run to their end even if the caller stops waiting.
    pub async fn commit(self) -> sqlx::Result<()> {
        let Self { mut inner, source, mut evictions } = self;
        evictions.retain(|(_, groups)| !groups.as_ref().is_some_and(Vec::is_empty));
        detached(async move {
            let mut change_ids = Vec::new();
            for (table, groups) in &mut evictions {
                if let Some(groups) = groups {
                    groups.sort_unstable();
                    groups.dedup();
                }
                change_ids.push(changes::record(&mut inner, table.shared.spec.name, groups.as_deref()).await?);
            }
            // A commit that failed may still have happened, so it evicts too, and its record stays for the relay.
            let committed = inner.commit().await;
            for ((table, groups), id) in evictions.iter().zip(change_ids) {
                if table.shared.evict(&table.cache.node, groups.as_deref()).await.is_ok() && committed.is_ok() {
                    source.applied_changes.lock().push(id);
                }
            }
            committed
        })
        .await
    }

    pub async fn rollback(self) -> sqlx::Result<()> {
        self.inner.rollback().await
    }
}

async fn detached<T: Send + 'static>(work: impl Future<Output = sqlx::Result<T>> + Send + 'static) -> sqlx::Result<T> {
    tokio::spawn(work).await.unwrap_or(Err(sqlx::Error::WorkerCrashed))
}

impl Deref for Tx {
    type Target = MySqlConnection;

    fn deref(&self) -> &MySqlConnection {
        &self.inner
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut MySqlConnection {
        &mut self.inner
    }
}
