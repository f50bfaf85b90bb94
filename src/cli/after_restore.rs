//! `seckill after-restore`.

use clap::Args;

use super::{
    connect::{self, Patience},
    settings::Database,
};
use crate::store;

#[derive(Args)]
pub struct AfterRestore {
    #[command(flatten)]
    database: Database,
}

impl AfterRestore {
    pub async fn run(self) -> anyhow::Result<()> {
        let (pool, old) = connect::database(&self.database, Patience::None).await?;
        let paused = store::start_afresh(&pool).await?;
        println!("Redis keys and queues that begin with {} are no longer used, and can be deleted.", old.namespace);
        println!("{paused} sales are paused. Start the nodes, and check each sale's stock before you resume it.");
        Ok(())
    }
}
