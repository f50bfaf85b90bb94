//! Sets aside the rows that both sides have alike, in bounded memory and without an order.
//!
//! Each loaded row's hash is added to a bucket, and each live row's is taken away. Twins cancel, so only a row whose
//! bucket is not zero can be part of a difference.

use std::{
    hash::{BuildHasher, Hash, Hasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use sqlx::MySqlConnection;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{Error, Result, Row, Rows, Value, database::execute, read};

const BUCKETS_PER_ROW: u64 = 8;
/// 64 MB.
const MAX_BUCKETS: u64 = 8 << 20;
const MAX_WAITING_KEYS: usize = 30_000;

pub(super) struct Sieve {
    buckets: Box<[AtomicU64]>,
    /// New for each run, so that no difference can hide behind a collision twice.
    hasher: RandomState,
    /// For each column, whether a difference in it counts.
    compared: Vec<bool>,
}

/// A connection in a snapshot, and the select that it runs twice.
pub(super) struct Side {
    pub db: MySqlConnection,
    select: String,
}

impl Side {
    pub async fn new(mut db: MySqlConnection, select: String) -> Result<Self> {
        execute(&mut db, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT")
            .await?;
        Ok(Self { db, select })
    }
}

impl Sieve {
    pub fn new(estimated_rows: u64, compared: Vec<bool>) -> Arc<Self> {
        let buckets = (estimated_rows.saturating_mul(BUCKETS_PER_ROW)).clamp(1 << 16, MAX_BUCKETS).next_power_of_two();
        Arc::new(Self {
            buckets: (0..buckets).map(|_| AtomicU64::new(0)).collect(),
            hasher: RandomState::new(),
            compared,
        })
    }

    fn bucket_of(&self, row: &Row) -> (&AtomicU64, u64) {
        let mut state = self.hasher.build_hasher();
        for (value, _) in row.values.iter().zip(&self.compared).filter(|(_, compared)| **compared) {
            match value {
                Value::Null => 0u8.hash(&mut state),
                Value::Int(number) => (1u8, number).hash(&mut state),
                Value::UInt(number) => (2u8, number).hash(&mut state),
                Value::Float(number) => (3u8, number.to_bits()).hash(&mut state),
                Value::Double(number) => (4u8, number.to_bits()).hash(&mut state),
                Value::Decimal(digits) if digits.contains('.') => {
                    (5u8, digits.trim_end_matches('0').trim_end_matches('.')).hash(&mut state)
                }
                Value::Decimal(digits) => (5u8, digits).hash(&mut state),
                Value::Text(text) => (6u8, text).hash(&mut state),
                Value::Bytes(bytes) => (7u8, bytes).hash(&mut state),
            }
        }
        let hash = state.finish();
        (&self.buckets[hash as usize & (self.buckets.len() - 1)], hash)
    }

    /// Reads both sides at once. Returns how many rows each has, and the live side for its second reading.
    pub async fn fill(
        self: &Arc<Self>,
        loaded: &mut Side,
        mut live: Side,
        on_row: impl Fn(),
    ) -> Result<([u64; 2], Side)> {
        let (sieve, mut task) = (self.clone(), JoinSet::new());
        task.spawn(async move { sieve.add(&mut live, u64::MAX, || ()).await.map(|rows| (rows, live)) });
        let loaded_rows = self.add(loaded, 1, on_row).await?;
        let (live_rows, live) = joined(&mut task).await?;
        Ok(([loaded_rows, live_rows], live))
    }

    async fn add(&self, side: &mut Side, sign: u64, on_row: impl Fn()) -> Result<u64> {
        let (mut rows, mut count) = (read::select(&mut side.db, &side.select, &[])?, 0);
        while let Some(row) = rows.try_next().await? {
            let (bucket, hash) = self.bucket_of(&row);
            bucket.fetch_add(hash.wrapping_mul(sign), Relaxed);
            on_row();
            count += 1;
        }
        Ok(count)
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.iter().all(|bucket| bucket.load(Relaxed) == 0)
    }

    /// Every row that has no twin, and a few that have one. A row is here if and only if its twin is on the other side.
    pub fn suspects<'a>(&'a self, side: &'a mut Side) -> Result<Rows<'a>> {
        Ok(read::select(&mut side.db, &side.select, &[])?
            .try_filter(|row| ready(self.bucket_of(row).0.load(Relaxed) != 0))
            .boxed())
    }

    /// The first columns of the suspects, read ahead in a task of their own.
    pub fn keys_of_suspects(self: &Arc<Self>, mut side: Side, key: Arc<[String]>) -> Rows<'static> {
        let (sieve, (sender, mut receiver), mut task) = (self.clone(), mpsc::channel(MAX_WAITING_KEYS), JoinSet::new());
        task.spawn(async move {
            let mut rows = sieve.suspects(&mut side)?;
            while let Some(Row { number, values, .. }) = rows.try_next().await? {
                let _ = sender.send(Ok(Row { number, values: values[..key.len()].into(), columns: key.clone() })).await;
            }
            drop(rows);
            Ok(sqlx::Connection::close(side.db).await?)
        });
        let failure =
            stream::once(async move { joined(&mut task).await }).filter_map(|ending| ready(ending.err().map(Err)));
        stream::poll_fn(move |context| receiver.poll_recv(context)).chain(failure).boxed()
    }
}

/// A set of one, because dropping that ends its task.
async fn joined<T: 'static>(task: &mut JoinSet<Result<T>>) -> Result<T> {
    task.join_next().await.expect("one task was spawned").map_err(|panic| Error::Other(panic.into()))?
}
