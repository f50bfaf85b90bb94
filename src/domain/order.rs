//! An order, its states, and every way from one to another.

use std::fmt;

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use time::OffsetDateTime;
use utoipa::ToSchema;

use super::{AccountId, BuyerState, Invalid, Money, OrderId, Outcome, SaleId, Units, input::line, words};

words!(OrderStatus {
    Unpaid = "unpaid",
    Paid = "paid",
    Cancelled = "cancelled",
    Expired = "expired",
    Refunded = "refunded",
});

#[derive(Clone, Debug, Serialize, Deserialize, FromRow)]
pub struct Order {
    pub id: OrderId,
    pub sale_id: SaleId,
    pub buyer_id: AccountId,
    pub quantity: Units,
    /// The sale's price when the units were reserved.
    pub unit_price: Money,
    pub status: OrderStatus,
    /// Whether its units went back on sale.
    pub released: bool,
    pub created_at: OffsetDateTime,
    pub pay_by: Option<OffsetDateTime>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewOrder {
    pub id: OrderId,
    pub buyer_id: AccountId,
    pub quantity: Units,
    pub unit_price: Money,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transition {
    Pay,
    Cancel,
    Expire,
    Refund { restock: bool },
}

impl Transition {
    /// The only status that it starts from, and the one that it leads to.
    pub fn statuses(self) -> (OrderStatus, OrderStatus) {
        match self {
            Self::Pay => (OrderStatus::Unpaid, OrderStatus::Paid),
            Self::Cancel => (OrderStatus::Unpaid, OrderStatus::Cancelled),
            Self::Expire => (OrderStatus::Unpaid, OrderStatus::Expired),
            Self::Refund { .. } => (OrderStatus::Paid, OrderStatus::Refunded),
        }
    }

    pub fn releases_units(self) -> bool {
        matches!(self, Self::Cancel | Self::Expire | Self::Refund { restock: true })
    }
}

impl Order {
    pub fn total(&self) -> Money {
        self.unit_price.times(self.quantity)
    }

    /// `None` if the order is not where the transition starts.
    pub fn after(&self, transition: Transition) -> Option<Self> {
        let (from, to) = transition.statuses();
        (self.status == from).then(|| Self { status: to, released: transition.releases_units(), ..self.clone() })
    }

    /// Whether it is, or may yet be, sent to its buyer.
    pub fn is_open(&self) -> bool {
        matches!(self.status, OrderStatus::Unpaid | OrderStatus::Paid)
    }

    pub fn outcome(&self) -> Outcome {
        let held = if self.released { Units(0) } else { self.quantity };
        (self.buyer_id, BuyerState::Ordered { order: self.id, held })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Buyer(AccountId),
    Admin(AccountId),
    Checkout,
    System,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buyer(id) => write!(f, "buyer:{id}"),
            Self::Admin(id) => write!(f, "admin:{id}"),
            Self::Checkout => f.write_str("checkout"),
            Self::System => f.write_str("system"),
        }
    }
}

/// Who makes a change, and why.
#[derive(Clone, Debug)]
pub struct Cause {
    pub actor: Actor,
    pub reason: String,
}

impl Cause {
    /// `given` is what an operator typed, if anything.
    pub fn new(actor: Actor, given: Option<&str>, otherwise: &str) -> Result<Self, Invalid> {
        let reason = given.filter(|text| !text.trim().is_empty()).unwrap_or(otherwise);
        Ok(Self { actor, reason: line("reason", reason, 500)? })
    }
}

#[derive(Clone, Serialize, ToSchema, FromRow)]
pub struct HistoryEntry {
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    /// The status from then on.
    pub status: OrderStatus,
    /// `buyer:ID`, `admin:ID`, `checkout` or `system`.
    pub actor: String,
    pub reason: String,
}

/// Where an order goes. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema, FromRow)]
pub struct Delivery {
    #[schema(min_length = 1, max_length = 100)]
    pub name: String,
    #[schema(min_length = 1, max_length = 40)]
    pub phone: String,
    /// May have several lines.
    #[schema(min_length = 1, max_length = 500)]
    pub address: String,
}

impl Delivery {
    pub fn checked(&self) -> Result<Self, Invalid> {
        let lines: Vec<&str> = self.address.lines().map(str::trim).filter(|text| !text.is_empty()).collect();
        let (name, phone) = (line("name", &self.name, 100)?, line("phone", &self.phone, 40)?);
        line("address", &lines.join(" "), 500)?;
        Ok(Self { name, phone, address: lines.join("\n") })
    }
}
