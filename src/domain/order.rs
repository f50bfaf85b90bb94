//! An order and its states.

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{AccountId, Money, OrderId, SaleId, Units, words};

words!(OrderStatus {
    Unpaid = "unpaid",
    Paid = "paid",
    Cancelled = "cancelled",
    Expired = "expired",
    Refunded = "refunded",
});

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct Order {
    pub id: OrderId,
    pub sale_id: SaleId,
    pub buyer_id: AccountId,
    pub quantity: Units,
    /// The sale's price when the units were reserved.
    pub unit_price: Money,
    pub status: OrderStatus,
    pub created_at: OffsetDateTime,
    pub pay_by: Option<OffsetDateTime>,
}

impl Order {
    pub fn total(&self) -> Money {
        self.unit_price.times(self.quantity)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewOrder {
    pub id: OrderId,
    pub buyer_id: AccountId,
    pub quantity: Units,
    pub unit_price: Money,
}
