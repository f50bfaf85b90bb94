//! Gauges that come from looking at the servers. It goes on looking at Redis while MySQL is away.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use metrics::gauge;
use tokio::time::{sleep, timeout};

use super::{Backend, Result};
use crate::domain::{Book, unix_ms};

const INTERVAL: Duration = Duration::from_secs(2);
const LIST_TIMEOUT: Duration = Duration::from_secs(2);
const SALES_AT_ONCE: usize = 100;

#[derive(Default)]
struct Reading {
    closed_gates: u32,
    backlog_age_ms: i64,
    drift_units: u32,
}

impl Backend {
    /// Runs until dropped.
    pub async fn monitor(self) {
        let mut books = Vec::new();
        loop {
            let reach = self.reach().await;
            for (server, up) in [("mysql", reach.mysql), ("redis", reach.redis), ("rabbitmq", reach.rabbitmq)] {
                gauge!("seckill_server_up", "server" => server).set(u8::from(up));
            }
            if let Some(count) = self.publisher.dead_letter_count().await {
                gauge!("seckill_dead_letters").set(count);
            }
            if let Ok(Ok(live)) = timeout(LIST_TIMEOUT, self.store.sales.live_books()).await {
                books = live;
            }
            if reach.redis {
                self.report_on(&books).await;
            }
            sleep(INTERVAL).await;
        }
    }

    async fn report_on(&self, books: &[Book]) {
        let readings: Vec<_> = books.iter().map(|book| self.read(book)).collect();
        let readings: Vec<Result<Reading>> = stream::iter(readings).buffer_unordered(SALES_AT_ONCE).collect().await;
        let each = || readings.iter().flatten();
        gauge!("seckill_closed_gates").set(each().map(|sale| sale.closed_gates).sum::<u32>());
        gauge!("seckill_backlog_age_seconds")
            .set(each().map(|sale| sale.backlog_age_ms).max().unwrap_or(0) as f64 / 1e3);
        gauge!("seckill_audit_drift_units").set(each().map(|sale| f64::from(sale.drift_units)).sum::<f64>());
    }

    async fn read(&self, book: &Book) -> Result<Reading> {
        let Some(head) = self.gate.head(book.sale.id).await? else {
            return Ok(Reading { closed_gates: 1, ..Reading::default() });
        };
        if head.batches == 0 {
            // The two counts are of the same moment only at the same sequence number.
            let drift_units = if head.seq == book.seq { head.held.0.abs_diff(book.sold.0) } else { 0 };
            return Ok(Reading { drift_units, ..Reading::default() });
        }
        // The outbox is in no order, so the oldest of its first hundred entries is nearly the oldest of all.
        let (_, sample) = self.gate.unsettled(book.sale.id, 0).await?;
        let ages_ms = sample.iter().map(|batch| unix_ms(head.now) - batch.reserved_at_ms);
        Ok(Reading { backlog_age_ms: ages_ms.max().unwrap_or(0).max(0), ..Reading::default() })
    }
}
