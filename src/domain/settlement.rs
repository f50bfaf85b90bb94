//! The worker's decision: which reservations become orders.

use std::{collections::HashMap, ops::RangeInclusive};

use super::{AccountId, Batch, BatchId, Book, BuyerState, NewOrder, OrderId, Outcome, Rejection, Shortage, Units};

/// What the ledger already holds for the buyers of some batches.
#[derive(Clone, Default)]
pub struct Prior {
    pub orders: HashMap<AccountId, BuyerState>,
    pub rejections: HashMap<(AccountId, BatchId), Shortage>,
}

pub struct Settlement {
    /// The book with the new orders and rejections counted.
    pub book: Book,
    pub orders: Vec<NewOrder>,
    pub rejections: Vec<Rejection>,
    /// One for each reservation, also those settled before.
    pub outcomes: Vec<Outcome>,
}

impl Settlement {
    /// Checks stock and repeat buyers, and nothing else: the gate settled the window, the price and the quantity.
    pub fn decide(book: Book, batches: &[Batch], mut prior: Prior) -> Self {
        let mut settled = Self { book, orders: Vec::new(), rejections: Vec::new(), outcomes: Vec::new() };
        for batch in batches {
            for &(buyer, quantity) in &batch.buyers {
                let state = match (prior.orders.get(&buyer), prior.rejections.get(&(buyer, batch.id))) {
                    (Some(&ordered), _) => ordered,
                    (None, Some(&reason)) => BuyerState::Rejected { batch: batch.id, reason },
                    (None, None) => settled.take(batch, buyer, quantity, &mut prior),
                };
                settled.outcomes.push((buyer, state));
            }
        }
        settled
    }

    /// The new orders' ids follow each other.
    pub fn order_ids(&self) -> Option<RangeInclusive<OrderId>> {
        Some(self.orders.first()?.id..=self.orders.last()?.id)
    }

    fn take(&mut self, batch: &Batch, buyer_id: AccountId, quantity: Units, prior: &mut Prior) -> BuyerState {
        let book = &mut self.book;
        if quantity > book.available() {
            let reason = if book.available() == Units(0) { Shortage::SoldOut } else { Shortage::NotEnoughLeft };
            book.rejections += 1;
            self.rejections.push(Rejection { buyer_id, batch_id: batch.id, reason });
            prior.rejections.insert((buyer_id, batch.id), reason);
            return BuyerState::Rejected { batch: batch.id, reason };
        }
        book.sold += quantity;
        book.orders += 1;
        let id = book.last_order();
        self.orders.push(NewOrder { id, buyer_id, quantity, unit_price: batch.price });
        *prior.orders.entry(buyer_id).or_insert(BuyerState::Ordered { order: id, held: quantity })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use time::OffsetDateTime;

    use super::*;
    use crate::domain::{DrawStage, GoodsId, Money, Sale, SaleId, Terms};

    fn book(stock: u32) -> Book {
        let now = OffsetDateTime::UNIX_EPOCH;
        let (price, stock, max_per_buyer) = (Money(5), Units(stock), Units(3));
        let terms = Terms {
            price,
            stock,
            max_per_buyer,
            starts_at: now,
            ends_at: now,
            paused: false,
            rules: Default::default(),
        };
        let sale = Sale {
            id: SaleId(7),
            goods_id: GoodsId(1),
            terms,
            pay_within_seconds: None,
            commitment: None,
            leftover: None,
        };
        Book {
            sale,
            sold: Units(0),
            orders: 0,
            skipped_numbers: 0,
            rejections: 0,
            seq: 0,
            line_head: 1,
            line_next: 1,
            line_seq: 0,
            entries: 0,
            draw_stage: DrawStage::Empty,
        }
    }

    fn batches(crowds: Vec<Vec<(u64, u32)>>) -> Vec<Batch> {
        let batch = |(id, crowd): (u64, Vec<(u64, u32)>)| Batch {
            id: BatchId(id),
            sale: SaleId(7),
            price: Money(id),
            reserved_at_ms: 0,
            buyers: crowd.into_iter().map(|(buyer, quantity)| (AccountId(buyer), Units(quantity))).collect(),
        };
        (0..).zip(crowds).map(batch).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_batches_oversell_and_delivering_them_again_after_a_restock_changes_nothing(
            stock in 0..40u32,
            crowds in vec(vec((0..25u64, 1..4u32), 1..10), 1..8),
        ) {
            let batches = batches(crowds);
            let first = Settlement::decide(book(stock), &batches, Prior::default());
            let sold: Units = first.orders.iter().map(|order| order.quantity).sum();
            prop_assert!(sold <= Units(stock));
            prop_assert_eq!(sold, first.book.sold);
            prop_assert_eq!(first.orders.iter().map(|o| o.buyer_id).collect::<HashSet<_>>().len(), first.orders.len());
            prop_assert_eq!(first.orders.iter().map(|o| o.id).collect::<HashSet<_>>().len(), first.orders.len());
            prop_assert!(first.rejections.is_empty() || first.book.available() < Units(3));

            let ordered = |o: &NewOrder| (o.buyer_id, BuyerState::Ordered { order: o.id, held: o.quantity });
            let prior = Prior {
                orders: first.orders.iter().map(ordered).collect(),
                rejections: first.rejections.iter().map(|r| ((r.buyer_id, r.batch_id), r.reason)).collect(),
            };
            let mut restocked = first.book.clone();
            restocked.sale.terms.stock += Units(100);
            let again = Settlement::decide(restocked, &batches, prior);
            prop_assert!(again.orders.is_empty() && again.rejections.is_empty());
            prop_assert_eq!(again.outcomes.len(), first.outcomes.len());
        }
    }
}
