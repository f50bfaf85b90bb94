//! One cached select: the local level, then Redis, then the database.

use std::{hash::Hash, time::Duration};

use metrics::Counter;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{MySql, pool::PoolConnection};

use crate::{
    Group, Table,
    flight::{Arrival, Flights},
    local::{Stamp, Tick, stripe},
    remote::{Address, Filling},
};

/// The arguments of a select.
pub trait Key: Serialize + Hash + Eq + Clone + Send + Sync + 'static {}
impl<T: Serialize + Hash + Eq + Clone + Send + Sync + 'static> Key for T {}

/// The result of a select.
pub trait Value: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Value for T {}

/// How a select is cached. A lifetime of `None` turns that level off.
pub struct Policy<K, V> {
    pub name: &'static str,
    pub group: fn(&K) -> Group,
    pub redis_ttl: Option<Duration>,
    pub local_ttl: Option<Duration>,
    pub local_capacity: usize,
    /// Results for which this is true are not cached.
    pub unless: fn(&V) -> bool,
}

pub struct Query<K, V> {
    pub(crate) table: Table,
    pub(crate) policy: Policy<K, V>,
    local: quick_cache::sync::Cache<K, LocalCopy<V>>,
    flights: Flights<K, V>,
    local_hits: Counter,
    redis_hits: Counter,
    misses: Counter,
}

#[derive(Clone)]
struct LocalCopy<V> {
    value: V,
    stamp: Stamp,
    expires: Tick,
}

/// A key that the local level did not have.
pub(crate) struct Miss<K> {
    pub key: K,
    address: Address,
    stamp: Stamp,
    lease: Option<Vec<u8>>,
}

impl<K: Key, V: Value> Query<K, V> {
    pub fn new(table: &Table, policy: Policy<K, V>) -> Self {
        let (name, query) = (table.shared.spec.name, policy.name);
        let reads = |from: &'static str| metrics::counter!("dao_cache_reads_total", "table" => name, "query" => query, "from" => from);
        Self {
            table: table.clone(),
            local: quick_cache::sync::Cache::new(policy.local_capacity),
            flights: Flights::new(),
            local_hits: reads("local"),
            redis_hits: reads("redis"),
            misses: reads("database"),
            policy,
        }
    }

