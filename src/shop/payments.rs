//! Money coming in. Every payment is recorded: it pays its order, or it is due for refund.

use super::{
    Error, Lifecycle, Result,
    transaction::{Attempt, retrying},
};
use crate::{
    domain::{Actor, Cause, Invalid, Money, OrderId, Page, Payment, PaymentStatus, ReportedPayment, Transition},
    store::{Tx, is_duplicate},
};

/// Paying leaves the gate as it is, so it needs neither the sale's lock nor a sequence number.
const NO_SEQ: u64 = 0;

impl Lifecycle {
    /// Succeeds once the payment is recorded. Reporting it again changes nothing.
    pub async fn receive_payment(&self, payment: &ReportedPayment) -> Result<()> {
        let cause = &Cause::new(Actor::Checkout, None, &format!("payment {}", payment.payment_id))?;
        let is_new = retrying(|| async move {
            let mut tx = self.store().begin().await?;
            if !self.apply(&mut tx, payment, cause).await? {
                return Ok(false);
            }
            Ok(tx.commit().await.map(|()| true)?)
        });
        if is_new.await? {
            return Ok(());
        }
        let known = self.store().payments.get(&payment.payment_id).await?.ok_or(Error::Unavailable)?;
        if known.order_id != payment.order_id || known.amount != payment.amount {
            tracing::error!(payment.payment_id, payment.order_id, %payment.amount, "a known payment came with other details");
            return Err(Error::PaymentConflict);
        }
        Ok(())
    }

    /// Returns false if the payment is known already.
    async fn apply(&self, tx: &mut Tx, payment: &ReportedPayment, cause: &Cause) -> Attempt<bool> {
        let store = self.store();
        let orders = store.orders.lock_in(tx, payment.order().as_slice()).await?;
        let problem = payment.problem(orders.first());
        match store.payments.insert_in(tx, payment, problem).await {
            Err(error) if is_duplicate(&error) => return Ok(false),
            inserted => inserted?,
        }
        if let Some(problem) = problem {
            self.ledger.events.refund_due(tx, payment, problem).await?;
            return Ok(true);
        }
        for order in self.transition(tx, &orders, Transition::Pay, NO_SEQ, cause).await? {
            if let Some(delivery) = &payment.delivery {
                store.deliveries.set_in(tx, order.id, delivery).await?;
            }
            self.ledger.events.order_event(tx, "order.paid", order.id, Some(&payment.payment_id)).await?;
        }
        Ok(true)
    }

    /// For money that came another way, such as a bank transfer.
    pub async fn mark_paid(&self, id: OrderId, cause: &Cause) -> Result<()> {
        retrying(|| async move {
            let mut tx = self.store().begin().await?;
            let order = self.store().orders.lock_in(&mut tx, &[id]).await?.pop().ok_or(Error::NotFound)?;
            order.after(Transition::Pay).ok_or(Error::NotUnpaid)?;
            let payment_id = format!("manual_{:032x}", rand::random::<u128>());
            let payment =
                ReportedPayment { payment_id, order_id: id.to_string(), amount: order.total(), delivery: None };
            self.apply(&mut tx, &payment, cause).await?;
            Ok(tx.commit().await?)
        })
        .await
    }

    /// The provider says that it gave a payment back. If this overtook the payment's own report, it is not found, and
    /// the provider sends it again.
    pub async fn receive_refund(&self, payment_id: &str, amount: Option<Money>) -> Result<()> {
        let payment = self.store().payments.get(payment_id.trim()).await?.ok_or(Error::NotFound)?;
        if amount.is_some_and(|amount| amount != payment.amount) {
            return Err(Invalid::new("data.amount", "must be the payment's whole amount").into());
        }
        match (payment.status, payment.order_id.parse()) {
            (PaymentStatus::Applied, Ok(order)) => {
                let cause = Cause::new(Actor::Checkout, None, &format!("refund of payment {}", payment.payment_id))?;
                self.refund(OrderId(order), false, cause).await.or_else(|error| match error {
                    Error::NotPaid => Ok(()),
                    other => Err(other),
                })
            }
            _ => self.settle_refund(&payment.payment_id, Actor::Checkout).await.map(drop),
        }
    }

    /// Takes a payment off the list of refunds due.
    pub async fn settle_refund(&self, payment_id: &str, by: Actor) -> Result<Payment> {
        let payments = &self.store().payments;
        // An applied payment is never due, and is refunded only with its order.
        payments
            .get(payment_id)
            .await?
            .filter(|found| found.status != PaymentStatus::Applied)
            .ok_or(Error::NotFound)?;
        let mut tx = self.store().begin().await?;
        payments.refund_in(&mut tx, payment_id, by).await?;
        tx.commit().await?;
        payments.get(payment_id).await?.ok_or(Error::NotFound)
    }

    pub async fn refunds_due(&self, before: u64, limit: u32) -> Result<Page<Payment>> {
        Ok(Page::of(self.store().payments.refunds_due(before, limit + 1).await?, limit, |payment| payment.id))
    }
}
