//! Bringing a gate back in line with the ledger, and taking it away when its sale is long over.

use std::time::Duration;

use super::{Error, Ledger, Result};
use crate::{
    domain::{Book, Outcome, SaleId},
    gate::Merge,
    store::Holding,
};

const OUTCOMES_PER_MERGE: usize = 5000;

impl Ledger {
    /// Gives the gate the ledger's terms under a new version, whatever it has now.
    pub(super) async fn restate(&self, sale: SaleId) -> Result<()> {
        let (tx, book) = self.lock(sale).await?;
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
        let (mut tx, mut book) = self.lock(sale).await?;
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
