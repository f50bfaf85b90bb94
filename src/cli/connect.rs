//! From settings to connections.

use std::time::Duration;

use anyhow::{Context, anyhow};
use redis_link::Link;
use sqlx::MySqlPool;

use super::settings::{Database, Servers, Stores};
use crate::{
    gate::Gate,
    queue::Queue,
    shop::Backend,
    store::{self, Installation, Store},
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// What to do when MySQL is away at the start.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// A command fails.
    None,
    /// A role waits, since after a crash it may be back before its servers are.
    Endless,
}

pub async fn database(settings: &Database, patience: Patience) -> anyhow::Result<(MySqlPool, Installation)> {
    let pool = store::connect(&settings.database_url, settings.database_connections).context("DATABASE_URL")?;
    loop {
        match store::prepare(&pool).await {
            Ok(installation) => return Ok((pool, installation)),
            Err(error) if patience == Patience::Endless && store::is_outage(&error) => {
                tracing::warn!(%error, "waiting for MySQL");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            Err(error) => return Err(anyhow!("MySQL at DATABASE_URL: {error}")),
        }
    }
}

pub async fn stores(settings: &Stores, patience: Patience) -> anyhow::Result<(Store, Gate, Installation)> {
    let redis = Link::new(&settings.redis_url).context("REDIS_URL")?;
    let (pool, installation) = database(&settings.database, patience).await?;
    match (redis.ping().await, patience) {
        (Ok(()), _) => {}
        (Err(error), Patience::None) => return Err(anyhow!("Redis at REDIS_URL: {error}")),
        (Err(error), Patience::Endless) => tracing::warn!(%error, "nothing can be sold until Redis answers"),
    }
    let store = Store::new(pool, redis.clone(), &installation.namespace).await?;
    Ok((store, Gate::new(redis, &installation.namespace), installation))
}

pub fn queue(settings: &Servers, namespace: &str) -> anyhow::Result<Queue> {
    Queue::new(&redis_link::url_of_each_host(&settings.amqp_url), namespace).context("AMQP_URL")
}

pub async fn backend(settings: &Servers, patience: Patience) -> anyhow::Result<(Backend, Installation)> {
    let (store, gate, installation) = stores(&settings.stores, patience).await?;
    let queue = queue(settings, &installation.namespace)?;
    Ok((Backend { store, gate, publisher: queue.publisher().await, queue }, installation))
}
