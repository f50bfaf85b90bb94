//! The waitlist, which lives in the ledger alone.
//!
//! The gate is shut before the first buyer joins, when nothing is queued, and it stays shut until it has merged the
//! transaction that served the last. So while anyone waits, the units that the ledger has free are theirs.

use std::collections::HashSet;

use super::{
    Error, Ledger, Result,
    transaction::{Attempt, retrying},
};
use crate::{
    domain::{AccountId, Batch, BatchId, Book, BuyerState, Outcome, Refusal, SaleId, Units},
    gate::Shutting,
    store::Tx,
};

const OFFERS_PER_TRANSACTION: u32 = 5000;
const TRIES_TO_SHUT: usize = 3;

impl Ledger {
    /// Turns free units into orders for the first in line, in a transaction that has locked `book`.
    pub(super) async fn offer(&self, tx: &mut Tx, book: &mut Book) -> sqlx::Result<Vec<Outcome>> {
        if !book.has_line() {
            return Ok(Vec::new());
        }
        let free = if book.sale.terms.paused { 0 } else { book.available().0.min(OFFERS_PER_TRANSACTION) };
        let mut first = self.store.waitlist.first_in(tx, book.sale.id, book.line_head, free + 1).await?;
        book.line_head = first.get(free as usize).map_or(book.line_next, |(place, _)| *place);
        book.line_seq = book.seq;
        first.truncate(free as usize);
        if first.is_empty() {
            return Ok(Vec::new());
        }
        let buyers = first.into_iter().map(|(_, buyer)| (buyer, Units(1))).collect();
        let batch =
            Batch { id: BatchId(0), sale: book.sale.id, price: book.sale.terms.price, reserved_at_ms: 0, buyers };
        let settlement = self.write(tx, book, &[batch]).await?;
        if let Some(orders) = settlement.order_ids() {
            self.events.offers(tx, orders).await?;
        }
        *book = settlement.book;
        Ok(settlement.outcomes)
    }

    /// Serves the line, commits, and tells the gate.
    pub(super) async fn commit_line(&self, mut tx: Tx, mut book: Book) -> sqlx::Result<()> {
        book.line_seq = book.seq;
        let outcomes = self.offer(&mut tx, &mut book).await?;
        self.commit(tx, &book).await?;
        // If the gate cannot be told now, the keeper tells it.
        let _ = self.announce(&book, &[], &outcomes).await;
        Ok(())
    }

    /// Each buyer's position. Joining again changes nothing.
    pub(super) async fn join(&self, sale: SaleId, buyers: &[AccountId]) -> Result<Vec<Result<u64>>> {
        for _ in 0..TRIES_TO_SHUT {
            match retrying(|| self.try_joining(sale, buyers)).await? {
                Some(positions) => return Ok(positions),
                None => self.settle_outbox(sale, i64::MAX).await?,
            }
        }
        Err(Error::Unavailable)
    }

    /// `None` while reservations are queued.
    async fn try_joining(&self, sale: SaleId, buyers: &[AccountId]) -> Attempt<Option<Vec<Result<u64>>>> {
        let (waitlist, (mut tx, mut book)) = (&self.store.waitlist, self.lock(sale).await?);
        if !book.has_line() {
            match self.gate.shut(&book).await.map_err(Error::from)?.ok_or(Error::Unavailable)? {
                Shutting::Done => {}
                Shutting::UnitsLeft => return Err(Error::Refused(Refusal::NotSoldOut).into()),
                Shutting::Queued => return Ok(None),
            }
        }
        let (before, mut seen) = (waitlist.spots_in(&mut tx, sale, buyers).await?, HashSet::new());
        let may_join = |buyer: &AccountId| {
            before.get(buyer).is_some_and(|spot| matches!(spot.state(), None | Some(BuyerState::Missed)))
        };
        let new: Vec<AccountId> =
            buyers.iter().copied().filter(|buyer| may_join(buyer) && seen.insert(*buyer)).collect();
        waitlist.add_in(&mut tx, sale, book.line_next, &new).await?;
        book.line_next += new.len() as u64;
        let after = waitlist.spots_in(&mut tx, sale, buyers).await?;
        self.commit_line(tx, book).await?;
        let position = |buyer: &AccountId| match after.get(buyer).and_then(|spot| spot.state()) {
            Some(BuyerState::Waiting { position }) => Ok(position),
            _ => Err(Error::Refused(Refusal::AlreadyBought)),
        };
        Ok(Some(buyers.iter().map(position).collect()))
    }

    /// A buyer who does not wait is left as they are. One who has just been served is told so.
    pub(super) async fn leave(&self, sale: SaleId, buyers: &[AccountId]) -> Result<Vec<Result<()>>> {
        retrying(|| async move {
            let (mut tx, book) = self.lock(sale).await?;
            let spots = self.store.waitlist.spots_in(&mut tx, sale, buyers).await?;
            let waiting = spots.values().filter(|spot| matches!(spot.state(), Some(BuyerState::Waiting { .. })));
            let places: Vec<u64> = waiting.filter_map(|spot| spot.place).collect();
            if !places.is_empty() {
                self.store.waitlist.vacate_in(&mut tx, sale, &places).await?;
                self.commit_line(tx, book).await?;
            }
            let outcome = |buyer: &AccountId| match spots.get(buyer).and_then(|spot| spot.state()) {
                Some(BuyerState::Ordered { .. }) => Err(Error::Refused(Refusal::AlreadyBought)),
                _ => Ok(()),
            };
            Ok(buyers.iter().map(outcome).collect())
        })
        .await
    }

    /// The keeper's part: offers what one transaction could not, and ends the wait once no unit can return.
    pub(super) async fn tend_line(&self, seen: &Book, has_ended: bool) -> Result<()> {
        let sale = seen.sale.id;
        let is_due = match seen.available() {
            Units(0) => has_ended && self.store.figures.first_unpaid(sale).await?.is_none(),
            _ => !seen.sale.terms.paused,
        };
        if !is_due {
            return Ok(());
        }
        retrying(|| async move {
            let (mut tx, mut book) = self.lock(sale).await?;
            let is_over = has_ended && book.sale.terms == seen.sale.terms && book.available() == Units(0);
            if is_over && self.store.orders.unpaid_in(&mut tx, book.last_order(), None, 1).await?.is_empty() {
                book.line_head = book.line_next;
            }
            Ok(self.commit_line(tx, book).await?)
        })
        .await
    }
}
