//! Every transaction on a sale, and its way to the gate.

use std::time::Duration;

use tokio::time::timeout;

use super::{Error, Result};
use crate::{
    domain::{
        AccountId, Batch, BatchId, Book, DrawStage, Outcome, Prior, Sale, SaleId, Settlement, Terms, TermsChange,
    },
    gate::{Gate, Merge},
    store::{Holding, Store, Tx, is_conflict, is_duplicate},
};

/// Ends the wait for a connection that has silently stalled.
pub(super) const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(8);
const CONFLICT_RETRIES: usize = 3;
const OUTCOMES_PER_MERGE: usize = 5000;

#[derive(Clone)]
pub struct Ledger {
    pub(super) store: Store,
    pub(super) gate: Gate,
    /// Whether there is a receiver of webhooks.
    pub(super) reports_offers: bool,
}

impl Ledger {
    pub fn new(store: Store, gate: Gate) -> Self {
        Self { store, gate, reports_offers: false }
    }

    /// Turns reservations into orders, or rejections. Settling a batch again changes nothing.
    pub(super) async fn settle(&self, sale: SaleId, batches: &[Batch]) -> Result<()> {
        let Settlement { book, orders, outcomes, .. } = retrying(|| self.record(sale, batches)).await?;
        metrics::counter!("seckill_orders_total").increment(orders.len() as u64);
        metrics::histogram!("seckill_batch_size", "of" => "settlements").record(outcomes.len() as f64);
        let settled: Vec<BatchId> = batches.iter().map(|batch| batch.id).collect();
        // The orders stand. If the gate cannot be told now, the keeper tells it.
        let _ = self.announce(&book, &settled, &outcomes).await;
        Ok(())
    }

    async fn record(&self, sale: SaleId, batches: &[Batch]) -> Attempt<Settlement> {
        let mut tx = self.store.begin().await?;
        let book = self.store.sales.lock_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        let settlement = self.write(&mut tx, &book, batches).await?;
        self.commit(tx, &settlement.book).await?;
        Ok(settlement)
    }

    /// The one place where orders are made. `tx` has locked `book`.
    pub(super) async fn write(&self, tx: &mut Tx, book: &Book, batches: &[Batch]) -> sqlx::Result<Settlement> {
        // Nearly always these buyers are new. The unique key checks that while inserting, at no cost.
        let mut settlement = Settlement::decide(book.clone(), batches, Prior::default());
        let inserted = settlement.book.rejections == 0
            && match self.store.orders.insert_in(tx, book, &settlement.orders).await {
                Err(error) if is_duplicate(&error) => false,
                other => other.map(|()| true)?,
            };
        if !inserted {
            settlement = Settlement::decide(book.clone(), batches, self.prior(tx, book.sale.id, batches).await?);
            self.store.orders.insert_in(tx, book, &settlement.orders).await?;
            self.store.rejections.insert_in(tx, book, &settlement.rejections).await?;
        }
        if let (Some(first), Some(last), Some(_)) =
            (settlement.orders.first(), settlement.orders.last(), book.sale.pay_within_seconds)
        {
            self.store.deadlines.add_in(tx, first.id..=last.id).await?;
        }
        Ok(settlement)
    }

    async fn prior(&self, tx: &mut Tx, sale: SaleId, batches: &[Batch]) -> sqlx::Result<Prior> {
        let buyers: Vec<AccountId> = batches.iter().flat_map(|batch| &batch.buyers).map(|(buyer, _)| *buyer).collect();
        let orders = self.store.orders.of_buyers_in(tx, sale, &buyers).await?;
        let rejections = self.store.rejections.of_buyers_in(tx, sale, &buyers).await?;
        Ok(Prior {
            orders: orders.iter().map(Holding::outcome).collect(),
            rejections: rejections.iter().map(|old| ((old.buyer_id, old.batch_id), old.reason)).collect(),
        })
    }

    /// Saves a book that `tx` locked, and commits.
    pub(super) async fn commit(&self, mut tx: Tx, book: &Book) -> sqlx::Result<()> {
        self.store.sales.save_totals_in(&mut tx, book).await?;
        if book.sale.leftover.is_some_and(|leftover| leftover != book.available()) {
            let mut sale = book.sale.clone();
            sale.leftover = Some(book.available());
            self.store.sales.update_in(&mut tx, &sale).await?;
        }
        tx.commit().await
    }

    /// Tells the gate of the transaction that left `book`.
    pub(super) async fn announce(&self, book: &Book, settled: &[BatchId], outcomes: &[Outcome]) -> Result<()> {
        Ok(self.gate.merge(Merge { book, completes_after: book.seq - 1, settled, outcomes }).await?)
    }

