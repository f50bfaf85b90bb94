//! Compares what the buyers were told with the ledger's rows. It does not ask the shop's own audit.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use super::crowd::Record;
use crate::domain::{Order, OrderStatus, PaymentStatus};

const MAX_RECOVERY: Duration = Duration::from_secs(10);

pub struct Evidence {
    pub orders: Vec<Order>,
    /// By order id.
    pub payments: HashMap<String, PaymentStatus>,
    /// What each web node says.
    pub available: [u32; 2],
}

/// What the promises excuse under a fault.
#[derive(Clone, Copy)]
pub struct Allowances {
    /// Redis lost data, so a 202 may end as `rejected` if the stock is gone.
    pub rejections: bool,
    pub unanswered_requests: bool,
}

pub struct Verdict {
    pub accepted: usize,
    /// 202s that became no order.
    pub lost: usize,
    pub oversold: u32,
    /// Units that are neither in an order nor on sale, or are both.
    pub stranded: u32,
    pub recovery: Duration,
    pub other: BTreeMap<&'static str, usize>,
}

impl Verdict {
    pub fn holds(&self) -> bool {
        self.lost == 0 && self.oversold == 0 && self.stranded == 0 && self.other.is_empty()
    }
}

impl Evidence {
    pub fn held(&self) -> u32 {
        self.orders.iter().filter(|order| order.is_open()).map(|order| order.quantity.0).sum()
    }

    fn stranded(&self, stock: u32) -> u32 {
        self.available.iter().map(|&shown| stock.saturating_sub(self.held()).abs_diff(shown)).max().unwrap_or(0)
    }

    pub fn is_at_rest(&self, stock: u32) -> bool {
        self.stranded(stock) == 0 && self.orders.iter().all(|order| order.status != OrderStatus::Unpaid)
    }
}

pub fn judge(allowed: Allowances, stock: u32, records: &[Record], evidence: &Evidence, recovery: Duration) -> Verdict {
    let orders: HashMap<String, &Order> = evidence.orders.iter().map(|order| (order.id.to_string(), order)).collect();
    let buyers: HashSet<_> = evidence.orders.iter().map(|order| order.buyer_id).collect();
    let told: Vec<&String> = records.iter().flat_map(|record| &record.order).collect();
    let was_sold_out = evidence.orders.len() >= stock as usize;
    let (mut lost, mut other) = (0, BTreeMap::new());
    let mut breach = |broken: bool, what: &'static str| {
        if broken {
            *other.entry(what).or_default() += 1;
        }
    };
    breach(recovery > MAX_RECOVERY, "selling did not resume within 10 s");
    breach(buyers.len() != orders.len(), "a buyer has two orders");
    breach(told.iter().collect::<HashSet<_>>().len() != told.len(), "two buyers were told of one order");
    for order in &evidence.orders {
        breach(order.status == OrderStatus::Unpaid, "an order did not expire");
        let applied = evidence.payments.get(&order.id.to_string()) == Some(&PaymentStatus::Applied);
        breach(applied != (order.status == OrderStatus::Paid), "an order and its payment disagree");
    }
    for record in records {
        let order = record.order.as_ref().and_then(|id| orders.get(id));
        let excused =
            allowed.rejections && was_sold_out && record.results.last().is_some_and(|last| last == "rejected");
        lost += usize::from((record.accepted || record.order.is_some()) && order.is_none() && !excused);
        let has_payment = record.order.as_ref().is_some_and(|id| evidence.payments.contains_key(id));
        breach(record.payment_acknowledged && !has_payment, "an acknowledged payment is gone");
        let is_cancelled = order.is_some_and(|order| order.status == OrderStatus::Cancelled);
        breach(record.cancellation_acknowledged && !is_cancelled, "an acknowledged cancellation was undone");
        breach(
            (record.accepted || record.promise.is_some()) && record.results.iter().any(|result| result == "none"),
            "an accepted buyer was told `none`",
        );
        breach(record.signed_out, "a buyer was signed out");
        breach(record.unanswered > 0 && !allowed.unanswered_requests, "a request was cut");
    }
    let accepted = records.iter().filter(|record| record.accepted || record.promise.is_some()).count();
    Verdict {
        accepted,
        lost,
        oversold: evidence.held().saturating_sub(stock),
        stranded: evidence.stranded(stock),
        recovery,
        other,
    }
}
