//! Payments, and whether one can be applied to its order.

use serde::Serialize;
use time::OffsetDateTime;
use utoipa::ToSchema;

use super::{Delivery, Invalid, Money, Order, OrderId, OrderStatus, input::line, words};

words!(PaymentStatus { Applied = "applied", RefundDue = "refund_due", Refunded = "refunded" });

words!(
    /// Why a payment could not be applied.
    PaymentProblem {
        /// The order was cancelled or had expired.
        Late = "late",
        AlreadyPaid = "already_paid",
        WrongAmount = "wrong_amount",
        UnknownOrder = "unknown_order",
    }
);

#[derive(Clone, Serialize, ToSchema, sqlx::FromRow)]
pub struct Payment {
    #[serde(skip)]
    pub id: u64,
    /// The provider's.
    pub payment_id: String,
    /// As the provider gave it.
    pub order_id: String,
    pub amount: Money,
    pub status: PaymentStatus,
    pub problem: Option<PaymentProblem>,
    #[serde(with = "time::serde::rfc3339")]
    pub received_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub refunded_at: Option<OffsetDateTime>,
    pub refunded_by: Option<String>,
}

/// What a provider says was paid.
#[derive(Clone)]
pub struct ReportedPayment {
    pub payment_id: String,
    pub order_id: String,
    pub amount: Money,
    pub delivery: Option<Delivery>,
}

impl ReportedPayment {
    pub fn new(payment_id: &str, order_id: &str, amount: Money) -> Result<Self, Invalid> {
        let (payment_id, order_id) = (line("data.payment_id", payment_id, 200)?, line("data.order_id", order_id, 200)?);
        let order_id = order_id.parse().map_or(order_id, |number: u64| number.to_string());
        Ok(Self { payment_id, order_id, amount, delivery: None })
    }

    pub fn order(&self) -> Option<OrderId> {
        self.order_id.parse().ok().map(OrderId)
    }

    /// A deadline that has passed is no problem for as long as the order still has its units.
    pub fn problem(&self, order: Option<&Order>) -> Option<PaymentProblem> {
        match order.map(|order| (order.status, order.total())) {
            None => Some(PaymentProblem::UnknownOrder),
            Some((OrderStatus::Cancelled | OrderStatus::Expired, _)) => Some(PaymentProblem::Late),
            Some((OrderStatus::Paid | OrderStatus::Refunded, _)) => Some(PaymentProblem::AlreadyPaid),
            Some((OrderStatus::Unpaid, total)) => (total != self.amount).then_some(PaymentProblem::WrongAmount),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;
    use crate::domain::{AccountId, SaleId, Transition, Units};

    const TRANSITIONS: &[Transition] = &[
        Transition::Pay,
        Transition::Cancel,
        Transition::Expire,
        Transition::Refund { restock: false },
        Transition::Refund { restock: true },
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn in_any_sequence_one_of_payment_cancellation_and_expiry_wins_and_released_units_stay_released(
            attempts in vec(select(TRANSITIONS), 0..12),
        ) {
            let mut order = Order {
                id: OrderId(1),
                sale_id: SaleId(1),
                buyer_id: AccountId(1),
                quantity: Units(2),
                unit_price: Money(5),
                status: OrderStatus::Unpaid,
                released: false,
                created_at: OffsetDateTime::UNIX_EPOCH,
                pay_by: None,
            };
            let (payment, mut applied) = (ReportedPayment::new("p", "1", Money(10)).unwrap(), Vec::new());
            for attempt in attempts {
                prop_assert_eq!(payment.problem(Some(&order)).is_none(), applied.is_empty());
                if let Some(next) = order.after(attempt) {
                    prop_assert!(!order.released);
                    applied.push(attempt);
                    order = next;
                }
            }
            let lawful = matches!(
                applied[..],
                [] | [Transition::Pay | Transition::Cancel | Transition::Expire] | [Transition::Pay, Transition::Refund { .. }]
            );
            prop_assert!(lawful);
        }
    }
}
