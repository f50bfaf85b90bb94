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
        let store::Restored { paused_sales, unpaid_orders } = store::after_restore(&pool).await?;
        println!("Redis keys and queues that begin with {} are no longer used, and can be deleted.", old.namespace);
        println!(
            "Everybody is signed out. Passwords that were changed, and blocks that were set, since the backup are undone."
        );
        println!(
            "{unpaid_orders} unpaid orders no longer expire. Have your provider send every payment since the backup again."
        );
        println!("{paused_sales} sales are paused. Check each one's stock before you resume it.");
        Ok(())
    }
}
