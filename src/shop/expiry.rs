//! Puts the units of unpaid orders back on sale when their deadline has passed.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Lifecycle, rounds::for_each_sale};
use crate::store::Store;

const INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);

/// A worker's part. The sale's lock makes each order expire once, however many workers try.
pub async fn expire(lifecycle: Lifecycle) {
    let round = |sale, _: Option<()>| {
        let lifecycle = lifecycle.clone();
        async move { lifecycle.expire_due(sale).await.map(|_| None) }
    };
    for_each_sale(INTERVAL, || lifecycle.store().deadlines.sales_due(), |sale| *sale, round).await;
}

/// A web node's part: it keeps saying that it can take callbacks. `grace` is `None` without a checkout.
pub async fn report_uptime(store: Store, grace: Option<Duration>) {
    loop {
        let report = async {
            match grace {
                Some(grace) => store.deadlines.note_checkout_up(grace).await,
                None => store.deadlines.note_no_checkout().await,
            }
        };
        // A report that fails is the outage being noticed.
        let _ = timeout(HEARTBEAT_TIMEOUT, report).await;
        sleep(HEARTBEAT_INTERVAL).await;
    }
}
