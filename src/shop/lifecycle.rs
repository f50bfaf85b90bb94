//! An order after the race: cancelling, expiring, refunding and its delivery details.

use super::{
    Error, Ledger, Result,
    transaction::{Attempt, detached, retrying},
};
use crate::{
    domain::{
        AccountId, Actor, Book, Cause, Delivery, Money, Order, OrderId, OrderStatus, Outcome, SaleId, Transition, Units,
    },
    store::{Store, Tx},
};

const ORDERS_PER_TRANSACTION: usize = 4000;

#[derive(Clone)]
pub struct Lifecycle {
    pub(super) ledger: Ledger,
}

/// The orders of one sale that a change is for.
enum Selection {
    One(OrderId),
    Due,
    Unpaid { up_to: OrderId, unit_price: Option<Money> },
}

impl Lifecycle {
    pub(super) fn store(&self) -> &Store {
        &self.ledger.store
    }

    /// The one place where an order's status changes. `orders` are locked; it returns those that changed.
    pub(super) async fn transition(
        &self,
        tx: &mut Tx,
        orders: &[Order],
        transition: Transition,
        seq: u64,
        cause: &Cause,
    ) -> sqlx::Result<Vec<Order>> {
        let changed: Vec<Order> = orders.iter().filter_map(|order| order.after(transition)).collect();
        let ids: Vec<OrderId> = changed.iter().map(|order| order.id).collect();
        if !ids.is_empty() {
            self.store().orders.apply_in(tx, &ids, transition, seq).await?;
            self.store().history.add_in(tx, &ids, cause).await?;
        }
        Ok(changed)
    }

    pub async fn cancel_own(&self, buyer: AccountId, id: OrderId) -> Result<()> {
        self.store().orders.get(buyer, id).await?.ok_or(Error::NotFound)?;
        self.cancel(id, Cause::new(Actor::Buyer(buyer), None, "cancelled by the buyer")?).await
    }

    pub async fn cancel(&self, id: OrderId, cause: Cause) -> Result<()> {
        self.change_one(id, Transition::Cancel, cause, Error::NotUnpaid).await
    }

    pub async fn refund(&self, id: OrderId, restock: bool, cause: Cause) -> Result<()> {
        self.change_one(id, Transition::Refund { restock }, cause, Error::NotPaid).await
    }

    async fn change_one(&self, id: OrderId, transition: Transition, cause: Cause, refusal: Error) -> Result<()> {
        let this = self.clone();
        match detached(async move { this.change(id.sale(), &Selection::One(id), transition, &cause).await }).await? {
            (0, _) => Err(Error::NotFound),
            (_, 0) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Cancels the unpaid orders that the sale has now, queued ones too, or those at one price. Returns how many.
    pub async fn cancel_unpaid(&self, sale: SaleId, unit_price: Option<Money>, cause: Cause) -> Result<usize> {
        let this = self.clone();
        detached(async move {
            this.ledger.settle_outbox(sale, i64::MAX).await?;
            let up_to = this.store().sales.book(sale).await?.ok_or(Error::NotFound)?.last_order();
            let selection = Selection::Unpaid { up_to, unit_price };
            this.change_all(sale, &selection, Transition::Cancel, &cause).await
        })
        .await
    }

    pub(super) async fn expire_due(&self, sale: SaleId) -> Result<usize> {
        let cause = Cause::new(Actor::System, None, "not paid in time")?;
        self.change_all(sale, &Selection::Due, Transition::Expire, &cause).await
    }

    async fn change_all(
        &self,
        sale: SaleId,
        selection: &Selection,
        transition: Transition,
        cause: &Cause,
    ) -> Result<usize> {
        let mut total = 0;
        while let (1.., changed) = self.change(sale, selection, transition, cause).await? {
            total += changed;
        }
        Ok(total)
    }

    /// One transaction under the sale's lock. Returns how many orders it found, and how many of them changed.
    async fn change(
        &self,
        sale: SaleId,
        selection: &Selection,
        transition: Transition,
        cause: &Cause,
    ) -> Result<(usize, usize)> {
        let (found, committed) = retrying(|| self.record(sale, selection, transition, cause)).await?;
        let Some((book, changed, outcomes)) = committed else { return Ok((found, 0)) };
        // The change stands. If the gate cannot be told now, the keeper tells it.
        let _ = self.ledger.announce(&book, &[], &outcomes).await;
        Ok((found, changed))
    }

    async fn record(
        &self,
        sale: SaleId,
        selection: &Selection,
        transition: Transition,
        cause: &Cause,
    ) -> Attempt<(usize, Option<(Book, usize, Vec<Outcome>)>)> {
        let (store, (mut tx, mut book)) = (self.store(), self.ledger.lock(sale).await?);
        let ids = match *selection {
            Selection::One(id) => vec![id],
            Selection::Due => store.deadlines.take_due_in(&mut tx, sale, ORDERS_PER_TRANSACTION).await?,
            Selection::Unpaid { up_to, unit_price } => {
                store.orders.unpaid_in(&mut tx, up_to, unit_price, ORDERS_PER_TRANSACTION).await?
            }
        };
        let orders = store.orders.lock_in(&mut tx, &ids).await?;
        let changed = self.transition(&mut tx, &orders, transition, book.seq, cause).await?;
        if changed.is_empty() {
            tx.commit().await?;
            return Ok((orders.len(), None));
        }
        for order in changed.iter().filter(|order| order.status == OrderStatus::Refunded) {
            let payment_id = store.payments.applied_in(&mut tx, order.id).await?.unwrap_or_default();
            store.payments.refund_in(&mut tx, &payment_id, cause.actor).await?;
            self.ledger.events.order_event(&mut tx, "order.refunded", order.id, Some(&payment_id)).await?;
        }
        book.sold =
            book.sold - changed.iter().filter(|order| order.released).map(|order| order.quantity).sum::<Units>();
        let outcomes = changed.iter().map(Order::outcome).chain(self.ledger.offer(&mut tx, &mut book).await?).collect();
        self.ledger.commit(tx, &book).await?;
        Ok((orders.len(), Some((book, changed.len(), outcomes))))
    }

    pub async fn set_delivery(&self, buyer: AccountId, id: OrderId, delivery: &Delivery) -> Result<()> {
        let (store, delivery) = (self.store(), &delivery.checked()?);
        store.orders.get(buyer, id).await?.ok_or(Error::NotFound)?;
        retrying(|| async move {
            let mut tx = store.begin().await?;
            let order =
                store.orders.lock_in(&mut tx, &[id]).await?.pop().filter(Order::is_open).ok_or(Error::OrderClosed)?;
            if store.deliveries.get_in(&mut tx, id).await?.is_some_and(|old| old.delivery == *delivery) {
                return Ok(());
            }
            store.deliveries.set_in(&mut tx, id, delivery).await?;
            // The warehouse has already been told of a paid order.
            if order.status == OrderStatus::Paid {
                self.ledger.events.order_event(&mut tx, "order.delivery_changed", id, None).await?;
            }
            Ok(tx.commit().await?)
        })
        .await
    }
}
