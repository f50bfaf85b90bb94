//! This node's view of each sale. It is the sold-out map too: losers are answered from here, with no I/O.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use time::OffsetDateTime;

use super::{Error, Result, batcher::Batcher};
use crate::{
    domain::{Mode, Sale, SaleId, SaleState, Terms, Units},
    gate::Gate,
    store::Store,
};

/// News from the gate outdates a view at once. This covers news that was lost.
const MAX_AGE: Duration = Duration::from_millis(250);
const MAX_SALES: usize = 20_000;
const STRIPES: usize = 1024;

#[derive(Clone, Copy)]
pub struct View {
    pub terms: Terms,
    pub available: Units,
    /// By Redis's clock while the gate is open, so that all nodes agree with it.
    pub now: OffsetDateTime,
    pub gate: GateState,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GateState {
    Open,
    /// Nothing can be reserved for now. The view comes from the ledger.
    Closed,
    /// The sale is long over, and the ledger alone has its results.
    Retired,
}

#[derive(Clone)]
pub struct Board {
    seen: Arc<Seen>,
    looks: Batcher<SaleId, (), Option<View>>,
}

struct Seen {
    sales: quick_cache::sync::Cache<SaleId, Sighting>,
    /// Counts the changes to all sales; and to each, or to the few that share its stripe.
    generation: AtomicU64,
    stripes: [AtomicU64; STRIPES],
}

#[derive(Clone, Copy)]
struct Sighting {
    view: Option<View>,
    at: Instant,
    generation: u64,
}

impl View {
    pub fn of_retired(sale: &Sale) -> Option<Self> {
        let available = sale.leftover?;
        Some(Self { terms: sale.terms, available, now: OffsetDateTime::now_utc(), gate: GateState::Retired })
    }

    pub fn state(&self) -> SaleState {
        self.terms.state(self.available, self.now)
    }
}

impl Board {
    pub fn new(store: Store, gate: Gate) -> Self {
        let seen = Arc::new(Seen {
            sales: quick_cache::sync::Cache::new(MAX_SALES),
            generation: AtomicU64::new(0),
            stripes: std::array::from_fn(|_| AtomicU64::new(0)),
        });
        let looks = Batcher::new("views", (seen.clone(), store, gate), refresh);
        Self { seen, looks }
    }

    pub async fn view(&self, sale: SaleId) -> Result<View> {
        match self.seen.fresh(sale) {
            Some(view) => view,
            None => self.looks.call(sale, ()).await?,
        }
        .ok_or(Error::NotFound)
    }

    pub fn generation(&self) -> u64 {
        self.seen.generation.load(SeqCst)
    }

    /// Outdates the sale's view, also one that is being fetched.
    pub fn invalidate(&self, sale: SaleId) {
        self.seen.stripe(sale).fetch_add(1, SeqCst);
        self.next_generation();
    }

    pub fn next_generation(&self) {
        self.seen.generation.fetch_add(1, SeqCst);
    }
}

impl Seen {
    fn stripe(&self, sale: SaleId) -> &AtomicU64 {
        &self.stripes[sale.0 as usize % STRIPES]
    }

    fn fresh(&self, sale: SaleId) -> Option<Option<View>> {
        let Sighting { view, at, generation } = self.sales.get(&sale)?;
        let age = at.elapsed();
        let fresh = age < MAX_AGE && generation == self.stripe(sale).load(SeqCst);
        fresh.then(|| view.map(|view| View { now: view.now + age, ..view }))
    }
}

async fn refresh(
    (seen, store, gate): (Arc<Seen>, Store, Gate),
    sale: SaleId,
    callers: Vec<()>,
) -> Result<Vec<Option<View>>> {
    let view = match seen.fresh(sale) {
        Some(view) => view,
        None => {
            let generation = seen.stripe(sale).load(SeqCst);
            let view = look(&store, &gate, sale).await?;
            seen.sales.insert(sale, Sighting { view, at: Instant::now(), generation });
            view
        }
    };
    Ok(vec![view; callers.len()])
}

async fn look(store: &Store, gate: &Gate, id: SaleId) -> Result<Option<View>> {
    if let Ok(Some(head)) = gate.head(id).await.map_err(Error::from) {
        let available = for_sale(head.terms, head.terms.stock - head.held, head.is_shut);
        return Ok(Some(View { terms: head.terms, available, now: head.now, gate: GateState::Open }));
    }
    Box::pin(look_in_ledger(store, id)).await
}

async fn look_in_ledger(store: &Store, id: SaleId) -> Result<Option<View>> {
    let Some(sale) = store.sales.get(id).await? else { return Ok(None) };
    if let Some(view) = View::of_retired(&sale) {
        return Ok(Some(view));
    }
    Ok(store.sales.book(id).await?.map(|book| View {
        terms: book.sale.terms,
        available: for_sale(book.sale.terms, book.available(), book.has_line()),
        now: OffsetDateTime::now_utc(),
        gate: GateState::Closed,
    }))
}

/// A race whose free units belong to its waitlist is sold out.
fn for_sale(terms: Terms, free: Units, is_shut: bool) -> Units {
    if is_shut && terms.rules.mode == Mode::Race { Units(0) } else { free }
}
