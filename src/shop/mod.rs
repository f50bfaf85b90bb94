//! The use cases. They know nothing of HTTP, SQL, Lua or AMQP.

mod accounts;
mod admission;
mod audit;
mod batcher;
mod board;
mod catalogue;
mod dashboard;
mod draw;
mod error;
mod events;
mod expiry;
mod fair;
mod import;
mod keeper;
mod ledger;
mod lifecycle;
mod limiter;
mod live;
mod mending;
mod monitor;
mod orders;
mod passwords;
mod path;
mod payments;
mod purchase;
mod refusals;
mod results;
mod rounds;
mod sessions;
mod signing;
mod transaction;
mod waitlist;
mod webhooks;
mod worker;

use std::sync::Arc;

pub use accounts::{AccountOptions, Accounts};
pub use audit::Audit;
pub use catalogue::{Catalogue, GoodsChange, Listing};
pub use dashboard::{Dashboard, Dashboards};
pub use error::{Error, Result};
pub use fair::Fair;
use futures_util::future::OptionFuture;
pub use import::{Change, Fault, GoodsRow, Preview};
pub use ledger::Ledger;
pub use lifecycle::Lifecycle;
pub use limiter::{Limiter, Subject};
pub use live::{Live, Standing};
pub use orders::{Dossier, Orders, OwnOrder};
pub use purchase::Purchases;
use reqwest::Url;
pub use results::Results;
pub use sessions::{Sessions, Token};
pub use signing::{CheckoutLink, Secret};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
pub use webhooks::{Endpoint, http_client};

use self::{board::Board, events::Events, refusals::Refusals};
pub use crate::store::{OrderFilter, OrderRecord, Webhook};
use crate::{
    domain::{AccountId, OrderId, Rate, Transition},
    gate::{Gate, News},
    queue::{Publisher, Queue},
    store::Store,
};

/// The three servers.
#[derive(Clone)]
pub struct Backend {
    pub store: Store,
    pub gate: Gate,
    pub queue: Queue,
    pub publisher: Publisher,
}

pub struct Options {
    pub path_key: [u8; 32],
    pub accounts: AccountOptions,
    pub currency: String,
    pub payment_secret: Option<Secret>,
    pub checkout: Option<Checkout>,
    pub webhooks: Option<Endpoint>,
}

pub struct Checkout {
    pub url: Url,
    /// Where buyers come back to.
    pub shop_url: Url,
    pub expiry_grace: std::time::Duration,
}

/// What a web node serves.
pub struct Shop {
    pub accounts: Accounts,
    pub catalogue: Catalogue,
    pub purchases: Purchases,
    pub fair: Fair,
    pub results: Arc<Results>,
    pub orders: Orders,
    pub ledger: Ledger,
    pub lifecycle: Lifecycle,
    pub live: Live,
    pub dashboards: Dashboards,
    pub refusals: Arc<Refusals>,
    pub options: Options,
    backend: Backend,
    _tasks: [AbortOnDropHandle<()>; 3],
}

/// Which of the servers answer.
pub struct Reach {
    pub mysql: bool,
    pub redis: bool,
    pub rabbitmq: bool,
}

impl Shop {
    /// Long polls and live updates end when `stopping` is cancelled.
    pub fn new(backend: Backend, options: Options, stopping: CancellationToken) -> Self {
        let Backend { store, gate, publisher, .. } = &backend;
        let ledger = backend.ledger(&options.currency, options.webhooks.is_some());
        let board = Board::new(store.clone(), gate.clone());
        let results = Arc::new(Results::new(store.clone(), gate.clone(), board.clone(), stopping.clone()));
        let purchases = Purchases::new(ledger.clone(), publisher.clone(), board.clone(), options.path_key);
        let refusals = Arc::<Refusals>::default();
        let tally = refusals.clone().report(gate.clone());
        let accounts = Accounts::new(store.clone(), gate, &options.accounts);
        let news = follow_news(gate.clone(), board.clone(), results.clone(), accounts.sessions.clone());
        let uptime =
            expiry::report_uptime(store.clone(), options.checkout.as_ref().map(|checkout| checkout.expiry_grace));
        Self {
            accounts,
            catalogue: Catalogue::new(store.clone(), ledger.clone(), board.clone(), options.checkout.is_some()),
            fair: Fair::new(ledger.clone(), board.clone(), purchases.admission.clone(), refusals.clone()),
            purchases,
            live: Live::new(store.clone(), board, stopping),
            orders: Orders::new(store.clone()),
            _tasks: [tokio::spawn(news), tokio::spawn(uptime), tokio::spawn(tally)].map(AbortOnDropHandle::new),
            lifecycle: Lifecycle { ledger: ledger.clone() },
            dashboards: Dashboards::new(backend.clone()),
            refusals,
            options,
            results,
            ledger,
            backend,
        }
    }

