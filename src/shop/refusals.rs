//! Counts refusals in memory, and adds them to Redis each second. For the dashboard, so a few may be lost.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::Error;
use crate::{domain::SaleId, gate::Gate};

const INTERVAL: Duration = Duration::from_secs(1);
const SHARDS: usize = 16;
/// A refusal can name a sale that does not exist.
const MAX_COUNTS_PER_SHARD: usize = 2000;

type Counts = BTreeMap<(SaleId, &'static str), u64>;

/// A thread keeps to one shard, so losers do not queue for a lock.
#[derive(Default)]
pub struct Refusals([Mutex<Counts>; SHARDS]);

impl Refusals {
    pub fn count(&self, sale: SaleId, error: &Error) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        let reason = match error {
            Error::Refused(refusal) => refusal.word(),
            Error::BadPath => "bad_path",
            Error::RateLimited { .. } => "rate_limited",
            Error::Unavailable => "unavailable",
            _ => return,
        };
        let mut counts = self.0[SHARD.with(|shard| *shard)].lock();
        if counts.len() < MAX_COUNTS_PER_SHARD {
            *counts.entry((sale, reason)).or_default() += 1;
        }
    }

    /// Runs until dropped.
    pub(super) async fn report(self: Arc<Self>, gate: Gate) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let mut by_sale = HashMap::<SaleId, Vec<(&str, u64)>>::new();
            for ((sale, reason), count) in self.0.iter().flat_map(|shard| std::mem::take(&mut *shard.lock())) {
                metrics::counter!("seckill_refusals_total", "reason" => reason).increment(count);
                by_sale.entry(sale).or_default().push((reason, count));
            }
            futures_util::future::join_all(by_sale.iter().map(|(sale, counts)| gate.add_refusals(*sale, counts))).await;
        }
    }
}
