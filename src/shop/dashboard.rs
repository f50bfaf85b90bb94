//! What an operator watches during a sale.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use time::OffsetDateTime;
use tokio::time::timeout;

use super::{Backend, Error, Result};
use crate::{
    domain::{Book, OrderStatus, SaleId, Units},
    store::OrderFigures,
};

const CURVE_POINTS: u64 = 100;
/// Counting more than this would keep the page waiting.
const MAX_ORDERS_COUNTED_AT_ONCE: u64 = 50_000;
const COUNT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_COUNT_AGE: Duration = Duration::from_secs(5);
const MAX_COUNTED_SALES: usize = 100;

pub struct Dashboards {
    backend: Backend,
    counts: quick_cache::sync::Cache<SaleId, Arc<Counting>>,
}

#[derive(Default)]
struct Counting {
    turn: Arc<tokio::sync::Mutex<()>>,
    latest: Mutex<Option<(ByStatus, Instant)>>,
}

#[derive(Clone, Copy)]
pub struct ByStatus {
    pub unpaid: Units,
    pub paid: Units,
}

pub struct Dashboard {
    pub available: Units,
    pub queued: Units,
    /// `None` while a large sale is first being counted.
    pub units: Option<ByStatus>,
    pub waiting: u64,
    pub entries: u64,
    /// How many orders had been made by when. A sale's orders are numbered, so a few of them give the whole curve.
    pub curve: Vec<(OffsetDateTime, u64)>,
    /// Over all nodes, the commonest first.
    pub refusals: Vec<(String, u64)>,
    /// Messages of all sales that wait for a worker; `None` while the broker is away.
    pub backlog: Option<u32>,
}

impl Dashboards {
    pub(super) fn new(backend: Backend) -> Self {
        Self { backend, counts: quick_cache::sync::Cache::new(MAX_COUNTED_SALES) }
    }

    pub async fn of(&self, sale: SaleId) -> Result<Dashboard> {
        let Backend { store, gate, publisher, .. } = &self.backend;
        let head = gate.head(sale).await.ok().flatten();
        let book = store.sales.book(sale).await?.ok_or(Error::NotFound)?;
        let counts = (0..=CURVE_POINTS).map(|step| (book.orders * step / CURVE_POINTS).max(1));
        // An order is on one side of the skipped numbers or on the other.
        let numbers: Vec<u64> = counts.flat_map(|count| [count, count + book.skipped_numbers]).collect();
        let count_of = |number: u64| if number > book.orders { number - book.skipped_numbers } else { number };
        let (units, curve) = tokio::try_join!(self.units(&book), store.figures.times(sale, &numbers))?;
        let mut refusals = gate.refusals(sale).await.unwrap_or_default();
        refusals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Ok(Dashboard {
            available: head.map_or(book.available(), |head| head.terms.stock - head.held),
            queued: head.filter(|head| head.batches > 0).map_or(Units(0), |head| head.held - book.sold),
            units,
            waiting: (book.line_next - book.line_head)
                .saturating_sub(store.waitlist.count_gaps(sale, book.line_head).await?),
            entries: book.entries,
            curve: curve.into_iter().map(|(time, number)| (time, count_of(number))).collect(),
            refusals,
            backlog: publisher.backlog().await,
        })
    }

    /// A large sale shows its last count and starts the next, one at a time however many watch.
    async fn units(&self, book: &Book) -> sqlx::Result<Option<ByStatus>> {
        let (sale, figures) = (book.sale.id, self.backend.store.figures.clone());
        if book.orders <= MAX_ORDERS_COUNTED_AT_ONCE {
            return count(figures, sale).await.map(Some);
        }
        let Ok(counting) = self.counts.get_or_insert_with(&sale, || Ok::<_, Infallible>(Arc::default()));
        let turn = counting.turn.clone().try_lock_owned();
        let mut latest = counting.latest.lock();
        if let Ok(turn) = turn {
            // Nobody has been watching.
            latest.take_if(|(_, at)| at.elapsed() > MAX_COUNT_AGE);
            let counting = counting.clone();
            tokio::spawn(async move {
                let units = async { Result::<_>::Ok(timeout(COUNT_TIMEOUT, count(figures, sale)).await??) }.await;
                *counting.latest.lock() = units.ok().map(|units| (units, Instant::now()));
                drop(turn);
            });
        }
        Ok(latest.map(|(units, _)| units))
    }
}

async fn count(figures: OrderFigures, sale: SaleId) -> sqlx::Result<ByStatus> {
    let unpaid = figures.units(sale, OrderStatus::Unpaid).await?;
    Ok(ByStatus { unpaid, paid: figures.units(sale, OrderStatus::Paid).await? })
}
