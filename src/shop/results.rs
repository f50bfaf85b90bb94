//! What became of a buyer's attempt.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    Error, Result,
    batcher::Batcher,
    board::{Board, GateState},
};
use crate::{
    domain::{AccountId, BuyerState, OrderId, SaleId, Units},
    gate::Gate,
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
    /// The outer `None` is a closed gate.
    reads: Batcher<SaleId, AccountId, Option<Option<BuyerState>>>,
    /// Sales share these, so nothing grows with their number.
    bells: [watch::Sender<()>; BELLS],
    stopping: CancellationToken,
}

impl Results {
    pub(super) fn new(store: Store, gate: Gate, board: Board, stopping: CancellationToken) -> Self {
        let reads = Batcher::new("results", move |sale, buyers: Vec<AccountId>| {
            let gate = gate.clone();
            async move {
                let states = gate.states(sale, &buyers).await?;
                Ok(states.map_or_else(|| vec![None; buyers.len()], |states| states.into_iter().map(Some).collect()))
            }
        });
        let (orders, bells) = (quick_cache::sync::Cache::new(MAX_REMEMBERED_ORDERS), Default::default);
        Self { store, board, orders, reads, bells: std::array::from_fn(|_| bells()), stopping }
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
        // What the order holds now is no part of the result.
        let ordered = |order: OrderId| BuyerState::Ordered { order, held: Units(0) };
        if let Some(order) = self.orders.get(&(sale, buyer)) {
            return Ok(Some(ordered(order)));
        }
        let Some(state) = self.reads.call(sale, buyer).await? else {
            return Box::pin(async {
                if self.board.view(sale).await?.gate != GateState::Retired {
                    return Err(Error::Unavailable);
                }
                Ok(match self.store.orders.of_sale(buyer, sale).await? {
                    Some(order) => Some(ordered(order.id)),
                    None => self.store.rejections.of_buyer(sale, buyer).await?.pop().map(|last| last.outcome().1),
                })
            })
            .await;
        };
        if let Some(BuyerState::Ordered { order, .. }) = state {
            self.orders.insert((sale, buyer), order);
        }
        Ok(state)
    }

    pub(super) fn wake(&self, sale: SaleId) {
        self.bell(sale).send_replace(());
    }

    fn bell(&self, sale: SaleId) -> &watch::Sender<()> {
        &self.bells[sale.0 as usize % BELLS]
    }
}
