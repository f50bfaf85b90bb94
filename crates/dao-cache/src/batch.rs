//! Many keys at once, on the entries of a select that takes one key and finds one row or none.

use std::collections::{HashMap, HashSet};

use sqlx::{MySql, pool::PoolConnection};

use crate::{Group, Key, Query, Value, query::Miss};

/// What a batch does when only some of its keys are cached.
#[derive(Clone, Copy, PartialEq)]
pub enum OnPartialHit {
    LoadMissing,
    ReloadAll,
    /// Returns what is cached. It asks the database only if nothing is.
    HitsOnly,
}

impl<K: Key, Row: Value> Query<K, Option<Row>> {
    /// The rows that exist, each with its key, in the order of `keys`. `key_of` finds a loaded row's key.
    pub async fn get_many<E: From<sqlx::Error>, Load: Future<Output = Result<Vec<Row>, E>>>(
        &self,
        keys: Vec<K>,
        on_partial_hit: OnPartialHit,
        key_of: fn(&Row) -> K,
        load: impl Fn(PoolConnection<MySql>, Vec<K>) -> Load,
    ) -> Result<Vec<(K, Row)>, E> {
        let load = &load;
        let load = move |keys: Vec<K>| self.load_rows(keys, key_of, load);
        let local: Vec<Option<Option<Row>>> = keys.iter().map(|key| self.read_local(key)).collect();
        let values = if local.iter().all(Option::is_some) {
            local
        } else if on_partial_hit == OnPartialHit::LoadMissing {
            let absent = keys.iter().zip(&local).filter(|(_, hit)| hit.is_none()).map(|(key, _)| key.clone());
            let mut resolved = self.resolve(absent.collect(), &load).await?.into_iter();
            local.into_iter().map(|hit| hit.or_else(|| resolved.next())).collect()
        } else {
            let mut misses: Vec<Miss<K>> = keys.iter().map(|key| self.miss(key.clone())).collect();
            let cached = self.read_cached(&mut misses).await;
            let hits = cached.iter().flatten().count();
            if hits == keys.len() || (hits > 0 && on_partial_hit == OnPartialHit::HitsOnly) {
                cached
            } else {
                let misses: Vec<&Miss<K>> = misses.iter().collect();
                self.load_and_store(&misses, &load).await?.into_iter().map(Some).collect()
            }
        };
        Ok(keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value??))).collect())
    }

    async fn load_rows<E: From<sqlx::Error>, Load: Future<Output = Result<Vec<Row>, E>>>(
        &self,
        keys: Vec<K>,
        key_of: fn(&Row) -> K,
        load: &impl Fn(PoolConnection<MySql>, Vec<K>) -> Load,
    ) -> Result<Vec<Option<Row>>, E> {
        let query = |keys: Vec<K>| self.table.uncached(move |db| load(db, keys));
        let rows: HashMap<K, Row> = query(keys.clone()).await?.into_iter().map(|row| (key_of(&row), row)).collect();
        let mut groups: Option<HashSet<Group>> = None;
        let mut values = Vec::with_capacity(keys.len());
        for key in keys {
            let mut row = rows.get(&key).cloned();
            // Asked for "ABC", the collation may have found "abc". Only the database can say whether they are equal.
            if row.is_none() {
                let groups = groups.get_or_insert_with(|| rows.keys().map(self.policy.group).collect());
                let (group, unsure) = ((self.policy.group)(&key), Group::unsure());
                if groups.contains(&group) || groups.contains(&unsure) || (group == unsure && !groups.is_empty()) {
                    row = query(vec![key]).await?.pop();
                }
            }
            values.push(row);
        }
        Ok(values)
    }
}

/// Puts rows that were read past the cache into the order of `keys`. One found under another spelling comes last.
pub fn in_order<K: Key, Row>(keys: Vec<K>, rows: Vec<Row>, key_of: fn(&Row) -> K) -> Vec<(K, Row)> {
    let places: HashMap<K, usize> = keys.into_iter().zip(0..).collect();
    let mut found: Vec<(K, Row)> = rows.into_iter().map(|row| (key_of(&row), row)).collect();
    found.sort_by_key(|(key, _)| places.get(key).copied().unwrap_or(usize::MAX));
    found
}