    /// Counts in Redis, atomically for all nodes.
    pub fn shared_limiter(&self, name: &'static str, rate: Rate) -> Limiter {
        Limiter::shared(self.backend.gate.clone(), name, rate)
    }

    pub fn payment_secret(&self) -> Option<&Secret> {
        self.options.payment_secret.as_ref()
    }

    /// Where the buyer pays an unpaid order.
    pub async fn checkout_url(&self, buyer: AccountId, id: OrderId) -> Result<Url> {
        let (order, _) = self.orders.get(buyer, id).await?;
        order.after(Transition::Pay).ok_or(Error::NotUnpaid)?;
        let (checkout, secret) = self.options.checkout.as_ref().zip(self.payment_secret()).ok_or(Error::NoCheckout)?;
        let return_url = format!("{}/orders/{id}", checkout.shop_url.as_str().trim_end_matches('/'));
        Ok(CheckoutLink::new(secret, &order, &self.options.currency, return_url).at(&checkout.url))
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }
}

async fn follow_news(gate: Gate, board: Board, results: Arc<Results>, sessions: Sessions) {
    let hear = |news: News<'_>| match news {
        News::Ordered(sale, orders) => {
            orders.into_iter().for_each(|(buyer, order)| results.remember(sale, buyer, order))
        }
        News::Settled(sale) => results.wake(sale),
        News::Changed(sale) => {
            board.invalidate(sale);
            results.wake(sale);
        }
        News::SignedIn(names) => sessions.preheat(names),
    };
    gate.listen(hear).await;
}

impl Backend {
    fn ledger(&self, currency: &str, webhooks: bool) -> Ledger {
        let events = Events { store: self.store.clone(), currency: currency.into(), enabled: webhooks };
        Ledger { store: self.store.clone(), gate: self.gate.clone(), events }
    }

    /// The worker role. Returns once `stopping` is cancelled and the transactions under way are done.
    pub async fn work(self, receiver: Option<Endpoint>, stopping: CancellationToken) {
        metrics::gauge!("seckill_workers").set(1);
        // The only event that a worker writes is an offer, which names no currency.
        let ledger = self.ledger("", receiver.is_some());
        let delivering = OptionFuture::from(receiver.map(|receiver| webhooks::deliver(self.store.clone(), receiver)));
        let (keeping, expiring) =
            (keeper::keep(ledger.clone(), self.publisher), expiry::expire(Lifecycle { ledger: ledger.clone() }));
        let upkeep = stopping.run_until_cancelled(async { tokio::join!(keeping, expiring, delivering) });
        tokio::join!(upkeep, worker::consume(ledger, self.queue, &stopping));
    }

    pub async fn reach(&self) -> Reach {
        let patience = std::time::Duration::from_secs(1);
        let mysql = tokio::time::timeout(patience, self.store.ping());
        let (mysql, redis) = tokio::join!(mysql, tokio::time::timeout(patience, self.gate.ping()));
        Reach {
            mysql: matches!(mysql, Ok(Ok(()))),
            redis: matches!(redis, Ok(Ok(()))),
            rabbitmq: self.publisher.is_usable(),
        }
    }
}

impl Reach {
    /// A reservation needs the gate, and either the queue or the ledger to make it durable.
    pub fn can_sell(&self) -> bool {
        self.redis && (self.rabbitmq || self.mysql)
    }
}
