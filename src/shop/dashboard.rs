//! What an operator watches during a sale.

use time::OffsetDateTime;

use super::{Backend, Error, Result};
use crate::domain::{OrderStatus, SaleId, Units};

const CURVE_POINTS: u64 = 100;

pub struct Dashboard {
    pub available: Units,
    pub queued: Units,
    pub unpaid: Units,
    pub paid: Units,
    pub waiting: u64,
    pub entries: u64,
    /// How many orders had been made by when. A sale's orders are numbered, so a few of them give the whole curve.
    pub curve: Vec<(OffsetDateTime, u64)>,
    /// Over all nodes, the commonest first.
    pub refusals: Vec<(String, u64)>,
    /// Messages of all sales that wait for a worker; `None` while the broker is away.
    pub backlog: Option<u32>,
}

impl Backend {
    pub async fn dashboard(&self, sale: SaleId) -> Result<Dashboard> {
        let (figures, head) = (&self.store.figures, self.gate.head(sale).await.ok().flatten());
        let book = self.store.sales.book(sale).await?.ok_or(Error::NotFound)?;
        let counts = (0..=CURVE_POINTS).map(|step| (book.orders * step / CURVE_POINTS).max(1));
        // An order is on one side of the skipped numbers or on the other.
        let numbers: Vec<u64> = counts.flat_map(|count| [count, count + book.skipped_numbers]).collect();
        let count_of = |number: u64| if number > book.orders { number - book.skipped_numbers } else { number };
        let (unpaid, paid, curve) = tokio::try_join!(
            figures.units(sale, OrderStatus::Unpaid),
            figures.units(sale, OrderStatus::Paid),
            figures.times(sale, &numbers),
        )?;
        let mut refusals = self.gate.refusals(sale).await.unwrap_or_default();
        refusals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Ok(Dashboard {
            available: head.map_or(book.available(), |head| head.terms.stock - head.held),
            queued: head.filter(|head| head.batches > 0).map_or(Units(0), |head| head.held - book.sold),
            unpaid,
            paid,
            waiting: (book.line_next - book.line_head)
                .saturating_sub(self.store.waitlist.count_gaps(sale, book.line_head).await?),
            entries: book.entries,
            curve: curve.into_iter().map(|(time, number)| (time, count_of(number))).collect(),
            refusals,
            backlog: self.publisher.backlog().await,
        })
    }
}
