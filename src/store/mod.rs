//! MySQL: the ledger, and the DAOs that cache it. All SQL is here.

mod accounts;
mod deliveries;
mod draws;
mod goods_import;
mod order_changes;
mod order_figures;
mod order_search;
mod orders;
mod payments;
mod pictures;
mod rejections;
mod restore;
mod sales;
mod sessions;
mod setup;
mod waitlist;
mod webhooks;

use std::fmt::{Display, Write};

pub use accounts::{AccountChange, Accounts, Credentials};
use dao_cache::Cache;
pub use dao_cache::Tx;
pub use deliveries::DeliveryDao;
pub use draws::Draws;
pub use order_changes::{Deadlines, History};
pub use order_figures::OrderFigures;
pub use order_search::{OrderFilter, OrderRecord, OrderSearch};
pub use orders::{Holding, OrderDao};
pub use payments::Payments;
pub use pictures::Pictures;
use redis_link::Link;
pub use rejections::Rejections;
pub use restore::{Restored, after_restore};
pub use sales::SaleDao;
pub use sessions::{SessionDao, SessionRow, TokenHash};
pub use setup::{Installation, connect, installed, is_outage, prepare, server_setting};
use sqlx::{MySqlPool, mysql::MySqlDatabaseError};
use time::{OffsetDateTime, PrimitiveDateTime, UtcOffset};
pub use waitlist::Waitlist;
pub use webhooks::{Webhook, Webhooks};

use crate::domain::GoodsDao;

#[derive(Clone)]
pub struct Store {
    pool: MySqlPool,
    pub cache: Cache,
    pub accounts: Accounts,
    pub sessions: SessionDao,
    pub goods: GoodsDao,
    pub sales: SaleDao,
    pub orders: OrderDao,
    pub rejections: Rejections,
    pub deliveries: DeliveryDao,
    pub history: History,
    pub deadlines: Deadlines,
    pub payments: Payments,
    pub webhooks: Webhooks,
    pub search: OrderSearch,
    pub figures: OrderFigures,
    pub pictures: Pictures,
    pub waitlist: Waitlist,
    pub draws: Draws,
}

impl Store {
    pub async fn new(pool: MySqlPool, redis: Link, namespace: &str) -> Result<Self, dao_cache::Error> {
        let cache = Cache::builder(redis, &format!("{namespace}:cache")).source("default", pool.clone()).start().await;
        Ok(Self {
            accounts: Accounts(pool.clone()),
            sessions: SessionDao::new(&cache)?,
            goods: GoodsDao::new(&cache)?,
            sales: SaleDao::new(&cache)?,
            orders: OrderDao::new(&cache)?,
            rejections: Rejections(pool.clone()),
            deliveries: DeliveryDao::new(&cache)?,
            history: History(pool.clone()),
            deadlines: Deadlines(pool.clone()),
            payments: Payments(pool.clone()),
            webhooks: Webhooks(pool.clone()),
            search: OrderSearch(pool.clone()),
            figures: OrderFigures(pool.clone()),
            pictures: Pictures(pool.clone()),
            waitlist: Waitlist(pool.clone()),
            draws: Draws(pool.clone()),
            pool,
            cache,
        })
    }

    pub async fn begin(&self) -> sqlx::Result<Tx> {
        self.cache.begin().await
    }

    pub async fn ping(&self) -> sqlx::Result<()> {
        sqlx::raw_sql("SELECT 1").execute(&self.pool).await.map(drop)
    }
}

fn error_number(error: &sqlx::Error) -> Option<u16> {
    Some(error.as_database_error()?.try_downcast_ref::<MySqlDatabaseError>()?.number())
}

pub fn is_duplicate(error: &sqlx::Error) -> bool {
    error_number(error) == Some(1062)
}

/// A deadlock or a row changed under a snapshot: the same transaction is likely to succeed at once.
pub fn is_conflict(error: &sqlx::Error) -> bool {
    matches!(error_number(error), Some(1213 | 1020))
}

/// Bound as it is, a time goes as a TIMESTAMP, which MariaDB turns into NULL after 2038.
fn datetime(time: OffsetDateTime) -> PrimitiveDateTime {
    let utc = time.to_offset(UtcOffset::UTC);
    PrimitiveDateTime::new(utc.date(), utc.time())
}

/// Numbers and our own words, joined for a statement's text. Binding them would make each length of batch another
/// prepared statement. Never for what a user typed.
fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let separator = if text.is_empty() { "" } else { "," };
        write!(text, "{separator}{item}").expect("a string takes any text");
    }
    text
}
