//! Every transaction on a sale, and its way to the gate.

use super::{
    Error, Result,
    events::Events,
    transaction::{Attempt, retrying},
};
use crate::{
    domain::{
        AccountId, Batch, BatchId, Book, DrawStage, Outcome, Prior, Sale, SaleId, Settlement, Terms, TermsChange,
    },
    gate::{Gate, Merge},
    store::{Holding, Store, Tx, is_duplicate},
};

#[derive(Clone)]
pub struct Ledger {
    pub(super) store: Store,
    pub(super) gate: Gate,
    pub(super) events: Events,
}

impl Ledger {
    /// One that writes no webhooks.
    pub fn new(store: Store, gate: Gate) -> Self {
        Self { events: Events { store: store.clone(), currency: "".into(), enabled: false }, store, gate }
    }

    /// Begins a transaction that holds the sale's lock and its next sequence number.
    pub(super) async fn lock(&self, sale: SaleId) -> Attempt<(Tx, Book)> {
        let mut tx = self.store.begin().await?;
        let book = self.store.sales.lock_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        Ok((tx, book))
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
        let (mut tx, book) = self.lock(sale).await?;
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
        if let (Some(orders), Some(_)) = (settlement.order_ids(), book.sale.pay_within_seconds) {
            self.store.deadlines.add_in(tx, orders).await?;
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
        let (mut tx, mut book) = self.lock(sale).await?;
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
}
