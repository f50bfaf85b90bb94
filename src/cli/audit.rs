//! `seckill audit`.

use anyhow::ensure;
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::{
    connect::{self, Patience},
    merchant::Webhooks,
    settings::{Servers, Stores},
};
use crate::{
    domain::SaleId,
    shop::{self, Endpoint, Ledger},
};

/// Each holds a connection, and a pool has at least this many.
const SALES_AT_ONCE: usize = 4;

#[derive(Args)]
pub struct Audit {
    /// Rebuild the Redis side of each sale that does not balance. The ledger is never changed
    #[arg(long, requires = "amqp_url")]
    repair: bool,
    #[command(flatten)]
    stores: Stores,
    /// Needed for --repair
    #[arg(long, env, hide_env_values = true, value_name = "URL")]
    amqp_url: Option<String>,
    #[command(flatten)]
    webhooks: Webhooks,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let (store, gate, _) = connect::stores(&self.stores, Patience::None).await?;
        let ledger = Ledger::new(store, gate);
        let sales = ledger.sale_ids().await?;
        let (mut unbalanced, mut at_rest) = (Vec::new(), true);
        let mut audits = stream::iter(&sales).map(|&sale| ledger.audit(sale)).buffered(SALES_AT_ONCE);
        while let Some(audit) = audits.try_next().await? {
            at_rest &= audit.at_rest;
            if !report(&audit) {
                unbalanced.push(audit.sale_id);
            }
        }
        if let Some(amqp_url) = self.amqp_url.filter(|_| self.repair && !unbalanced.is_empty()) {
            unbalanced =
                repair(&ledger, &Servers { stores: self.stores, amqp_url }, self.webhooks.endpoint()?, &unbalanced)
                    .await?;
        }
        ensure!(unbalanced.is_empty(), "{} of {} sales do not balance", unbalanced.len(), sales.len());
        println!(
            "{}",
            if at_rest { "the books balance" } else { "the ledger balances; audit again when the buying stops" }
        );
        Ok(())
    }
}

/// Returns the sales that still do not balance.
async fn repair(
    ledger: &Ledger,
    servers: &Servers,
    receiver: Option<Endpoint>,
    sales: &[SaleId],
) -> anyhow::Result<Vec<SaleId>> {
    let (backend, _) = connect::backend(servers, Patience::None).await?;
    let stopping = CancellationToken::new();
    // Rebuilding is a worker's job, and there may be no other.
    let worker = tokio::spawn(backend.work(receiver, stopping.clone()));
    let mut unbalanced = Vec::new();
    for &sale in sales {
        println!("sale {sale}: rebuilding its gate");
        ledger.repair(sale).await?;
        if !report(&ledger.audit(sale).await?) {
            unbalanced.push(sale);
        }
    }
    stopping.cancel();
    worker.await?;
    Ok(unbalanced)
}

fn report(audit: &shop::Audit) -> bool {
    let shop::Audit { sale_id, stock, ordered_units, queued_units, available, orders, .. } = audit;
    let note = if audit.at_rest { "" } else { " (still selling, so only the ledger was checked)" };
    println!(
        "sale {sale_id}: stock {stock}, {ordered_units} in {orders} orders, {queued_units} queued, {available} available{note}"
    );
    for problem in &audit.problems {
        println!("sale {sale_id}: PROBLEM: {problem}");
    }
    audit.balanced
}
