//! Reservations on their way from the gate to the ledger, and what becomes of them.

use serde::{Deserialize, Serialize};

use super::{AccountId, BatchId, Money, OrderId, SaleId, Units, words};

/// The reservations that one run of the gate accepted. It is both the outbox entry and the queue's message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub id: BatchId,
    pub sale: SaleId,
    pub price: Money,
    /// By Redis's clock.
    pub reserved_at_ms: i64,
    pub buyers: Vec<(AccountId, Units)>,
}

impl Batch {
    pub const MAX_BUYERS: usize = 1000;

    /// Whether the gate could have made it.
    pub fn is_plausible(&self) -> bool {
        (1..=Self::MAX_BUYERS).contains(&self.buyers.len())
            && self.price <= Money::MAX
            && self.buyers.iter().all(|(_, quantity)| (Units(1)..=Units::MAX_PER_BUYER).contains(quantity))
    }
}

words!(
    /// Why the ledger could not honour a reservation.
    Shortage { SoldOut = "sold_out", NotEnoughLeft = "not_enough_left" }
);

#[derive(Clone, Copy, Debug, PartialEq, sqlx::FromRow)]
pub struct Rejection {
    pub buyer_id: AccountId,
    pub batch_id: BatchId,
    pub reason: Shortage,
}

/// Where a buyer stands in a sale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuyerState {
    Queued {
        quantity: Units,
    },
    /// `held` is the order's quantity, or zero once its units were released.
    Ordered {
        order: OrderId,
        held: Units,
    },
    Rejected {
        batch: BatchId,
        reason: Shortage,
    },
    /// Only the ledger knows this and the next two.
    Waiting {
        position: u64,
    },
    Entered,
    /// They waited until no unit could return, or gave up their place in a draw.
    Missed,
}

/// What the ledger says of one buyer.
pub type Outcome = (AccountId, BuyerState);

impl Rejection {
    pub fn outcome(self) -> Outcome {
        (self.buyer_id, BuyerState::Rejected { batch: self.batch_id, reason: self.reason })
    }
}

impl BuyerState {
    pub fn held(self) -> Units {
        match self {
            Self::Queued { quantity: held } | Self::Ordered { held, .. } => held,
            Self::Rejected { .. } | Self::Waiting { .. } | Self::Entered | Self::Missed => Units(0),
        }
    }
}
