//! Metrics for Prometheus, on an address of their own.

use std::{net::SocketAddr, time::Duration};

use clap::Args;
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tokio_util::sync::CancellationToken;

use super::serve::bind;
use crate::{shop::Backend, web};

const SECONDS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
const SIZES: [f64; 9] = [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0];
/// Samples pile up until they are sorted into buckets.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(next_help_heading = "Process")]
pub struct Metrics {
    /// An address for /metrics. Anyone who reaches it can read them
    #[arg(long, env = "SECKILL_METRICS_LISTEN", value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
}

pub struct Recorder(Option<(SocketAddr, PrometheusHandle)>);

impl Metrics {
    pub fn are_wanted(&self) -> bool {
        self.metrics_listen.is_some()
    }

    /// Comes before connecting, because the cache makes its counters then.
    pub fn record(&self) -> anyhow::Result<Recorder> {
        let Some(address) = self.metrics_listen else { return Ok(Recorder(None)) };
        let builder = PrometheusBuilder::new().set_buckets(&SIZES)?;
        let handle =
            builder.set_buckets_for_metric(Matcher::Suffix("_seconds".into()), &SECONDS)?.install_recorder()?;
        describe();
        Ok(Recorder(Some((address, handle))))
    }
}

impl Recorder {
    pub fn serve(self, backend: &Backend, stopping: &CancellationToken) -> anyhow::Result<()> {
        let Some((address, handle)) = self.0 else { return Ok(()) };
        let reader = handle.clone();
        tokio::spawn(web::serve_plain(bind(address)?, web::metrics_router(move || reader.render()), stopping.clone()));
        tokio::spawn(backend.clone().monitor());
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP_INTERVAL).await;
                handle.run_upkeep();
            }
        });
        Ok(())
    }
}

fn describe() {
    use metrics::{describe_counter, describe_gauge, describe_histogram};
    describe_counter!("seckill_answers_total", "HTTP answers, by step of the purchase and status");
    describe_counter!("seckill_refusals_total", "Paths, buys and result polls that were refused, by reason");
    describe_counter!("seckill_orders_total", "Orders that this process wrote");
    describe_counter!("seckill_shed_total", "Calls and connections that were turned away at a bound");
    describe_counter!("dao_cache_reads_total", "Cached reads, by where the answer came from");
    describe_counter!("dao_cache_stores_total", "Results that were stored in Redis");
    describe_counter!("dao_cache_evictions_total", "Evictions, by cause");
    describe_counter!("dao_cache_redis_errors_total", "Cached reads that Redis did not answer");
    describe_histogram!("seckill_answer_seconds", "From a request's head to its answer's");
    describe_histogram!("seckill_batch_size", "Calls or reservations that were handled together");
    describe_gauge!("seckill_connections", "Open connections of clients");
    describe_gauge!("seckill_workers", "1 if this process is a worker");
    describe_gauge!("seckill_server_up", "1 if the server answers this process");
    describe_gauge!("seckill_backlog_age_seconds", "Age of the oldest reservation that is no order yet");
    describe_gauge!("seckill_closed_gates", "Sales that answer 503 until their gate is rebuilt");
    describe_gauge!("seckill_audit_drift_units", "Units on which gates at rest differ from the ledger");
    describe_gauge!("seckill_dead_letters", "Messages that no worker could use");
}
