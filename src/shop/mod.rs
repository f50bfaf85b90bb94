//! The use cases. They know nothing of HTTP, SQL, Lua or AMQP.

mod accounts;
mod audit;
mod batcher;
mod board;
mod catalogue;
mod error;
mod keeper;
mod ledger;
mod limiter;
mod orders;
mod passwords;
mod path;
mod purchase;
mod results;
mod sessions;
mod worker;

use std::sync::Arc;

pub use accounts::{AccountOptions, Accounts};
pub use audit::Audit;
pub use catalogue::{Catalogue, GoodsChange, Listing};
pub use error::{Error, Result};
pub use ledger::Ledger;
pub use limiter::{Limiter, Subject};
pub use orders::Orders;
pub use purchase::Purchases;
pub use results::Results;
pub use sessions::{Sessions, Token};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::board::Board;
pub use crate::store::ExportRow;
use crate::{
    domain::Rate,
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
}

/// What a web node serves.
pub struct Shop {
    pub accounts: Accounts,
    pub catalogue: Catalogue,
    pub purchases: Purchases,
    pub results: Arc<Results>,
    pub orders: Orders,
    pub ledger: Ledger,
    backend: Backend,
    _news: AbortOnDropHandle<()>,
}

/// Which of the servers answer.
pub struct Reach {
    pub mysql: bool,
    pub redis: bool,
    pub rabbitmq: bool,
}

impl Shop {
    /// Long polls end when `stopping` is cancelled.
    pub fn new(backend: Backend, options: &Options, stopping: CancellationToken) -> Self {
        let Backend { store, gate, publisher, .. } = &backend;
        let (ledger, board) = (backend.ledger(), Board::new(store.clone(), gate.clone()));
        let results = Arc::new(Results::new(store.clone(), gate.clone(), board.clone(), stopping));
        let accounts = Accounts::new(store.clone(), gate, &options.accounts);
        let news = follow_news(gate.clone(), board.clone(), results.clone(), accounts.sessions.clone());
        Self {
            accounts,
            catalogue: Catalogue::new(store.clone(), ledger.clone(), board.clone()),
            purchases: Purchases::new(ledger.clone(), publisher.clone(), board, options.path_key),
            orders: Orders::new(store.clone()),
            _news: AbortOnDropHandle::new(tokio::spawn(news)),
            results,
            ledger,
            backend,
        }
    }

    /// Counts in Redis, atomically for all nodes.
    pub fn shared_limiter(&self, name: &'static str, rate: Rate) -> Limiter {
        Limiter::shared(self.backend.gate.clone(), name, rate)
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }
}

async fn follow_news(gate: Gate, board: Board, results: Arc<Results>, sessions: Sessions) {
    let hear = |news: News<'_>| match news {
        News::Settled(sale) => results.wake(sale),
        News::Changed(sale) => {
            board.invalidate();
            results.wake(sale);
        }
        News::SignedIn(names) => sessions.preheat(names),
    };
    gate.listen(hear).await;
}

impl Backend {
    pub fn ledger(&self) -> Ledger {
        Ledger::new(self.store.clone(), self.gate.clone())
    }

    /// The worker role. Returns once `stopping` is cancelled and the transactions under way are done.
    pub async fn work(self, stopping: CancellationToken) {
        let keeping = stopping.run_until_cancelled(keeper::keep(self.ledger(), self.publisher.clone()));
        tokio::join!(keeping, worker::consume(self.ledger(), self.queue.clone(), &stopping));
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

/// Runs `work` to its end even if the caller stops waiting, as a handler does when its client leaves.
async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(error::outage)?
}
