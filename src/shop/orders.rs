//! Reading orders.

use futures_util::{Stream, stream};

use super::{Error, Result};
use crate::{
    domain::{AccountId, Order, OrderId, Page, SaleId},
    store::{ExportRow, Store},
};

const EXPORT_ROWS_PER_QUERY: u32 = 2000;

pub struct Orders {
    store: Store,
}

impl Orders {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    /// Another buyer's order is not found.
    pub async fn get(&self, buyer: AccountId, id: OrderId) -> Result<Order> {
        self.store.orders.get(buyer, id).await?.ok_or(Error::NotFound)
    }

    pub async fn of_buyer(&self, buyer: AccountId, before: u64, limit: u32) -> Result<Page<Order>> {
        Ok(Page::of(self.store.orders.of_buyer(buyer, OrderId(before), limit + 1).await?, limit, |order| order.id.0))
    }

    /// A sale's orders, oldest first, in chunks. It holds no connection between them, so a slow reader costs none.
    pub async fn export(&self, sale: SaleId) -> Result<impl Stream<Item = Result<Vec<ExportRow>>> + use<>> {
        self.store.sales.get(sale).await?.ok_or(Error::NotFound)?;
        Ok(stream::try_unfold((self.store.orders.clone(), None), move |(orders, after)| async move {
            let rows = orders.export(sale, after, EXPORT_ROWS_PER_QUERY).await?;
            Ok(rows.last().map(|last| last.order.id).map(|last| (rows, (orders, Some(last)))))
        }))
    }
}