    pub fn entry(&self, key: K) -> Entry<'_, K, V> {
        Entry { query: self, key }
    }

    #[inline]
    pub async fn get<E: From<sqlx::Error>, Load: Future<Output = Result<V, E>>>(
        &self,
        key: K,
        load: impl Fn(PoolConnection<MySql>, K) -> Load,
    ) -> Result<V, E> {
        if let Some(value) = self.read_local(&key) {
            return Ok(value);
        }
        let load = &load;
        let load_one = move |keys: Vec<K>| async move {
            self.table.uncached(|db| load(db, keys[0].clone())).await.map(|value| vec![value])
        };
        // Boxed, so that a local hit does not pay for the state of a miss.
        Ok(Box::pin(self.resolve(vec![key], &load_one)).await?.remove(0))
    }

    #[inline]
    pub(crate) fn read_local(&self, key: &K) -> Option<V> {
        let (copy, now) = (self.local.get(key)?, Tick::now());
        let Table { cache, shared } = &self.table;
        if now >= copy.expires || !cache.node.trust.holds(now) || !shared.versions.is_current(copy.stamp) {
            return None;
        }
        tracing::debug!(table = shared.spec.name, query = self.policy.name, "read from the local level");
        self.local_hits.increment(1);
        Some(copy.value)
    }

    pub(crate) fn miss(&self, key: K) -> Miss<K> {
        let shared = &self.table.shared;
        let mut field = format!("{}:{}:", shared.spec.version, self.policy.name);
        ron::ser::to_writer(&mut field, &key).expect("the arguments of a cached select can be serialised");
        let address = Address { group: (self.policy.group)(&key), field };
        Miss { key, stamp: shared.versions.stamp(stripe(&address.group)), address, lease: None }
    }

    /// The values of keys that the local level lacks, in their order. Shares loads with concurrent callers.
    pub(crate) async fn resolve<E, Load: Future<Output = Result<Vec<V>, E>>>(
        &self,
        keys: Vec<K>,
        load: &impl Fn(Vec<K>) -> Load,
    ) -> Result<Vec<V>, E> {
        let mut values: Vec<Option<V>> = vec![None; keys.len()];
        let mut share_loads = true;
        loop {
            let open = (0..keys.len()).filter(|&index| values[index].is_none());
            let open: Vec<(usize, Miss<K>)> = open.map(|index| (index, self.miss(keys[index].clone()))).collect();
            if open.is_empty() {
                return Ok(values.into_iter().flatten().collect());
            }
            let boarding = open.iter().filter(|_| share_loads).map(|(_, miss)| (&miss.key, miss.stamp));
            let (flight, seats) = self.flights.board(boarding);
            let (mut seats, mut own, mut own_indexes, mut waiting) = (seats.into_iter(), vec![], vec![], vec![]);
            for (index, miss) in open {
                if let Some(seat) = seats.next().flatten() {
                    waiting.push((index, seat));
                } else {
                    own.push(miss);
                    own_indexes.push(index);
                }
            }
            let fetched = self.fetch(own, load).await;
            flight.land(fetched.as_ref().ok().cloned());
            for (index, value) in own_indexes.into_iter().zip(fetched?) {
                values[index] = Some(value);
            }
            for (index, seat) in waiting {
                match seat.arrival().await {
                    Arrival::Value(value) => values[index] = Some(value),
                    // An error cannot be copied, and waiting in line for one's own would take too long.
                    Arrival::Failed => share_loads = false,
                    Arrival::Abandoned => {}
                }
            }
        }
    }

    async fn fetch<E, Load: Future<Output = Result<Vec<V>, E>>>(
        &self,
        mut misses: Vec<Miss<K>>,
        load: &impl Fn(Vec<K>) -> Load,
    ) -> Result<Vec<V>, E> {
        let cached = self.read_cached(&mut misses).await;
        let absent: Vec<&Miss<K>> = misses.iter().zip(&cached).filter(|(_, hit)| hit.is_none()).map(|x| x.0).collect();
        let mut loaded = self.load_and_store(&absent, load).await?.into_iter();
        Ok(cached.into_iter().filter_map(|hit| hit.or_else(|| loaded.next())).collect())
    }

    /// Looks in Redis, in one round trip, and takes the leases under which loaded values may be stored.
    pub(crate) async fn read_cached(&self, misses: &mut [Miss<K>]) -> Vec<Option<V>> {
        let shared = &self.table.shared;
        if misses.is_empty() || self.policy.redis_ttl.is_none() || shared.owes_redis() {
            // A load may have landed between the caller's look at the local level and its boarding.
            return misses.iter().map(|miss| self.read_local(&miss.key)).collect();
        }
        let asked = Tick::now();
        let readings = match shared.remote.read(misses.iter().map(|miss| &miss.address)).await {
            Ok(readings) => readings,
            Err(error) => {
                tracing::debug!(table = shared.spec.name, %error, "Redis did not answer");
                metrics::counter!("dao_cache_redis_errors_total", "table" => shared.spec.name).increment(1);
                return vec![None; misses.len()];
            }
        };
        let decoded = misses.iter_mut().zip(readings).map(|(miss, reading)| {
            miss.lease = Some(reading.lease);
            let (text, left) = reading.entry?;
            let value: V = ron::from_str(&text).ok()?;
            self.store_local(miss, &value, asked, left);
            Some(value)
        });
        let values: Vec<Option<V>> = decoded.collect();
        let hits = values.iter().flatten().count();
        tracing::debug!(table = shared.spec.name, query = self.policy.name, asked = values.len(), hits, "read Redis");
        self.redis_hits.increment(hits as u64);
        values
    }

    pub(crate) async fn load_and_store<E, Load: Future<Output = Result<Vec<V>, E>>>(
        &self,
        misses: &[&Miss<K>],
        load: &impl Fn(Vec<K>) -> Load,
    ) -> Result<Vec<V>, E> {
        if misses.is_empty() {
            return Ok(Vec::new());
        }
        tracing::debug!(table = self.table.shared.spec.name, query = self.policy.name, keys = misses.len(), "loading");
        self.misses.increment(misses.len() as u64);
        let values = load(misses.iter().map(|miss| miss.key.clone()).collect()).await?;
        self.store(misses, &values).await;
        Ok(values)
    }

    async fn store(&self, misses: &[&Miss<K>], values: &[V]) {
        let (shared, now) = (&self.table.shared, Tick::now());
        let (mut fillings, mut filled) = (Vec::new(), Vec::new());
        for (miss, value) in misses.iter().zip(values).filter(|(_, value)| !(self.policy.unless)(value)) {
            match (self.policy.redis_ttl, &miss.lease) {
                (None, _) => self.store_local(miss, value, now, Duration::MAX),
                (Some(ttl), Some(lease)) => {
                    let warn = |error: &ron::Error| tracing::warn!(query = self.policy.name, %error, "a result cannot be cached");
                    let Ok(text) = ron::to_string(value).inspect_err(warn) else { continue };
                    fillings.push(Filling { address: &miss.address, lease, lifetime: jitter(ttl), value: text });
                    filled.push((miss, value));
                }
                (Some(_), None) => {}
            }
        }
        if fillings.is_empty() {
            return;
        }
        let stored = shared.remote.fill(&fillings).await.unwrap_or_default();
        let count = stored.iter().filter(|&&stored| stored).count();
        tracing::debug!(table = shared.spec.name, query = self.policy.name, count, "stored in Redis");
        metrics::counter!("dao_cache_stores_total", "table" => shared.spec.name).increment(count as u64);
        for (((miss, value), filling), _) in filled.into_iter().zip(&fillings).zip(stored).filter(|(_, ok)| *ok) {
            self.store_local(miss, value, now, filling.lifetime);
        }
    }

    fn store_local(&self, miss: &Miss<K>, value: &V, since: Tick, at_most: Duration) {
        if let Some(ttl) = self.policy.local_ttl {
            tracing::debug!(table = self.table.shared.spec.name, query = self.policy.name, "stored locally");
            let expires = since.after(jitter(ttl).min(at_most));
            self.local.insert(miss.key.clone(), LocalCopy { value: value.clone(), stamp: miss.stamp, expires });
        }
    }
}

/// Entries stored together should not expire together. Never longer than `ttl`.
fn jitter(ttl: Duration) -> Duration {
    ttl.mul_f64(rand::random_range(0.9..=1.0))
}

/// One select with its arguments, for handling its cached result by hand.
pub struct Entry<'a, K, V> {
    query: &'a Query<K, V>,
    key: K,
}

impl<K: Key, V: Value> Entry<'_, K, V> {
    /// The local copy, if there is a valid one. No I/O.
    #[inline]
    pub fn peek(&self) -> Option<V> {
        self.query.read_local(&self.key)
    }

    /// Evicts this result and the others of its group, on every node.
    pub async fn evict(&self) -> sqlx::Result<()> {
        self.query.table.evict_durably(Some(vec![(self.query.policy.group)(&self.key)])).await
    }

    /// Replaces the cached result on every node. The caller vouches that the database would give the same.
    pub async fn put(&self, value: V) -> sqlx::Result<()> {
        self.evict().await?;
        let mut misses = [self.query.miss(self.key.clone())];
        self.query.read_cached(&mut misses).await;
        self.query.store(&[&misses[0]], &[value]).await;
        Ok(())
    }
}
