//! `seckill cache`.

use anyhow::bail;
use clap::Subcommand;

use super::{
    connect::{self, Patience},
    settings::Stores,
};

#[derive(Subcommand)]
pub enum Cache {
    /// Refresh every node after another system changed a table
    Evict {
        /// goods, sales, orders, deliveries or sessions
        table: String,
        /// The rows that changed; all if none is given
        ids: Vec<String>,
        #[command(flatten)]
        stores: Stores,
    },
}

impl Cache {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Evict { table, ids, stores } = self;
        let (store, ..) = connect::stores(&stores, Patience::None).await?;
        match store.cache.evict(&table, &ids).await {
            Err(dao_cache::Error::UnknownTable(_)) => {
                bail!("`{table}` is not cached; these are: {}", store.cache.tables().join(", "))
            }
            evicted => Ok(evicted?),
        }
    }
}