    /// Changes a sale's terms. It succeeds once the gate has them.
    pub(super) async fn amend(&self, sale: SaleId, change: TermsChange) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let mut book = self.store.sales.lock_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        let (terms, was_retired) = (book.sale.terms.with(change).checked()?, book.sale.leftover.is_some());
        book.sale.pay_within_seconds =
            Sale::check_pay_within(change.pay_within_seconds.unwrap_or(book.sale.pay_within_seconds))?;
        if book.draw_stage != DrawStage::Empty
            && (terms.stock, terms.ends_at) != (book.sale.terms.stock, book.sale.terms.ends_at)
        {
            return Err(Error::DrawFixed);
        }
        self.take_away(&book, terms).await?;
        (book.sale.terms, book.sale.leftover) = (terms, None);
        self.store.sales.update_in(&mut tx, &book.sale).await?;
        let offered = self.offer(&mut tx, &mut book).await?;
        self.commit(tx, &book).await?;
        if was_retired { self.preheat(sale).await } else { self.announce(&book, &[], &offered).await }
    }

    async fn take_away(&self, locked: &Book, terms: Terms) -> Result<()> {
        let free = match () {
            () if terms.stock < locked.sold => false,
            () if terms.stock >= locked.sale.terms.stock || locked.sale.leftover.is_some() => true,
            () => self.gate.lower(locked, terms.stock).await?.ok_or(Error::Unavailable)?,
        };
        free.then_some(()).ok_or(Error::StockInUse)
    }

    /// Gives the gate the ledger's terms under a new version, whatever it has now.
    pub(super) async fn restate(&self, sale: SaleId) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let book = self.store.sales.lock_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        self.commit(tx, &book).await?;
        self.announce(&book, &[], &[]).await
    }

    /// Opens the gate of a sale that can have nothing in the queue.
    pub(super) async fn preheat(&self, sale: SaleId) -> Result<()> {
        match self.gate.begin_rebuild(sale, Duration::ZERO).await? {
            Some(token) => self.rebuild(sale, &token).await,
            None => Ok(()),
        }
    }

    /// Fills a closed gate and opens it. Everything published before `token` was set must have been settled.
    pub(super) async fn rebuild(&self, sale: SaleId, token: &str) -> Result<()> {
        if self.gate.rebuild_progress(sale, token).await?.is_none() {
            return Ok(());
        }
        self.settle_outbox(sale, i64::MAX).await?;
        let Some(seq) = self.gate.rebuild_progress(sale, token).await? else { return Ok(()) };
        if self.replay(sale, seq).await?.sale.leftover.is_some() {
            return Ok(self.gate.discard(sale).await?);
        }
        tracing::info!(%sale, "gate opened");
        Ok(self.gate.finish_rebuild(sale, token).await?)
    }

    /// The relay: settles what was reserved before `before_ms` and has not come through the queue.
    pub(super) async fn settle_outbox(&self, sale: SaleId, before_ms: i64) -> Result<()> {
        let mut cursor = 0;
        loop {
            let (next, mut batches) = self.gate.unsettled(sale, cursor).await?;
            batches.retain(|batch| batch.reserved_at_ms < before_ms);
            for batches in batches.chunks(10) {
                self.settle(sale, batches).await?;
            }
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }

    /// Merges everything that changed after `seq`, from one snapshot.
    pub(super) async fn replay(&self, sale: SaleId, seq: u64) -> Result<Book> {
        let mut tx = self.store.begin().await?;
        let book = self.store.sales.book_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        let merge = |completes_after: u64, outcomes: Vec<Outcome>| {
            let book = &book;
            async move { self.gate.merge(Merge { book, completes_after, settled: &[], outcomes: &outcomes }).await }
        };
        let mut after = None;
        loop {
            let orders = self.store.orders.changed_in(&mut tx, sale, seq, after, OUTCOMES_PER_MERGE).await?;
            let Some(last) = orders.last() else { break };
            after = Some(last.id);
            merge(book.seq, orders.iter().map(Holding::outcome).collect()).await?;
        }
        for rejections in self.store.rejections.since_in(&mut tx, sale, seq).await?.chunks(OUTCOMES_PER_MERGE) {
            merge(book.seq, rejections.iter().map(|rejection| rejection.outcome()).collect()).await?;
        }
        merge(seq, Vec::new()).await?;
        Ok(book)
    }

    /// Takes away the gate of a sale that ended before `ended_before`. The ledger answers for it from then on.
    pub(super) async fn retire(&self, sale: SaleId, ended_before: time::OffsetDateTime) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let mut book = self.store.sales.lock_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        if book.sale.terms.ends_at < ended_before && !book.has_line() && !book.awaits_draw() {
            book.sale.leftover = Some(book.available());
            self.store.sales.update_in(&mut tx, &book.sale).await?;
            // First, or a crash would leave a gate that nobody looks after. Without the commit it is rebuilt.
            self.gate.discard(sale).await?;
            self.commit(tx, &book).await?;
        }
        Ok(())
    }
}

/// One try at a transaction. The database's errors are kept whole, to tell which are worth another.
pub(super) type Attempt<T> = Result<T, Setback>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

/// Runs a transaction, and again if it lost a deadlock.
pub(super) async fn retrying<T, Try: Future<Output = Attempt<T>>>(attempt: impl Fn() -> Try) -> Result<T> {
    let mut retries_left = CONFLICT_RETRIES;
    loop {
        match timeout(TRANSACTION_TIMEOUT, attempt()).await? {
            Ok(value) => return Ok(value),
            Err(Setback::Database(error)) if is_conflict(&error) && retries_left > 0 => retries_left -= 1,
            Err(Setback::Database(error)) => return Err(error.into()),
            Err(Setback::Refused(error)) => return Err(error),
        }
    }
}
