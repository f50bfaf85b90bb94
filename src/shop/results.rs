//! What became of a buyer's attempt.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    Error, Result,
    batcher::Batcher,
    board::{Board, GateState},
    transaction,
};
use crate::{
    domain::{AccountId, BuyerState, OrderId, SaleId, Units},
    gate::{Gate, States},
    store::Store,
};

const MAX_REMEMBERED_ORDERS: usize = 500_000;
/// A long poll looks again this often, in case the gate's news was lost.
const RECHECK: Duration = Duration::from_secs(1);
const BELLS: usize = 64;

pub struct Results {
    store: Store,
    board: Board,
    /// Having an order is final, so this needs no eviction.
    orders: quick_cache::sync::Cache<(SaleId, AccountId), OrderId>,
    /// `None` is a closed gate. The flag says that the ledger may know more.
    reads: Batcher<SaleId, AccountId, Option<(Option<BuyerState>, bool)>>,
    spots: Batcher<SaleId, AccountId, Option<BuyerState>>,
    /// Sales share these, so nothing grows with their number.
    bells: [watch::Sender<()>; BELLS],
    stopping: CancellationToken,
}

impl Results {
    pub(super) fn new(store: Store, gate: Gate, board: Board, stopping: CancellationToken) -> Self {
        let reads = Batcher::new("results", gate, async |gate: Gate, sale, buyers: Vec<AccountId>| {
            Ok(match gate.states(sale, &buyers).await? {
                Some(States { each, ledger_knows_more }) => {
                    each.into_iter().map(|state| Some((state, ledger_knows_more))).collect()
                }
                None => vec![None; buyers.len()],
            })
        });
        let spots = Batcher::new("places", store.clone(), async |store: Store, sale, buyers: Vec<AccountId>| {
            let spots = store.waitlist.spots(sale, &buyers).await?;
            Ok(buyers.iter().map(|buyer| spots.get(buyer)?.state()).collect())
        });
        let (orders, bells) = (quick_cache::sync::Cache::new(MAX_REMEMBERED_ORDERS), Default::default);
        Self { store, board, orders, reads, spots, bells: std::array::from_fn(|_| bells()), stopping }
    }

    /// While the buyer is queued, waits up to `wait` for that to change.
    pub async fn get(&self, sale: SaleId, buyer: AccountId, wait: Duration) -> Result<Option<BuyerState>> {
        if wait.is_zero() { self.read(sale, buyer).await } else { Box::pin(self.long_poll(sale, buyer, wait)).await }
    }

    async fn long_poll(&self, sale: SaleId, buyer: AccountId, wait: Duration) -> Result<Option<BuyerState>> {
        let (deadline, mut bell) = (Instant::now() + wait, self.bell(sale).subscribe());
        loop {
            let (state, now) = (self.read(sale, buyer).await?, Instant::now());
            if !matches!(state, Some(BuyerState::Queued { .. })) || now >= deadline || self.stopping.is_cancelled() {
                return Ok(state);
            }
            let _ = timeout_at(deadline.min(now + RECHECK), bell.changed()).await;
        }
    }

    async fn read(&self, sale: SaleId, buyer: AccountId) -> Result<Option<BuyerState>> {
        if let Some(order) = self.orders.get(&(sale, buyer)) {
            // What the order holds now is no part of the result.
            return Ok(Some(BuyerState::Ordered { order, held: Units(0) }));
        }
        let state = match self.reads.call(sale, buyer).await? {
            Some((state @ (None | Some(BuyerState::Rejected { .. })), true)) => {
                Box::pin(self.spots.call(sale, buyer)).await?.or(state)
            }
            Some((state, _)) => state,
            None => Box::pin(self.read_retired(sale, buyer)).await?,
        };
        if let Some(BuyerState::Ordered { order, .. }) = state {
            self.remember(sale, buyer, order);
        }
        Ok(state)
    }

    async fn read_retired(&self, sale: SaleId, buyer: AccountId) -> Result<Option<BuyerState>> {
        if self.board.view(sale).await?.gate != GateState::Retired {
            return Err(Error::Unavailable);
        }
        Ok(match self.spots.call(sale, buyer).await? {
            None => {
                let rejections = timeout(transaction::TIMEOUT, self.store.rejections.of_buyer(sale, buyer));
                rejections.await??.pop().map(|last| last.outcome().1)
            }
            known => known,
        })
    }

    pub(super) fn remember(&self, sale: SaleId, buyer: AccountId, order: OrderId) {
        self.orders.insert((sale, buyer), order);
    }

    pub(super) fn wake(&self, sale: SaleId) {
        self.bell(sale).send_replace(());
    }

    fn bell(&self, sale: SaleId) -> &watch::Sender<()> {
        &self.bells[sale.0 as usize % BELLS]
    }
}
