//! Repeated work for each of many sales, where a slow sale must not hold up the others.

use std::{collections::HashMap, time::Duration};

use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Result;
use crate::domain::SaleId;

const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// With very many sales the period stretches, up to a point, so that looking at them leaves time for selling.
const PERIOD_PER_SALE: Duration = Duration::from_millis(2);
const MAX_PERIOD: Duration = Duration::from_secs(2);
const ROUND_TIMEOUT: Duration = Duration::from_secs(120);

/// Each `period`, starts a round for every listed sale that has none running. A round is given what its sale's last one
/// returned. Runs until dropped.
pub async fn for_each_sale<Item, Memory, Listing, Round>(
    period: Duration,
    list: impl Fn() -> Listing,
    sale_of: fn(&Item) -> SaleId,
    round: impl Fn(Item, Option<Memory>) -> Round,
) where
    Memory: Send + 'static,
    Listing: Future<Output = sqlx::Result<Vec<Item>>>,
    Round: Future<Output = Result<Option<Memory>>> + Send + 'static,
{
    let mut rounds = HashMap::<SaleId, AbortOnDropHandle<Option<Memory>>>::new();
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let Ok(items) = async { Result::<_>::Ok(timeout(LIST_TIMEOUT, list()).await??) }.await else { continue };
        ticks.reset_after((PERIOD_PER_SALE * items.len() as u32).clamp(period, MAX_PERIOD));
        let mut finished: HashMap<SaleId, _> = rounds.extract_if(|_, round| round.is_finished()).collect();
        for item in items {
            let sale = sale_of(&item);
            let memory = match finished.remove(&sale) {
                Some(last) => last.await.ok().flatten(),
                None if rounds.contains_key(&sale) => continue,
                None => None,
            };
            let work = timeout(ROUND_TIMEOUT, round(item, memory));
            rounds.insert(sale, AbortOnDropHandle::new(tokio::spawn(async { work.await.ok()?.ok()? })));
        }
    }
}
