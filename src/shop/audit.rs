//! Checks a sale's books: no oversell, one order a buyer, a payment for each paid order, and a gate that agrees with the ledger.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use tokio::time::{Instant, sleep};
use utoipa::ToSchema;

use super::{Error, Ledger, Result};
use crate::{
    domain::{AccountId, Book, BuyerState, OrderId, SaleId, Units},
    gate::Head,
    store::Holding,
};

/// How long a difference may take to go away by itself before it is reported.
const PATIENCE: Duration = Duration::from_secs(3);
const REBUILD_PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(200);
const ORDERS_PER_QUERY: usize = 20_000;

#[derive(Serialize, ToSchema)]
pub struct Audit {
    pub sale_id: SaleId,
    pub balanced: bool,
    /// False if buyers kept changing the sale. Then only the ledger was checked, not the gate against it.
    pub at_rest: bool,
    pub stock: Units,
    /// Units in orders that were not released.
    pub ordered_units: Units,
    pub queued_units: Units,
    pub available: Units,
    pub orders: u64,
    pub problems: Vec<String>,
}

impl Ledger {
    pub async fn sale_ids(&self) -> Result<Vec<SaleId>> {
        Ok(self.store.sales.ids().await?)
    }

    /// Drops the sale's gate, and gives a worker time to rebuild it from the ledger.
    pub async fn repair(&self, sale: SaleId) -> Result<()> {
        let deadline = Instant::now() + REBUILD_PATIENCE;
        let needs_gate = self.store.sales.get(sale).await?.is_some_and(|sale| sale.leftover.is_none());
        self.gate.discard(sale).await?;
        while needs_gate && self.gate.head(sale).await?.is_none() && Instant::now() < deadline {
            sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Takes no lock, so it can run during a sale.
    pub async fn audit(&self, sale: SaleId) -> Result<Audit> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let audit = self.audit_once(sale).await?;
            if (audit.balanced && audit.at_rest) || Instant::now() > deadline {
                return Ok(audit);
            }
            sleep(PAUSE).await;
        }
    }

    /// `None` while buyers are changing the sale: an audit reads every order, and they need the servers more.
    pub async fn audit_in_a_lull(&self, sale: SaleId) -> Result<Option<Audit>> {
        let progress = async || Result::<_>::Ok(self.gate.head(sale).await?.map(|head| (head.seq, head.held)));
        if let before @ Some(_) = progress().await? {
            sleep(PAUSE).await;
            if progress().await? != before {
                return Ok(None);
            }
        }
        Ok(Some(self.audit(sale).await?).filter(|audit| audit.at_rest || !audit.balanced))
    }

    async fn audit_once(&self, sale: SaleId) -> Result<Audit> {
        let before = self.gate.head(sale).await?;
        let of_ledger = async {
            let snapshot = self.snapshot(sale).await?;
            Result::<_>::Ok((snapshot, self.store.payments.mismatches(OrderId::range_of(sale)).await?))
        };
        let of_gate = async {
            let Some(head) = before else { return Ok(None) };
            Ok(Some((head, self.gate.all_states(sale).await?, self.outbox_units(sale).await?)))
        };
        let (((book, orders), unpaid_for), of_gate) = tokio::try_join!(of_ledger, of_gate)?;
        let mut audit = Audit::of_ledger(&book, &orders);
        audit.require(
            unpaid_for == 0,
            format!("{unpaid_for} orders and their payments differ on whether they are paid"),
        );
        match of_gate {
            _ if book.sale.leftover.is_some() => {}
            None => audit.problems.push("the gate is closed until a worker has rebuilt it".into()),
            Some((head, states, outbox_units)) => {
                audit.at_rest =
                    self.gate.head(sale).await?.is_some_and(|after| Head { now: head.now, ..after } == head);
                if audit.at_rest {
                    audit.compare(&book, &orders, &head, &states, outbox_units);
                }
            }
        }
        audit.balanced = audit.problems.is_empty();
        Ok(audit)
    }

    async fn snapshot(&self, sale: SaleId) -> Result<(Book, Vec<Holding>)> {
        let mut tx = self.store.begin().await?;
        let book = self.store.sales.book_in(&mut tx, sale).await?.ok_or(Error::NotFound)?;
        let mut orders: Vec<Holding> = Vec::new();
        loop {
            let after = orders.last().map(|order| order.id);
            let more = self.store.orders.changed_in(&mut tx, sale, 0, after, ORDERS_PER_QUERY).await?;
            let is_last = more.len() < ORDERS_PER_QUERY;
            orders.extend(more);
            if is_last {
                return Ok((book, orders));
            }
        }
    }

    async fn outbox_units(&self, sale: SaleId) -> Result<HashMap<AccountId, Units>> {
        let (mut units, mut cursor) = (HashMap::new(), 0);
        loop {
            let (next, batches) = self.gate.unsettled(sale, cursor).await?;
            units.extend(batches.into_iter().flat_map(|batch| batch.buyers));
            if next == 0 {
                return Ok(units);
            }
            cursor = next;
        }
    }
}

impl Audit {
    fn of_ledger(book: &Book, orders: &[Holding]) -> Self {
        let (stock, ordered): (Units, Units) = (book.sale.terms.stock, orders.iter().map(|order| order.held).sum());
        let mut audit = Self {
            sale_id: book.sale.id,
            balanced: false,
            at_rest: true,
            stock,
            ordered_units: ordered,
            queued_units: Units(0),
            available: book.available(),
            orders: orders.len() as u64,
            problems: Vec::new(),
        };
        let mut buyers: Vec<AccountId> = orders.iter().map(|order| order.buyer_id).collect();
        buyers.sort_unstable();
        buyers.dedup();
        let repeats = orders.len() - buyers.len();
        audit.require(ordered <= stock, format!("oversold: orders hold {ordered} units of {stock}"));
        audit.require(repeats == 0, format!("{repeats} orders are not their buyer's first"));
        audit.require(ordered == book.sold, format!("orders hold {ordered} units, but the sale counts {}", book.sold));
        audit.require(audit.orders == book.orders, format!("{} orders exist of {} made", audit.orders, book.orders));
        audit
    }

    fn compare(
        &mut self,
        book: &Book,
        orders: &[Holding],
        head: &Head,
        states: &HashMap<AccountId, BuyerState>,
        outbox: HashMap<AccountId, Units>,
    ) {
        let queued = || states.iter().filter(|(_, state)| matches!(state, BuyerState::Queued { .. }));
        self.queued_units = queued().map(|(_, state)| state.held()).sum();
        self.available = head.terms.stock - head.held;
        let stranded = queued().filter(|(buyer, _)| !outbox.contains_key(buyer)).count();
        let agreed =
            orders.iter().map(Holding::outcome).filter(|(buyer, state)| states.get(buyer) == Some(state)).count();
        let at_gate = states.values().filter(|state| matches!(state, BuyerState::Ordered { .. })).count();
        let (held, mut expected) = (head.held, self.ordered_units);
        expected += self.queued_units;

        self.require(head.terms == book.sale.terms, "the gate's stock or other terms differ from the ledger's".into());
        self.require(held == expected, format!("the gate counts {held} units held, but {expected} are"));
        self.require(stranded == 0, format!("{stranded} queued buyers are in no batch"));
        let differing = orders.len().max(at_gate) - agreed;
        self.require(differing == 0, format!("the gate and the ledger differ on {differing} orders"));
    }

    fn require(&mut self, holds: bool, problem: String) {
        if !holds {
            self.problems.push(problem);
        }
    }
}
