//! Reading orders: a buyer's own, and anyone's for support.

use futures_util::{Stream, stream};

use super::{Error, Result};
use crate::{
    domain::{AccountId, Actor, Delivery, HistoryEntry, Order, OrderId, OrderStatus, Page, Payment, Rejection, SaleId},
    store::{OrderFilter, OrderRecord, Store, Webhook},
};

const EXPORT_ROWS_PER_QUERY: u32 = 2000;

pub struct Orders {
    store: Store,
}

pub type OwnOrder = (Order, Option<Delivery>);

/// All that is known of an order.
pub struct Dossier {
    pub record: OrderRecord,
    pub history: Vec<HistoryEntry>,
    pub payments: Vec<Payment>,
    pub undelivered_webhooks: Vec<Webhook>,
}

impl Orders {
    pub(super) fn new(store: Store) -> Self {
        Self { store }
    }

    /// Another buyer's order is not found.
    pub async fn get(&self, buyer: AccountId, id: OrderId) -> Result<OwnOrder> {
        let order = self.store.orders.get(buyer, id).await?.ok_or(Error::NotFound)?;
        Ok((order, self.store.deliveries.get(id).await?.map(|row| row.delivery)))
    }

    pub async fn of_buyer(&self, buyer: AccountId, before: u64, limit: u32) -> Result<Page<OwnOrder>> {
        let orders = self.store.orders.of_buyer(buyer, OrderId(before), limit + 1).await?;
        let ids: Vec<OrderId> = orders.iter().map(|order| order.id).collect();
        let mut deliveries = self.store.deliveries.get_many(&ids).await?;
        let with_delivery = |order: Order| (order.clone(), deliveries.remove(&order.id).map(|row| row.delivery));
        Ok(Page::of(orders.into_iter().map(with_delivery).collect(), limit, |(order, _)| order.id.0))
    }

    pub async fn search(&self, filter: &OrderFilter, before: u64, limit: u32) -> Result<Page<OrderRecord>> {
        Ok(Page::of(self.store.search.find(filter, before, limit + 1).await?, limit, |record| record.order.id.0))
    }

    pub async fn dossier(&self, id: OrderId) -> Result<Dossier> {
        let record = self.store.search.get(id).await?.ok_or(Error::NotFound)?;
        let (history, payments, undelivered_webhooks) =
            tokio::try_join!(self.store.history.of(id), self.store.payments.of(id), self.store.webhooks.of(id))?;
        // The order itself is the entry for its making, which spares the worker a second insert.
        let actor = Actor::Buyer(record.order.buyer_id).to_string();
        let made =
            HistoryEntry { at: record.order.created_at, status: OrderStatus::Unpaid, actor, reason: "bought".into() };
        Ok(Dossier { record, history: [made].into_iter().chain(history).collect(), payments, undelivered_webhooks })
    }

    /// What the ledger has of one buyer in one sale.
    pub async fn story(&self, sale: SaleId, buyer: AccountId) -> Result<(Option<Dossier>, Vec<Rejection>)> {
        self.store.sales.get(sale).await?.ok_or(Error::NotFound)?;
        let dossier = match self.store.orders.of_sale(buyer, sale).await? {
            Some(order) => Some(self.dossier(order.id).await?),
            None => None,
        };
        Ok((dossier, self.store.rejections.of_buyer(sale, buyer).await?))
    }

    /// A sale's orders, oldest first, in chunks. It holds no connection between them, so a slow reader costs none.
    pub async fn export(&self, sale: SaleId) -> Result<impl Stream<Item = Result<Vec<OrderRecord>>> + use<>> {
        self.store.sales.get(sale).await?.ok_or(Error::NotFound)?;
        Ok(stream::try_unfold((self.store.search.clone(), None), move |(search, after)| async move {
            let rows = search.export(sale, after, EXPORT_ROWS_PER_QUERY).await?;
            Ok(rows.last().map(|last| last.order.id).map(|last| (rows, (search, Some(last)))))
        }))
    }

    pub async fn failed_webhooks(&self, before: u64, limit: u32) -> Result<Page<Webhook>> {
        Ok(Page::of(self.store.webhooks.failures(before, limit + 1).await?, limit, |webhook| webhook.id))
    }

    pub async fn retry_webhook(&self, message_id: &str) -> Result<()> {
        self.store.webhooks.retry_now(message_id).await?.then_some(()).ok_or(Error::NotFound)
    }
}
